"""The M step: new Gaussians and transition probabilities from statistics."""

import numpy as np

from senone.acoustic.mixtures import Mixtures
from senone.acoustic.statistics import Statistics
from senone.runtime.arrays import Floats, Ints, group_offsets

VARIANCE_FLOOR = 0.01  # of the variance of all frames
_CONSTANT_FEATURE_VARIANCE = 1e-3  # of 1 + mean², or scores would drown in float32's rounding
_LEAST_COUNT = 3.0
VARIANCE_PRIOR = 30.0  # frames
_LEAST_TRANSITION = 0.01


def means_and_variances(moments: Floats) -> tuple[Floats, Floats]:
    """The Gaussians of rows of summed [x, x², 1]; zeros where a row is empty."""
    averages = moments[..., :-1] / np.maximum(moments[..., -1:], 1e-10)
    means, squares = np.split(averages, 2, axis=-1)
    return means, np.maximum(squares - means**2, 0)


def variance_floor(moments: Floats) -> Floats:
    """(dimensions,): the least variance for Gaussians of the frames summed in `moments`."""
    return VARIANCE_FLOOR * _overall(moments)[1]


def _overall(moments: Floats) -> tuple[Floats, Floats]:
    mean, variance = means_and_variances(moments.sum(0))
    return mean, np.maximum(variance, _CONSTANT_FEATURE_VARIANCE * (1 + mean**2))


def single_gaussians(moments: Floats) -> Mixtures:
    """A Gaussian for each row of moments. A row with few frames leans on all the frames."""
    mean, variance = _overall(moments)
    one_frame = np.concatenate([mean, mean**2 + variance, [1]])
    means, variances = means_and_variances(moments + one_frame)
    return Mixtures.single(means, np.maximum(variances, variance_floor(moments)))


def reestimate(mixtures: Mixtures, statistics: Statistics) -> Mixtures:
    """The most likely Gaussians. Those with almost no frames go, but for a senone's last.

    Variances are drawn towards the typical one, which matters where a Gaussian has few frames.
    """
    counts, senones = statistics.counts, mixtures.senones
    occupancies = mixtures.total_by_senone(counts)
    unseen = (occupancies < _LEAST_COUNT)[senones]
    largest = np.maximum.reduceat(counts, mixtures.offsets[:-1])[senones]
    keep = unseen | (counts >= np.minimum(_LEAST_COUNT, largest))

    means, variances = means_and_variances(statistics.moments)
    floor = variance_floor(statistics.moments)
    typical = np.exp(counts @ np.log(np.maximum(variances, floor)) / max(counts.sum(), 1e-10))
    variances += (typical - variances) * (VARIANCE_PRIOR / (counts + VARIANCE_PRIOR))[:, None]
    variances = np.maximum(variances, floor)
    if unseen.any():
        if means.shape == mixtures.means.shape:
            means[unseen], variances[unseen] = mixtures.means[unseen], mixtures.variances[unseen]
        else:
            means[unseen], variances[unseen] = _overall(statistics.moments)
    weights = np.where(unseen, mixtures.weights, counts) * keep
    weights /= mixtures.total_by_senone(weights)[senones]
    offsets = group_offsets(senones[keep], len(occupancies))
    return Mixtures(offsets, weights[keep], means[keep], variances[keep])


def estimate_transitions(counts: Floats | Ints) -> Floats:
    """Log probabilities from counts of (senone, choice of arc); no arc becomes impossible."""
    counts = counts + 1e-3
    probabilities = counts / counts.sum(1, keepdims=True)
    return np.log(np.maximum(probabilities, _LEAST_TRANSITION)).astype(np.float32)
