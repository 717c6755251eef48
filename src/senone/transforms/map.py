"""Maximum a posteriori (MAP) adaptation of each Gaussian by itself (Gauvain and Lee, 1994)."""

from dataclasses import replace

import numpy as np

from senone.acoustic import Mixtures, Statistics

_LEAST_PRIOR_FRAMES = 1e-6  # keeps a Gaussian without frames as it was
_LEAST_VARIANCE_SCALE = 0.01


def map_adapt(
    mixtures: Mixtures,
    statistics: Statistics,
    prior_frames: float = 10.0,
    *,
    weights: bool = False,
    variances: bool = False,
) -> Mixtures:
    """Estimate the means from the statistics, and from `prior_frames` frames of each Gaussian.

    `weights` and `variances` say whether those are adapted too.
    """
    prior_frames = max(prior_frames, _LEAST_PRIOR_FRAMES)
    counts = statistics.counts[:, None] + prior_frames
    means = (statistics.sums + prior_frames * mixtures.means) / counts
    adapted = replace(mixtures, means=means)
    if variances:
        prior_squares = mixtures.variances + mixtures.means.astype(np.float64) ** 2
        squares = (statistics.squares + prior_frames * prior_squares) / counts
        floor = _LEAST_VARIANCE_SCALE * mixtures.variances
        adapted = replace(adapted, variances=np.maximum(squares - means**2, floor))
    if weights:
        senones = mixtures.senones
        shares = statistics.counts + prior_frames * mixtures.sizes[senones] * mixtures.weights
        adapted = replace(adapted, weights=shares / mixtures.total_by_senone(shares)[senones])
    return adapted
