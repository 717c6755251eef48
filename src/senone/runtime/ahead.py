"""Compiling ahead, in a second process, the kernels that a command's first run will need last.

Numba compiles on one thread, and only when a call shows it the types. ahead.json has the kernels
and types of some jobs in the order of use; the second process starts at the end, so the two meet in
the middle. They share nothing but the cache, and a wrong entry only loses its part of the gain.
tests/runtime/test_ahead.py writes the list, and fails when it is out of date.
"""

import ast
import gc
import json
import os
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

KERNELS = Path(__file__).with_suffix(".json")
_wanted: list[tuple[Sequence[str], ExitStack]] = []  # until the process is started


@contextmanager
def compiling_ahead(jobs: Sequence[str]) -> Iterator[None]:
    """If a kernel of `jobs` is missed, compile the rest in a process that ends with the block."""
    with ExitStack() as ending:
        ending.callback(_wanted.clear)
        _wanted.append((jobs, ending))
        yield


def missed(name: str) -> None:
    """For when the kernel `module:function` is not in the cache, and could be."""
    import subprocess

    from senone.runtime.parallel import job_count

    # A thread of a pool counts one job, but is there only if more are allowed.
    has_cores = job_count() > 1 or threading.current_thread() is not threading.main_thread()
    with suppress(IndexError, OSError):  # It was not asked for, or the system refuses it.
        if has_cores and name in dict(listed(_wanted[0][0])) and sys.executable:
            jobs, ending = _wanted.pop()
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, *jobs],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            )
            ending.enter_context(process)
            ending.callback(process.kill)


def listed(jobs: Sequence[str]) -> list[Any]:
    """The name and the arguments of each kernel of `jobs`, in the order of their first use."""
    lists = json.loads(KERNELS.read_bytes())
    kernels = [kernel for job in jobs for kernel in lists.get(job, ())]
    return [kernel for n, kernel in enumerate(kernels) if kernel not in kernels[:n]]


def type_of(description: Any) -> Any:
    """Numba's type of a dtype, of [dtype, dimensions, layout, read-only] or of {tuple: members}."""
    from pkgutil import resolve_name

    import numba
    import numpy as np

    if isinstance(description, str):
        fields = ast.literal_eval(description) if description[0] in "[{" else description
        return numba.from_dtype(np.dtype(fields))
    if isinstance(description, list):
        return numba.types.Array(type_of(description[0]), *description[1:])
    ((name, members),) = description.items()
    return numba.types.BaseTuple.from_types([*map(type_of, members)], resolve_name(name))


def _compile(jobs: Sequence[str]) -> None:
    from pkgutil import resolve_name

    for name, arguments in reversed(listed(jobs)):
        with suppress(Exception):
            resolve_name(name).compile(tuple(map(type_of, arguments)))


if __name__ == "__main__":
    gc.set_threshold(500_000)
    # The input ends when the command does, even if that is killed.
    threading.Thread(target=lambda: (os.read(0, 1), os._exit(0)), daemon=True).start()
    _compile(sys.argv[1:])
    os._exit(0)
