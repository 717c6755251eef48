"""Nested frozen dataclasses to and from the plain data of JSON and TOML, led by type hints.

A dataclass is a table whose `type` is its class's name in snake case. TOML has no null, so the
text "none" also stands for None.
"""

import dataclasses
import difflib
import re
import reprlib
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np

from senone.runtime.errors import SenoneError

Arrays = Mapping[str, np.ndarray]
Class = TypeVar("Class", bound=type)

_NAMES: dict[type, str] = {}
_IMPLEMENTATIONS: dict[type, dict[str, type]] = {}
_MAX_DEPTH = 32
_ARRAY_TYPES = ("bool", "int32", "int64", "float32", "float64")
_hints = cache(get_type_hints)
_DESCRIPTIONS = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
    tuple: "a list",
    dict: "a table",
    np.ndarray: "an array",
    NoneType: '"none"',
}


def saved_as(name: str, *interfaces: type) -> Callable[[Class], Class]:
    """Name a dataclass for files. It may then stand wherever one of `interfaces` is expected."""

    def register(cls: Class) -> Class:
        _NAMES[cls] = name
        for interface in interfaces:
            _IMPLEMENTATIONS.setdefault(interface, {})[name] = cls
        return cls

    return register


def to_data(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    """`value` as plain data. Its arrays are added to `arrays`, and their names stand for them."""
    if dataclasses.is_dataclass(value):
        fields = {name: getattr(value, name) for name in _fields(type(value))}
        return {"type": type_name(type(value)), **to_data(fields, arrays)}
    if isinstance(value, dict):
        return {key: to_data(item, arrays) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [to_data(item, arrays) for item in value]
    if isinstance(value, np.ndarray):
        name = f"settings.{len(arrays)}"
        arrays[name] = value
        return name
    return value.item() if isinstance(value, np.generic) else value


def from_data(type_: Any, data: Any, arrays: Arrays | None = None) -> Any:
    """The `type_` that `data` describes. A SenoneError gives the path of a wrong setting."""
    return _read(type_, data, arrays or {}, ())


def type_name(cls: type) -> str:
    """What files call a dataclass: `flat_start` for FlatStart."""
    return _NAMES.get(cls) or re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", cls.__name__).lower()


def check_range(name: str, value: float | None, least: float, most: float) -> None:
    """Refuse a setting outside [least, most]. None passes."""
    if value is not None and not least <= value <= most:
        raise SenoneError(f"{name} must be from {least:g} to {most:g}, not {value}")


def check_choice(name: str, value: object, choices: Iterable[str]) -> None:
    """Refuse a name that is not among `choices`, and suggest the nearest."""
    if value not in (choices := list(choices)):
        nearest = difflib.get_close_matches(str(value)[:100].lower(), choices, 1)
        remedy = f"did you mean {nearest[0]!r}?" if nearest else f"choose from {', '.join(choices)}"
        raise SenoneError(f"unknown {name} {reprlib.repr(value)}; {remedy}")


def _fields(cls: Any) -> dict[str, dataclasses.Field[Any]]:
    return {field.name: field for field in dataclasses.fields(cls) if field.init}


class _PlacedError(SenoneError):
    """An error whose message already begins with the path of the setting."""


def _read(hint: Any, data: Any, arrays: Arrays, path: tuple[str, ...], default: Any = None) -> Any:
    try:
        if len(path) > _MAX_DEPTH:
            raise SenoneError("settings are nested too deeply")
        options = _options(hint)
        classes = [option for option in options if dataclasses.is_dataclass(option)]
        if classes and isinstance(data, dict):
            return _read_dataclass(_choose_class(classes, data, default), data, arrays, path)
        for option in options:
            if _fits(option, data):
                return _read_plain(option, data, arrays, path)
        if NoneType in options and data == "none":
            return None
        wanted = " or ".join(dict.fromkeys(map(_describe, options)))
        raise SenoneError(f"expected {wanted}, not {reprlib.repr(data)}")
    except _PlacedError:
        raise
    except SenoneError as error:
        place = "".join(path).removeprefix(".")
        raise _PlacedError(f"{place}: {error}" if place else str(error)) from None


def _options(hint: Any) -> list[Any]:
    """The members of a union, or the hint alone, with aliases resolved."""
    if hasattr(hint, "__value__"):  # From NumPy 2.5 on, `NDArray` is one, and has an argument.
        return _options(hint.__value__[get_args(hint)] if get_args(hint) else hint.__value__)
    if get_origin(hint) in (Union, UnionType):
        return [option for member in get_args(hint) for option in _options(member)]
    return [*_IMPLEMENTATIONS[hint].values()] if hint in _IMPLEMENTATIONS else [hint]


def _describe(hint: Any) -> str:
    if get_origin(hint) is Literal:
        return " or ".join(map(repr, get_args(hint)))
    return _DESCRIPTIONS.get(get_origin(hint) or hint, "a table")


def _fits(hint: Any, data: Any) -> bool:
    kind = get_origin(hint) or hint
    if kind is Literal:
        return any(type(data) is type(choice) and data == choice for choice in get_args(hint))
    if kind is float:
        return (type(data) is int and abs(data) < 2**63) or (type(data) is float and data == data)
    if kind is np.ndarray:
        return isinstance(data, str | list) and data != "none"
    return kind is Any or type(data) is kind or (kind is tuple and type(data) is list)


def _read_plain(hint: Any, data: Any, arrays: Arrays, path: tuple[str, ...]) -> Any:
    kind, members = get_origin(hint) or hint, get_args(hint)
    if kind is tuple:
        members = members[:1] * len(data) if members[-1] is ... else members
        if len(members) != len(data):
            raise SenoneError(f"expected a list of {len(members)}, not of {len(data)}")
        # Items count from 1, as in the settings of a sweep.
        return tuple(_read(members[n], x, arrays, (*path, f".{n + 1}")) for n, x in enumerate(data))
    if kind is dict:
        return {key: _read(members[1], x, arrays, (*path, f".{key}")) for key, x in data.items()}
    if kind is np.ndarray:
        return _of_type(_read_array(data, arrays), members)
    return float(data) if kind is float else data


def _read_array(data: str | list[Any], arrays: Arrays) -> np.ndarray:
    if isinstance(data, str):
        if data not in arrays:
            raise SenoneError(f"there is no stored array {reprlib.repr(data)}")
        return arrays[data]
    try:
        return np.array(data, np.float64)
    except (ValueError, TypeError, OverflowError):
        raise SenoneError("expected numbers, in rows of equal length") from None


def _of_type(array: np.ndarray, members: tuple[Any, ...]) -> np.ndarray:
    """Kernels take no half-precision numbers, and sums of narrow or unsigned integers wrap."""
    wanted = get_args(members[1])[0] if members else Any
    wanted = np.generic if wanted is Any else get_origin(wanted) or wanted
    if array.dtype.name not in _ARRAY_TYPES or not np.issubdtype(array.dtype, wanted):
        raise SenoneError(f"the array cannot be of the type {array.dtype}")
    return array


def _choose_class(classes: list[Any], data: dict[str, Any], default: Any) -> Any:
    named = {type_name(cls): cls for cls in classes}
    if "type" in data:
        check_choice("type", data["type"], named)
        return named[data["type"]]
    if len(classes) == 1:
        return classes[0]
    if type(default) in classes:
        return type(default)
    raise SenoneError(f"say which type this is: {', '.join(named)}")


def _read_dataclass(cls: Any, data: dict[str, Any], arrays: Arrays, path: tuple[str, ...]) -> Any:
    fields, hints = _fields(cls), _hints(cls)
    for name in data:
        check_choice("setting", name, [*fields, "type"])
    values = {}
    for name, field in fields.items():
        factory = field.default_factory
        default = field.default if factory is dataclasses.MISSING else factory()
        if name in data:
            values[name] = _read(hints[name], data[name], arrays, (*path, f".{name}"), default)
        elif default is dataclasses.MISSING:
            raise SenoneError(f"the setting {name!r} is missing")
    return cls(**values)
