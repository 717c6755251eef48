"""Variational Bayes for the mixtures (Attias, 1999; Bishop, 2006, section 10.2).

Weights have a Dirichlet prior, and each dimension's mean and precision a Normal-Gamma one. A pass
costs what one of maximum likelihood does, as expected log densities are again Gaussians.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from senone.acoustic.estimation import Smoothing, pooled, single_gaussians, typical_variance
from senone.acoustic.mixtures import Mixtures
from senone.acoustic.statistics import Statistics
from senone.runtime.arrays import Floats, Ints, group_offsets

_MEAN_FRAMES = 1.0  # the prior's weight on means
_WEIGHT_FRAMES = 1.0  # and on each Gaussian's share
_log_gamma = np.vectorize(math.lgamma, otypes=[float])


@dataclass(frozen=True, eq=False)
class Prior:
    """The Dirichlet and Normal-Gamma prior of the mixtures."""

    means: Floats
    """(senones, dimensions)"""
    variance: Floats
    """(dimensions,)"""
    variance_frames: float
    floor: Floats
    classes: Ints | None
    """(senones,): those whose Gaussians share variances."""

    @classmethod
    def of(cls, mixtures: Mixtures, statistics: Statistics, smoothing: Smoothing) -> Self:
        """Centred on each senone's mean, and on the typical variance."""
        moments, floor = statistics.moments, smoothing.least_variance(statistics.moments)
        means = single_gaussians(mixtures.total_by_senone(moments)).means
        if means.shape[1] == mixtures.means.shape[1]:
            unseen = mixtures.total_by_senone(statistics.counts) < 1
            old = mixtures.total_by_senone(mixtures.weights[:, None] * mixtures.means)
            means[unseen] = old[unseen]
        frames = max(smoothing.prior_frames, 1.0)
        return cls(means, typical_variance(moments, floor), frames, floor, smoothing.classes)


