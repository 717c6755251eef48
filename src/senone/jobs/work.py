"""The work folder, in which a job leaves what it has done for a later run to find."""

import os
import tempfile
import time
import uuid
import weakref
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from senone.jobs.claims import ORIGIN, SAVED
from senone.jobs.fingerprint import fingerprint
from senone.jobs.packing import DamagedError, check_packed, pack, unpack, write_packed
from senone.jobs.scratch import Stored, clear_scratch, mapped, regions, scratch_folder
from senone.runtime.collector import without_collections
from senone.runtime.files import PathLike, explained, remove_files
from senone.runtime.progress import log

_NO_NAME, _STORED = (None, None), "stored "
_LARGE = 1 << 24  # bytes of a file that is mapped, not read


@dataclass(frozen=True)
class Disposable:
    """The path of a work folder that serves only to go on after a crash."""

    path: Path

    def __fspath__(self) -> str:
        return str(self.path)


class WorkFolder:
    """Values under keys, for `senone.jobs.resume`. Several jobs may use one folder at once.

    Files are written while the job goes on, so use it in a `with` block. With no path, nothing is
    kept. The names of the files depend on when and where this file system made the folder, which
    no sender can know or set: so no file is ever read from a folder that was copied here. Nor is
    one that belongs to another user.
    """

    def __init__(self, path: PathLike | None) -> None:
        self.path = None if path is None else Path(path).absolute()
        self.is_disposable = isinstance(path, Disposable)
        self._names: dict[int, tuple[Callable[[], object], str]] = {}
        self._writer, self._writing = ThreadPoolExecutor(1), list[Future[None]]()
        if self.path:
            with explained("use the work folder", self.path):
                self.path.mkdir(parents=True, exist_ok=True)
                with suppress(FileExistsError):
                    (self.path / ORIGIN).touch(exist_ok=False)
                clear_scratch(self.path)
                origin = (self.path / ORIGIN).lstat()
                # A network disk may give our files another owner than ourselves.
                with tempfile.TemporaryFile(dir=self.path) as ours:
                    self._owner = os.fstat(ours.fileno()).st_uid
            self._origin = origin.st_ino, origin.st_ctime_ns, self._owner

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type | None, *_: object) -> None:
        is_urgent = failure is KeyboardInterrupt
        self._writer.shutdown(wait=not is_urgent, cancel_futures=is_urgent)
        if not failure:
            self._wait()

    def __contains__(self, key: str) -> bool:
        try:
            return self.path is not None and self._file(key).lstat().st_uid == self._owner
        except OSError:
            return False

    def key(self, *inputs: object) -> str:
        """The `fingerprint` of `inputs`; or, as it takes time, nothing if nothing is kept."""
        return fingerprint(*inputs) if self.path else ""

    def save(self, key: str, value: object, apart: Sequence[object] = (), **given: object) -> None:
        """Keep `value`, whose arrays must not change from here on.

        Each of its parts in `apart` gets a file of its own, which the next value shares if it
        has the same object. Those that are `given` are left out, as `load` is given them too.
        """
        if self.path is None:
            return
        self._wait()
        names = {id(part): (part, name) for name, part in given.items() if part is not None}
        for part in apart:
            if id(part) not in names:
                known, name = self._names.get(id(part), (object, ""))
                names[id(part)] = part, name if known() is part else self._write(part, {})
        self._write(value, names, key)
        self._names = {number: (_weakly(part), name) for number, (part, name) in names.items()}

    def load(self, key: str, **given: object) -> Any:
        """The value under `key`; None if there is none, or if it is damaged."""
        if key not in self:
            return None
        self._wait()
        loaded = dict(given)

        def find(name: str) -> Any:
            if name not in loaded:
                if name not in self:
                    raise DamagedError(self._file(name))
                check_packed(path := self._file(name))
                if name.startswith(_STORED):
                    loaded[name] = Stored.at(path)
                elif scratch_folder() and path.stat().st_size > _LARGE:
                    loaded[name] = unpack(mapped(path), find)
                else:
                    loaded[name] = unpack(np.fromfile(path, np.uint8), find)
            return loaded[name]

        try:
            with explained("read", self._file(key)):
                value = find(key)
        except DamagedError as error:
            log.warning(f"{error} is damaged or gone, so its work is done again")
            return None
        self._names = {
            id(part): (_weakly(part), name) for name, part in loaded.items() if name != key
        }
        loaded.clear()  # `find` refers to itself, and would keep them until the next collection.
        return value

    def discard(self, key: str) -> None:
        """Remove a value, once all that was saved before is written. Its parts stay."""
        self._writing.append(self._writer.submit(remove_files, self._file(key)))

    def expire(self, life: float, in_use: Sequence[str]) -> None:
        """Remove the values that were neither saved nor `in_use` within `life` seconds."""
        with suppress(OSError):
            for key in filter(self.__contains__, in_use):
                os.utime(self._file(key))
            files = self.path.glob(SAVED) if self.path else ()
            remove_files(*(file for file in files if file.stat().st_mtime < time.time() - life))

    def _write(self, value: object, names: Mapping[int, tuple[object, str]], key: str = "") -> str:
        key = key or uuid.uuid4().hex
        if isinstance(value, Stored) and value.path:
            with explained("write", path := self._file(_STORED + key)):
                value.path = value.path.replace(path)
            return _STORED + key
        refer = (lambda part: names.get(id(part), _NO_NAME)[1]) if names else None
        with without_collections():
            parts = pack(value, refer)
        self._writing.append(self._writer.submit(write_packed, self._file(key), parts, regions))
        return key

    def _wait(self) -> None:
        while self._writing:
            self._writing.pop(0).result()

    def _file(self, key: str) -> Path:
        assert self.path
        return self.path / f"{fingerprint(self._origin, key)}.saved"


def _weakly(part: object) -> Callable[[], object]:
    """A way to know a saved part again that, where its type allows, does not keep it in memory."""
    try:
        return weakref.ref(part)
    except TypeError:
        return lambda: part
