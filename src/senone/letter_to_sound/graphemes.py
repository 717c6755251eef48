"""From the units of any word, letters or phones, to graphemes and their possible sounds."""

import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache
from importlib.resources import files
from itertools import pairwise
from typing import NamedTuple

from senone.acoustic.phonetics import in_ipa
from senone.labels.abugidas import has_inherent_vowel
from senone.labels.ipa import REDUCED
from senone.letter_to_sound.phones import VOWELS, Phones, broad_phones, similar_phones
from senone.lexicon import unit_of

Values = dict[Phones, float]
"""The probability of each way to say a grapheme. No phones at all stand for silence."""

_SYLLABIC_DIGRAPHS = ("eo", "eu", "ae")  # of romanised Hangul only
_ABJADS = ("ARABIC", "HEBREW", "SYRIAC")
_SYLLABIC = ("CJK", "HANGUL", "HIRAGANA", "KATAKANA")
_PREPOSED_VOWELS = "เแโใไເແໂໃໄ"  # Thai and Lao write these before the consonant that they follow
_IPA = "ipa "
_STRESS, _TIES = "ˈˌ", ("\u0361", "\u035c")
_SAMPA = str.maketrans("@{AVEIOQUY3629&1SZTDNJRCGHL?", "əæɑʌɛɪɔɒʊʏɜɐøœɶɨʃʒθðŋɲʁçɣɥʎʔ")
_NEAR_MONOPHTHONGS = {"eɪ": "e", "oʊ": "o"}  # as the built-in model was trained
_FEWEST_SOUNDS = 11  # of any language


class Grapheme(NamedTuple):
    """A step of a word's pronunciation."""

    label: str
    """The user's letters or phone; empty for a further sound of the one before."""
    key: str
    """Graphemes with one key sound alike throughout a language."""
    kind: str
    """What `prior_values` knows it as."""


Spelling = tuple[Grapheme, ...]
"""Of a word; empty if it cannot be read."""


def graphemes_of_letters(letters: Sequence[str]) -> list[Grapheme]:
    """Digraphs and doubled letters are one grapheme each, and a syllable's sign is several."""
    clusters, graphemes = _with_marks(letters), list[Grapheme]()
    bases, at = [*map(_base, clusters), ""], 0
    while at < len(clusters):
        size = _digraph_size(bases[at : min(at + 4, len(clusters))])
        base = "".join(bases[at : at + size])
        sounds = _sounds(base)
        if bases[at + size] == base and len(sounds) == 1 and _script(base) not in _SYLLABIC:
            size += not _implied_vowel(clusters[at], sounds[0][1], base)
        label, at = "".join(clusters[at : at + size]), at + size
        if base in _PREPOSED_VOWELS and at < len(clusters):
            label, sounds, at = label + clusters[at], _sounds(bases[at]) + sounds, at + 1
        elif vowel := _implied_vowel(clusters[at - 1], sounds[-1][1], bases[at]):
            sounds = (*sounds, (vowel, vowel))
        graphemes += _labelled(label, sounds)
    return _with_ipa_marks(graphemes)


def sounds_of_phones(phones: Collection[str]) -> dict[str, tuple[tuple[str, str], ...]]:
    """The key and the kind of each sound of each phone, in IPA, ARPAbet, SAMPA or letters."""
    symbols = in_ipa([REDUCED.get(phone, unit_of(phone)) for phone in phones])
    is_sampa = "".join(phones).isascii() and bool(
        {"@", "S", "N", "E"} & {*phones} and "s" in phones
    )
    sounds = {}
    for phone, ipa in zip(phones, symbols, strict=True):
        ipa = phone.translate(_SAMPA) if is_sampa else _NEAR_MONOPHTHONGS.get(ipa, ipa)
        is_digraph = ipa.isascii() and len(ipa) > 1 and ipa in _table() and ipa[0] not in VOWELS
        broad = () if is_digraph and not is_sampa else broad_phones(ipa)
        letters = () if broad else graphemes_of_letters(phone.lower())
        broad = broad or tuple(p for letter in letters for p in _likeliest(letter.kind))
        kinds = [_IPA + sound for sound in broad] or ["unknown"]
        sounds[phone] = tuple((f"{ipa or phone} {kind}", kind) for kind in kinds)
    return sounds


def are_readable(phones: Collection[str]) -> bool:
    """Whether the names of a lexicon's phones tell how they sound, as p1, p2 and so on do not."""
    sounds = {tuple(kind for _, kind in pairs) for pairs in sounds_of_phones(phones).values()}
    return len(sounds) >= min(len(phones) / 4, _FEWEST_SOUNDS)


def graphemes_of_phones(
    phones: Sequence[str], sounds: Mapping[str, Sequence[tuple[str, str]]]
) -> Spelling:
    """`sounds` is from `sounds_of_phones`. No phone is silent or joined to another."""
    return tuple(grapheme for phone in phones for grapheme in _labelled(phone, sounds[phone]))


