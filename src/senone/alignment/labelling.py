"""From the timed phones of an utterance to its words, and to the spans that a user should check."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise

import numpy as np

from senone.acoustic.inventory import GARBAGE_UNIT, PAUSE_UNIT
from senone.alignment.fit import MISFIT
from senone.labels import Doubt, DoubtKind, Interval
from senone.labels.intervals import Span
from senone.runtime.arrays import Floats, Records, Seconds
from senone.search.word_graph import NO_PLACE
from senone.search.word_table import WordTable

UNKNOWN_PHONE = "spn"
_LEAST_INTRUSION: Seconds = 0.25  # anything shorter is a breath or a click
_LEAST_DOUBT: Seconds = 0.01


def words_of(
    phones: Records,
    times: Floats,
    table: WordTable,
    labels: Sequence[str],
    spans: Sequence[Span],
    states: Records | None,
) -> list[Interval]:
    """`times`, (phones + 1,), are the boundaries. With `states`, phones get theirs as parts."""
    columns = (
        phones[name].tolist() for name in ("place", "unit", "variant", "phone", "fit", "frames")
    )
    parts = [()] * len(phones) if states is None else _states(states, times)
    rows = zip(*columns, times[:-1].tolist(), times[1:].tolist(), parts, strict=True)
    words = []
    for place, group in groupby(rows, lambda row: row[0]):
        if place == NO_PLACE:
            continue
        intervals, total, count = [], 0.0, 0
        for _, unit, variant, phone, fit, frames, start, end, phone_states in group:
            total, count = total + fit, count + frames
            way = table.variants[variant]
            name = (way.labels or way.phones)[phone] if unit > GARBAGE_UNIT else _FILLERS[unit]
            intervals.append(
                Interval(name, start, end, round(fit / frames, 2), phone_states, is_phone=True)
            )
        score = round(total / count, 2)
        words.append(
            Interval(
                labels[place],
                intervals[0].start,
                intervals[-1].end,
                score,
                _merged(intervals),
                spans[place],
            )
        )
    return words


def _merged(phones: list[Interval]) -> tuple[Interval, ...]:
    """A phone with no label is a further sound of the letter before it."""
    merged = phones[:1]
    for phone in phones[1:]:
        if phone.label:
            merged.append(phone)
        else:
            last = merged[-1]
            share = (phone.end - phone.start) / (phone.end - last.start)
            score = round((1 - share) * (last.score or 0) + share * (phone.score or 0), 2)
            merged[-1] = replace(last, end=phone.end, score=score, parts=last.parts + phone.parts)
    return tuple(merged)


_FILLERS = {PAUSE_UNIT: "sil", GARBAGE_UNIT: UNKNOWN_PHONE}


def _states(states: Records, times: Floats) -> list[tuple[Interval, ...]]:
    """Each phone's states, stretched with the phone to its final boundaries."""
    firsts, frames = np.flatnonzero(states["opens"]), np.append(0, np.cumsum(states["frames"]))
    edges = np.interp(frames, np.append(frames[firsts], frames[-1]), times).tolist()
    fits = (states["fit"] / states["frames"]).astype(float).round(2).tolist()
    names = [str(state + 1) for state in states["state"].tolist()]
    intervals = list(map(Interval, names, edges[:-1], edges[1:], fits))
    bounds = [*firsts.tolist(), len(states)]
    return [tuple(intervals[first:stop]) for first, stop in pairwise(bounds)]


def doubts_of(phones: Records, times: Floats, labels: Sequence[str]) -> Iterator[Doubt]:
    """Speech that the text lacks, text that was not spoken, and words that fit badly; in order."""
    places, spoken = phones["place"], np.flatnonzero(phones["place"] != NO_PLACE)
    losses = -np.bincount(places[spoken], phones["fit"][spoken], len(labels))
    intruding = (phones["unit"] == GARBAGE_UNIT) & (places == NO_PLACE)
    # Gap n lies between the phones `edges[n]` and `edges[n + 1]`.
    edges, passed = np.r_[-1, spoken, len(phones)], np.r_[-1, places[spoken], len(labels)]
    intrusions = np.diff(np.append(0, np.cumsum(intruding * np.diff(times)))[np.maximum(edges, 0)])
    is_poor = np.append(losses[places[spoken]] > MISFIT, False) & (np.diff(passed) > 0)
    for gap in np.flatnonzero((np.diff(passed) > 1) | (intrusions > _LEAST_INTRUSION) | is_poor):
        first, stop = edges[gap] + 1, edges[gap + 1]
        omitted, kind = labels[passed[gap] + 1 : passed[gap + 1]], DoubtKind.NOT_SPOKEN
        if is_intruded := intrusions[gap] > _LEAST_INTRUSION:
            first, last = first + np.flatnonzero(intruding[first:stop])[[0, -1]]
            stop = last + 1
            kind = DoubtKind.REPLACED if omitted else DoubtKind.NOT_IN_TEXT
        if is_intruded or omitted:
            start = min(times[first], times[-1] - _LEAST_DOUBT)
            yield Doubt.of(kind, start, max(times[stop], start + _LEAST_DOUBT), omitted)
        if is_poor[gap]:
            first, last = np.flatnonzero(places == passed[gap + 1])[[0, -1]]
            yield Doubt.of(
                DoubtKind.POOR_FIT, times[first], times[last + 1], [labels[passed[gap + 1]]]
            )
