"""The model file: safetensors, with all that is no array as JSON. Loading never runs code."""

import json
import zlib
from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any, get_type_hints

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from senone.lexicon import Lexicon
from senone.lexicon.g2p import G2P
from senone.lm import NgramModel
from senone.model.parts import Parts
from senone.runtime.arrays import Records
from senone.runtime.errors import SenoneError
from senone.runtime.files import PathLike, atomic_path, explained
from senone.runtime.settings import from_data, to_data

FORMAT_VERSION = 1
_OWN_FORM = ("lexicon", "lm")


def save_parts(parts: Parts, path: PathLike) -> None:
    """Write the file, whole or not at all."""
    parts.check()
    parts = replace(parts, history=replace(parts.history, left_out=()))
    arrays: dict[str, Records] = {}
    description = {name: to_data(getattr(parts, name), arrays) for name in _settings()}
    del description["history"]["seconds"]
    description |= {"lexicon": parts.lexicon.to_json(), "lm": parts.lm.words}
    arrays |= {f"lm.{name}": array for name, array in parts.lm.to_arrays().items()}
    if isinstance(g2p := parts.lexicon.speller, G2P):
        description["g2p"] = g2p.to_json()
        arrays |= {f"g2p.{name}": array for name, array in g2p.to_arrays().items()}
    text = json.dumps(description, ensure_ascii=False, separators=(",", ":"))
    arrays["description"] = np.frombuffer(text.encode(), np.uint8)
    arrays = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    header = json.dumps({"version": FORMAT_VERSION, "crc32": _checksum(arrays)})
    with atomic_path(path) as partial:
        partial.write_bytes(safetensors.numpy.save(arrays, {"senone": header}))


def load_parts(path: PathLike) -> dict[str, Any]:
    """The fields of `Parts`, checked."""
    with explained("read", path), open(path, "rb"):  # noqa: PTH123
        pass
    try:
        with safe_open(path, "numpy") as file:
            header = json.loads((file.metadata() or {})["senone"])
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if header["version"] <= FORMAT_VERSION:
            if header["crc32"] != _checksum(arrays):
                raise SenoneError("its checksum is wrong")
            return _parts_of(arrays)
    except (SafetensorError, SenoneError, LookupError, TypeError, ValueError) as error:
        raise SenoneError(f"{path} is damaged, or is no senone model ({error})") from error
    raise SenoneError(
        f"{path} has format version {header['version']}, and this release reads up to "
        f"{FORMAT_VERSION}; upgrade senone"
    )


def _parts_of(arrays: dict[str, Records]) -> dict[str, Any]:
    description = json.loads(arrays["description"].tobytes())
    values = {
        name: from_data(hint, description[name], arrays)
        for name, hint in _settings().items()
        if name in description  # Later parts have defaults.
    }
    lexicon = Lexicon.from_json(description["lexicon"])
    if "g2p" in description:
        lexicon = lexicon.with_speller(G2P.from_parts(description["g2p"], _under("g2p.", arrays)))
    lm = NgramModel.from_arrays(description["lm"], _under("lm.", arrays))
    values |= {"lexicon": lexicon, "lm": lm}
    Parts(**values).check()
    return values


def _settings() -> dict[str, Any]:
    """The type of each part that is stored as nested dataclasses."""
    hints = get_type_hints(Parts)
    return {field.name: hints[field.name] for field in fields(Parts) if field.name not in _OWN_FORM}


def _under(prefix: str, arrays: Mapping[str, Records]) -> dict[str, Records]:
    return {name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)}


def _checksum(arrays: Mapping[str, Records]) -> int:
    checksum = 0
    for name in sorted(arrays):
        checksum = zlib.crc32(arrays[name].tobytes(), checksum)
    return checksum
