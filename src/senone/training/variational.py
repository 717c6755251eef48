"""Variational Bayes (VB) for Gaussian mixtures, in place of maximum likelihood."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from senone.acoustic import Mixtures, Statistics
from senone.acoustic.estimation import Smoothing
from senone.acoustic.pruning import pruned
from senone.acoustic.variational import Prior, VariationalPosterior
from senone.training.estimator import Accumulate, Estimator

_PASSES_BEFORE_PRUNING = 2  # for the halves of a split Gaussian to move apart


@dataclass(frozen=True, eq=False)
class VariationalEstimator(Estimator):
    """VB-EM with pruning. Its posterior lasts while nothing else changes the Gaussians."""

    objective: ClassVar[str] = "bound"
    settling_passes: ClassVar[int] = _PASSES_BEFORE_PRUNING + 1

    posterior: VariationalPosterior | None = None
    passes: int = 0

    def _posterior_of(self, mixtures: Mixtures) -> VariationalPosterior | None:
        return self.posterior if self.posterior and self.posterior.predictive is mixtures else None

    def for_e_step(self, mixtures: Mixtures) -> Mixtures:
        return posterior.expected if (posterior := self._posterior_of(mixtures)) else mixtures

    def m_step(
        self, mixtures: Mixtures, statistics: Statistics, smoothing: Smoothing, again: Accumulate
    ) -> tuple[Self, Mixtures, float]:
        scored, before = self.for_e_step(mixtures), self._posterior_of(mixtures)
        prior = before.prior if before else Prior.of(scored, statistics, smoothing)
        posterior, passes = (
            VariationalPosterior.of(prior, scored, statistics),
            self.passes if before else 0,
        )
        if passes >= _PASSES_BEFORE_PRUNING:
            posterior = pruned(posterior, again)
        estimator = replace(self, posterior=posterior, passes=passes + 1)
        return estimator, posterior.predictive, posterior.bound

    def retrained(self, scored: Mixtures, statistics: Statistics, smoothing: Smoothing) -> Mixtures:
        prior, entropies = Prior.of(scored, statistics, smoothing), np.zeros(len(scored.sizes))
        return VariationalPosterior(prior, scored.senones, statistics.moments, entropies).predictive
