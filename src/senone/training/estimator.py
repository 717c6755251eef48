"""The update of the Gaussians in each pass of EM."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Self

from senone.acoustic import Mixtures, Statistics
from senone.acoustic.estimation import Smoothing, reestimate
from senone.runtime.arrays import Bools

Accumulate = Callable[[Mixtures, Bools], Statistics]
"""The E step under other mixtures, for the marked senones."""


@dataclass(frozen=True, eq=False)
class Estimator:
    """Maximum likelihood, and what a stage carries from one of its passes to the next."""

    objective: ClassVar[str] = "log likelihood"
    settling_passes: ClassVar[int] = 0
    """The least number that must follow the last split."""

    growth: tuple[int, ...] = ()
    """The total of Gaussians to split towards after each pass."""

    def for_e_step(self, mixtures: Mixtures) -> Mixtures:
        """The Gaussians that score the frames, given the model's."""
        return mixtures

    def m_step(
        self, mixtures: Mixtures, statistics: Statistics, smoothing: Smoothing, again: Accumulate
    ) -> tuple[Self, Mixtures, float]:
        """The estimator for the next pass, the new Gaussians, and the total of the objective."""
        return self, reestimate(mixtures, statistics, smoothing), statistics.log_likelihood

    def retrained(self, scored: Mixtures, statistics: Statistics, smoothing: Smoothing) -> Mixtures:
        """The Gaussians for `statistics` of other features than those that were `scored`."""
        return reestimate(scored, statistics, smoothing)
