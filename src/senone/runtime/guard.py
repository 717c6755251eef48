"""No input is ever an output's victim.

Inside `guarding_inputs`, the readers and writers of `runtime.files` declare their files here, and a
file that is declared as both is refused, in whichever order that happens. Files are known by their
device and inode, so links and other spellings of a path change nothing.
"""

import os
import stat
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from senone.runtime.errors import SenoneError

_File = str | os.PathLike[str] | int


class _Declared(NamedTuple):
    inputs: dict[Hashable, _File]
    outputs: dict[Hashable, _File]
    refusals: list[str]


_declared: ContextVar[_Declared | None] = ContextVar("declared", default=None)


@contextmanager
def _declaring(declared: _Declared | None) -> Iterator[None]:
    token = _declared.set(declared)
    try:
        yield
    finally:
        _declared.reset(token)


@contextmanager
def guarding_inputs() -> Iterator[None]:
    """Nothing that the block reads may be replaced in it. A block within another is part of it."""
    with _declaring(_declared.get() or _Declared({}, {}, [])):
        yield


@contextmanager
def peeking() -> Iterator[None]:
    """For reads that only ask what a file is. An earlier result may then still be replaced."""
    with _declaring(None):
        yield


def declare_inputs(*files: _File) -> None:
    """Protect files, given by path or descriptor. Folders and missing files are passed over."""
    if declared := _declared.get():
        if declared.refusals:  # A reader may have taken the first for the fault of one item.
            raise SenoneError(declared.refusals[0])
        for file in files:
            if identity := _identity(file):
                declared.inputs.setdefault(identity, file)
                _refuse_clash(declared, identity)


def declare_output(file: _File, *, now: bool = False) -> None:
    """Refuse a file that is an input; and later its use as one, unless it is replaced `now`."""
    if (declared := _declared.get()) and (identity := _identity(file)):
        declared.outputs[identity] = file
        _refuse_clash(declared, identity)
        if now:  # The system may give its inode to any new file.
            del declared.outputs[identity]


def _refuse_clash(declared: _Declared, identity: Hashable) -> None:
    if identity in declared.inputs and identity in declared.outputs:
        source, output = declared.inputs[identity], declared.outputs[identity]
        alias = "" if isinstance(source, int) or str(source) == str(output) else f" ({source})"
        declared.refusals.append(f"{output} is an input{alias}; write the results to another place")
        raise SenoneError(declared.refusals[-1])


def _identity(file: _File) -> Hashable:
    try:
        status = os.stat(file)  # noqa: PTH116
    except (OSError, ValueError):
        return None
    if not stat.S_ISREG(status.st_mode):
        return None
    if status.st_ino or isinstance(file, int):
        return status.st_dev, status.st_ino
    return os.path.normcase(os.path.realpath(file))  # Some network drives number no files.
