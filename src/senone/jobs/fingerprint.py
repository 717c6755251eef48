"""Short names for inputs and settings, by which a later run knows work that is already done."""

import hashlib
import pickle
import sys
from dataclasses import fields, is_dataclass
from functools import cache, cached_property
from pathlib import Path
from types import CodeType, FunctionType, SimpleNamespace
from typing import Any, cast

import numpy as np

from senone.runtime.files import with_offset


def fingerprint(*values: object) -> str:
    """32 hex digits, which change with `values`, with senone's code and with their classes'.

    A `Path` stands for its file, by its place, size and times of change. So do those that a
    value gives by a method `files_read`.
    """
    digest = hashlib.sha256(_code())
    pickler = _ByValue(SimpleNamespace(write=digest.update), 5)
    pickler.fast = True  # Whether two equal values are one object must not matter.
    pickler.dump(values)
    return digest.hexdigest()[:32]


class _ByValue(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        kind = type(value)
        if isinstance(value, Path):
            return tuple, (_stamp(value),)
        if isinstance(value, np.ndarray):
            content = hashlib.sha256(np.ascontiguousarray(value).data).digest()
            return tuple, ((value.dtype.str, value.shape, content),)
        if hasattr(kind, "files_read"):
            return tuple, ((str(value), value.files_read()),)
        if isinstance(value, CodeType):
            return tuple, ((value.co_code, value.co_names, [*map(_ordered, value.co_consts)]),)
        if is_dataclass(kind) or (any(map(_is_ours, kind.__mro__)) and hasattr(value, "__dict__")):
            names = vars(value) if hasattr(value, "__dict__") else [f.name for f in fields(value)]
            incidental = _incidental(cast(Any, kind))
            attributes = [(n, _ordered(getattr(value, n))) for n in names if n not in incidental]
            return tuple, ((kind.__name__, attributes, _foreign_code(cast(Any, kind))),)
        return NotImplemented


def _ordered(value: object) -> object:
    """A set of strings has another order in each process."""
    return sorted(value, key=repr) if isinstance(value, set | frozenset) else value


def _is_ours(kind: type) -> bool:
    return kind.__module__.startswith("senone.")


@cache
def _foreign_code(kind: type) -> list[object]:
    """What stands for a user's class: its module's source, and its members, for a notebook's."""
    code: list[object] = []
    for base in kind.__mro__:
        if not _is_ours(base) and base.__module__ not in sys.stdlib_module_names - {"__main__"}:
            source = getattr(sys.modules.get(base.__module__), "__file__", None)
            code.append(source and Path(source).is_file() and Path(source).read_bytes())
            for name, member in vars(base).items():
                if isinstance(function := getattr(member, "fget", member), FunctionType):
                    code.append(function.__code__)
                elif isinstance(member, int | float | str) and not name.startswith("__"):
                    code.append((name, member))
    return code


def _stamp(path: Path) -> tuple[object, ...]:
    try:
        status = path.stat()
    except OSError:
        archive, offset = with_offset(path)
        return (str(path),) if offset is None else (*_stamp(Path(archive)), offset)
    # Copying and unpacking can set the first time, but not the second.
    return str(path.absolute()), status.st_size, status.st_mtime_ns, status.st_ctime_ns


@cache
def _incidental(kind: type) -> set[str]:
    """The attributes that are no part of a value."""
    unequal = (
        {setting.name for setting in fields(kind) if not setting.compare}
        if is_dataclass(kind)
        else set()
    )
    return unequal | {n for n in dir(kind) if isinstance(getattr(kind, n, None), cached_property)}


@cache
def _code() -> bytes:
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, sources))).digest()
