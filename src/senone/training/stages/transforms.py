"""Feature transforms (LDA, HLDA, PCA, ICA, MLLT) and speaker-adaptive training (SAT)."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from senone import transforms
from senone.acoustic import Posteriors, accumulate
from senone.acoustic.estimation import reestimate
from senone.features import FrontEnd, Project, Stack
from senone.features.steps import MAX_DIMENSIONS, without_deltas
from senone.runtime.arrays import Floats
from senone.runtime.errors import SenoneError
from senone.runtime.settings import Between, Checked, saved_as
from senone.training.stage import Changes, Stage, Step, Stepwise
from senone.training.state import State

_PROJECTION_SAMPLE, _MLLT_SAMPLE = 150_000, 100_000  # frames, at most


@dataclass(frozen=True)
class _Projection(Checked, Stage):
    dimensions: Annotated[int, Between(1, MAX_DIMENSIONS)] = 40
    """The size of the output; never more than that of the input."""
    stack: Annotated[int, Between(0, 50)] = 3
    """Frames spliced on each side, in place of the front end's deltas. With 0 the deltas stay."""

    @abstractmethod
    def _estimate(self, values: Floats, speech: Posteriors, dimensions: int, seed: int) -> Floats:
        """The matrix, from a sample of the input."""

    def declare_changes(self) -> Changes:
        return Changes.FRONT_END | Changes.GAUSSIANS

    def run(self, state: State) -> State:
        steps = state.data.front_end.steps
        if self.stack:
            steps = (*without_deltas(steps), Stack(self.stack, self.stack))
        wide = replace(state.data.front_end, steps=steps)
        values, speech = state.data.sample(_PROJECTION_SAMPLE, wide)
        matrix = self._estimate(
            values, speech, min(self.dimensions, wide.dimensions), state.options.seed
        )
        return state.with_front_end(_projected(wide, matrix))


@saved_as("lda", Stage)
@dataclass(frozen=True)
class Lda(_Projection):
    """Linear discriminant analysis: keep the directions that best tell the senones apart."""

    def _estimate(self, values: Floats, speech: Posteriors, dimensions: int, seed: int) -> Floats:
        return transforms.lda(values, speech, dimensions).matrix


@saved_as("hlda", Stage)
@dataclass(frozen=True)
class Hlda(_Projection):
    """Heteroscedastic LDA, in which each senone has its own variances."""

    def _estimate(self, values: Floats, speech: Posteriors, dimensions: int, seed: int) -> Floats:
        return transforms.hlda(values, speech, dimensions).matrix


@saved_as("pca", Stage)
@dataclass(frozen=True)
class Pca(_Projection):
    """Principal component analysis: keep the directions of the largest variance."""

    def _estimate(self, values: Floats, speech: Posteriors, dimensions: int, seed: int) -> Floats:
        return transforms.pca(values, dimensions).matrix


@saved_as("ica", Stage)
@dataclass(frozen=True)
class Ica(_Projection):
    """Independent component analysis, in the directions that `Pca` keeps."""

    def _estimate(self, values: Floats, speech: Posteriors, dimensions: int, seed: int) -> Floats:
        return transforms.ica(values, dimensions, seed).matrix


@saved_as("mllt", Stage)
@dataclass(frozen=True)
class Mllt(Checked, Stage):
    """Maximum likelihood linear transform (semi-tied covariance), for diagonal Gaussians."""

    passes: Annotated[int, Between(1, 100)] = 4
    """Rounds of estimating the transform and then the Gaussians."""

    def declare_changes(self) -> Changes:
        return Changes.FRONT_END | Changes.GAUSSIANS

    def run(self, state: State) -> State:
        values, speech = state.data.sample(_MLLT_SAMPLE, state.data.front_end)
        values, speech = values[speech.rows], replace(speech, rows=np.arange(len(speech)))
        mixtures, matrix = state.acoustic.mixtures, np.eye(values.shape[1])
        for _ in range(self.passes):
            turn = transforms.mllt(mixtures, values, speech).matrix
            values, matrix = values @ turn.T.astype(np.float32), turn @ matrix
            mixtures = replace(mixtures, means=mixtures.means @ turn.T)
            mixtures = reestimate(mixtures, accumulate(mixtures.scorer, values, speech))
        # Turned likewise, the Gaussians share the frames well enough to be estimated again.
        old = state.acoustic.mixtures
        turned = replace(old, means=old.means @ matrix.T, variances=old.variances @ matrix.T**2)
        data = state.data.with_front_end(_projected(state.data.front_end, matrix))
        state = replace(state, data=data)
        statistics = state.accumulate(turned).statistics
        smoothing = state.estimation.smoothing(state.acoustic)
        return state.with_mixtures(state.estimator.retrained(turned, statistics, smoothing))


@saved_as("sat", Stage)
@dataclass(frozen=True)
class Sat(Checked, Stepwise):
    """Speaker-adaptive training: from here on, model each speaker's fMLLR-transformed features."""

    passes: Annotated[int, Between(1, 100)] = 2
    """Rounds of estimating the speakers' transforms and then the Gaussians."""

    def declare_changes(self) -> Changes:
        return Changes.SPEAKER_TRANSFORMS | Changes.GAUSSIANS

    def check_place(self, is_first: bool, later: Changes) -> None:
        super().check_place(is_first, later)
        if later & Changes.FRONT_END:
            raise SenoneError("stages that transform the features must come before `sat`")

    def split_into_steps(self) -> list[Step]:
        # As two steps, the old adapted frames are gone before the new ones are made.
        return [State.adapted, State.reestimated] * self.passes


def _projected(front_end: FrontEnd, matrix: Floats) -> FrontEnd:
    """`front_end` and then `matrix`; two projections in a row become one."""
    steps = front_end.steps
    if steps and isinstance(last := steps[-1], Project) and last.offset is None:
        steps, matrix = steps[:-1], matrix @ last.matrix
    return replace(front_end, steps=(*steps, Project(matrix)))
