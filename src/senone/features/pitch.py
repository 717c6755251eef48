"""Pitch as a feature extractor: Kaldi's processed features, to stand beside cepstra."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from senone.features.analyser import analyser_for
from senone.features.analysis import Fbank
from senone.features.extractor import Batch, FeatureComputer, FeatureExtractor, computer_for
from senone.features.pitch_tracker import PitchTracker, Search, Track, moving_means
from senone.features.steps import add_slopes
from senone.runtime.arrays import Floats, Ints, Seconds, expand_ranges
from senone.runtime.settings import check_choice, check_range, saved_as

PitchFeature = Literal["voicing", "normalised", "delta", "log", "hertz", "probability"]

_PIECE = 6000  # frames that are tracked at once, which bounds the memory
_SETTLING: Seconds = 1.0  # after which a track no longer depends on where it began
_NOISE = np.random.RandomState(0).standard_normal(251).astype(np.float32)  # frozen for ever


@saved_as("pitch", FeatureExtractor)
@dataclass(frozen=True, kw_only=True)
class Pitch:
    """Kaldi's pitch features (Ghahremani et al., 2014). Join them to cepstra with `Streams`.

    Parameters
    ----------
    features
        The columns, in order: `voicing` is the warped NCCF, `normalised` the log pitch less its
        moving mean, and `delta` its slope, all in Kaldi's scales. `log` and `hertz` are the pitch
        itself, and `probability` is that of voicing.
    min_f0, max_f0
        The range of the search, in Hz.

    Examples
    --------
    >>> tone = np.sin(2 * np.pi * 220 * np.arange(16000) / 16000)
    >>> Pitch(features=("hertz", "probability")).extract(tone, 16000)[50].round()
    array([220.,   1.], dtype=float32)
    """

    features: tuple[PitchFeature, ...] = ("voicing", "normalised", "delta")
    min_f0: float = 50.0
    max_f0: float = 400.0
    soft_min_f0: float = 10.0
    """The NCCF counts less by this over the pitch, so that a multiple of the period loses."""
    resolution: float = 0.005
    """The relative step between two pitches of the search."""
    penalty: float = 0.1
    """The cost of a change of log pitch between frames, over its square."""
    ballast: float = 7000.0
    """The higher, the less say soft frames have."""
    level_reach: Seconds | None = 2.0
    """Softness is judged against the power this many seconds to each side, so that a loud speaker
    does not flatten a soft one's track. Unset it to get Kaldi's numbers."""
    mean_left: Seconds = 0.75
    """How many seconds back the mean of `normalised` reaches."""
    mean_right: Seconds = 0.75
    """How many seconds ahead. A stream sees only 0.1."""
    dither: float = 0.005
    """The deviation of noise on `delta`, which hides the steps of the search from the Gaussians."""
    window: Seconds = 0.025
    """The length of a frame in seconds."""
    hop: Seconds = 0.01
    """The frame shift in seconds."""
    centred: bool = False
    """Centre each frame on its hop, as for MFCCs."""

    levelled = True
    lookahead = 0.1

    def __post_init__(self) -> None:
        check_range("the number of pitch features", len(self.features), 1, 6)
        for name in self.features:
            check_choice("pitch feature", name, get_args(PitchFeature))
        check_range("min_f0 (in Hz)", self.min_f0, 20, 1000)
        check_range("max_f0 (in Hz, above min_f0)", self.max_f0, self.min_f0 + 1, 1400)
        check_range("soft_min_f0 (in Hz, up to min_f0)", self.soft_min_f0, 0, self.min_f0)
        check_range("resolution", self.resolution, 0.001, 0.1)
        check_range("penalty", self.penalty, 1e-4, 100)
        check_range("ballast", self.ballast, 0, 1e6)
        for setting in ("level_reach", "mean_left", "mean_right"):
            check_range(f"{setting} (in seconds)", getattr(self, setting), 0, 10)
        check_range("dither", self.dither, 0, 1)
        check_range("window (in seconds)", self.window, 0.01, 0.1)
        check_range("hop (in seconds)", self.hop, 0.001, 0.05)

    @property
    def dimensions(self) -> int:
        """The length of a frame's vector."""
        return len(self.features)

    @property
    def context(self) -> Seconds:
        """The audio on each side that a frame depends on."""
        return max(self.mean_left, self.mean_right) + max(_SETTLING, self.level_reach or 0)

    def extract(self, samples: Floats, rate: int) -> Floats:
        """(frames, dimensions) of one utterance's mono samples."""
        return analyser_for(self, rate).analyse(samples)[0]


