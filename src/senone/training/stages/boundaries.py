"""Training the fine-hop model that refines the phone boundaries of an alignment."""

from dataclasses import dataclass, replace
from itertools import chain
from typing import Annotated

import numpy as np

from senone.acoustic.estimation import single_gaussians
from senone.alignment.boundary_model import STATES, BoundaryModel
from senone.alignment.stretches import Stretch, stretches_of, turns_of
from senone.alignment.timeline import phones_of, states_of
from senone.features import Deltas, Frames, FrontEnd, Mfcc, Normalise
from senone.runtime.arrays import Floats, Ints, Seconds
from senone.runtime.parallel import map_shards
from senone.runtime.settings import Between, Checked, saved_as
from senone.search.viterbi import best_paths
from senone.training.shards import OpenShard
from senone.training.stage import Stage
from senone.training.state import State

_HIGHEST_RATE = 16_000


@saved_as("boundaries", Stage)
@dataclass(frozen=True)
class Boundaries(Checked, Stage):
    """Train the small model that places an alignment's boundaries exactly."""

    window: Seconds = 0.01
    """The length of a frame in seconds; shorter than the main model's, so that edges blur less."""
    hop: Seconds = 0.005
    """The frame shift in seconds."""
    noise_floor: float = 35.0
    """In dB under the speech. So high a floor hides the echo and the breath after a word."""
    hours: Annotated[float, Between(0.001, 10)] = 0.25
    """Train on at most this much speech."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._front_end(None)

    def _front_end(self, rate: int | None) -> FrontEnd:
        # With no lifter, the distance between cepstra is that between smoothed log spectra.
        analysis = Mfcc(window=self.window, hop=self.hop, noise_floor=self.noise_floor, lifter=0.0)
        return FrontEnd(analysis, (Normalise(least_frames=200), Deltas(order=1)), rate)

    def run(self, state: State) -> State:
        front_end = self._front_end(min(state.data.front_end.rate or _HIGHEST_RATE, _HIGHEST_RATE))
        turns = turns_of(_aligned_stretches(state, self.hours))
        if not turns:
            return state
        analysed = list(map_shards(lambda turn: turn.analysed(front_end), turns))
        values = np.concatenate([part.values for part in analysed])
        speech = np.concatenate([part.speech for part in analysed])
        whole = Frames.single(values, speech, front_end.hop)
        front_end, count = front_end.fitted(whole), STATES * len(state.acoustic.inventory)

        def moments_of(n: int) -> Floats:
            return turns[n].state_moments(front_end, front_end.apply(analysed[n]), count).sum(0)

        moments = np.sum([*map_shards(moments_of, range(len(turns)))], axis=0)
        gaussians = single_gaussians(moments).compact()
        variances = np.average(gaussians.variances, 0, moments[:, -1]).astype(np.float32)
        return replace(state, boundaries=BoundaryModel(front_end, gaussians.means, variances))


def _aligned_stretches(state: State, hours: float) -> list[Stretch]:
    """About so much of the speech, newly aligned."""
    model, chosen, stretches = state.acoustic, state.data.subset(hours), list[Stretch]()

    def align(shard: OpenShard) -> list[tuple[int, Ints, Ints]]:
        """For each chosen utterance its number, its units, and the frame at which each ends."""
        paths, offsets = (
            best_paths(shard.graph, model, shard.bfloat16, shard.local(chosen)),
            shard.analysed.offsets,
        )
        runs = states_of(shard.graph, paths, paths.steps["score"])
        return [
            (
                shard.utterances[n],
                phones["unit"],
                np.append(phones["start"][1:], offsets[n + 1]) - offsets[n],
            )
            for n, phones in zip(paths.utterances, map(phones_of, runs), strict=True)
        ]

    for n, units, ends in chain.from_iterable(state.data.map(align)):
        times = np.append(0, state.data.front_end.boundary_times(ends))
        stretches += stretches_of(state.data.utterances[n], units, times)
    return stretches
