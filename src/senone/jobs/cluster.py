"""The map over shards on the workers of a Dask cluster."""

import logging
import pickle
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, chdir, contextmanager
from contextvars import Context
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any
from uuid import uuid4

from senone.jobs.fingerprint import fingerprint
from senone.runtime.errors import SenoneError
from senone.runtime.parallel import using_jobs, using_workers
from senone.runtime.progress import log

_PATIENCE = 10.0  # seconds, for the scheduler to answer
_OTHER_CODE = "install this very version of senone for the scheduler and for every worker"
_functions: dict[str, Callable[[Any], Any]] = {}
_lock = threading.Lock()


@contextmanager
def using_scheduler(scheduler: Any) -> Iterator[None]:
    """Do the large steps inside the block on a `dask.distributed` cluster.

    `scheduler` is its address, the path of its JSON file, or a cluster or client; None is ignored.
    Workers need the same senone, and must see the audio and the work folder under the same paths.

    Examples
    --------
    >>> import os
    >>> with senone.using_scheduler(os.environ.get("MY_SCHEDULER")):
    ...     results = model.transcribe_corpus("new")
    """
    if scheduler is None:
        yield
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise SenoneError('a cluster needs Dask: pip install "senone[dask]"') from error
    with ExitStack() as stack:
        client = scheduler
        if not isinstance(scheduler, Client):
            # Dask logs a traceback for what `_Workers` says in a line.
            noisy = logging.getLogger("distributed.client")
            stack.callback(noisy.setLevel, noisy.level)
            noisy.setLevel(logging.CRITICAL)
            stack.callback((client := _connected(scheduler)).close)
        with using_workers(_Workers(client)):
            yield


def _connected(scheduler: Any) -> Any:
    from distributed import Client
    from distributed.comm import resolve_address

    # Dask would wait for a missing file without a word, and takes a wrong address badly.
    try:
        if str(scheduler).endswith(".json"):
            Path(scheduler).stat()
            return Client(scheduler_file=str(scheduler), timeout=_PATIENCE, set_as_default=False)
        if isinstance(scheduler, str):
            resolve_address(scheduler)
        return Client(scheduler, timeout=_PATIENCE, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise SenoneError(f"cannot reach the Dask scheduler at {scheduler}: {error}") from error


class _Workers:
    def __init__(self, client: Any) -> None:
        self._client = client

    def __call__(self, function: Callable[[Any], Any], shards: Sequence[Any]) -> Iterator[Any]:
        from cloudpickle import dumps
        from distributed import KilledWorker

        client, name, futures = self._client, uuid4().hex, deque[Any]()
        try:
            workers = self._threads()
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                # As a task, and not scattered, so that the scheduler can replace a lost copy.
                shared = client.submit(bytes, dumps(function, 5), key=f"model-{name}")
            code, folder = fingerprint(), str(Path.cwd())
            for n, shard in enumerate(shards):
                # Each pass gives a shard to the same worker, which has its files in its cache.
                near = [workers[n * len(workers) // len(shards)]]
                task = name, shared, dumps(shard, 5), code, folder
                options = {"key": f"shard{name}-{n}", "workers": near, "allow_other_workers": True}
                futures.append(client.submit(_run, *task, **options))
            while futures:
                result, messages = futures.popleft().result()
                for level, message in messages:
                    log.log(level, message)
                yield pickle.loads(result)
        except KilledWorker as error:
            raise SenoneError("one shard ended several workers; give them more memory") from error
        except (OSError, CancelledError, RuntimeError, ImportError) as error:
            if isinstance(error, ImportError) or "deserialization" in str(error):
                raise SenoneError(_OTHER_CODE) from error
            if client.status == "running" and not isinstance(error, CancelledError):
                raise
            raise SenoneError("the Dask scheduler is gone; start it, and run this again") from error

    def _threads(self) -> list[str]:
        """A worker's address for each of its threads."""
        if not (counts := self._client.nthreads()):
            log.info("Waiting for a worker to join the cluster")
            self._client.wait_for_workers(1)
            return self._threads()
        return [address for address in sorted(counts) for _ in range(counts[address])]


class _Directory:
    """A worker's, which is the client's while its shards run, since inputs have relative paths."""

    def __init__(self) -> None:
        self._turn, self._folder, self._inside = threading.Condition(), "", 0
        self._restore = ExitStack()

    @contextmanager
    def changed_to(self, folder: str) -> Iterator[None]:
        with self._turn:
            self._turn.wait_for(lambda: not self._inside or self._folder == folder)
            if not self._inside and Path(folder).is_dir():
                self._restore.enter_context(chdir(folder))
            self._folder, self._inside = folder, self._inside + 1
        try:
            yield
        finally:
            with self._turn:
                self._inside -= 1
                if not self._inside:
                    self._restore.close()
                    self._turn.notify_all()


_directory = _Directory()


def _run(
    name: str, function: bytes, shard: bytes, code: str, folder: str
) -> tuple[bytes, list[tuple[int, str]]]:
    """On a worker: the result for one shard, and the warnings that came with it."""
    from cloudpickle import dumps

    if code != fingerprint():
        raise SenoneError(_OTHER_CODE)
    with _lock:
        if name not in _functions:
            _functions.clear()
            _functions[name] = pickle.loads(function)
        work = _functions[name]
    thread, warned = threading.get_ident(), BufferingHandler(1000)
    warned.addFilter(lambda record: record.thread == thread and record.levelno >= logging.WARNING)

    def alone() -> bytes:
        with using_jobs(1), _directory.changed_to(folder):
            return dumps(work(pickle.loads(shard)), 5)

    log.addHandler(warned)
    try:
        return Context().run(alone), [
            (entry.levelno, entry.getMessage()) for entry in warned.buffer
        ]
    finally:
        log.removeHandler(warned)
