"""What the stages that re-estimate HMMs share: their settings, and how mixtures grow."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from senone.acoustic import Mixtures
from senone.acoustic.estimation import VARIANCE_FLOOR, VARIANCE_PRIOR
from senone.runtime.settings import check_choice, check_range

MOST_PASSES, _MOST_GAUSSIANS, _MOST_IN_MIXTURE, _MOST_HOURS = 1000, 2_000_000, 1024, 1e6
HOUR = 3600.0

Method = Literal["viterbi", "baum-welch"]
Variances = Literal["gaussian", "mixture", "unit", "broad", "grand"]


@dataclass(frozen=True, kw_only=True)
class Estimation:
    """How a stage estimates HMMs. Later stages that have no such settings keep to these."""

    method: Method = "viterbi"
    """Count each frame for the state of the best path, or for all states by their probability."""
    mixture_size: int | None = None
    """Gaussians for every senone. It takes the place of a total, which goes by occupancy."""
    variances: Variances = "gaussian"
    """What has variances of its own: each Gaussian, mixture, unit or broad class, or the model."""
    variational: bool = False
    """Variational Bayes, which drops the Gaussians that the data does not support."""
    variance_prior: float = VARIANCE_PRIOR
    """Variances are drawn towards the typical one as if by so many frames."""
    variance_floor: float = VARIANCE_FLOOR
    """The least variance, as a share of that of all frames."""

    def __post_init__(self) -> None:
        check_choice("method", self.method, get_args(Method))
        check_choice("class of variances", self.variances, get_args(Variances))
        check_range("mixture_size", self.mixture_size, 1, _MOST_IN_MIXTURE)
        check_range("variance_prior", self.variance_prior, 0, 1e6)
        check_range("variance_floor", self.variance_floor, 0, 1)

    def growth(self, mixtures: Mixtures, gaussians: int, passes: int, start: int = 0) -> list[int]:
        """The total to split towards after each pass from `start`. The last passes only settle."""
        first = len(mixtures.weights)
        last = self.mixture_size * len(mixtures.sizes) if self.mixture_size else gaussians
        stop = max(start + 1, passes * 2 // 3)
        sizes = np.geomspace(first, max(first, last), stop - start + 1)[1:]
        return [*[0] * start, *sizes.round().astype(int).tolist(), *[0] * (passes - stop)]


def check_schedule(passes: int, gaussians: int | None, hours: float | None) -> None:
    check_range("passes", passes, 1, MOST_PASSES)
    check_range("gaussians", gaussians, 1, _MOST_GAUSSIANS)
    check_range("hours", hours, 0.001, _MOST_HOURS)
