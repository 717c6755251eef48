"""Pronouncing the words that a lexicon does not list."""

from collections.abc import Iterable
from heapq import nlargest
from itertools import islice, product
from operator import attrgetter

from senone.corpus.text import is_tag
from senone.lexicon.finding import WordFinder
from senone.lexicon.networks import in_a_row
from senone.lexicon.pronunciation import LONGEST_SPELLED_WORD, Pronunciations, Speller

_CLITIC_VARIANTS = 12


def guessed(
    finder: WordFinder, keys: Iterable[str], speller: Speller | None = None
) -> dict[str, Pronunciations]:
    """By key: clitic groups as their parts are said, and other words as `speller` says them."""
    keys = [k for k in dict.fromkeys(keys) if len(k) <= LONGEST_SPELLED_WORD and not is_tag(k)]
    groups = {key: parts for key in keys if (parts := finder.split(key, any_host=True))}
    words = sorted({part for parts in groups.values() for part in parts})
    known = {w: finder.variants(i) for w in words if (i := finder.find(w)) is not None}
    rest = [word for word in dict.fromkeys(keys + words) if not (word in groups or word in known)]
    if rest and speller:
        known.update(zip(rest, speller.spell(rest), strict=True))
    for key, parts in groups.items():
        joined = map(in_a_row, islice(product(*(known.get(p, ()) for p in parts)), 1000))
        known[key] = tuple(nlargest(_CLITIC_VARIANTS, joined, attrgetter("probability")))
    return known
