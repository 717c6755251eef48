"""Monophone training: context-independent HMMs, from a flat start, a seed model or labels."""

from dataclasses import dataclass, replace
from typing import Annotated, Literal

from senone.acoustic import AcousticModel
from senone.runtime.settings import saved_as
from senone.training.estimation import GAUSSIANS, Estimation, Hours, Passes
from senone.training.flat_start import flat_start, seeded_start
from senone.training.seed_model import seed_model
from senone.training.stage import Changes, Inputs, Stage
from senone.training.stages.labelled_start import Labels
from senone.training.state import State

_SEED_HOURS = 0.1


@saved_as("monophones", Stage)
@dataclass(frozen=True)
class Monophones(Estimation, Stage):
    """Train context-independent HMMs."""

    passes: Passes = 20
    """Passes of EM."""
    gaussians: Annotated[int, GAUSSIANS] = 800
    """The total. Senones share it by the fourth root of their occupancy."""
    hours: Hours = 0.6
    """Train on at most this much speech, the short utterances first."""
    start: Literal["flat", "built-in", "labels"] | Labels = "flat"
    """The first model comes from the transcripts alone (a flat start), from the built-in model's
    alignment, or from label files beside the audio."""
    realign_every: Passes = 1
    """Realign before every so many passes, and before each in the first quarter of them."""

    def declare_changes(self) -> Changes:
        return Changes.SENONES | Changes.GAUSSIANS

    def declare_inputs(self) -> Inputs:
        return Inputs(labels=self.start not in ("flat", "built-in"))

    def check_place(self, is_first: bool, later: Changes) -> None:
        """It needs no earlier model."""

    def run(self, state: State) -> State:
        state, data = state.using(self), state.data
        utterances = data.subset(self.hours)
        seeded = _seeded(state) if self.start == "built-in" else None
        first = seeded or flat_start(data.transcripts, data.bfloat16, utterances)
        state = replace(state, acoustic=first)
        if self.start not in ("flat", "built-in"):
            state = (self.start if isinstance(self.start, Labels) else Labels()).run(state)
        single = self.passes // 4  # passes with one Gaussian a state
        sizes = self.growth(state.acoustic.mixtures, self.gaussians, self.passes, single)
        for done, size in enumerate(sizes):
            if done < single or done % self.realign_every == 0:
                state = state.realigned(utterances)
            state = state.reestimated(size)
        return state


def _seeded(state: State) -> AcousticModel | None:
    data = state.data
    seed = seed_model(data.transcripts.inventory, state.lexicon)
    return seeded_start(seed, data, data.subset(_SEED_HOURS))
