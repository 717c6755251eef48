"""Voice activity detection (VAD): which frames are speech, and the active level of that speech."""

from typing import NamedTuple

import numpy as np

from senone.runtime.arrays import Bools, Floats, Ints, Seconds
from senone.runtime.jit import jit

NOMINAL_LEVEL = 10 ** (-26 / 10)
"""The power of well-recorded speech: 26 dB under full scale."""

# Probabilities of speech.
_SURE = 0.9  # for the level, which one loud error would spoil
_LIKELY = 0.5  # for words, of which none may be lost
_POSSIBLE = 0.1  # an utterance that never reaches it has no speech
_HYSTERESIS = 0.2  # speech goes on down to this part of the probability that it has reached

_NEAR: Seconds = 0.5
_CLICK: Seconds = 0.08  # anything shorter sets no level
_CREST = 10 ** (10 / 10)  # nor does anything so far above nine tenths of the speech
_ACTIVE = 10 ** (-16 / 10)  # frames down to this part of the level count towards it
_SPEECH = 10 ** (-20 / 10)  # and frames down to this part are marked


class SpeechLevel(NamedTuple):
    """The mean power of the speech, and which frames hold it."""

    power: float
    speech: Bools


def speech_level(powers: Floats, probability: Floats, hop: Seconds) -> SpeechLevel:
    """The mean power of the active frames of speech, and the frames of speech that are near it.

    Where the detector is sure of no frame, its best guess stands. Frames join from the loudest
    down, until the next lies 16 dB under their mean, much as in ITU-T P.56.
    """
    speech = _runs_reaching(probability, min(max(probability.max(), _POSSIBLE), _SURE))
    rising = np.sort(powers[speech])
    if not len(rising) or not rising[-1]:
        # With no speech to go by, quiet noise stays quiet.
        return SpeechLevel(max(float(powers.mean()), NOMINAL_LEVEL), np.zeros(len(powers), bool))
    rising = rising[rising.searchsorted(0, "right") :]
    peak = rising[-min(1 + int(_CLICK / hop), len(rising))]
    level = _active_mean(rising, float(min(peak, _CREST * rising[len(rising) * 9 // 10])))
    return SpeechLevel(level, speech & (powers > level * _SPEECH))


def likely_speech(probability: Floats) -> Bools:
    """(frames,): runs that are likely to be speech somewhere, with their faint edges."""
    return _runs_reaching(probability, _LIKELY)


def near_speech(
    probability: Floats, frames: Ints, hop: Seconds, slack: Floats | float = 0
) -> Bools:
    """For each of `frames`: whether likely speech is within half a second, and `slack` seconds."""
    reach = np.rint((_NEAR + slack) / hop)
    # A tightly cut word is too short to be told from a note of music.
    high = _LIKELY if len(probability) * hop > 2 * _NEAR else _POSSIBLE
    speech = np.flatnonzero(_runs_reaching(probability, high))
    return speech.searchsorted(frames - reach) < speech.searchsorted(frames + reach, "right")


def _runs_reaching(probability: Floats, high: float) -> Bools:
    marks = np.zeros(len(probability), bool)
    _mark_runs(probability, float(high) * _HYSTERESIS, float(high), marks)
    return marks


@jit
def _mark_runs(probability: Floats, low: float, high: float, marks: Bools) -> None:
    """Mark each run of frames above `low` that reaches `high`."""
    start, is_reached = 0, False
    for frame in range(len(probability)):
        if probability[frame] <= low:
            start, is_reached = frame + 1, False
        elif is_reached or probability[frame] >= high:
            marks[start : frame + 1] = True
            start, is_reached = frame + 1, True


@jit
def _active_mean(rising: Floats, peak: float) -> float:
    total, count = peak, 1
    while count < len(rising) and rising[-1 - count] > total / count * _ACTIVE:
        total += min(rising[-1 - count], peak)
        count += 1
    return total / count
