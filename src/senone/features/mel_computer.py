"""Computing MFCC, FBANK and PLP: filter outputs, then level and noise floor, then cepstra."""

from functools import cached_property

import numpy as np

from senone.features.analyser import BLOCK
from senone.features.analysis import Fbank, Mfcc, Plp
from senone.features.cepstra import feature_vectors
from senone.features.extractor import FeatureComputer, computer_for
from senone.features.mel import mel_filters
from senone.features.spectrum import FULL_SCALE, FilterBank
from senone.features.vad import NOMINAL_LEVEL
from senone.features.vad_network import band_weights
from senone.runtime.arrays import Floats

_NOISE_FRAMES = 251  # in the loop; a prime
_NOISE_CORNER = 200.0  # Hz: room noise falls off above it
_SPEECH_BAND = (150.0, 3800.0)  # Hz: above hum, and the same in telephone audio


@computer_for.register(Mfcc | Fbank | Plp)
class MelComputer(FeatureComputer):
    """Its outputs are those of the mel filters, and last the energy of the frame."""

    extractor: Mfcc | Fbank | Plp

    def __init__(self, analysis: Mfcc | Fbank | Plp, rate: int) -> None:
        super().__init__(analysis, rate)
        self.needs_whole_utterance = bool(analysis.energy and analysis.energy_scale)
        self._filters = mel_filters(analysis, rate)
        # Outputs grow with the power or with its root; the energy always with the power.
        self._exponents = np.ones((len(self._filters.centres) + 1, 1), np.float32)
        self._exponents[:-1] = 1 if analysis.details.power else 0.5

    def outputs(self, samples: Floats, start: int, count: int) -> Floats:
        return self._bank(samples[start : start + count * self.hop + self.window], count)

    def powers(self, outputs: Floats) -> Floats:
        """(frames,): about the mean square of the samples, judged from the band of speech."""
        return self._band @ self._squared(outputs)

    def bands(self, outputs: Floats) -> Floats:
        return self._squared(outputs).T @ self._band_weights

    def vectors(self, outputs: Floats, level: float, first: int) -> Floats:
        analysis, phase = self.extractor, first % _NOISE_FRAMES
        if analysis.noise_floor is not None:
            outputs = outputs * (NOMINAL_LEVEL / level) ** self._exponents
            outputs += self._noise[:, phase : phase + outputs.shape[1]]
        elif analysis.dither:
            outputs = outputs + self._noise[:, phase : phase + outputs.shape[1]]
        if analysis.energy_floor:
            outputs = np.vstack([outputs[:-1], outputs[-1].clip(analysis.energy_floor)])
        return feature_vectors(analysis, outputs, self._filters.centres)

    def normalise(self, values: Floats) -> None:
        """HTK's ENORMALISE."""
        analysis = self.extractor
        if analysis.energy and analysis.energy_scale:
            energy = values[:, -1 if analysis.convention == "htk" else 0]
            under = np.minimum(energy.max() - energy, analysis.energy_range * np.log(10) / 10)
            energy[:] = 1 - analysis.energy_scale * under

    def _squared(self, outputs: Floats) -> Floats:
        return outputs[:-1] if self.extractor.details.power else outputs[:-1] ** 2

    @cached_property
    def _bank(self) -> FilterBank:
        return FilterBank(self.extractor, self.rate, self._filters.weights)

    @cached_property
    def _band(self) -> Floats:
        """(filters,): weights that undo pre-emphasis inside the band, and are 0 outside it."""
        centres, preemphasis = self._filters.centres, self.extractor.preemphasis
        inside = (centres >= _SPEECH_BAND[0]) & (centres <= _SPEECH_BAND[1])
        gains = np.abs(1 - preemphasis * np.exp(2j * np.pi * centres / self.rate)) ** 2
        band = ((inside if inside.any() else 1) / gains).astype(np.float32)
        return band / (band @ self._squared(self._loop(pink=True))).mean()

    @cached_property
    def _band_weights(self) -> Floats:
        """(filters, bands), which also undo the filters' gains and pre-emphasis."""
        gains = self._squared(self._loop(pink=False)).mean(axis=1, keepdims=True)
        return band_weights(self._filters.centres) / gains

    @cached_property
    def _noise(self) -> Floats:
        """The outputs of the noise floor or of the dither, for a block from any phase on."""
        floor = self.extractor.noise_floor
        power = (self.extractor.dither / FULL_SCALE) ** 2
        power = power if floor is None else NOMINAL_LEVEL * 10 ** (-floor / 10)
        loop = self._loop(pink=floor is not None) * power**self._exponents
        return np.tile(loop, BLOCK // _NOISE_FRAMES + 2)

    def _loop(self, *, pink: bool) -> Floats:
        """The outputs of noise of power 1. It is the same for ever, as RandomState is frozen."""
        length = (_NOISE_FRAMES - 1) * self.hop + self.window
        noise = np.random.RandomState(0).standard_normal(1 << (length - 1).bit_length())
        if pink:
            hz = np.maximum(np.fft.rfftfreq(len(noise), 1 / self.rate), _NOISE_CORNER)
            noise = np.fft.irfft(np.fft.rfft(noise) / np.sqrt(hz))[:length]
            noise /= noise.std()
        return self._bank(noise[:length], _NOISE_FRAMES)
