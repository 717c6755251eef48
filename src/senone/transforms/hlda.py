"""Heteroscedastic LDA (HLDA; Kumar and Andreou, 1998), by Gales's row update."""

from functools import partial

import numpy as np

from senone.acoustic import Posteriors
from senone.runtime.arrays import Floats, Ints
from senone.runtime.parallel import map_shards, run_shards
from senone.transforms.projections import LEAST_WITHIN, check_dimensions, discriminants, with_rows
from senone.transforms.rows import CONVERGED, update_rows
from senone.transforms.scatter import from_triangles
from senone.transforms.transform import Transform

_SHARD_CLASSES = 128
_SWEEPS = 10  # for each new estimate of the variances


def hlda(
    values: Floats,
    posteriors: Posteriors,
    dimensions: int,
    iterations: int = 10,
    smoothing: float = 100.0,
) -> Transform:
    """The projection under which a diagonal Gaussian for each senone is the most likely.

    The directions that it drops are modelled by one Gaussian for all senones. It starts from LDA
    and is scaled like it. Each senone's covariance is drawn towards the mean of all as if by
    `smoothing` frames (Burget's smoothed HLDA).
    """
    check_dimensions(values, dimensions)
    # In the space of `axes`, LDA is the identity, and so is the total covariance.
    axes, within = discriminants(values, posteriors)
    size, kept = len(axes), min(dimensions, len(axes))
    if not size:
        return Transform(with_rows(axes, dimensions))
    priors, triangles = _class_covariances(values, posteriors, axes, within, smoothing)
    shards = [slice(n, n + _SHARD_CLASSES) for n in range(0, len(priors), _SHARD_CLASSES)]
    j, k = np.tril_indices(size)

    def class_sums(products: Floats, classes: slice) -> Floats:
        """For each kept row, Σ P(c) Σ_c / σ_c², and then Σ P(c) log σ_c²."""
        variances = products @ triangles[classes].T
        scatters = (priors[classes] / variances) @ triangles[classes]
        return np.column_stack([scatters, np.log(variances) @ priors[classes]])

    matrix: Floats = np.eye(size)
    objectives: list[float] = []
    while True:
        products = matrix[:kept, j] * matrix[:kept, k] * np.where(j == k, 1, 2)
        sums = sum(map_shards(partial(class_sums, products), shards), np.zeros(1))
        dropped = (matrix[kept:] ** 2).sum(1)
        log_volume = sums[:, -1].sum() + np.log(dropped).sum()
        objective = float(np.linalg.slogdet(matrix).logabsdet - 0.5 * log_volume)
        if objectives and abs(objective - objectives[-1]) < CONVERGED:
            break
        objectives.append(objective)
        if len(objectives) > iterations:
            break
        scatters = np.vstack([from_triangles(sums, size), np.eye(size) / dropped[:, None, None]])
        matrix = update_rows(scatters, np.zeros_like(matrix), matrix, _SWEEPS).matrix
    matrix /= np.sqrt(matrix**2 @ within)[:, None]
    return Transform(with_rows(matrix @ axes, dimensions), tuple(objectives))


def _class_covariances(
    values: Floats, posteriors: Posteriors, axes: Floats, within: Floats, smoothing: float
) -> tuple[Floats, Floats]:
    """Of each senone that has frames: its share of them, and its covariance's lower triangle."""
    counts = np.bincount(posteriors.senones, posteriors.weights)
    occupied = np.flatnonzero(counts)
    places: Ints = np.flatnonzero(np.tri(len(axes)))
    triangles, pooled = np.empty((len(occupied), len(places))), np.diag(within).take(places)
    projection = axes.T.astype(np.float32)

    def fill(row: int) -> None:
        entries = slice(*posteriors.offsets[occupied[row] : occupied[row] + 2])
        frames, weights = values[posteriors.rows[entries]], posteriors.weights[entries]
        shares, count = weights / weights.sum(), counts[occupied[row]]
        spread = (frames - shares @ frames) @ projection * np.sqrt(shares)[:, None]
        trust = min(count / (count + smoothing), 1 - LEAST_WITHIN)
        triangles[row] = trust * (spread.T @ spread).take(places) + (1 - trust) * pooled

    run_shards(fill, range(len(occupied)))
    return counts[occupied] / counts.sum(), triangles
