"""Acoustic look-ahead: how well the next few frames could go on from each senone.

A path may stay in its senone, or pass to the best senone of the next state of its unit, or from
a last state to the best first state. Later frames count for less and less. Pruning by this
look-ahead drops most paths a few frames before their own scores would.
"""

from typing import NamedTuple

import numpy as np

from senone.acoustic import AcousticModel
from senone.acoustic.inventory import PAUSE_UNIT
from senone.runtime.arrays import Floats, Ints, Seconds
from senone.runtime.jit import jit

_DISCOUNT, _DISCOUNT_SPAN = 0.85, 0.01  # for every so many seconds further ahead
_MOVE_COST = np.float32(12.0)  # the best senone of a state is seldom the one that can be reached


class MonophoneStates(NamedTuple):
    """The states of the units, whatever their context. One more stands for any first state."""

    of_senones: Ints
    following: Ints
    """(senones,): the state after each senone's."""
    firsts: Ints
    size: int
    discount: np.float32


def monophone_states(model: AcousticModel, hop: Seconds) -> MonophoneStates:
    """States that share a senone count as one. `hop` is the time between frames."""
    units, states, senones = model.tree.uses(model.inventory)
    counts, width = model.inventory.state_counts, model.tree.roots.shape[1]
    slots = units * width + states
    of_slots, of_senones = _connected(slots, senones, len(counts) * width, len(model.transitions))
    size, slots = of_senones.max() + 1, np.unique(slots)
    units, states = np.divmod(slots, width)
    # The states of a pause come in any order, so they all count as both first and last.
    is_last = (states == counts[units] - 1) | (units == PAUSE_UNIT)
    current, after = of_slots[slots], np.where(is_last, size, of_slots.take(slots + 1, mode="clip"))
    following = np.full(size, size)
    following[current] = after
    # What follows a state that has several ways on counts as a first state too.
    skips = (model.inventory.least_frames < counts)[units] & ~is_last
    forks = np.isin(current, current[(following[current] != after) | skips])
    following[current[forks]] = size
    opening = np.union1d(current[(states == 0) | (units == PAUSE_UNIT)], after[forks & ~is_last])
    arrays = (of_senones, following[of_senones], opening)
    current, after, firsts = (array.astype(np.uint32) for array in arrays)
    discount = np.float32(_DISCOUNT ** round(hop / _DISCOUNT_SPAN, 1))
    return MonophoneStates(current, after, firsts, int(size) + 1, discount)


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


def with_look_ahead(monophones: MonophoneStates, scores: Floats) -> Floats:
    """`scores`, (frames, senones), plus the acoustic look-ahead after each."""
    am_ahead = np.empty_like(scores)
    _look_back(monophones, scores, np.empty(monophones.size, np.float32), am_ahead)
    return am_ahead


@jit
def _look_back(monophones: MonophoneStates, scores: Floats, bests: Floats, out: Floats) -> None:
    for senone in range(scores.shape[1]):
        out[-1, senone] = scores[-1, senone]
    for frame in range(len(scores) - 2, -1, -1):
        later, now, plain = out[frame + 1], out[frame], scores[frame]
        for state in range(len(bests)):
            bests[state] = -np.inf
        for senone in range(len(later)):
            state = monophones.of_senones[senone]
            bests[state] = max(bests[state], later[senone])
        best = np.float32(-np.inf)
        for state in range(len(bests)):
            best = max(best, bests[state])
        for state in monophones.firsts:
            bests[-1] = max(bests[-1], bests[state] - _MOVE_COST)
        for senone in range(len(later)):
            ahead = max(later[senone], bests[monophones.following[senone]] - _MOVE_COST)
            now[senone] = plain[senone] + monophones.discount * (ahead - best)
