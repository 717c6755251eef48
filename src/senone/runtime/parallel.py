"""Parallel work: map a function over shards, with results in the shards' order."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import Context, ContextVar
from functools import cache, partial
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import ThreadpoolController

from senone.runtime.arrays import offsets_of

Shard = TypeVar("Shard")
Result = TypeVar("Result")
Other = TypeVar("Other")
Workers = Callable[[Callable[[Any], Any], list[Any]], Iterator[Any]]
"""A map that computes elsewhere."""

_jobs: ContextVar[int | None] = ContextVar("jobs", default=None)
_pool: ContextVar[Executor | None] = ContextVar("pool", default=None)
_workers: ContextVar[Workers | None] = ContextVar("workers", default=None)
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


class _Helpers(Executor):
    """Threads for the maps inside large shards, while too few of those are open to use all cores.

    Otherwise each shard keeps its work, as handing it over would only make threads wait.
    """

    def __init__(self, pool: Executor, jobs: int) -> None:
        self._pool, self._jobs, self._open = pool, jobs, list[None]()
        self._is_wanted = True

    def serving(self, function: Callable[[Shard], Result], shard: Shard) -> Result:
        """`function` of a large shard."""
        self._open.append(None)
        try:
            return _afresh(self._jobs, self, function, shard)
        finally:
            self._open.pop()

    def submit(self, function: Callable[..., Result], /, *args: Any, **_: Any) -> Future[Result]:
        if not self._is_wanted:
            raise CancelledError
        if len(self._open) < self._jobs:
            return self._pool.submit(function, *args)
        done = Future[Result]()
        done.set_result(function(*args))
        return done

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Shards that are still open, as after an error or Ctrl-C, end at their next task."""
        self._is_wanted = False


def job_count() -> int:
    """The number of threads that a map started here would use."""
    affinity = getattr(os, "sched_getaffinity", None)
    return _jobs.get() or (len(affinity(0)) if affinity else os.cpu_count() or 1)


@contextmanager
def using_jobs(jobs: int | None) -> Iterator[None]:
    """Use `jobs` threads inside the block, and hold BLAS to one. None keeps the present count.

    Examples
    --------
    >>> with senone.using_jobs(2):
    ...     transcript = model.transcribe("talk.wav")
    """
    token = _jobs.set(jobs or _jobs.get())
    try:
        with _serial_blas:
            yield
    finally:
        _jobs.reset(token)


@contextmanager
def using_workers(workers: Workers) -> Iterator[None]:
    """Hand the shards that can travel to `workers` inside the block."""
    token = _workers.set(workers)
    try:
        yield
    finally:
        _workers.reset(token)


@contextmanager
def keeping_threads() -> Iterator[None]:
    """Let the many short maps inside the block share threads, whose memory and caches stay warm."""
    with _threads(job_count()) as pool:
        token = _pool.set(pool)
        try:
            yield
        finally:
            _pool.reset(token)


def on_cluster() -> bool:
    """Whether shards that can travel do."""
    return _workers.get() is not None


def map_shards(
    function: Callable[[Shard], Result],
    shards: Iterable[Shard],
    *,
    at_once: int = 0,
    far: bool | None = None,
) -> Iterator[Result]:
    """`function` of each shard, in order, computed on threads.

    Few results wait at a time, so a running sum needs little memory. A map inside a map is serial,
    unless the shards are large: then only `at_once` are open, and their own maps share the threads.

    Large shards, and those marked `far`, go to the cluster if there is one. So `function` must
    change nothing, and all that it refers to is sent along.
    """
    shards, jobs = list(shards), job_count()
    if (at_once if far is None else far) and (workers := _workers.get()):
        yield from workers(function, shards)
    elif min(jobs, len(shards)) <= 1:
        yield from map(partial(_afresh, jobs, None, function) if at_once else function, shards)
    elif shared := _pool.get():
        yield from _in_order(shared, function, shards, 4 * jobs)
    elif not at_once:
        with _threads(min(jobs, len(shards))) as pool:
            yield from _in_order(pool, function, shards, 4 * jobs)
    else:
        at_once += jobs // 8
        with _threads(at_once) as openers, _threads(jobs) as pool, _Helpers(pool, jobs) as helpers:
            yield from _in_order(openers, partial(helpers.serving, function), shards, at_once)


@contextmanager
def _threads(count: int) -> Iterator[ThreadPoolExecutor]:
    pool, wait = ThreadPoolExecutor(count, initializer=_jobs.set, initargs=(1,)), True
    with _serial_blas:
        try:
            yield pool
        except (KeyboardInterrupt, GeneratorExit):
            wait = False  # A running shard may take long.
            raise
        finally:
            pool.shutdown(wait, cancel_futures=True)


def _in_order(
    pool: Executor, function: Callable[[Shard], Result], shards: list[Shard], ahead: int
) -> Iterator[Result]:
    waiting: deque[Future[Result]] = deque()
    for shard in shards:
        waiting.append(pool.submit(function, shard))
        if len(waiting) > ahead:
            yield waiting.popleft().result()
    while waiting:
        yield waiting.popleft().result()


def _afresh(
    jobs: int, pool: Executor | None, function: Callable[[Shard], Result], shard: Shard
) -> Result:
    """Call `function` in an empty context, as on a cluster's worker."""
    context = Context()
    context.run(_jobs.set, jobs)
    context.run(_pool.set, pool)
    return context.run(function, shard)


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
    with _threads(1) as pool:
        beside = pool.submit(narrow)
        return wide(), beside.result()
