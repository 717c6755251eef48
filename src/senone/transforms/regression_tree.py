"""The regression class tree of MLLR: nested classes of Gaussians that can share a transform."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from senone.acoustic import Mixtures
from senone.runtime.arrays import Bools, Floats, Ints

NO_PARENT = -1
_REFINEMENTS = 3


@dataclass(frozen=True, eq=False)
class RegressionTree:
    """Two trees of classes (Gales, 1996): node 0 is all speech, and node 1 is all the rest."""

    parents: Ints
    """(nodes,): an earlier node, or `NO_PARENT`."""
    leaves: Ints
    """(gaussians,): the smallest class of each."""

    @classmethod
    def of(
        cls, mixtures: Mixtures, speech_senones: Bools, classes: int = 16, least_gaussians: int = 50
    ) -> Self:
        """Halve the largest class of speech until there are `classes`, or none can be halved."""
        points = (mixtures.means / np.sqrt(mixtures.variances.mean(0))).astype(np.float32)
        leaves = np.where(speech_senones[mixtures.senones], 0, 1)
        parents, splittable = [NO_PARENT, NO_PARENT], {0: np.flatnonzero(leaves == 0)}
        while splittable and len(parents) < 2 * classes:
            node = max(splittable, key=lambda node: len(splittable[node]))
            members = splittable.pop(node)
            if len(members) < 2 * least_gaussians:
                break
            side = _two_means(points[members])
            if min(side.sum(), (~side).sum()) >= least_gaussians:
                for half in (members[side], members[~side]):
                    leaves[half], splittable[len(parents)] = len(parents), half
                    parents.append(node)
        return cls(np.array(parents), leaves)

    @cached_property
    def members(self) -> dict[int, Ints]:
        """The Gaussians of each leaf."""
        return {leaf: np.flatnonzero(self.leaves == leaf) for leaf in set(self.leaves.tolist())}

    def totals(self, values: Floats) -> Floats:
        """Sum an array with a row a Gaussian into one with a row a node."""
        totals = np.zeros((len(self.parents), *values.shape[1:]))
        for leaf, members in self.members.items():
            totals[leaf] = values[members].sum(0)
        self.add_upwards(totals)
        return totals

    def add_upwards(self, totals: Floats) -> None:
        """Add each node's row of `totals` into those of its ancestors."""
        for node in np.flatnonzero(self.parents != NO_PARENT)[::-1]:
            totals[self.parents[node]] += totals[node]


def _two_means(points: Floats) -> Bools:
    """Which of two clusters each point is in, starting from a cut across the longest axis."""
    points = points - points.mean(0)
    side = points @ np.linalg.eigh(points.T @ points).eigenvectors[:, -1] > 0
    for _ in range(_REFINEMENTS):
        one, other = (half @ points / max(int(half.sum()), 1) for half in (side, ~side))
        side = points @ (one - other) > (one @ one - other @ other) / 2
    return side