@computer_for.register(Pitch)
class PitchComputer(FeatureComputer):
    """Its outputs are the features, but for the dither; then, if it feeds the VAD, mel filters'."""

    extractor: Pitch

    def __init__(self, pitch: Pitch, rate: int) -> None:
        super().__init__(pitch, rate)
        search = Search(*(float(getattr(pitch, name)) for name in Search._fields))
        self._tracker = PitchTracker(search, rate, self.window, self.hop, centred=pitch.centred)
        self._mel = computer_for(Fbank(window=pitch.window, hop=pitch.hop), rate)

    def outputs(self, samples: Floats, start: int, count: int) -> Floats:
        return self.batch_outputs(Batch(samples, *np.array([[0], [len(samples)], [count]])), start)

    def batch_outputs(self, batch: Batch, start: int) -> Floats:
        rows = [self._features(batch, start)]
        rows += [self._mel.batch_outputs(batch, start)] if self.feeds_vad else []
        return np.vstack(rows, dtype=np.float32)

    def powers(self, outputs: Floats) -> Floats:
        return self._mel.powers(outputs[self.extractor.dimensions :])

    def bands(self, outputs: Floats) -> Floats:
        return self._mel.bands(outputs[self.extractor.dimensions :])

    def _features(self, batch: Batch, start: int) -> Floats:
        """(dimensions, frames). Each utterance is tracked in pieces, with context on both sides."""
        pitch, hop = self.extractor, self.hop
        owners, numbers = expand_ranges(0 * batch.counts, -(-batch.counts // _PIECE))
        if not len(owners):
            return np.zeros((pitch.dimensions, 0), np.float32)
        lengths = np.minimum(_PIECE, batch.counts[owners] - numbers * _PIECE)
        firsts = batch.begins[owners] + start + numbers * _PIECE * hop
        begins = np.maximum(batch.begins[owners], firsts - self.context)
        ends = np.minimum(batch.ends[owners], firsts + lengths * hop + self.context)
        leads, starts = np.divmod(firsts - begins, hop)
        pieces = Batch(
            batch.samples, begins, ends, (ends - begins - starts - self.window) // hop + 1
        )
        reach = None if pitch.level_reach is None else self._frames(pitch.level_reach)
        track = self._tracker(pieces, starts, reach)
        wanted = expand_ranges(track.offsets[:-1] + leads, track.offsets[:-1] + leads + lengths)[1]
        return np.stack([self._feature(track, name)[wanted] for name in pitch.features])

    def vectors(self, outputs: Floats, levels: Floats, times: Ints) -> Floats:
        pitch, noise = self.extractor, _NOISE[times % len(_NOISE)]
        scales = [10 * pitch.dither * (name == "delta") for name in pitch.features]
        return super().vectors(outputs, levels, times) + np.outer(np.array(scales, "f4"), noise)

    def _feature(self, track: Track, name: PitchFeature) -> Floats:
        """The paper's processing, with Kaldi's scales."""
        if name == "voicing":
            return 2 * ((1.0001 - track.nccf.clip(-1, 1)) ** 0.15 - 1)
        if name == "probability":
            return _voicing_probability(track.nccf)
        logs = np.log(track.f0)
        if name == "normalised":
            left, right = map(self._frames, (self.extractor.mean_left, self.extractor.mean_right))
            weights = _voicing_probability(track.nccf)
            return 2 * (logs - moving_means(logs, weights, track.offsets, left, right))
        if name == "delta":
            add_slopes(logs, track.offsets, 1, 2, slopes := np.zeros_like(logs))
            return 10 * slopes
        return logs if name == "log" else track.f0

    def _frames(self, seconds: Seconds) -> int:
        return round(seconds / self.extractor.hop)


def _voicing_probability(nccf: Floats) -> Floats:
    """The paper's fit to the log odds of voicing in the Keele corpus."""
    n = np.abs(nccf).clip(0, 1)
    odds = 4.8 * n - 5.2 - 2 * np.exp(-10 * n)
    odds += 5.4 * np.exp(7.5 * (n - 1)) + 4.2 * np.exp(20 * (n - 1))
    return 1 / (1 + np.exp(-odds))
