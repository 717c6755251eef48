"""Senone posteriors (occupancies) of frames: the input of every estimator."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from senone.runtime.arrays import Bools, Floats, Ints, group_offsets, offsets_of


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
        order = np.argsort(senones.astype(np.min_scalar_type(senone_count)), kind="stable")
        weights = np.ones(len(rows), np.float32) if weights is None else weights[order]
        offsets = group_offsets(senones, senone_count)
        return cls(offsets, rows[order].astype(np.int64, copy=False), weights.astype(np.float32))

    def __len__(self) -> int:
        return len(self.rows)

    def __add__(self, other: Self) -> Self:
        rows, senones, weights = (
            np.concatenate([getattr(self, name), getattr(other, name)])
            for name in ("rows", "senones", "weights")
        )
        return self.of(rows, senones, len(self.offsets) - 1, weights)

    @property
    def senones(self) -> Ints:
        """(entries,)"""
        return np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))

    def of_senones(self, keep: Bools) -> Self:
        """The entries of some of the senones."""
        return self.where(keep.repeat(np.diff(self.offsets)))

    def where(self, keep: Bools) -> Self:
        """Some of the entries."""
        return type(self)(offsets_of(keep)[self.offsets], self.rows[keep], self.weights[keep])
