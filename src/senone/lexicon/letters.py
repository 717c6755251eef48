"""Spelling by letters, for languages with no dictionary."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from senone.corpus.text import is_punctuation, is_tag, normalise
from senone.lexicon.pronunciation import Pronunciation, Pronunciations


@dataclass(frozen=True)
class Letters:
    """Each letter and combining mark of the normalised word is a unit, in any script.

    Punctuation is silent. A word with a digit or a sign is unknown, as they do not spell sounds.
    """

    def spell(self, words: Sequence[str]) -> list[Pronunciations]:
        """One pronunciation of each word, or none."""
        return [() if is_tag(word) else _spell(normalise(word)) for word in words]


def _spell(word: str) -> Pronunciations:
    if all(map(_is_letter, word)):
        return (Pronunciation(tuple(word)),) if word else ()
    letters = "".join(character for character in word if not is_punctuation(character))
    return _spell(letters) if letters != word else ()


@cache
def _is_letter(character: str) -> bool:
    # Letters too new for Python's tables, and those of private scripts, count as well.
    category = unicodedata.category(character)
    return category[0] in "LM" or category in ("Cn", "Co")
