"""Utterances and the corpus that holds them."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from senone.runtime.arrays import Records, Seconds
from senone.runtime.errors import Problem, SenoneError

_MOST_CHANNELS = 64


@dataclass(frozen=True, eq=False)
class Samples:
    """A recording in memory."""

    values: Records
    """Shape (frames, channels)."""
    rate: int

    @classmethod
    def of(cls, samples: ArrayLike, rate: float) -> Self:
        """From a user's array, which is checked."""
        values = np.asarray(samples)
        if values.ndim == 1:
            values = values[:, None]
        if values.dtype.kind not in "fiu" or values.ndim != 2:
            raise SenoneError(
                "samples must be real numbers, of shape (frames,) or (frames, channels)"
            )
        if not 0 < values.shape[1] <= _MOST_CHANNELS:
            raise SenoneError(
                f"samples have shape {values.shape}; put frames first and channels last"
            )
        return cls(values, round(rate))

    def __str__(self) -> str:
        return "the samples"


@dataclass(frozen=True, eq=False)
class Command:
    """A shell command that the user allows us to run, and that prints an audio file."""

    line: str

    def __str__(self) -> str:
        return f"`{self.line}`"

    def files_read(self) -> list[Path]:
        """Those of its words that are files, which its output may depend on."""
        words = (word.strip("'\"") for word in self.line.split())
        return [Path(word) for word in words if os.path.isfile(word)]  # noqa: PTH113


Audio = Path | Samples | Command
Gender = Literal["f", "m"]


@dataclass(frozen=True)
class Utterance:
    """A stretch of one recording, spoken by one speaker."""

    id: str
    """Unique in its corpus, and free of white space."""
    speaker: str
    audio: Audio
    recording: str
    """The id of the audio file, which segments of one file share."""
    text: str | None = None
    """The transcript as the user wrote it."""
    start: Seconds = 0.0
    end: Seconds | None = None
    """None for the end of the recording."""
    channel: int | None = None
    """Counted from 0. None mixes all channels down."""
    name: str = ""
    """A relative path with no extension, unique to the recording, to name its output files by."""
    transcript: Path | None = None
    """The TextGrid that gave the text and times, if one did."""
    gender: Gender | None = None
    """The speaker's, if the corpus gives it."""

    @property
    def channel_name(self) -> str:
        """As results name the channel: from 1, and empty for all together."""
        return "" if self.channel is None else str(self.channel + 1)


@dataclass(frozen=True)
class Corpus:
    """The usable utterances of an input, and the reasons why others were left out."""

    utterances: tuple[Utterance, ...]
    problems: tuple[Problem, ...] = ()


@dataclass(frozen=True)
class Job:
    """What the reader of a corpus is asked for."""

    need_text: bool = True
    channel: int | None = None
    run_commands: bool = False
    all_splits: bool = False


def utterance_from_samples(
    samples: ArrayLike, rate: float, text: str | None = None, name: str = "audio"
) -> Utterance:
    """An utterance of `samples`: shape (frames,) or (frames, channels), floats or PCM integers."""
    return Utterance(name, name, Samples.of(samples, rate), name, text, name=name)
