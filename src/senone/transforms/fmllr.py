"""fMLLR, or constrained MLLR: the affine transform that fits a speaker to a model (Gales, 1998)."""

from dataclasses import dataclass
from functools import lru_cache, reduce
from operator import add
from typing import Self

import numpy as np

from senone.acoustic import Mixtures, Posteriors, Scorer, expected_parameters
from senone.runtime.arrays import Floats
from senone.runtime.parallel import map_shards
from senone.transforms.rows import damped, update_rows
from senone.transforms.scatter import entry_shards, extended, weighted_scatters
from senone.transforms.transform import Transform

PRIOR_FRAMES = 100.0
LEAST_FRAMES = 200.0


@dataclass(frozen=True, eq=False)
class FmllrStatistics:
    """Sums over frames and Gaussians, with ξ = [x, 1]. Those of two sets of frames add up."""

    count: float
    scatters: Floats
    """(D, D + 1, D + 1): G[i] = Σ γ ξ ξᵀ / σ²[i]."""
    targets: Floats
    """(D, D + 1): k[i] = Σ γ μ[i] ξ / σ²[i]."""

    @classmethod
    def of(
        cls, scorer: Scorer, frames: Floats, posteriors: Posteriors, original: Floats | None = None
    ) -> Self:
        """The statistics of one speaker's entries.

        With `original`, the same rows before adaptation, `frames` only decide the Gaussians'
        shares, and the transform is one of `original`.
        """
        source = frames if original is None else original

        def sums(part: Posteriors) -> tuple[float, Floats, Floats]:
            scaled_means, precisions = expected_parameters(scorer, frames, part)
            points = extended(source.take(part.rows, axis=0))
            count = float(part.weights.sum(dtype=np.float64))
            targets = (scaled_means.T @ points).astype(np.float64)
            return count, weighted_scatters(points, precisions), targets

        return reduce(add, (cls(*part) for part in map_shards(sums, entry_shards(posteriors))))

    def __add__(self, other: Self) -> Self:
        return type(self)(
            self.count + other.count, self.scatters + other.scatters, self.targets + other.targets
        )

    def __mul__(self, factor: float) -> Self:
        return type(self)(self.count * factor, self.scatters * factor, self.targets * factor)

    def diagonal(self) -> Floats:
        """(6, D): all that a diagonal transform needs, in the order of `diagonal_terms`."""
        i, scatters = np.arange(len(self.targets)), self.scatters
        squares = scatters[i, i, i], scatters[i, i, -1], scatters[:, -1, -1]
        counts = np.full(len(i), self.count)
        return np.stack([*squares, self.targets[i, i], self.targets[:, -1], counts])


def diagonal_terms(
    scorer: Scorer, frames: Floats, posteriors: Posteriors, original: Floats
) -> Floats:
    """(entries, 6, D): p x², p x, p, m x, m and γ, where p = Σ γ / σ² and m = Σ γ μ / σ²."""
    means, precisions = expected_parameters(scorer, frames, posteriors)
    x, counts = original[posteriors.rows], np.broadcast_to(posteriors.weights[:, None], means.shape)
    return np.stack([precisions * x * x, precisions * x, precisions, means * x, means, counts], 1)


def diagonal_fmllr(sums: Floats) -> Floats:
    """(..., D, D + 1): the best scales and biases for sums of `diagonal_terms`, in closed form."""
    pxx, px, p, mx, m, count = np.moveaxis(sums, -2, 0)
    spread, pull = np.maximum(pxx - px * px / p, 1e-10), mx - px * m / p
    scales = (pull + np.sqrt(pull**2 + 4 * spread * count)) / (2 * spread)
    biases = (m - px * scales) / p
    return np.concatenate([scales[..., None] * np.eye(p.shape[-1]), biases[..., None]], -1)


@lru_cache(maxsize=1)
def model_frame(mixtures: Mixtures) -> FmllrStatistics:
    """The expected statistics of one frame drawn from the model, for which the identity is best.

    A multiple of them is a prior. All senones count alike, so the few of pauses hardly matter.
    """
    points, size = extended(mixtures.means), mixtures.means.shape[1]
    weights = mixtures.weights[:, None] / len(mixtures.sizes) / mixtures.variances
    scatters, i = weighted_scatters(points, weights), np.arange(size)
    targets = scatters[i, i]
    scatters[:, i, i] += weights.T @ mixtures.variances
    return FmllrStatistics(1.0, scatters, targets)


def estimate_fmllr(
    statistics: FmllrStatistics,
    start: Floats | None = None,
    *,
    prior: FmllrStatistics | None = None,
    least_frames: float = LEAST_FRAMES,
    iterations: int = 20,
) -> Transform:
    """The most likely transform [A b], (D, D + 1), sought from `start` or from the identity.

    `prior` is added to the statistics; `model_frame(mixtures) * n` holds the result as n frames
    that need no transform would. With fewer than `least_frames` frames, A is diagonal.
    """
    identity = np.eye(*statistics.targets.shape)
    if statistics.count <= 0:
        return Transform(identity)
    total = statistics if prior is None else statistics + prior
    scatters, targets = damped(total.scatters / total.count, total.targets / total.count, identity)
    if statistics.count < least_frames:
        return Transform(diagonal_fmllr(FmllrStatistics(1.0, scatters, targets).diagonal()))
    return update_rows(scatters, targets, identity if start is None else start, iterations)
