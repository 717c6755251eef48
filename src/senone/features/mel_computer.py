"""Computing MFCC, FBANK and PLP: filter outputs, then level and noise floor, then cepstra."""

from functools import cached_property

import numpy as np

from senone.features.analysis import Fbank, Mfcc, Plp
from senone.features.cepstra import feature_vectors
from senone.features.extractor import Batch, FeatureComputer, computer_for
from senone.features.mel import mel_filters
from senone.features.products import product
from senone.features.spectrum import FULL_SCALE, FilterBank
from senone.features.vad import NOMINAL_LEVEL
from senone.features.vad_network import band_weights
from senone.runtime.arrays import Floats, Ints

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

    def outputs(self, samples: Floats, start: int, count: int) -> Floats:
        return self._bank(samples[start : start + count * self.hop + self.window], count)

    def batch_outputs(self, batch: Batch, start: int) -> Floats:
        """The few frames that lie across two utterances are computed too, and dropped."""
        firsts = batch.begins // self.hop
        stops = firsts + batch.counts
        outputs = self.outputs(batch.samples, start, stops.max())
        runs = map(slice, firsts.tolist(), stops.tolist())
        return np.concatenate([outputs[:, run] for run in runs], axis=1)

    def powers(self, outputs: Floats) -> Floats:
        """(frames,): about the mean square of the samples, judged from the band of speech."""
        return product(self._band[None], self._squared(outputs))[0]

    def bands(self, outputs: Floats) -> Floats:
        return product(self._band_weights.T, self._squared(outputs)).T

    def vectors(self, outputs: Floats, levels: Floats, times: Ints) -> Floats:
        analysis = self.extractor
        if analysis.noise_floor is not None:
            outputs = self._amplified(outputs, (NOMINAL_LEVEL / levels).astype(np.float32))
        if analysis.noise_floor is not None or analysis.dither:
            outputs = outputs + self._noise.take(times % _NOISE_FRAMES, axis=1)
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

    def _amplified(self, outputs: Floats, gains: Floats | float) -> Floats:
        """Outputs grow with the power or with its root; the energy always with the power."""
        if self.extractor.details.power:
            return outputs * gains
        return np.vstack([outputs[:-1] * gains**0.5, outputs[-1] * gains])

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
        """The outputs of the noise floor or of the dither, which repeat."""
        floor = self.extractor.noise_floor
        power = (self.extractor.dither / FULL_SCALE) ** 2
        power = power if floor is None else NOMINAL_LEVEL * 10 ** (-floor / 10)
        return self._amplified(self._loop(pink=floor is not None), power)

    def _loop(self, *, pink: bool) -> Floats:
        """The outputs of noise of power 1. It is the same for ever, as RandomState is frozen."""
        length = (_NOISE_FRAMES - 1) * self.hop + self.window
        noise = np.random.RandomState(0).standard_normal(1 << (length - 1).bit_length())
        if pink:
            hz = np.maximum(np.fft.rfftfreq(len(noise), 1 / self.rate), _NOISE_CORNER)
            noise = np.fft.irfft(np.fft.rfft(noise) / np.sqrt(hz))[:length]
            noise /= noise.std()
        return self._bank(noise[:length], _NOISE_FRAMES)
