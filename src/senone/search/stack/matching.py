"""The stack decoder's acoustic match: from each stack to the words that may come next.

A word is known before its last unit starts, so that is where a stack stands. A match says that
unit in the context of the next word, perhaps a pause, and then the next word up to its own last
unit. The matches of all stacks advance together and share one beam. They ask no language model,
but are pruned with a look-ahead by the bigrams of the first pass.
"""

from typing import NamedTuple

import numpy as np

from senone.runtime.arrays import Float, Floats, Int, Ints, Record, Records
from senone.runtime.jit import jit, jit_inline
from senone.search.decoding.lm_look_ahead import LmLookAhead, lm_look_ahead
from senone.search.decoding.network import SAME_SPAN, DecodingNetwork
from senone.search.decoding.prefix_tree import PAUSE_END, PAUSING

NOT_YET = -1
FULL = -1

# Where a path left the word before (`kind` is going on or pausing), and where it left a pause.
CROSSING = np.dtype(
    [("score", "f8"), ("pause_score", "f8"), ("frame", "i4"), ("pause_frame", "i4"), ("kind", "i8")]
)
TOKEN = np.dtype(
    [
        ("score", "f8"),  # of the whole path, from the best hypothesis of its group
        ("estimate", "f8"),  # with `lm_ahead` and the acoustic look-ahead: what pruning goes by
        ("lm_ahead", "f4"),  # the scaled bigram look-ahead
        ("node", "u4"),
        ("group", "i4"),  # the first of the hypotheses that the match extends
        ("word", "i4"),  # their last word
        ("crossing", "i8"),
    ]
)
MATCH = np.dtype(
    [("score", "f8"), ("estimate", "f8"), ("hub_ahead", "f8")]
    + [(name, "i4") for name in ("variant", "hub", "group", "crossing")]
)


class Tree(NamedTuple):
    """The decoding network with its bigram look-ahead, as the kernels take it."""

    network: DecodingNetwork
    lm_table: LmLookAhead
    cache: Records
    contexts: Ints
    """(words,): the state of the first pass whose history is that word alone."""
    lm_weight: np.float32
    pause_scores: Floats
    """(words, 2): log probabilities times `lm_weight`."""


@jit
def cross_boundaries(
    tree: Tree,
    tokens: Records,
    frame: int,
    threshold: float,
    out: Records,
    crossings: Records,
    used: int,
) -> tuple[int, int]:
    """Copy the tokens above `threshold`, each followed by its copies on the boundaries it reaches.

    Each copy takes one of `crossings`, from `used` on. Return how many of both are now in use.
    """
    network, count = tree.network, 0
    for token in tokens:
        if not token.estimate >= threshold:
            continue
        if count + network.most_exits >= len(out) or used + network.most_exits >= len(crossings):
            return FULL, used
        out[count] = token
        count += 1
        for at in range(network.first_exits[token.node], network.first_exits[token.node + 1]):
            way = network.exits[at]
            if way.label >= 0:
                continue
            cost = np.float64(way.weight)
            if way.label != PAUSE_END:
                cost += tree.pause_scores[token.word, int(way.label == PAUSING)]
            if token.estimate + cost >= threshold:
                out[count], crossings[used] = token, crossings[token.crossing]
                new, crossing = out[count], crossings[used]
                new.node, new.crossing = way.target, used
                new.score, new.estimate = token.score + cost, token.estimate + cost
                if way.label == PAUSE_END:
                    crossing.pause_score, crossing.pause_frame = new.score, frame
                else:
                    crossing.score, crossing.frame, crossing.kind = new.score, frame, way.label
                count, used = count + 1, used + 1
    return count, used


@jit
def list_matches(
    network: DecodingNetwork, tokens: Records, am_ahead: Floats, floor: float, out: Records
) -> int:
    """The words whose labels `tokens` reach with an estimate above `floor`; return how many."""
    count = 0
    for token in tokens:
        for at in range(network.first_exits[token.node], network.first_exits[token.node + 1]):
            way = network.exits[at]
            if way.label < 0:
                continue
            if count == len(out):
                return FULL
            hub_ahead = np.float32(-np.inf)
            for arc in range(network.first_arcs[way.target], network.first_arcs[way.target + 1]):
                hub_ahead = max(hub_ahead, am_ahead[network.arcs[arc].senone])
            match = out[count]
            match.variant, match.hub = way.label, way.target
            match.group, match.crossing = token.group, token.crossing
            match.score, match.hub_ahead = token.score + way.weight, hub_ahead
            match.estimate = match.score + token.lm_ahead + hub_ahead
            count += match.estimate > floor
    return count


@jit
def best_estimate(tree: Tree, tokens: Records, am_ahead: Floats) -> float:
    """The best estimate that any token will have after the coming frame."""
    network, best = tree.network, -np.inf
    for token in tokens:
        for at in range(network.first_arcs[token.node], network.first_arcs[token.node + 1]):
            arc = network.arcs[at]
            estimate = token.score + arc.weight + am_ahead[arc.senone]
            if estimate + token.lm_ahead > best:
                best = max(best, estimate + _lm_ahead(tree, token, arc))
    return best


@jit
def take_frame(
    tree: Tree,
    tokens: Records,
    scores: Floats,
    am_ahead: Floats,
    floor: float,
    slots: Ints,
    out: Records,
) -> Int:
    """A step of Viterbi search within each group, whose tokens lie together; return the count."""
    network, count, first, group = tree.network, 0, 0, NOT_YET
    for token in tokens:
        if token.group != group:
            group, first = token.group, count
        for at in range(network.first_arcs[token.node], network.first_arcs[token.node + 1]):
            arc = network.arcs[at]
            score = token.score + arc.weight
            if not score + token.lm_ahead + am_ahead[arc.senone] > floor:
                continue
            lm_ahead = _lm_ahead(tree, token, arc)
            estimate = score + lm_ahead + am_ahead[arc.senone]
            if not estimate > floor:
                continue
            slot = np.int64(slots[arc.target])
            if not (first <= slot < count and out[slot].node == arc.target):
                if count == len(out):
                    return FULL
                slot = slots[arc.target] = np.int64(count)
                count += 1
            elif out[slot].estimate >= estimate:
                continue
            out[slot] = token
            new = out[slot]
            new.node, new.lm_ahead = arc.target, lm_ahead
            new.score, new.estimate = score + scores[arc.senone], estimate
    return count


@jit_inline
def _lm_ahead(tree: Tree, token: Record, arc: Record) -> Float:
    """The look-ahead after `arc`. It is never above the token's own, which costs less to try."""
    if arc.span == SAME_SPAN:
        return token.lm_ahead
    context = np.int64(tree.contexts[token.word])
    look = lm_look_ahead(tree.lm_table, tree.cache, context, np.int64(arc.span))
    return tree.lm_weight * look.value
