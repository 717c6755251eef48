"""Utterances and the corpus that holds them."""

import os
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from senone.corpus.names import as_file_name, as_id, distinct
from senone.corpus.speaker_labels import without_speaker_labels
from senone.runtime.arrays import Bools, Records, Seconds
from senone.runtime.errors import Problem, SenoneError

RATES = range(1_000, 768_001)
_MOST_CHANNELS = 64


@dataclass(frozen=True, eq=False)
class Samples:
    """A recording in memory."""

    values: Records
    """Shape (frames, channels)."""
    rate: int

    @classmethod
    def of(cls, samples: ArrayLike, rate: float) -> Self:
        """From a user's array, which is checked, or from bytes of 16-bit mono PCM."""
        if (content := raw_bytes(samples)) is not None:
            samples = np.frombuffer(content, "<i2", len(content) // 2)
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


def raw_bytes(samples: Any) -> bytes | None:
    """The content of an untyped buffer, such as a `memoryview` of bytes. None for an array."""
    if isinstance(samples, np.ndarray | np.generic):
        return None
    try:
        view = memoryview(samples)
    except TypeError:
        return None
    return view.tobytes() if view.itemsize == 1 else None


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
    """The file of tiers that gave the text and times, or the subtitles that gave the text."""
    gender: Gender | None = None
    """The speaker's, if the corpus gives it."""
    tier: int | None = None
    """Its tier's place in `transcript`, from 0."""
    side: str = ""
    """The corpus's own name for the channel, such as A. Each side may have a file of its own."""
    laid_out: str = field(default="", repr=False, compare=False)
    """What `with_text` was given, if that is more than `text`."""

    def with_text(self, text: str) -> Self:
        """A copy whose `text` is this on one line, without the names of speakers."""
        line = _as_line(text)
        return replace(self, text=line, laid_out=text if text != line else "")

    @property
    def full_text(self) -> str:
        """The transcript with its lines and the names of its speakers."""
        is_current = self.laid_out and _as_line(self.laid_out) == self.text
        return self.laid_out if is_current else self.text or ""

    @property
    def channel_name(self) -> str:
        """As results name the channel: by its side or from 1, and empty for all together."""
        return self.side or ("" if self.channel is None else str(self.channel + 1))


def _as_line(text: str) -> str:
    return " ".join(without_speaker_labels(text).split())


@dataclass(frozen=True)
class Corpus:
    """The usable utterances of an input, and the reasons why others were left out.

    Results are kept by id, and files by recording and name. So where utterances share an id, or
    different recordings an id or a name, the later ones get a number.

    Examples
    --------
    >>> takes = [utterance_from_samples(np.zeros(8000), 8000, text) for text in ("yes", "no")]
    >>> [utterance.id for utterance in Corpus(takes).utterances]
    ['audio', 'audio-2']
    """

    utterances: tuple[Utterance, ...]
    problems: tuple[Problem, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "utterances", _without_clashes(tuple(self.utterances)))


def _without_clashes(utterances: tuple[Utterance, ...]) -> tuple[Utterance, ...]:
    ids = [utterance.id for utterance in utterances]
    recordings = [utterance.recording for utterance in utterances]
    names = [utterance.name or as_file_name(utterance.recording) for utterance in utterances]
    if len(set(ids)) < len(ids):
        ids = distinct(ids)
    if len(set(recordings)) < len(recordings):
        # The first sound of one side belongs with the first of the other.
        ranks: dict[tuple[str, str], dict[Hashable, int]] = {}
        owners = []
        for u in utterances:
            sounds = ranks.setdefault((u.recording, u.side), {})
            sound = u.audio.line if isinstance(u.audio, Command) else u.audio
            owners.append(sounds.setdefault(sound, len(sounds)))
        recordings = _numbered_by_owner(recordings, owners)
    if len(set(names)) < len(names):
        names = _numbered_by_owner(names, recordings)

    def renamed(old: Utterance, id: str, recording: str, name: str) -> Utterance:
        if (id, recording, name) == (old.id, old.recording, old.name):
            return old
        # A speaker who is named after the utterance is unknown, and may be another person.
        speaker = id if old.speaker == old.id else old.speaker
        return replace(old, id=id, speaker=speaker, recording=recording, name=name)

    return tuple(map(renamed, utterances, ids, recordings, names))


def _numbered_by_owner(labels: list[str], owners: Sequence[Hashable]) -> list[str]:
    """`labels`, numbered where different owners have the same."""
    pairs = list(zip(labels, owners, strict=True))
    unique = dict.fromkeys(pairs)
    numbered = dict(zip(unique, distinct([label for label, _ in unique]), strict=True))
    return [numbered[pair] for pair in pairs]


class Fit(NamedTuple):
    """How some texts fit their utterances."""

    evidence: float = 0.0
    """The log odds that they are transcripts."""
    gain: float = 0.0
    """In log likelihood over the same texts with their halves swapped, for each second."""


class SoundJudge(Protocol):
    """What the reader of a file of tiers asks of the sound."""

    def fit_of(self, utterances: Sequence[Utterance]) -> Fit:
        """Whether their texts are what is said."""

    def speech_in(self, utterance: Utterance, step: Seconds) -> Bools:
        """For each `step` from its start: whether it holds speech."""


@dataclass(frozen=True)
class Job:
    """What the reader of a corpus is asked for, much as `read_corpus` is."""

    need_text: bool = True
    channel: int | None = None
    run_commands: bool = False
    all_splits: bool = False
    microphones: Literal["speaker", "mix"] | None = None
    tiers: Sequence[str] = ()
    to_fill: bool = False
    transcript_extension: str = ""
    transcript_folder: str | os.PathLike[str] | None = None
    speaker_pattern: str = ""
    judge: SoundJudge | None = None


def utterance_from_samples(
    samples: ArrayLike, rate: float, text: str | None = None, name: str = "audio"
) -> Utterance:
    """Make an utterance of samples that are in memory.

    Parameters
    ----------
    samples
        Floats or PCM integers, of shape (frames,) or (frames, channels); or bytes of 16-bit mono.
    rate
        In Hz.
    text
        The transcript, if there is one.
    name
        Gives the id, the speaker and the name of output files.

    Examples
    --------
    >>> utterance_from_samples(np.zeros(8000), 8000, "yes", "take 1").id
    'take_1'
    """
    id = as_id(name)
    return Utterance(id, id, Samples.of(samples, rate), id, text, name=name)
