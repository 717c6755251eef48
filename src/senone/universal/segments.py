"""A long recording as short utterances, and their alignments as one again."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from senone.acoustic.inventory import GARBAGE_UNIT
from senone.corpus import Utterance
from senone.labels import Alignment, Interval
from senone.labels.intervals import Doubt, DoubtKind
from senone.lexicon import Word
from senone.lexicon.texts import Texts
from senone.model import Model
from senone.recognition.batches import duration_of
from senone.runtime.arrays import Seconds
from senone.universal.cutting import cuts_of
from senone.universal.learning import speaker_independent
from senone.universal.phones import Phones

_LONG: Seconds = 40.0
_TURN: Seconds = 60.0  # of a long recording, taken for one speaker's
_MEAN_SPAN: Seconds = 4.0  # over which it is normalised until it is cut, as voices change


class Segment(NamedTuple):
    """A short part of an utterance."""

    utterance: Utterance
    words: Sequence[Word]
    offset: int = 0
    """Of its text in the whole transcript, in characters."""


def segments_of(
    model: Model, whole: Utterance, texts: Texts, phones: Callable[[Word], Phones]
) -> list[Segment]:
    """A short utterance stays whole. Stretches of a long one that hold no word are left out."""
    words, front_end = texts.sentences[whole.id], model.front_end
    is_long = words and duration_of(whole) > _LONG
    if not (is_long and (analysed := front_end.analyse([whole], quiet=True)).utterances):
        return [Segment(whole, words)]
    frames, duration = analysed.frames, analysed.durations[0]
    offsets = np.linspace(0, len(frames.values), 2 + int(duration / _MEAN_SPAN)).astype(int)
    frames = front_end.apply(replace(frames, offsets=offsets, speakers=np.arange(len(offsets) - 1)))
    number = model.acoustic.inventory.number
    units = [np.array([*map(number, phones(word))] or [GARBAGE_UNIT]) for word in words]
    rows, places = cuts_of(speaker_independent(model), frames.values, units)
    times = whole.start + np.r_[0, rows[1:-1] * front_end.hop, duration]
    text, segments = texts.transcripts[whole.id], []
    characters = [0, *(start for start, _ in texts.spans[whole.id][1:]), len(text)]
    for (start, end), (first, stop) in zip(pairwise(times.tolist()), pairwise(places), strict=True):
        if stop > first:
            part = replace(
                whole,
                id=f"{whole.id}@{start:.2f}",
                speaker=f"{whole.id}@{start // _TURN:.0f}",
                text=text[characters[first] : characters[stop]],
                start=start,
                end=end,
            )
            segments.append(Segment(part, words[first:stop], characters[first]))
    return segments


def joined(
    whole: Utterance, segments: Sequence[Segment], by_id: Mapping[str, Alignment]
) -> Alignment | None:
    """From the alignments of its segments. The words of one that has none become a doubt."""
    parts = [by_id[s.utterance.id] for s in segments if s.utterance.id in by_id]
    if whole.id in by_id or not parts:
        return by_id.get(whole.id)
    words, doubts = list[Interval](), list[Doubt]()
    for utterance, transcript, offset in segments:
        if part := by_id.get(utterance.id):
            words += (_shifted(word, offset) for word in part.words)
            doubts += part.doubts
        else:
            labels = (word.label for word in transcript)
            doubts.append(
                Doubt.of(DoubtKind.NOT_SPOKEN, utterance.start, utterance.end or 0, labels)
            )
    return replace(
        parts[0],
        id=whole.id,
        words=tuple(words),
        start=whole.start,
        end=max(parts[-1].end, whole.start + duration_of(whole)),
        speaker=whole.speaker,
        score=mean_score(parts),
        doubts=tuple(doubts),
        log_likelihood=None,
    )


def mean_score(spans: Sequence[Interval] | Sequence[Alignment]) -> float:
    """Weighted by duration."""
    total = sum((span.score or 0) * (span.end - span.start) for span in spans)
    return round(total / sum(span.end - span.start for span in spans), 2)


def _shifted(word: Interval, offset: int) -> Interval:
    return replace(word, span=word.span and (word.span[0] + offset, word.span[1] + offset))
