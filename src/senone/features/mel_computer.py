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
from senone.runtime.jit import jit

_FLOORS = {"kaldi": np.finfo(np.float32).eps, "htk": 1}  # under the logarithms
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
        self._filters, self._is_power = mel_filters(analysis, rate), analysis.details.power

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
        analysis, levelled = self.extractor, np.empty(outputs.shape, np.float32)
        floors = np.full(len(outputs), _FLOORS[analysis.convention], np.float32)
        floors[-1] = max(floors[-1], analysis.energy_floor)
        outputs = np.ascontiguousarray(outputs)
        levels = np.full(len(times), levels if analysis.levelled else NOMINAL_LEVEL, float)
        _level(outputs, levels, self._is_power, self._noise, times, floors, levelled)
        return feature_vectors(analysis, levelled, self._filters.centres)

    def normalise(self, values: Floats) -> None:
        """HTK's ENORMALISE."""
        analysis = self.extractor
        if analysis.energy and analysis.energy_scale:
            energy = values[:, -1 if analysis.convention == "htk" else 0]
            under = np.minimum(energy.max() - energy, analysis.energy_range * np.log(10) / 10)
            energy[:] = 1 - analysis.energy_scale * under

    def _squared(self, outputs: Floats) -> Floats:
        return outputs[:-1] if self._is_power else outputs[:-1] ** 2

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
        unit = self._loop(pink=floor is not None)
        return np.vstack([unit[:-1] * (power if self._is_power else power**0.5), unit[-1] * power])

    def _loop(self, *, pink: bool) -> Floats:
        """The outputs of noise of power 1. It is the same for ever, as RandomState is frozen."""
        length = (_NOISE_FRAMES - 1) * self.hop + self.window
        noise = np.random.RandomState(0).standard_normal(1 << (length - 1).bit_length())
        if pink:
            hz = np.maximum(np.fft.rfftfreq(len(noise), 1 / self.rate), _NOISE_CORNER)
            noise = np.fft.irfft(np.fft.rfft(noise) / np.sqrt(hz))[:length]
            noise /= noise.std()
        return self._bank(noise[:length], _NOISE_FRAMES)


@jit
def _level(
    outputs: Floats,
    levels: Floats,
    is_power: bool,
    noise: Floats,
    times: Ints,
    floors: Floats,
    levelled: Floats,
) -> None:
    """Bring each frame's outputs to the nominal level, add the noise of its time, and floor them.

    Outputs grow with the power or with its root; the energy always with the power.
    """
    start = 0
    while start < len(times):
        # A run of frames has one gain and consecutive noise, so its loops vectorise.
        column, count = times[start] % _NOISE_FRAMES, 1
        while (
            count < min(_NOISE_FRAMES - column, len(times) - start)
            and times[start + count] == times[start] + count
            and levels[start + count] == levels[start]
        ):
            count += 1
        power = np.float32(NOMINAL_LEVEL / levels[start])
        for row in range(len(floors)):
            gain = power if is_power or row == len(floors) - 1 else np.sqrt(power)
            source, added, target = outputs[row][start:], noise[row][column:], levelled[row][start:]
            floor = floors[row]
            for n in range(count):
                target[n] = max(source[n] * gain + added[n], floor)
        start += count
