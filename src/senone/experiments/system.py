"""All the settings of one point of a sweep, and the short names by which they are changed."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import MISSING, dataclass, fields, is_dataclass
from itertools import chain
from typing import Annotated, Any, Literal

import numpy as np

from senone import lm
from senone.corpus import Corpus, split_words
from senone.features import FrontEnd, Mfcc, Step
from senone.lm.pieces import Morphs, Syllables, in_pieces, units_named
from senone.runtime.errors import SenoneError
from senone.runtime.settings import (
    Between,
    Checked,
    check_choice,
    check_range,
    from_data,
    implementations,
    saved_as,
    type_name,
)
from senone.training import Recipe, Stage, Units, load_recipe
from senone.training.phones import PhoneSource

Settings = Mapping[str, Any]
"""Values by name. A dot or a nested table leads to a setting inside another."""
Node = dict[str, Any] | list[Any]


@saved_as("lm")
@dataclass(frozen=True)
class Lm(lm.LmSettings):
    """A language model to estimate from the training transcripts and the system's `text`."""

    units: str | Morphs | Syllables = "word"
    """`"word"`, `"letter"`, `"syllable"`, `"morph"`, or a file of segmented words."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.units, str) and self.units != "word":
            units_named(self.units)

    def estimate(self, corpus: Corpus, text: Iterable[Sequence[str]] = ()) -> lm.LanguageModel:
        """The transcripts of `corpus` count as one document, before the sentences of `text`."""
        transcripts = (split_words(utterance.text or "") for utterance in corpus.utterances)
        sentences = chain(filter(None, transcripts), [[]], text)
        if self.units == "word":
            return lm.train(sentences, self)
        units = units_named(self.units) if isinstance(self.units, str) else self.units
        pieces = in_pieces(sentences, units)
        return lm.train(pieces.sentences, self, pieces.vocabulary)


@saved_as("system")
@dataclass(frozen=True)
class SystemSettings(Checked):
    """How to train, recognise and score. The names are those of the commands' options."""

    recipe: Recipe
    """A built-in recipe or a file to start from; by default `standard`."""
    model: str | None = None
    """The file of a model to test, in place of training one."""
    lexicon: str | None = None
    """A pronunciation dictionary. Without one, words are spelled by their letters."""
    rules: str | None = None
    """A file of letter-to-phone rules."""
    text: str | None = None
    """More text for the LM. The test's sentences are dropped from it."""
    seed: Annotated[int, Between(0, 2**63)] = 0
    """Of the training."""
    lm: str | Lm | None = None
    """A file, or the settings of an LM to estimate. By default the model's own."""
    grammar: str | None = None
    """A JSGF grammar or a list of phrases, in place of an LM."""
    decoder: Literal["tree", "stack"] = "tree"
    """The prefix-tree decoder, or the stack decoder."""
    beam: Annotated[float | None, Between(1, np.inf)] = None
    """In log likelihood. A wider one is slower, and makes fewer search errors."""
    adapt: bool = True
    """Whether to adapt to each speaker."""
    lm_weight: Annotated[float | None, Between(0, 1000)] = None
    """The LM scale. By default the model's own."""
    word_penalty: Annotated[float | None, Between(-1e4, 1e4)] = None
    """Added for each word, so a negative one gives fewer words. By default the model's own."""
    costs: Literal["kaldi", "sclite", "hresults"] = "kaldi"
    """Whose edit costs to score with."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.lm and self.grammar:
            raise SenoneError('give lm or grammar, and set the other to "none"')
        if self.recipe.phones and isinstance(self.lm, Lm):
            raise SenoneError("a recogniser of phones makes its own LM; set lm_order, and not lm")


def _names(cls: type) -> list[str]:
    return [setting.name for setting in fields(cls)]


_STAGES, _STEPS = ("recipe", "stages"), ("recipe", "front_end", "steps")
_FILES = ("model", "lexicon", "rules", "text", "lm", "grammar")


def homes() -> dict[str, tuple[str, ...]]:
    """What a name can begin with, and where in the settings that is. Wholes come before parts."""
    return {
        **dict.fromkeys(_names(SystemSettings), ()),
        **dict.fromkeys(_names(Recipe), ("recipe",)),
        **dict.fromkeys(_names(FrontEnd), ("recipe", "front_end")),
        "add": _STAGES,
        **dict.fromkeys(implementations(Step), _STEPS),
        **dict.fromkeys(implementations(Stage), _STAGES),
    }


def check_name(name: str, others: Sequence[str] = ()) -> None:
    """Refuse a setting that begins with none of `homes` and `others`, and say where it belongs."""
    if (first := name.split(".")[0]) not in homes() and first not in others:
        parts = implementations(Stage) | implementations(Step) | {"units": Units, "analysis": Mfcc}
        if meant := [repr(f"{part}.{name}") for part, cls in parts.items() if first in _names(cls)]:
            raise SenoneError(f"unknown setting {first!r}; did you mean {' or '.join(meant[:3])}?")
        check_choice("setting", first, [*others, *homes()])


def changed(*layers: Settings, start: Settings | None = None) -> dict[str, Any]:
    """The data of a system, by default the standard one, with each of `layers` applied in turn."""
    data = deepcopy(dict(start or {"recipe": plain(load_recipe("standard"))}))
    for layer in layers:
        changes = list(_leaves(plain(layer)))
        for path, _ in changes:
            check_name(path[0])
        for path, value in sorted(changes, key=lambda change: list(homes()).index(change[0][0])):
            _change(data, path, value)
    return data


def system_of(data: dict[str, Any], phones: PhoneSource) -> SystemSettings:
    """The system that `changed` describes, in which `phones = true` stands for `phones`."""
    if isinstance(recipe := data["recipe"], dict) and isinstance(recipe.get("phones"), bool):
        recipe["phones"] = phones if recipe["phones"] else None
    return from_data(
        SystemSettings, data | {name: None for name in _FILES if data.get(name) == "none"}
    )


def plain(value: Any) -> Any:
    """A copy as TOML would give it. Settings at their defaults are left out of a dataclass."""
    if is_dataclass(value):
        data = {"type": type_name(type(value))}
        for setting in fields(value):
            default = (
                setting.default if setting.default_factory is MISSING else setting.default_factory()
            )
            setting_value = plain(getattr(value, setting.name))
            if setting.init and setting_value != plain(default):
                data[setting.name] = setting_value
        return data
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [*map(plain, value)]
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _leaves(settings: Settings) -> Iterator[tuple[tuple[str, ...], Any]]:
    """A table with a `type` is a value; any other only leads to the settings that it holds."""
    for name, value in settings.items():
        path = tuple(str(name).split("."))
        check_range(
            "settings are nested too deeply: the number of parts in a name", len(path), 1, 32
        )
        if isinstance(value, dict) and value and "type" not in value:
            yield from (((*path, *rest), leaf) for rest, leaf in _leaves(value))
        else:
            yield path, value


def _change(data: dict[str, Any], path: tuple[str, ...], value: Any) -> None:
    name, node, home = path[0], data, homes()[path[0]]
    for step in home:
        node = _child(node, step)
    if path == ("recipe",) and isinstance(value, str):
        data["recipe"] = plain(load_recipe(value))
    elif name == "add":
        if path != ("add",) or not isinstance(value, list) or not isinstance(node, list):
            raise SenoneError('add takes a list of stages, such as [{ type = "mllt" }]')
        end = len(node) - len(_places(node[-1:], "tune"))
        node[end:end] = value
    elif home not in (_STAGES, _STEPS):
        _set(node, path, value)
    elif not isinstance(node, list) or not (places := _places(node, name)):
        kind = home[-1].removesuffix("s")
        raise SenoneError(f"{'.'.join(path)}: the recipe has no {kind} of the type {name}")
    elif path == (name,) and value in (None, "none"):
        node[:] = [item for n, item in enumerate(node) if n not in places]
    else:
        _set(node, (str(places[-1] + 1), *path[1:]), value)


def _places(items: list[Any], kind: str) -> list[int]:
    return [
        n for n, item in enumerate(items) if isinstance(item, dict) and item.get("type") == kind
    ]


def _set(node: Any, path: tuple[str, ...], value: Any) -> None:
    for step in path if value == {} else path[:-1]:
        node = _child(node, step)
    if value != {}:
        node[_key(node, path[-1])] = value


def _child(node: Any, step: str) -> Any:
    """A table takes the place of whatever else stands there, such as the file of an LM."""
    key = _key(node, step)
    if isinstance(node, dict) and key not in node:
        node[key] = plain(FrontEnd().steps) if key == "steps" else {}
    elif not isinstance(node[key], dict | list):
        node[key] = {}
    return node[key]


def _key(node: Node, step: str) -> str | int:
    if isinstance(node, dict):
        return step
    numbers = [str(n + 1) for n in range(len(node))]
    if step not in numbers:
        raise SenoneError(
            f"the items of this list are numbered from 1 to {len(node)}, not {step!r}"
        )
    return numbers.index(step)
