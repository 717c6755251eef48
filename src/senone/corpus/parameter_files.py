"""HTK's parameter files, such as .mfc, which hold features and can stand in for a recording."""

import struct
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from senone.labels.htk import UNITS
from senone.runtime.arrays import Floats, Seconds
from senone.runtime.errors import SenoneError
from senone.runtime.files import PathLike, atomic_path, explained

_BASES = "WAVEFORM LPC LPREFC LPCEPSTRA LPDELCEP IREFC MFCC FBANK MELSPEC USER DISCRETE PLP".split()  # noqa: SIM905
_QUALIFIERS = "ENDACZK0VT"  # from bit 6 up
_HEADER_BYTES = 12
_LARGEST_SHORT = 32767
_SCALE_ROWS = 4  # a compressed file's scales and offsets take the room of so many frames
_CRC_DIVISOR = 36897


@dataclass(frozen=True)
class Kind:
    """What the numbers of a frame are: MFCC_0_D_A is the base MFCC with three qualifiers."""

    base: str
    qualifiers: frozenset[str] = frozenset()

    @classmethod
    def parse(cls, name: str) -> Self | None:
        """None if `name` is no kind."""
        base, *qualifiers = name.upper().replace("_O", "_0").split("_")
        is_kind = base in _BASES and set(qualifiers) <= set(_QUALIFIERS)
        return cls(base, frozenset(qualifiers)) if is_kind else None

    @classmethod
    def of_code(cls, code: int) -> Self | None:
        """From the two bytes of a header. None if they are no kind."""
        chosen = frozenset(name for bit, name in enumerate(_QUALIFIERS, 6) if code >> bit & 1)
        return cls(_BASES[code % 64], chosen) if code % 64 < len(_BASES) else None

    @property
    def code(self) -> int:
        return _BASES.index(self.base) + sum(64 << _QUALIFIERS.index(q) for q in self.qualifiers)

    @property
    def order(self) -> int:
        """Of the highest derivative."""
        return len(self.qualifiers & set("DAT"))

    def __contains__(self, qualifier: str) -> bool:
        return qualifier in self.qualifiers

    def __str__(self) -> str:
        return "_".join([self.base, *sorted(self.qualifiers, key="0EDATNZVCK".index)])

    def changed(self, add: str = "", remove: str = "") -> Self:
        """With more or fewer qualifiers."""
        return replace(self, qualifiers=self.qualifiers - set(remove) | set(add))


@dataclass(frozen=True)
class ParameterFile:
    """A file whose header has been read."""

    path: Path
    kind: Kind
    frames: int
    period: Seconds
    dimensions: int
    byte_order: str = ">"

    def read(self, first: int = 0, stop: int | None = None) -> Floats:
        """(frames, dimensions), float32. The checksum is verified if all frames are read."""
        stop = self.frames if stop is None else stop
        number = np.dtype(self.byte_order + ("i2" if "C" in self.kind else "f4"))
        row = number.itemsize * self.dimensions
        with explained("read", self.path), self.path.open("rb") as file:
            file.seek(_HEADER_BYTES)
            scales = file.read(_SCALE_ROWS * row * ("C" in self.kind))
            file.seek(first * row, 1)
            content, checksum = file.read((stop - first) * row), file.read(2)
        has_checksum = "K" in self.kind and stop - first == self.frames and self.byte_order == ">"
        if len(content) < (stop - first) * row or (
            has_checksum and checksum != _checksum(scales + content)
        ):
            raise SenoneError(f"{self.path}: the file is damaged; copy it again")
        values = np.frombuffer(content, number).reshape(-1, self.dimensions).astype(np.float32)
        with np.errstate(all="ignore"):
            if scales:
                scale, offset = np.frombuffer(scales, self.byte_order + "f4").reshape(2, -1)
                values = (values + offset) / scale
            if not (np.abs(values) < 1e18).all():
                raise SenoneError(f"{self.path}: some features are NaN or infinite")
        return values


def parameter_file(path: PathLike) -> ParameterFile | None:
    """None if the file does not begin as HTK's features do. One that is cut short is an error."""
    with explained("read", path), Path(path).open("rb") as file:
        header, length = file.read(_HEADER_BYTES), file.seek(0, 2)
    for order in "><" if len(header) == _HEADER_BYTES else "":
        rows, period, size, code = struct.unpack(order + "iihH", header)
        kind = Kind.of_code(code)
        if kind is None or kind.base in ("WAVEFORM", "IREFC", "DISCRETE"):
            continue
        frames, width = (rows - _SCALE_ROWS, 2) if "C" in kind else (rows, 4)
        if frames >= 0 and size > 0 and size % width == 0 and UNITS / 1000 <= period <= UNITS:
            if length < _HEADER_BYTES + rows * size:
                raise SenoneError("the file of HTK features is cut short; copy it again")
            return ParameterFile(Path(path), kind, frames, period / UNITS, size // width, order)
    return None


def write_parameters(path: PathLike, values: Floats, period: Seconds, kind: Kind) -> None:
    """Write (frames, dimensions). With _C in `kind` a number takes 16 bits; _K adds a checksum."""
    rows, size = len(values), 4 * values.shape[1]
    if size > _LARGEST_SHORT:
        raise SenoneError(f"cannot write {path}: HTK's frames hold up to 8,191 numbers")
    content = values.astype(">f4").tobytes()
    if "C" in kind:
        low, high = values.min(0).astype(float), values.max(0).astype(float)
        # A range that is tiny beside its middle would be lost in the rounding of the offset.
        span = np.maximum(high - low, 1e-2 * np.maximum(np.abs(high + low), 1e-6))
        scales = (_LARGEST_SHORT / span * [np.full_like(span, 2), high + low]).astype(">f4")
        shorts = np.rint(values * scales[0].astype(float) - scales[1])
        shorts = shorts.clip(-_LARGEST_SHORT, _LARGEST_SHORT).astype(">i2")
        rows, size, content = rows + _SCALE_ROWS, size // 2, scales.tobytes() + shorts.tobytes()
    header = struct.pack(">iihH", rows, round(period * UNITS), size, kind.code)
    with atomic_path(path) as partial:
        partial.write_bytes(header + content + (_checksum(content) if "K" in kind else b""))


def _checksum(content: bytes) -> bytes:
    return (int.from_bytes(content) % _CRC_DIVISOR).to_bytes(2)
