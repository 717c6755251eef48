"""A model's phones, triphones and dictionary in HTK's terms, where tags become phone names."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from senone.acoustic.inventory import (
    FIRST_PHONE,
    GARBAGE_UNIT,
    LEFT,
    PAUSE_UNIT,
    POSITION,
    POSITION_MARKS,
    POSITIONS,
    RIGHT,
    STRESS,
    WORD_END,
    WORD_START,
)
from senone.labels import htk
from senone.model import Model
from senone.runtime.arrays import Ints
from senone.search.word_table import FIRST_WORD, WordTable

SILENCE, SHORT_PAUSE, NOISE = "sil", "sp", "spn"

_RESERVED = re.compile(r"""[-+*?,{}\[\]<>"'\\#~:\s]""")
_SENTENCE_MARKS = ("<s>", "</s>")
_MOST_LISTED = 300_000  # triphones; of more, only those that the dictionary needs


class Phone(NamedTuple):
    """A unit with the tags that the tree asks for. The others are 0."""

    unit: int
    position: int = 0
    stress: int = 0


class PhoneSet:
    """Phones are numbered as units are: silence, noise, and then those of speech."""

    def __init__(self, parts: Model) -> None:
        self._parts, self._tree, inventory = parts, parts.acoustic.tree, parts.acoustic.inventory
        words = parts.lexicon.look_up(parts.lexicon.spellings)
        self._table = table = WordTable.of(words, inventory, parts.pauses)
        positions = np.zeros_like(table.units)
        positions[table.first_units[:-1]] += WORD_START
        positions[table.first_units[1:] - 1] += WORD_END
        stresses = table.stresses(np.arange(len(table.variants)))
        asked = [self._tree.asks(POSITION), self._tree.asks(STRESS)]
        tags = np.column_stack([positions, stresses]) * asked
        tagged = np.column_stack([table.units, tags * (table.units >= FIRST_PHONE)[:, None]])
        codes = np.ravel_multi_index(tuple(tagged.T), tagged.max(0) + 1)
        _, firsts, self._places = np.unique(codes, return_index=True, return_inverse=True)
        self._pronounced = [*map(Phone._make, tagged[firsts].tolist())]
        sounds = {(phone.unit, phone.stress) for phone in self._pronounced}
        sounds |= {(unit, 0) for unit in set(range(len(inventory))) - {unit for unit, _ in sounds}}
        self.phones = [
            Phone(unit, position, stress)
            for unit, stress in sorted(sounds)
            for position in range(POSITIONS if asked[0] and unit >= FIRST_PHONE else 1)
        ]
        self.names = [SILENCE, NOISE]
        for phone in self.phones[FIRST_PHONE:]:
            name = _RESERVED.sub(lambda mark: f"_{ord(mark[0]):x}_", inventory.units[phone.unit])
            name = "p" * bool(re.match(r"[\d.]", name)) + name
            name += str(phone.stress - 1) * bool(phone.stress)
            name += POSITION_MARKS[phone.position] * asked[0]
            while name in self.names or name.lower() in (SILENCE, SHORT_PAUSE, NOISE):
                name += "_"
            self.names.append(name)

    @cached_property
    def has_context(self) -> bool:
        return self._tree.asks(LEFT) or self._tree.asks(RIGHT)

    @cached_property
    def cross_word(self) -> bool:
        return self.has_context and self._tree.cross_word

    @property
    def context_names(self) -> list[str]:
        """Of each phone as a neighbour. Without `cross_word`, the edge of a word has none."""
        return self.names if self.cross_word else ["", "", *self.names[FIRST_PHONE:]]

    def triphones(self) -> Ints:
        """(triphones, 3): left, phone and right of each HMM to list; at least one a phone."""
        speech = range(FIRST_PHONE, len(self.phones))
        edges = [PAUSE_UNIT, GARBAGE_UNIT][: 1 + self.cross_word]
        if self.has_context and len(self.phones) ** 3 <= _MOST_LISTED:
            return np.array([*product([*edges, *speech], speech, [*edges, *speech])])
        triphones = {(PAUSE_UNIT, phone, PAUSE_UNIT) for phone in speech}
        if self.has_context:
            words = {tuple(phones) for phones in self._spellings()}
            firsts = {*edges, *(word[0] for word in words if self.cross_word)}
            lasts = {*edges, *(word[-1] for word in words if self.cross_word)}
            padded = [(-1, *word, -1) for word in words]
            for left, phone, right in {w[n : n + 3] for w in padded for n in range(len(w) - 2)}:
                sides = lasts if left < 0 else [left], firsts if right < 0 else [right]
                triphones.update(product(sides[0], [phone] * (phone >= FIRST_PHONE), sides[1]))
        rows = np.array([*triphones])
        return rows[np.lexsort(rows.T[::-1])]

    def dictionary(self) -> str:
        """Each word ends in `sp`. As contexts reach over that, it may also end in `sil`."""
        table, outputs = self._table, self._parts.outputs
        endings = [SHORT_PAUSE, SILENCE][: 1 + self.cross_word]
        lines = [f"{mark} [] {SILENCE}" for mark in _SENTENCE_MARKS if mark not in table.rows]
        for row, way, phones in zip(
            table.variant_words, table.variants, self._spellings(), strict=True
        ):
            if row >= FIRST_WORD:
                word = table.words[row]
                fields = [htk.escape(word.label)]
                fields += [f"[{htk.escape(outputs[word.key])}]"] if word.key in outputs else []
                fields += [repr(way.probability)] * (way.probability < 1)
                line = " ".join([*fields, *(self.names[phone] for phone in phones)])
                lines += [line] if phones[-1] == PAUSE_UNIT else [f"{line} {e}" for e in endings]
        return "".join(f"{line}\n" for line in sorted(lines, key=lambda line: line.split(" ")[0]))

    def _spellings(self) -> Iterator[list[int]]:
        numbers = {phone: number for number, phone in enumerate(self.phones)}
        sequence = np.array([numbers[p] for p in self._pronounced])[self._places].tolist()
        return (sequence[first:stop] for first, stop in pairwise(self._table.first_units.tolist()))