@dataclass(frozen=True, eq=False)
class VariationalPosterior:
    """The variational posterior: a prior, and the statistics of each Gaussian."""

    prior: Prior
    senones: Ints
    """(gaussians,)"""
    moments: Floats
    """(gaussians, 2 · dimensions + 1)"""
    entropies: Floats
    """(senones,): of how its frames are shared among its Gaussians."""

    @classmethod
    def of(cls, prior: Prior, scored: Mixtures, statistics: Statistics) -> Self:
        """The M step, from the `statistics` of frames that `scored` has shared out."""
        means, precisions = scored.means.astype(float), 1 / scored.variances.astype(float)
        constants = (np.log(2 * np.pi / precisions) + means**2 * precisions).sum(1)
        rows = [means * precisions, -precisions / 2, np.log(scored.weights) - constants / 2]
        joint = scored.total_by_senone((np.column_stack(rows) * statistics.moments).sum(1))
        return cls(prior, scored.senones, statistics.moments, statistics.log_likelihoods - joint)

    @property
    def sizes(self) -> Ints:
        """(senones,)"""
        return np.bincount(self.senones)

    @cached_property
    def predictive(self) -> Mixtures:
        """The Gaussians nearest to Student's t distributions that new frames follow."""
        weights = (self._counts + _WEIGHT_FRAMES) / self._weight_totals[self.senones]
        extra = 1 / (self._counts + _MEAN_FRAMES)
        extra = pooled(extra * self._counts, self._classes) / np.maximum(self._class_counts, 1e-10)
        return self._mixtures(weights, self._variances * (1 + extra[self._classes, None]))

    @cached_property
    def expected(self) -> Mixtures:
        """For the E step: exp E[log p]. The less sure a Gaussian is, the less weight it keeps."""
        shapes, size = self._shapes[self._classes], len(self.prior.variance)
        logs = _digamma(self._counts + _WEIGHT_FRAMES) - _digamma(self._weight_totals)[self.senones]
        logs += size / 2 * (_digamma(shapes) - np.log(shapes) - 1 / (self._counts + _MEAN_FRAMES))
        return self._mixtures(np.exp(np.maximum(logs, -700)), self._variances)

    @property
    def bound(self) -> float:
        """The lower bound on the log probability of the frames, over all parameters."""
        shared = self._of_variances(self._class_counts, self._scatters).sum()
        return float(self._of_mixtures.sum() + (self.prior.classes is not None) * shared)

    def gains_over(self, other: Self) -> Floats:
        """(senones,): the least that the bound of `other` gains by each of these mixtures."""
        gains = self._of_mixtures - other._of_mixtures
        if self.prior.classes is None:
            return gains
        # Shared variances are held as they are, so that each senone can be judged alone.
        ours, theirs = (pooled(side._gaussian_scatters, side.senones) for side in (self, other))
        return gains - ((ours - theirs) * other._precisions[self.prior.classes]).sum(1) / 2

    def merging_gains(self, one: Ints, other: Ints) -> Floats:
        """The least that the bound gains if two Gaussians of a mixture merge, for each pair."""
        moments = self.moments[one] + self.moments[other]
        both, scatter = moments[:, -1], self._scatter(moments, self.senones[one])
        gains = self._of_gaussians(both) - self._gaussian_terms[one] - self._gaussian_terms[other]
        if self.prior.classes is None:
            gains += self._of_variances(both, scatter)
        else:
            added = scatter - self._gaussian_scatters[one] - self._gaussian_scatters[other]
            gains -= (added * self._precisions[self._classes[one]]).sum(1) / 2
        # The entropy that is lost is largest if the two shared every frame alike.
        parts = np.maximum([self._counts[one], self._counts[other]], 1e-30)
        return gains + (parts * np.log(parts / parts.sum(0))).sum(0)

    @cached_property
    def _of_mixtures(self) -> Floats:
        """The bound's terms for each senone, which are all but those for shared variances."""
        weights = _log_gamma(self.sizes * _WEIGHT_FRAMES) - _log_gamma(self._weight_totals)
        return weights + np.bincount(self.senones, self._gaussian_terms) + self.entropies

    def _of_gaussians(self, counts: Floats) -> Floats:
        """The bound's terms for the weight and the mean of each Gaussian."""
        spread = np.log1p(counts / _MEAN_FRAMES) + counts * np.log(2 * np.pi)
        shares = _log_gamma(counts + _WEIGHT_FRAMES) - math.lgamma(_WEIGHT_FRAMES)
        return shares - len(self.prior.variance) / 2 * spread

    def _of_variances(self, counts: Floats, scatters: Floats) -> Floats:
        """The bound's terms for the variances of each class."""
        shape = self.prior.variance_frames / 2
        shapes, size = shape + counts / 2, scatters.shape[1]
        before = shape * np.log(shape * self.prior.variance).sum() - size * math.lgamma(shape)
        return before + size * _log_gamma(shapes) - shapes * np.log(self._rates(scatters)).sum(1)

    @cached_property
    def _gaussian_terms(self) -> Floats:
        """The terms that go with each Gaussian."""
        terms = self._of_gaussians(self._counts)
        if self.prior.classes is None:
            terms += self._of_variances(self._counts, self._gaussian_scatters)
        return terms

    def _with_prior(self, moments: Floats, senones: Ints) -> list[Floats]:
        """Sums, squares and counts, with the prior's frames at the prior's mean."""
        means, size = self.prior.means[senones], len(self.prior.variance)
        added = _MEAN_FRAMES * np.column_stack([means, means**2, np.ones(len(means))])
        return np.split(moments + added, [size, 2 * size], axis=1)

    def _scatter(self, moments: Floats, senones: Ints) -> Floats:
        sums, squares, counts = self._with_prior(moments, senones)
        return np.maximum(squares - sums**2 / counts, 0)

    def _rates(self, scatters: Floats) -> Floats:
        return (self.prior.variance_frames * self.prior.variance + scatters) / 2

    def _mixtures(self, weights: Floats, variances: Floats) -> Mixtures:
        sums, _, counts = self._with_prior(self.moments, self.senones)
        offsets = group_offsets(self.senones, len(self.prior.means))
        return Mixtures(offsets, weights, sums / counts, variances)

    @property
    def _counts(self) -> Floats:
        return self.moments[:, -1]

    @cached_property
    def _weight_totals(self) -> Floats:
        return pooled(self._counts + _WEIGHT_FRAMES, self.senones)

    @cached_property
    def _classes(self) -> Ints:
        classes = self.prior.classes
        return np.arange(len(self.senones)) if classes is None else classes[self.senones]

    @cached_property
    def _class_counts(self) -> Floats:
        return pooled(self._counts, self._classes)

    @cached_property
    def _shapes(self) -> Floats:
        return (self.prior.variance_frames + self._class_counts) / 2

    @cached_property
    def _gaussian_scatters(self) -> Floats:
        return self._scatter(self.moments, self.senones)

    @cached_property
    def _scatters(self) -> Floats:
        return pooled(self._gaussian_scatters, self._classes)

    @cached_property
    def _precisions(self) -> Floats:
        return self._shapes[:, None] / self._rates(self._scatters)

    @cached_property
    def _variances(self) -> Floats:
        return np.maximum(1 / self._precisions, self.prior.floor)[self._classes]


def _digamma(x: Floats) -> Floats:
    """By six steps of the recurrence and then the asymptotic series; to 1e-8."""
    y = x + 6
    series = np.log(y) - 1 / (2 * y) - 1 / (12 * y**2) + 1 / (120 * y**4) - 1 / (252 * y**6)
    return series - sum(1 / (x + step) for step in range(6))
