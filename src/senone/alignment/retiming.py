"""New times for the cues of subtitles whose text has been aligned."""

from bisect import bisect_left
from itertools import compress, pairwise

import numpy as np

from senone.alignment.labelling import DOUBTFUL
from senone.labels import Alignment
from senone.labels.subtitles import Subtitles, Times
from senone.runtime.arrays import Floats, Seconds
from senone.runtime.errors import SenoneError
from senone.runtime.progress import log

_LINGER: Seconds = 2.0  # the longest that a cue stays after its last word
_SHORTEST: Seconds = 0.01  # the resolution of ASS
_AGREEMENT: Seconds = 0.3
_CERTAIN = 0.9  # the probability from which the sound overrules the old times
_NEIGHBOURS = 3  # sure cues on each side, whose shift is the local one


def retimed(subtitles: Subtitles, alignment: Alignment) -> list[Times]:
    """The start and end of each cue.

    A cue starts with its first word, and keeps its length where that leaves room for the next.
    The old times are a hint: a cue whose words are in doubt moves as its neighbours do.
    """
    if alignment.transcript != subtitles.transcript:
        raise SenoneError("the subtitles have changed since they were aligned; align them again")
    old = np.array([caption[:2] for caption in subtitles.captions])
    old[:, 1] = old.max(1)
    old += 1e-7 * np.arange(old.size).reshape(-1, 2)  # Equal times keep their order.
    speech, late_starts, probabilities = _speech(subtitles, alignment)
    is_sure = probabilities > DOUBTFUL
    if not is_sure.any():
        is_sure = np.isfinite(speech[:, 0])
    rate = _rate(old[is_sure, 0], speech[is_sure, 0])

    # Where the sure cues on both sides have moved alike, one that has not is astray.
    shifts, sure = speech[:, 0] - rate * old[:, 0], np.flatnonzero(is_sure)
    is_placed = is_sure.copy()
    for n in np.flatnonzero(np.isfinite(shifts)).tolist():
        k = bisect_left(sure, n)
        before, after = sure[max(k - _NEIGHBOURS, 0) : k], sure[k + is_sure[n] :][:_NEIGHBOURS]
        if len(before) and len(after):
            local = np.median(shifts[before]), np.median(shifts[after])
            is_hinted = abs(local[0] - local[1]) < _AGREEMENT and len(before) + len(after) > 3
            is_astray = is_hinted and abs(shifts[n] - np.mean(local)) > _AGREEMENT
            has_slipped = abs(late_starts[n] - rate * old[n, 0] - np.mean(local)) < _AGREEMENT
            is_placed[n] = not is_astray or (probabilities[n] > _CERTAIN and not has_slipped)
        else:
            is_placed[n] = True

    if lost := sum(bool(text) for text in compress(subtitles.spoken, np.isnan(shifts))):
        log.warning(f"{alignment.id}: the words of {lost} of the cues were not heard")
    new, placed = speech.copy(), np.flatnonzero(is_placed)
    kept = np.minimum(speech[:, 0] + rate * (old[:, 1] - old[:, 0]), speech[:, 1] + _LINGER)
    new[:, 1] = np.maximum(speech[:, 1], kept)
    new[placed, 1] = np.minimum(new[placed, 1], np.r_[new[placed[1:], 0], alignment.end])
    new[~is_placed] = _moved(old[~is_placed], old[placed], new[placed], rate, alignment.end)
    # Cues that did not overlap still do not.
    follows = old[1:, 0] >= old[:-1, 1]
    new[:-1, 1] = np.where(follows, np.minimum(new[:-1, 1], new[1:, 0]), new[:-1, 1])
    return [(start, max(end, start + _SHORTEST)) for start, end in new.tolist()]


def _speech(subtitles: Subtitles, alignment: Alignment) -> tuple[Floats, Floats, Floats]:
    """Of each cue: the (cues, 2) span of its words, or NaN; a later start; and its probability.

    A short word may slip across a pause. The later start is that with the first two words moved up
    to the third.
    """
    words, rows = alignment.all_words, np.full((len(subtitles.spoken), 4), np.nan)
    starts, offset = [word.span[0] for word in words if word.span], 0
    for n, text in enumerate(subtitles.spoken):
        inside = words[bisect_left(starts, offset) : bisect_left(starts, offset + len(text))]
        offset += len(text) + bool(text)
        if spoken := [word for word in inside if word.spoken]:
            pauses = sum(after.start - before.end for before, after in pairwise(spoken[:3]))
            probability = min(word.probability or 0 for word in inside[:2])
            rows[n] = spoken[0].start, spoken[-1].end, spoken[0].start + pauses, probability
    return rows[:, :2], rows[:, 2], rows[:, 3]


def _rate(old: Floats, new: Floats) -> float:
    """New seconds to an old one: the median slope between cues, which no cut disturbs."""
    lag = max(min(len(old) // 4, 20), 1)
    rate = np.median((new[lag:] - new[:-lag]) / (old[lag:] - old[:-lag])) if len(old) > 3 else 1
    return float(rate) if 0.5 < rate < 2 else 1.0


def _moved(cues: Floats, old: Floats, new: Floats, rate: float, duration: Seconds) -> Floats:
    """`cues` move with the nearer of those that went from `old` to `new`; all are (cues, 2).

    Where the sound has been cut, they are squeezed into what is left.
    """
    if not len(old) or not len(cues):
        return cues.clip(0, duration)
    order = np.argsort(old, axis=None, kind="stable")
    knots, times = old.ravel()[order], np.maximum.accumulate(new.ravel()[order])
    first = min(knots[0] - times[0] / rate, cues.min())
    last = max(knots[-1] + (duration - times[-1]) / rate, cues.max())
    knots, times = np.r_[first, knots, last], np.r_[0, times, duration]
    after = np.searchsorted(knots, cues).clip(1, len(knots) - 1)
    early = times[after - 1] + rate * (cues - knots[after - 1])
    late = times[after] - rate * (knots[after] - cues)
    middles = cues.mean(1, keepdims=True)
    nearer = np.where(middles - knots[after - 1] < knots[after] - middles, early, late)
    return np.where(late > early, nearer, np.interp(cues, knots, times))
