"""Senone posteriors (occupancies) of frames: the input of every estimator."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from senone.runtime.arrays import Bools, Floats, Ints, group_offsets


@dataclass(frozen=True, eq=False)
class Posteriors:
    """A sparse matrix of senones by frames, held senone by senone so that each is scored once."""

    offsets: Ints
    """(senones + 1,): each senone's first entry."""
    rows: Ints
    """(entries,), int64: rows of a feature matrix."""
    weights: Floats
    """(entries,), float32."""

    @classmethod
    def of(
        cls, rows: Ints, senones: Ints, senone_count: int, weights: Floats | None = None
    ) -> Self:
        """From entries in any order. Without `weights` each is certain."""
        keys = senones.astype(np.min_scalar_type(senone_count))
        offsets, order = group_offsets(keys, senone_count), np.argsort(keys, kind="stable")
        weights = np.ones(len(rows), np.float32) if weights is None else weights.take(order)
        rows = rows.take(order).astype(np.int64, copy=False)
        return cls(offsets, rows, weights.astype(np.float32, copy=False))

    def __len__(self) -> int:
        return len(self.rows)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """The entries of all `parts`."""
        rows, senones, weights = (
            np.concatenate([getattr(part, name) for part in parts])
            for name in ("rows", "senones", "weights")
        )
        return cls.of(rows, senones, len(parts[0].offsets) - 1, weights)

    def __add__(self, other: Self) -> Self:
        return self.joined([self, other])

    @property
    def senones(self) -> Ints:
        """(entries,)"""
        return np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))

    def of_senones(self, keep: Bools) -> Self:
        """The entries of some of the senones."""
        return self.where(keep.repeat(np.diff(self.offsets)))

    def compacted(self) -> tuple[Ints, Self]:
        """The rows that have entries, in rising order; and the entries, by their places there."""
        is_used = np.zeros(self.rows.max(initial=-1) + 1, bool)
        is_used[self.rows] = True
        rows, places = np.flatnonzero(is_used), np.empty(len(is_used), np.int32)
        places[rows] = np.arange(len(rows))
        return rows, type(self)(self.offsets, places[self.rows].astype(np.int64), self.weights)

    def between(self, start: int, stop: int) -> Self:
        """The entries of some consecutive rows, counted from the first of them."""
        part = self.where((self.rows >= start) & (self.rows < stop))
        return type(self)(part.offsets, part.rows - start, part.weights)

    def where(self, keep: Bools) -> Self:
        """Some of the entries."""
        kept = np.flatnonzero(keep)
        return type(self)(kept.searchsorted(self.offsets), self.rows[kept], self.weights[kept])
