"""Cepstral mean and variance normalisation (CMVN), over the frames that the VAD calls speech."""

from dataclasses import dataclass, replace
from typing import Literal, Self, get_args

import numpy as np

from senone.features.source import Source, Step
from senone.runtime.arrays import Bools, Floats, Ints
from senone.runtime.errors import SenoneError
from senone.runtime.jit import jit
from senone.runtime.parallel import map_shards
from senone.runtime.settings import check_choice, check_range, saved_as

Group = Literal["speaker", "utterance", "corpus"]

_LEAST_SPEECH = 5  # frames
_LEAST_VARIANCE = 1e-6


@saved_as("moments")
@dataclass(frozen=True, eq=False)
class Moments:
    """The mean and variance of each dimension in the training speech."""

    mean: Floats
    variance: Floats

    def __post_init__(self) -> None:
        if self.mean.ndim != 1 or self.mean.shape != self.variance.shape:
            raise SenoneError("mean and variance must be vectors of the same length")
        if not ((np.abs(self.mean) < 1e9) & (self.variance >= 0) & (self.variance < 1e18)).all():
            raise SenoneError("mean and variance must be finite, and no variance negative")


@saved_as("normalise", Step)
@dataclass(frozen=True)
class Normalise:
    """CMVN: subtract the mean of each speaker's, each utterance's or the corpus's speech.

    Examples
    --------
    >>> Normalise("utterance", variance=True).dimensions(13)
    13
    """

    by: Group = "speaker"
    """Whose mean. In a trained model, `corpus` means the training speech."""
    variance: bool = False
    """Also divide by the standard deviation."""
    least_frames: int = 100
    """A speaker or utterance with less speech makes up the rest from the training statistics.

    The mean of one short word says more about the word than about the voice.
    """
    training: Moments | None = None
    """Filled in by `FrontEnd.fitted`."""
    pauses: bool = False
    """Count all frames and not only speech, as Kaldi and HTK do."""

    def __post_init__(self) -> None:
        check_choice("group", self.by, get_args(Group))
        check_range("least_frames", self.least_frames, 0, 100_000)

    def dimensions(self, inputs: int) -> int:
        if self.training and len(self.training.mean) != inputs:
            stored = len(self.training.mean)
            raise SenoneError(f"normalise has statistics of {stored} dimensions, not {inputs}")
        return inputs

    def fitted(self, source: Source) -> Self:
        """This step with the statistics of `source` as those of training."""
        sums = _group_sums(source, np.zeros(len(source.frames), np.int64))
        means, variances = _moments(sums.sum(axis=1) if self.pauses else _of_speech(sums))
        return replace(self, training=Moments(means[0], variances[0]))

    def after(self, source: Source) -> Source:
        groups = self._groups(source)
        means, variances = self._group_moments(source, groups)
        scales = np.maximum(variances, _LEAST_VARIANCE) ** (-0.5 if self.variance else 0)
        means, scales = means.astype(np.float32), scales.astype(np.float32)

        def fill(start: int, out: Floats) -> None:
            source.fill(start, out)
            utterances, offsets = source.utterances(start, start + len(out))
            owners, lengths = groups[utterances], offsets[1:] - offsets[:-1]
            out -= means[owners].repeat(lengths, axis=0)
            if self.variance:
                out *= scales[owners].repeat(lengths, axis=0)

        return source.then(source.dimensions, fill)

    def _groups(self, source: Source) -> Ints:
        """(utterances,): the group of each, numbered from 0."""
        if self.by == "speaker":
            return np.unique(source.frames.speakers, return_inverse=True)[1]
        return np.arange(len(source.frames)) * (self.by == "utterance")

    def _group_moments(self, source: Source, groups: Ints) -> tuple[Floats, Floats]:
        if self.training and self.by == "corpus":
            return self.training.mean[None], self.training.variance[None]
        return self._of_sums(_group_sums(source, groups))

    def _of_sums(self, sums: Floats) -> tuple[Floats, Floats]:
        if self.pauses:
            return _moments(sums.sum(axis=1))
        if not (self.training and self.least_frames):
            return _moments(_of_speech(sums))
        mean, speech = self.training.mean, sums[:, 1]
        one_frame = np.stack([np.ones_like(mean), mean, self.training.variance + mean**2])
        return _moments(speech + np.maximum(self.least_frames - speech[:, :1], 0) * one_frame)


class OnlineCmvn:
    """Online CMVN: stands in for a `Normalise` in a stream, where only the past is known."""

    def __init__(self, step: Normalise) -> None:
        self._step, self.dimensions = step, step.dimensions
        self._earlier: Floats = np.zeros((1, 2, 3, 1))
        self._sums: Floats = self._earlier
        self.new = (0, 0)
        """The start and stop of the rows that `after` is to count. Others are only context."""

    def after(self, source: Source) -> Source:
        values, speech = source.read(*self.new), source.frames.speech[slice(*self.new)]
        sums = np.zeros((1, 2, 3, source.dimensions))
        _add_powers(values, np.array([0, len(values)]), speech, sums)
        sums[:, :, 0] = sums[:, :, 0, :1]
        self._sums = self._sums + sums
        means, variances = self._step._of_sums(self._sums)
        known = replace(self._step, by="corpus", training=Moments(means[0], variances[0]))
        return known.after(source)

    def restart(self, memory: float | None) -> None:
        """Begin an utterance. The past weighs at most `memory` frames; None undoes the last."""
        if memory is not None:
            self._earlier = self._sums * min(1, memory / max(self._sums[0, 1, 0, 0], 1))
        self._sums = self._earlier


def _group_sums(source: Source, groups: Ints) -> Floats:
    """(groups, 2, 3, dimensions): for other frames and for speech, the sums of 1, x and x²."""
    speech = np.ascontiguousarray(source.frames.speech, bool)

    def of_block(block: tuple[int, int]) -> tuple[slice, Floats]:
        utterances, offsets = source.utterances(*block)
        sums = np.zeros((len(offsets) - 1, 2, 3, source.dimensions))
        _add_powers(source.read(*block), offsets, speech[block[0] : block[1]], sums)
        return utterances, sums

    total = np.zeros((groups.max(initial=0) + 1, 2, 3, source.dimensions))
    for utterances, sums in map_shards(of_block, source.blocks()):
        np.add.at(total, groups[utterances], sums)
    total[:, :, 0] = total[:, :, 0, :1]
    return total


def _of_speech(sums: Floats) -> Floats:
    """(groups, 3, dimensions): the sums over speech, or over all where there is almost none."""
    return np.where(sums[:, 1, :1] < _LEAST_SPEECH, sums.sum(axis=1), sums[:, 1])


def _moments(sums: Floats) -> tuple[Floats, Floats]:
    counts = np.maximum(sums[:, 0], 1)
    means = sums[:, 1] / counts
    return means, np.maximum(sums[:, 2] / counts - means**2, 0)


@jit
def _add_powers(values: Floats, offsets: Ints, speech: Bools, sums: Floats) -> None:
    """Add each row to its utterance's sums. The count goes into the first dimension alone."""
    for utterance in range(len(offsets) - 1):
        for row in range(offsets[utterance], offsets[utterance + 1]):
            kind = 1 if speech[row] else 0
            sums[utterance, kind, 0, 0] += 1
            for d in range(values.shape[1]):
                value = np.float64(values[row, d])
                sums[utterance, kind, 1, d] += value
                sums[utterance, kind, 2, d] += value * value
