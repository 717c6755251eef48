"""The stage that improves a model as it is."""

from dataclasses import dataclass

from senone.training.schedule import Estimation, check_schedule
from senone.training.state import State


@dataclass(frozen=True)
class Reestimate(Estimation):
    """Realign all speech that is not held out, and re-estimate the Gaussians."""

    passes: int = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        check_schedule(self.passes, None, None)

    def run(self, state: State) -> State:
        state = state.using(self).realigned_on(state.usable)
        for _ in range(self.passes):
            state = state.reestimated()
        return state
