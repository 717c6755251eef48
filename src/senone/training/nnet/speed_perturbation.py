"""Speed perturbation: data augmentation by resampling (Ko and others, 2015)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Self

import numpy as np

from senone.acoustic import AcousticModel, Posteriors
from senone.corpus import Utterance, audio_info, read_audio
from senone.features import Frames, FrontEnd
from senone.runtime.arrays import Bools, Floats, Ints, Seconds, expand_ranges, offsets_of
from senone.runtime.bfloat16 import widened
from senone.runtime.parallel import map_shards, split_evenly
from senone.runtime.settings import check_range
from senone.scorers.adaptation import SpeakerAdaptation, evenly_sampled
from senone.training.alignment import garbage_sample
from senone.training.shards import OpenShard
from senone.training.state import State

_SHORTEST: Seconds = 0.05  # of an utterance that still has frames when it is played faster
_GROUP: Seconds = 900.0  # of whole speakers, whose copies are in single precision at one time


@dataclass(frozen=True, eq=False)
class LabelledFrames:
    """Speech in which every frame has a senone."""

    frames: Frames
    senones: Ints

    def select(self, utterances: Ints) -> Self:
        """Some utterances."""
        senones = self.senones[self.frames.rows(utterances)]
        return type(self)(self.frames.select(utterances), senones)

    def in_precision(self, dtype: type) -> Self:
        """Half precision is enough to learn from, and takes half the memory."""
        return replace(self, frames=self.frames.with_values(self.frames.values.astype(dtype)))

    def posteriors(self, model: AcousticModel) -> Posteriors:
        """Of all frames. A sample of the speech also counts as garbage."""
        rows = np.arange(len(self.senones))
        sample, garbage = garbage_sample(rows, self.senones, model)
        every = np.concatenate([rows, sample]), np.concatenate([self.senones, garbage])
        return Posteriors.of(*every, len(model.transitions))


def check_speeds(speeds: Sequence[float], fewest: int) -> None:
    """Refuse too few or too many speeds, and those at which speech is no longer like speech."""
    check_range("the number of speeds", len(speeds), fewest, 10)
    for speed in speeds:
        check_range("a speed", speed, 0.7, 1.4)


def speed_perturbed(
    state: State, speeds: Sequence[float], front_end: FrontEnd | None = None
) -> list[LabelledFrames]:
    """A few speakers' aligned speech at each speed in turn, as `front_end` makes it or as modelled.

    The labels are stretched with the speech, not found again. Files of features have one speed.
    """
    model, utterances = state.acoustic, state.data.utterances
    is_modelled = front_end is None
    is_adapted = is_modelled and state.data.is_adapted
    front_end = front_end or state.data.front_end

    def copies(original: LabelledFrames, sources: list[Utterance]) -> Iterator[LabelledFrames]:
        frames = original.frames
        is_audio = np.array([not audio_info(utterance).features for utterance in sources], bool)
        chosen = np.flatnonzero(is_audio & (frames.lengths >= frames.count(_SHORTEST)))
        for speed in speeds:
            copy = original
            if speed != 1 and len(chosen):
                copy = _played(copy.select(chosen), [sources[n] for n in chosen], front_end, speed)
                copy = _adapted(copy, model) if is_adapted else copy
            yield copy.in_precision(np.float16)

    def of_shard(shard: OpenShard) -> list[LabelledFrames]:
        paths, speech = shard.aligned.paths, list[LabelledFrames]()
        frames = shard.bfloat16 if is_modelled else front_end.apply(shard.analysed)
        speakers, lengths = frames.speakers[paths.utterances], frames.lengths[paths.utterances]
        for group in split_evenly(np.bincount(speakers, lengths), frames.count(_GROUP)):
            if (is_in := (group.start <= speakers) & (speakers < group.stop)).any():
                part = frames.select(paths.utterances[is_in])
                part = part.with_values(widened(part.values)) if is_modelled else part
                original = LabelledFrames(part, paths.steps["senone"][is_in.repeat(lengths)])
                sources = [utterances[shard.utterances[n]] for n in paths.utterances[is_in]]
                speech += copies(original, sources)
        return speech

    return [*chain.from_iterable(state.data.map(of_shard))]


def _played(
    original: LabelledFrames, utterances: Sequence[Utterance], front_end: FrontEnd, speed: float
) -> LabelledFrames:
    analyser, old = front_end.analyser, original.frames

    def analyse(utterance: Utterance) -> tuple[Floats, Bools]:
        # Fewer samples, played at the same rate, are faster and higher.
        samples = read_audio(utterance, round(analyser.rate / speed))
        return analyser.analyse(samples)[:2]

    values, speech = zip(*map_shards(analyse, utterances), strict=True)
    lengths = np.array([*map(len, speech)])
    analysed = Frames(
        np.vstack(values), offsets_of(lengths), old.speakers, np.hstack(speech), old.hop
    )
    owners, times = expand_ranges(np.zeros_like(lengths), lengths)
    rows = old.offsets[owners] + ((times + 0.5) * (old.lengths / lengths)[owners]).astype(int)
    return LabelledFrames(front_end.apply(analysed), original.senones[rows])


def _adapted(speech: LabelledFrames, model: AcousticModel) -> LabelledFrames:
    sample = evenly_sampled(speech.posteriors(model), speech.frames)
    return replace(speech, frames=SpeakerAdaptation(model, speech.frames).with_fmllr(sample).frames)
