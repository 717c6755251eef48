"""Labels with times: what recognition and alignment produce."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from senone.runtime.arrays import Seconds

LEVELS = ("words", "phones", "states")
"""The attributes of an `Alignment`. The labels of each are the parts of the one before."""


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

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        # A work folder gets millions, and a dataclass's own way looks its fields up for each.
        return type(self), (self.label, self.start, self.end, self.score, self.parts)

    @property
    def phones(self) -> tuple["Interval", ...]:
        """The parts of a word."""
        return self.parts

    @property
    def states(self) -> tuple["Interval", ...]:
        """The parts of a phone."""
        return self.parts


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
    doubts: tuple[Interval, ...] = ()
    """Spans to check by ear. Each label says what seems wrong there."""
    log_likelihood: float | None = field(default=None, kw_only=True, compare=False)
    """Of an alignment: the natural logarithm of its frames' and transitions' probability."""
    channel: str = field(default="", kw_only=True)
    """As CTM and STM name it, from 1 or A. Empty for all channels together."""
    subsets: tuple[str, ...] = field(default=(), kw_only=True)
    """The labels of an STM segment, by which errors are counted too."""

    @property
    def text(self) -> str:
        """The words, with spaces between them."""
        return " ".join(word.label for word in self.words)

    @property
    def phones(self) -> tuple[Interval, ...]:
        """The phones of all words."""
        return tuple(phone for word in self.words for phone in word.phones)

    @property
    def states(self) -> tuple[Interval, ...]:
        """The states of all phones."""
        return tuple(state for word in self.words for phone in word.parts for state in phone.parts)


def has_confidences(words: Iterable[Interval]) -> bool:
    """Whether every word's score can be a probability."""
    return all(word.score is not None and 0 <= word.score <= 1 for word in words)
