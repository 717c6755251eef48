"""Our safetensors files: arrays, a description in JSON, a format version and a checksum."""

import json
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from senone.runtime.arrays import Records
from senone.runtime.errors import SenoneError
from senone.runtime.files import PathLike, atomic_path, explained
from senone.runtime.settings import UnknownTypeError, parse_with

Value = TypeVar("Value")
Arrays = dict[str, Records]

_DAMAGE = LookupError, TypeError, ValueError, AttributeError, RecursionError


@dataclass(frozen=True)
class TensorFormat:
    """One kind of file."""

    key: str
    """Of its entry in the metadata."""
    version: int
    holds: str
    """What such a file is, for messages."""

    def write(self, path: PathLike, description: str, arrays: Mapping[str, Records]) -> None:
        """Write the file, whole or not at all."""
        arrays = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
        arrays["description"] = np.frombuffer(description.encode(), np.uint8)
        header = json.dumps({"version": self.version, "crc32": _checksum(arrays)})
        with atomic_path(path) as partial:
            partial.write_bytes(safetensors.numpy.save(arrays, {self.key: header}))

    def read(
        self,
        path: PathLike,
        build: Callable[[str, Arrays, int], Value],
        load: Callable[[PathLike], Arrays] = safetensors.numpy.load_file,
    ) -> Value:
        """`build(description, arrays, version)`. Whatever that stumbles over counts as damage."""
        try:
            with explained("read", path), safe_open(path, "numpy") as file:
                metadata = file.metadata() or {}
            if self.key not in metadata:
                raise SenoneError("it holds arrays of another kind")
            header = parse_with(json.loads, metadata[self.key])
            if header["version"] <= self.version:
                if header["crc32"] != _checksum(arrays := load(path)):
                    raise SenoneError("its checksum is wrong")
                return build(arrays["description"].tobytes().decode(), arrays, header["version"])
        except UnknownTypeError as error:
            raise SenoneError(
                f"{path} has a part that senone does not know ({error}). If it is from another "
                "package, import that package before you load the file"
            ) from error
        except (SafetensorError, SenoneError, *_DAMAGE) as error:
            raise SenoneError(f"{path} is damaged, or is no {self.holds} ({error})") from error
        raise SenoneError(
            f"{path} has format version {header['version']}, and this release reads up to "
            f"{self.version}; upgrade senone"
        )


def _checksum(arrays: Mapping[str, Records]) -> int:
    checksum = 0
    for name in sorted(arrays):
        checksum = zlib.crc32(arrays[name].ravel().data, checksum)
    return checksum
