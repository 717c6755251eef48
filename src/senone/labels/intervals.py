"""Labels with times: what recognition and alignment produce."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from enum import StrEnum
from heapq import merge
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple, Self

from senone.runtime.arrays import Seconds

LEVELS = ("words", "phones", "states")
"""The attributes of an `Alignment`. The labels of each are the parts of the one before."""
Span = tuple[int, int]
VOICE_TAG = re.compile(r"^<v ([^<>\n]*)>$", re.MULTILINE)
"""A line of a transcript that names the speaker, as in WebVTT. No name ends the last one's turn."""


@dataclass(frozen=True, slots=True)
class Interval:
    """A word, a phone or a state, with its times in the recording."""

    label: str
    start: Seconds
    end: Seconds
    score: float | None = None
    """Of a recognised word: its confidence, from 0 to 1. Of an aligned label: its fit."""
    parts: tuple["Interval", ...] = ()
    """The phones of a word, or the states of a phone."""
    span: Span | None = field(default=None, compare=False)
    """Of an aligned word: `transcript[span[0] : span[1]]` is where the user wrote it."""
    is_phone: bool = field(default=False, compare=False, repr=False)
    probability: float | None = field(default=None, compare=False)
    """Of an aligned word: that it is spoken, at about these times."""
    spoken: bool = True
    """False for a word of the transcript that was not found in the sound."""
    reading: str = field(default="", compare=False)
    """Of an aligned word that is not said as written: the words that the sound chose.

    The first phone of each of these has that word."""
    syllables: tuple["Interval", ...] = field(default=(), compare=False, repr=False)
    """Of a word, if `with_syllables` has made them. Their `parts` are its phones."""
    reading_is_guess: bool = field(default=False, compare=False, repr=False)
    """Whether the language of `reading` is only guessed, and may be a neighbour of the true one."""

    def __reduce__(self) -> tuple[Callable[..., "Interval"], tuple[object, ...]]:
        # A work folder gets millions, and a dataclass's own way looks its fields up for each.
        if self.reading or self.syllables or self.reading_is_guess or not self.spoken:
            return Interval, _values(self)
        values = self.label, self.start, self.end, self.score, _held_parts(self), self.span
        return aligned_interval, (*values, self.is_phone, self.probability)

    @property
    def phones(self) -> tuple["Interval", ...]:
        """Those of a word."""
        return () if self.is_phone else self.parts

    @property
    def states(self) -> tuple["Interval", ...]:
        """Those of a phone, or of all the phones of a word, if they were asked for."""
        return self.parts if self.is_phone else tuple(s for p in self.parts for s in p.parts)


class PhoneColumns(NamedTuple):
    """Many phones. Making each an `Interval` takes longer than aligning it, so that waits."""

    starts: list[Seconds]
    ends: list[Seconds]
    labels: list[str]
    scores: list[float]
    states: list[tuple[Interval, ...]]

    def intervals(self, first: int, stop: int) -> tuple[Interval, ...]:
        """Some of them."""
        columns: Any = self.labels, self.starts, self.ends, self.scores, self.states
        return (*map(aligned_interval, *(column[first:stop] for column in columns)),)


class PhoneRun(NamedTuple):
    """Stands for the `parts` of a word until they are first read."""

    columns: PhoneColumns
    first: int
    stop: int

    def __reduce__(self) -> tuple[type["PhoneRun"], tuple[PhoneColumns, int, int]]:
        """With its own phones alone, as the columns hold other recordings too."""
        own: Any = (column[self.first : self.stop] for column in self.columns)
        return PhoneRun, (PhoneColumns(*own), 0, self.stop - self.first)


def _parts(whole: Interval) -> tuple[Interval, ...]:
    if type(parts := _held_parts(whole)) is PhoneRun:
        _hold_parts(whole, parts := parts.columns.intervals(parts.first, parts.stop))
    return parts


_values, _slot = attrgetter(*Interval.__slots__), vars(Interval)["parts"]
_held_parts, _hold_parts = _slot.__get__, _slot.__set__
Interval.parts = property(_parts, _hold_parts)  # type: ignore[assignment, misc]


def phone_spans(words: Iterable[Interval]) -> tuple[list[tuple[Seconds, Seconds, str]], bool]:
    """The start, end and label of each phone, without making them; and whether any has states."""
    spans, has_states = list[tuple[Seconds, Seconds, str]](), False
    for parts in map(_held_parts, words):
        if type(parts) is PhoneRun:
            (starts, ends, labels, _, states), first, stop = parts
            spans += zip(starts[first:stop], ends[first:stop], labels[first:stop], strict=True)
            has_states |= bool(states[first])
        else:
            spans += ((phone.start, phone.end, phone.label) for phone in parts)
            has_states |= any(phone.parts for phone in parts)
    return spans, has_states


class _Unfrozen:
    __slots__ = Interval.__slots__


def aligned_interval(
    label: str,
    start: Seconds,
    end: Seconds,
    score: float | None,
    parts: tuple[Interval, ...] | PhoneRun,
    span: Span | None = None,
    is_phone: bool = True,
    probability: float | None = None,
) -> Interval:
    """An `Interval`, by default a phone. A frozen class takes five times as long to fill."""
    new: Any = _Unfrozen()
    new.label, new.start, new.end = label, start, end
    new.score, new.parts, new.span = score, parts, span
    new.is_phone, new.probability, new.spoken = is_phone, probability, True
    new.reading, new.syllables, new.reading_is_guess = "", (), False
    new.__class__ = Interval
    return new


