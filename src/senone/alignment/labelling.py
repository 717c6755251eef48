"""From the timed phones of an utterance to its words, and to the spans that a user should check."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, groupby, pairwise

import numpy as np

from senone.acoustic.inventory import GARBAGE_UNIT
from senone.alignment.timeline import end_to_end
from senone.labels import Doubt, DoubtKind, Interval
from senone.labels.intervals import PhoneColumns, PhoneRun, Span, aligned_interval
from senone.lexicon import GARBAGE, Word
from senone.lexicon.networks import ANY_SOUND
from senone.lexicon.numbers import SOFT_HYPHEN
from senone.runtime.arrays import Floats, Ints, Records, Seconds, offsets_of
from senone.search.word_graph import NO_PLACE
from senone.search.word_table import PAUSE_WORD, WordTable

UNKNOWN_PHONE = "spn"
_FILLERS = ("sil", UNKNOWN_PHONE)  # by unit
DOUBTFUL = 0.5
"""The probability below which a word or an utterance should be checked."""
_LEAST_WORD: Seconds = 0.01  # for one that is kept although unspoken
_LEAST_DOUBT: Seconds = 0.01


class TimedPhones:
    """The phones of the words of some utterances, as columns from which each word takes a run."""

    def __init__(
        self,
        paths: Sequence[Records],
        times: Sequence[Floats],
        table: WordTable,
        states: Sequence[Records] | None,
    ) -> None:
        """A path's phones have the boundaries `times`. With `states`, they get theirs as parts."""
        phones = end_to_end(paths)
        words = table.variant_words[phones["variant"]]
        kept = np.flatnonzero((phones["place"] != NO_PLACE) & (words != PAUSE_WORD))
        owners = np.arange(len(paths)).repeat([*map(len, paths)])[kept]
        edges, phones = np.concatenate(times), phones.take(kept)
        names = [name for way in table.variants for name in way.labels or way.phones]
        names = [UNKNOWN_PHONE if name == GARBAGE else name for name in names]
        rows = table.first_units[phones["variant"]] + phones["phone"]
        rows = np.where(phones["unit"] > GARBAGE_UNIT, rows, len(names) + phones["unit"])
        labels = np.array([*names, *_FILLERS], object)[rows].tolist()
        parts = [*chain(*map(_states, states, times))] if states else None
        self._columns = PhoneColumns(
            edges[kept + owners].tolist(),
            edges[kept + owners + 1].tolist(),
            labels,
            (phones["fit"].astype(float) / phones["frames"]).round(2).tolist(),
            [parts[n] for n in kept.tolist()] if parts else [()] * len(kept),
        )
        self._table, self._rows, self._places = table, words[kept], phones["phone"]
        self._fits = np.append(0, phones["fit"].cumsum(dtype=float)).tolist()
        self._frames = offsets_of(phones["frames"]).tolist()
        self._probabilities = phones["probability"].astype(float).round(3).tolist()
        firsts = np.flatnonzero(np.diff(phones["place"], prepend=-1) | np.diff(owners, prepend=-1))
        keys = zip(owners[firsts].tolist(), phones["place"][firsts].tolist(), strict=True)
        self._runs = dict(zip(keys, pairwise([*firsts.tolist(), len(kept)]), strict=True))

    def words(self, n: int, rows: Ints, spans: Sequence[Span], start: Seconds) -> list[Interval]:
        """All words of transcript `n`. One that its path lacks has no length and is not `spoken`.

        `rows` and `spans` have an item for each place in the transcript.
        """
        words: list[Interval] = []
        for place, (row, span) in enumerate(zip(rows.tolist(), spans, strict=True)):
            written, run = self._table.words[row], self._runs.get((n, place))
            if run is None:
                at = words[-1].end if words else start
                lost = Interval(written.label, at, at, span=span, probability=0.0, spoken=False)
                words.append(lost)
            elif written.network:
                words += self._as_read(written, span, *run)
            else:
                words.append(self._word(written.label, span, *run))
        return words

    def _word(self, label: str, span: Span, first: int, stop: int) -> Interval:
        columns, probability = self._columns, self._probabilities[first]
        start, end = columns.starts[first], columns.ends[stop - 1]
        fit = (self._fits[stop] - self._fits[first]) / (self._frames[stop] - self._frames[first])
        phones: PhoneRun | tuple[Interval, ...] = PhoneRun(columns, first, stop)
        if not all(columns.labels[first:stop]):
            phones = _merged(columns.intervals(first, stop))
        return aligned_interval(label, start, end, round(fit, 2), phones, span, False, probability)

    def _as_read(self, written: Word, span: Span, first: int, stop: int) -> list[Interval]:
        """The words of the chosen cut; or one word with its reading, whose pauses have no phone."""
        firsts = first + np.flatnonzero(self._places[first:stop] == 0)
        parts, start = [], span[0]
        for run in pairwise([*firsts.tolist(), stop]):
            label = self._table.words[self._rows[run[0]]].label
            parts.append(self._word(label, (start, start := start + len(label)), *run))
        if written.network and written.network.cut:
            return parts
        word = self._word(written.label, span, first, stop)
        reading = " ".join(part.label for part in parts).replace(f"{SOFT_HYPHEN} ", "")
        if reading in (written.label, written.label.lower(), ANY_SOUND):
            return [word]
        marked = tuple(
            replace(phone, reading=part.label.rstrip(SOFT_HYPHEN) * (n == 0))
            for part in parts
            for n, phone in enumerate(part.parts)
        )
        is_guess = bool(written.network and written.network.is_guess)
        return [replace(word, parts=marked, reading=reading, reading_is_guess=is_guess)]


def _merged(phones: Sequence[Interval]) -> tuple[Interval, ...]:
    """A phone with no label is a further sound of the letter before it."""
    merged = [phones[0]]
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
