"""Spelling by letters, for languages with no dictionary."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from senone.corpus.text import is_punctuation, is_tag, normalise
from senone.lexicon.pronunciation import Pronunciation, Pronunciations


@dataclass(frozen=True)
class Letters:
    """Each letter and combining mark of the normalised word is a unit, in any script.

    Punctuation is silent. A word with a digit or a sign is unknown, as they do not spell sounds.
    """

    def spell(self, words: Sequence[str]) -> list[Pronunciations]:
        """One pronunciation of each word, or none."""
        keys = [*map(normalise, words)]
        others = {character for character in set("".join(keys)) if not _is_letter(character)}
        return [_spell(key, others) for key in keys]


def _spell(word: str, others: set[str]) -> Pronunciations:
    """`others` has each character of `word` that is no letter."""
    if others.isdisjoint(word):
        return (Pronunciation(tuple(word)),) if word else ()
    letters = "".join(character for character in word if not is_punctuation(character))
    return _spell(letters, others) if letters != word and not is_tag(word) else ()


def _is_letter(character: str) -> bool:
    # Letters too new for Python's tables, and those of private scripts, count as well.
    category = unicodedata.category(character)
    return category[0] in "LM" or category in ("Cn", "Co")
