"""Where the arrays of a large corpus live: in files, which are mapped only while they are used.

Outside `using_scratch` the same calls give plain arrays. Files are filled by `write`, never through
a map, so a full disk is an error and not a crash, and workers on other machines can fill them.
"""

import shutil
import time
import uuid
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from typing import Generic, Self, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from senone.jobs.claims import SCRATCH, locked
from senone.jobs.packing import pack, unpack, write_packed
from senone.runtime.arrays import Ints, Records, offsets_of
from senone.runtime.errors import SenoneError
from senone.runtime.files import PARTIAL, explained, remove_files
from senone.runtime.parallel import map_shards

Value = TypeVar("Value")

_REGION = 1 << 26  # bytes of a file that are mapped at a time
_ABANDONED = 600.0  # seconds without a write
_folder: ContextVar[Path | None] = ContextVar("scratch", default=None)
_maps: weakref.WeakValueDictionary[Path, Records] = weakref.WeakValueDictionary()


@contextmanager
def using_scratch(work: Path) -> Iterator[None]:
    """Keep large arrays in a new folder inside `work`, which goes when the block ends."""
    folder = work / f"{uuid.uuid4().hex}.scratch"
    with explained("write in", work):
        folder.mkdir()
        lock = locked(folder / "lock")
    token, has_time = _folder.set(folder), True
    try:
        yield
    except KeyboardInterrupt:
        has_time = False  # Gigabytes take seconds to remove. The next run does it.
        raise
    finally:
        _folder.reset(token)
        if lock:
            lock.close()
        if has_time:
            shutil.rmtree(folder, ignore_errors=True)


def clear_scratch(work: Path) -> None:
    """Remove what killed runs left in `work`."""
    for path in work.glob(f"{SCRATCH}/lock"):
        with suppress(OSError):
            if lock := locked(path, for_sure=True):
                lock.close()
                shutil.rmtree(path.parent)
    for path in work.glob(f".*{PARTIAL}"):
        with suppress(OSError):
            if path.stat().st_mtime < time.time() - _ABANDONED:
                path.unlink()


def scratch_folder() -> Path | None:
    """That of `using_scratch`, for this thread."""
    return _folder.get()


def check_disk(folder: Path, size: float) -> None:
    """Refuse work that will write `size` bytes in a folder that cannot take them."""
    if (free := shutil.disk_usage(folder).free) < size:
        raise SenoneError(
            f"this job needs about {size / 1e9:,.2f} GB in {folder}, and {free / 1e9:,.2f} GB are "
            "free; make room, or name a folder on another disk with --work"
        )


class Stored(Generic[Value]):
    """A value in a file of `folder`, or with no folder in memory. Only the file's name travels."""

    def __init__(self, value: Value | None, folder: Path | None = None) -> None:
        self._value, self.path = None if folder else value, folder and folder / uuid.uuid4().hex
        if self.path:
            write_packed(self.path, pack(value))

    @classmethod
    def at(cls, path: Path) -> Self:
        """The value in a file that is there."""
        stored = cls(None)
        stored.path = path
        return stored

    def get(self) -> Value:
        """The value. Its arrays are mapped for as long as they are referred to."""
        return unpack(_open(self.path)) if self.path else self._value  # type: ignore[return-value]

    def owned(self) -> Self:
        """From now on, the file goes when this object does, unless it has been moved."""
        if self.path:
            weakref.finalize(self, remove_files, self.path)
        return self


class Rows:
    """An array that is written from its first row to its last."""

    def __init__(self, dtype: DTypeLike, *columns: int) -> None:
        self._empty, self._path = np.empty((0, *columns), dtype), _new_file()
        self._content, self._count = bytearray(), 0  # A large one grows with no copy.

    def append(self, rows: Records) -> None:
        if self._path:
            _write(self._path, self._count, rows)
        else:
            self._content += np.ascontiguousarray(rows, self._empty.dtype).ravel().data
        self._count += len(rows)

    def array(self) -> Records:
        if self._path and self._count:
            return _shaped(self._path, self._empty, self._count)
        if self._path:
            remove_files(self._path)
        return np.ndarray((self._count, *self._empty.shape[1:]), self._empty.dtype, self._content)


def filled(
    fill: Callable[[Value, Records], object],
    shards: Sequence[Value],
    lengths: Sequence[int],
    columns: int,
    dtype: DTypeLike = np.float32,
    allocate: Callable[[tuple[int, int], DTypeLike], Records] = np.empty,
) -> Records:
    """(sum(lengths), columns), where `fill(shard, out)` has written each shard's rows."""
    offsets, path = offsets_of(lengths).tolist(), _new_file()
    whole = np.empty((0, columns), dtype) if path else allocate((offsets[-1], columns), dtype)

    def write(task: tuple[Value, int, int]) -> None:
        shard, start, stop = task
        out = np.empty((stop - start, columns), dtype) if path else whole[start:stop]
        fill(shard, out)
        if path:
            _write(path, start, out)

    tasks = zip(shards, offsets, offsets[1:], strict=False)
    for _ in map_shards(write, tasks, at_once=2, far=path is not None):
        pass
    return _shaped(path, whole, offsets[-1]) if path else whole


def lent(array: Records) -> Callable[[], Records]:
    """A way to get a contiguous array again. That of a file can travel, and maps it anew."""
    start = array.ctypes.data
    for reference in _maps.valuerefs():  # Unlike its items, these are safe beside other threads.
        if (whole := reference()) is None or not array.size:
            continue
        if 0 <= (offset := start - whole.ctypes.data) < whole.nbytes:
            return partial(_open, reference.key, array.dtype, array.shape, offset)
    return partial(np.asarray, array)


def regions(array: Records) -> Iterator[Records]:
    """Consecutive parts of an array. Those of a file leave memory as soon as they are dropped."""
    step = max(1, _REGION // max(array.strides[0], 1))
    return (lent(array[first : first + step])() for first in range(0, len(array), step))


def take(array: Records, rows: Ints) -> Records:
    """`array[rows]`, without bringing all of a file into memory."""
    if not (_maps and array.flags.c_contiguous) or (rows[1:] < rows[:-1]).any():
        return array[rows]
    taken, start = Rows(array.dtype, *array.shape[1:]), 0
    for region in regions(array):
        first, last = rows.searchsorted([start, start + len(region)])
        taken.append(region[rows[first:last] - start])
        start += len(region)
    return taken.array()


def mapped(path: Path) -> Records:
    """The bytes of a file, of which `lent` knows the views."""
    if (whole := _maps.get(path)) is None:
        whole = _maps[path] = np.memmap(path, np.uint8, "r+")
    return np.asarray(whole)


def _open(
    path: Path, dtype: DTypeLike = np.uint8, shape: tuple[int, ...] | None = None, offset: int = 0
) -> Records:
    # Nothing writes to it, but for a read-only array each kernel would be compiled again.
    with explained("read", path):
        return np.asarray(np.memmap(path, dtype, "r+", offset, shape))


def _new_file() -> Path | None:
    if (folder := _folder.get()) is None:
        return None
    with explained("write in", folder):
        (path := folder / uuid.uuid4().hex).touch()
    return path


def _write(path: Path, first_row: int, rows: Records) -> None:
    with explained("write in", path.parent), path.open("r+b") as file:
        file.seek(first_row * rows[:1].nbytes)
        file.write(np.ascontiguousarray(rows).data)


def _shaped(path: Path, like: Records, rows: int) -> Records:
    content = mapped(path)
    weakref.finalize(_maps[path].base, remove_files, path)  # Windows must first close the map.
    return content.view(like.dtype).reshape(rows, *like.shape[1:])
