"""Settings: nested frozen dataclasses, to and from the plain data of JSON and TOML.

A dataclass is a table whose `type` is the name given to `saved_as`. TOML has no null, so the text
"none" also stands for None. msgspec checks the plain values. It cannot tell the dataclasses of a
union apart, so tables are walked here.
"""

import dataclasses
import difflib
import re
import reprlib
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, NamedTuple, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np

from senone.runtime.errors import SenoneError

Arrays = Mapping[str, np.ndarray]
Class = TypeVar("Class", bound=type)

_NAMES: dict[type, str] = {}
_IMPLEMENTATIONS: dict[type, dict[str, type]] = {}
_MAX_DEPTH = 32
_TOO_DEEP = f"the data is nested too deeply; {_MAX_DEPTH} levels are read"
_ARRAY_TYPES = ("bool", "int32", "int64", "float32", "float64")
_SCALARS = {bool, int, float, str, Literal, NoneType}
_hints = cache(get_type_hints)
_DESCRIPTIONS = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
    tuple: "a list",
    np.ndarray: "an array",
    NoneType: '"none"',
}


class UnknownTypeError(SenoneError):
    """A table's `type` is none of the classes that are registered for its place."""


def saved_as(name: str, *interfaces: type) -> Callable[[Class], Class]:
    """Register a dataclass under the name that model files and recipes give as its `type`.

    Parameters
    ----------
    name
        Part of the file format. The class may be renamed; this may not.
    *interfaces
        The protocols that the class implements. A setting with one of these as its type hint
        accepts the class, once the module that defines it has been imported.

    Examples
    --------
    >>> @saved_as("gain")
    ... @dataclasses.dataclass(frozen=True)
    ... class Amplifier:
    ...     decibels: float = 0.0
    >>> to_data(Amplifier(6.0), {})
    {'type': 'gain', 'decibels': 6.0}
    """

    def register(cls: Class) -> Class:
        for interface in interfaces:
            holder = _IMPLEMENTATIONS.setdefault(interface, {}).get(name, cls)
            # A notebook's cell may run twice, and define the same class again.
            if (holder.__module__, holder.__qualname__) != (cls.__module__, cls.__qualname__):
                raise SenoneError(f"{name!r} already names {holder.__qualname__}; choose another")
            _IMPLEMENTATIONS[interface][name] = cls
        _NAMES[cls] = name
        return cls

    return register


def type_name(cls: type) -> str:
    """The name given to `saved_as`. Without one, the class's in snake case, if that is free."""
    if cls in _NAMES:
        return _NAMES[cls]
    name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", cls.__name__).lower()
    return f"{cls.__module__}.{name}" if name in _NAMES.values() else name


def implementations(hint: Any) -> dict[str, type]:
    """The dataclasses that an interface or a union accepts, by their names in files."""
    classes: Iterable[Any] = filter(dataclasses.is_dataclass, _options(hint))
    return {type_name(cls): cls for cls in classes}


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
    return _read(type_, _shallow(data), arrays or {}, "")


def parse_toml(text: str) -> dict[str, Any]:
    """The tables of a TOML text. Raises `SenoneError` if it is no TOML, or is nested too deeply."""
    import tomllib

    return _shallow(parse_with(tomllib.loads, text))


def parse_with(parser: Callable[[str], Any], text: str) -> Any:
    """Run a recursive parser, such as `json.loads`, with its faults as a `SenoneError`."""
    try:
        return parser(text)
    except RecursionError:
        raise SenoneError(_TOO_DEEP) from None
    except ValueError as error:
        raise SenoneError(str(error)) from error


class Between(NamedTuple):
    """The range of a setting, as in ``passes: Annotated[int, Between(1, 100)]``."""

    least: float
    most: float


class Checked:
    """A base for dataclasses, whose `Between` ranges and `Literal` choices are then enforced."""

    def __post_init__(self) -> None:
        for name, field in _fields(type(self)).items():
            value, members = getattr(self, name), _options(field.type)
            for bounds in getattr(field.type, "__metadata__", ()):
                if isinstance(bounds, Between):
                    check_range(name, value, *bounds)
            choices = [x for m in members if get_origin(m) is Literal for x in get_args(m)]
            if choices and type(value) not in members:
                check_choice(name, value, choices)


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


def _shallow(data: Any) -> Any:
    """`data`, unless it is so deep that walking it could overflow the stack."""
    level = [data]
    for _ in range(_MAX_DEPTH):
        groups = (x.values() if type(x) is dict else x for x in level if type(x) in (dict, list))
        if not (level := [item for group in groups for item in group]):
            return data
    raise SenoneError(_TOO_DEEP)


