"""The frames of many utterances in one array."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from senone.jobs.scratch import lent, take
from senone.runtime.arrays import Bools, Floats, Ints, Seconds, expand_ranges, offsets_of


@dataclass(frozen=True, eq=False)
class Frames:
    """Feature vectors of consecutive utterances. `frames[n]` is a view of utterance n."""

    values: Floats
    """(frames, dimensions), float32, contiguous."""
    offsets: Ints
    """(utterances + 1,): where each utterance starts."""
    speakers: Ints
    """(utterances,): the speaker of each, as a small number."""
    speech: Bools
    """(frames,): whether a frame is speech, and loud enough to count in its statistics (VAD)."""
    hop: Seconds
    """The time from one frame to the next."""
    vad: Floats | None = None
    """(frames,): the detector's output, where it was kept. See `speech_probability`."""

    @classmethod
    def single(cls, values: Floats, speech: Bools, hop: Seconds = 0.01) -> Self:
        """One utterance."""
        return cls(values, np.array([0, len(values)]), np.zeros(1, np.int64), speech, hop)

    def __len__(self) -> int:
        return len(self.speakers)

    def __getitem__(self, utterance: int) -> Floats:
        return self.values[self.offsets[utterance] : self.offsets[utterance + 1]]

    @property
    def lengths(self) -> Ints:
        """(utterances,): the number of frames in each."""
        return np.diff(self.offsets)

    @property
    def speech_probability(self) -> Floats:
        """(frames,): that of speech at any level, as against music, noise and silence."""
        return self.speech.astype(np.float32) if self.vad is None else self.vad

    @property
    def duration(self) -> Seconds:
        """Of all utterances together."""
        return len(self.values) * self.hop

    def count(self, seconds: Seconds) -> int:
        """The nearest number of frames to a duration."""
        return round(seconds / self.hop)

    def with_values(self, values: Floats) -> Self:
        """The same utterances with other vectors."""
        return replace(self, values=values)

    def rows(self, utterances: Ints) -> Ints:
        """The rows of `values` that belong to some utterances."""
        return expand_ranges(self.offsets[utterances], self.offsets[utterances + 1])[1]

    def select(self, utterances: Ints) -> Self:
        """A copy of some utterances, in the given order."""
        offsets = offsets_of(self.lengths[utterances])
        return self.at(self.rows(utterances), offsets, self.speakers[utterances])

    def at(self, rows: Ints, offsets: Ints, speakers: Ints) -> Self:
        """A copy of some rows, as utterances with these `offsets` and `speakers`."""
        values, speech = take(self.values, rows), take(self.speech, rows)
        vad = None if self.vad is None else take(self.vad, rows)
        return type(self)(values, offsets, speakers, speech, self.hop, vad)

    def lent(self, utterances: range) -> Callable[[], "Frames"]:
        """A way to get a view of consecutive utterances, whose lowest speaker is then 0."""
        offsets = self.offsets[utterances.start : utterances.stop + 1]
        speakers, rows = self.speakers[utterances.start : utterances.stop], slice(*offsets[[0, -1]])
        offsets, speakers = offsets - offsets[0], speakers - speakers.min()
        values, speech = lent(self.values[rows]), lent(self.speech[rows])
        return partial(_opened, values, offsets, speakers, speech, self.hop)


def _opened(
    values: Callable[[], Floats],
    offsets: Ints,
    speakers: Ints,
    speech: Callable[[], Bools],
    hop: Seconds,
) -> Frames:
    return Frames(values(), offsets, speakers, speech(), hop)
