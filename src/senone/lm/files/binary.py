"""The binary file of any of our language models, which is mapped into memory and not parsed.

It is a safetensors file. The array `description` is JSON that names the kind of each part, and
the arrays that it is made of. Loading runs no code from the file, and checks every index.
"""

import json
import mmap
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from senone.lm.files.binary_checks import KINDS
from senone.lm.ngram_model import NgramModel
from senone.lm.protocol import LanguageModel
from senone.runtime.arrays import Records
from senone.runtime.errors import SenoneError
from senone.runtime.files import PathLike, explained
from senone.runtime.settings import parse_with
from senone.runtime.tensor_files import TensorFormat

_FORMAT = TensorFormat("senone_lm", 1, "language model")
_NAMES = {cls: name for name, (cls, _) in KINDS.items()}
_FIELDS = {"own_symbols": "symbol_maps"}  # those with another name in the file
_KEYS = {field: key for key, field in _FIELDS.items()}
_TYPES = {"U8": "u1", "I32": "<i4", "I64": "<i8", "F32": "<f4", "F64": "<f8"}


def write_binary(model: LanguageModel, path: PathLike) -> None:
    """Write the file, whole or not at all."""
    writer = _Writer()
    _FORMAT.write(path, json.dumps(writer.describe(model)), writer.arrays)


def read_binary(path: PathLike) -> LanguageModel:
    """The model, whose arrays are pages of the file, shared by all processes that open it."""
    return _FORMAT.read(path, _model_of, _mapped_arrays)


def _model_of(description: str, arrays: dict[str, Records], _: int) -> LanguageModel:
    model: LanguageModel = _Reader(arrays).build(parse_with(json.loads, description))
    if not hasattr(model, "score"):
        raise SenoneError("it holds no model")
    return model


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


class _Writer:
    """Turns parts into JSON and arrays. What several parts share is stored once."""

    def __init__(self) -> None:
        self.arrays: dict[str, Records] = {}
        self._stored: dict[int, tuple[object, str]] = {}

    def describe(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return {"array": self._store(value, value)}
        if type(value) in _NAMES:
            names = [f.name for f in fields(value)] if is_dataclass(value) else value._fields
            names += ["automaton"] if isinstance(value, NgramModel) else names[:0]
            parts = {_KEYS.get(name, name): self.describe(getattr(value, name)) for name in names}
            return {"kind": _NAMES[type(value)], **parts}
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
        kind, check = KINDS[data.pop("kind")]
        parts: dict[Any, Any] = {
            _FIELDS.get(key, key): self.build(part) for key, part in data.items()
        }
        value = kind.with_automaton(**parts) if kind is NgramModel else kind(**parts)
        check(value)
        return value

    def _words(self, name: str) -> tuple[str, ...]:
        if name not in self._vocabularies:
            words = tuple(self.arrays[name].tobytes().decode().split("\n"))
            if len(set(words)) < len(words):
                raise SenoneError("a word is listed twice")
            self._vocabularies[name] = words
        return self._vocabularies[name]
