"""Segmenting a word into graphemes, conjuncts or syllables."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import pairwise

# Words are matched as strings of these kinds, one for each character.
_MARK, _VIRAMA, _PULLI, _CODA, _INDIC, _MALAYALAM, _OTHER = "mvpcilo"
_LETTER = re.compile(".[mvp]*")
_CONJUNCT = re.compile(".(?:[mp]|v[il]?)*")
# A chillu closes a syllable, and so does a consonant with no vowel that is in no conjunct. But at
# the end of a Malayalam word, the virama is a vowel.
_AKSHARA = re.compile(".(?:[mp]|v[il]?)*(?:cm*(?![mvp])|ip|iv$)*")
_CHILLUS = "ൺൻർൽൾൿൔൕൖৎ"

_VOWELS = "aeiouyäöåıü"
# A long vowel goes before a diphthong: kor-ke-uu-den.
_FINNISH_NUCLEUS = re.compile(
    rf"([{_VOWELS}])\1|[aeouyäö]i(?!i)|[aeio]u(?!u)|[eiäö]y(?!y)|ie|uo|yö|[{_VOWELS}]"
)
_OPENING_DIPHTHONGS = ("ie", "uo", "yö")
_TURKISH_NUCLEUS = re.compile("[aeıioöuüâîû]")


class _Kinds(dict[int, str]):
    """A table for `str.translate`."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        category = unicodedata.category(character)
        if unicodedata.combining(character) == 9:
            kind = _PULLI if character == "\u0bcd" else _VIRAMA
        elif category[0] == "M" or character in "\u200c\u200d":
            kind = _MARK
        elif character in _CHILLUS:
            kind = _CODA
        elif category == "Lo" and 0x900 <= code < 0xE00:
            kind = _MALAYALAM if 0xD00 <= code < 0xD80 else _INDIC
        else:
            kind = _OTHER
        self[code] = kind
        return kind


_KINDS = _Kinds()


def letters(word: str) -> list[str]:
    """The graphemes of a word: each letter with its combining marks."""
    return _cut(word, _LETTER)


def conjuncts(word: str) -> list[str]:
    """Like `letters`, but consonants that a virama links stay together."""
    return _cut(word, _CONJUNCT)


def is_indic(word: str) -> bool:
    """Whether a word is in one of the scripts from Devanagari to Sinhala."""
    return any(kind in word.translate(_KINDS) for kind in (_INDIC, _MALAYALAM))


def indic_syllables(word: str) -> list[str]:
    """Aksharas: consonants, their vowel, and any letter that closes the syllable."""
    return _cut(word, _AKSHARA)


def finnish_syllables(word: str) -> list[str]:
    """A syllable has a vowel, a long vowel or a diphthong, and at most one consonant before it."""
    return _around(word, list(_finnish_nuclei(word)))


def turkish_syllables(word: str) -> list[str]:
    """A syllable has one vowel, and at most one consonant before it."""
    return _around(word, [match.span() for match in _TURKISH_NUCLEUS.finditer(word)])


def _cut(word: str, pattern: re.Pattern[str]) -> list[str]:
    return [word[match.start() : match.end()] for match in pattern.finditer(word.translate(_KINDS))]


def _finnish_nuclei(word: str) -> Iterator[tuple[int, int]]:
    end = 0
    while match := _FINNISH_NUCLEUS.search(word, end):
        # These are diphthongs only in the first syllable: tie-to, but kas-vi-en.
        end = match.end() - (end > 0 and match[0] in _OPENING_DIPHTHONGS)
        yield match.start(), end


def _around(word: str, nuclei: list[tuple[int, int]]) -> list[str]:
    """Cut before each nucleus but the first, and before the consonant that precedes it."""
    kinds, cuts = word.translate(_KINDS), [0]
    for (_, end), (start, _) in pairwise(nuclei):
        onset = len(kinds[:start].rstrip(_MARK)) - 1
        cuts.append(onset if onset >= end and word[onset].isalpha() else start)
    return [word[first:stop] for first, stop in pairwise([*cuts, len(word)])]
