"""The M step: new Gaussians and transition probabilities from statistics."""

from dataclasses import dataclass

import numpy as np

from senone.acoustic.mixtures import Mixtures
from senone.acoustic.statistics import Statistics
from senone.runtime.arrays import Floats, Ints, group_offsets
from senone.runtime.jit import jit

VARIANCE_FLOOR = 0.01  # of the variance of all frames
VARIANCE_PRIOR = 30.0  # frames
TRANSITION_FLOOR = 0.01
LEAST_FRAMES = 3.0
_CONSTANT_FEATURE_VARIANCE = 1e-3  # of 1 + mean², or scores would drown in float32's rounding
_LEAST_FLOOR, _LEAST_PROBABILITY, _NO_FRAMES = 1e-4, 1e-30, 1e-10  # what stands in for zero


@dataclass(frozen=True, eq=False)
class Smoothing:
    """Variance floors, priors and tying. With zeros, estimates are of maximum likelihood."""

    prior_frames: float = VARIANCE_PRIOR
    """Variances are drawn towards the typical one as if by so many frames."""
    floor: float = VARIANCE_FLOOR
    """The least variance, as a share of that of all frames."""
    classes: Ints | None = None
    """(senones,): the Gaussians of a class share their variances. By default none do."""
    least_frames: float = LEAST_FRAMES
    """A Gaussian with fewer is dropped, and a senone with fewer stays as it is."""

    def least_variance(self, moments: Floats) -> Floats:
        """(dimensions,): the floor, for the frames that are summed in `moments`."""
        return max(self.floor, _LEAST_FLOOR) * _overall(moments)[1]

    def drawn_towards(self, typical: Floats, variances: Floats, counts: Floats) -> Floats:
        """`variances` of so many frames each, after the prior."""
        pull = self.prior_frames / np.maximum(counts + self.prior_frames, _NO_FRAMES)
        return variances + (typical - variances) * pull[:, None]


def means_and_variances(moments: Floats) -> tuple[Floats, Floats]:
    """The Gaussians of rows of summed [x, x², 1]; zeros where a row is empty."""
    averages = moments[..., :-1] / np.maximum(moments[..., -1:], _NO_FRAMES)
    means, squares = np.split(averages, 2, axis=-1)
    return means, np.maximum(squares - means**2, 0)


def variance_floor(moments: Floats) -> Floats:
    """(dimensions,): the least variance for Gaussians of the frames summed in `moments`."""
    return Smoothing().least_variance(moments)


def _overall(moments: Floats) -> tuple[Floats, Floats]:
    mean, variance = means_and_variances(moments.sum(0))
    return mean, np.maximum(variance, _CONSTANT_FEATURE_VARIANCE * (1 + mean**2))


def single_gaussians(moments: Floats) -> Mixtures:
    """A Gaussian for each row of moments. A row with few frames leans on all the frames."""
    mean, variance = _overall(moments)
    one_frame = np.concatenate([mean, mean**2 + variance, [1]])
    means, variances = means_and_variances(moments + one_frame)
    return Mixtures.single(means, np.maximum(variances, variance_floor(moments)))


def reestimate(
    mixtures: Mixtures, statistics: Statistics, smoothing: Smoothing | None = None
) -> Mixtures:
    """The most likely Gaussians. Those with almost no frames go, but for a senone's last."""
    smoothing = smoothing or Smoothing()
    counts, senones = statistics.counts, mixtures.senones
    occupancies = mixtures.total_by_senone(counts)
    unseen = (occupancies < smoothing.least_frames)[senones]
    largest = np.maximum.reduceat(counts, mixtures.offsets[:-1])[senones]
    keep = unseen | (counts >= np.minimum(smoothing.least_frames, largest))

    means, variances = means_and_variances(statistics.moments)
    floor = smoothing.least_variance(statistics.moments)
    typical = _geometric_mean(np.maximum(variances, floor), counts)
    if smoothing.classes is None:
        variances = smoothing.drawn_towards(typical, variances, counts)
    else:
        classes = smoothing.classes[senones]
        totals = np.maximum(pooled(counts, classes), _NO_FRAMES)
        shared = pooled(counts[:, None] * variances, classes) / totals[:, None]
        shared[totals < smoothing.least_frames] = typical
        variances = smoothing.drawn_towards(typical, shared, totals)[classes]
    variances = np.maximum(variances, floor)
    if unseen.any():
        is_same_space = means.shape == mixtures.means.shape
        old = mixtures.means[unseen], mixtures.variances[unseen]
        means[unseen], unseen_variances = old if is_same_space else _overall(statistics.moments)
        if smoothing.classes is None:
            variances[unseen] = unseen_variances
    weights = np.where(unseen, mixtures.weights, counts) * keep
    weights /= mixtures.total_by_senone(weights)[senones]
    offsets = group_offsets(senones[keep], len(occupancies))
    return Mixtures(offsets, weights[keep], means[keep], variances[keep])


def typical_variance(moments: Floats, floor: Floats) -> Floats:
    """(dimensions,): the geometric mean, over frames, of the variances of the rows."""
    return _geometric_mean(np.maximum(means_and_variances(moments)[1], floor), moments[:, -1])


def _geometric_mean(values: Floats, counts: Floats) -> Floats:
    return np.exp(counts @ np.log(values) / max(counts.sum(), _NO_FRAMES))


def pooled(values: Floats, classes: Ints, count: int = 0) -> Floats:
    """The rows of `values` summed into a row for each class, of which there are `count` or more."""
    totals = np.zeros((max(count, classes.max(initial=-1) + 1), *values.shape[1:]))
    add_rows(totals, classes, values)
    return totals


def add_rows(totals: Floats, places: Ints, values: Floats) -> None:
    """`np.add.at` for contiguous float64 `totals`, which is slow on rows."""
    values = np.ascontiguousarray(values, np.float64).ravel()
    _add_rows(totals.ravel(), places.astype(np.int64), values, totals[:1].size)


@jit
def _add_rows(totals: Floats, places: Ints, values: Floats, width: int) -> None:
    for row in range(len(places)):
        total, part = totals[places[row] * width :], values[row * width :]
        for column in range(width):
            total[column] += part[column]


def estimate_transitions(counts: Floats | Ints, floor: float = TRANSITION_FLOOR) -> Floats:
    """Log probabilities from counts of (senone, choice of arc); no arc becomes impossible."""
    floor = max(floor, _LEAST_PROBABILITY)
    counts = counts + floor / 10
    probabilities = counts / counts.sum(1, keepdims=True)
    return np.log(np.maximum(probabilities, floor)).astype(np.float32)
