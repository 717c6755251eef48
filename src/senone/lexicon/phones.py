"""Phones in the place of words, for phone recognition."""

from collections.abc import Iterable

from senone.corpus.text import is_tag
from senone.lexicon.pronunciation import GARBAGE, PAUSE, Pronunciation, Word, unit_of
from senone.lm.protocol import UNKNOWN


def phone_word(phone: str) -> Word:
    """A phone as a word of its own. Its key keeps its case, and is that of no real word."""
    is_sound = not is_tag(phone)
    return Word(phone, f"phone {phone}", (Pronunciation((phone,)),) if is_sound else ())


def phones_of_words(words: Iterable[Word]) -> list[str]:
    """The likeliest pronunciation of each word, without stress. An unknown one is `<unk>`."""
    ways = (max(word.pronunciations, key=_probability, default=None) for word in words)
    phones = (phone for way in ways for phone in (way.phones if way else (GARBAGE,)))
    return [UNKNOWN if phone == GARBAGE else unit_of(phone) for phone in phones if phone != PAUSE]


def _probability(way: Pronunciation) -> float:
    return way.probability
