"""The stage that improves a model as it is."""

from dataclasses import dataclass
from functools import partial

from senone.runtime.settings import check_range, saved_as
from senone.training.estimation import MOST_PASSES, Estimation, check_schedule
from senone.training.stage import Changes, Stage, Step, Stepwise
from senone.training.state import State


@saved_as("reestimate", Stage)
@dataclass(frozen=True)
class Reestimate(Estimation, Stepwise):
    """Realign all speech that is not held out, and re-estimate the HMMs under the same tree."""

    passes: int = 2
    gaussians: int | None = None
    """Grow the mixtures to this total. Without it or `mixture_size`, they do not grow."""
    realign_every: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        check_schedule(self.passes, self.gaussians)
        check_range("realign_every", self.realign_every, 1, MOST_PASSES)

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
