"""Transcripts as rows of one word table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from senone.acoustic import Inventory
from senone.lexicon import Word
from senone.runtime.arrays import Ints
from senone.search.graph import Graph
from senone.search.short_pauses import with_short_pauses
from senone.search.word_graph import transcript_graph
from senone.search.word_table import FIRST_WORD, Pauses, WordTable


@dataclass(frozen=True, eq=False)
class Transcripts:
    """The words of each of some utterances."""

    table: WordTable
    rows: Sequence[Ints]
    inventory: Inventory
    genders: Ints | None = None
    """(utterances,): indices of `GENDERS`, for a model that depends on them."""

    @classmethod
    def of(cls, sentences: Sequence[Sequence[Word]], inventory: Inventory, pauses: Pauses) -> Self:
        """The table gets a row for each spelling, and for each key that it has."""
        words = {(word.label, word.key): word for sentence in sentences for word in sentence}
        numbers = {name: FIRST_WORD + number for number, name in enumerate(words)}
        rows = [np.array([numbers[w.label, w.key] for w in text], np.int64) for text in sentences]
        return cls(WordTable.of(list(words.values()), inventory, pauses), rows, inventory)

    def select(self, utterances: Ints) -> Self:
        """Those of some utterances, in the given order."""
        genders = None if self.genders is None else self.genders[utterances]
        return replace(self, rows=[self.rows[n] for n in utterances], genders=genders)

    def labels(self, utterance: int) -> list[str]:
        """An utterance's words as the user spelled them."""
        return [self.table.words[row].label for row in self.rows[utterance].tolist()]

    def least_frames(self) -> Ints:
        """(utterances,): the fewest frames in which the words can be said."""
        table = self.table
        states = np.add.reduceat(self.inventory.least_frames[table.units], table.first_units[:-1])
        shortest = np.minimum.reduceat(states, table.first_variants[:-1])
        return np.array([shortest[rows].sum() for rows in self.rows], np.int64)

    def graph(self) -> Graph:
        """The states of each transcript's words in order, with optional pauses."""
        graph = Graph.of(transcript_graph(self.rows, self.table), self.table, self.inventory)
        if short_states := self.inventory.short_pause_states:
            graph = with_short_pauses(graph, short_states)
        return graph if self.genders is None else graph.with_genders(self.genders)
