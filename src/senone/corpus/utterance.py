"""Utterances and the corpus that holds them."""

from dataclasses import dataclass
from pathlib import Path

from senone.runtime.arrays import Seconds
from senone.runtime.errors import Problem


@dataclass(frozen=True)
class Utterance:
    """A stretch of one recording, spoken by one speaker."""

    id: str
    """Unique in its corpus, and free of white space."""
    speaker: str
    audio: Path
    recording: str
    """The id of the audio file, which segments of one file share."""
    text: str | None = None
    """The transcript as the user wrote it."""
    start: Seconds = 0.0
    end: Seconds | None = None
    """None for the end of the recording."""
    channel: int | None = None
    """Counted from 0. None mixes all channels down."""


@dataclass(frozen=True)
class Corpus:
    """The usable utterances of an input, and the reasons why others were left out."""

    utterances: tuple[Utterance, ...]
    problems: tuple[Problem, ...] = ()
