"""Zip archives of models, and the JSON or YAML that describes one.

Members are read into memory by their names, and no name in an archive ever becomes a path.
"""

import json
import reprlib
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

from senone.runtime.errors import SenoneError
from senone.runtime.files import decode_text
from senone.runtime.settings import parse_with

MB = 1_000_000


def is_zip(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"PK"


def members(path: Path, limits: Mapping[str, int]) -> dict[str, bytes]:
    """The files, in any folder of an archive, that `limits` names with their largest sizes."""
    files = {}
    try:
        with zipfile.ZipFile(path) as archive:
            for member in archive.infolist():
                place, shown = PureWindowsPath(member.filename), reprlib.repr(member.filename)
                if place.anchor or ".." in place.parts:
                    raise SenoneError(f"{path} is refused: {shown} points outside the archive")
                if place.name not in limits or member.is_dir():
                    continue
                if place.name in files:
                    raise SenoneError(
                        f"{path} holds more than one {place.name}; unpack it, and name one model"
                    )
                if member.file_size > (limit := limits[place.name]):
                    raise SenoneError(f"{path} is refused: {shown} is over {limit // MB} MB")
                # Only for these two methods does zipfile stop unpacking at the size asked for.
                if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    raise SenoneError(f"{path} is packed in an unusual way; zip its files again")
                with archive.open(member) as file:
                    files[place.name] = file.read(member.file_size)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise SenoneError(f"{path} is cut short or damaged; download it again ({error})") from error
    return files


class Description(NamedTuple):
    """A table of settings in the file `name`, whose values are checked as they are asked for."""

    name: str
    table: dict[Any, Any]

    @classmethod
    def of(cls, name: str, content: bytes) -> "Description":
        """From YAML, if the name says so, or else from JSON."""
        try:
            parse = _yaml if name.endswith(".yaml") else json.loads
            table = parse_with(parse, decode_text(content, name))
        except SenoneError as error:
            raise SenoneError(f"{name} is damaged: {' '.join(str(error).split())[:200]}") from error
        if not isinstance(table, dict):
            raise SenoneError(f"{name} is damaged: it is no table of settings")
        return cls(name, table)

    def get(self, key: Any, kind: Any, default: Any) -> Any:
        if (value := self.table.get(key)) is None:
            return default
        if kind is float and type(value) is int and abs(value) < 2**53:
            value = float(value)
        if not isinstance(value, kind) or value != value:
            raise SenoneError(f"{self.name} is damaged: {key} cannot be {reprlib.repr(value)}")
        return value

    def part(self, key: str) -> "Description":
        """An inner table, which may be missing."""
        return Description(self.name, self.get(key, dict, {}))


def _yaml(text: str) -> Any:
    import yaml

    class Loader(yaml.SafeLoader):
        def flatten_mapping(self, node: Any) -> None:
            """Merged tables, which no aligner writes, could double in size on every line."""

    try:
        return yaml.load(text, Loader)
    except yaml.YAMLError as error:
        raise ValueError(error) from error
