"""Alignment graphs: from words to HMM states, by way of units and units in context."""

from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple, Self

import numpy as np

from senone.acoustic.inventory import (
    FIRST_PHONE,
    GENDER,
    GENDERS,
    PAUSE_UNIT,
    POSITIONS,
    STRESSES,
    WORD_END,
    WORD_START,
    Inventory,
    as_neighbours,
)
from senone.runtime.arrays import Floats, Ints, expand_ranges, group_offsets, offsets_of
from senone.runtime.jit import jit
from senone.search.word_graph import Edges, WordGraph, join_edges
from senone.search.word_table import WordTable

# Pronunciations and pauses count against the sound as a language model would.
LEXICAL_WEIGHT = 10.0


class Arcs(NamedTuple):
    """The arcs of a state graph, sorted by source."""

    offsets: Ints
    """(states + 1,)"""
    targets: Ints
    weights: Floats
    """The scaled log probability of the pronunciation or pause that the arc leads into."""
    choices: Ints
    """Which of the source's HMM transitions the arc takes."""


class Phones(NamedTuple):
    """Each unit of each variant of each node of a `WordGraph`."""

    nodes: Ints
    variants: Ints
    places: Ints
    """Counted within the variant."""


@dataclass(frozen=True, eq=False)
class Graph:
    """The HMM states of some utterances. It names no senone, so it serves any tree and Gaussians.

    An utterance's first and last states emit nothing: they only mark where paths start and end.
    """

    first_states: Ints
    """(utterances + 1,)"""
    arcs: Arcs
    contexts: Ints
    """(distinct contexts, COLUMNS)"""
    state_contexts: Ints
    """(states,): a row of `contexts`."""
    state_phones: Ints
    """(states,): a row of `phones`."""
    phones: Phones
    words: WordGraph

    @classmethod
    def of(
        cls,
        words: WordGraph,
        table: WordTable,
        inventory: Inventory,
        lexical_weight: float = LEXICAL_WEIGHT,
    ) -> Self:
        """Expand words into their variants, with contexts that reach across words."""
        phones, edges = _spell_out(words, table)
        rows = table.first_units[phones.variants] + phones.places
        units, stresses = table.units[rows], table.stresses(phones.variants)[rows]
        last = phones.places == np.diff(table.first_units)[phones.variants] - 1
        positions = (WORD_START * (phones.places == 0) + WORD_END * last) * (units >= FIRST_PHONE)
        copies, lefts, rights, edges = _copy_for_contexts(units, edges, len(inventory))

        shape = (len(inventory), len(inventory), len(inventory), POSITIONS, len(STRESSES))
        tags = (positions[copies], stresses[copies])
        keys = np.ravel_multi_index((lefts, units[copies], rights, *tags), shape)
        distinct, kinds = np.unique(keys, return_inverse=True)
        hmms = np.column_stack(np.unravel_index(distinct, shape))
        first_contexts = offsets_of(inventory.state_counts[hmms[:, 1]])

        first_copies = np.searchsorted(phones.nodes[copies], words.first_nodes)
        ends = np.zeros(len(copies), bool)
        ends[first_copies[:-1]] = ends[first_copies[1:] - 1] = True
        sizes = np.where(ends, 1, inventory.state_counts[units[copies]])
        firsts = offsets_of(sizes)
        contexts = (first_contexts[kinds] - firsts[:-1]).astype(np.int32).repeat(sizes)
        contexts += np.arange(len(contexts), dtype=np.int32)
        edges = edges._replace(weights=lexical_weight * edges.weights)
        return cls(
            first_states=firsts[first_copies],
            arcs=_state_arcs(units[copies], ends, firsts, edges, inventory),
            contexts=inventory.state_contexts(hmms),
            state_contexts=contexts,
            state_phones=copies.astype(np.int32).repeat(sizes),
            phones=phones,
            words=words,
        )

    def with_genders(self, genders: Ints) -> Self:
        """The same states, each utterance's tagged with an index of `GENDERS`."""
        keys = len(GENDERS) * self.state_contexts + genders.repeat(np.diff(self.first_states))
        distinct, numbers = np.unique(keys, return_inverse=True)
        contexts = self.contexts[distinct // len(GENDERS)]
        contexts[:, GENDER] = distinct % len(GENDERS)
        return replace(self, contexts=contexts, state_contexts=numbers.astype(np.int32))


def _pairs(left_counts: Ints, right_counts: Ints) -> tuple[Ints, Ints, Ints]:
    """For each item, every pair (i, j) below its two counts: the item, i and j."""
    items, pairs = expand_ranges(np.zeros_like(left_counts), left_counts * right_counts)
    return items, *np.divmod(pairs, right_counts[items])


def _spell_out(words: WordGraph, table: WordTable) -> tuple[Phones, Edges]:
    """Replace each node by a chain of units for each variant of its word."""
    counts = np.diff(table.first_variants)[words.words]
    first_variants = table.first_variants[words.words]
    nodes, variants = expand_ranges(first_variants, first_variants + counts)
    lengths = np.diff(table.first_units)[variants]
    chains, places = expand_ranges(np.zeros_like(lengths), lengths)
    first_chains, first_phones = offsets_of(counts), offsets_of(lengths)

    sources, targets, weights = words.edges
    edges, left, right = _pairs(counts[sources], counts[targets])
    left, right = first_chains[sources[edges]] + left, first_chains[targets[edges]] + right
    weights = weights[edges] + table.variant_log_probs[variants[right]]
    inner = np.flatnonzero(places)
    phones = Phones(*(x.astype(np.int32) for x in (nodes[chains], variants[chains], places)))
    return phones, join_edges(
        (inner - 1, inner, 0.0), (first_phones[left + 1] - 1, first_phones[right], weights)
    )


def _copy_for_contexts(units: Ints, edges: Edges, count: int) -> tuple[Ints, Ints, Ints, Edges]:
    """A copy of each unit for each pair of neighbours: its original, left, right; and the edges."""
    neighbours, everyone = as_neighbours(units), np.arange(len(units))
    fillers = everyone[units < FIRST_PHONE]

    def side(owners: Ints, others: Ints) -> tuple[Ints, Ints, Ints]:
        context = np.where(units[owners] < FIRST_PHONE, PAUSE_UNIT, neighbours[others])
        keys = np.concatenate([owners * count + context, fillers * count + PAUSE_UNIT])
        distinct, numbers = np.unique(keys, return_inverse=True)
        offsets = group_offsets(distinct // count, len(units))
        return distinct % count, offsets, numbers[: len(owners)] - offsets[owners]

    sources, targets, weights = edges
    lefts, first_lefts, left_of_edge = side(targets, sources)
    rights, first_rights, right_of_edge = side(sources, targets)
    left_counts, right_counts = np.diff(first_lefts), np.diff(first_rights)
    copies, left, right = _pairs(left_counts, right_counts)
    firsts = offsets_of(left_counts * right_counts)

    old, any_left, any_right = _pairs(left_counts[sources], right_counts[targets])
    sources, targets = sources[old], targets[old]
    new = Edges(
        firsts[sources] + any_left * right_counts[sources] + right_of_edge[old],
        firsts[targets] + left_of_edge[old] * right_counts[targets] + any_right,
        weights[old],
    )
    return copies, lefts[first_lefts[copies] + left], rights[first_rights[copies] + right], new


def _state_arcs(units: Ints, ends: Ints, firsts: Ints, edges: Edges, inventory: Inventory) -> Arcs:
    """Replace each unit by the states of its HMM, which start at `firsts`."""
    # The marks of a start and an end are one more shape of HMM, with one arc, which leaves.
    shapes = [*(topology.arcs for topology in inventory.topologies), [(0, 1, 0)]]
    table, first_arcs = np.array([*chain(*shapes)]), offsets_of([*map(len, shapes)])
    units, sizes = np.where(ends, len(inventory), units), np.append(inventory.state_counts, 1)
    exits = np.add.reduceat(
        table[:, 1] == sizes.repeat(np.diff(first_arcs)), first_arcs[:-1], dtype=int
    )
    order, first_edges = (
        np.argsort(edges.sources, kind="stable"),
        group_offsets(edges.sources, len(units)),
    )
    count = (np.diff(first_arcs)[units] + exits[units] * (np.diff(first_edges) - 1)).sum()
    columns = (np.empty(count, kind) for kind in (np.int32, np.float32, np.int8))
    arcs = Arcs(np.zeros(firsts[-1] + 1, np.int32 if count < 2**31 else np.int64), *columns)
    _fill_arcs(units, firsts, table, first_arcs, edges, order, first_edges, arcs)
    return arcs


@jit
def _fill_arcs(
    units: Ints,
    firsts: Ints,
    table: Ints,
    first_arcs: Ints,
    edges: Edges,
    order: Ints,
    first_edges: Ints,
    arcs: Arcs,
) -> None:
    """An arc of a topology stays inside its HMM, or else follows each of the HMM's `edges`."""
    count = 0
    for hmm in range(len(units)):
        for arc in range(first_arcs[units[hmm]], first_arcs[units[hmm] + 1]):
            target, choice = firsts[hmm] + table[arc, 1], table[arc, 2]
            if target < firsts[hmm + 1]:
                arcs.targets[count], arcs.weights[count], arcs.choices[count] = target, 0, choice
                count += 1
            else:
                for edge in order[first_edges[hmm] : first_edges[hmm + 1]]:
                    arcs.targets[count] = firsts[edges.targets[edge]]
                    arcs.weights[count], arcs.choices[count] = edges.weights[edge], choice
                    count += 1
            arcs.offsets[firsts[hmm] + table[arc, 0] + 1] = count
