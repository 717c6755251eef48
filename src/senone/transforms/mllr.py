"""Maximum likelihood linear regression of the means (Leggetter and Woodland, 1995)."""

from dataclasses import replace

import numpy as np

from senone.acoustic import Mixtures, Statistics
from senone.runtime.arrays import Floats, Ints, group_offsets
from senone.transforms.fmllr import model_frame
from senone.transforms.regression_tree import NO_PARENT, RegressionTree
from senone.transforms.rows import damped
from senone.transforms.scatter import extended, weighted_scatters

_NEGLIGIBLE_COUNT = 1e-3
_LEAST_VARIANCE_SCALE = 0.1


def mllr(
    mixtures: Mixtures,
    statistics: Statistics,
    tree: RegressionTree,
    least_frames: float = 200.0,
    prior_frames: float = 500.0,
    *,
    variances: bool = False,
) -> Mixtures:
    """Move each mean by the affine transform of its smallest class that has `least_frames` frames.

    A class's transform is drawn towards its parent's, and a root's towards the identity, as if by
    `prior_frames` frames (the structural prior of Siohan, Myrvoll and Lee, 2002). With `variances`,
    each such class also scales the variances, dimension by dimension.
    """
    nodes, size = len(tree.parents), mixtures.means.shape[1]
    members = np.split(
        np.argsort(tree.leaves, kind="stable"), group_offsets(tree.leaves, nodes)[1:-1]
    )
    seen = [gaussians[statistics.counts[gaussians] > _NEGLIGIBLE_COUNT] for gaussians in members]
    counts = _up_the_tree(tree, np.bincount(tree.leaves, statistics.counts, nodes))
    estimated = np.flatnonzero(counts >= max(least_frames, _NEGLIGIBLE_COUNT))
    if not len(estimated):
        return mixtures

    scatters, targets = (
        np.zeros((nodes, size, size + 1, size + 1)),
        np.zeros((nodes, size, size + 1)),
    )
    for leaf in np.unique(tree.leaves):
        points, precisions = (
            extended(mixtures.means[seen[leaf]]),
            1 / mixtures.variances[seen[leaf]],
        )
        scatters[leaf] = weighted_scatters(points, statistics.counts[seen[leaf], None] * precisions)
        targets[leaf] = (statistics.sums[seen[leaf]] * precisions).T @ points
    scatters, targets = _up_the_tree(tree, scatters), _up_the_tree(tree, targets)

    prior = prior_frames * model_frame(mixtures).scatters
    transforms = {NO_PARENT: np.eye(size, size + 1)}
    means = mixtures.means.copy()
    for node, parent in enumerate(tree.parents.tolist()):
        transform = transforms[parent]
        if node in estimated:
            pulled = targets[node] + np.einsum("ijk,ik->ij", prior, transform)
            left, right = damped(scatters[node] + prior, pulled, transform)
            transform = np.linalg.solve(left, right[:, :, None])[:, :, 0]
        transforms[node] = transform
        means[members[node]] = means[members[node]] @ transform[:, :-1].T + transform[:, -1]
    adapted = replace(mixtures, means=means)
    if variances:
        return _scale_variances(adapted, statistics, tree, counts, estimated, prior_frames)
    return adapted


def _scale_variances(
    mixtures: Mixtures,
    statistics: Statistics,
    tree: RegressionTree,
    counts: Floats,
    estimated: Ints,
    prior_frames: float,
) -> Mixtures:
    """Scale by each class's mean of (x − μ)² / σ², which is drawn towards its parent's."""
    means = mixtures.means
    errors = statistics.squares - means * (2 * statistics.sums - statistics.counts[:, None] * means)
    by_leaf = tree.leaves == np.arange(len(counts))[:, None]
    errors = _up_the_tree(tree, by_leaf @ (errors / mixtures.variances))
    scales = np.ones_like(errors)
    for node, parent in enumerate(tree.parents):
        if parent != NO_PARENT:
            scales[node] = scales[parent]
        if node in estimated:
            pulled = errors[node] + prior_frames * scales[node]
            scales[node] = np.maximum(pulled / (counts[node] + prior_frames), _LEAST_VARIANCE_SCALE)
    return replace(mixtures, variances=mixtures.variances * scales[tree.leaves])


def _up_the_tree(tree: RegressionTree, totals: Floats) -> Floats:
    """Add each node's row of `totals` into those of its ancestors, in place."""
    for node in np.flatnonzero(tree.parents != NO_PARENT)[::-1]:
        totals[tree.parents[node]] += totals[node]
    return totals
