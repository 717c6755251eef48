"""The one way to go wide: map a function over shards, with results in the shards' order."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache
from itertools import pairwise
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import ThreadpoolController

from senone.runtime.arrays import offsets_of

Shard = TypeVar("Shard")
Result = TypeVar("Result")
Other = TypeVar("Other")

_jobs: ContextVar[int | None] = ContextVar("jobs", default=None)
_libraries = cache(ThreadpoolController)


class _SerialBlas:
    """Holds BLAS to one thread while any thread is inside. Its setting is the whole process's."""

    def __init__(self) -> None:
        self._lock, self._inside, self._restore = threading.RLock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                self._restore.enter_context(_libraries().limit(limits=1, user_api="blas"))
            self._inside += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                self._restore.close()


_serial_blas = _SerialBlas()


def job_count() -> int:
    """The number of threads that a map started here would use."""
    affinity = getattr(os, "sched_getaffinity", None)
    return _jobs.get() or (len(affinity(0)) if affinity else os.cpu_count() or 1)


@contextmanager
def using_jobs(jobs: int | None) -> Iterator[None]:
    """Use `jobs` threads inside the block, and hold BLAS to one. None keeps the present count."""
    token = _jobs.set(jobs or _jobs.get())
    try:
        with _serial_blas:
            yield
    finally:
        _jobs.reset(token)


def map_shards(function: Callable[[Shard], Result], shards: Iterable[Shard]) -> Iterator[Result]:
    """`function` of each shard, in order, computed on threads.

    Few results wait at a time, so a running sum needs little memory. A map inside a map is serial.
    """
    shards = list(shards)
    jobs = min(job_count(), len(shards))
    if jobs <= 1:
        yield from map(function, shards)
        return
    pool = ThreadPoolExecutor(jobs, initializer=_jobs.set, initargs=(1,))
    waiting: deque[Future[Result]] = deque()
    with _serial_blas:
        try:
            for shard in shards:
                waiting.append(pool.submit(function, shard))
                if len(waiting) > 4 * jobs:
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


def run_shards(function: Callable[[Shard], object], shards: Iterable[Shard]) -> None:
    """Like `map_shards`, for a function that writes its own part of a shared result."""
    deque(map_shards(function, shards), maxlen=0)


def split_evenly(sizes: ArrayLike, shard_size: float) -> list[range]:
    """Consecutive ranges of items, each of about `shard_size` in total.

    The split depends on the data alone, so the number of threads changes no result.
    """
    starts = offsets_of(sizes)[:-1]
    cuts = np.flatnonzero(np.diff(starts // shard_size, prepend=-1)).tolist()
    return [range(first, last) for first, last in pairwise([*cuts, len(starts)])]


def side_by_side(wide: Callable[[], Result], narrow: Callable[[], Other]) -> tuple[Result, Other]:
    """The results of a job that uses all threads, and of one that could use only one."""
    if job_count() == 1:
        return wide(), narrow()
    with ThreadPoolExecutor(1, initializer=_jobs.set, initargs=(1,)) as pool:
        beside = pool.submit(narrow)
        return wide(), beside.result()
