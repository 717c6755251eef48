"""Energy-based voice activity detection (VAD), and the active speech level of an utterance."""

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
# A burst stays near its peak for nearly all of the time that it is not far under it.
_NEAR, _FAR_UNDER, _LEVEL_SHARE = 10 ** (-2.5 / 10), 10 ** (-10 / 10), 0.9
_EDGE = 3  # overlapping frames, whose windows reach into a burst
_MOST_LEVELS = 4  # of the bursts in one utterance
# What counts as speech beside them: seconds and syllables that are well above the background.
_MIN_SPEECH, _SYLLABLES, _CLEAR = 0.5, 3, 10 ** (15 / 10)


class SpeechLevel(NamedTuple):
    """The mean power of the speech, and which frames hold it."""

    power: float
    speech: Bools


def energy_vad(powers: Floats, hop: Seconds) -> SpeechLevel:
    """The mean power of the active frames, and the frames near enough to it to be speech.

    Frames join from the loudest down, until the next lies 16 dB under their mean or in steady
    noise. Pauses never join, so their length does not matter. Nor does a beep or a burst of noise,
    if there is more speech beside it, which is far quieter.
    """
    with_bursts, peak = _level(powers, hop)
    bursts = np.zeros(len(powers), bool)
    for _ in range(_MOST_LEVELS):
        if not _mark_bursts(powers, peak, int(_CLICK / hop), bursts) or bursts.all():
            break
        rest, burst_peak = powers[~bursts], peak
        (level, speech), peak = _level(rest, hop)
        if peak < burst_peak * _FAR_UNDER and _outweighs(rest, speech, level, bursts, hop):
            with_bursts.speech[bursts], with_bursts.speech[~bursts] = False, speech
            return SpeechLevel(level, with_bursts.speech)
    return with_bursts


def _outweighs(rest: Floats, speech: Bools, level: float, bursts: Bools, hop: Seconds) -> bool:
    """Whether the `rest` is the speech. A held or clipped vowel looks like a burst too."""
    is_clear = speech & (rest > _CLEAR * float(np.quantile(rest, 0.1)))
    is_loud = is_clear & (rest > level / 2)
    syllables = np.count_nonzero(is_loud[1:] & ~is_loud[:-1])
    return bool(syllables >= _SYLLABLES and is_clear.sum() >= max(bursts.sum(), _MIN_SPEECH / hop))


def _level(powers: Floats, hop: Seconds) -> tuple[SpeechLevel, float]:
    """As if there were no bursts; and the power of the loudest sound that is no click."""
    rising = np.sort(powers)
    peak = float(rising[-min(1 + int(_CLICK / hop), len(rising))])
    noise = _steady_noise(powers, max(2, round(_STRETCH / hop)), peak * _DIGITAL_SILENCE)
    if peak <= noise:
        # With no speech to go by, quiet noise stays quiet.
        return SpeechLevel(max(noise, NOMINAL_LEVEL), np.zeros(len(powers), bool)), peak
    level = _active_mean(rising, peak, noise)
    return SpeechLevel(level, powers > max(level * _SPEECH, noise)), peak


@jit
def _active_mean(rising: Floats, peak: float, noise: float) -> float:
    total, count = peak, 1
    while count < len(rising) and rising[-1 - count] > max(total / count * _ACTIVE, noise):
        total += min(rising[-1 - count], peak)
        count += 1
    return total / count


@jit
def _mark_bursts(powers: Floats, peak: float, least: int, bursts: Bools) -> bool:
    """Mark each run of `least` frames or more that stays near the `peak` from start to end."""
    start, near, has_marked = 0, 0, False
    for stop in range(len(powers) + 1):
        if stop < len(powers) and not bursts[stop] and powers[stop] > peak * _FAR_UNDER:
            near += powers[stop] > peak * _NEAR
            continue
        if near >= max(least, _LEVEL_SHARE * (stop - start - 2)):
            has_marked = True
            for frame in range(max(start - _EDGE, 0), min(stop + _EDGE, len(powers))):
                bursts[frame] = True
        start, near = stop + 1, 0
    return has_marked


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
