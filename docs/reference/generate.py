"""Write commands.md, settings.md and api.md beside this file, from the code and its docstrings."""

import dataclasses
import inspect
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from importlib import import_module
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

import click
import griffe
import numpy as np

from senone import experiments, features, lm, training
from senone.cli import main
from senone.experiments.measures import MEASURES
from senone.experiments.system import SystemSettings
from senone.features.analysis import CepstralAnalysis, MelAnalysis
from senone.lm.pieces import Morphs, Syllables
from senone.runtime.settings import Between, implementations, type_name
from senone.scorers.hybrid import Shares

PACKAGES = [
    "senone",
    *(f"senone.{name}" for name in ("corpus", "demo", "evaluation", "experiments", "features")),
    *(f"senone.{name}" for name in ("labels", "lexicon", "lm", "lm.pieces", "reports", "scorers")),
    *(f"senone.{name}" for name in ("search.lattice", "segmentation", "teaching", "training")),
]
_NOTICE = "<!-- Generated from the code by generate.py. Edit the code, and run `make docs`. -->"
_MANY_COMMANDS = 6
_PLAIN_TYPES = {bool: "boolean", int: "integer", float: "number", str: "text"}
# Bases whose settings are listed once, and not under each class that has them.
_SHARED = {training.Estimation: "estimation", MelAnalysis: "mel", CepstralAnalysis: "cepstra"}


def pages() -> dict[str, str]:
    """The text of each page, by its file name."""
    parts = {"commands.md": commands(), "settings.md": settings(), "api.md": api()}
    return {
        name: "\n\n".join(filter(None, [_NOTICE, *blocks])) + "\n" for name, blocks in parts.items()
    }


def commands() -> Iterator[str]:
    """Every command with its options, as `--help` has them."""
    contexts = list(_contexts(click.Context(main, info_name="senone")))
    yield "# Commands"
    yield _prose(main.help)
    yield _table(
        ["Command", "Does"],
        [
            (_link(context.command_path), _prose(context.command.help).split("\n\n")[0])
            for context in contexts
        ],
    )
    options = {context.command_path: _options(context) for context in contexts}
    counts = Counter(option for group in options.values() for option in group)
    shared = [option for option, count in counts.items() if count >= _MANY_COMMANDS]
    yield "## Shared options"
    yield _table(["Option", "Meaning"], shared)
    for context in contexts:
        name, command = context.command_path, context.command
        yield f"## {name}"
        yield f"`{name} {' '.join(command.collect_usage_pieces(context))}`"
        yield _prose(command.help)
        yield _table(["Option", "Meaning"], [row for row in options[name] if row not in shared])
        if names := [re.search(r"--[\w-]+", row[0])[0] for row in options[name] if row in shared]:
            yield f"{_link('Shared options')}: `{'`, `'.join(names)}`."
        yield _prose(command.epilog)


def _options(context: click.Context) -> list[tuple[str, str]]:
    options = (option for option in context.command.params if isinstance(option, click.Option))
    records = filter(None, (option.get_help_record(context) for option in options))
    return [(f"`{names.replace('|', ' or ')}`", _prose(meaning)) for names, meaning in records]


def _contexts(parent: click.Context) -> Iterator[click.Context]:
    for name in parent.command.list_commands(parent):
        context = click.Context(parent.command.get_command(parent, name), parent, name)
        yield from _contexts(context) if isinstance(context.command, click.Group) else [context]


def settings() -> Iterator[str]:
    """Every table of a recipe, an LM's settings and an experiment."""
    sections = setting_tables()
    yield "# Settings"
    yield (
        "Each heading is the `type` of a table in TOML. In Python, the table is the class that is "
        'named under the heading, and its settings are keywords. TOML has no null, so `"none"` '
        "unsets a setting. One with no default shown is unset, or must be given."
    )
    yield _table(
        ["Part", "Tables"],
        [
            (_link(title), ", ".join(_link(_heading(cls)) for cls in classes))
            for title, classes in sections.items()
        ],
    )
    for title, classes in sections.items():
        yield f"## {title}"
        for cls in classes:
            yield from _settings_of(cls)
    yield "## Measures"
    yield "The columns of a sweep's results, which a plot's `x` and `y` can name."
    yield _table(["Name", "Heading"], [(f"`{name}`", text) for name, text in MEASURES.items()])


