"""Kaldi's tokens, numbers and matrices, which its files hold in binary or as text."""

import mmap
import re
import reprlib
import struct

import numpy as np
from numpy.typing import DTypeLike

from senone.runtime.arrays import Floats, Ints, Records
from senone.runtime.errors import SenoneError

BINARY_MARK = b"\0B"

_TOKEN = re.compile(rb"\s*(\S{1,1000})\s?")
_PLAIN = {"FM": ("<f4", 2), "DM": ("<f8", 2), "FV": ("<f4", 1), "DV": ("<f8", 1)}
_SIZED_INTEGER = np.dtype([("size", "i1"), ("value", "<i4")])
_CUT = "the file is cut short; copy it again"


class KaldiStream:
    """Reads onwards from the byte `at`. A fault is a SenoneError with `name` and the place."""

    def __init__(self, data: bytes | mmap.mmap, name: object, at: int = 0) -> None:
        self._data, self.name, self.at, self.is_binary = data, name, at, False

    def begin(self) -> None:
        """At the start of a file or of an archive's entry: see whether it is binary."""
        self.is_binary = self._data[self.at : self.at + 2] == BINARY_MARK
        self.at += len(BINARY_MARK) * self.is_binary
        if self._data[self.at : self.at + 3] == b"\xef\xbb\xbf":
            self.at += 3

    def error(self, reason: str) -> SenoneError:
        if self.is_binary:
            return SenoneError(f"{self.name}, byte {self.at:,}: {reason}")
        line = self._data[: max(self.at - 1, 0)].count(b"\n") + 1
        return SenoneError(f"{self.name}, line {line}: {reason}")

    def peek(self) -> str:
        """The next token, which stays unread. At the end it is empty."""
        match = _TOKEN.match(self._data, self.at)
        return match[1].decode(errors="replace") if match else ""

    def token(self, *allowed: str) -> str:
        """The next token, which must be one of `allowed` if any are given."""
        if not (match := _TOKEN.match(self._data, self.at)):
            raise self.error(_CUT)
        token, self.at = match[1].decode(errors="replace"), match.end()
        if allowed and token not in allowed:
            if self.at == len(self._data):
                raise self.error(_CUT)
            raise self.error(f"expected {' or '.join(allowed)}, not {reprlib.repr(token)}")
        return token

    def integer(self) -> int:
        if not self.is_binary:
            return int(self._numbers([self.token().encode()], np.int32)[0])
        size, value = struct.unpack("<bi", self._bytes(5))
        if abs(size) != 4:
            raise self.error("expected a whole number")
        return int(value)

    def count(self) -> int:
        """A number of items, each of which takes at least a byte of what is left."""
        return self._counted(self.integer())

    def real(self) -> float:
        if not self.is_binary:
            return float(self._numbers([self.token().encode()], np.float64)[0])
        return float(self._raw("<f8" if self._bytes(1) == b"\x08" else "<f4", 1)[0])

    def integers(self, count: int) -> Ints:
        """`count` numbers that were written one by one."""
        if self.is_binary:
            return self._raw(_SIZED_INTEGER, count)["value"]
        return self._numbers([self.token().encode() for _ in range(count)], np.int32)

    def integer_list(self) -> Ints:
        """Numbers that were written as one list."""
        if self.is_binary:
            return self._raw("<i4", self.integer())
        self.token("[")
        return self._numbers(self._up_to_bracket().split(), np.int32)

    def array(self) -> Floats:
        """A vector or a matrix, compressed or not. It may be read-only."""
        if not self.is_binary:
            return self._text_array()
        kind = self.token(*_PLAIN, "CM", "CM2", "CM3")
        if kind not in _PLAIN:
            return self._compressed(kind)
        dtype, rank = _PLAIN[kind]
        shape = [self.count() for _ in range(rank)]
        return self._raw(dtype, shape[0] * (shape[1] if rank == 2 else 1)).reshape(shape)

    def _text_array(self) -> Floats:
        start = self.at
        self.token("[")
        text = self._up_to_bracket()
        rows = [row for line in text.splitlines() if (row := line.split())]
        if len({len(row) for row in rows}) > 1:
            raise self.error("the rows of a matrix differ in length")
        values = self._numbers(text.split(), np.float32)
        is_matrix = len(self._data[start : self.at].lstrip().splitlines()) > 1
        return values.reshape(len(rows), -1) if rows and is_matrix else values

    def _compressed(self, kind: str) -> Floats:
        """Steps between the least and the greatest value; in `CM`, between a column's quartiles."""
        least, span, rows, columns = struct.unpack("<ffii", self._bytes(16))
        shape = self._counted(rows), self._counted(columns)

        def spread(dtype: str, count: int) -> Floats:
            return least + self._raw(dtype, count) * (span / np.iinfo(dtype).max)

        if kind != "CM":
            values = spread("<u2" if kind == "CM2" else "u1", rows * columns).reshape(shape)
        else:
            quartiles = spread("<u2", 4 * columns).reshape(columns, 4)
            steps = self._raw("u1", rows * columns).reshape(columns, rows).T
            knots = np.array([0, 64, 192, 255])
            part = np.searchsorted(knots[1:3], steps)
            low, high = (quartiles[np.arange(columns), part + n] for n in (0, 1))
            values = low + (high - low) * (steps - knots[part]) / np.diff(knots)[part]
        return np.ascontiguousarray(values, np.float32)

    def _counted(self, count: int) -> int:
        if not 0 <= count <= len(self._data):
            raise self.error(
                f"a size of {count:,} cannot be right; the file is cut short or damaged"
            )
        return count

    def _bytes(self, count: int) -> bytes:
        if not 0 <= count <= len(self._data) - self.at:
            raise self.error(_CUT)
        self.at += count
        return self._data[self.at - count : self.at]

    def _raw(self, dtype: DTypeLike, count: int) -> Records:
        return np.frombuffer(self._bytes(count * np.dtype(dtype).itemsize), dtype)

    def _up_to_bracket(self) -> bytes:
        return self._bytes(self._data.find(b"]", self.at) + 1 - self.at)[:-1]

    def _numbers(self, fields: list[bytes], dtype: DTypeLike) -> Records:
        try:
            with np.errstate(over="ignore"):
                return np.array(list(map(int if dtype is np.int32 else float, fields)), dtype)
        except (ValueError, OverflowError):
            raise self.error("expected a number") from None
