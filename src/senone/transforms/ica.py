"""Independent component analysis (ICA) by symmetric FastICA (Hyvärinen, 1999)."""

import numpy as np

from senone.runtime.arrays import Floats
from senone.runtime.parallel import map_shards
from senone.transforms.projections import check_dimensions, covariance, sphering, with_rows
from senone.transforms.rows import CONVERGED
from senone.transforms.scatter import row_shards
from senone.transforms.transform import Transform

_MOST_ROWS = 65_536


def ica(values: Floats, dimensions: int, seed: int = 0, iterations: int = 100) -> Transform:
    """The leading principal components of `values`, (rows, D), whitened and made independent.

    The objective is the components' distance from a Gaussian ν: Σ |E G(y) − E G(ν)|, with
    G(y) = −exp(−y² / 2).
    """
    check_dimensions(values, dimensions)
    white = sphering(covariance(values))[:dimensions]
    if not len(white):
        return Transform(with_rows(white, dimensions))
    random = np.random.default_rng(seed)
    sample = values[random.permutation(len(values))[:_MOST_ROWS]]
    sample = (sample - sample.mean(0, np.float64).astype(np.float32)) @ white.T.astype(np.float32)

    rotation = _nearest_rotation(random.standard_normal((len(white), len(white))))
    objective, step = _fixed_point_step(sample, rotation)
    objectives, caution = [objective], 0.0
    for _ in range(iterations):
        trial = _nearest_rotation(step + caution * rotation)
        objective, next_step = _fixed_point_step(sample, trial)
        if abs(objective - objectives[-1]) < CONVERGED:
            break
        if objective > objectives[-1]:
            rotation, step, caution = trial, next_step, caution / 2
            objectives.append(objective)
        else:
            # FastICA can overshoot. Staying near enough to the last rotation, it always climbs.
            caution = 4 * caution + 0.01
    return Transform(with_rows(rotation @ white, dimensions), tuple(objectives))


def _fixed_point_step(sample: Floats, rotation: Floats) -> tuple[float, Floats]:
    """The objective, and E[G′(y) x] − E[G″(y)] w for each row w, signed so as to climb."""

    def sums(part: slice) -> Floats:
        components = rotation.astype(np.float32) @ sample[part].T
        bells = np.exp(np.maximum(-0.5 * components * components, -40))
        slopes = components * bells
        levels = bells.sum(1)
        curvatures = levels - np.vecdot(components, slopes)
        return np.column_stack([slopes @ sample[part], curvatures, levels])

    means = sum(map_shards(sums, row_shards(len(sample))), np.zeros(1)) / len(sample)
    distances = 0.5**0.5 - means[:, -1:]
    step = np.sign(distances) * (means[:, :-2] - means[:, -2:-1] * rotation)
    return float(np.abs(distances).sum()), step


def _nearest_rotation(matrix: Floats) -> Floats:
    left, _, right = np.linalg.svd(matrix)
    return left @ right
