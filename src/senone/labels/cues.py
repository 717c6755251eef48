"""Cutting aligned text into the cues of subtitles, which can be read at a glance."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple

from senone.labels.intervals import VOICE_TAG, Alignment, Interval, Sentence, Span
from senone.runtime.arrays import Seconds

_LINE = 42  # columns
_LONGEST: Seconds = 7.0
_SHORTEST: Seconds = 0.5  # where there is room
_PAUSE: Seconds = 0.5  # always ends a cue of text that has no punctuation
_LONG_PAUSE: Seconds = 2.0  # ends any cue
_UNSPOKEN: Seconds = 2.0  # the most that such a cue lasts
_CLAUSE = re.compile("[,;:.?!…—–()，、；：。？！،؛؟।॥]|--")
_OPENING = re.compile(r"(?<=\s)(?:[«‹¿¡(\[]\s)?\S*\Z|[「『（(“‘《〈¿¡]*\Z")


class Piece(NamedTuple):
    """A word with the punctuation, notes and white space that go with it."""

    text: str
    word: Interval
    ends_clause: bool


class Cue(NamedTuple):
    """What is shown at one time."""

    start: Seconds
    end: Seconds
    lines: Sequence[Sequence[Piece]]


def pieces_of(text: str, span: Span, words: Sequence[Interval]) -> list[Piece]:
    """`text` within `span`, cut between its `words`."""
    spans = [word.span for word in words if word.span]
    gaps = [(end, start) for (_, end), (start, _) in pairwise(spans)]
    openings = (_OPENING.search(text, max(end, start - 20), start) for end, start in gaps)
    edges = [span[0], *(opening.start() for opening in openings if opening), span[1]]
    clauses = [*(bool(_CLAUSE.search(text, end - 1, start)) for end, start in gaps), True]
    return list(map(Piece, (text[start:end] for start, end in pairwise(edges)), words, clauses))


def cheapest_cuts(
    cut_costs: Sequence[float], part_costs: Callable[[int], Iterable[float]]
) -> list[int]:
    """The edges, from 0 to n, of the cheapest division of n items (Knuth and Plass, 1981).

    `cut_costs[k]` is that of a cut after item k. `part_costs(k)` gives the costs of the parts that
    start with item k, from that of one item up to the longest that is allowed.
    """
    best = [(0.0, 0)] + [(float("inf"), 0)] * len(cut_costs)
    for first in range(len(cut_costs)):
        for stop, cost in enumerate(part_costs(first), first + 1):
            best[stop] = min(best[stop], (best[first][0] + cost + cut_costs[stop - 1], first))
    edges = [len(cut_costs)]
    while edges[-1]:
        edges.append(best[edges[-1]][1])
    return edges[::-1]


def cues_of(alignments: Iterable[Alignment]) -> list[Cue]:
    """All the text of one recording, in order of time. No cue joins two sentences."""
    cues = []
    for alignment in map(_with_text, alignments):
        own: list[Cue] = []
        text = VOICE_TAG.sub(lambda tag: " " * len(tag[0]), alignment.transcript)
        for sentence, words in alignment.words_by_sentence():
            span = sentence.span or (0, 0)
            words = words or (replace(sentence, spoken=False),)
            if text[slice(*span)].strip():
                own += _cues(pieces_of(text, span, words))
        cues += _with_time_for_all(own, alignment.start, alignment.end)
    cues.sort(key=lambda cue: cue.start)
    limits = [*(cue.start for cue in cues[1:]), max((cue.end for cue in cues), default=0)]
    return [
        cue._replace(end=max(cue.end, min(cue.start + _SHORTEST, limit), cue.start + 0.001))
        for cue, limit in zip(cues, limits, strict=False)
    ]


def _with_text(alignment: Alignment) -> Alignment:
    """Recognised words have no transcript, so they are their own, and one sentence."""
    if alignment.sentences or not alignment.words:
        return alignment
    ends = accumulate(len(word.label) + 1 for word in alignment.words)
    words = tuple(
        replace(word, span=(end - len(word.label) - 1, end - 1))
        for word, end in zip(alignment.words, ends, strict=True)
    )
    text = alignment.text
    whole = Sentence(text, words[0].start, words[-1].end, span=(0, len(text)))
    return replace(alignment, words=words, unspoken=(), transcript=text, sentences=(whole,))


def _width(text: str) -> int:
    """In columns: none for a combining mark, and two for a Han character."""
    if (text := re.sub(r"\s+", " ", text)).isascii():
        return len(text)
    visible = (c for c in text if unicodedata.category(c) not in ("Mn", "Me", "Cf"))
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in visible)


def _cues(pieces: Sequence[Piece]) -> Iterator[Cue]:
    """Those of a sentence. A break costs least after a clause, and next least in a pause."""
    words, count = [piece.word for piece in pieces], len(pieces)
    columns = [0, *accumulate(_width(piece.text) for piece in pieces)]
    pauses = [*(after.start - before.end for before, after in pairwise(words)), 0.0]
    long_pause = _LONG_PAUSE if any(piece.ends_clause for piece in pieces[:-1]) else _PAUSE
    long_pause = _LONG_PAUSE if _CLAUSE.search(pieces[-1].text) else long_pause
    costs = [
        (0.2 if piece.ends_clause else 1.5) * (1 - 0.5 * min(pause / _PAUSE, 1))
        + 5 * (piece.text[-1:] in "-'’\xa0\u202f" and not piece.ends_clause)
        for piece, pause in zip(pieces, pauses, strict=True)
    ]

    def width(first: int, stop: int) -> int:
        return columns[stop] - columns[first] - pieces[stop - 1].text[-1:].isspace()

    line_ends, stop = [], 0  # of the longest line that starts with each piece
    for first in range(count + 1):
        while stop < count and (stop <= first or width(first, stop + 1) <= _LINE):
            stop += 1
        line_ends.append(stop)

    def cue_costs(first: int) -> Iterator[float]:
        for last in range(first, line_ends[line_ends[first]]):
            seconds = words[last].end - words[first].start
            if last > first and (seconds > _LONGEST or pauses[last - 1] >= long_pause):
                return
            # Cues of like lengths are best, and one that only flashes is bad.
            yield 0.1 * (width(first, last + 1) / (2 * _LINE)) ** 2 + 0.5 * max(1 - seconds, 0)

    for first, stop in pairwise(cheapest_cuts(costs, cue_costs)):
        fitting = (n for n in range(first + 1, line_ends[first] + 1) if line_ends[n] >= stop)
        middle = stop
        if line_ends[first] < stop:
            middle = min(
                fitting, key=lambda n: abs(width(first, n) - width(n, stop)) / 20 + costs[n - 1]
            )
        timed = [word for word in words[first:stop] if word.end > word.start] or [words[first]]
        lines = [*filter(None, (pieces[first:middle], pieces[middle:stop]))]
        yield Cue(timed[0].start, timed[-1].end, lines)


def _with_time_for_all(cues: list[Cue], start: Seconds, end: Seconds) -> list[Cue]:
    """Cues of unspoken text share the end of the pause in which they lie."""
    for is_timed, run in groupby(range(len(cues)), [c.end > c.start for c in cues].__getitem__):
        if not is_timed:
            first, stop = (numbers := list(run))[0], numbers[-1] + 1
            low = cues[first - 1].end if first else start
            high = cues[stop].start if stop < len(cues) else end
            step = min(max(high - low, 0) / len(numbers), _UNSPOKEN)
            for n in numbers:
                begin = high - (stop - n) * step
                cues[n] = cues[n]._replace(start=begin, end=begin + step)
    return cues
