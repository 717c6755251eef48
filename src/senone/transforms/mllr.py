"""Maximum likelihood linear regression (MLLR) of the means (Leggetter and Woodland, 1995)."""

from dataclasses import replace

import numpy as np

from senone.acoustic import Mixtures, Statistics
from senone.runtime.arrays import Floats
from senone.transforms.fmllr import model_frame
from senone.transforms.regression_tree import NO_PARENT, RegressionTree
from senone.transforms.rows import damped
from senone.transforms.scatter import extended, weighted_scatters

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
    scatters = np.zeros((len(enough), size, size + 1, size + 1))
    targets = np.zeros(scatters.shape[:-1])
    for leaf, members in tree.members.items():
        occupied = members[statistics.counts[members] > _NEGLIGIBLE_COUNT]
        points, precisions = extended(mixtures.means[occupied]), 1 / mixtures.variances[occupied]
        scatters[leaf] = weighted_scatters(points, statistics.counts[occupied, None] * precisions)
        targets[leaf] = (statistics.sums[occupied] * precisions).T @ points
    tree.add_upwards(scatters)
    tree.add_upwards(targets)

    prior_scatters = prior_frames * model_frame(mixtures).scatters
    transforms: dict[int, Floats] = {NO_PARENT: np.eye(size, size + 1)}
    for node, parent in enumerate(tree.parents.tolist()):
        transforms[node] = inherited = transforms[parent]
        if enough[node]:
            pulled = targets[node] + np.einsum("ijk,ik->ij", prior_scatters, inherited)
            left, right = damped(scatters[node] + prior_scatters, pulled, inherited)
            transforms[node] = np.linalg.solve(left, right[:, :, None])[:, :, 0]
    means = np.empty_like(mixtures.means)
    for leaf, members in tree.members.items():
        means[members] = extended(mixtures.means[members]) @ transforms[leaf].T
    return replace(mixtures, means=means)
