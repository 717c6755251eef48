"""Voice activity detection (VAD): which frames are speech, and the active level of that speech."""

from typing import NamedTuple

import numpy as np

from senone.runtime.arrays import Bools, Floats, Ints, Seconds, offsets_of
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
    """`speech_levels` of one utterance."""
    levels, speech = speech_levels(powers, probability, hop, np.array([0, len(powers)]))
    return SpeechLevel(float(levels[0]), speech)


def speech_levels(
    powers: Floats, probability: Floats, hop: Seconds, offsets: Ints
) -> tuple[Floats, Bools]:
    """Each utterance's mean power in active frames of speech, and the frames of speech near that.

    Where the detector is sure of no frame, its best guess stands. Frames join from the loudest
    down, until the next lies 16 dB under their mean, much as in ITU-T P.56.
    """
    starts, lengths, powers = offsets[:-1], np.diff(offsets), np.asarray(powers, np.float32)
    highs = np.maximum.reduceat(probability, starts).clip(_POSSIBLE, _SURE)
    speech = _runs_reaching(probability, highs, offsets) & (powers > 0)
    counts = np.add.reduceat(speech, starts, dtype=np.int64)
    # Positive floats sort as their bits do, so one sort puts each utterance's in order.
    keys = (np.arange(len(starts)) << 32).repeat(counts) + powers[speech].view(np.uint32)
    rising = np.sort(keys).astype(np.uint32).view(np.float32)
    # With no speech to go by, quiet noise stays quiet.
    levels = np.maximum(np.add.reduceat(powers, starts, dtype=float) / lengths, NOMINAL_LEVEL)
    _active_means(rising, offsets_of(counts), 1 + int(_CLICK / hop), levels)
    return levels, speech & (powers > (levels * _SPEECH).repeat(lengths))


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


def _runs_reaching(probability: Floats, high: Floats | float, offsets: Ints | None = None) -> Bools:
    """Of one utterance, or of several that each have their `high`."""
    marks = np.zeros(len(probability), bool)
    offsets = np.array([0, len(marks)]) if offsets is None else offsets
    _mark_runs(probability, offsets, np.array(high, float, ndmin=1), marks)
    return marks


@jit
def _mark_runs(probability: Floats, offsets: Ints, highs: Floats, marks: Bools) -> None:
    """Mark each run of frames that reaches its utterance's high, and stays above a part of it."""
    for utterance in range(len(highs)):
        start, high, is_reached = offsets[utterance], highs[utterance], False
        for frame in range(start, offsets[utterance + 1]):
            if probability[frame] <= high * _HYSTERESIS:
                start, is_reached = frame + 1, False
            elif is_reached or probability[frame] >= high:
                while start <= frame:
                    marks[start], start, is_reached = True, start + 1, True


@jit
def _active_means(rising: Floats, offsets: Ints, click: int, levels: Floats) -> None:
    """Set the level of each utterance that has some sorted powers of speech."""
    for utterance in range(len(levels)):
        start, stop = offsets[utterance], offsets[utterance + 1]
        if start < stop:
            usual = rising[start + (stop - start) * 9 // 10]
            total = peak = min(rising[max(stop - click, start)], _CREST * usual)
            count = 1
            while count < stop - start and rising[stop - 1 - count] > total / count * _ACTIVE:
                total += min(rising[stop - 1 - count], peak)
                count += 1
            levels[utterance] = total / count
