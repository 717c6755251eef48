"""Frames that are computed when asked for, a block at a time.

Each step turns one source into another. A block is small enough to pass through a whole chain of
steps inside the cache, so no step's output is ever held for the whole corpus.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Protocol, Self

import numpy as np

from senone.features.frames import Frames
from senone.runtime.arrays import Floats, Ints
from senone.runtime.parallel import run_shards

Fill = Callable[[int, Floats], object]

_BLOCK = 4096  # rows


@dataclass(frozen=True, eq=False)
class Source:
    """The vectors that some steps make of `frames`."""

    frames: Frames
    dimensions: int
    fill: Fill
    """Writes the rows from a given one on into a contiguous float32 array."""

    @classmethod
    def of(cls, frames: Frames) -> Self:
        """The frames' own vectors."""

        def fill(start: int, out: Floats) -> None:
            out[:] = frames.values[start : start + len(out)]

        return cls(frames, frames.values.shape[1], fill)

    def then(self, dimensions: int, fill: Fill) -> Self:
        """Other vectors for the same frames."""
        return replace(self, dimensions=dimensions, fill=fill)

    def blocks(self) -> list[tuple[int, int]]:
        """The start and stop of each block of rows."""
        rows = len(self.frames.values)
        return [(start, min(start + _BLOCK, rows)) for start in range(0, rows, _BLOCK)]

    def read(self, start: int, stop: int) -> Floats:
        """(stop - start, dimensions)"""
        out = np.empty((stop - start, self.dimensions), np.float32)
        self.fill(start, out)
        return out

    def utterances(self, start: int, stop: int) -> tuple[slice, Ints]:
        """The utterances that reach into some rows, and their offsets within those rows."""
        offsets = self.frames.offsets
        first, last = offsets.searchsorted((start + 1, stop))
        inside = np.subtract(offsets[first - 1 : last + 1], start, dtype=np.int64)
        inside[0], inside[-1] = 0, stop - start
        return slice(first - 1, last), inside

    def read_around(self, start: int, stop: int, left: int, right: int) -> tuple[Floats, Ints, int]:
        """Some rows with their context, the utterances' offsets in that, and where `start` is."""
        first, last = max(0, start - left), min(stop + right, len(self.frames.values))
        return self.read(first, last), self.utterances(first, last)[1], start - first

    def read_all(self, out: Floats | None = None) -> Floats:
        """(frames, dimensions)"""
        shape = len(self.frames.values), self.dimensions
        values = np.empty(shape, np.float32) if out is None else out
        run_shards(lambda block: self.fill(block[0], values[block[0] : block[1]]), self.blocks())
        return values

    def read_rows(self, rows: Ints) -> Floats:
        """(len(rows), dimensions), for rows in rising order."""
        total = len(self.frames.values)
        if len(rows) and (rows[0] < 0 or rows[-1] >= total or (rows[1:] < rows[:-1]).any()):
            raise ValueError("rows must be sorted, and rows of the frames")
        out = np.empty((len(rows), self.dimensions), np.float32)

        def pick(part: slice) -> None:
            first, last = int(rows[part.start]), int(rows[part.stop - 1])
            out[part] = self.read(first, last + 1).take(rows[part] - first, axis=0)

        firsts = np.flatnonzero(np.diff(rows // _BLOCK, prepend=-1)).tolist()
        run_shards(pick, [slice(*ends) for ends in pairwise([*firsts, len(rows)])])
        return out


class Step(Protocol):
    """Frames to frames: a frozen dataclass in a front end's chain, registered with `saved_as`."""

    def dimensions(self, inputs: int) -> int:
        """The length of the vectors that come out, for vectors of length `inputs`."""

    def after(self, source: Source) -> Source:
        """The output of this step. It must not look past the edge of an utterance."""
