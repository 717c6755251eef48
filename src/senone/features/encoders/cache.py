"""Hidden states on disk, by the samples and the encoder that gave them, in a byte a number."""

import os
import shutil
import threading
import time
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from senone.runtime.arrays import Floats, Records
from senone.runtime.caches import cache_folder
from senone.runtime.errors import SenoneError
from senone.runtime.files import atomic_path, remove_files
from senone.runtime.progress import log

_GB = 1e9
_DEFAULT_LIMIT = "10"  # GB: a day of speech
_SPARE = 2 * _GB  # of the disk, for scratch files and for the results themselves


class Coded(NamedTuple):
    """Each column in 256 even steps from its least value to its greatest."""

    scales: Floats
    """(2, dimensions): the least value, and the step."""
    codes: Records
    """(frames, dimensions)"""

    @classmethod
    def of(cls, states: Floats) -> Self:
        low = states.min(axis=0)
        step = (states.max(axis=0) - low) / 255 + np.float32(1e-20)
        return cls(np.stack([low, step]), ((states - low) / step + 0.5).astype(np.uint8))

    def decoded(self, rows: slice) -> Floats:
        """The values of some frames."""
        values = self.codes[rows] * self.scales[1]
        values += self.scales[0]
        return values


def load(key: str, shape: tuple[int, int]) -> Coded | None:
    """What `save` kept, if it is still there and whole."""
    with suppress(OSError, ValueError):
        content = memoryview((path := _folder() / f"{key}.states").read_bytes())
        if zlib.crc32(content[4:]).to_bytes(4) == content[:4]:
            with suppress(OSError):
                path.touch()
            scales = np.frombuffer(content, np.float32, 2 * shape[1], 4).reshape(2, -1)
            return Coded(
                scales, np.frombuffer(content, np.uint8, -1, 4 + scales.nbytes).reshape(shape)
            )
    return None


def save(key: str, coded: Coded) -> None:
    """Keep the states, if there is room. Without it, they are only computed again."""
    content, limit = coded.scales.tobytes() + coded.codes.tobytes(), _limit()
    if not limit:
        return
    with _lock:
        try:
            if shutil.disk_usage(folder := _folder()).free < _SPARE:
                _warn_once("its disk is nearly full")
            elif not _space(folder).claim(len(content), limit):
                _warn_once("it is full; SENONE_CACHE_GB sets its size")
            else:
                with atomic_path(folder / f"{key}.states") as path:
                    path.write_bytes(zlib.crc32(content).to_bytes(4) + content)
        except (OSError, SenoneError):
            _warn_once("it cannot be written; SENONE_CACHE sets its folder")


@cache
def _warn_once(reason: str) -> None:
    log.warning(f"Speech may be encoded several times, as the cache cannot keep it: {reason}")


class _Space:
    """The size of the cache. The files that earlier runs used longest ago make room."""

    def __init__(self, folder: Path) -> None:
        log.info(f"Encoded speech is kept in {folder}")
        stats = []
        for path in folder.glob("*.states"):
            with suppress(FileNotFoundError):  # Another run may be making room.
                stats.append((path.stat(), path))
        self._used = sum(status.st_size for status, _ in stats)
        self._oldest_last = sorted(
            ((s.st_mtime, s.st_size, path) for s, path in stats), reverse=True
        )

    def claim(self, size: int, limit: float) -> bool:
        # This run's own files stay, or a corpus larger than the cache would never find any.
        while self._used + size > limit and self._oldest_last:
            _, freed, path = self._oldest_last.pop()
            if not path.exists() or path.stat().st_mtime < _STARTED:
                remove_files(path)
                self._used -= freed
        if has_room := self._used + size <= limit:
            self._used += size
        return has_room


_STARTED, _lock, _space = time.time(), threading.Lock(), cache(_Space)


def _folder() -> Path:
    return cache_folder("encoded")


def _limit() -> float:
    try:
        return _GB * float(text := os.environ.get("SENONE_CACHE_GB") or _DEFAULT_LIMIT)
    except ValueError:
        raise SenoneError(f"SENONE_CACHE_GB must be a number, not {text!r}") from None
