"""Diagonal-covariance Gaussian mixture models (GMMs), one for each senone, and mixing up."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from senone.acoustic.scoring import GROUP, Scorer
from senone.runtime import simd
from senone.runtime.arrays import Floats, Ints, expand_ranges, group_offsets, offsets_of
from senone.runtime.settings import saved_as

_SPLIT_DISTANCE = 0.2  # standard deviations in each dimension
_PADDING_SCORE = -1e30


@saved_as("mixtures")
@dataclass(frozen=True, eq=False)
class Mixtures:
    """The Gaussians of all senones, one senone after another."""

    offsets: Ints
    """(senones + 1,): each senone's first Gaussian."""
    weights: Floats
    """(gaussians,), summing to one within a senone."""
    means: Floats
    """(gaussians, dimensions)"""
    variances: Floats
    """(gaussians, dimensions)"""

    @classmethod
    def single(cls, means: Floats, variances: Floats) -> Self:
        """One Gaussian a senone."""
        return cls(np.arange(len(means) + 1), np.ones(len(means)), means, variances)

    def __getstate__(self) -> dict[str, Any]:
        """Without `scorer`, which is quicker to make again than to send."""
        return {name: value for name, value in vars(self).copy().items() if name != "scorer"}

    def compact(self) -> Self:
        """In single precision, which is all that scoring uses."""
        arrays = (self.weights, self.means, self.variances)
        return type(self)(self.offsets, *(array.astype(np.float32) for array in arrays))

    @property
    def sizes(self) -> Ints:
        """(senones,): the number of Gaussians in each mixture."""
        return np.diff(self.offsets)

    @cached_property
    def senones(self) -> Ints:
        """(gaussians,): the senone that each belongs to."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    def select(self, senones: Ints) -> Self:
        """The mixtures of some senones, in the given order."""
        rows = expand_ranges(self.offsets[senones], self.offsets[senones + 1])[1]
        arrays = (self.weights, self.means, self.variances)
        return type(self)(offsets_of(self.sizes[senones]), *(array[rows] for array in arrays))

    def total_by_senone(self, values: Floats) -> Floats:
        """Sum an array with a row a Gaussian into one with a row a senone."""
        return np.add.reduceat(values, self.offsets[:-1])

    @cached_property
    def scorer(self) -> Scorer:
        """The form that kernels use: a Gaussian's log density is its row times [x, x², 1]."""
        means, variances = self.means.astype(np.float32), self.variances.astype(np.float32)
        dimensions = means.shape[1]
        first_rows = offsets_of(-(-self.sizes // GROUP) * GROUP)
        rows = expand_ranges(first_rows[:-1], first_rows[:-1] + self.sizes)[1]
        scaled_means = means / variances
        spread = (np.log(2 * np.pi * variances) + means * scaled_means).sum(1, dtype=np.float64)
        table = simd.aligned_zeros(first_rows[-1], 2 * dimensions + 1)
        table[:, 2 * dimensions] = _PADDING_SCORE
        table[rows, :dimensions] = scaled_means
        table[rows, dimensions : 2 * dimensions] = -0.5 / variances
        table[rows, 2 * dimensions] = np.log(self.weights) - 0.5 * spread
        return Scorer(table, first_rows, self.sizes.astype(np.int64), dimensions)

    def split(self, sizes: Ints, random: np.random.Generator) -> Self:
        """Grow each mixture towards its size in `sizes`, by halving its heaviest Gaussians once."""
        by_weight = np.lexsort((-self.weights, self.senones))
        ranks = np.arange(len(by_weight)) - self.offsets[self.senones]
        copies = np.ones(len(by_weight), int)
        copies[by_weight[ranks < (sizes - self.sizes)[self.senones]]] = 2
        parents = np.repeat(np.arange(len(copies)), copies)
        means, variances = self.means[parents], self.variances[parents]
        twins = offsets_of(copies)[:-1][copies == 2]
        signs = random.choice([-1.0, 1.0], means[twins].shape)
        shifts = _SPLIT_DISTANCE * signs * np.sqrt(variances[twins])
        means[twins] += shifts
        means[twins + 1] -= shifts
        offsets = group_offsets(self.senones[parents], len(sizes))
        return type(self)(offsets, (self.weights / copies)[parents], means, variances)


def share_gaussians(occupancies: Floats, total: int, least_frames: float = 20) -> Ints:
    """Mixture sizes that add up to about `total`, in proportion to the fourth root of occupancy.

    Every mixture has at least one Gaussian, and otherwise `least_frames` frames for each.
    """
    shares = occupancies**0.25
    wanted = np.rint(total * shares / shares.sum())
    return np.maximum(1, np.minimum(wanted, occupancies // least_frames)).astype(int)
