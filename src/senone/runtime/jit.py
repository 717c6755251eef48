"""The decorator for every kernel, with Numba's traps solved once.

Four private parts of Numba are used, and tests/runtime/test_jit.py fails if one of them changes:
the option `_nrt`, a dispatcher's `_cache`, `CompileResultCacheImpl` and `rtsys`.
"""

import hashlib
import inspect
import pickle
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, cached_property
from numbers import Number
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import CompileResultCacheImpl
from numba.core.runtime import rtsys
from numba.extending import is_jitted

from senone.runtime.errors import SenoneError
from senone.runtime.files import atomic_path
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
    dispatcher._cache = _KernelCache(function)
    return cast(Function, dispatcher)


def jit_inline(function: Function) -> Function:
    """Like `jit`, for a small helper that only kernels call and that merges into them."""
    return cast(Function, _dispatcher(function, no_cpython_wrapper=True, forceinline=True))


def _dispatcher(function: Function, **options: bool) -> Any:
    _source_digest(inspect.getfile(function))  # Now, since it may be edited before the first call.
    common = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
    return numba.njit(fastmath=_FAST_MATH, **common, **options)(function)


class _KernelCache:
    """A file for each compiled kernel, named by all that it depends on.

    Numba's own cache misses edits to a callee in another file, imports all of the compiler before
    it loads anything, and has an index that a crash or a second process can leave wrong.
    """

    cache_path = None  # for the dispatcher's `stats`

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    @cached_property
    def _store(self) -> Any:
        """Numba chooses the folder: NUMBA_CACHE_DIR, beside the source, or the user's own."""
        with suppress(RuntimeError):  # None of them can be written.
            return CompileResultCacheImpl(self._function)
        return None

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)  # Loaded code may call Numba's allocator.
        if self._store:
            with suppress(OSError, EOFError, pickle.UnpicklingError):
                content = self._file(signature, context.codegen()).read_bytes()
                return self._store.rebuild(context, pickle.loads(content))
        _announce(is_kept=bool(self._store))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if self._store and self._store.check_cachable(compiled):
            # A full disk costs the next run a compilation, and this one nothing.
            with (
                suppress(SenoneError),
                atomic_path(self._file(signature, compiled.codegen)) as path,
            ):
                path.write_bytes(pickle.dumps(self._store.reduce(compiled)))

    def _file(self, signature: Any, codegen: Any) -> Path:
        compiler = numba.__version__, numba.config.BOUNDSCHECK, _source_digest(__file__)
        sources = [*_sources(self._function, set())]
        key = compiler, codegen.magic_tuple(), sources, [*map(_layout, signature)]
        digest = hashlib.sha256(repr(key).encode()).hexdigest()[:24]
        folder = self._store.locator.get_cache_path()
        return Path(folder, f"{self._store.filename_base}.{digest}.nbc")


def _sources(function: Callable[..., Any], seen: set[Callable[..., Any]]) -> Iterator[object]:
    """What stands for the file of `function`, and for each kernel and constant that it reaches."""
    seen.add(function)
    yield _source_digest(inspect.getfile(function))
    enclosed = (cell.cell_contents for cell in function.__closure__ or ())
    used: Any
    for used in (*map(function.__globals__.get, function.__code__.co_names), *enclosed):
        if isinstance(used, Number):
            yield used
        elif isinstance(used, ModuleType) and used.__name__.startswith("senone."):
            yield _source_digest(inspect.getfile(used))
        elif is_jitted(used) and (callee := used.py_func) not in seen:
            yield from _sources(callee, seen)


def _layout(kind: Any) -> object:
    """A type's name, but that of a named tuple would lack its fields."""
    if isinstance(kind, numba.types.BaseNamedTuple):
        return kind.instance_class, kind.fields, [*map(_layout, kind)]
    return str(kind)


@cache
def _source_digest(path: str) -> str:
    with suppress(OSError):
        return hashlib.sha256(Path(path).read_bytes()).hexdigest()
    return path  # A notebook's cell has no file, and is named by a hash of its code.


@cache
def _announce(*, is_kept: bool) -> None:
    if is_kept:
        log.info("Compiling for this CPU, which only a first run does")
    else:
        log.warning("Compiling in each run; set NUMBA_CACHE_DIR to a folder that you can write in")
