"""The machine code of kernels on disk: a file for each, named by all that it depends on.

Numba's own cache misses edits to a callee in another file, imports all of the compiler before it
loads anything, has an index that a crash or a second process can leave wrong, and only grows.
"""

import hashlib
import inspect
import os
import pickle
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, cached_property
from numbers import Number
from pathlib import Path
from types import ModuleType
from typing import Any

import numba
from numba.core.caching import CompileResultCacheImpl
from numba.core.runtime import rtsys
from numba.extending import is_jitted

from senone.runtime import ahead
from senone.runtime.errors import SenoneError
from senone.runtime.files import PARTIAL, atomic_path, remove_files
from senone.runtime.progress import log

_VERSIONS = 3  # of a kernel for one kind of machine, as installs may take turns at a folder
_UNUSED = 60 * 24 * 3600.0  # seconds, after which any file goes
_DIGEST = 8  # hexadecimal digits
# The kernel and the machine; the version; the types of the arguments.
_NAME = re.compile(rf"(.+\.[0-9a-f]{{{_DIGEST}}})([0-9a-f]{{{_DIGEST}}})[0-9a-f]{{8,}}\.nbc")
_COMPILER = [str(Path(__file__).with_name(name)) for name in ("jit.py", "compiling.py")]


class KernelCache:
    """What Numba's dispatcher asks before it compiles, and tells afterwards."""

    cache_path = None  # for the dispatcher's `stats`

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self.name = function, f"{function.__module__}:{function.__qualname__}"

    @cached_property
    def _store(self) -> Any:
        """Numba chooses the folder: NUMBA_CACHE_DIR, beside the source, or the user's own."""
        with suppress(RuntimeError):  # None of them can be written.
            return CompileResultCacheImpl(self._function)
        return None

    def load_overload(self, signature: Any, context: Any) -> Any:
        if self._store:
            with suppress(OSError, EOFError, pickle.UnpicklingError):
                content = (file := self._file(signature, context.codegen())).read_bytes()
                with suppress(OSError):  # It may be another user's.
                    os.utime(file)
                if b"NRT_" in content:  # It calls Numba's allocator, which takes long to start.
                    rtsys.initialize(context)
                return self._store.rebuild(context, pickle.loads(content))
            ahead.missed(self.name)
        _announce(is_kept=bool(self._store))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if self._store and self._store.check_cachable(compiled):
            # A full disk costs the next run a compilation, and this one nothing.
            with suppress(SenoneError, OSError):
                with atomic_path(file := self._file(signature, compiled.codegen)) as path:
                    path.write_bytes(pickle.dumps(self._store.reduce(compiled)))
                _evict(file)

    def _file(self, signature: Any, codegen: Any) -> Path:
        function, sources = self._function, [*_sources(self._function, set())]
        machine = codegen.magic_tuple(), sys.implementation.cache_tag
        compiler = numba.__version__, numba.config.BOUNDSCHECK, [*map(source_digest, _COMPILER)]
        # The closures of one function are in use together, and are no versions of each other.
        version = compiler, sources[:1] if function.__closure__ else sources
        whole = version, sources, function.__code__.co_firstlineno, [*map(_layout, signature)]
        digests = _digest(machine)[:_DIGEST] + _digest(version)[:_DIGEST] + _digest(whole)
        name = self._store.filename_base.rpartition("-")[0]  # less its line
        return Path(self._store.locator.get_cache_path(), f"{name}.{digests}.nbc")


def _evict(new: Path) -> None:
    """Remove all but the versions of its kernel that were last used, and all that is long unused.

    Files are read whole and replaced whole, so at worst another process compiles one again.
    """
    kernel, current = _NAME.findall(new.name)[0]
    versions: dict[str, list[tuple[float, Path]]] = {}
    for file in (*new.parent.glob("*.nbc"), *new.parent.glob(f".*{PARTIAL}")):
        with suppress(OSError):
            used, name = file.stat().st_mtime, _NAME.fullmatch(file.name)
            if (name or file.suffix != ".nbc") and used < time.time() - _UNUSED:
                file.unlink()
            elif name and name[1] == kernel and name[2] != current:
                versions.setdefault(name[2], []).append((used, file))
    for files in sorted(versions.values(), key=max, reverse=True)[_VERSIONS - 1 :]:
        remove_files(*(file for _, file in files))


def _sources(function: Callable[..., Any], seen: set[Callable[..., Any]]) -> Iterator[object]:
    """What stands for the file of `function`, and for each kernel and constant that it reaches."""
    seen.add(function)
    yield source_digest(inspect.getfile(function))
    enclosed = (cell.cell_contents for cell in function.__closure__ or ())
    used: Any
    for used in (*map(function.__globals__.get, function.__code__.co_names), *enclosed):
        if isinstance(used, Number):
            yield used
        elif isinstance(used, ModuleType) and used.__name__.startswith("senone."):
            yield source_digest(inspect.getfile(used))
        elif is_jitted(used) and (callee := used.py_func) not in seen:
            yield from _sources(callee, seen)


def _layout(kind: Any) -> object:
    """A type's name, but that of a named tuple would lack its fields."""
    if isinstance(kind, numba.types.BaseNamedTuple):
        return kind.instance_class, kind.fields, [*map(_layout, kind)]
    return str(kind)


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


@cache
def source_digest(path: str) -> str:
    """Of a file as it was when it was first asked for."""
    with suppress(OSError):
        return hashlib.sha256(Path(path).read_bytes()).hexdigest()
    return path  # A notebook's cell has no file, and is named by a hash of its code.


@cache
def _announce(*, is_kept: bool) -> None:
    if is_kept:
        log.info("Compiling for this CPU, which only a first run does")
    else:
        log.warning("Compiling in each run; set NUMBA_CACHE_DIR to a folder that you can write in")
