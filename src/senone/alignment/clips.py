"""Choosing clips of aligned speech to train a synthesiser on, and telling the doubtful ones."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from senone.alignment.labelling import UNKNOWN_PHONE
from senone.corpus.speaker_labels import read_labels, unread_labels, without_speaker_labels
from senone.corpus.spelling import without_notes
from senone.labels import Alignment, Doubt, DoubtKind, Interval
from senone.labels.cues import cheapest_cuts, pieces_of
from senone.labels.intervals import Span
from senone.runtime.arrays import Seconds
from senone.runtime.errors import SenoneError

LENGTHS: tuple[Seconds, Seconds] = (1.0, 15.0)
"""The least and the greatest, by default."""

_MARGIN: Seconds = 0.15  # of the pause on each side
_LEAST_PAUSE: Seconds = 0.05  # to cut in
_LONG_PAUSE: Seconds = 2.0  # which no clip holds
_STRAY: Seconds = 1.0  # a pause that is suspect beside a sentence's first or last word
_NEAR: Seconds = 0.3  # to speech that the text lacks
_AFTER_SENTENCE, _AFTER_CLAUSE, _IN_CLAUSE = -2, 1, 4  # the costs of a cut in a pause
_SURE = 0.8  # the least probability of each word
_OUTLIER = 4.0  # deviations by which a word's fit lies below the median
_ENOUGH_WORDS = 50  # to tell that


class Clip(NamedTuple):
    """A stretch of a recording, and what is said in it."""

    start: Seconds
    end: Seconds
    text: str
    """As written."""
    spoken: str
    """With numbers and the like in words, as they were read, and without notes."""
    speaker: str
    reasons: tuple[str, ...]
    """Why it is doubtful; empty if it is not."""


class _Word(NamedTuple):
    """A spoken word, with its punctuation and the unspoken words that its sentence has there."""

    span: Span
    word: Interval
    unspoken: tuple[Interval, ...]
    speaker: str
    cut_cost: float
    """Of a cut in a pause after it."""


def check_lengths(lengths: tuple[Seconds, Seconds]) -> None:
    """Refuse a least and a greatest length that no clip can have."""
    if not 0 <= lengths[0] < lengths[1]:
        raise SenoneError("the least length of a clip must be 0 or more, and below the greatest")


def clips_of(alignment: Alignment, lengths: tuple[Seconds, Seconds] = LENGTHS) -> list[Clip]:
    """Divide aligned speech into clips: one a sentence, where the lengths and pauses allow.

    Parameters
    ----------
    lengths
        The least and the greatest. Shorter sentences join a neighbour of the same speaker, and
        longer ones are cut in a pause, after a clause if possible.

    Returns
    -------
    list of Clip
        Every spoken word is in one of them.

    Examples
    --------
    >>> alignment = model.align("talk.wav")
    >>> [clip.text for clip in clips_of(alignment)] == [alignment.transcript]
    True
    """
    check_lengths(lengths)
    text, (shortest, longest) = alignment.transcript, lengths
    if not (words := [*_words(alignment)]):
        return []
    edges = [
        alignment.start,
        *(t for w in words for t in (w.word.start, w.word.end)),
        alignment.end,
    ]
    pauses = [after - before for before, after in zip(edges[::2], edges[1::2], strict=True)]
    shares = [1, *[0.5] * (len(words) - 1), 1]
    margins = [min(share * pause, _MARGIN) for share, pause in zip(shares, pauses, strict=True)]
    starts = [word.word.start - margin for word, margin in zip(words, margins, strict=False)]
    ends = [word.word.end + margin for word, margin in zip(words, margins[1:], strict=True)]
    kinds = DoubtKind.NOT_IN_TEXT, DoubtKind.REPLACED
    insertions = [doubt for doubt in alignment.doubts if doubt.kind in kinds]

    # No clip goes on over another speaker, a long pause, or a sentence that is not spoken.
    must_cut = [
        before.speaker != after.speaker
        or pause > _LONG_PAUSE
        or (pause >= _LEAST_PAUSE and bool(text[before.span[1] : after.span[0]].strip()))
        for (before, after), pause in zip(pairwise(words), pauses[1:], strict=False)
    ]
    costs = [
        word.cut_cost + (20 if pause < _LEAST_PAUSE else 1 - min(pause, 0.5))
        for word, pause in zip(words, pauses[1:], strict=True)
    ]

    def clip_costs(first: int) -> Iterator[float]:
        for last in range(first, len(words)):
            seconds = ends[last] - starts[first]
            if last > first and (seconds > longest or must_cut[last - 1]):
                return
            yield 10 * (seconds < shortest) + 0.3 * (seconds / longest) ** 2

    # Such a word may have slipped into a breath, and its true sound into the next word.
    strays = {
        n: f"a long pause after: {before.word.label}"
        for n, (before, after) in enumerate(pairwise(words), 1)
        if pauses[n] > _STRAY
        and before.cut_cost == _IN_CLAUSE
        and _AFTER_SENTENCE in (after.cut_cost, words[n - 2].cut_cost)
    }

    def reasons(first: int, stop: int) -> Iterator[str]:
        start, end = starts[first], ends[stop - 1]
        yield from (doubt.label for doubt in _near(insertions, start, end))
        yield from _faults(words[first:stop], least_fit)
        yield from (strays[n] for n in range(first, stop + 1) if n in strays)
        for place, edge in ((first, "starts"), (stop, "ends")):
            if 0 < place < len(words) and pauses[place] < _LEAST_PAUSE:
                yield f"{edge} in no pause"
        if not shortest <= end - start <= longest:
            yield "too short" if end - start < shortest else "too long"

    read = {label.name for label in read_labels(alignment)}
    plain = without_notes(without_speaker_labels(text, read))
    least_fit = _least_fit([word.word for word in words])
    return [
        Clip(
            starts[first],
            ends[stop - 1],
            " ".join(text[words[first].span[0] : words[stop - 1].span[1]].split()),
            _as_spoken(plain, words[first:stop]),
            words[first].speaker,
            tuple(dict.fromkeys(reasons(first, stop))),
        )
        for first, stop in pairwise(cheapest_cuts(costs, clip_costs))
    ]


def _words(alignment: Alignment) -> Iterator[_Word]:
    sentence_ends = [sentence.span[1] for sentence in alignment.sentences if sentence.span]
    labels = unread_labels(alignment)
    label_ends = {
        sentence_ends[bisect_right(sentence_ends, start)]: end for start, end, *_ in labels
    }
    for sentence, words in alignment.words_by_sentence():
        if not (sentence.spoken and sentence.span):
            continue
        start, unspoken = label_ends.get(sentence.span[1], sentence.span[0]), list[Interval]()
        pieces = pieces_of(alignment.transcript, (start, sentence.span[1]), words)
        end, last = start, max(n for n, word in enumerate(words) if word.spoken)
        speaker = sentence.speaker or alignment.speaker
        for n, (text, word, ends_clause) in enumerate(pieces[: last + 1]):
            end += len(text)
            if n == last:
                yield _Word(
                    (start, sentence.span[1]),
                    word,
                    (*unspoken, *words[n + 1 :]),
                    speaker,
                    _AFTER_SENTENCE,
                )
            elif word.spoken:
                cost = _AFTER_CLAUSE if ends_clause else _IN_CLAUSE
                yield _Word((start, end), word, tuple(unspoken), speaker, cost)
                start, unspoken = end, []
            else:
                unspoken.append(word)


def _near(doubts: Sequence[Doubt], start: Seconds, end: Seconds) -> Sequence[Doubt]:
    first = bisect_left(doubts, start - _NEAR, key=lambda doubt: doubt.end)
    return doubts[first : bisect_right(doubts, end + _NEAR, key=lambda doubt: doubt.start)]


def _least_fit(words: Sequence[Interval]) -> float:
    """A wrong word that is short is often at the right time, and only fits far worse than most."""
    fits = np.array([word.score or 0 for word in words])
    middle, deviation = np.median(fits), 1.48 * np.median(np.abs(fits - np.median(fits)))
    return float(middle - _OUTLIER * deviation) if len(fits) >= _ENOUGH_WORDS else -np.inf


def _faults(words: Sequence[_Word], least_fit: float) -> Iterator[str]:
    spoken = [word.word for word in words]
    faults = {
        DoubtKind.NOT_SPOKEN: [other for word in words for other in word.unspoken],
        DoubtKind.POOR_FIT: [
            w for w in spoken if (w.probability or 0) < _SURE or (w.score or 0) < least_fit
        ],
        "no pronunciation": [w for w in spoken if any(p.label == UNKNOWN_PHONE for p in w.phones)],
        "read in a guessed language (give --language)": [w for w in spoken if w.reading_is_guess],
    }
    for kind, faulty in faults.items():
        if faulty:
            yield f"{kind}: {' '.join(word.label for word in faulty)}"


def _as_spoken(plain: str, words: Sequence[_Word]) -> str:
    parts, done = list[str](), words[0].span[0]
    for _, word, *_ in words:
        if word.reading and word.span:
            parts += plain[done : word.span[0]], word.reading
            done = word.span[1]
    return " ".join("".join([*parts, plain[done : words[-1].span[1]]]).split())
