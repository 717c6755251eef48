"""The last pass of alignment: each boundary moves to its posterior mean under a finer model."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from senone.acoustic.inventory import GARBAGE_UNIT, PAUSE_UNIT
from senone.alignment.boundary_model import STATES, BoundaryModel
from senone.alignment.stretches import Stretch, Turns, stretches_of, turns_of
from senone.corpus import Utterance
from senone.features import Frames
from senone.runtime.arrays import Bools, Floats, Ints, Seconds
from senone.runtime.jit import jit
from senone.runtime.parallel import run_shards
from senone.search.chains import Edges, expected_edges

_ACOUSTIC_SCALE = 0.1  # frames overlap and are far from independent
_PRIOR_FRAMES = 20  # what the trained mean counts for against the speaker's own frames
# How far the first pass is expected to be out. A boundary moves by twice as much at most.
_BETWEEN_PHONES: Seconds = 0.025
_BESIDE_PAUSE: Seconds = 0.075
_BESIDE_GARBAGE: Seconds = 0.001
_CHANGE_SPAN: Seconds = 0.015
_LEAST_NEW_PAUSE: Seconds = 0.04


def exact_boundaries(
    model: BoundaryModel, aligned: Sequence[tuple[Utterance, Ints, Floats]]
) -> list[Floats]:
    """Better times for utterances, given their phones' units and (phones + 1,) boundaries.

    They rise strictly. The first and the last move inwards where a pause was overlooked.
    """
    boundaries, stretches = [], list[Stretch]()
    for utterance, units, times in aligned:
        boundaries.append(times.copy())
        stretches += stretches_of(utterance, units, boundaries[-1])
    run_shards(lambda turns: _refine(model, turns), turns_of(stretches))
    return boundaries


def _refine(model: BoundaryModel, turns: Turns) -> None:
    """All stretches are one chain, in which the edges between them are held."""
    front_end = model.front_end
    analysed = turns.analysed(front_end)
    if not (fits := analysed.lengths >= STATES * np.diff(turns.offsets)).all():
        if not fits.any():
            return
        turns = Turns([*compress(turns.stretches, fits)], turns.numbers[fits])
        analysed = analysed.select(np.flatnonzero(fits))
    frames = front_end.apply(analysed)
    # MAP adaptation on the first alignment, to the voice and as much to the channel and noise.
    moments = turns.state_moments(front_end, frames, len(model.means))[turns.states]
    sums, counts = moments[:, : front_end.dimensions], moments[:, -1:]
    means = (sums + _PRIOR_FRAMES * model.means[turns.states[1]]) / (counts + _PRIOR_FRAMES)
    span, rewards = max(1, round(_CHANGE_SPAN / frames.hop)), np.empty(len(frames.values))
    _reward_change(analysed.values, frames.offsets, span, np.empty_like(analysed[0][0]), rewards)
    edges = _edges(turns, frames, turns.edges(front_end, frames))
    rows = expected_edges(frames.values, means, model.variances / _ACOUSTIC_SCALE, rewards, edges)
    times = front_end.boundary_times(rows[:-1:STATES] - frames.offsets[turns.owners])
    _move(turns, turns.starts[turns.offsets[turns.owners]] + times)


@jit
def _reward_change(
    cepstra: Floats, offsets: Ints, span: int, step: Floats, rewards: Floats
) -> None:
    """Reward each edge by the squared distance between the means of `span` frames on each side.

    `step` is room for the running difference of their sums. Each stretch's end frames are repeated.
    """
    for n in range(len(offsets) - 1):
        first, last = offsets[n], offsets[n + 1] - 1
        for d in range(len(step)):
            step[d] = 0
        for edge in range(first + 1 - span, last + 1):
            oldest, middle = cepstra[max(edge - span - 1, first)], cepstra[max(edge - 1, first)]
            newest, square = cepstra[min(edge + span - 1, last)], np.float32(0)
            for d in range(len(step)):
                step[d] += (oldest[d] - middle[d]) + (newest[d] - middle[d])
                square += step[d] * step[d]
            if edge >= first:
                rewards[edge] = (np.sqrt(square) / span + 0.1) ** 2


def _edges(turns: Turns, frames: Frames, centres: Floats) -> Edges:
    """Phones' edges stay near the first pass's; those of their states are free between them."""
    spreads = np.where(_beside(turns, PAUSE_UNIT), _BESIDE_PAUSE, _BETWEEN_PHONES)
    spreads = np.where(_beside(turns, GARBAGE_UNIT), _BESIDE_GARBAGE, spreads) / frames.hop
    before, precisions = np.arange(len(centres)), np.zeros(len(centres))
    precisions[::STATES], reach = spreads**-2, (2 * spreads).round(6)
    firsts = np.floor(centres[::STATES] - reach)[before // STATES]
    lasts = np.ceil(centres[::STATES] + reach)[-(-before // STATES)]
    # Counted in the frames to spare when each state has one, edges need only not to fall.
    joints = STATES * turns.offsets
    spare, owners = frames.offsets - joints, np.append(turns.owners.repeat(STATES), 0)
    firsts, lasts = (np.stack([firsts, lasts]) - before).clip(spare[owners], spare[owners + 1])
    firsts[joints] = lasts[joints] = spare
    firsts, lasts = np.maximum.accumulate(firsts), np.minimum.accumulate(lasts[::-1])[::-1]
    firsts, lasts = np.minimum(firsts, lasts), np.maximum(firsts, lasts)
    return Edges(firsts.astype(int) + before, lasts.astype(int) + before, centres, precisions)


def _beside(turns: Turns, unit: int) -> Bools:
    """(units + 1,): the boundaries of a unit."""
    return np.convolve(turns.units == unit, [True, True])


def _move(turns: Turns, starts: Floats) -> None:
    """Take the units' `starts`, but beside garbage and new pauses too short to believe."""
    old, firsts, lasts = turns.starts, turns.offsets[:-1], turns.offsets[1:] - 1
    beside_new = np.zeros(len(old), bool)
    beside_new[firsts + 1] = old[firsts + 1] == old[firsts]
    beside_new[lasts] |= old[lasts] == [stretch.times[-1] for stretch in turns.stretches]
    stays = _beside(turns, GARBAGE_UNIT)[:-1] | beside_new & (abs(starts - old) < _LEAST_NEW_PAUSE)
    starts = np.where(stays, old, starts)
    rises = np.append(np.diff(starts) > 0, True)
    rises[firsts] = rises[lasts] = True
    for n in np.flatnonzero(np.logical_and.reduceat(rises, firsts)).tolist():
        turns.stretches[n].inner[:] = starts[firsts[n] + 1 : lasts[n] + 1]
