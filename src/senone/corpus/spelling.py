"""Text normalisation: when two spellings are the same word, and what is a transcriber's note."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cached_property

from senone.corpus.speaker_labels import CLOCK, without_speaker_labels

INVISIBLE = (
    "\u00ad\u061c\u200b\u200c\u200d\u200e\u200f\u202a\u202b\u202c\u202d\u202e"
    "\u2060\u2066\u2067\u2068\u2069\ufeff"
)
_CHILLUS = dict(zip("ണനരറലളക", "ൺൻർർൽൾൿ", strict=True))
_SAME_AS = {
    **{f"{consonant}\u0d4d\u200d": chillu for consonant, chillu in _CHILLUS.items()},
    **dict.fromkeys(INVISIBLE, ""),
    **dict.fromkeys("’‘ʼ´′＇", "'"),
    **dict.fromkeys("\u2010\u2011\u2212", "-"),
    "i\u0307": "i",  # What folding the case makes of Turkish İ.
}
_VARIANT = re.compile("|".join(_SAME_AS))
# Malayalam's conjunct ന്റ is also typed with a chillu.
_CHILLU_NTA = re.compile("ൻ\u0d4d(?=റ)|ൻ(?=റെ)")

HAN = "\u3005-\u3007\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
_KANA = "\u3041-\u3096\u309d\u309e\u30a1-\u30fa\u30fc-\u30fe\uff66-\uff9d"
_ABUGIDAS = (
    "\u0e01-\u0e2e\u0e30\u0e32\u0e33\u0e40-\u0e46\u0e81-\u0eae\u0eb0\u0eb2\u0eb3\u0ebd-\u0ec6"
    "\u0edc-\u0edf\u1000-\u102a\u103f\u104c-\u1055\u1780-\u17b3\u17d7"
)
UNSPACED_LETTERS = HAN + _KANA + _ABUGIDAS
UNSPACED = re.compile(f"[{UNSPACED_LETTERS}]")
"""A letter of a script that is written without spaces."""

# One sign in square brackets is an annotator's code, as CHAT's [/] and [=] are.
_CODE = r"\[[!-/:;=?@^_|~]\]"
_TAG = re.compile(r"<[^<>\s]+>|\[[^\[\]\s]+\]|\{[^{}\s]+\}|\+\+\w+\+\+")
_CONTROL = re.compile(r"\x1b\[[0-9;]{0,20}m|[\x00-\x08\x0e-\x1f\x7f-\x84\x86-\x9f]")
# Braces with a slash are sclite's alternations.
NOTE = re.compile(
    r"\[(?=[^\[\]\s]*+\s)[^\[\]]{1,300}+\]|\{(?=[^{}\s]*+\s)[^{}/]{1,300}+\}"
    r"|<(?=[^\W\d][^<>\s]*+\s)[^<>]{1,300}+>|\(\([^()]{0,300}+\)\)|"
    rf"{_CODE}|\[{CLOCK}\]"
)
GIVEN_PHONES = re.compile(
    r"\{ *(?:(?:(?:A[AEHOWXY]|E[HRY]|I[HXY]|O[WY]|U[HW])[012]?|[CDHJSTZ]H|NG|[BDFGK-NPR-TVWYZ])"
    r"(?: +|(?=\})))++\}|\{ *(?=[^{}]*[æðŋθ\u0250-\u02af\u02d0])(?:[^{}\s]{1,3}+(?: +|(?=\})))++\}"
)
"""Braces that hold ARPAbet or IPA."""


def normalise(word: str) -> str:
    """The key under which transcripts, lexicons and language models match.

    It is case-folded NFC with one apostrophe, one hyphen, atomic Malayalam chillus and no
    invisible characters. Combining marks stay. `I` and `İ` become `i`, and `ı` stays: only a
    `Vocabulary` can tell that a capital `I` is Turkish.
    """
    if word.isascii():
        return word.lower()
    return as_written(unicodedata.normalize("NFC", word).casefold())


def as_written(word: str) -> str:
    """The same normal form as that of `normalise`, with the case kept."""
    if word.isascii():
        return word
    word = _VARIANT.sub(lambda match: _SAME_AS[match[0]], word)
    if "ൻ" in word:
        word = _CHILLU_NTA.sub("ന\u0d4d", word)
    return unicodedata.normalize("NFC", word)


def _fold(text: str, turkish: bool) -> str:
    return normalise(unicodedata.normalize("NFC", text).replace("I", "ı") if turkish else text)


class Vocabulary:
    """Words, found by any spelling that has their key.

    Keys are those of `normalise`, but for one thing: among words that are evidently Turkish, a
    capital `I` is `ı`. A word with `I` that is not found under one reading is sought under the
    other, so `KIZ` finds `kız` and `I` finds `i`, while `sık` never finds `sik`.
    """

    def __init__(
        self, words: Iterable[str], turkish: bool | None = None, *, keep_case: bool = False
    ) -> None:
        """`words` hold no line breaks. `turkish` is judged from their letters unless given.

        With `keep_case`, words that differ only in case stay apart and match as written first.
        Other spellings find the one in lower case, or else the first.
        """
        self.words: Sequence[str] = tuple(words)
        text = "\n".join(self.words)
        if turkish is None:
            # A few Turkish names do not make a vocabulary Turkish.
            marked = sum(map(text.count, ("ı", "İ", "I\u0307")))
            turkish = marked > 0 and 20 * marked > text.count("i") + text.count("I")
        self.turkish: bool = turkish
        self.keys: list[str] = _fold(text, turkish).split("\n") if self.words else []
        self.firsts = dict(zip(self.keys[::-1], range(len(self.words))[::-1], strict=True))
        """The index of the first word that has each key."""
        self.case_variants: set[str] = set()
        """The keys that keep their case, as another word has the folded one."""
        if keep_case and len(self.firsts) < len(self.words):
            self._separate_cases()

    def _separate_cases(self) -> None:
        groups: dict[str, list[int]] = {}
        for index, key in enumerate(self.keys):
            if (first := self.firsts[key]) != index:
                groups.setdefault(key, [first]).append(index)
        for key, indices in groups.items():
            forms = [as_written(self.words[index]) for index in indices]
            plain = key if key in forms else forms[0]
            self.case_variants.update(set(forms) - {plain})
            for index, form in zip(reversed(indices), reversed(forms), strict=True):
                self.keys[index] = key if form == plain else form
                self.firsts[self.keys[index]] = index

    def find_all(self, other: "Vocabulary") -> Iterable[int | None]:
        """`find` of each word of `other`."""
        if any(
            one.turkish or one.case_variants or "ı" in "".join(one.keys) for one in (self, other)
        ):
            return map(self.find, other.words)
        return map(self.firsts.get, other.keys)

    def find(self, word: str) -> int | None:
        """The index of the first of `words` that matches."""
        if self.case_variants and as_written(word) in self.case_variants:
            return self.firsts[as_written(word)]
        key = _fold(word, self.turkish)
        index = self.firsts.get(key)
        if index is None and "I" in word:
            index = self.firsts.get(_fold(word, not self.turkish))
        if index is None and (self.turkish or "ı" in key):
            index = self._read_otherwise.get(key)
        return index

    def key(self, word: str) -> str:
        """The key of the word that matches, or else the key that `word` would have here."""
        index = self.find(word)
        return self.fold(word) if index is None else self.keys[index]

    def fold(self, word: str) -> str:
        """The key that `word` would have here, whatever it matches."""
        return _fold(word, self.turkish)

    def __contains__(self, word: object) -> bool:
        return isinstance(word, str) and self.find(word) is not None

    @cached_property
    def prefixes(self) -> dict[str, bool]:
        """Each beginning of the keys in scripts without spaces, and whether it is a whole key."""
        keys = [key for key in self.keys if not key.isascii() and UNSPACED.search(key)]
        beginnings = {key[:n]: False for key in keys for n in range(1, len(key))}
        return beginnings | dict.fromkeys(keys, True)

    @cached_property
    def _read_otherwise(self) -> dict[str, int]:
        return {
            _fold(word, not self.turkish): self.firsts[key]
            for word, key in zip(self.words, self.keys, strict=True)
            if "I" in word
        }


def is_tag(word: str) -> bool:
    """Whether a word names a sound, as `<unk>` and `[noise]` do, and has no spelling."""
    return _TAG.fullmatch(word) is not None


def without_controls(text: str) -> str:
    """`text` with blanks for control characters and a terminal's colour codes."""
    return text if text.isprintable() else _CONTROL.sub(lambda code: " " * len(code[0]), text)


def without_notes(text: str) -> str:
    """`text` with blanks for notes such as `[points at the river]`, `NAME:` and control codes."""
    text = without_speaker_labels(without_controls(text))
    if "[" in text or "((" in text or "<" in text or "{" in text:
        return NOTE.sub(lambda note: re.sub(r"\S", " ", note[0]), text)
    return text
