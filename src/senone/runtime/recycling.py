"""Reusing a large array's memory, as page faults take longer than filling it."""

import weakref
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np
from numpy.typing import DTypeLike

from senone.runtime.arrays import Records

_spare: ContextVar[deque[Records] | None] = ContextVar("spare", default=None)


@contextmanager
def recycling() -> Iterator[None]:
    """Inside the block, keep the memory of the last `recycled` array that was dropped."""
    token = _spare.set(deque(maxlen=1))
    try:
        yield
    finally:
        _spare.reset(token)


def recycled(shape: tuple[int, int], dtype: DTypeLike = np.float32) -> Records:
    """An empty matrix."""
    if (spare := _spare.get()) is None:
        return np.empty(shape, dtype)
    rows, columns = shape
    size = rows * columns * np.dtype(dtype).itemsize
    if not (spare and size <= len(memory := spare.pop()) <= 2 * size):
        memory = np.empty(size + size // 4, np.uint8)  # The next may be a little wider.
    whole = np.frombuffer(memory.data, dtype, rows * columns)  # Every view of it keeps it alive.
    weakref.finalize(whole, spare.append, memory)
    return whole.reshape(rows, columns)
