"""The graph in which an alignment chooses a value for each grapheme of its transcripts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from senone.acoustic import Inventory
from senone.letter_to_sound.graphemes import Spelling
from senone.letter_to_sound.values import GraphemeValues, Reading, Site, sites_of
from senone.lexicon import Pronunciation, Word
from senone.runtime.arrays import offsets_of
from senone.search.graph import Graph
from senone.search.viterbi import Paths
from senone.search.word_graph import NO_PLACE, Edges, WordGraph
from senone.search.word_table import FIRST_WORD, GARBAGE_WORD, PAUSE_WORD, Pauses, WordTable

_WEIGHT = 10.0  # of the values' log probabilities against the sound
_PAUSING = np.log(0.2)


@dataclass(frozen=True, eq=False)
class Choices:
    """Each grapheme is a node whose variants are its values. One that may be silent is skipped."""

    graph: Graph
    table: WordTable
    sentences: Sequence[Sequence[Spelling]]

    @classmethod
    def of(
        cls,
        sentences: Sequence[Sequence[Spelling]],
        grapheme_values: GraphemeValues,
        inventory: Inventory,
    ) -> Self:
        """A node's place counts the graphemes of its sentence."""
        rows: dict[Site, int] = {}
        nodes: list[tuple[int, int]] = []
        edges: list[tuple[int, int, float]] = []

        def add(word: int, place: int, sources: list[tuple[int, float]]) -> list[tuple[int, float]]:
            edges.extend((source, len(nodes), weight) for source, weight in sources)
            nodes.append((word, place))
            return [(len(nodes) - 1, 0.0)]

        firsts = []
        for sentence in sentences:
            firsts.append(len(nodes))
            ends, place = add(PAUSE_WORD, NO_PLACE, []), 0
            ends += add(PAUSE_WORD, NO_PLACE, ends)
            for spelling in sentence:
                # No word is silent as a whole, so the ways into it are kept apart from its ends.
                entries, ends = ends, []
                for site in sites_of(spelling):
                    values, sources = grapheme_values.values(site), entries + ends
                    if () in values:
                        silence = np.log(values[()])
                        entries = [(node, weight + silence) for node, weight in entries]
                        ends = [(node, weight + silence) for node, weight in ends]
                    else:
                        entries, ends = [], []
                    if any(values):
                        ends += add(rows.setdefault(site, FIRST_WORD + len(rows)), place, sources)
                    place += 1
                ends = ends or add(GARBAGE_WORD, NO_PLACE, entries)
                ends += add(PAUSE_WORD, NO_PLACE, [(node, w + _PAUSING) for node, w in ends])
            add(PAUSE_WORD, NO_PLACE, ends)

        def as_word(site: Site) -> Word:
            values = grapheme_values.values(site).items()
            return Word(site.key, site.key, tuple(Pronunciation(v, p) for v, p in values if v))

        table = WordTable.of([*map(as_word, rows)], inventory, Pauses())
        links = Edges(*map(np.array, zip(*edges, strict=True)))
        node_words, places = np.array(nodes).T
        words = WordGraph(np.array([*firsts, len(nodes)]), node_words, places, links)
        return cls(Graph.of(words, table, inventory, _WEIGHT), table, sentences)

    def chosen(self, paths: Paths) -> list[Reading]:
        """The reading of each word on the paths."""
        graph, readings = self.graph, []
        for n, utterance in enumerate(paths.utterances.tolist()):
            states = paths.steps["state"][paths.offsets[n] : paths.offsets[n + 1]]
            phones = np.unique(graph.state_phones[states])
            places = graph.words.places[graph.phones.nodes[phones]].tolist()
            variants = (self.table.variants[v].phones for v in graph.phones.variants[phones])
            values, sentence = dict(zip(places, variants, strict=True)), self.sentences[utterance]
            for first, word in zip(offsets_of([*map(len, sentence)]), sentence, strict=False):
                sounds = tuple(values.get(first + k, ()) for k in range(len(word)))
                readings += [Reading(word, sounds)] * any(sounds)
        return readings
