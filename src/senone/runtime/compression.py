"""Large text files, which are compressed if their names end in .gz, .xz or .bz2."""

import bz2
import gzip
import lzma
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from senone.runtime.errors import SenoneError
from senone.runtime.files import PathLike, explained

MAX_BYTES = 4 << 30
_BLOCK = 1 << 20
_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".xz": lzma.open, ".bz2": bz2.open}
_COMPRESSORS: dict[str, Callable[[bytes], bytes]] = {
    ".gz": partial(gzip.compress, compresslevel=4, mtime=0),
    ".xz": partial(lzma.compress, preset=1),
    ".bz2": bz2.compress,
}


def read_unpacked(path: PathLike) -> bytearray:
    """The content of a file, up to `MAX_BYTES`."""
    path = Path(path)
    content = bytearray()
    with explained("read", path), _OPENERS.get(path.suffix.lower(), open)(path, "rb") as file:
        size = path.stat().st_size
        try:
            while size <= MAX_BYTES and (block := file.read(_BLOCK)):
                content += block
                size = len(content)
        except (EOFError, zlib.error, lzma.LZMAError) as error:
            raise SenoneError(f"{path} is cut short or damaged ({error}); copy it again") from error
    if size > MAX_BYTES:
        raise SenoneError(f"{path} holds over {MAX_BYTES >> 30} GiB of text; use a smaller file")
    return content


def compress_for(path: PathLike, block: bytes) -> bytes:
    """A part of the file `path` as it is stored. Parts may be compressed apart and then joined."""
    return _COMPRESSORS.get(Path(path).suffix.lower(), bytes)(block)
