"""Array types, and ragged lists held as one flat array with offsets."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Records = NDArray[Any]
Seconds = float

# Scalars in kernels, where NumPy's types fix the width.
Int = int | np.int32 | np.int64
Float = float | np.float32
Record = Any
"""One item of `Records`. Kernels reach its fields as attributes, which no type can describe."""


def offsets_of(lengths: ArrayLike) -> Ints:
    """Where each of consecutive runs starts, and where the last one ends; shape (runs + 1,)."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def group_offsets(keys: Ints, groups: int) -> Ints:
    """The offsets of the runs of 0, 1, ... `groups` - 1 once `keys` is sorted."""
    return offsets_of(np.bincount(keys, minlength=groups))


def expand_ranges(starts: Ints, ends: Ints) -> tuple[Ints, Ints]:
    """Every member of every range [start, end): which range it is from, and its value."""
    lengths = ends - starts
    owners = np.repeat(np.arange(len(lengths)), lengths)
    return owners, np.arange(len(owners)) + (starts - offsets_of(lengths)[:-1])[owners]
