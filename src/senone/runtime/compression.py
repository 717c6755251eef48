"""Large text files, which are compressed if their names end in .gz, .xz or .bz2."""

import bz2
import gzip
import lzma
import math
import zlib
from collections.abc import Callable
from functools import partial
from json import detect_encoding
from pathlib import Path
from typing import Any

from senone.runtime.errors import SenoneError
from senone.runtime.files import PathLike, decode_text, explained, read_blocks

# Text shrinks to a quarter or so. A small file that unpacks to far more is not read to its end.
MOST_GROWTH, FREE_GROWTH = 100, 256 << 20
_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".xz": lzma.open, ".bz2": bz2.open}
_COMPRESSORS: dict[str, Callable[[bytes], bytes]] = {
    ".gz": partial(gzip.compress, compresslevel=4, mtime=0),
    ".xz": partial(lzma.compress, preset=1),
    ".bz2": bz2.compress,
}


def read_unpacked(path: PathLike) -> bytearray:
    """The content of a text file. UTF-16 comes as UTF-8, for the parsers that read bytes."""
    path = Path(path)
    content = bytearray()
    with explained("read", path), _OPENERS.get(path.suffix.lower(), open)(path, "rb") as file:
        most_bytes = FREE_GROWTH + MOST_GROWTH * path.stat().st_size if path.is_file() else math.inf
        try:
            for block in read_blocks(file, path):
                content += block
                if len(content) > most_bytes:
                    raise SenoneError(
                        f"{path} unpacks to over {MOST_GROWTH} times its size, as no real text "
                        "does; if you trust it, unpack it first"
                    )
        except (EOFError, zlib.error, lzma.LZMAError) as error:
            raise SenoneError(f"{path} is cut short or damaged ({error}); copy it again") from error
    if detect_encoding(bytes(content[:4])) != "utf-8":
        return bytearray(decode_text(bytes(content), path), "utf-8")
    return content


def compress_for(path: PathLike, block: bytes) -> bytes:
    """A part of the file `path` as it is stored. Parts may be compressed apart and then joined."""
    return _COMPRESSORS.get(Path(path).suffix.lower(), bytes)(block)
