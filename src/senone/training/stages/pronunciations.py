"""Pronunciation and silence probabilities, estimated from the alignment."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated

import numpy as np

from senone.runtime.arrays import Ints
from senone.runtime.settings import Between, Checked, saved_as
from senone.search.word_graph import NO_PLACE
from senone.search.word_table import FIRST_WORD, Pauses
from senone.training.shards import OpenShard
from senone.training.stage import Stage
from senone.training.state import State


@saved_as("pronunciations", Stage)
@dataclass(frozen=True)
class Pronunciations(Checked, Stage):
    """Learn the probabilities of pronunciations and of pauses between words (Chen et al., 2015)."""

    pause_prior: Annotated[float, Between(0.01, 1e6)] = 8.0
    """A word's pauses are drawn towards the usual rate as if by so many occurrences."""

    def run(self, state: State) -> State:
        table = state.data.transcripts.table
        counted = state.data.total(partial(_counts, table.variant_words))
        uses, (totals, pauses) = counted[0], counted[1:, : len(table.words)]
        usual = float((pauses.sum() + 1) / (totals.sum() + 2))

        # Spellings that differ in case share their entry, and so their counts.
        by_key: dict[str, list[int]] = defaultdict(list)
        for row in range(FIRST_WORD, len(table.words)):
            by_key[table.words[row].key].append(row)
        probabilities, after = {}, {}
        firsts, totals, pauses = table.first_variants.tolist(), totals.tolist(), pauses.tolist()
        for key, rows in by_key.items():
            if (total := sum(totals[row] for row in rows)) > 1:
                rate = sum(pauses[row] for row in rows) + self.pause_prior * usual
                after[key] = round(rate / (total + self.pause_prior), 5) or 1e-5
            ways = table.words[rows[0]].pronunciations
            if len(ways) > 1 and key in state.lexicon:
                counts = sum(uses[firsts[row] : firsts[row + 1]] for row in rows)
                counts = counts + np.array([way.probability for way in ways])
                probabilities[key] = (counts / counts.max()).round(5).clip(1e-5).tolist()
        lexicon = state.lexicon.with_probabilities(probabilities)
        return replace(state, lexicon=lexicon, pauses=Pauses(usual, after))


def _counts(variant_words: Ints, shard: OpenShard) -> Ints:
    """(3, variants): the uses of each; and by word, how often a word follows, and after a pause."""
    graph = shard.graph
    phones = graph.state_phones[shard.aligned.paths.steps["state"]]
    phones = phones[np.flatnonzero(np.diff(phones, prepend=-1))]
    phones = phones[graph.phones.places[phones] == 0]
    variants, nodes = graph.phones.variants[phones], graph.phones.nodes[phones]
    places = graph.words.places[nodes]

    # After an utterance's last word a pause says nothing of the word.
    spoken = np.flatnonzero(places != NO_PLACE)
    inner = places[spoken[1:]] > places[spoken[:-1]]
    words, paused = variant_words[variants[spoken[:-1][inner]]], np.diff(spoken)[inner] > 1
    counted = variants, words, words[paused]
    return np.stack([np.bincount(items, minlength=len(variant_words)) for items in counted])
