"""Embedded re-estimation under the same tree, as by HTK's HERest."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated

from senone.runtime.settings import saved_as
from senone.training.estimation import GAUSSIANS, Estimation, Passes
from senone.training.stage import Changes, Stage, Step, Stepwise
from senone.training.state import State


@saved_as("reestimate", Stage)
@dataclass(frozen=True)
class Reestimate(Estimation, Stepwise):
    """Realign all speech that is not held out, and re-estimate the HMMs under the same tree."""

    passes: Passes = 2
    """Passes of EM."""
    gaussians: Annotated[int | None, GAUSSIANS] = None
    """Grow the mixtures to this total. Without it or `mixture_size`, they do not grow."""
    realign_every: Passes = 1
    """Passes between two alignments."""

    def declare_changes(self) -> Changes:
        return Changes.GAUSSIANS

    def split_into_steps(self) -> list[Step]:
        return [self._start, *(partial(self._pass, done) for done in range(self.passes))]

    def _start(self, state: State) -> State:
        return state.using(self).growing(self.gaussians or 0, self.passes)

    def _pass(self, done: int, state: State) -> State:
        if done % self.realign_every == 0:
            state = state.realigned_on(state.data.usable)
        return state.reestimated(state.estimator.growth[done])
