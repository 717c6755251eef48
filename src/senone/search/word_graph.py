"""The word sequences that an alignment may follow."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np

from senone.lexicon.pronunciation import Network, Word
from senone.runtime.arrays import Bools, Floats, Ints, expand_ranges, group_offsets, offsets_of
from senone.search.word_table import GARBAGE_WORD, PAUSE_WORD, WordTable

NO_PLACE = -1
_LONGEST_SKIP = 60  # words, but for skips from near the start to near the end
_INNER_PAUSE = np.log(0.1)  # between the words of a reading


class Edges(NamedTuple):
    """Weighted edges between numbered nodes. Weights are log probabilities."""

    sources: Ints
    targets: Ints
    weights: Floats


def join_edges(*parts: tuple[Ints, Ints, Floats | float]) -> Edges:
    """The edges of all parts."""
    sources, targets, weights = zip(*parts, strict=True)
    weights = (*map(np.full, map(len, sources), weights),)
    return Edges(*map(np.concatenate, (sources, targets, weights)))


class WordGraph(NamedTuple):
    """A graph for each of some utterances, with a word on each node.

    An utterance's first and last nodes take no time: they only mark where paths start and end.
    """

    first_nodes: Ints
    """(utterances + 1,)"""
    words: Ints
    """(nodes,): rows of a `WordTable`."""
    places: Ints
    """(nodes,): the word's place in its transcript, or `NO_PLACE`."""
    edges: Edges


def join_graphs(graphs: Sequence[WordGraph]) -> WordGraph:
    """The graphs of single utterances as one."""
    _, words, places, edges = zip(*graphs, strict=True)
    firsts, (sources, targets, weights) = offsets_of([*map(len, words)]), join_edges(*edges)
    shifts = firsts[:-1].repeat([len(part.sources) for part in edges])
    joined = Edges(sources + shifts, targets + shifts, weights)
    return WordGraph(firsts, np.concatenate(words), np.concatenate(places), joined)


class Subgraphs(NamedTuple):
    """The nodes and edges that stand for each row of a `WordTable`: its network, or else itself."""

    first_nodes: Ints
    first_edges: Ints
    """(rows + 1,)"""
    words: Ints
    """(nodes,): rows of the table."""
    edges: Edges
    """Nodes are counted within the row; paths start and end at `Network.OUTSIDE`."""

    @classmethod
    def of(cls, table: WordTable, row_of: Callable[[Word], int]) -> Self:
        """A pause may come between any two words of a network."""
        outside, nodes, edges = Network.OUTSIDE, list[list[int]](), []
        for row, word in enumerate(table.words):
            if word.network is None:
                nodes.append([row])
                edges.append([(outside, 0, 0.0), (0, outside, 0.0)])
                continue
            inner = [edge for edge in word.network.edges if outside not in edge[:2]]
            going_on, rows, at = {source for source, _, _ in inner}, list[int](), {outside: outside}
            for node, part in enumerate(word.network.words):
                at[node] = len(rows)
                rows += [row_of(part), PAUSE_WORD][: 1 + (node in going_on)]
            nodes.append(rows)
            edges.append(
                [(at[source], at[target], weight) for source, target, weight in word.network.edges]
                + [(at[source], at[source] + 1, _INNER_PAUSE) for source in sorted(going_on)]
                + [(at[source] + 1, at[target], weight) for source, target, weight in inner]
            )
        columns = zip(*(edge for some in edges for edge in some), strict=True)
        sizes = (offsets_of([*map(len, items)]) for items in (nodes, edges))
        words = np.array([row for rows in nodes for row in rows])
        return cls(next(sizes), next(sizes), words, Edges(*map(np.array, columns)))

    def expand(self, graph: WordGraph) -> WordGraph:
        """Each node as its subgraph, all of whose nodes have its place."""
        rows, count = graph.words, len(graph.words)
        owners, nodes = expand_ranges(self.first_nodes[rows], self.first_nodes[rows + 1])
        firsts = group_offsets(owners, count)
        parents, links = expand_ranges(self.first_edges[rows], self.first_edges[rows + 1])
        sources, targets, weights = Edges._make(column[links] for column in self.edges)
        is_entry, is_exit = sources == Network.OUTSIDE, targets == Network.OUTSIDE
        sources, targets = sources + firsts[parents], targets + firsts[parents]

        def links_of(old_nodes: Ints, chosen: Ints) -> tuple[Ints, Ints]:
            offsets = group_offsets(parents[chosen], count)
            items, numbers = expand_ranges(offsets[old_nodes], offsets[old_nodes + 1])
            return items, chosen[numbers]

        old, exits = links_of(graph.edges.sources, np.flatnonzero(is_exit))
        pairs, entries = links_of(graph.edges.targets[old], np.flatnonzero(is_entry))
        exits, inner = exits[pairs], ~(is_entry | is_exit)
        crossing = graph.edges.weights[old[pairs]] + weights[exits] + weights[entries]
        edges = join_edges(
            (sources[exits], targets[entries], crossing),
            (sources[inner], targets[inner], weights[inner]),
        )
        return WordGraph(firsts[graph.first_nodes], self.words[nodes], graph.places[owners], edges)