def _fields(cls: Any) -> dict[str, dataclasses.Field[Any]]:
    return {field.name: field for field in dataclasses.fields(cls) if field.init}


def _read(hint: Any, data: Any, arrays: Arrays, path: str, default: Any = None) -> Any:
    try:
        if isinstance(data, dict) and (classes := implementations(hint)):
            return _read_dataclass(_choose_class(classes, data, default), data, arrays, path)
        return _read_value(_options(hint), data, arrays, path)
    except SenoneError as error:
        if not hasattr(error, "path"):  # The innermost setting names the place.
            vars(error)["path"] = path
            error.args = (f"{path[1:]}: {error}" if path else str(error),)
        raise


def _options(hint: Any) -> list[Any]:
    """The members of a union, the classes of an interface, or the hint alone."""
    if hasattr(hint, "__value__"):  # An alias. From NumPy 2.5 on, `NDArray` is one.
        return _options(hint.__value__[get_args(hint)] if get_args(hint) else hint.__value__)
    if get_origin(hint) in (Union, UnionType):
        return [option for member in get_args(hint) for option in _options(member)]
    return [*_IMPLEMENTATIONS[hint].values()] if hint in _IMPLEMENTATIONS else [hint]


def _read_value(options: list[Any], data: Any, arrays: Arrays, path: str) -> Any:
    import msgspec  # Most modules need only the checks above.

    for hint in options:
        kind, members = get_origin(hint) or hint, get_args(hint)
        is_flat = kind in (tuple, dict) and _SCALARS.issuperset(set(members) - {...})
        if kind is Any or ((kind in _SCALARS or is_flat) and not _has_nan(data)):
            with suppress(msgspec.ValidationError):  # The cases below find the item at fault.
                return msgspec.convert(data, hint)
        if kind is tuple and isinstance(data, list):
            members = members[:1] * len(data) if members[-1] is ... else members
            if len(members) != len(data):
                raise SenoneError(f"expected a list of {len(members)}, not of {len(data)}")
            # Items count from 1, as in the settings of a sweep.
            items = enumerate(zip(members, data, strict=True), 1)
            return tuple(_read(*item, arrays, f"{path}.{n}") for n, item in items)
        if kind is dict and isinstance(data, dict):
            return {key: _read(members[1], x, arrays, f"{path}.{key}") for key, x in data.items()}
        if kind is np.ndarray and isinstance(data, str | list) and data != "none":
            return _of_type(_read_array(data, arrays), members)
    if NoneType in options and data == "none":
        return None
    wanted = " or ".join(dict.fromkeys(map(_describe, options)))
    raise SenoneError(f"expected {wanted}, not {reprlib.repr(data)}")


def _has_nan(data: Any) -> bool:
    items = data.values() if type(data) is dict else data if type(data) is list else [data]
    return any(item != item for item in items)


def _describe(hint: Any) -> str:
    if get_origin(hint) is Literal:
        return " or ".join(map(repr, get_args(hint)))
    return _DESCRIPTIONS.get(get_origin(hint) or hint, "a table")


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
    is_allowed = array.dtype.name in _ARRAY_TYPES or wanted is np.int8
    if not (is_allowed and np.issubdtype(array.dtype, wanted)):
        raise SenoneError(f"the array cannot be of the type {array.dtype}")
    return array


def _choose_class(classes: dict[str, type], data: dict[str, Any], default: Any) -> type:
    if "type" in data:
        try:
            check_choice("type", data["type"], classes)
        except SenoneError as error:
            raise UnknownTypeError(error) from None
        return classes[data["type"]]
    if len(classes) == 1:
        return next(iter(classes.values()))
    if type(default) in classes.values():
        return type(default)
    raise SenoneError(f"say which type this is: {', '.join(classes)}")


def _read_dataclass(cls: Any, data: dict[str, Any], arrays: Arrays, path: str) -> Any:
    fields, hints = _fields(cls), _hints(cls)
    for name in data:
        check_choice("setting", name, [*fields, "type"])
    values = {}
    for name, field in fields.items():
        factory = field.default_factory
        default = field.default if factory is dataclasses.MISSING else factory()
        if name in data:
            values[name] = _read(hints[name], data[name], arrays, f"{path}.{name}", default)
        elif default is dataclasses.MISSING:
            raise SenoneError(f"the setting {name!r} is missing")
    return cls(**values)
