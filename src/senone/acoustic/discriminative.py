"""The extended Baum-Welch (EBW) update of Gaussians, for MMI training."""

from dataclasses import replace

import numpy as np

from senone.acoustic.estimation import means_and_variances
from senone.acoustic.mixtures import Mixtures
from senone.acoustic.statistics import Statistics
from senone.runtime.arrays import Floats

_LEAST_FRAMES = 1e-3  # of inertia, which keeps a Gaussian that has no statistics where it is


def extended_baum_welch(
    mixtures: Mixtures,
    numerator: Statistics,
    denominator: Statistics,
    inertia: float,
    prior: Mixtures,
    prior_frames: float,
) -> Mixtures:
    """Means and variances moved towards the frames of `numerator`, away from `denominator`'s.

    Each Gaussian also counts D frames of itself: `inertia`, E, times its frames in the denominator,
    and at least twice as many as keep its variances positive.
    I-smoothing adds `prior_frames`, τ, of its `prior`, the Gaussian of maximum likelihood (Povey
    and Woodland, 2002); unanchored, means drift until new voices fit worse. The weights stay.
    """
    moments, current = numerator.moments - denominator.moments, _one_frame(mixtures)
    moments += prior_frames * _one_frame(prior)
    smoothing = np.maximum(inertia * denominator.counts, 2 * _least_inertia(mixtures, moments))
    moments += (smoothing + _LEAST_FRAMES)[:, None] * current
    means, variances = means_and_variances(moments)
    return replace(mixtures, means=means, variances=variances)


def _one_frame(mixtures: Mixtures) -> Floats:
    """(gaussians, 2 · dimensions + 1): what each expects of [x, x², 1]."""
    means = mixtures.means.astype(np.float64)
    return np.column_stack([means, means**2 + mixtures.variances, np.ones(len(means))])


def _least_inertia(mixtures: Mixtures, moments: Floats) -> Floats:
    """(gaussians,): the D above which all new variances are positive.

    With n frames whose offsets from the mean, in standard deviations, sum to s, and their squares
    to q, that is the larger root of (q + D)(n + D) = s².
    """
    means, variances, counts = mixtures.means, mixtures.variances, moments[:, -1:]
    sums, squares = np.split(moments[:, :-1], 2, axis=1)
    offsets = sums - counts * means
    spreads = (squares - means * (sums + offsets)) / variances
    roots = np.sqrt((spreads - counts) ** 2 + 4 * offsets**2 / variances) - spreads - counts
    return roots.max(1, initial=0) / 2
