"""A shard's features, made from its static frames when they are needed.

Training holds only what the Gaussians model, in bfloat16. Any other version is read from here.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from senone.features import Frames, Project
from senone.features.source import Source, Step
from senone.features.steps import chain_dimensions, run_chain
from senone.runtime.arrays import Floats, Ints
from senone.runtime.bfloat16 import Bfloat16, narrowed
from senone.runtime.parallel import run_shards

_BLOCK = 4096  # rows, which stay in the cache


class Features:
    """What some `steps` make of `analysed` frames.

    A final projection is the dearest step. So only the wanted rows go through it, and a speaker's
    transform is merged with it.
    """

    def __init__(self, steps: Sequence[Step], analysed: Frames) -> None:
        self.dimensions = chain_dimensions(steps, analysed.values.shape[1])
        self._projection: Floats | None = None  # [A b]
        if steps and isinstance(last := steps[-1], Project):
            offset = np.zeros(len(last.matrix)) if last.offset is None else last.offset
            steps, self._projection = steps[:-1], np.column_stack([last.matrix, offset])
        self._source = run_chain(steps, Source.of(analysed))

    def at(self, rows: Ints, out: Floats | None = None) -> Floats:
        """(len(rows), dimensions), for rows in rising order."""
        result = np.empty((len(rows), self.dimensions), np.float32) if out is None else out
        columns = None if self._projection is None else _as_columns(self._projection)

        def fill(first: int) -> None:
            part = slice(first, first + _BLOCK)
            if columns is None:
                result[part] = self._source.read_rows(rows[part])
            else:
                _project(self._source.read_rows(rows[part]), columns, result[part])

        run_shards(fill, range(0, len(rows), _BLOCK))
        return result

    def write(self, out: Bfloat16, transforms: Floats | None = None) -> None:
        """Fill `out` with all rows, under each speaker's fMLLR transform [A b] if there are any."""
        source, projection = self._source, self._projection
        frames = source.frames
        firsts = np.flatnonzero(np.diff(frames.speakers, prepend=-1))
        speakers, starts = frames.speakers[firsts], frames.offsets[firsts]
        if transforms is None:
            speakers, starts = np.zeros(1, int), np.zeros(1, int)
            matrices = None if projection is None else projection[None]
        elif projection is None:
            matrices = transforms
        else:
            matrices = transforms[:, :, :-1] @ projection
            matrices[:, :, -1] += transforms[:, :, -1]
        columns = None if matrices is None else _as_columns(matrices)

        def fill(block: tuple[int, int]) -> None:
            (start, stop), values = block, source.read(*block)
            if columns is not None:
                first, last = starts.searchsorted((start + 1, stop))
                edges = 0, *(starts[first:last] - start), stop - start
                values, inputs = np.empty((stop - start, self.dimensions), np.float32), values
                for speaker, (a, b) in zip(
                    speakers[first - 1 : last], pairwise(edges), strict=True
                ):
                    _project(inputs[a:b], columns[speaker], values[a:b])
            narrowed(values, out[start:stop])

        run_shards(fill, source.blocks())


def _as_columns(matrices: Floats) -> Floats:
    return matrices.swapaxes(-1, -2).astype(np.float32, order="C")


def _project(values: Floats, columns: Floats, out: Floats) -> None:
    np.matmul(values, columns[:-1], out=out)
    if columns[-1].any():
        out += columns[-1]