def setting_tables() -> dict[str, list[type]]:
    """The classes of each section."""
    return {
        "Recipes": [training.Recipe, training.Units],
        "Stages": [*_built_in(training.Stage), training.Estimation, training.Labels, Shares],
        "Front end": [features.FrontEnd],
        "Analyses": [*_built_in(features.FeatureExtractor), MelAnalysis, CepstralAnalysis],
        "Steps": _built_in(features.Step),
        "Language models": [
            *(lm.LmSettings, lm.NgramSettings, lm.Topics, lm.Classes, lm.StateSpace),
            *(experiments.Lm, Morphs, Syllables),
        ],
        "Experiments and decoding": [
            *(experiments.Experiment, experiments.Comparison, experiments.Split, experiments.Plot),
            SystemSettings,
        ],
    }


def _built_in(interface: type) -> list[type]:
    """Those that a recipe can name. The others hold trained arrays, or are not senone's."""
    exported = [*vars(training).values(), *vars(features).values()]
    classes = (cls for _, cls in sorted(implementations(interface).items()))
    return [cls for cls in classes if cls in exported and cls is not features.Tdnn]


def _heading(cls: type) -> str:
    return f"{_SHARED[cls]} settings" if cls in _SHARED else type_name(cls)


def _settings_of(cls: type) -> Iterator[str]:
    shared = [base for base in cls.__mro__[1:] if base in _SHARED]
    inherited = {field.name for base in shared for field in dataclasses.fields(base)}
    hints = get_type_hints(cls, include_extras=True)
    yield f"### {_heading(cls)}"
    if cls not in _SHARED and (name := _public_names().get(id(cls))):
        yield f"`{name}`"
    yield from _texts(_source(cls))
    yield _table(
        ["Setting", "Type", "Default", "Meaning"],
        [
            (f"`{field.name}`", _type(hints[field.name]), _default(field), meaning(cls, field.name))
            for field in dataclasses.fields(cls)
            if field.init and field.name not in inherited and field.name != "training"
        ],
    )
    if shared:
        yield f"It also takes the {' and the '.join(_link(_heading(base)) for base in shared)}."


def meaning(cls: type, name: str) -> str:
    """A field's docstring, or its entry under Parameters, from the nearest class that has one."""
    for base in (base for base in cls.__mro__ if base.__module__.startswith("senone.")):
        source = _source(base)
        if name in source.members and source[name].docstring:
            return _prose(source[name].docstring.value)
        for names, text in _entries(source, "parameters"):
            if name in names.split(", "):
                return text
    return ""


def _type(hint: Any) -> str:
    kind, members = get_origin(hint) or hint, get_args(hint)
    if kind is Annotated:
        ranges = [bounds for bounds in members[1:] if isinstance(bounds, Between)]
        return ", ".join([_type(members[0]), *(_range(*bounds) for bounds in ranges)])
    if kind in (Union, UnionType):
        return " or ".join(dict.fromkeys(_type(x) for x in members if x is not NoneType))
    if kind is np.ndarray or hasattr(hint, "__value__"):  # NumPy's `NDArray` may be an alias.
        return "array"
    if kind is Literal:
        return " or ".join(f"`{json.dumps(choice)}`" for choice in members)
    if kind in (tuple, dict):
        item = members[0 if kind is tuple else 1]
        name = "list" if kind is tuple else "table"
        return name if item is Any else f"{name} ({_type(item)})"
    sections = {training.Stage: "stages", features.Step: "steps"}
    sections[features.FeatureExtractor] = "analyses"
    return _PLAIN_TYPES.get(kind) or _link(sections.get(kind) or type_name(kind))


def _range(least: float, most: float) -> str:
    return f"{least:,.10g} to {most:,.10g}" if most < 1e12 else f"from {least:,.10g}"


