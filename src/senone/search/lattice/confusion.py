"""Confusion networks: aligning all paths of a lattice to one word sequence.

This is the edit-distance recursion of Xu, Povey, Mangu and Zhu (2011), "Minimum Bayes risk
decoding and system combination based on a recursion for edit distance". The sequence is a row of
slots: its words, with an empty slot before, between and after them. Position q means that q slots
are used up. Each node considers only the positions near its time, so the work is linear in length.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from senone.runtime.arrays import Floats, Ints
from senone.runtime.jit import jit
from senone.search.lattice.lattice import NO_WORD, Lattice
from senone.search.lattice.paths import posteriors_of

_LEAST_POSTERIOR = 1e-5
_LEAST_VOTE = 1e-9
# How many words a path may be ahead of the sequence or behind it.
REACH = 2
_REACH_WITHOUT_TIMES = 40
# Among equal edits, a word takes the slot that is nearest in time, and any slot rather than none.
_COST_PER_SECOND = 1e-5
_MOST_SECONDS = 50.0
_COST_OF_NO_SLOT = 1.001


class Words(NamedTuple):
    """Words as columns, each of shape (words,)."""

    labels: Ints
    starts: Floats
    ends: Floats
    posteriors: Floats

    def at(self, indices: Ints) -> "Words":
        return Words(*(column[indices] for column in self))  # type: ignore[arg-type]


def in_slots(labels: Ints) -> Ints:
    """The label of each slot of a word sequence: word i is in slot 2i + 1."""
    slots = np.full(2 * len(labels) + 1, NO_WORD, np.int32)
    slots[1::2] = labels
    return slots


class ConfusionNetwork:
    """The likely arcs of a lattice, which `vote` sorts into the slots (bins) of a word sequence."""

    def __init__(
        self, lattice: Lattice, scores: Floats, best: Ints, scale: float | None, reach: int = 0
    ) -> None:
        """`best` holds the arcs of one path, which are kept in any case."""
        self._reach = reach or REACH
        keep = posteriors_of(lattice, scores, scale)[0] >= _LEAST_POSTERIOR
        keep[best] = True
        lattice = lattice.trimmed(keep)
        self.lattice = lattice = replace(lattice, times=lattice.never_falling(lattice.times))
        arcs, nodes = posteriors_of(lattice, lattice.scores(), scale)
        self.shares = arcs / np.maximum(nodes, 1e-300)[lattice.targets]
        """The probability of each arc, given its target."""
        self.starts, self.ends = lattice.times[lattice.sources], lattice.times[lattice.targets]

    def vote(self, words: Words) -> tuple[Ints, Words]:
        """The words that paths put in the slots of `words`, with their mean times.

        The first result is the slot of each, in rising order.
        """
        lattice = self.lattice
        slots = in_slots(words.labels)
        edges = np.column_stack([words.starts, words.ends]).ravel()
        edges = np.concatenate([lattice.times[:1], edges, lattice.times[-1:]])
        slot_times = (edges[:-1] + edges[1:]) / 2
        lows, width = self._band(slot_times[1::2])
        graph = lattice.sources, lattice.targets, self.shares, lows

        costs = np.zeros((lattice.nodes, width))
        costs[0, 1:] = np.cumsum(slots[: width - 1] != NO_WORD)
        steps = np.empty((lattice.arcs, width), np.int32)
        arc_times = (self.starts + self.ends) / 2
        _expect_edits(*graph, lattice.labels, arc_times, slots, slot_times, costs, steps)

        flows = np.zeros_like(costs)
        flows[-1, -1] = 1.0
        cast, masses = np.empty((2, steps.size), np.int32), np.empty(steps.size)
        count = _trace_back(*graph, steps, flows, cast, masses)
        (arcs, places), masses = cast[:, :count].astype(np.int64), masses[:count]

        keys = places * len(lattice.words) + lattice.labels[arcs]
        keys, groups = np.unique(keys, return_inverse=True)
        totals = np.bincount(groups, masses)
        starts, ends = (np.bincount(groups, masses * t[arcs]) for t in (self.starts, self.ends))
        places, labels = np.divmod(keys, len(lattice.words))
        return places, Words(labels, starts / totals, ends / totals, np.minimum(totals, 1.0))

    def _band(self, middles: Floats) -> tuple[Ints, int]:
        """The lowest position of each node, which never falls along an arc, and how many it has."""
        if self.lattice.is_timed:
            reach = self._reach
            passed = np.searchsorted(np.maximum.accumulate(middles), self.lattice.times)
        else:
            reach, depths = _REACH_WITHOUT_TIMES, self.lattice.depths()
            passed = (depths * (len(middles) / depths[-1])).astype(np.int64)
        positions = 2 * len(middles) + 2
        width = min(4 * reach + 2, positions)
        lows = np.clip(2 * (passed - reach), 0, positions - width)
        lows[0], lows[-1] = 0, positions - width
        return lows, width


@jit
def _expect_edits(
    sources: Ints,
    targets: Ints,
    shares: Floats,
    lows: Ints,
    labels: Ints,
    arc_times: Floats,
    slots: Ints,
    slot_times: Floats,
    costs: Floats,
    steps: Ints,
) -> None:
    """Fill `costs[node, q - lows[node]]`, the expected edits of the paths to a node at position q.

    `steps` gets the best way along each arc to each position of its target: twice the position
    at its source, plus 1 if its word takes the next slot. Any slots after that are deleted.
    """
    width = costs.shape[1]
    for arc in range(len(sources)):
        source, target, label = sources[arc], targets[arc], labels[arc]
        low, target_low, share = lows[source], lows[target], shares[arc]
        no_slot = 0.0 if label == NO_WORD else _COST_OF_NO_SLOT
        cost, step = np.inf, 0
        for position in range(low, target_low + width):
            at = position - low
            if at > 0:
                slot = slots[position - 1]
                cost += 0.0 if slot == NO_WORD else 1.0
                if at <= width and label != NO_WORD:
                    paired = costs[source, at - 1] + (0.0 if slot == label else 1.0)
                    apart = abs(arc_times[arc] - slot_times[position - 1])
                    paired += _COST_PER_SECOND * (apart if apart < _MOST_SECONDS else _MOST_SECONDS)
                    if paired < cost:
                        cost, step = paired, 2 * position - 1
            if at < width and not costs[source, at] + no_slot >= cost:
                cost, step = costs[source, at] + no_slot, 2 * position
            if position >= target_low:
                costs[target, position - target_low] += share * cost
                steps[arc, position - target_low] = step


@jit
def _trace_back(
    sources: Ints,
    targets: Ints,
    shares: Floats,
    lows: Ints,
    steps: Ints,
    flows: Floats,
    cast: Ints,
    masses: Floats,
) -> int:
    """Let probability flow back along the `steps`, and count the votes that it casts.

    A vote is an arc in `cast[0]`, the slot that it takes in `cast[1]`, and one of the `masses`.
    """
    count = 0
    for arc in range(len(sources) - 1, -1, -1):
        source, target, voted = sources[arc], targets[arc], -1
        for at in range(flows.shape[1]):
            mass = shares[arc] * flows[target, at]
            if mass > 0.0:
                position = steps[arc, at] >> 1
                flows[source, position - lows[source]] += mass
                if steps[arc, at] & 1 and mass > _LEAST_VOTE:
                    if position != voted:
                        cast[0, count], cast[1, count], masses[count] = arc, position, 0.0
                        count, voted = count + 1, position
                    masses[count - 1] += mass
    return count
