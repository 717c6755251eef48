"""A variable frame rate (Ponting and Peeling, 1991): runs of frames that sound alike become one.

Under a Gaussian, a run scores as that many copies of its mean do, but for a term that is nearly
the same for all senones. So a search loses little more than the boundaries inside the run.
"""

from functools import lru_cache

import numpy as np

from senone.acoustic.mixtures import Mixtures
from senone.runtime.arrays import Bools, Floats, Ints, Seconds
from senone.runtime.jit import jit

_LONGEST: Seconds = 0.04
_PAUSE_CHANGE = 0.45
_SPEECH, _MARGIN = 0.3, 0.05  # a probability, and the seconds around it that are no pause


def allowed_changes(speech_probability: Floats | Bools, hop: Seconds, in_speech: float) -> Floats:
    """(frames,): for `merged_frames`. Fast speech needs all its frames, but a pause does not."""
    reach = round(_MARGIN / hop)
    counts = np.concatenate(
        [np.zeros(reach + 1), speech_probability > _SPEECH, np.zeros(reach)]
    ).cumsum()
    return np.where(counts[2 * reach + 1 :] > counts[: -2 * reach - 1], in_speech, _PAUSE_CHANGE)


def merged_frames(
    mixtures: Mixtures, frames: Floats, hop: Seconds, changes: Floats
) -> tuple[Floats, Ints]:
    """The mean of each run, (runs, dimensions), and its number of frames.

    A run's frames differ from its first by less than their `changes`, where 1 is the root mean
    square of the distances between senones.
    """
    means, durations = np.empty_like(frames), np.empty(len(frames), np.int64)
    count = _merge(frames, _metric(mixtures), changes**2, round(_LONGEST / hop), means, durations)
    return means[:count], durations[:count]


@lru_cache(maxsize=2)
def _metric(mixtures: Mixtures) -> Floats:
    """(dimensions,): how far a squared step in each moves the senones' scores apart."""
    spreads = mixtures.total_by_senone(mixtures.weights[:, None] * mixtures.means).var(0) + 1e-20
    weights = spreads / mixtures.variances.mean(0, np.float64) ** 2
    return (weights / (2 * weights @ spreads)).astype(np.float32)


@jit
def _merge(
    frames: Floats, metric: Floats, limits: Floats, longest: int, means: Floats, durations: Ints
) -> int:
    count = first = 0
    while first < len(frames):
        stop = first + 1
        while stop < min(first + longest, len(frames)):
            distance = np.float32(0)
            for k in range(len(metric)):
                distance += metric[k] * (frames[stop, k] - frames[first, k]) ** 2
            if not distance < min(limits[first], limits[stop]):
                break
            stop += 1
        for k in range(len(metric)):
            means[count, k] = 0
        for frame in range(first, stop):
            for k in range(len(metric)):
                means[count, k] += frames[frame, k] / np.float32(stop - first)
        durations[count], count, first = stop - first, count + 1, stop
    return count
