"""How a language's graphemes sound: priors, refined by counts from its recordings."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

from senone.letter_to_sound.graphemes import Grapheme, Values, first_phone, prior_values
from senone.letter_to_sound.phones import VOWELS, Phones
from senone.runtime.errors import SenoneError

_PRIOR_COUNT = 8.0  # what the prior weighs against a grapheme's own occurrences
_RAREST = 0.04  # of the values that are tried
_FRONT = frozenset("iɪeɛyj")


class Site(NamedTuple):
    """A grapheme in its context."""

    key: str
    kind: str
    following: str
    """The class of the next sound, on which c, g and final letters often depend."""


class Reading(NamedTuple):
    """One way to say a word."""

    graphemes: tuple[Grapheme, ...]
    values: tuple[Phones, ...]
    """Of each grapheme."""

    @property
    def phones(self) -> Phones:
        return tuple(phone for value in self.values for phone in value)


def sites_of(graphemes: Sequence[Grapheme]) -> list[Site]:
    """The graphemes of one word in their contexts."""
    following = [*(_class_of(grapheme.kind) for grapheme in graphemes), "end"][1:]
    return [Site(g.key, g.kind, after) for g, after in zip(graphemes, following, strict=True)]


def _class_of(kind: str) -> str:
    first = first_phone(kind)
    return "front" if first in _FRONT else "back" if first in VOWELS else "consonant"


@dataclass(frozen=True, eq=False)
class GraphemeValues:
    """P(phones | grapheme, next sound's class), backed off to the grapheme and then its prior."""

    counts: Counter[tuple[Site, Phones]] = field(default_factory=Counter)
    _values: dict[Site, Values] = field(default_factory=dict, init=False, compare=False)

    @classmethod
    def of(cls, readings: Mapping[Reading, int]) -> Self:
        """The M step: from how often an alignment chose each reading."""
        counts: Counter[tuple[Site, Phones]] = Counter()
        for (word, values), count in readings.items():
            for pair in zip(sites_of(word), values, strict=True):
                counts[pair] += max(count, 0)
        return cls(counts)

    def values(self, site: Site) -> Values:
        """The likely values of a grapheme, the likeliest first."""
        if site not in self._values:
            values = prior_values(site.kind)
            for counts in self._grouped[site.key], self._grouped[site]:
                total = counts.total() + _PRIOR_COUNT
                values = {v: (counts[v] + _PRIOR_COUNT * p) / total for v, p in values.items()}
            ranked = sorted(values.items(), key=lambda item: -item[1])
            self._values[site] = {value: p for value, p in ranked if p >= _RAREST}
        return self._values[site]

    def probability(self, reading: Reading) -> float:
        """Relative to that of the word's likeliest reading."""
        ratio = 1.0
        for site, value in zip(sites_of(reading.graphemes), reading.values, strict=True):
            values = self.values(site)
            ratio *= values.get(value, _RAREST) / max(values.values())
        return ratio

    def readings(self, graphemes: tuple[Grapheme, ...], count: int) -> list[Reading]:
        """The likeliest `count` ways to say a word that are not all silence, best first."""
        best: list[tuple[float, tuple[Phones, ...]]] = [(1.0, ())]
        for site in sites_of(graphemes):
            options = self.values(site).items()
            longer = ((p * q, (*way, value)) for p, way in best for value, q in options)
            best = heapq.nlargest(count + 1, longer)
        return [Reading(graphemes, way) for _, way in best if any(way)][:count]

    def check(self) -> None:
        """Refuse counts of values that a grapheme cannot have."""
        if any(value not in prior_values(site.kind) for site, value in self.counts):
            raise SenoneError("a grapheme has an impossible value")

    @cached_property
    def _grouped(self) -> dict[Site | str, Counter[Phones]]:
        grouped: dict[Site | str, Counter[Phones]] = defaultdict(Counter)
        for (site, value), count in self.counts.items():
            grouped[site][value] += count
            grouped[site.key][value] += count
        return grouped
