"""The lexical prefix tree, with contexts across words, as HMMs between junctions.

A word is known before its last unit starts, so its label is placed there. That unit then fans
out, by the first unit of the next word, from a hub that all words with the same ending share
(Nolden, Rybach, Schlüter and Ney, 2012). The search runs through

    root (left, first unit) → tree → word label → hub (last two units) → boundary → root

and may pass through the pause between a boundary and the next root.

Word pieces that continue a word have a tree and roots of their own. Only the hubs of pieces that
join lead there, and they lead nowhere else.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from senone.acoustic import ContextTree
from senone.acoustic.inventory import (
    LEFT,
    PAUSE_UNIT,
    POSITIONS,
    RIGHT,
    STRESS,
    STRESSES,
    WORD_END,
    WORD_START,
)
from senone.runtime.arrays import Bools, Ints
from senone.runtime.jit import jit
from senone.search.word_table import WordTable

# The boundaries that an HMM can end in. Labels from 0 up are variants of words.
GOING_ON, PAUSING, PAUSE_END, INSIDE = -1, -2, -3, -4
PAUSE_JUNCTION = 0
_DENSE = 8  # A table with up to so many places for each key is quicker than sorting the keys.


class Hmms(NamedTuple):
    """Units in context, each leading from one junction to another."""

    sources: Ints
    targets: Ints
    contexts: Ints
    """Rows of those of the tree."""
    boundaries: Ints
    spans: Ints
    """(hmms, 2): the ranks of the variants that can still be reached, from and up to."""


class PrefixTree(NamedTuple):
    """HMMs, and word labels that lead from junctions to hubs."""

    ranked: Ints
    """The variants in alphabetical order, in which those under any branch are consecutive."""
    junctions: int
    first_hub: int
    """The hubs are the last junctions."""
    hmms: Hmms
    contexts: Ints
    """(contexts, 5): left, unit, right, position and stress."""
    label_sources: Ints
    label_variants: Ints
    label_hubs: Ints
    starts: Ints
    """The junctions at which an utterance may start."""


class _Trie(NamedTuple):
    parents: Ints
    units: Ints
    stresses: Ints
    depths: Ints
    continues: Bools
    spans: Ints
    ends: Ints
    """(variants,): the node of each, by rank."""


def build_prefix_tree(table: WordTable, variants: Ints, tree: ContextTree) -> PrefixTree:
    """The tree of some variants of `table`. Neighbours that `tree` cannot tell apart are one."""
    # Words part where their stresses differ only if that can change a senone.
    sounds = table.units * len(STRESSES) + (table.stresses(variants) if tree.asks(STRESS) else 0)
    spelled, firsts = sounds.astype(">u2").tobytes(), (2 * table.first_units).tolist()
    spellings = [spelled[first:stop] for first, stop in pairwise(firsts)]
    ranked = np.array(sorted(variants.tolist(), key=spellings.__getitem__))
    ranked = ranked[np.argsort(table.continues[ranked], kind="stable")]
    trie, joins = _build_trie(table, sounds, ranked), table.joins[ranked]
    as_left, as_right = tree.representatives(LEFT), tree.representatives(RIGHT)
    lefts = np.union1d(PAUSE_UNIT, as_left[trie.units[trie.ends]])
    rights = np.unique(as_right[trie.units[trie.depths == 0]])
    # The neighbours across the edge of a word, and across a join.
    last_units, openers = as_left[trie.units[trie.ends]], trie.depths == 0
    word_lefts = np.union1d(PAUSE_UNIT, last_units[~joins])
    word_rights = np.unique(as_right[trie.units[openers & ~trie.continues]])
    join_lefts = np.unique(last_units[joins])
    join_rights = np.unique(as_right[trie.units[openers & trie.continues]])

    # Junctions are numbered: the pause, trie nodes, roots, hubs.
    def root(left: Ints, first: Ints, continues: Bools | bool) -> Ints:
        place = (continues * len(lefts) + np.searchsorted(lefts, as_left[left])) * len(rights)
        return 1 + len(trie.units) + place + np.searchsorted(rights, as_right[first])

    def before(nodes: Ints) -> tuple[Ints, Ints, Ints, Ints]:
        """Each junction before each node's unit: the node's index, junction, left, position."""
        inner = np.flatnonzero(trie.depths[nodes])
        tops = np.flatnonzero(openers[nodes])
        opening, left = _neighbours(tops, trie.continues[nodes[tops]], word_lefts, join_lefts)
        continues = trie.continues[nodes[opening]]
        return (
            np.concatenate([inner, opening]),
            np.concatenate([1 + nodes[inner], root(left, trie.units[nodes[opening]], continues)]),
            np.concatenate([as_left[trie.units[trie.parents[nodes[inner]]]], left]),
            np.pad(np.where(continues, 0, WORD_START), (len(inner), 0)),
        )

    sizes = (len(as_left), len(as_left), len(as_left), POSITIONS, len(STRESSES))

    def context(*columns: Ints) -> Ints:
        """Left, unit, right, position and stress as one number."""
        return np.ravel_multi_index(columns, sizes)

    # A unit inside the tree is said on the way to its child, which is its right context.
    children = np.flatnonzero(trie.depths)
    which, sources, left, position = before(trie.parents[children])
    child = children[which]
    unit, stress = trie.units[trie.parents[child]], trie.stresses[trie.parents[child]]
    contexts = context(left, unit, as_right[trie.units[child]], position, stress)
    inside = Hmms(sources, 1 + child, contexts, np.full(len(child), INSIDE), trie.spans[child])

    ranks, label_sources, left, position = before(trie.ends)
    position = position + np.where(joins[ranks], 0, WORD_END)
    shape = (len(as_left), len(as_left), POSITIONS, len(STRESSES))
    unit, stress = trie.units[trie.ends[ranks]], trie.stresses[trie.ends[ranks]]
    endings = np.ravel_multi_index((left, unit, position, stress), shape)
    endings, hubs = np.unique(endings, return_inverse=True)
    first_hub = 1 + len(trie.units) + 2 * len(lefts) * len(rights)
    joining = np.unravel_index(endings, shape)[2] < WORD_END
    after_word = np.append(word_rights, PAUSE_UNIT)
    hub, right = _neighbours(np.arange(len(endings)), joining, after_word, join_rights)
    left, unit, position, stress = np.unravel_index(endings[hub], shape)
    fan_out = Hmms(
        first_hub + hub,
        np.where(right == PAUSE_UNIT, PAUSE_JUNCTION, root(unit, right, joining[hub])),
        context(left, unit, right, position, stress),
        np.where(right == PAUSE_UNIT, PAUSING, GOING_ON),
        np.tile([0, len(ranked)], (len(hub), 1)),
    )

    after_pause = root(np.full_like(word_rights, PAUSE_UNIT), word_rights, False)
    pause = Hmms(
        np.full_like(word_rights, PAUSE_JUNCTION),
        after_pause,
        context(*np.tile([[PAUSE_UNIT], [PAUSE_UNIT], [PAUSE_UNIT], [0], [0]], len(word_rights))),
        np.full_like(word_rights, PAUSE_END),
        np.tile([0, len(ranked)], (len(word_rights), 1)),
    )
    hmms = Hmms(*map(np.concatenate, zip(inside, fan_out, pause, strict=True)))
    starts = np.append(after_pause, PAUSE_JUNCTION)
    junctions = first_hub + len(endings)
    distinct, numbers = _numbered(hmms.contexts, math.prod(sizes))
    contexts = np.column_stack(np.unravel_index(distinct, sizes))
    hmms, labels = hmms._replace(contexts=numbers), (label_sources, ranked[ranks], first_hub + hubs)
    return PrefixTree(ranked, junctions, first_hub, hmms, contexts, *labels, starts)


def _numbered(keys: Ints, size: int) -> tuple[Ints, Ints]:
    """The distinct `keys`, which are below `size`, and the place of each key among them."""
    if size > _DENSE * len(keys):
        return np.unique(keys, return_inverse=True)
    is_used, places = np.zeros(size, bool), np.empty(size, np.int32)
    is_used[keys] = True
    distinct = np.flatnonzero(is_used)
    places[distinct] = np.arange(len(distinct))
    return distinct, places[keys].astype(np.int64)


def _neighbours(items: Ints, at_join: Bools, of_words: Ints, of_joins: Ints) -> tuple[Ints, Ints]:
    """Each item with each of the units that may stand beside it."""
    words, joins = _product(items[~at_join], of_words), _product(items[at_join], of_joins)
    return np.concatenate([words[0], joins[0]]), np.concatenate([words[1], joins[1]])


def _product(left: Ints, right: Ints) -> tuple[Ints, Ints]:
    return np.repeat(left, len(right)), np.tile(right, len(left))


def _build_trie(table: WordTable, sounds: Ints, ranked: Ints) -> _Trie:
    starts, stops = table.first_units[ranked], table.first_units[ranked + 1]
    continues, ends = table.continues[ranked], np.empty(len(ranked), np.int64)
    nodes, path = np.empty((5, len(sounds)), np.int64), np.empty((stops - starts).max(), np.int64)
    count = _add_words(sounds, starts, stops, continues, path, nodes, ends)
    parents, units, depths, lows, highs = nodes[:, :count]
    units, stresses = np.divmod(units, len(STRESSES))
    spans = np.column_stack([lows, highs])
    return _Trie(parents, units, stresses, depths, continues[lows], spans, ends)


@jit
def _add_words(
    sounds: Ints, starts: Ints, stops: Ints, continues: Bools, path: Ints, nodes: Ints, ends: Ints
) -> int:
    """Count the nodes, which come depth first. Words are sorted, so each shares the last's `path`.

    The rows of `nodes` get each one's parent, sound and depth, and the two ends of its span.
    """
    count = known = 0
    for rank in range(len(starts)):
        known *= continues[rank] == continues[max(rank - 1, 0)]
        for depth in range(stops[rank] - starts[rank]):
            sound = sounds[starts[rank] + depth]
            if depth >= known or nodes[1, path[depth]] != sound:
                nodes[0, count] = path[depth - 1] if depth else -1
                nodes[1, count], nodes[2, count], nodes[3, count] = sound, depth, rank
                path[depth], known, count = count, depth + 1, count + 1
            ends[rank], nodes[4, path[depth]] = path[depth], rank + 1
    return count