def _default(field: dataclasses.Field) -> str:
    missing = dataclasses.MISSING
    value = field.default if field.default_factory is missing else field.default_factory()
    if value is missing or value is None:
        return ""
    text = json.dumps(value, default=lambda table: f"{{ type = '{type_name(type(table))}' }}")
    return "`" + re.sub(r'"(\{.*?\})"', r"\1", text).replace("'", '"') + "`"


def api() -> Iterator[str]:
    """Every public name, under the first package that exports it."""
    yield "# Python API"
    yield (
        "`import senone` gives what most programs need, and the other packages have the parts. "
        "What the manual does not name is internal, and may change in any release."
    )
    yield (
        "A path is a `str` or a `Path`, and times are seconds. Input that stops a job raises "
        "`SenoneError`; an input that spoils only itself becomes a `Problem`, and the job goes on. "
        "Messages go to the logger `senone`. Unlike the commands, functions that save a file "
        "replace one that is there. The examples assume a trained `model`, and NumPy as `np`."
    )
    packages = [import_module(name) for name in PACKAGES]
    yield _table(
        ["Package", "Holds"],
        [(_link(package.__name__), package.__doc__.split("\n")[0]) for package in packages],
    )
    for package in packages:
        members = {name: getattr(package, name) for name in sorted(package.__all__, key=str.lower)}
        homes = {name: _public_names()[id(value)] for name, value in members.items()}
        yield f"## {package.__name__}"
        yield ", ".join(_link(homes[name], f"`{name}`") for name in members)
        for name, value in members.items():
            if homes[name] == f"{package.__name__}.{name}":
                yield f"### {homes[name]}"
                yield from _member(name, value, package)


@cache
def _public_names() -> dict[int, str]:
    packages = map(import_module, reversed(PACKAGES))
    return {id(getattr(p, name)): f"{p.__name__}.{name}" for p in packages for name in p.__all__}


def _member(name: str, value: Any, package: Any) -> Iterator[str]:
    if not (inspect.isclass(value) or inspect.isfunction(inspect.unwrap(value))):
        source = _module(package.__name__)[name]
        while source.is_alias:
            source = _module(source.target_path.rpartition(".")[0])[name]
        yield f"Its keys are `{'`, `'.join(value)}`." if type(value) is dict else f"`{value!r}`"
        yield from _texts(source)
        return
    source = _source(inspect.unwrap(value))
    if not inspect.isclass(value):
        yield from _function(name, source)
        return
    if "__init__" in source.members:
        yield _signature(name, source["__init__"])
    yield from _docstring(source)
    bases = [_source(base) for base in value.__mro__[::-1] if base.__module__.startswith("senone.")]
    members = {key: member for base in bases for key, member in base.members.items()}
    members = {key: member for key, member in members.items() if key[0] != "_" or key == "__call__"}
    if any(value in classes for classes in setting_tables().values()):
        yield f"Its settings are under {_link(_heading(value)).replace('(#', '(settings.md#')}."
        members = {key: member for key, member in members.items() if _has_examples(member)}
    declared = {key for base in value.__mro__ for key in inspect.get_annotations(base)}
    attributes = [
        (f"`{key}`", _code(member.annotation), meaning(value, key))
        for key, member in members.items()
        if member.is_attribute and (key in declared or member.docstring or hasattr(value, key))
    ]
    if plain := [f"{key} ({kind})" if kind else key for key, kind, text in attributes if not text]:
        yield f"It has {', '.join(plain)}."
    yield _table(["Attribute", "Type", "Meaning"], [row for row in attributes if row[2]])
    methods = {key: x for key, x in members.items() if x.is_function and x.docstring}
    brief = {key: x for key, x in methods.items() if "\n---" not in x.docstring.value}
    yield _table(["Method", "Does"], [(_signature(key, x), *_texts(x)) for key, x in brief.items()])
    for key in (key for key in methods if key not in brief):
        yield f"#### {name}.{key}"
        yield from _function(key, methods[key])


