"""Reusing a large array's memory, as page faults take longer than filling it."""

import weakref
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np

from senone.runtime.arrays import Floats

_spare: ContextVar[deque[Floats] | None] = ContextVar("spare", default=None)


@contextmanager
def recycling() -> Iterator[None]:
    """Inside the block, keep the memory of the last `recycled` array that was dropped."""
    token = _spare.set(deque(maxlen=1))
    try:
        yield
    finally:
        _spare.reset(token)


def recycled(rows: int, columns: int) -> Floats:
    """An empty float32 matrix."""
    if (spare := _spare.get()) is None:
        return np.empty((rows, columns), np.float32)
    size = rows * columns
    if not (spare and size <= len(memory := spare.pop()) <= 2 * size):
        memory = np.empty(size + size // 8, np.float32)  # The next may be a little wider.
    whole = np.frombuffer(memory.data, np.float32, size)  # Every view of it keeps it alive.
    weakref.finalize(whole, spare.append, memory)
    return whole.reshape(rows, columns)
