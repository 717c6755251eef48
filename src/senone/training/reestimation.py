"""The stage that improves a model as it is."""

from dataclasses import dataclass, replace
from functools import partial

from senone.runtime.settings import check_range
from senone.training.schedule import MOST_PASSES, Estimation, check_schedule
from senone.training.state import State
from senone.training.stepwise import Step, Stepwise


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

    def steps(self) -> list[Step]:
        return [self._start, *(partial(self._pass, done) for done in range(self.passes))]

    def _start(self, state: State) -> State:
        sizes = self.growth(state.acoustic.mixtures, self.gaussians or 0, self.passes)
        return replace(state.using(self), growth=tuple(sizes))

    def _pass(self, done: int, state: State) -> State:
        if done % self.realign_every == 0:
            state = state.realigned_on(state.usable)
        return state.reestimated(state.growth[done])
