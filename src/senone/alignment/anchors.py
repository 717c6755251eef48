"""Anchors: moments at which a long recording is surely at a known place in its transcript.

As in Moreno, Joerg, Van Thong and Glickman (1998), the search is repeated between anchors. But it
recognises no words, which takes a good model. It is a local alignment (Smith and Waterman, 1981)
by the forward algorithm: a match may start at any checkpoint and state, and lives while it is
likelier than the decoy. The best sequence of matches that rises in time and in text is kept.
"""

from itertools import pairwise

import numpy as np

from senone.alignment.sounds import ADVANCE, SKIP, STAY
from senone.runtime import simd
from senone.runtime.arrays import Floats, Ints, Records, expand_ranges
from senone.runtime.jit import jit

_NEAR = 2048  # states, a minute of speech: the text that is always searched for a lost match
_BUDGET = 8192  # states a block, on average, for searching all the text
_FAR = 8  # blocks between anchors, which are then searched again
_TRUST = (1.0, 1.04, 1.08)  # on each search's evidence: between anchors, the text is likelier
# Log likelihood ratios.
_ALIVE = 2.0
_LEAD = 30.0  # the most that a match can lose before it ends
_START = 10.0  # the cost of a new match, besides the logarithm of the states that it passes over
_SURE = 15.0  # that a match gains on each side of an anchor
_FAULT = -3.0  # a block's gain, beside which a match may be astray

# The end of a block on a match. `total` is that of the best sequence of matches up to it.
_NODE = np.dtype(
    [*((name, "i4") for name in ("id", "parent", "check", "state")), ("opens", "?")]
    + [(name, "f8") for name in ("gain", "total", "margin")]
)


def matches(
    evidence: Floats, checks: Ints, sounds: Ints, trusts: tuple[float, ...] = _TRUST
) -> Ints:
    """A row for each checkpoint on a match: its number, its state, and 1 if it is an anchor.

    `checks` are rising steps of the (steps, sounds) `evidence`, and `sounds` is the text's chain.
    """
    path = _best_matches(evidence, checks, sounds, trusts[0])
    for match in np.split(path, np.flatnonzero(path["opens"]))[1:]:
        gains = match["gain"]
        before, least = np.cumsum(gains), np.minimum(gains, np.roll(gains, -1))
        match["margin"] = np.minimum(before, before[-1] - before) * (least > _FAULT)
    rows = np.column_stack([path["check"], path["state"], path["margin"] >= _SURE])
    anchors = [(0, 0), *rows[rows[:, 2] > 0, :2].tolist(), (len(checks) - 1, len(sounds) - 1)]
    if trusts[1:] and (anchors[2:] or trusts != _TRUST):
        for (first, low), (last, high) in pairwise(anchors):
            if last - first > _FAR and high > low:
                steps, text = checks[first : last + 1], sounds[low : high + 1]
                inner = matches(evidence, steps, text, trusts[1:]) + np.array([first, low, 0])
                rows = np.vstack([rows[rows[:, 0] <= first], inner, rows[rows[:, 0] >= last]])
    return rows


def _best_matches(evidence: Floats, checks: Ints, sounds: Ints, trust: float) -> Records:
    """The nodes of the best sequence of matches."""
    nodes, count, head, lost = [np.zeros(1, _NODE)], 1, 0, 1
    # `ends` has the ids, states and totals of the best sequences so far; the last two both rise.
    live, ends, odds = nodes[0], np.zeros((3, 1)), np.array([_START])
    for check, (start, stop) in enumerate(pairwise(checks.tolist()), 1):
        lows, highs = live["state"], live["state"] + 2 * (stop - start) + 1
        if lost:
            # All the text is searched ever more rarely. The next search finds what that overlooks.
            is_due = lost.bit_count() == 1 and lost >= min(check, _FAR)
            reach = len(sounds) if is_due or lost % (1 + len(sounds) // _BUDGET) == 0 else _NEAR
            lows = np.r_[lows, head - reach, len(sounds) - _NEAR]
            highs = np.r_[highs, head + reach, len(sounds)]
        lows, highs = np.sort(lows).clip(0), np.sort(highs).clip(0, len(sounds))
        states = expand_ranges(np.maximum(lows, np.r_[0, highs[:-1]]), highs)[1]
        slots, origins = np.searchsorted(states, live["state"]), np.arange(len(states))
        final, continued = np.ones(len(states)), np.full(len(states), -1)
        final[slots], continued[slots] = np.exp(odds), np.arange(len(live))
        _forward(evidence[start:stop].astype(float) * trust, sounds[states], final, origins)
        best = np.log(final.max(initial=1))
        excess = max(best - _LEAD, 0)
        alive = np.flatnonzero(final > np.exp(excess + _ALIVE))

        new, origins = np.zeros(len(alive), _NODE), origins[alive]
        sources, olds = states[origins], continued[origins]
        gains = np.log(final[alive]) - np.append(odds, 0)[olds]
        past, left, total = ends[:, np.searchsorted(ends[1], sources, "right") - 1]
        anew = total - _START - np.log1p(sources - left)
        onward = np.append(live["total"], -np.inf)[olds]
        new["id"], new["check"], new["state"] = count + np.arange(len(new)), check, states[alive]
        new["parent"] = np.where(anew > onward, past, count - len(live) + olds)
        new["opens"], new["gain"] = (anew > onward) | (check == 1), gains
        new["total"] = np.maximum(anew, onward) + gains
        nodes.append(new)

        kept = max(np.searchsorted(ends[1], new["state"].min(initial=len(sounds))) - 1, 0)
        rest = np.hstack([ends[:, kept:], [new["id"], new["state"], new["total"]]])
        rest = rest[:, rest[1].argsort(kind="stable")]
        rises = np.diff(np.maximum.accumulate(rest[2]), prepend=-1) > 0
        ends = np.hstack([ends[:, :kept], rest[:, rises]])
        live, odds, count, lost = new, np.log(final[alive]) - excess, count + len(new), lost + 1
        if best > _SURE and gains[odds.argmax()] > 0:
            head, lost = int(new["state"][odds.argmax()]), 0
    every, path = np.concatenate(nodes, dtype=_NODE), [int(ends[0, -1])]
    while path[-1]:
        path.append(every["parent"][path[-1]])
    return every[path[-2::-1]]


@jit
def _forward(ratios: Floats, sounds: Ints, odds: Floats, origins: Ints) -> None:
    """The forward algorithm in place. Each state takes its origin from its likeliest source."""
    for step in range(len(ratios)):
        row, one, two, from_one, from_two = ratios[step], 0.0, 0.0, 0, 0
        for state in range(len(odds)):
            old, origin = odds[state], origins[state]
            stay, advance, skip = STAY * old, ADVANCE * one, SKIP * two
            odds[state] = (stay + advance + skip) * row[sounds[state]]
            moved = simd.choose(advance >= skip, from_one, from_two)
            origins[state] = simd.choose(stay >= max(advance, skip), origin, moved)
            one, two, from_one, from_two = old, one, origin, from_one
