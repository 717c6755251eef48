"""Kaldi's archives of matrices (ark), and its lists of places in them (scp)."""

import mmap
import os
import re
import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path

import numpy as np

from senone.corpus.locating import Finder
from senone.features.kaldi_stream import BINARY_MARK, KaldiStream
from senone.runtime.arrays import Floats
from senone.runtime.errors import SenoneError
from senone.runtime.files import PathLike, atomic_path, explained, read_text, write_text

_RANGE = r"(:|\d{1,9}:\d{1,9})"
_PLACE = re.compile(rf"(.+?)(?::(\d{{1,18}}))?(?:\[{_RANGE}(?:,{_RANGE})?\])?")
_SPARE_ROWS = 3  # by which Kaldi lets a range overshoot, as it may come from rounded times


def read_kaldi_features(path: PathLike) -> dict[str, Floats]:
    """The matrix or vector of each id in an ark or, by its extension, an scp file.

    Entries may be binary, compressed or text. A command in an scp file is never run.

    Examples
    --------
    >>> write_kaldi_features("feats.scp", [("a", np.ones((5, 13)))])
    >>> read_kaldi_features("feats.scp")["a"].shape
    (5, 13)
    """
    path, arrays = Path(path), {}
    for id, array in _listed(path) if path.suffix.lower() == ".scp" else _archived(path):
        if id in arrays:
            raise SenoneError(f"{path} has {id} twice; remove one")
        arrays[id] = np.array(array)
    return arrays


def write_kaldi_features(path: PathLike, features: Iterable[tuple[str, Floats]]) -> None:
    """Write ids and matrices to a binary ark file. An scp file gets its ark file beside it.

    Examples
    --------
    >>> write_kaldi_features("copy.scp", [("a", np.ones((2, 3), np.float32))])
    >>> read_kaldi_features("copy.scp")["a"].shape
    (2, 3)
    """
    path, lines = Path(path), []
    archive = ark_of(path).absolute()
    with atomic_path(archive) as partial, partial.open("wb") as file:
        for id, matrix in features:
            if id.split() != [id] or np.ndim(matrix) not in (1, 2):
                raise SenoneError(
                    f"cannot write {id!r}: Kaldi takes matrices, and no spaces in ids"
                )
            file.write(f"{id} ".encode())
            lines.append(f"{id} {archive}:{file.tell()}\n")
            file.write(BINARY_MARK + (b"FM " if np.ndim(matrix) == 2 else b"FV "))
            file.writelines(struct.pack("<bi", 4, size) for size in np.shape(matrix))
            file.write(np.asarray(matrix, "<f4").tobytes())
    if path.suffix.lower() == ".scp":
        write_text(path, "".join(lines))


def ark_of(path: Path) -> Path:
    """The archive that goes with an scp file; any other file is one itself."""
    return path.with_suffix(".ark") if path.suffix.lower() == ".scp" else path


def holds_kaldi_features(path: Path) -> bool:
    """Whether a file is an archive, or a list of places in archives."""
    if not path.is_file() or path.suffix.lower() != ".scp":
        return path.is_file() and path.suffix.lower() == ".ark"
    return bool(re.match(r"\s*\S+[ \t]+\S.*:\d+(\[[^][]*\])?\s*(\n|$)", read_text(path)))


@contextmanager
def _opened(path: Path) -> Iterator[KaldiStream]:
    with explained("read", path), path.open("rb") as file:
        if not path.stat().st_size:
            yield KaldiStream(b"", path)
            return
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            yield KaldiStream(data, path)


def _archived(path: Path) -> Iterator[tuple[str, Floats]]:
    with _opened(path) as stream:
        stream.begin()
        if stream.is_binary:
            raise SenoneError(f"{path} is a single object with no id, and no archive")
        while stream.peek():
            id = stream.token()
            stream.begin()
            yield id, stream.array()


def _listed(path: Path) -> Iterator[tuple[str, Floats]]:
    entries = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if fields := line.strip().split(maxsplit=1):
            where, place = f"{path}, line {number}", "".join(fields[1:])
            if place.endswith("|"):
                raise SenoneError(f"{where}: this is a command; store its output with copy-feats")
            if not (match := _PLACE.fullmatch(place)):
                raise SenoneError(f"{where}: expected an id, and a place like feats.ark:17")
            entries.append((where, fields[0], *match.groups()))
    find = Finder(path, (entry[2] for entry in entries))
    for name, group in groupby(entries, lambda entry: entry[2]):
        lines = list(group)
        if not os.path.isfile(archive := find(name)):  # noqa: PTH113
            raise SenoneError(f"{lines[0][0]}: there is no file {name}; mend its path")
        with _opened(archive) as stream:
            for where, id, _, offset, *ranges in lines:
                stream.at = int(offset or 0)
                stream.begin()
                yield id, _part(stream.array(), ranges, where)


def _part(array: Floats, ranges: list[str | None], where: str) -> Floats:
    """The rows and columns that `[first:last,first:last]` selects."""
    for axis, text in enumerate(ranges):
        if text and text != ":":
            first, last = map(int, text.split(":"))
            size = array.shape[axis] if axis < array.ndim else 0
            if not (first <= last < size + _SPARE_ROWS * (axis == 0) and first < size):
                raise SenoneError(f"{where}: the range {text} is outside a matrix of {array.shape}")
            array = array[:, first : last + 1] if axis else array[first : last + 1]
    return array
