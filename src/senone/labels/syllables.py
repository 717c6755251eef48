"""Syllables of aligned words, by the maximal onset principle (Kahn, 1976)."""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import pairwise

from senone.labels.abugidas import has_inherent_vowel, may_end_in_consonant
from senone.labels.intervals import Alignment, Interval
from senone.labels.ipa import ipa_of, is_arpabet

_INHERENT = "ᵊ"
_VOWELS = f"aeiouyæøœɐɑɒɔɘəɚɛɜɝɞɤɨɪɯɵɶʉʊʌʏᵻ{_INHERENT}\u0329"  # and the syllabic mark
_LIQUIDS, _GLIDES, _NASALS = "lrɹɾʁʀɫɭɽ", "jwɥʋ", "mnŋɲɳɱ"
_ENGLISH_CLUSTERS = frozenset(
    """pɹ tɹ kɹ bɹ dɹ ɡɹ fɹ θɹ ʃɹ pl kl bl ɡl fl sl tw kw dw ɡw θw sw pj kj bj ɡj fj vj mj hj hw
    sp st sk sf sm sn spɹ stɹ skɹ spl skl skw spj skj""".split()  # noqa: SIM905
)


def with_syllables(alignment: Alignment) -> Alignment:
    """Give each word its `syllables`, which files then have as a tier.

    Each vowel has one, which begins with as many consonants as a word can: in English (ARPAbet) by
    its clusters, and otherwise one, or an obstruent with a liquid or a glide.

    Examples
    --------
    >>> word = with_syllables(senone.align("talk.wav")).words[0]
    >>> [phone for syllable in word.syllables for phone in syllable.parts] == list(word.phones)
    True
    """
    is_english = is_arpabet(alignment.phones)
    words = (replace(w, syllables=tuple(_syllables(w.phones, is_english))) for w in alignment.words)
    return replace(alignment, words=tuple(words))


def _syllables(phones: Sequence[Interval], is_english: bool) -> Iterator[Interval]:
    """None reaches across the words of a reading."""
    labels = [phone.label for phone in phones]
    sounds = [ipa_of(label) or "" for label in labels] if is_english else _sounds(labels)
    starts, vowel = [], None
    for n, phone in enumerate(phones):
        if n == 0 or phone.reading:
            starts.append(n)
            vowel = None
        if _has_vowel(sounds[n]):
            if vowel is not None:
                own = [sounds[n][:-1]] * sounds[n].endswith(_INHERENT)
                onsets = ((k, [*sounds[k:n], *own]) for k in range(vowel + 1, n + 1))
                starts.append(next(k for k, onset in onsets if _is_onset(onset, is_english)))
            vowel = n
    for first, stop in pairwise([*starts, len(phones)]):
        parts = tuple(phones[first:stop])
        label = (" " * is_english).join(phone.label for phone in parts)
        yield Interval(label, parts[0].start, parts[-1].end, parts=parts)


def _is_onset(sounds: Sequence[str], is_english: bool) -> bool:
    if len(sounds) < 2:
        return not (is_english and sounds and sounds[0] == "ŋ")
    if is_english:
        return "".join(sounds) in _ENGLISH_CLUSTERS
    first, second = sounds[0][:1], sounds[1][:1]
    is_obstruent = first not in _LIQUIDS + _GLIDES + _NASALS
    return len(sounds) == 2 and is_obstruent and second in _LIQUIDS + _GLIDES


def _has_vowel(sound: str) -> bool:
    return any(symbol in _VOWELS for symbol in sound)


def _sounds(labels: Sequence[str]) -> list[str]:
    """Of a word's phones or letters. Beside another vowel, `y` is a glide."""
    sounds = [*map(_sound, labels)]
    for n, (label, following) in enumerate(pairwise([*labels, ""])):
        if not _has_vowel(consonant := sounds[n].replace("y", "j")):
            if label and has_inherent_vowel(label[-1], following[:1]):
                sounds[n] = consonant + _INHERENT
            elif _has_vowel("".join(sounds[max(n - 1, 0) : n + 2]).replace("y", "")):
                sounds[n] = consonant
    if labels[1:] and labels[-1] and may_end_in_consonant(labels[-1][-1]):
        is_consonant = has_inherent_vowel(labels[-1][-1], "") and sounds[-1][:1] not in _VOWELS
        if is_consonant and _has_vowel("".join(sounds[:-1])):
            sounds[-1] = sounds[-1].rstrip(_VOWELS)
    return sounds


@cache
def _sound(label: str) -> str:
    """IPA and Latin letters without their accents; other scripts romanised."""
    from anyascii import anyascii

    letters = unicodedata.normalize("NFD", label.lower().lstrip("ˈˌ"))
    if "\u032f" in letters:  # A vowel that is not syllabic is a glide.
        return "j" if len([*filter(str.isalpha, letters)]) == 1 else letters
    is_ipa = all(symbol < "\u0370" or symbol in "θβχᵻ" for symbol in letters)
    return letters if is_ipa else anyascii(label).lower()
