"""Running a pretrained encoder over the training speech, on all cores or on a cluster."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple, TypeVar

import numpy as np

from senone.corpus import Utterance, read_audio
from senone.features import FrontEnd
from senone.features.encoders.extractor import Encoder, encoder_input
from senone.features.encoders.transformer import Transformer
from senone.jobs.scratch import Rows
from senone.runtime.arrays import Floats, Ints
from senone.runtime.errors import SenoneError
from senone.runtime.parallel import map_shards
from senone.runtime.progress import progress
from senone.training.shards import OpenShard
from senone.training.state import State

Item = TypeVar("Item")
Result = TypeVar("Result")

_SHARD = 8  # utterances


class Labelled(NamedTuple):
    """An aligned utterance, which is to be played at some speed."""

    utterance: Utterance
    rate: int
    senones: Ints
    speed: float = 1.0

    def states(self, transformer: Transformer) -> Floats:
        """(frames, dimensions), at 20 ms."""
        # Fewer samples, played at the same rate, are faster and higher.
        samples = read_audio(self.utterance, round(self.rate / self.speed))
        return transformer.states(encoder_input(samples, self.rate))


def labelled_speech(state: State) -> list[Labelled]:
    """The utterances of the state's alignment."""

    def of_shard(shard: OpenShard) -> list[tuple[int, Ints]]:
        paths = shard.aligned.paths
        ends = np.cumsum(shard.analysed.lengths[paths.utterances])
        parts = np.split(np.ascontiguousarray(paths.steps["senone"]), ends)
        return [*zip(paths.utterances + shard.utterances.start, parts, strict=False)]

    data, rate = state.data, state.data.front_end.analyser.rate
    return [
        Labelled(data.utterances[n], rate, senones) for n, senones in chain(*data.map(of_shard))
    ]


def encoded(function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """`function` of each item in turn, where that runs the encoder on an utterance."""
    shards = [items[first : first + _SHARD] for first in range(0, len(items), _SHARD)]
    with progress("Encoding", len(items)) as advance:
        for results in map_shards(lambda shard: [*map(function, shard)], shards, far=True):
            yield from results
            advance(len(results))


def with_encoder(state: State, encoder: Encoder) -> State:
    """With a new front end, and Gaussians for it by single-pass retraining."""
    data, rate = state.data, state.data.front_end.analyser.rate
    rows = Rows(np.float32, encoder.dimensions)
    features = encoded(lambda u: encoder.extract(read_audio(u, rate), rate), data.utterances)
    for utterance, values, length in zip(
        data.utterances, features, data.analysed.lengths, strict=True
    ):
        if len(values) != length:
            raise SenoneError(f"{utterance.audio} has changed during the training")
        rows.append(values)
    data = data.with_analysed(FrontEnd(encoder, (), rate), rows.array())
    mixtures = state.mixtures_for(data.analysed)
    return replace(state.with_mixtures(mixtures), data=data, scorer_model=None)
