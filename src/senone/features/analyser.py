"""An analysis at one sampling rate, in two halves: what each frame gives alone, then the rest."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from senone.features.analysis import Analysis, Fbank, Mfcc, Plp, margins, parts_of
from senone.features.cepstra import feature_vectors, normalise_energies
from senone.features.level import NOMINAL_LEVEL, speech_level
from senone.features.spectrum import FULL_SCALE, FilterBank
from senone.runtime.arrays import Bools, Floats
from senone.runtime.parallel import run_shards

_BLOCK = 4096  # frames
_NOISE_FRAMES = 251
_NOISE_CORNER = 200.0  # Hz: room noise falls off above it
_SPEECH_BAND = (150.0, 3800.0)  # Hz: above hum, and the same in telephone audio


class _Stream:
    """One of the analyses that lie side by side."""

    def __init__(self, analysis: Mfcc | Fbank | Plp, rate: int) -> None:
        self.analysis = analysis
        self.bank = bank = FilterBank(analysis, rate)
        samples = _room_noise((_NOISE_FRAMES - 1) * bank.hop + bank.window, rate)
        noise = bank(samples, _NOISE_FRAMES)
        # Outputs grow with the power or with its root; the energy always with the power.
        self._exponents = np.ones((len(noise), 1), np.float32)
        self._exponents[:-1] = 1 if analysis.details.power else 0.5
        self._band = _speech_band(bank.filters.centres, analysis.preemphasis, rate)
        self._band /= self.powers(noise).mean()
        floor = NOMINAL_LEVEL * 10 ** (-(analysis.noise_floor or 0) / 10)
        if analysis.noise_floor is None:
            floor = (analysis.dither / FULL_SCALE) ** 2
            noise = bank(np.random.RandomState(0).standard_normal(len(samples)), _NOISE_FRAMES)
        self._noise = np.tile(noise * floor**self._exponents, _BLOCK // _NOISE_FRAMES + 2)

    def powers(self, outputs: Floats) -> Floats:
        """(frames,): about the mean square of the samples, judged from the band of speech."""
        return self._band @ (outputs[:-1] if self.analysis.details.power else outputs[:-1] ** 2)

    def vectors(self, outputs: Floats, level: float, phase: int) -> Floats:
        """(dimensions, frames) of a block, which starts `phase` frames into the noise."""
        if self.analysis.noise_floor is not None:
            outputs = outputs * (NOMINAL_LEVEL / level) ** self._exponents
            outputs += self._noise[:, phase : phase + outputs.shape[1]]
        elif self.analysis.dither:
            outputs = outputs + self._noise[:, phase : phase + outputs.shape[1]]
        if self.analysis.energy_floor:
            outputs = np.vstack([outputs[:-1], outputs[-1].clip(self.analysis.energy_floor)])
        return feature_vectors(self.analysis, outputs, self.bank.filters.centres)


class Analyser:
    """Computes an analysis. Long audio can go through `filter` piece by piece."""

    def __init__(self, analysis: Analysis, rate: int) -> None:
        self._streams = [_Stream(part, rate) for part in parts_of(analysis)]
        self.analysis, self.rate, self.dimensions = analysis, rate, analysis.dimensions
        self.window = max(stream.bank.window for stream in self._streams)
        self.hop = self._streams[0].bank.hop
        self._margins = margins(analysis, rate)

    def padded(self, samples: Floats) -> Floats:
        """With the margins that centred frames reach into."""
        is_needed = any(self._margins) and len(samples)
        return np.pad(samples, self._margins, "symmetric") if is_needed else samples

    def filter(self, samples: Floats) -> list[Floats]:
        """Each stream's filter outputs, (filters + 1, frames), for all whole windows."""
        frames = max(0, (len(samples) - self.window) // self.hop + 1)
        banks = (stream.bank for stream in self._streams)
        return [bank(samples[(self.window - bank.window) // 2 :], frames) for bank in banks]

    def finish(self, pieces: Sequence[list[Floats]]) -> tuple[Floats, Bools]:
        """An utterance's vectors and speech mask, from what `filter` gave for its pieces."""
        powers = np.concatenate([self.powers(piece) for piece in pieces])
        level, speech = speech_level(powers, self.hop / self.rate)
        # Tied to the loudest frame of speech, the noise meets it alike after any lead-in.
        anchor = int((powers * speech).argmax())
        values = np.empty((len(powers), self.dimensions), np.float32)
        blocks, start = [], 0
        for piece in pieces:
            for first in range(0, piece[0].shape[1], _BLOCK):
                blocks.append((start + first, [each[:, first : first + _BLOCK] for each in piece]))
            start += piece[0].shape[1]
        run_shards(lambda b: self.fill(b[1], level, b[0] - anchor, values[b[0] :]), blocks)
        normalise_energies(self.analysis, values)
        return values, speech

    def powers(self, outputs: list[Floats]) -> Floats:
        """(frames,): how loud each frame of `filter` is, for `speech_level`."""
        return self._streams[0].powers(outputs[0])

    def fill(self, outputs: list[Floats], level: float, phase: int, values: Floats) -> None:
        """Write the vectors of up to 4,096 frames of `filter` to the first rows of `values`."""
        column = 0
        for stream, own in zip(self._streams, outputs, strict=True):
            vectors = stream.vectors(own, level, phase % _NOISE_FRAMES).T
            values[: len(vectors), column : column + vectors.shape[1]] = vectors
            column += vectors.shape[1]


analyser_for = lru_cache(maxsize=32)(Analyser)


def _room_noise(length: int, rate: int) -> Floats:
    """Pink noise of power 1. It is the same for ever: NumPy has frozen RandomState's numbers."""
    size = 1 << (length - 1).bit_length()
    spectrum = np.fft.rfft(np.random.RandomState(0).standard_normal(size))
    spectrum /= np.sqrt(np.maximum(np.fft.rfftfreq(size, 1 / rate), _NOISE_CORNER))
    noise = np.fft.irfft(spectrum)[:length]
    return noise / noise.std()


def _speech_band(centres: Floats, preemphasis: float, rate: int) -> Floats:
    """(filters,): weights that undo pre-emphasis inside the band, and are 0 outside it."""
    inside = (centres >= _SPEECH_BAND[0]) & (centres <= _SPEECH_BAND[1])
    gains = np.abs(1 - preemphasis * np.exp(2j * np.pi * centres / rate)) ** 2
    return ((inside if inside.any() else 1) / gains).astype(np.float32)