class DoubtKind(StrEnum):
    """What seems wrong with a transcript."""

    NOT_IN_TEXT = "not in the text"
    """Speech that the transcript lacks: an insertion."""
    NOT_SPOKEN = "not spoken"
    """Words that the speech lacks: a deletion."""
    REPLACED = "not in the text; not spoken"
    """Both in one place: a substitution."""
    POOR_FIT = "poor fit"
    """A word that keeps its place, but does not sound like it."""
    OTHER = "other"
    """One from a file that does not give its kind."""


@dataclass(frozen=True, slots=True)
class Doubt(Interval):
    """A span to check by ear. Its `label` puts its `kind` and `words` for a reader."""

    kind: DoubtKind = DoubtKind.OTHER
    words: tuple[str, ...] = ()
    """Those of the transcript that it is about."""

    @classmethod
    def of(cls, kind: DoubtKind, start: Seconds, end: Seconds, words: Iterable[str] = ()) -> Self:
        """With its label made."""
        label = f"{kind}: {' '.join(words)}" if (words := tuple(words)) else str(kind)
        return cls(label, float(start), float(end), kind=kind, words=words)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), (*_values(self), self.kind, self.words)

    @property
    def omits_words(self) -> bool:
        """Whether its `words` were judged unspoken."""
        return self.kind in (DoubtKind.NOT_SPOKEN, DoubtKind.REPLACED)


@dataclass(frozen=True, slots=True)
class Sentence(Interval):
    """A sentence of a transcript, from its first spoken word to its last.

    Its `label` is its text on one line, and its `probability` that of its worst word. One that is
    not `spoken`, such as a heading that nobody reads, ends where it starts.
    """

    speaker: str = ""
    """The last that the transcript has named, as in `ANN:`. The name is in `span`, not `label`."""

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), (*_values(self), self.speaker)


@dataclass(frozen=True)
class Alignment:
    """The timed words of one utterance. Pauses are the gaps between them."""

    id: str
    words: tuple[Interval, ...]
    start: Seconds
    end: Seconds
    """The span of the utterance in its recording."""
    recording: str = ""
    speaker: str = ""
    score: float | None = None
    """How well the words fit the sound, taken together."""
    doubts: tuple[Doubt, ...] = ()
    log_likelihood: float | None = field(default=None, kw_only=True, compare=False)
    """Of an alignment: the natural logarithm of its frames' and transitions' probability."""
    channel: str = field(default="", kw_only=True)
    """As CTM and STM name it, from 1 or A. Empty for all channels together."""
    subsets: tuple[str, ...] = field(default=(), kw_only=True)
    """The labels of an STM segment, by which errors are counted too."""
    probability: float | None = field(default=None, kw_only=True, compare=False)
    """Of an alignment: that the transcript and the times of all its words are right."""
    unspoken: tuple[Interval, ...] = field(default=(), kw_only=True)
    """The words of the transcript that `words` lacks. Each starts and ends where it would be."""
    transcript: str = field(default="", kw_only=True, compare=False, repr=False)
    """Of an alignment: the text as it was given, which each `span` counts characters of."""
    sentences: tuple[Sentence, ...] = field(default=(), kw_only=True, compare=False, repr=False)
    """Their spans hold all of `transcript` but the white space between them."""

    @property
    def all_words(self) -> tuple[Interval, ...]:
        """`words` and `unspoken`, in the order of the transcript."""
        if not self.unspoken:
            return self.words
        return tuple(merge(self.unspoken, self.words, key=lambda word: word.start))

    @property
    def text(self) -> str:
        """The words, with spaces between them."""
        return " ".join(word.label for word in self.words)

    @property
    def phones(self) -> tuple[Interval, ...]:
        """The phones of all words."""
        return tuple(phone for word in self.words for phone in word.phones)

    @property
    def syllables(self) -> tuple[Interval, ...]:
        """The syllables of all words, if they were asked for."""
        return tuple(syllable for word in self.words for syllable in word.syllables)

    @property
    def states(self) -> tuple[Interval, ...]:
        """The states of all phones."""
        return tuple(state for word in self.words for state in word.states)

    def words_by_sentence(self) -> Iterator[tuple[Sentence, tuple[Interval, ...]]]:
        """Each sentence with its words, the unspoken too."""
        words = self.all_words
        starts = [word.span[0] for word in words if word.span]
        for sentence in self.sentences:
            first, stop = (bisect_left(starts, edge) for edge in sentence.span or (0, 0))
            yield sentence, words[first:stop]

    def by_named_speaker(self) -> list[Self]:
        """An alignment for each turn, if the transcript names speakers. Doubts go by time."""
        if not any(sentence.speaker for sentence in self.sentences):
            return [self]
        turns, doubts = [], list(self.doubts[::-1])
        for speaker, group in groupby(self.words_by_sentence(), lambda pair: pair[0].speaker):
            sentences, parts = zip(*group, strict=True)
            start, end, own = sentences[0].start, sentences[-1].end, []
            while doubts and (doubts[-1].start < end or sentences[-1] is self.sentences[-1]):
                own.append(doubts.pop())
            words = tuple(word for part in parts for word in part if word.end > word.start)
            turn = replace(self, words=words, start=start, end=end, doubts=tuple(own), unspoken=())
            if words or own:
                turns.append(replace(turn, speaker=speaker or self.speaker, sentences=sentences))
        return turns


def has_confidences(words: Iterable[Interval]) -> bool:
    """Whether every word's score can be a probability."""
    return all(word.score is not None and 0 <= word.score <= 1 for word in words)
