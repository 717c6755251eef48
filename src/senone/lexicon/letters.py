"""Graphemes as units, for languages with no dictionary."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Self

from senone.corpus.orthography import DIGITS, SENTENCE_ENDS, Orthography, inner_capitals
from senone.corpus.text import is_letter, is_punctuation, is_tag
from senone.lexicon.pronunciation import Pronunciation, Pronunciations
from senone.lm.subword_marks import Subword

_HANGUL = re.compile("[가-힣]+")
_LONGEST_TONE = 3  # digits


@dataclass(frozen=True)
class Letters:
    """A `Speller` for which each grapheme is a unit, in any script.

    A grapheme is a letter with its diacritics, a vowel sign, a Hangul jamo, a tone number, or a
    mark that `orthography` makes a letter. Other punctuation is silent. A word with any other digit
    or sign has no pronunciation. A tone mark stays with its letter: on Mboshi, dropping it or
    giving it a unit of its own makes more errors.
    """

    orthography: Orthography = field(default_factory=Orthography)
    jamo: bool = True
    """If false, a Hangul syllable is one unit."""

    @classmethod
    def of_pronunciations(cls, pronunciations: Collection[str]) -> Self:
        """The speller that gave these, which have spaces between their units."""
        longer = [units for units in pronunciations if " " in units]  # Not whole-word units.
        characters = sorted(set("".join(longer)) - {" "})
        marks = "".join(c for c in characters if not (is_letter(c) or c in DIGITS))
        joined = (units.replace(" ", "") for units in longer if not units.islower())
        capitals = "".join(sorted({capital for word in joined for capital in inner_capitals(word)}))
        finals = {units[-1] for units in longer}
        orthography = Orthography(
            marks + DIGITS * any(c in DIGITS for c in characters),
            "".join(mark for mark in marks if mark in SENTENCE_ENDS and mark not in finals),
            capitals,
        )
        return cls(orthography, jamo=not any(map(_HANGUL.match, characters)))

    def spell(self, words: Sequence[str]) -> list[Pronunciations]:
        """One pronunciation of each word, or none."""
        return self.spell_subwords([Subword("" if is_tag(word) else word) for word in words])

    def spell_subwords(self, pieces: Sequence[Subword]) -> list[Pronunciations]:
        """The same for subwords, which may be a mark or a tone number alone."""
        spellings = (self._graphemes(body, any(joins)) for body, *joins in pieces)
        return [(Pronunciation(units),) if units else () for units in spellings]

    def lone_letters(self, units: Collection[str]) -> str:
        """Those of `units` that are one letter, which is a grapheme wherever it stands in a key."""
        letters = (c for c in units if len(c) == 1 and is_letter(c) and not _extends("a", c))
        return "".join(c for c in letters if self._graphemes(c, False) == (c,))

    def _graphemes(self, word: str, is_subword: bool) -> tuple[str, ...]:
        key = self.orthography.key(word)
        key = with_jamo(key) if self.jamo else key
        if key.isalpha():
            return tuple(key)
        units: list[str] = []
        for character in key:
            if units and _extends(units[-1], character):
                units[-1] += character
            elif is_letter(character) or character in self.orthography.marks:
                units.append(character)
            elif not is_silent(character):
                return ()
        return tuple(units) if is_subword or any(map(is_letter, key)) else ()


def with_jamo(word: str) -> str:
    """`word` with its Hangul syllables taken apart into their letters."""
    return _HANGUL.sub(lambda syllables: unicodedata.normalize("NFD", syllables[0]), word)


def unaccented(letter: str) -> str:
    """A character without accents or Hebrew and Arabic vowel points. No Indic sign is optional."""
    classes = ((c, unicodedata.combining(c)) for c in unicodedata.normalize("NFD", letter))
    base = "".join(c for c, number in classes if not (10 <= number <= 36 or number >= 200))
    return base if len(base) < 2 else letter


def is_silent(character: str) -> bool:
    """Whether a word can be spelled without a character, such as the `=` before a clitic."""
    return character == "=" or is_punctuation(character)


@cache
def _extends(grapheme: str, character: str) -> bool:
    if character in DIGITS:
        return grapheme[-1] in DIGITS and len(grapheme) < _LONGEST_TONE
    # By combining class: overlays, nuktas, kana voicing and accents; not vowel signs or viramas.
    combining_class = unicodedata.combining(character)
    return combining_class in (1, 7, 8) or combining_class >= 200
