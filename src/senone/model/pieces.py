"""Cutting long utterances into pieces, which threads can take side by side."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from senone.features import Frames
from senone.runtime.arrays import Bools, Ints, group_offsets

_LONGEST, _SHORTEST = 4000, 1500  # frames
_PAUSE = 61  # frames over which a cut should be quiet


@dataclass(frozen=True, eq=False)
class Pieces:
    """Consecutive stretches of the frames of some utterances."""

    offsets: Ints
    """(pieces + 1,): rows of the frames."""
    utterances: Ints
    """(pieces,): the utterance of each."""

    @classmethod
    def at_pauses(cls, frames: Frames) -> Self:
        """Utterances of up to 40 s stay whole. Longer ones are cut in their longest pauses."""
        cuts = [frames.offsets]
        for n in np.flatnonzero(frames.lengths > _LONGEST):
            start, stop = frames.offsets[n : n + 2]
            cuts.append(start + _cuts(frames.speech[start:stop]))
        return cls.at(frames.offsets, np.concatenate(cuts))

    @classmethod
    def at(cls, utterance_offsets: Ints, rows: Ints) -> Self:
        """Cut between utterances, and before each of `rows`."""
        offsets = np.union1d(utterance_offsets, rows)
        return cls(offsets, np.searchsorted(utterance_offsets, offsets[:-1], "right") - 1)

    def of(self, frames: Frames, turn: float = np.inf) -> Frames:
        """The same values, with each piece as an utterance.

        A long recording may hold several voices, so about every `turn` frames of one count as a
        new speaker's.
        """
        speakers = frames.speakers[np.searchsorted(frames.offsets, self.offsets[:-1], "right") - 1]
        lengths = np.bincount(self.utterances, np.diff(self.offsets))[self.utterances]
        turns = (self.starts / lengths * np.rint(lengths / turn)).astype(int)
        own = np.where(lengths > 1.5 * turn, self.utterances, -1)
        speakers = np.unique(np.column_stack([speakers, own, turns]), axis=0, return_inverse=True)[
            1
        ]
        return Frames(frames.values, self.offsets, speakers, frames.speech)

    def by_utterance(self) -> list[range]:
        """The pieces of each utterance."""
        firsts = group_offsets(self.utterances, 0).tolist()
        return list(map(range, firsts[:-1], firsts[1:]))

    @property
    def utterance_offsets(self) -> Ints:
        """(utterances + 1,): rows of the frames."""
        return self.offsets[group_offsets(self.utterances, 0)]

    @property
    def starts(self) -> Ints:
        """(pieces,): the first frame of each, counted within its utterance."""
        return self.offsets[:-1] - self.utterance_offsets[self.utterances]


def _cuts(speech: Bools) -> Ints:
    loudness = np.convolve(speech, np.hanning(_PAUSE), "same")
    cuts = [0]
    while len(speech) - cuts[-1] > _LONGEST:
        first, stop = cuts[-1] + _SHORTEST, min(cuts[-1] + _LONGEST, len(speech) - _SHORTEST)
        cuts.append(first + int(loudness[first:stop].argmin()))
    return np.array(cuts)