def _has_examples(source: Any) -> bool:
    return bool(source.docstring and ">>> " in source.docstring.value)


def _function(name: str, source: griffe.Function) -> Iterator[str]:
    yield _signature(name, source)
    yield from _docstring(source)


def _signature(name: str, source: griffe.Function) -> str:
    """Without the parameters' types, which would make it too long to read."""
    kinds, parts = griffe.ParameterKind, []
    for parameter in source.parameters:
        stars = {kinds.var_positional: "*", kinds.var_keyword: "**"}.get(parameter.kind, "")
        if parameter.kind is kinds.keyword_only and not any(part[0] == "*" for part in parts):
            parts.append("*")
        if parameter.name not in ("self", "cls"):
            has_default = parameter.default is not None and not stars
            parts.append(stars + parameter.name + f"={parameter.default}" * has_default)
    returns = "" if str(source.returns) == "None" else f" -> {source.returns}"
    return f"`{name}({', '.join(parts)}){returns}`".replace(" | ", " or ")


def _docstring(source: Any) -> Iterator[str]:
    yield from _texts(source)
    entries = _entries(source, "parameters")
    yield _table(["Parameter", "Meaning"], [(f"`{name}`", text) for name, text in entries if text])
    for kind in ("returns", "yields", "raises"):
        for name, text in _entries(source, kind):
            yield " ".join(filter(None, [f"**{kind.title()}**", name and f"`{name}`:", text]))
    for section in _sections(source, "examples"):
        for kind, text in section.value:
            yield f"```pycon\n{text}\n```" if kind.value == "examples" else _prose(text)


@cache
def _module(name: str) -> griffe.Module:
    path = Path(import_module(name).__file__)
    path = stub if (stub := path.with_suffix(".pyi")).exists() else path
    parent = _module(name.rpartition(".")[0]) if "." in name else None
    return griffe.visit(name.rpartition(".")[2], path, path.read_text("utf-8"), parent=parent)


def _source(value: Any) -> Any:
    return _module(value.__module__)[value.__qualname__]


def _sections(source: Any, kind: str) -> list[Any]:
    sections = source.docstring.parse("numpy", warnings=False) if source.docstring else []
    return [section for section in sections if section.kind.value == kind]


def _texts(source: Any) -> Iterator[str]:
    return (_prose(section.value) for section in _sections(source, "text"))


def _entries(source: Any, kind: str) -> list[tuple[str, str]]:
    """The name and text of each. Parameters that share a text are one entry."""
    names: dict[str, list[str]] = {}
    for entry in (entry for section in _sections(source, kind) for entry in section.value):
        name = getattr(entry, "name", "") or str(entry.annotation or "")
        names.setdefault(_prose(entry.description), []).append(name)
    return [(", ".join(group), text) for text, group in names.items()]


def _prose(text: str | None) -> str:
    """A docstring as Markdown, in which `<unk>` or `[default: 3]` outside code is plain text."""
    parts = re.split(r"(`[^`]*`)", inspect.cleandoc(text or "").replace("``", "`"))
    parts[::2] = (re.sub(r"([\[\]*])", r"\\\1", x).replace("<", "&lt;") for x in parts[::2])
    paragraphs = "".join(parts).split("\n\n")
    return "\n\n".join(
        "```text\n" + re.sub(r"\\([\[\]*])", r"\1", text[2:]).replace("&lt;", "<") + "\n```"
        if text.startswith("\b\n")
        else text
        for text in paragraphs
    )


def _code(annotation: Any) -> str:
    return f"`{annotation}`".replace(" | ", " or ") if annotation else ""


def _link(heading: str, text: str | None = None) -> str:
    return f"[{text or heading}](#{heading.lower().replace('.', '').replace(' ', '-')})"


def _table(headings: list[str], rows: Iterable[Iterable[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    cells = ((" ".join(cell.split()).replace("|", "\\|") for cell in line) for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells) if len(lines) > 2 else ""


if __name__ == "__main__":
    for name, text in pages().items():
        Path(__file__).with_name(name).write_text(text, "utf-8", newline="\n")