@cache
def prior_values(kind: str) -> Values:
    """How a grapheme may sound, in a language of which nothing is known."""
    if kind.startswith(_IPA):
        return {(phone,): share for phone, share in similar_phones(kind.removeprefix(_IPA)).items()}
    fields = _table()[kind]
    weights = dict(zip(map(broad_phones, fields[::2]), map(float, fields[1::2]), strict=True))
    return {phones: weight / sum(weights.values()) for phones, weight in weights.items()}


@cache
def first_phone(kind: str) -> str:
    """Of a grapheme's likeliest value; empty if that is silence."""
    return next(iter(_likeliest(kind)), "")


def _likeliest(kind: str) -> Phones:
    values = prior_values(kind)
    return max(values, key=values.__getitem__)


@cache
def _table() -> dict[str, list[str]]:
    lines = (files("senone.letter_to_sound") / "letter_values.txt").read_text("utf-8").splitlines()
    rows = (line.split() for line in lines if line and not line.startswith("#"))
    return {letters: values for letters, *values in rows} | {"": ["-", "1"]}


def _labelled(label: str, sounds: Sequence[tuple[str, str]]) -> Iterator[Grapheme]:
    return (Grapheme("" if n else label, *sound) for n, sound in enumerate(sounds))


def _with_marks(letters: Sequence[str]) -> list[str]:
    """Each letter with the accents, viramas and modifiers after it, which take no time."""
    clusters: list[str] = []
    for letter in letters:
        category = unicodedata.category(letter[0])
        if clusters and (category == "Lm" or (category[0] == "M" and not _romanised(letter))):
            clusters[-1] += letter
        else:
            clusters.append(letter)
    return clusters


def _with_ipa_marks(graphemes: list[Grapheme]) -> list[Grapheme]:
    """A stress mark belongs to the label after it, and a tie makes one label of two."""
    labelled = [n for n, grapheme in enumerate(graphemes) if grapheme.label]
    for n, following in reversed([*pairwise(labelled)]):
        label, after = graphemes[n].label, graphemes[following].label
        if label.endswith(_TIES):
            label, after = label + after, ""
        elif (bare := label.rstrip(_STRESS)) and bare != label:
            label, after = bare, label[len(bare) :] + after
        else:
            continue
        graphemes[n] = graphemes[n]._replace(label=label)
        graphemes[following] = graphemes[following]._replace(label=after)
    return graphemes


@cache
def _base(cluster: str) -> str:
    """The letter that decides the sound: without accents, unless it is listed with them."""
    letter = cluster[0].lower()[0]
    plain, *accents = list(unicodedata.normalize("NFD", letter))
    is_accented = all("\u0300" <= accent <= "\u036f" for accent in accents)
    return plain if is_accented and letter not in _table() else letter


def _digraph_size(letters: Sequence[str], *, syllabic: bool = False) -> int:
    for size in range(len(letters), 1, -1):
        joined = "".join(letters[:size])
        if joined in _table() and (syllabic or joined not in _SYLLABIC_DIGRAPHS):
            return size
    return 1


@cache
def _sounds(base: str) -> tuple[tuple[str, str], ...]:
    """The key and the kind of each sound that a letter or digraph stands for."""
    if base in _table():
        return ((base, base),)
    script = _script(base)
    if script in ("LATIN", "GREEK") and len(phones := broad_phones(base)) == 1:
        return ((base, _IPA + phones[0]),)
    if unicodedata.category(base[0]) in ("Cn", "Co"):
        return ((base, "unknown"),)
    rest, kinds = re.sub(r"(.)\1", r"\1", _romanised(base)), []
    while rest:
        size = _digraph_size(rest[:4], syllabic=script == "HANGUL")
        ways = (f"{script}:{rest[:size]}", f"roman:{rest[:size]}", rest[:size])
        kinds.append(next(kind for kind in ways if kind in _table()))
        rest = rest[size:]
    if len(kinds) < 2:
        return ((base, "".join(kinds)),)
    # A syllabary has too many signs to learn one by one.
    return tuple((f"{script} {kind}", kind) for kind in kinds)


def _implied_vowel(cluster: str, kind: str, following: str) -> str:
    """The kind of vowel that a script leaves out after a consonant, if any."""
    if first_phone(kind) in {"", *VOWELS} or unicodedata.category(cluster[0]) != "Lo":
        return ""
    if _script(cluster) in _ABJADS:
        is_letter = following and unicodedata.category(following[0]) == "Lo"
        return (
            "unwritten" if is_letter and first_phone(_sounds(following)[0][1]) not in VOWELS else ""
        )
    return "inherent" * has_inherent_vowel(cluster, following)


def _script(letters: str) -> str:
    return unicodedata.name(letters[0], "?").split()[0]


@cache
def _romanised(letters: str) -> str:
    from anyascii import anyascii

    return re.sub("[^a-z]", "", anyascii(letters).lower())
