"""Holding back Python's garbage collector."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def without_collections() -> Iterator[None]:
    """For a job that makes millions of objects and no cycles: the search for those is slow."""
    if was_on := gc.isenabled():  # Whichever thread turns it off turns it on again.
        gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
