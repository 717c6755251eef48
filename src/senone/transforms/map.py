"""Maximum a posteriori (MAP) adaptation of each Gaussian by itself (Gauvain and Lee, 1994)."""

from dataclasses import replace

from senone.acoustic import Mixtures, Statistics

_LEAST_PRIOR_FRAMES = 1e-6  # keeps a Gaussian without frames as it was


def map_adapt(
    mixtures: Mixtures, statistics: Statistics, prior_frames: float = 10.0, *, weights: bool = False
) -> Mixtures:
    """Estimate the means, and perhaps the `weights`, with `prior_frames` of each old Gaussian."""
    prior_frames = max(prior_frames, _LEAST_PRIOR_FRAMES)
    counts = statistics.counts[:, None] + prior_frames
    means = (statistics.sums + prior_frames * mixtures.means) / counts
    adapted = replace(mixtures, means=means)
    if weights:
        senones = mixtures.senones
        shares = statistics.counts + prior_frames * mixtures.sizes[senones] * mixtures.weights
        adapted = replace(adapted, weights=shares / mixtures.total_by_senone(shares)[senones])
    return adapted
