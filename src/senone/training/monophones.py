"""The first stage: units without context."""

from dataclasses import dataclass, replace

from senone.training.flat_start import flat_start
from senone.training.schedule import HOUR, Estimation, check_schedule
from senone.training.state import State


@dataclass(frozen=True)
class Monophones(Estimation):
    """Train phones without context from a flat start, realigning on every pass."""

    passes: int = 20
    gaussians: int = 800
    hours: float | None = 0.6
    """Use this much of the speech, the short utterances first; None for all."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_schedule(self.passes, self.gaussians, self.hours)

    def run(self, state: State) -> State:
        state = state.using(self)
        utterances = state.subset(self.hours and self.hours * HOUR)
        state = replace(state, acoustic=flat_start(state.transcripts, state.frames, utterances))
        mixtures = state.acoustic.mixtures
        for size in self.growth(mixtures, self.gaussians, self.passes, start=self.passes // 4):
            state = state.realigned(utterances).reestimated(size)
        return state
