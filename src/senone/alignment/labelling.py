"""From the timed phones of an utterance to its words, and to the spans that a user should check."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from senone.acoustic.inventory import GARBAGE_UNIT, PAUSE_UNIT
from senone.labels import Doubt, DoubtKind, Interval
from senone.labels.intervals import Span
from senone.lexicon import GARBAGE, Word
from senone.lexicon.networks import ANY_SOUND
from senone.lexicon.numbers import SOFT_HYPHEN
from senone.runtime.arrays import Floats, Ints, Records, Seconds
from senone.search.word_graph import NO_PLACE
from senone.search.word_table import PAUSE_WORD, WordTable

UNKNOWN_PHONE = "spn"
DOUBTFUL = 0.5
"""The probability below which a word or an utterance should be checked."""
_LEAST_WORD: Seconds = 0.01  # for one that is kept although unspoken
_LEAST_DOUBT: Seconds = 0.01


class _Phone(NamedTuple):
    """A row of `timeline.STATE`, with its times and states."""

    place: int
    probability: float
    unit: int
    variant: int
    phone: int
    fit: float
    frames: int
    start: Seconds
    end: Seconds
    states: tuple[Interval, ...]


def words_of(
    phones: Records,
    times: Floats,
    table: WordTable,
    rows: Ints,
    spans: Sequence[Span],
    states: Records | None,
) -> list[Interval]:
    """All words of the transcript. One that the path lacks has no length and is not `spoken`.

    `times`, (phones + 1,), are the boundaries. `rows` and `spans` have an item for each place in
    the transcript. With `states`, phones get theirs as parts.
    """
    columns = (phones[name].tolist() for name in _Phone._fields[:-3])
    parts = [()] * len(phones) if states is None else _states(states, times)
    timed = zip(*columns, times[:-1].tolist(), times[1:].tolist(), parts, strict=True)
    path = map(_Phone._make, timed)
    by_place = {place: [*group] for place, group in groupby(path, lambda phone: phone.place)}
    words: list[Interval] = []
    for place, (row, span) in enumerate(zip(rows.tolist(), spans, strict=True)):
        written = table.words[row]
        if place not in by_place:
            at = words[-1].end if words else float(times[0])
            words.append(Interval(written.label, at, at, span=span, probability=0.0, spoken=False))
        elif written.network:
            words += _as_read(written, span, by_place[place], table)
        else:
            words.append(_word(written.label, span, by_place[place], table))
    return words


def _word(label: str, span: Span, phones: Sequence[_Phone], table: WordTable) -> Interval:
    intervals, total, count = [], 0.0, 0
    for _, _, unit, variant, phone, fit, frames, start, end, states in phones:
        total, count = total + fit, count + frames
        way = table.variants[variant]
        name = (way.labels or way.phones)[phone] if unit > GARBAGE_UNIT else _FILLERS[unit]
        name = UNKNOWN_PHONE if name == GARBAGE else name
        intervals.append(Interval(name, start, end, round(fit / frames, 2), states, is_phone=True))
    timing = intervals[0].start, intervals[-1].end, round(total / count, 2)
    return Interval(
        label, *timing, _merged(intervals), span, False, round(phones[0].probability, 3)
    )


def _as_read(
    written: Word, span: Span, phones: Sequence[_Phone], table: WordTable
) -> list[Interval]:
    """The words of the chosen cut; or one word with its reading, whose pauses have no phone."""
    phones = [phone for phone in phones if table.variant_words[phone.variant] != PAUSE_WORD]
    firsts = [n for n, phone in enumerate(phones) if phone.phone == 0]
    parts, start = [], span[0]
    for first, stop in pairwise([*firsts, len(phones)]):
        label = table.words[table.variant_words[phones[first].variant]].label
        parts.append(_word(label, (start, start := start + len(label)), phones[first:stop], table))
    if written.network and written.network.cut:
        return parts
    reading = " ".join(part.label for part in parts).replace(f"{SOFT_HYPHEN} ", "")
    if reading in (written.label, written.label.lower(), ANY_SOUND):
        return [_word(written.label, span, phones, table)]
    marked = tuple(
        replace(phone, reading=part.label.rstrip(SOFT_HYPHEN) * (n == 0))
        for part in parts
        for n, phone in enumerate(part.parts)
    )
    word = _word(written.label, span, phones, table)
    is_guess = bool(written.network and written.network.is_guess)
    return [replace(word, parts=marked, reading=reading, reading_is_guess=is_guess)]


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


def with_lengths(
    words: Sequence[Interval], phones: Sequence[Sequence[str]], start: Seconds, end: Seconds
) -> list[Interval]:
    """Unspoken words and their `phones` share the gap in which they lie, from `start` to `end`.

    If it is too short, the spoken words beside it give up to a quarter of their length.
    """
    words = list(words)
    for spoken, run in groupby(range(len(words)), [word.spoken for word in words].__getitem__):
        if spoken:
            continue
        first, stop = (places := list(run))[0], places[-1] + 1
        low = words[first - 1].end if first else start
        high = words[stop].start if stop < len(words) else end
        lack = _LEAST_WORD * len(places) - (high - low)
        if lack > 0 and first:
            low -= min(lack, (low - words[first - 1].start) / 4)
            words[first - 1] = _stretched(words[first - 1], words[first - 1].start, low)
        if lack > 0 and stop < len(words):
            high += min(lack, (words[stop].end - high) / 4)
            words[stop] = _stretched(words[stop], high, words[stop].end)
        edges = np.linspace(low, high, len(places) + 1).tolist()
        for n, span in zip(places, pairwise(edges), strict=True):
            parts = tuple(Interval(p, k, k + 1, is_phone=True) for k, p in enumerate(phones[n]))
            words[n] = _stretched(replace(words[n], start=0, end=len(parts), parts=parts), *span)
    return words


def _stretched(whole: Interval, start: Seconds, end: Seconds) -> Interval:
    old = whole.start, whole.end

    def moved(part: Interval) -> Interval:
        low, high = np.interp([part.start, part.end], old, [start, end]).tolist()
        return replace(part, start=low, end=high, parts=tuple(map(moved, part.parts)))

    return moved(whole)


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
    """Speech that the text lacks, text that was not spoken, and doubtful words; in order."""
    places, spoken = phones["place"], np.flatnonzero(phones["place"] != NO_PLACE)
    is_doubted = phones["probability"] < DOUBTFUL
    if len(spoken) and not is_doubted.any() and len(np.unique(places[spoken])) == len(labels):
        return
    intruding = is_doubted & (places == NO_PLACE)
    # Gap n lies between the phones `edges[n]` and `edges[n + 1]`.
    edges, passed = np.r_[-1, spoken, len(phones)], np.r_[-1, places[spoken], len(labels)]
    intrusions = np.diff(np.append(0, np.cumsum(intruding))[np.maximum(edges, 0)])
    is_poor = np.append(is_doubted[spoken], False) & (np.diff(passed) > 0)
    for gap in np.flatnonzero((np.diff(passed) > 1) | (intrusions > 0) | is_poor):
        first, stop = edges[gap] + 1, edges[gap + 1]
        omitted, kind = labels[passed[gap] + 1 : passed[gap + 1]], DoubtKind.NOT_SPOKEN
        if is_intruded := intrusions[gap] > 0:
            is_filler = intruding[first:stop] & (phones["unit"][first:stop] == GARBAGE_UNIT)
            marked = is_filler if is_filler.any() else intruding[first:stop]
            first, last = first + np.flatnonzero(marked)[[0, -1]]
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
