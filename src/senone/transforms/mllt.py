"""The maximum likelihood linear transform (MLLT), or semi-tied covariance (STC; Gales, 1999)."""

import numpy as np

from senone.acoustic import Mixtures, Posteriors, accumulate, expected_parameters
from senone.runtime.arrays import Floats
from senone.runtime.parallel import map_shards
from senone.transforms.rows import damped, update_rows
from senone.transforms.scatter import entry_shards, weighted_scatters
from senone.transforms.transform import Transform

_PRIOR_SHARE = 1e-3


def mllt(
    mixtures: Mixtures, frames: Floats, posteriors: Posteriors, iterations: int = 100
) -> Transform:
    """The square matrix A under which the Gaussians' diagonal variances suit the frames best.

    Frames become A x and means A μ. The variances are held still, so estimating them again and
    repeating gains more.
    """
    size = frames.shape[1]
    count, scatters = _residual_scatters(mixtures, frames, posteriors)
    # A few frames that fit the model as it is keep the rows finite where the data do not vary.
    prior = size + _PRIOR_SHARE * count
    ratios = (1 / mixtures.variances).T @ mixtures.variances / len(mixtures.weights)
    scatters = (scatters + prior * ratios[:, :, None] * np.eye(size)) / (count + prior)
    identity = np.eye(size)
    return update_rows(*damped(scatters, np.zeros_like(identity), identity), identity, iterations)


def _residual_scatters(
    mixtures: Mixtures, frames: Floats, posteriors: Posteriors
) -> tuple[float, Floats]:
    """The count of frames, and G[i] = Σ γ (x − μ)(x − μ)ᵀ / σ²[i] over frames and Gaussians.

    For a Gaussian whose n frames have the mean m, the sum is Σ γ x xᵀ − n m mᵀ + n (m − μ)(m − μ)ᵀ.
    Only the first term needs the frames, and there a frame's Gaussians share one outer product.
    """
    scorer = mixtures.scorer
    origin = mixtures.means.mean(0).astype(np.float32)  # the terms then cancel less

    def of_frames(part: Posteriors) -> Floats:
        precisions = expected_parameters(scorer, frames, part)[1]
        return weighted_scatters(frames.take(part.rows, axis=0) - origin, precisions)

    statistics = accumulate(scorer, frames, posteriors)
    occupied = statistics.counts > 0
    counts = statistics.counts[occupied, None]
    means, weights = statistics.sums[occupied] / counts, counts / mixtures.variances[occupied]
    errors = weighted_scatters(means - mixtures.means[occupied], weights)
    of_means = errors - weighted_scatters(means - origin, weights)
    return float(counts.sum()), sum(map_shards(of_frames, entry_shards(posteriors)), of_means)
