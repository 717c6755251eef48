"""Projections in closed form: principal components (PCA) and linear discriminants (LDA)."""

import numpy as np

from senone.acoustic import Posteriors, class_moments
from senone.runtime.arrays import Floats, Ints
from senone.runtime.errors import SenoneError
from senone.runtime.parallel import map_shards
from senone.transforms.scatter import row_shards
from senone.transforms.transform import Transform

NEGLIGIBLE = 1e-6  # a share of the largest variance that may be only rounding error
LEAST_WITHIN = 1e-3  # the share of a direction's variance that is taken to be within classes


def pca(values: Floats, dimensions: int) -> Transform:
    """Orthonormal directions of the largest variance of `values`, (rows, D), the largest first."""
    check_dimensions(values, dimensions)
    return Transform(principal_axes(covariance(values))[1][:dimensions])


def lda(values: Floats, posteriors: Posteriors, dimensions: int) -> Transform:
    """The directions that best separate the senones, the best first.

    The new features are uncorrelated, with unit variance within a senone. Where `values`,
    (rows, D), vary in fewer than `dimensions` directions, the last rows are zero.
    """
    check_dimensions(values, dimensions)
    axes, within = discriminants(values, posteriors)
    return Transform(with_rows(axes / np.sqrt(within)[:, None], dimensions))


def discriminants(values: Floats, posteriors: Posteriors) -> tuple[Floats, Floats]:
    """All of LDA's directions, with unit total variance, and their variances within classes."""
    moments = class_moments(values, posteriors)
    moments = moments[moments[:, -1] > 0]
    counts, sums = moments[:, -1:], moments[:, : values.shape[1]]
    priors, means = counts / counts.sum(), sums / counts
    white = _whitening(covariance(values, posteriors.rows, posteriors.weights))
    spread = np.sqrt(priors) * (means - (priors * means).sum(0)) @ white.T
    between, axes = principal_axes(spread.T @ spread)
    return axes @ white, np.maximum(1 - between, LEAST_WITHIN)


def covariance(values: Floats, rows: Ints | None = None, weights: Floats | None = None) -> Floats:
    """(D, D): the covariance of all the rows of `values`, or of some weighted ones."""
    count, size = len(values if rows is None else rows), values.shape[1]
    weights = np.ones(count, np.float32) if weights is None else weights
    total = weights.sum(dtype=np.float64)
    if total == 0:
        return np.zeros((size, size))
    rows = np.arange(count) if rows is None else rows
    # Measured from a typical frame, offsets cost no precision and a constant is exactly zero.
    origin = np.median(values[rows[:: 1 + count // 100]], axis=0)

    def moments(part: slice) -> Floats:
        block, roots = values.take(rows[part], axis=0), np.sqrt(weights[part])
        block -= origin
        if (roots != 1).any():
            block *= roots[:, None]
        return np.vstack([block.T @ block, roots @ block])

    averages = sum(map_shards(moments, row_shards(count)), np.zeros(1)) / total
    return averages[:-1] - np.outer(averages[-1], averages[-1])


def principal_axes(symmetric: Floats) -> tuple[Floats, Floats]:
    """Eigenvalues from the largest down, and eigenvectors as rows."""
    variances, axes = np.linalg.eigh(symmetric)
    return variances[::-1], axes.T[::-1].copy()


def sphering(total: Floats) -> Floats:
    """The principal axes of a covariance, scaled to unit variance, but for those that have none."""
    variances, axes = principal_axes(total)
    varying = variances > NEGLIGIBLE * variances.max(initial=0)
    return axes[varying] / np.sqrt(variances[varying])[:, None]


def _whitening(total: Floats) -> Floats:
    """Like `sphering`, but a feature's unit does not decide whether it is negligible."""
    scales = np.where(total.diagonal() > 0, total.diagonal(), np.inf) ** -0.5
    return sphering(total * np.outer(scales, scales)) * scales


def with_rows(matrix: Floats, count: int) -> Floats:
    """The first `count` rows, with zeros for any that are missing."""
    return np.pad(matrix[:count], [(0, max(count - len(matrix), 0)), (0, 0)])


def check_dimensions(values: Floats, dimensions: int) -> None:
    """Refuse a projection to more dimensions than there are."""
    if not 1 <= dimensions <= (size := values.shape[1]):
        raise SenoneError(
            f"cannot project {size} features to {dimensions} dimensions; "
            f"ask for 1 to {size}, or stack more frames"
        )
