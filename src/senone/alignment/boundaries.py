"""The last pass of alignment: each boundary moves to its posterior mean under a finer model."""

from collections.abc import Sequence

import numpy as np

from senone.acoustic.inventory import GARBAGE_UNIT, PAUSE_UNIT
from senone.alignment.boundary_model import STATES, BoundaryModel
from senone.alignment.stretches import Stretch, Turns, stretches_of, turns_of
from senone.corpus import Utterance
from senone.features import FrontEnd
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
_CHANGE_WEIGHT = 2.0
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
    front_end = model.front_end
    analysed = turns.analysed(front_end)
    frames = front_end.apply(analysed)
    # MAP adaptation on the first alignment, to the voice and as much to the channel and noise.
    moments = turns.state_moments(front_end, frames, len(model.means))
    sums, counts = moments[..., : front_end.dimensions], moments[..., -1:]
    means = (sums + _PRIOR_FRAMES * model.means) / (counts + _PRIOR_FRAMES)
    scales = np.sqrt(_ACOUSTIC_SCALE / model.variances).astype(np.float32)
    means, frames = (means * scales).astype(np.float32), frames.with_values(frames.values * scales)
    span = max(1, round(_CHANGE_SPAN / front_end.hop))
    for n, stretch in enumerate(turns.stretches):
        if len(frames[n]) >= STATES * len(stretch.units):
            rewards = np.empty(len(frames[n]) + 1)
            _reward_change(analysed[n], span, np.zeros(analysed.values.shape[1]), rewards)
            edges = _edges(stretch, front_end, len(frames[n]))
            expected = expected_edges(
                frames[n], means[turns.numbers[n], stretch.states], rewards, edges
            )
            _move(stretch, stretch.times[0] + front_end.boundary_times(expected[::STATES]))


@jit
def _reward_change(cepstra: Floats, span: int, step: Floats, rewards: Floats) -> None:
    """Reward each edge by the distance between the means of the `span` frames before and after.

    `step`, the running difference of their sums, starts as zeros. The end frames are repeated.
    """
    last = len(cepstra) - 1
    for edge in range(1 - span, len(rewards)):
        oldest, middle = cepstra[max(edge - span - 1, 0)], cepstra[max(edge - 1, 0)]
        newest, square = cepstra[min(edge + span - 1, last)], 0.0
        for d in range(len(step)):
            step[d] += np.float64(oldest[d]) - 2 * middle[d] + newest[d]
            square += step[d] * step[d]
        if edge >= 0:
            rewards[edge] = _CHANGE_WEIGHT * np.log(np.sqrt(square) / span + 0.1)


def _edges(stretch: Stretch, front_end: FrontEnd, frames: int) -> Edges:
    """Phones' edges stay near the first pass's; those of their states are free between them."""
    spreads = np.where(_beside(stretch, PAUSE_UNIT), _BESIDE_PAUSE, _BETWEEN_PHONES)
    spreads = np.where(_beside(stretch, GARBAGE_UNIT), _BESIDE_GARBAGE, spreads) / front_end.hop
    centres = stretch.edges(front_end, frames)
    before, precisions = np.arange(len(centres)), np.zeros(len(centres))
    precisions[::STATES] = spreads**-2
    firsts = np.floor(centres[::STATES] - 2 * spreads)[before // STATES]
    lasts = np.ceil(centres[::STATES] + 2 * spreads)[-(-before // STATES)]
    # Counted in the frames to spare when each state has one, edges need only not to fall.
    spare = frames - before[-1]
    firsts = np.maximum.accumulate((firsts - before).clip(0, spare))
    lasts = np.minimum.accumulate((lasts - before).clip(0, spare)[::-1])[::-1]
    firsts, lasts = np.minimum(firsts, lasts), np.maximum(firsts, lasts)
    firsts[-1], lasts[-1], lasts[0] = spare, spare, 0
    return Edges(firsts.astype(int) + before, lasts.astype(int) + before, centres, precisions)


def _beside(stretch: Stretch, unit: int) -> Bools:
    """(units + 1,): the boundaries of a unit."""
    return np.convolve(stretch.units == unit, [True, True])


def _move(stretch: Stretch, times: Floats) -> None:
    """Take `times`, but for the edges of garbage and for new pauses too short to believe."""
    old, stays = stretch.times, _beside(stretch, GARBAGE_UNIT)
    for outer, inner in (0, 1), (-1, -2):
        if old[outer] == old[inner] and abs(times[inner] - old[inner]) < _LEAST_NEW_PAUSE:
            stays[inner] = True
    times = np.where(stays, old, times)[1:-1]
    if (np.diff(times) > 0).all():
        stretch.inner[:] = times
