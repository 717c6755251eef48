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
from senone.search.word_graph import Subgraphs, WordGraph, transcript_graph
from senone.search.word_table import FIRST_WORD, Pauses, WordTable


@dataclass(frozen=True, eq=False)
class Transcripts:
    """The words of each of some utterances."""

    table: WordTable
    rows: Sequence[Ints]
    inventory: Inventory
    genders: Ints | None = None
    """(utterances,): indices of `GENDERS`, for a model that depends on them."""
    subgraphs: Subgraphs | None = None
    """If some words have networks."""

    @classmethod
    def of(cls, sentences: Sequence[Sequence[Word]], inventory: Inventory, pauses: Pauses) -> Self:
        """The table gets a row for each spelling, and for each key that it has.

        The words on networks come last, in rows of their own.
        """
        words = {(word.label, word.key): word for sentence in sentences for word in sentence}
        networks = [word.network for word in words.values() if word.network]
        parts = {(w.label, f"{w.key} part"): w for network in networks for w in network.words}
        words |= parts
        numbers = {name: FIRST_WORD + number for number, name in enumerate(words)}
        rows = [np.array([numbers[w.label, w.key] for w in text], np.int64) for text in sentences]
        table = WordTable.of(list(words.values()), inventory, pauses)
        if not networks:
            return cls(table, rows, inventory)
        subgraphs = Subgraphs.of(table, lambda word: numbers[word.label, f"{word.key} part"])
        return cls(table, rows, inventory, subgraphs=subgraphs)

    def select(self, utterances: Ints) -> Self:
        """Those of some utterances, in the given order."""
        genders = None if self.genders is None else self.genders[utterances]
        return replace(self, rows=[self.rows[n] for n in utterances], genders=genders)

    def labels(self, utterance: int) -> list[str]:
        """An utterance's words as the user spelled them."""
        return [self.table.words[row].label for row in self.rows[utterance].tolist()]

    def tokens(self, utterance: int) -> list[str]:
        """The same for a language model, with each text that has no spaces in its likeliest cut."""
        words = self.table.words
        return [token for row in self.rows[utterance].tolist() for token in words[row].tokens]

    def least_frames(self) -> Ints:
        """(utterances,): the fewest frames in which the words can be said."""
        table = self.table
        states = np.add.reduceat(self.inventory.least_frames[table.units], table.first_units[:-1])
        shortest = np.minimum.reduceat(states, table.first_variants[:-1])
        return np.array([shortest[rows].sum() for rows in self.rows], np.int64)

    def graph(self) -> Graph:
        """The states of each transcript's words in order, with optional pauses."""
        graph = self.states_of(transcript_graph(self.rows, self.table))
        if short_states := self.inventory.short_pause_states:
            graph = with_short_pauses(graph, short_states)
        return graph if self.genders is None else graph.with_genders(self.genders)

    def states_of(self, words: WordGraph) -> Graph:
        """Of any graph of the table's rows. A word with a network may take each path through it."""
        expanded = self.subgraphs.expand(words) if self.subgraphs else words
        return Graph.of(expanded, self.table, self.inventory)
