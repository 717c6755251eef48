"""Words with their pronunciations as flat arrays of units: what graphs are made from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from itertools import chain, repeat
from typing import Self

import numpy as np

from senone.acoustic import Inventory
from senone.acoustic.inventory import FIRST_PHONE, GARBAGE_UNIT, POSITIONS, WORD_END, WORD_START
from senone.lexicon import GARBAGE, PAUSE, Pronunciation, Word
from senone.lexicon.pronunciation import stress_of
from senone.lm.subword_marks import marks_of
from senone.runtime.arrays import Bools, Floats, Ints, expand_ranges, offsets_of
from senone.runtime.errors import SenoneError
from senone.runtime.settings import saved_as

PAUSE_WORD, GARBAGE_WORD, FIRST_WORD = 0, 1, 2


class _StandIn(Pronunciation):
    """For a word that has none. Its type tells it from an `spn` that a lexicon gives."""


_UNKNOWN = (_StandIn((GARBAGE,)),)


@saved_as("pauses")
@dataclass(frozen=True)
class Pauses:
    """Optional silence: the probability of a pause after a word."""

    usual: float = 0.5
    after: dict[str, float] = field(default_factory=dict)
    """By the word's key, where it differs."""
    before: dict[str, float] = field(default_factory=dict)
    """How many times likelier a word is after a pause than after a word. Only alignment asks."""

    def __post_init__(self) -> None:
        if not all(0 < value < 1 for value in (self.usual, *self.after.values())):
            raise SenoneError("the probability of a pause must be between 0 and 1")
        if not all(0 < value < np.inf for value in self.before.values()):
            raise SenoneError("the factor for a pause before a word must be above 0")


@dataclass(frozen=True, eq=False)
class WordTable:
    """The pause, the garbage word, and then some words. Each has one or more variants."""

    words: Sequence[Word]
    first_variants: Ints
    """(words + 1,)"""
    variants: Sequence[Pronunciation]
    first_units: Ints
    """(variants + 1,)"""
    units: Ints
    pause_log_probs: Floats
    """(words, 2): of going straight on after the word, and of pausing."""
    paused_log_odds: Floats
    """(words,): the logarithm of `Pauses.before`."""
    continues: Bools
    joins: Bools
    """(variants,): the marks of word pieces. A whole word has neither."""

    @classmethod
    def of(cls, words: Sequence[Word], inventory: Inventory, pauses: Pauses) -> Self:
        """A word with no variant in the units of `inventory` (an OOV) gets the garbage model."""
        fillers = [Word(name, name, (Pronunciation((name,)),)) for name in (PAUSE, GARBAGE)]
        words = [*fillers, *words]
        ways = [word.pronunciations or _UNKNOWN for word in words]
        phones = {phone for choices in ways for way in choices for phone in way.phones}
        common, specific = cache(inventory.number), inventory.specific_words
        numbers: list[Callable[[str], int | None]] = [
            partial(inventory.number, word=word.key) if word.key in specific else common
            for word in words
        ]
        if any(common(phone) is None for phone in phones):
            ways = [
                tuple(way for way in choices if None not in map(number, way.phones)) or _UNKNOWN
                for choices, number in zip(ways, numbers, strict=True)
            ]
        variants = list(chain.from_iterable(ways))
        pairs = zip(ways, numbers, strict=True)
        units = [number(p) for choices, number in pairs for way in choices for p in way.phones]
        if oov_unit := inventory.number(inventory.oov_phone):
            units[FIRST_WORD:] = [oov_unit if u == GARBAGE_UNIT else u for u in units[FIRST_WORD:]]
        return cls(
            words=words,
            first_variants=offsets_of([len(choices) for choices in ways]),
            variants=variants,
            first_units=offsets_of([len(way.phones) for way in variants]),
            units=np.array(units),
            pause_log_probs=pause_log_probs([word.key for word in words], pauses),
            paused_log_odds=np.log([pauses.before.get(word.key, 1.0) for word in words]),
            continues=np.zeros(len(variants), bool),
            joins=np.zeros(len(variants), bool),
        ).placed(inventory)

    def placed(self, inventory: Inventory) -> Self:
        """With each phone's unit for its position in the word, if `inventory` has such units."""
        if not inventory.by_position:
            return self
        positions = np.zeros_like(self.units)
        positions[self.first_units[:-1]] += WORD_START * ~self.continues
        positions[self.first_units[1:] - 1] += WORD_END * ~self.joins
        shifts = positions - (self.units - FIRST_PHONE) % POSITIONS
        return replace(self, units=self.units + shifts * (self.units >= FIRST_PHONE))

    def as_pieces(self) -> Self:
        """The same rows, with the join marks of their labels in force."""
        continues, joins = marks_of(self.labels)
        return replace(
            self,
            pause_log_probs=np.where(joins[:, None], [0.0, -np.inf], self.pause_log_probs),
            continues=continues[self.variant_words],
            joins=joins[self.variant_words],
        )

    @cached_property
    def labels(self) -> list[str]:
        """The spelling of each row."""
        return [word.label for word in self.words]

    @cached_property
    def rows(self) -> dict[str, int]:
        """The row of each spelling."""
        return dict(zip(self.labels, range(len(self.labels)), strict=True))

    @property
    def unpronounced(self) -> list[int]:
        """The rows of the words that had no variant of their own."""
        firsts = self.first_variants[:-1].tolist()
        return [row for row, first in enumerate(firsts) if type(self.variants[first]) is _StandIn]

    def stresses(self, variants: Ints) -> Ints:
        """The stress of each of `units`, as an index of `STRESSES`; only `variants` get theirs."""
        variants = np.unique(variants)
        phones = [phone for n in variants.tolist() for phone in self.variants[n].phones]
        marks = {phone: digit + 1 for phone in {*phones} if (digit := stress_of(phone)) is not None}
        stresses = np.zeros_like(self.units)
        if marks:
            places = expand_ranges(self.first_units[variants], self.first_units[variants + 1])[1]
            stresses[places] = [marks.get(phone, 0) for phone in phones]
        return stresses

    @cached_property
    def variant_words(self) -> Ints:
        """(variants,): the word of each."""
        return np.repeat(np.arange(len(self.words)), np.diff(self.first_variants))

    @cached_property
    def variant_log_probs(self) -> Floats:
        """(variants,)"""
        return np.log([way.probability for way in self.variants])


def pause_log_probs(keys: Sequence[str], pauses: Pauses) -> Floats:
    """(words, 2): of going straight on after each word, and of pausing."""
    pausing = np.fromiter(map(pauses.after.get, keys, repeat(pauses.usual)), float)
    return np.log(np.column_stack([1 - pausing, pausing]))