def transcript_graph(transcripts: Sequence[Ints], table: WordTable) -> WordGraph:
    """The words of each transcript in order, with an optional pause before and after each."""
    lengths = np.array([len(transcript) for transcript in transcripts])
    # The nodes of an utterance are: start, pause, word, pause, word, ..., pause, end.
    first_nodes = offsets_of(2 * lengths + 3)
    utterances, slots = expand_ranges(np.zeros_like(lengths), lengths + 1)
    before = first_nodes[utterances] + 2 * slots
    words, places = np.full(first_nodes[-1], PAUSE_WORD), np.full(first_nodes[-1], NO_PLACE)
    has_word = slots > 0
    words[before[has_word]], places[before[has_word]] = (
        np.concatenate(transcripts),
        slots[has_word] - 1,
    )

    going_on, pausing = (table.pause_log_probs[words[before]] * has_word[:, None]).T
    # The end of the recording counts as a pause.
    going_on = np.where(slots == lengths[utterances], pausing, going_on)
    paused = table.paused_log_odds[words[before + 2]]
    edges = join_edges(
        (before, before + 1, pausing),
        (before + 1, before + 2, paused),
        (before, before + 2, going_on),
    )
    return WordGraph(first_nodes, words, places, edges)


def lenient_graph(
    transcript: Ints, kept: Ints, intrusion: float, omission: float, suspects: Bools | None
) -> WordGraph:
    """The words at the places `kept`; other speech may come between them, and some be left out.

    `intrusion` and `omission` are the log probabilities of each stretch of either. Both in one
    place are less likely still: a word that is said oddly should keep its place. An omission
    begins and ends with one of the `suspects`, which has a flag for each word.
    """
    # Before each word, and before the end, come a pause, garbage, a pause after garbage, and a
    # pause after words that were left out.
    count = len(kept)
    before = 5 * np.arange(count + 1)
    pause, garbage, lull, leap, word = (before + step for step in range(1, 6))
    words, places = np.full(word[-1] + 1, PAUSE_WORD), np.full(word[-1] + 1, NO_PLACE)
    words[garbage], words[word[:-1]], places[word[:-1]] = GARBAGE_WORD, transcript[kept], kept

    edges = join_edges(
        *((source, word, 0.0) for source in (before, pause, garbage, lull, leap)),
        (before, pause, np.log(0.3)),
        (before, garbage, intrusion),
        (pause, garbage, intrusion),
        (garbage, lull, 0.0),
        (lull, garbage, np.log(0.1)),
    )
    if suspects is not None and suspects.any():
        gaps = np.arange(count + 1)
        near, first, last = _LONGEST_SKIP, gaps[: _LONGEST_SKIP // 2], gaps[-_LONGEST_SKIP // 2 :]
        froms, tos = expand_ranges(gaps + 1, np.minimum(gaps + near, count) + 1)
        far = np.argwhere(last - first[:, None] > near)
        froms, tos = np.append(froms, first[far[:, 0]]), np.append(tos, last[far[:, 1]])
        is_allowed = suspects[froms] & suspects[tos - 1]
        froms, tos = froms[is_allowed], tos[is_allowed]
        skipping = omission - np.log(tos - froms)
        edges = join_edges(
            edges,
            *((source[froms], leap[tos], skipping) for source in (before, pause, leap)),
            (lull[froms], leap[tos], skipping + 1.5 * omission),
        )
    return WordGraph(np.array([0, len(words)]), words, places, edges)
