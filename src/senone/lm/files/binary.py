"""The binary file of any of our language models, which is mapped into memory and not parsed.

It is a safetensors file. The array `description` is JSON that names the kind of each part, and
the arrays that it is made of. Loading runs no code from the file, and checks every index.
"""

import json
import mmap
import zlib
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from senone.lm.files.binary_checks import CHECKS
from senone.lm.ngram_model import NgramModel
from senone.lm.protocol import LanguageModel
from senone.runtime.arrays import Records
from senone.runtime.errors import SenoneError
from senone.runtime.files import PathLike, atomic_path, explained
from senone.runtime.settings import type_name

FORMAT_VERSION = 1
_KINDS = {type_name(kind): kind for kind in CHECKS}
_TYPES = {"U8": "u1", "I32": "<i4", "I64": "<i8", "F32": "<f4", "F64": "<f8"}


def write_binary(model: LanguageModel, path: PathLike) -> None:
    """Write the file, whole or not at all."""
    writer = _Writer()
    description = json.dumps(writer.describe(model)).encode()
    arrays = writer.arrays | {"description": np.frombuffer(description, np.uint8)}
    header = json.dumps({"version": FORMAT_VERSION, "crc32": _checksum(arrays)})
    with atomic_path(path) as partial:
        partial.write_bytes(safetensors.numpy.save(arrays, {"senone_lm": header}))


def read_binary(path: PathLike) -> LanguageModel:
    """The model, whose arrays are pages of the file, shared by all processes that open it."""
    try:
        with explained("read", path), safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
        if "senone_lm" not in metadata:
            raise SenoneError("it holds arrays of another kind, such as a speech model's")
        header = json.loads(metadata["senone_lm"])
        if header["version"] <= FORMAT_VERSION:
            arrays = _mapped_arrays(path)
            if header["crc32"] != _checksum(arrays):
                raise SenoneError("its checksum is wrong")
            model = _Reader(arrays).build(json.loads(arrays["description"].tobytes()))
            if not hasattr(model, "score"):
                raise SenoneError("it holds no model")
            return model
    except (
        SafetensorError, SenoneError, LookupError, TypeError, ValueError, AttributeError,
        RecursionError,
    ) as error:  # fmt: skip
        raise SenoneError(f"{path} is damaged, or is no language model ({error})") from error
    raise SenoneError(
        f"{path} has format version {header['version']}, and this release reads up to "
        f"{FORMAT_VERSION}; upgrade senone"
    )


def _mapped_arrays(path: PathLike) -> dict[str, Records]:
    """The library has checked the layout, but would copy each array."""
    with explained("read", path), Path(path).open("rb") as file:
        # Numba would compile each kernel anew for read-only arrays. Nothing writes to these.
        pages = np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY), np.uint8)
    start = 8 + int.from_bytes(pages[:8], "little")
    layout = json.loads(pages[8:start].tobytes())
    del layout["__metadata__"]
    return {
        name: pages[start:][slice(*entry["data_offsets"])]
        .view(_TYPES[entry["dtype"]])
        .reshape(entry["shape"])
        for name, entry in layout.items()
    }


def _checksum(arrays: dict[str, Records]) -> int:
    checksum = 0
    for name in sorted(arrays):
        checksum = zlib.crc32(arrays[name].ravel().data, checksum)
    return checksum


class _Writer:
    """Turns parts into JSON and arrays. What several parts share is stored once."""

    def __init__(self) -> None:
        self.arrays: dict[str, Records] = {}
        self._stored: dict[int, tuple[object, str]] = {}

    def describe(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return {"array": self._store(value, value)}
        if type(value) in CHECKS:
            names = [f.name for f in fields(value)] if is_dataclass(value) else value._fields
            names += ["automaton"] if isinstance(value, NgramModel) else names[:0]
            parts = {name: self.describe(getattr(value, name)) for name in names}
            return {"kind": type_name(type(value)), **parts}
        if isinstance(value, tuple) and value and isinstance(value[0], str):
            return {"words": self._store(value, np.frombuffer("\n".join(value).encode(), np.uint8))}
        if isinstance(value, tuple):
            return [self.describe(item) for item in value]
        if isinstance(value, int | float):
            return value
        raise SenoneError(f"a {type(value).__name__} cannot be saved; only senone's own models can")

    def _store(self, value: object, array: Records) -> str:
        name = self._stored.setdefault(id(value), (value, str(len(self.arrays))))[1]
        self.arrays[name] = np.ascontiguousarray(array)
        return name


class _Reader:
    """The inverse of `_Writer`, which checks each part as it is made."""

    def __init__(self, arrays: dict[str, Records]) -> None:
        self.arrays = arrays
        self._vocabularies: dict[str, tuple[str, ...]] = {}

    def build(self, data: Any) -> Any:
        if isinstance(data, list):
            return tuple(map(self.build, data))
        if not isinstance(data, dict):
            return data
        if "kind" not in data:
            return self.arrays[data["array"]] if "array" in data else self._words(data["words"])
        kind = _KINDS[data.pop("kind")]
        parts = {name: self.build(part) for name, part in data.items()}
        value = kind.with_automaton(**parts) if kind is NgramModel else kind(**parts)
        CHECKS[kind](value)
        return value

    def _words(self, name: str) -> tuple[str, ...]:
        if name not in self._vocabularies:
            words = tuple(self.arrays[name].tobytes().decode().split("\n"))
            if len(set(words)) < len(words):
                raise SenoneError("a word is listed twice")
            self._vocabularies[name] = words
        return self._vocabularies[name]
