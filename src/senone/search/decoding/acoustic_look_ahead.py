"""Acoustic look-ahead: how well the next few frames could go on from each senone.

A path may stay in its senone, or pass to the best senone of the next state of its unit, or from
a last state to the best first state. Later frames count for less and less. Pruning by this
look-ahead drops most paths a few frames before their own scores would.
"""

from typing import NamedTuple

import numpy as np

from senone.acoustic import AcousticModel
from senone.acoustic.inventory import PAUSE_UNIT
from senone.runtime import simd, simd_reductions
from senone.runtime.arrays import Floats, Ints, Seconds
from senone.runtime.jit import jit, jit_inline

_DISCOUNT, _DISCOUNT_SPAN = 0.82, 0.01  # for every so many seconds further ahead
_MOVE_COST = np.float32(12.0)  # the best senone of a state is seldom the one that can be reached
_MASKS = np.repeat(np.array([0, -np.inf], np.float32), simd.LANES)


class MonophoneStates(NamedTuple):
    """The states of the units, whatever their context. One more stands for any first state.

    A search numbers the senones in the `order` of their states, so that vectors can take them.
    """

    order: Ints
    offsets: Ints
    """(runs + 1,): of senones of one state, no more than fill a vector."""
    of_runs: Ints
    following: Ints
    """(runs,): the state after each run's."""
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
    order, places = np.argsort(of_senones, kind="stable"), np.arange(len(of_senones))
    of_senones = of_senones[order]
    run_starts = np.maximum.accumulate(places * (np.diff(of_senones, prepend=-1) != 0))
    starts = np.flatnonzero((places - run_starts) % simd.LANES == 0)
    of_runs, offsets = of_senones[starts], np.append(starts, len(places))
    return MonophoneStates(
        order=order.astype(np.uint32),
        offsets=offsets.astype(np.uint32),
        of_runs=of_runs.astype(np.uint32),
        following=following[of_runs].astype(np.uint32),
        firsts=opening.astype(np.uint32),
        size=int(size) + 1,
        discount=np.float32(_DISCOUNT ** round(hop / _DISCOUNT_SPAN, 1)),
    )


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


class SearchScores(NamedTuple):
    """Of some frames, with the senones in the order of `MonophoneStates`."""

    plain: Floats
    """(frames, senones)"""
    am_ahead: Floats
    """The same, plus the acoustic look-ahead after each."""
    bests: Floats
    """(frames,): the best of `plain`."""


def with_look_ahead(monophones: MonophoneStates, scores: Floats, durations: Ints) -> SearchScores:
    """For `scores`, (frames, senones), of which each row counts `durations` times."""
    (frames, senones), bests = scores.shape, np.empty(len(scores), np.float32)
    # Vectors reach past the end of a row. Nothing is known of the frame after the last.
    plain, out = np.empty_like(scores), np.empty((frames + 1) * senones + simd.LANES, np.float32)
    out[scores.size :] = 0
    work = np.empty(monophones.size, np.float32), np.empty(senones + simd.LANES, np.float32)
    _look_back(monophones, scores, durations, _MASKS, *work, plain, out, bests)
    return SearchScores(plain, out[: scores.size].reshape(frames, senones), bests)


@jit
def _look_back(
    monophones: MonophoneStates,
    scores: Floats,
    durations: Ints,
    masks: Floats,
    of_states: Floats,
    moving: Floats,
    ordered: Floats,
    out: Floats,
    bests: Floats,
) -> None:
    senones, offsets = scores.shape[1], monophones.offsets
    for frame in range(len(scores) - 1, -1, -1):
        now, later, plain = out[frame * senones :], out[(frame + 1) * senones :], ordered[frame]
        given, times, discount = scores[frame], np.float32(durations[frame]), monophones.discount
        for senone in range(senones):
            plain[senone] = times * given[monophones.order[senone]]
        for state in range(len(of_states)):
            of_states[state] = -np.inf
        best = opening = np.float32(-np.inf)
        for run, state in enumerate(monophones.of_runs):
            mask = simd.load(masks, simd.LANES + offsets[run] - offsets[run + 1])
            of_run = simd_reductions.largest(simd.load(later, offsets[run]) + mask)
            of_states[state], best = max(of_states[state], of_run), max(best, of_run)
        for state in monophones.firsts:
            opening = max(opening, of_states[state])
        of_states[-1] = opening - _MOVE_COST
        for run, state in enumerate(monophones.following):
            simd.store(moving, offsets[run], simd.splat(of_states[state] - _MOVE_COST))
        for _ in range(1, durations[frame]):
            discount *= monophones.discount
        for senone in range(senones):
            ahead = later[senone] if later[senone] > moving[senone] else moving[senone]
            now[senone] = plain[senone] + discount * (ahead - best)
        bests[frame] = _best_of(plain)


@jit_inline
def _best_of(row: Floats) -> np.float32:
    lanes, whole = simd.splat(-np.inf), len(row) - len(row) % simd.LANES
    for at in range(0, whole, simd.LANES):
        lanes = simd.maximum(lanes, simd.load(row, at))
    best: np.float32 = simd_reductions.largest(lanes)
    for at in range(whole, len(row)):
        best = max(best, row[at])
    return best
