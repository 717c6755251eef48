"""The first stage: units without context."""

from dataclasses import dataclass, replace
from typing import Literal

from senone.runtime.settings import check_choice
from senone.training.flat_start import flat_start
from senone.training.labelled_start import Labels
from senone.training.schedule import HOUR, Estimation, check_schedule
from senone.training.state import State


@dataclass(frozen=True)
class Monophones(Estimation):
    """Train units without context, realigning on every pass."""

    passes: int = 20
    gaussians: int = 800
    hours: float | None = 0.6
    """Use this much of the speech, the short utterances first; None for all."""
    start: Literal["flat", "labels"] | Labels = "flat"
    """From the transcripts alone, or from the segments in label files beside the audio."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_schedule(self.passes, self.gaussians, self.hours)
        if not isinstance(self.start, Labels):
            check_choice("start", self.start, ("flat", "labels"))

    def run(self, state: State) -> State:
        state = state.using(self)
        utterances = state.subset(self.hours and self.hours * HOUR)
        state = replace(state, acoustic=flat_start(state.transcripts, state.frames, utterances))
        if self.start != "flat":
            state = (self.start if isinstance(self.start, Labels) else Labels()).run(state)
        mixtures = state.acoustic.mixtures
        for size in self.growth(mixtures, self.gaussians, self.passes, start=self.passes // 4):
            state = state.realigned(utterances).reestimated(size)
        return state
