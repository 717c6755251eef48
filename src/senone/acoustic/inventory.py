"""The phone set: the units that a model knows, and the contexts in which their states occur."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from senone.acoustic.topology import PAUSE_TOPOLOGY, Topology
from senone.lexicon import GARBAGE, PAUSE, unit_of
from senone.runtime.arrays import Bools, Ints, expand_ranges, offsets_of
from senone.runtime.errors import SenoneError
from senone.runtime.settings import saved_as

PAUSE_UNIT, GARBAGE_UNIT, FIRST_PHONE = 0, 1, 2
MOST_UNITS = 10_000

# The columns of a table of contexts.
COLUMNS = 7
LEFT, UNIT, RIGHT, POSITION, STATE, STRESS, GENDER = range(COLUMNS)
# A position in a word is a sum of these: 0 inside it, both in a word of one unit.
WORD_START, WORD_END = 1, 2
POSITIONS = 4
POSITION_MARKS = ("_I", "_B", "_E", "_S")  # as Kaldi writes them
# The values of the other tags. A stress is one more than the lexicon's digit.
STRESSES = ("unmarked", "unstressed", "primary", "secondary")
GENDERS = ("f", "m")
_OF_WORD = "\u00a0in\u00a0"  # no phone and no word holds a space


class TopologyArcs(NamedTuple):
    """The arcs of some HMMs. States are counted within each HMM."""

    hmms: Ints
    sources: Ints
    targets: Ints
    choices: Ints


@saved_as("inventory")
@dataclass(frozen=True)
class Inventory:
    """Unit names with their topologies. The pause and the garbage model come first."""

    units: tuple[str, ...]
    topologies: tuple[Topology, ...]
    phones_are_words: bool = False
    """Whether each phone was trained as a word of its own, so that phones can be recognised."""
    pause_label: str = ""
    """What recognised phones call a pause, if they show it."""
    by_position: bool = False
    """Whether each phone is four units in a row, named with the `POSITION_MARKS`.

    Kaldi's trees need that, as they also ask where in its word a neighbour stands.
    """
    short_pause_states: int = 0
    """If not 0, so many states of the pause are HTK's `sp`, and the rest are its `sil`."""
    oov_phone: str = ""
    """The phone, if there is one, that stands for OOV words in place of the garbage model."""

    def __post_init__(self) -> None:
        if self.units[:FIRST_PHONE] != (PAUSE, GARBAGE) or len(self.units) != len(self.topologies):
            raise SenoneError("the units do not match their topologies")
        if not 0 <= self.short_pause_states < self.topologies[PAUSE_UNIT].states:
            raise SenoneError("the short pause has more states than the pause")
        if len(self.units) > MOST_UNITS:
            raise SenoneError(f"{len(self.units):,} units; the limit is {MOST_UNITS:,}")
        if self.by_position and (len(self.units) - FIRST_PHONE) % POSITIONS:
            raise SenoneError("a phone lacks a unit for some position in the word")

    @classmethod
    def of_phones(cls, phones: Iterable[str], topology: Topology) -> Self:
        """A unit of one shape for each phone. Phones that differ only in stress share one."""
        return cls.of(dict.fromkeys(map(unit_of, phones), topology))

    @classmethod
    def of(cls, shapes: Mapping[str, Topology]) -> Self:
        """Named units, after the pause and the garbage model."""
        names = sorted(shapes.keys() - {PAUSE, GARBAGE})
        fillers = (PAUSE_TOPOLOGY, Topology.left_to_right(3))
        return cls((PAUSE, GARBAGE, *names), (*fillers, *(shapes[name] for name in names)))

    def __len__(self) -> int:
        return len(self.units)

    def number(self, phone: str, word: str = "") -> int | None:
        """The unit that models a phone of a lexicon, in the word with the key `word`.

        If units go `by_position`, it is the first of the phone's four.
        """
        if word in self.specific_words and (
            unit := self._numbers.get(word_specific_unit(phone, word))
        ):
            return unit
        # Another toolkit's model may have a unit for each stress of a vowel.
        return self._numbers.get(phone) or self._numbers.get(unit_of(phone))

    def recognises(self, symbols: Iterable[str]) -> bool:
        """Whether the symbols of a language model are to be taken for phones."""
        return self.phones_are_words and all(symbol in self._numbers for symbol in symbols)

    @cached_property
    def specific_words(self) -> frozenset[str]:
        """The keys of the words that have units of their own."""
        return frozenset(unit.partition(_OF_WORD)[2] for unit in self.units) - {""}

    @cached_property
    def phones(self) -> tuple[str, ...]:
        """The phone that each unit stands for. That of a whole word is its spelling."""
        if self.by_position:
            return (PAUSE, GARBAGE, *(unit[:-2] for unit in self.units[FIRST_PHONE:]))
        return tuple(unit.partition(_OF_WORD)[0] for unit in self.units)

    @cached_property
    def _numbers(self) -> dict[str, int]:
        names = self.phones if self.by_position else self.units
        return {name: number for number, name in reversed(list(enumerate(names)))}

    @cached_property
    def state_counts(self) -> Ints:
        """(units,)"""
        return np.array([topology.states for topology in self.topologies])

    @cached_property
    def least_frames(self) -> Ints:
        """(units,): the fewest frames that each can last."""
        return np.array([topology.least_frames for topology in self.topologies])

    @cached_property
    def all_states_loop(self) -> Bools:
        """(units,): whether each of its states has a self-loop."""
        rows = (enumerate(topology.successors) for topology in self.topologies)
        return np.array([all(state in targets for state, targets in row) for row in rows])

    @cached_property
    def most_choices(self) -> int:
        """The largest number of arcs that leave a state."""
        return max(len(targets) for shape in self.topologies for targets in shape.successors)

    def state_contexts(self, hmms: Ints) -> Ints:
        """(states, COLUMNS): a context for each state of `hmms`.

        Their columns are left, unit, right, position, and optionally stress and gender.
        """
        counts = self.state_counts[hmms[:, UNIT]]
        owners, states = expand_ranges(np.zeros_like(counts), counts)
        contexts = np.zeros((len(hmms), COLUMNS), np.int32)
        contexts[:, np.delete(np.arange(COLUMNS), STATE)[: hmms.shape[1]]] = hmms
        contexts = contexts[owners]
        contexts[:, STATE] = states
        return contexts

    def arcs(self, units: Ints, *, leaving: bool) -> TopologyArcs:
        """The arcs that leave, or that stay inside, an HMM of each of `units`."""
        table, offsets = self._arc_tables[leaving]
        hmms, rows = expand_ranges(offsets[units], offsets[units + 1])
        return TopologyArcs(hmms, *(column[rows] for column in table))

    @cached_property
    def _arc_tables(self) -> list[tuple[Ints, Ints]]:
        """For inner arcs, and for those that leave: their columns, and each unit's first."""
        tables: list[tuple[Ints, Ints]] = []
        for leaving in False, True:
            chosen = [
                [arc for arc in shape.arcs if (arc[1] == shape.states) == leaving]
                for shape in self.topologies
            ]
            table = np.array([arc for arcs in chosen for arc in arcs], np.int32).reshape(-1, 3).T
            tables.append((table, offsets_of([len(arcs) for arcs in chosen])))
        return tables


def word_specific_unit(phone: str, word: str) -> str:
    """The name of the unit for a phone in one word alone."""
    return unit_of(phone) + _OF_WORD + word


def as_neighbours(units: Ints) -> Ints:
    """Units as the context of others: nothing is known of garbage, so it counts as a pause."""
    return np.where(units == GARBAGE_UNIT, PAUSE_UNIT, units)
