"""The model file: safetensors, with all that is no array as JSON. Loading never runs code.

docs/model-format.md describes it.
"""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any, TypeVar, get_type_hints

from senone.letter_to_sound.mapping import mapping_to_json, with_mapping_from_json
from senone.lexicon import Lexicon
from senone.lexicon.g2p import G2P
from senone.lm import NgramModel
from senone.runtime.arrays import Records
from senone.runtime.errors import SenoneError
from senone.runtime.files import PathLike, check_size, explained
from senone.runtime.settings import from_data, parse_with, to_data
from senone.runtime.tensor_files import TensorFormat

Model = TypeVar("Model", bound=Any)

FORMAT_VERSION = 4
_FORMAT = TensorFormat("senone", FORMAT_VERSION, "senone model")
_NOT_SETTINGS = ("lexicon", "lm")
# They name their classes for the file. Most models have no network, and open sooner without them.
_NETWORKS = ("senone.features.encoders.extractor", "senone.scorers.head", "senone.scorers.hybrid")
_FIELDS = {"hybrid": "scorer_model"}  # by key, where the two differ
# The fields that version 2 added, by the type of their table, and what version 1 meant without.
_MEL = {"centred": False, "dither": 0, "energy_floor": 0, "energy_scale": None, "energy_range": 50}
_NEW_IN_2: dict[str, dict[str, Any]] = {
    "fbank": _MEL,
    "mfcc": _MEL | {"c0": None},
    "plp": _MEL | {"c0": None},
    "normalise": {"pauses": False},
    "inventory": {"by_position": False, "short_pause_states": 0},
    "pauses": {"before": {}},
    "model": {"outputs": {}, "hybrid": None, "adapts_to_align": True},
}
_NEW_IN_4: dict[str, dict[str, Any]] = {
    "inventory": {"oov_phone": ""},
    "model": {"calibration": None},
}
_NEW_FIELDS = {2: _NEW_IN_2, 4: _NEW_IN_4}


def save_model(model: Any, path: PathLike) -> None:
    """Write the file, whole or not at all."""
    model.check()
    model = replace(model, history=replace(model.history, left_out=()))
    arrays: dict[str, Records] = {}
    description = {
        key: to_data(getattr(model, _FIELDS.get(key, key)), arrays)
        for key in settings_of(type(model))
    }
    _check_loadable(type(model), description, arrays)
    del description["history"]["seconds"]
    description |= {"lexicon": model.lexicon.to_json(), "lm": model.lm.words}
    arrays |= {f"lm.{name}": array for name, array in model.lm.to_arrays().items()}
    if isinstance(g2p := model.lexicon.speller, G2P):
        description["g2p"] = g2p.to_json()
        arrays |= {f"g2p.{name}": array for name, array in g2p.to_arrays().items()}
    if model.lexicon.mapping:
        description["letter_to_sound"] = mapping_to_json(model.lexicon)
    text = json.dumps(description, ensure_ascii=False, separators=(",", ":"))
    _FORMAT.write(path, text, arrays)


def load_model(cls: type[Model], path: PathLike) -> Model:
    """The model in a file, checked."""
    with explained("read", path), open(path, "rb"):  # noqa: PTH123
        check_size(path)
    return _FORMAT.read(path, partial(_model_of, cls))


def _check_loadable(cls: type, description: dict[str, Any], arrays: dict[str, Records]) -> None:
    for name, hint in settings_of(cls).items():
        try:
            from_data(hint, description[name], arrays)
        except SenoneError as error:
            raise SenoneError(
                f"the model's {name} cannot be saved ({error}). A part from another package must "
                "be a dataclass with @saved_as(NAME, INTERFACE), from senone.runtime.settings"
            ) from error


def _parsed(text: str) -> Any:
    data = parse_with(json.loads, text)
    if re.search(r"\\u[dD]", text):  # JSON can spell half a character, which nothing can print.
        json.dumps(data, ensure_ascii=False).encode()
    return data


def _migrated(data: Any, version: int, kind: str = "") -> Any:
    """A description of an older version as this one writes it. The history stays as recorded."""
    if isinstance(data, list) and data and not isinstance(data[0], str):  # Words are many.
        return [_migrated(item, version) for item in data]
    if not isinstance(data, dict) or (kind := data.get("type", kind)) in ("", "history"):
        return data
    later = (fields.get(kind, {}) for since, fields in _NEW_FIELDS.items() if since > version)
    added = {name: meaning for fields in later for name, meaning in fields.items()}
    return added | {name: _migrated(item, version) for name, item in data.items()}


def _model_of(cls: type[Model], text: str, arrays: dict[str, Records], version: int) -> Model:
    description = _migrated(_parsed(text), version, "model")
    values = {
        _FIELDS.get(key, key): _part(hint, description.get(key), arrays)
        for key, hint in settings_of(cls).items()
    }
    lexicon = Lexicon.from_json(description["lexicon"])
    if "g2p" in description:
        lexicon = lexicon.with_speller(G2P.from_parts(description["g2p"], _under("g2p.", arrays)))
    if "letter_to_sound" in description:
        lexicon = with_mapping_from_json(lexicon, description["letter_to_sound"])
    lm = NgramModel.from_arrays(description["lm"], _under("lm.", arrays))
    (model := cls(**values, lexicon=lexicon, lm=lm)).check()
    return model


def _part(hint: Any, data: Any, arrays: dict[str, Records]) -> Any:
    with suppress(SenoneError):
        return from_data(hint, data, arrays)
    for name in _NETWORKS:
        import_module(name)
    return from_data(hint, data, arrays)


def settings_of(cls: type) -> dict[str, Any]:
    """By its key in the file, the type of each part that is stored as nested dataclasses."""
    keys, hints = {name: key for key, name in _FIELDS.items()}, get_type_hints(cls)
    return {keys.get(name, name): hints[name] for name in hints if name not in _NOT_SETTINGS}


def _under(prefix: str, arrays: Mapping[str, Records]) -> dict[str, Records]:
    return {name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)}
