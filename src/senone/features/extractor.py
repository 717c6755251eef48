"""The interface of feature extractors, and how any of them is run at one sampling rate.

`extract` is called from several threads, on a minute at a time of a long file and on a few frames
at a time of a stream. VAD runs on the same windows, and works best at a hop of up to 30 ms.
"""

from functools import singledispatch
from typing import NamedTuple, Protocol

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from senone.features.vad_network import BANDS, band_weights
from senone.runtime.arrays import Floats, Ints, Seconds
from senone.runtime.errors import SenoneError
from senone.runtime.settings import check_range


class FeatureExtractor(Protocol):
    """Samples to frames. Any frozen dataclass with these four members is a feature extractor.

    It may also have `context`, the seconds of audio beside its window that a frame depends on (0);
    `lookahead`, the seconds of that which a stream waits for (0);
    `centred`, to have the audio mirrored so that frame t is centred at (t + ½) · hop (False); and
    `levelled`, if its vectors do not change with the gain of the recording (False).

    Examples
    --------
    >>> from dataclasses import dataclass
    >>> from senone.features import FeatureExtractor, FrontEnd, saved_as
    >>> @saved_as("log_energy", FeatureExtractor)
    ... @dataclass(frozen=True)
    ... class LogEnergy:
    ...     dimensions, hop, window = 1, 0.02, 0.02
    ...
    ...     def extract(self, samples, rate):
    ...         size = int(self.hop * rate)
    ...         frames = samples[: len(samples) // size * size].reshape(-1, size)
    ...         return np.log(frames.var(axis=1, keepdims=True) + 1e-10)
    >>> FrontEnd(LogEnergy(), rate=16000).hop
    0.02
    """

    @property
    def dimensions(self) -> int:
        """The length of a frame's vector."""

    @property
    def hop(self) -> Seconds:
        """The frame shift. It is rounded down to whole samples."""

    @property
    def window(self) -> Seconds:
        """The frame length. It is rounded down to whole samples."""

    def extract(self, samples: Floats, rate: int) -> Floats:
        """(frames, dimensions): a vector for each whole window of mono samples in [-1, 1]."""


def frame_samples(extractor: FeatureExtractor, rate: int) -> tuple[int, int]:
    """The window and the hop in whole samples, rounded down as Kaldi and HTK do."""
    return int(extractor.window * rate + 1e-6), int(extractor.hop * rate + 1e-6)


class Batch(NamedTuple):
    """Utterances in one array, so that short ones share the cost of each call."""

    samples: Floats
    begins: Ints
    """(utterances,): the first sample of each. A computer is given multiples of its hop."""
    ends: Ints
    counts: Ints
    """(utterances,): the number of frames of each."""


class FeatureComputer:
    """An extractor at one sampling rate, in two passes.

    `outputs` sees some of the samples, and `vectors` knows the speech level of the utterance. Here
    the first does all the work; the mel analyses leave the filter outputs to the second.
    """

    needs_whole_utterance = False
    """Whether `normalise` does anything, which rules out streams."""
    feeds_vad = False
    """Whether `powers` and `bands` are asked for, as of the first of several extractors."""

    def __init__(self, extractor: FeatureExtractor, rate: int) -> None:
        context = getattr(extractor, "context", 0)
        check_range("window (in seconds)", extractor.window, 1 / rate, 0.5)
        check_range("hop (in seconds)", extractor.hop, 1 / rate, 0.25)
        check_range("context (in seconds)", context, 0, 60)
        self.extractor, self.rate = extractor, rate
        self.window, self.hop = frame_samples(extractor, rate)
        self.context = -(-round(context * rate) // self.hop) * self.hop
        """In samples, and a whole number of hops."""
        self.lookahead = round(getattr(extractor, "lookahead", 0) * rate)

    def outputs(self, samples: Floats, start: int, count: int) -> Floats:
        """(rows, count) of the frames from the sample `start` on. Other samples are context."""
        if not count:
            return np.zeros((self.extractor.dimensions + (BANDS + 1) * self.feeds_vad, 0), "f4")
        values = self._extracted(samples, start, count)
        if not self.feeds_vad:
            return values.astype(np.float32)
        windows = sliding_window_view(samples[start:], self.window)[:: self.hop][:count]
        windows = windows - windows.mean(axis=1, keepdims=True)
        spectra = np.abs(np.fft.rfft(windows * np.hamming(self.window).astype(np.float32))) ** 2
        bands = spectra @ band_weights(np.fft.rfftfreq(self.window, 1 / self.rate))
        return np.vstack([values, bands.T, windows.var(axis=1)], dtype=np.float32)

    def batch_outputs(self, batch: Batch, start: int) -> Floats:
        """The `outputs` of the utterances side by side, each from its own sample `start` on."""
        spans = zip(batch.begins.tolist(), batch.ends.tolist(), batch.counts.tolist(), strict=True)
        return np.hstack([self.outputs(batch.samples[a:b], start, count) for a, b, count in spans])

    def _extracted(self, samples: Floats, start: int, count: int) -> Floats:
        """(dimensions, count): the extractor's rows of `outputs`."""
        dimensions, stop = self.extractor.dimensions, start + (count - 1) * self.hop + self.window
        lead = min(start, self.context) // self.hop
        samples = samples[start - lead * self.hop : stop + self.context]
        windows = sliding_window_view(samples, self.window)[:: self.hop]
        values = np.asarray(self.extractor.extract(samples, self.rate), np.float32)
        if values.shape != (len(windows), dimensions) or not np.isfinite(values).all():
            raise SenoneError(
                f"{type(self.extractor).__name__} must give {len(windows)} frames of {dimensions} "
                f"finite numbers for {len(samples)} samples; it gave the shape {values.shape}"
            )
        return values[lead : lead + count].T

    def powers(self, outputs: Floats) -> Floats:
        """(frames,): the mean square of each frame's samples, for the VAD."""
        return outputs[-1]

    def bands(self, outputs: Floats) -> Floats:
        """(frames, bands): the powers that the VAD's network takes."""
        return outputs[-1 - BANDS : -1].T

    def vectors(self, outputs: Floats, levels: Floats, times: Ints) -> Floats:
        """(dimensions, frames), given each frame's speech level and its number in the utterance."""
        return outputs[: self.extractor.dimensions]

    def normalise(self, values: Floats) -> None:
        """Finish the (frames, dimensions) of a whole utterance, in place."""


@singledispatch
def computer_for(extractor: FeatureExtractor, rate: int) -> FeatureComputer:
    """The computer of an extractor. A SenoneError says why it does not fit the rate."""
    return FeatureComputer(extractor, rate)
