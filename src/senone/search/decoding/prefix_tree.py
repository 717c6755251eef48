"""The lexical prefix tree, with contexts across words, as HMMs between junctions.

A word is known before its last unit starts, so its label is placed there. That unit then fans
out, by the first unit of the next word, from a hub that all words with the same ending share
(Nolden, Rybach, Schlüter and Ney, 2012). The search runs through

    root (left, first unit) → tree → word label → hub (last two units) → boundary → root

and may pass through the pause between a boundary and the next root.

Word pieces that continue a word have a tree and roots of their own. Only the hubs of pieces that
join lead there, and they lead nowhere else.
"""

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
from senone.search.word_table import WordTable

# The boundaries that an HMM can end in. Labels from 0 up are variants of words.
GOING_ON, PAUSING, PAUSE_END, INSIDE = -1, -2, -3, -4
PAUSE_JUNCTION = 0


class Hmms(NamedTuple):
    """Units in context, each leading from one junction to another."""

    sources: Ints
    targets: Ints
    contexts: Ints
    """(hmms, 5): left, unit, right, position and stress."""
    boundaries: Ints
    spans: Ints
    """(hmms, 2): the ranks of the variants that can still be reached, from and up to."""


class PrefixTree(NamedTuple):
    """HMMs, and word labels that lead from junctions to hubs."""

    ranked: Ints
    """The variants in alphabetical order, in which those under any branch are consecutive."""
    junctions: int
    hmms: Hmms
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
    units, firsts = sounds.tolist(), table.first_units.tolist()
    ranked = np.array(sorted(variants.tolist(), key=lambda n: units[firsts[n] : firsts[n + 1]]))
    ranked = ranked[np.argsort(table.continues[ranked], kind="stable")]
    trie, joins = _build_trie(table, sounds, ranked), table.joins[ranked]
    as_left, as_right = tree.representatives(LEFT), tree.representatives(RIGHT)
    lefts = np.unique([PAUSE_UNIT, *as_left[trie.units[trie.ends]]])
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

    # A unit inside the tree is said on the way to its child, which is its right context.
    children = np.flatnonzero(trie.depths)
    which, sources, left, position = before(trie.parents[children])
    child = children[which]
    unit, stress = trie.units[trie.parents[child]], trie.stresses[trie.parents[child]]
    contexts = np.column_stack([left, unit, trie.units[child], position, stress])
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
        np.column_stack([left, unit, right, position, stress]),
        np.where(right == PAUSE_UNIT, PAUSING, GOING_ON),
        np.tile([0, len(ranked)], (len(hub), 1)),
    )

    after_pause = root(np.full_like(word_rights, PAUSE_UNIT), word_rights, False)
    pause = Hmms(
        np.full_like(word_rights, PAUSE_JUNCTION),
        after_pause,
        np.tile([PAUSE_UNIT, PAUSE_UNIT, PAUSE_UNIT, 0, 0], (len(word_rights), 1)),
        np.full_like(word_rights, PAUSE_END),
        np.tile([0, len(ranked)], (len(word_rights), 1)),
    )
    hmms = Hmms(*map(np.concatenate, zip(inside, fan_out, pause, strict=True)))
    starts = np.append(after_pause, PAUSE_JUNCTION)
    junctions = first_hub + len(endings)
    return PrefixTree(
        ranked, junctions, hmms, label_sources, ranked[ranks], first_hub + hubs, starts
    )


def _neighbours(items: Ints, at_join: Bools, of_words: Ints, of_joins: Ints) -> tuple[Ints, Ints]:
    """Each item with each of the units that may stand beside it."""
    words, joins = _product(items[~at_join], of_words), _product(items[at_join], of_joins)
    return np.concatenate([words[0], joins[0]]), np.concatenate([words[1], joins[1]])


def _product(left: Ints, right: Ints) -> tuple[Ints, Ints]:
    return np.repeat(left, len(right)), np.tile(right, len(left))


def _build_trie(table: WordTable, sounds: Ints, ranked: Ints) -> _Trie:
    starts, lengths = table.first_units[ranked], np.diff(table.first_units)[ranked]
    continues = table.continues[ranked]
    reached, ranks = np.where(continues, -2, -1), np.arange(len(ranked))
    levels, count = [], 0
    for depth in range(lengths.max()):
        ranks = ranks[lengths[ranks] > depth]
        parents, units = reached[ranks], sounds[starts[ranks] + depth]
        new = (np.diff(parents, prepend=-2) != 0) | (np.diff(units, prepend=-1) != 0)
        spans = np.column_stack([ranks[new], ranks[np.roll(new, -1)] + 1])
        levels.append((parents[new], units[new], np.full(new.sum(), depth), spans))
        reached[ranks] = count + np.cumsum(new) - 1
        count += new.sum()
    parents, units, depths, spans = map(np.concatenate, zip(*levels, strict=True))
    units, stresses = np.divmod(units, len(STRESSES))
    return _Trie(parents, units, stresses, depths, continues[spans[:, 0]], spans, reached)
