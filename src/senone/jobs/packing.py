"""Values in the files of a work folder: a pickle, and its arrays raw, so that they can be mapped.

Reading a pickle can run code. These files never travel: see `WorkFolder` for what ensures that.
"""

import io
import pickle
import zlib
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from senone.runtime.arrays import Records, offsets_of
from senone.runtime.files import atomic_path

_ALIGNMENT = 64  # bytes: a cache line
_CHUNK = 1 << 24  # bytes


class DamagedError(Exception):
    """A file is not as it was written, as after a power cut."""


def pack(value: object, refer: Callable[[Any], object] | None = None) -> list[Records]:
    """The parts of a file. Where `refer` gives a name for an object, that stands in for it."""
    stream, buffers = io.BytesIO(), list[pickle.PickleBuffer]()
    packer = (_Packer if refer else pickle.Pickler)(stream, 5, buffer_callback=buffers.append)
    if refer:
        vars(packer)["refer"] = refer
    packer.dump(value)
    raw: list[Any] = [stream.getvalue(), *(buffer.raw() for buffer in buffers)]
    return [np.frombuffer(part, np.uint8) for part in raw]


def write_packed(
    path: Path,
    parts: Sequence[Records],
    pieces: Callable[[Records], Iterable[Records]] = lambda part: [part],
) -> None:
    """The file holds the number of parts, their sizes, the parts, and a checksum of all that."""
    header = np.array([len(parts), *map(len, parts)], np.int64).view(np.uint8)
    checksum = 0
    with atomic_path(path) as partial, partial.open("wb") as file:
        for part in (header, *parts):
            for chunk in chain(pieces(part), [np.zeros(-len(part) % _ALIGNMENT, np.uint8)]):
                file.write(chunk.data)
                checksum = zlib.crc32(chunk.data, checksum)
        file.write(checksum.to_bytes(4))


def check_packed(path: Path) -> None:
    """Raise DamagedError unless the file is there and whole."""
    try:
        with path.open("rb") as file:
            checksum, size = 0, path.stat().st_size - 4
            for first in range(0, size, _CHUNK):
                checksum = zlib.crc32(file.read(min(_CHUNK, size - first)), checksum)
            if size > 0 and file.read() == checksum.to_bytes(4):
                return
    except FileNotFoundError:
        pass
    raise DamagedError(path)


def unpack(content: Records, find: Callable[[Any], object] | None = None) -> Any:
    """The value in the bytes of a file, of which its arrays are views. `find` undoes `refer`."""
    count = int(content[:8].view(np.int64)[0])
    sizes = np.append(8 + 8 * count, content[8 : 8 + 8 * count].view(np.int64))
    starts = offsets_of(sizes + -sizes % _ALIGNMENT)
    _, stream, *buffers = (content[at : at + size] for at, size in zip(starts, sizes, strict=False))
    unpacker = _Unpacker(io.BytesIO(stream.data), buffers=buffers)
    vars(unpacker)["find"] = find
    return unpacker.load()


class _Packer(pickle.Pickler):
    def persistent_id(self, value: Any) -> Any:
        return vars(self)["refer"](value)


class _Unpacker(pickle.Unpickler):
    def persistent_load(self, name: Any) -> Any:
        return vars(self)["find"](name)
