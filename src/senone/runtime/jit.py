"""The decorator for every kernel, with Numba's traps solved once."""

import hashlib
import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.dispatcher import Dispatcher
from numba.core.runtime import rtsys

from senone.runtime.progress import log

Function = TypeVar("Function", bound=Callable[..., Any])

# All of `fastmath` but the promise that there is no infinity, which log zero would break.
_FAST_MATH = {"arcp", "contract", "nsz", "reassoc"}


def jit(function: Function) -> Function:
    """Compile `function` on first use, free of the GIL, and keep the machine code on disk.

    A kernel creates and returns no array. Without reference counts it compiles sooner, and passes
    arrays to other kernels at no cost.
    """
    dispatcher = _dispatcher(function)
    # With no writable folder at all, Numba raises; such a kernel compiles in each run instead.
    with suppress(RuntimeError):
        dispatcher._cache = _KernelCache(function)
    return cast(Function, dispatcher)


def jit_inline(function: Function) -> Function:
    """Like `jit`, for a small helper that only kernels call and that merges into them."""
    return cast(Function, _dispatcher(function, no_cpython_wrapper=True, forceinline=True))


def _dispatcher(function: Function, **options: bool) -> Any:
    common = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
    return numba.njit(fastmath=_FAST_MATH, **common, **options)(function)


class _KernelCache(FunctionCache):
    """Numba's cache, which here opens quickly, and notices edits to a callee in another file."""

    def _index_key(self, signature: Any, codegen: Any) -> tuple[Any, ...]:
        sources = sorted(_source_digest(path) for path in _source_files(self._py_func, set()))
        return (*super()._index_key(signature, codegen), *sources, numba.config.BOUNDSCHECK)

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba's own method first imports all of its compiler, which takes longer than a short job.
        rtsys.initialize(context)
        compiled = None
        with self._guard_against_spurious_io_errors():
            compiled = self._load_overload(signature, context)
        if compiled is None:
            _announce(self._py_func.__module__)
        return compiled


def _source_files(function: Callable[..., Any], seen: set[Callable[..., Any]]) -> set[str]:
    """The files of `function` and of all of our kernels and modules that it reaches."""
    seen.add(function)
    files = {inspect.getfile(function)}
    for name in function.__code__.co_names:
        used = function.__globals__.get(name)
        if isinstance(used, ModuleType) and used.__name__.startswith("senone."):
            files.add(inspect.getfile(used))
        elif isinstance(used, Dispatcher) and (callee := used.py_func) not in seen:
            files |= _source_files(callee, seen)
    return files


@cache
def _source_digest(path: str) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


@cache
def _announce(module: str) -> None:
    log.info("Compiling %s for this CPU (first run only)", module.removeprefix("senone."))
