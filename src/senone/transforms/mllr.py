"""Maximum likelihood linear regression (MLLR) of the means (Leggetter and Woodland, 1995)."""

from dataclasses import replace

import numpy as np

from senone.acoustic import Mixtures, Statistics
from senone.runtime.arrays import Floats
from senone.runtime.jit import jit, jit_inline
from senone.transforms.fmllr import model_frame
from senone.transforms.regression_tree import NO_PARENT, RegressionTree
from senone.transforms.rows import DAMPING
from senone.transforms.scatter import extended, weighted_triangles

_NEGLIGIBLE_COUNT = 1e-3


def mllr(
    mixtures: Mixtures,
    statistics: Statistics,
    tree: RegressionTree,
    least_frames: float = 200.0,
    prior_frames: float = 500.0,
) -> Mixtures:
    """Move each mean by the affine transform of its smallest class that has `least_frames` frames.

    Row i of a transform solves G[i] w = k[i], a regression on ξ = [μ, 1]. A class's is drawn
    towards its parent's, and a root's towards the identity, as if by `prior_frames` frames (the
    structural prior of Siohan, Myrvoll and Lee, 2002).
    """
    enough = tree.totals(statistics.counts) >= max(least_frames, _NEGLIGIBLE_COUNT)
    if not enough.any():
        return mixtures
    size = mixtures.means.shape[1]
    scatters = np.zeros((len(enough), (size + 1) * (size + 2) // 2, size))
    targets = np.zeros((len(enough), size + 1, size))
    for leaf, members in tree.members.items():
        occupied = members[statistics.counts[members] > _NEGLIGIBLE_COUNT]
        points, precisions = extended(mixtures.means[occupied]), 1 / mixtures.variances[occupied]
        scatters[leaf] = weighted_triangles(
            points, statistics.counts[occupied, None] * precisions
        ).T
        targets[leaf] = points.T @ (statistics.sums[occupied] * precisions)
    tree.add_upwards(scatters)
    tree.add_upwards(targets)

    prior_scatters = prior_frames * model_frame(mixtures).scatters.T[np.tril_indices(size + 1)]
    transforms: dict[int, Floats] = {NO_PARENT: np.eye(size + 1, size)}
    for node, parent in enumerate(tree.parents.tolist()):
        transforms[node] = inherited = transforms[parent]
        if enough[node]:
            transforms[node] = _solved(scatters[node], targets[node], prior_scatters, inherited)
    means = np.empty_like(mixtures.means)
    for leaf, members in tree.members.items():
        means[members] = extended(mixtures.means[members]) @ transforms[leaf].astype(means.dtype)
    return replace(mixtures, means=means)


def _solved(scatters: Floats, targets: Floats, prior: Floats, inherited: Floats) -> Floats:
    """(D + 1, D): the transposed transform. G and its prior are lower triangles, (pairs, D)."""
    step = targets.copy()
    _subtract_products(scatters, inherited, step)
    _solve(np.ascontiguousarray(scatters + prior), step)
    return inherited + step


@jit
def _subtract_products(triangles: Floats, vectors: Floats, out: Floats) -> None:
    for j in range(len(out)):
        for k in range(len(out)):
            _subtract(out[j], triangles[_place(max(j, k), min(j, k))], vectors[k])


@jit
def _solve(triangles: Floats, values: Floats) -> None:
    """By Cholesky's method, in place, with a system in each column: LAPACK takes one at a time."""
    for j in range(len(values)):
        pivots = triangles[_place(j, j)]
        for i in range(len(pivots)):
            pivots[i] += DAMPING * pivots[i] if pivots[i] > 0 else 1.0
        for k in range(j + 1):
            entries, inverses = triangles[_place(j, k)], triangles[_place(k, k)]
            for m in range(k):
                _subtract(entries, triangles[_place(j, m)], triangles[_place(k, m)])
            for i in range(len(entries)):
                entries[i] = entries[i] * inverses[i] if k < j else 1 / np.sqrt(entries[i])
        for k in range(j):
            _subtract(values[j], triangles[_place(j, k)], values[k])
        for i in range(len(pivots)):
            values[j, i] *= pivots[i]
    for j in range(len(values) - 1, -1, -1):
        for k in range(j + 1, len(values)):
            _subtract(values[j], triangles[_place(k, j)], values[k])
        for i in range(values.shape[1]):
            values[j, i] *= triangles[_place(j, j), i]


@jit_inline
def _place(row: int, column: int) -> int:
    return row * (row + 1) // 2 + column


@jit_inline
def _subtract(out: Floats, left: Floats, right: Floats) -> None:
    for i in range(len(out)):
        out[i] -= left[i] * right[i]
