"""The settings of HMM re-estimation, and the schedule of mixture splitting."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np

from senone.acoustic import AcousticModel, Mixtures
from senone.acoustic.estimation import TRANSITION_FLOOR, VARIANCE_FLOOR, VARIANCE_PRIOR, Smoothing
from senone.acoustic.mixtures import share_gaussians
from senone.acoustic.variance_classes import Variances, variance_classes
from senone.runtime.arrays import Floats
from senone.runtime.settings import Between, Checked
from senone.training.estimator import Estimator
from senone.training.variational import VariationalEstimator

_MIN_OCCUPANCY = 5  # the fewest for each Gaussian of a mixture of fixed size
TRANSFORM_SAMPLE_SIZE = 250_000  # enough for a global transform

Passes = Annotated[int, Between(1, 1000)]
GAUSSIANS = Between(1, 2_000_000)
Hours = Annotated[float | None, Between(0.001, 1e6)]
Method = Literal["viterbi", "baum-welch"]


@dataclass(frozen=True, kw_only=True)
class Estimation(Checked):
    """How a stage estimates HMMs. Later stages that have no such settings keep to these."""

    method: Method = "viterbi"
    """Count each frame for the state of the best path, or for all states by their probability."""
    mixture_size: Annotated[int | None, Between(1, 1024)] = None
    """Gaussians for every senone. It takes the place of a total, which goes by occupancy."""
    variances: Variances = "gaussian"
    """What has one vector of variances: each Gaussian, mixture, unit or broad phonetic class, or
    the whole model."""
    variational: bool = False
    """Variational Bayes, which drops the Gaussians that the data does not support. Their number is
    then an upper limit."""
    variance_prior: Annotated[float, Between(0, 1e6)] = VARIANCE_PRIOR
    """Variances are drawn towards the typical one as if by this many frames. With this and the two
    floors at 0, estimates are of maximum likelihood."""
    variance_floor: Annotated[float, Between(0, 1)] = VARIANCE_FLOOR
    """The least variance, as a share of that of all frames."""
    transition_floor: Annotated[float, Between(0, 0.1)] = TRANSITION_FLOOR
    """The least probability of a transition."""

    def estimator(self) -> Estimator:
        """A new one, for the first pass of a stage."""
        return VariationalEstimator() if self.variational else Estimator()

    def smoothing(self, model: AcousticModel) -> Smoothing:
        """The settings of the M step for `model`."""
        classes = variance_classes(model, self.variances)
        return Smoothing(self.variance_prior, self.variance_floor, classes)

    def grown(
        self, mixtures: Mixtures, occupancies: Floats, total: int, random: np.random.Generator
    ) -> Mixtures:
        """`mixtures` split towards a `total` of Gaussians, given the frames of each senone."""
        if self.mixture_size is None:
            return mixtures.split(share_gaussians(occupancies, total), random)
        sizes = np.minimum(round(total / len(occupancies)), occupancies // _MIN_OCCUPANCY).astype(
            int
        )
        while (mixtures.sizes < sizes).any():
            mixtures = mixtures.split(sizes, random)
        return mixtures

    def growth(self, mixtures: Mixtures, gaussians: int, passes: int, start: int = 0) -> list[int]:
        """The total to split towards after each pass from `start`. The last passes only settle."""
        first = len(mixtures.weights)
        last = self.mixture_size * len(mixtures.sizes) if self.mixture_size else gaussians
        if last <= first:
            return [0] * passes
        stop = max(start + 1, min(passes * 2 // 3, passes - self.estimator().settling_passes))
        sizes = np.geomspace(first, last, stop - start + 1)[1:]
        return [*[0] * start, *sizes.round().astype(int).tolist(), *[0] * (passes - stop)]
