"""Segments of utterances: one in seconds, or many as rows of their frames."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from senone.corpus import Utterance
from senone.features import Frames
from senone.runtime.arrays import Ints, Seconds, group_offsets


@dataclass(frozen=True)
class Segment:
    """A stretch of a recording, as in Kaldi's `segments`, with times from its start."""

    start: Seconds
    end: Seconds
    text: str | None = None

    def of(self, whole: Utterance) -> Utterance:
        """This part of an utterance, as an utterance with the same speaker."""
        id = f"{whole.id}@{self.start:.2f}"
        return replace(whole, id=id, text=self.text, laid_out="", start=self.start, end=self.end)


@dataclass(frozen=True, eq=False)
class FrameSegments:
    """Consecutive segments that cover the frames of some utterances, so that nothing is copied."""

    offsets: Ints
    """(segments + 1,): rows of the frames."""
    utterances: Ints
    """(segments,): the utterance of each."""

    @classmethod
    def at(cls, utterance_offsets: Ints, rows: Ints) -> Self:
        """Cut between utterances, and before each of `rows`."""
        offsets = np.union1d(utterance_offsets, rows)
        return cls(offsets, np.searchsorted(utterance_offsets, offsets[:-1], "right") - 1)

    def of(self, frames: Frames) -> Frames:
        """The same values and speakers, with each segment as an utterance."""
        holders = np.searchsorted(frames.offsets, self.offsets[:-1], "right") - 1
        return replace(frames, offsets=self.offsets, speakers=frames.speakers[holders])

    def by_utterance(self) -> list[range]:
        """The segments of each utterance."""
        firsts = group_offsets(self.utterances, 0).tolist()
        return list(map(range, firsts[:-1], firsts[1:]))

    @property
    def utterance_offsets(self) -> Ints:
        """(utterances + 1,): rows of the frames."""
        return self.offsets[group_offsets(self.utterances, 0)]

    @property
    def starts(self) -> Ints:
        """(segments,): the first frame of each, counted within its utterance."""
        return self.offsets[:-1] - self.utterance_offsets[self.utterances]
