"""How loud an utterance's speech is, and which frames hold it, whatever silence lies around it."""

from typing import NamedTuple

import numpy as np

from senone.runtime.arrays import Bools, Floats, Seconds
from senone.runtime.jit import jit

NOMINAL_LEVEL = 10 ** (-26 / 10)
"""The power of well-recorded speech: 26 dB under full scale."""

_CLICK = 0.08  # seconds: anything shorter sets no level
_ACTIVE = 10 ** (-16 / 10)  # frames down to this part of the level count towards it
_SPEECH = 10 ** (-20 / 10)  # and frames down to this part are speech
_DIGITAL_SILENCE = 10 ** (-90 / 10)
_STRETCH = 0.25  # seconds: no speech stays level for so long, but noise does


class SpeechLevel(NamedTuple):
    """What `speech_level` finds."""

    power: float
    speech: Bools


def speech_level(powers: Floats, hop: Seconds) -> SpeechLevel:
    """The mean power of the active frames, and the frames near enough to it to be speech.

    Frames join from the loudest down, until the next lies 16 dB under their mean or in steady
    noise. Pauses never join, so their length does not matter.
    """
    rising = np.sort(powers)
    peak = float(rising[-min(1 + int(_CLICK / hop), len(rising))])
    noise = _steady_noise(powers, max(2, round(_STRETCH / hop)), peak * _DIGITAL_SILENCE)
    if peak <= noise:
        # With no speech to go by, quiet noise stays quiet.
        return SpeechLevel(max(noise, NOMINAL_LEVEL), np.zeros(len(powers), bool))
    level = _active_mean(rising, peak, noise)
    return SpeechLevel(level, powers > max(level * _SPEECH, noise))


@jit
def _active_mean(rising: Floats, peak: float, noise: float) -> float:
    total, count = peak, 1
    while count < len(rising) and rising[-1 - count] > max(total / count * _ACTIVE, noise):
        total += min(rising[-1 - count], peak)
        count += 1
    return total / count


def _steady_noise(powers: Floats, stretch: int, silence: float) -> float:
    """A power just above the background, if steady noise fills much of the utterance; else 0."""
    stretches = powers[: len(powers) // stretch * stretch].reshape(-1, stretch)
    tops, bottoms = stretches.max(axis=1), stretches.min(axis=1)
    sounding = np.sort(tops[tops > silence])
    if len(sounding) == 0:
        return 0.0
    quiet = float(sounding[len(sounding) // 10])
    steady = np.count_nonzero((tops <= 2 * quiet) & (bottoms >= quiet / 8))
    return 2 * quiet if steady >= max(4, len(sounding) / 3) else 0.0
