"""Acoustic look-ahead: how well the next few frames could go on from each senone.

A path may stay in its senone, or pass to the best senone of the next state of its unit, or from
a last state to the best first state. Later frames count for less and less. Pruning by this outlook
drops most paths a few frames before their own scores would.
"""

from typing import NamedTuple

import numpy as np

from senone.acoustic import AcousticModel
from senone.acoustic.inventory import PAUSE_UNIT
from senone.runtime.arrays import Floats, Ints
from senone.runtime.jit import jit

_DISCOUNT = np.float32(0.85)  # for each frame further ahead
_MOVE_COST = np.float32(12.0)  # the best senone of a phase is seldom the one that can be reached


class Phases(NamedTuple):
    """A phase is a state of a unit, whatever its context. One more stands for any first state."""

    of_senones: Ints
    following: Ints
    """(senones,): the phase after each senone's."""
    firsts: Ints
    size: int


def phases_of(model: AcousticModel) -> Phases:
    """States that share a senone are one phase."""
    units, states, senones = model.tree.uses(model.inventory)
    counts, width = model.inventory.state_counts, model.tree.roots.shape[1]
    slots = units * width + states
    of_slots, of_senones = _connected(slots, senones, len(counts) * width, len(model.transitions))
    size, slots = of_senones.max() + 1, np.unique(slots)
    units, states = np.divmod(slots, width)
    # The states of a pause come in any order, so they all count as both first and last.
    is_last = (states == counts[units] - 1) | (units == PAUSE_UNIT)
    own, after = of_slots[slots], np.where(is_last, size, of_slots.take(slots + 1, mode="clip"))
    following = np.full(size, size)
    following[own] = after
    # What follows a phase that has several ways on counts as a first state too.
    skips = (model.inventory.least_frames < counts)[units] & ~is_last
    forks = np.isin(own, own[(following[own] != after) | skips])
    following[own[forks]] = size
    opening = np.union1d(own[(states == 0) | (units == PAUSE_UNIT)], after[forks & ~is_last])
    arrays = (of_senones, following[of_senones], opening)
    own, after, firsts = (each.astype(np.uint32) for each in arrays)
    return Phases(own, after, firsts, int(size) + 1)


def _connected(slots: Ints, senones: Ints, slot_count: int, senone_count: int) -> tuple[Ints, Ints]:
    """The connected component of each slot and of each senone, where pairs are linked."""
    of_senones, before = np.arange(senone_count), np.zeros(0, int)
    of_slots = np.full(slot_count, senone_count - 1)
    while not np.array_equal(before, of_senones):
        before = of_senones.copy()
        np.minimum.at(of_slots, slots, of_senones[senones])
        np.minimum.at(of_senones, senones, of_slots[slots])
    labels, of_senones = np.unique(of_senones, return_inverse=True)
    return np.searchsorted(labels, of_slots), of_senones


def with_outlook(phases: Phases, scores: Floats) -> Floats:
    """`scores`, (frames, senones), plus the outlook after each."""
    hopes = np.empty_like(scores)
    _look_back(phases, scores, np.empty(phases.size, np.float32), hopes)
    return hopes


@jit
def _look_back(phases: Phases, scores: Floats, bests: Floats, out: Floats) -> None:
    for senone in range(scores.shape[1]):
        out[-1, senone] = scores[-1, senone]
    for frame in range(len(scores) - 2, -1, -1):
        later, now, own = out[frame + 1], out[frame], scores[frame]
        for phase in range(len(bests)):
            bests[phase] = -np.inf
        for senone in range(len(later)):
            phase = phases.of_senones[senone]
            bests[phase] = max(bests[phase], later[senone])
        best = np.float32(-np.inf)
        for phase in range(len(bests)):
            best = max(best, bests[phase])
        for phase in phases.firsts:
            bests[-1] = max(bests[-1], bests[phase] - _MOVE_COST)
        for senone in range(len(later)):
            ahead = max(later[senone], bests[phases.following[senone]] - _MOVE_COST)
            now[senone] = own[senone] + _DISCOUNT * (ahead - best)
