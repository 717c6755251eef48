"""New times for the cues of subtitles whose text has been aligned."""

from bisect import bisect_left
from itertools import compress, pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from senone.labels import Alignment
from senone.labels.subtitles import Subtitles, Times
from senone.runtime.arrays import Floats, Records, Seconds
from senone.runtime.errors import SenoneError
from senone.runtime.progress import log

_LINGER: Seconds = 2.0  # the longest that a cue stays after its last word
_SHORTEST: Seconds = 0.01  # the resolution of ASS
_AGREEMENT: Seconds = 0.3
_CERTAIN = 0.99  # the probability of all its words from which the sound overrules a good hint
_HEARD = 0.2  # the sum of its words' probabilities, under which their times say nothing
_NEIGHBOURS = 5  # cues on each side, whose median shift is the local one
_FAR: Seconds = 2.0  # from the shifts on both sides of a cut: the cue belongs to neither

_SPEECH = np.dtype(
    [
        ("start", "f8"),
        ("end", "f8"),
        ("late", "f8"),  # the start, if its first two words have slipped across a pause
        ("least", "f8"),  # the least probability of its words
        ("right", "f8"),  # their sum
    ]
)


def retimed(subtitles: Subtitles, alignment: Alignment) -> list[Times]:
    """The start and end of each cue.

    A cue starts with its first word, and keeps its length where that leaves room for the next.
    The old times are a hint: a cue whose words are in doubt moves as its neighbours do.
    """
    if alignment.transcript != subtitles.transcript:
        raise SenoneError("the subtitles have changed since they were aligned; align them again")
    old = np.array([caption[:2] for caption in subtitles.captions])
    old[:, 1] = old.max(1)
    goes_back = old[1:, 0] < old[:-1, 0]  # Such a cue goes on from the one before it.
    old[1:] += np.cumsum(goes_back * (old[:-1, 1] - old[1:, 0]))[:, None]
    old += 1e-7 * np.arange(old.size).reshape(-1, 2)  # Equal times keep their order.
    speech = _speech(subtitles, alignment)
    is_heard = speech["right"] > _HEARD
    if lost := sum(map(bool, compress(subtitles.spoken, ~is_heard))):
        log.warning(f"{alignment.id}: the words of {lost} of the cues were not heard")
    rate = _rate(old[is_heard, 0], speech["start"][is_heard])

    new = np.empty_like(old)
    new[is_heard] = _placed(speech[is_heard], rate * old[is_heard], alignment.end)
    new[~is_heard] = _moved(old[~is_heard], old[is_heard], new[is_heard], rate, alignment.end)
    return [(start, max(end, start + _SHORTEST)) for start, end in _in_turn(new, old).tolist()]


def _speech(subtitles: Subtitles, alignment: Alignment) -> Records:
    """A `_SPEECH` for each cue, which is NaN if none of its words is spoken."""
    words, rows = alignment.all_words, np.full(len(subtitles.spoken), np.nan, _SPEECH)
    starts, offset = [word.span[0] for word in words if word.span], 0
    for n, text in enumerate(subtitles.spoken):
        inside = words[bisect_left(starts, offset) : bisect_left(starts, offset + len(text))]
        offset += len(text) + bool(text)
        if spoken := [word for word in inside if word.spoken]:
            pauses = sum(after.start - before.end for before, after in pairwise(spoken[:3]))
            chances = [word.probability or 0 for word in inside]
            start, end = spoken[0].start, spoken[-1].end
            rows[n] = start, end, start + pauses, min(chances), sum(chances)
    return rows


def _placed(speech: Records, old: Floats, duration: Seconds) -> Floats:
    """(cues, 2): the new times of cues that are heard. `old` are already scaled by the drift."""
    starts, ends, shifts = speech["start"], speech["end"], speech["start"] - old[:, 0]
    lingering = np.clip(starts + old[:, 1] - old[:, 0], ends, ends + _LINGER)
    by_sound = np.column_stack([starts, lingering.clip(max=duration)])
    if len(shifts) <= _NEIGHBOURS:
        return _in_turn(by_sound, old)

    # Where the audio has been cut, the two sides differ, and a cue goes with the nearer.
    padded = np.pad(shifts, _NEIGHBOURS, "reflect")
    medians = np.median(sliding_window_view(padded, _NEIGHBOURS), axis=1)
    before, after = medians[: len(shifts)], medians[_NEIGHBOURS + 1 :]
    local = np.where(np.abs(shifts - before) < np.abs(shifts - after), before, after)
    hints, errors = old + local[:, None], np.abs(shifts - local)
    has_hint = (np.abs(before - after) < _AGREEMENT) | (errors < _FAR)
    # Times that scatter around the speech, or are all alike, are no better than any alignment.
    has_hint &= np.median(errors) < _AGREEMENT / 3

    is_astray = (errors > _AGREEMENT) | (ends > hints[:, 1] + _AGREEMENT)
    has_slipped = (errors > _AGREEMENT) & (np.abs(speech["late"] - hints[:, 0]) < _AGREEMENT)
    is_elsewhere = (speech["right"] > 3) & ((starts > hints[:, 1]) | (ends < hints[:, 0]))
    is_sure = is_elsewhere | ((speech["least"] > _CERTAIN) & ~has_slipped)
    takes_hint = has_hint & is_astray & ~is_sure
    return _in_turn(np.where(takes_hint[:, None], hints.clip(0, duration), by_sound), old)


def _in_turn(new: Floats, old: Floats) -> Floats:
    """Cues keep their order, and those that did not overlap still do not."""
    starts, ends = np.maximum.accumulate(new[:, 0]), new[:, 1].copy()
    follows = old[1:, 0] >= old[:-1, 1]
    ends[:-1][follows] = np.minimum(ends[:-1], starts[1:])[follows]
    return np.column_stack([starts, ends])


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
