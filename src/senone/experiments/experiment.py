"""An experiment is data: comparisons, each a list of systems times a grid of settings."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any, Literal, NamedTuple

from senone.evaluation.significance import Unit
from senone.experiments.measures import MEASURES
from senone.experiments.splits import Split
from senone.experiments.system import (
    Settings,
    SystemSettings,
    changed,
    check_name,
    homes,
    plain,
    system_of,
)
from senone.runtime.errors import SenoneError
from senone.runtime.files import PathLike, read_text
from senone.runtime.settings import (
    Checked,
    check_choice,
    check_range,
    from_data,
    parse_toml,
    saved_as,
)
from senone.training.phones import PhoneSource

Label = str | float | bool
Weighing = Literal["lattices", "decodes"]

SYSTEM = "system"
WEIGHTS = ("lm_weight", "word_penalty")
_LISTS = ("stages", "steps", "add")
_MOST_POINTS = 20_000


class Point(NamedTuple):
    """One system of a comparison."""

    comparison: str
    number: int
    """From 1."""
    labels: dict[str, Label]
    """Its place on each axis."""
    system: SystemSettings


@saved_as("plot")
@dataclass(frozen=True)
class Plot:
    """One or several measures, against an axis of the comparison or against another measure."""

    y: str | tuple[str, ...] = "wer"
    """One measure, or a list of them."""
    x: str | None = None
    """A setting of the grid, or a measure. By default the last axis, or a heat map of the last two.
    """

    def __post_init__(self) -> None:
        for name in self.measures or ("",):
            check_choice("measure", name, MEASURES)

    @property
    def measures(self) -> tuple[str, ...]:
        return (self.y,) if isinstance(self.y, str) else tuple(self.y)


@saved_as("comparison")
@dataclass(frozen=True)
class Comparison(Checked):
    """Each of the `systems` at each point of the `grid`. The first is the baseline."""

    grid: dict[str, Any] = field(default_factory=dict)
    """A list of values for each of some settings."""
    systems: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The settings of each system, by its name."""
    settings: dict[str, Any] = field(default_factory=dict)
    """The settings that all its points share. In a file they stand beside the other keys."""
    weights_on: Weighing = "lattices"
    """Whether points that differ only in `lm_weight` and `word_penalty` share one decode's
    lattices."""
    plots: tuple[Plot, ...] | None = None
    """By default, the usual measures where they vary."""
    title: str = ""
    """Its heading on the page."""
    note: str = ""
    """Text for the page."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range(
            "the number of points", math.prod(map(len, self.axes.values())), 1, _MOST_POINTS
        )
        for plot in self.plots or ():
            if plot.x is not None:
                check_choice("axis or measure", plot.x, [*self.axes, *MEASURES])

    @cached_property
    def axes(self) -> dict[str, dict[Label, Settings]]:
        """For the systems and each setting of the grid: the label and the change at each place."""
        axes: dict[str, dict[Label, Settings]] = {}
        if self.systems:
            axes[SYSTEM] = dict(self.systems.items())
        for name, values in _lists(plain(self.grid)):
            axes[name] = {_label(value): {name: value} for value in values}
            if len(axes[name]) < len(values):
                raise SenoneError(f"grid.{name} has a value twice")
        return axes


@saved_as("experiment")
@dataclass(frozen=True)
class Experiment(Checked):
    """Comparisons on the same speech. Every point is checked at once."""

    comparisons: dict[str, Comparison]
    """A table for each. A file that has none is a single comparison."""
    settings: dict[str, Any] = field(default_factory=dict)
    """The settings that all comparisons start from. In a file they stand beside the other keys."""
    corpus: str | None = None
    """The speech to train on."""
    test: str | None = None
    """The speech to test on."""
    dev: str | None = None
    """The speech for a `tune` stage."""
    split: Split = field(default_factory=Split)
    """What to hold out of `corpus`, if there is no `test`."""
    resample: Unit = "utterance"
    """What confidence intervals and paired tests take as independent."""
    title: str = "Experiment"
    """The heading of the page."""
    note: str = ""
    """Text for the page."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.comparisons:
            raise SenoneError("an experiment needs a comparison")
        if self.test and self.split != Split():
            raise SenoneError("give test or split, not both")
        files = [name.casefold() for name in self.comparisons]
        for name in files:
            if not re.fullmatch(r"\w[\w-]{0,79}", name) or files.count(name) > 1:
                raise SenoneError(
                    f"the comparison {name!r} names files, so it needs a name of its own in "
                    "letters, digits, - and _; give other text as its title"
                )
        self.points()

    def points(self, given: Settings | None = None, phones: PhoneSource = "lexicon") -> list[Point]:
        """Of all comparisons. `given` changes the settings that they start from."""
        points, start = [], changed(self.settings, given or {})
        for name, comparison in self.comparisons.items():
            axes = comparison.axes
            with _placed(name):
                shared = changed(comparison.settings, start=start)
            for number, place in enumerate(product(*axes.values()), 1):
                labels = dict(zip(axes, place, strict=True))
                changes = [axes[axis][label] for axis, label in labels.items()]
                with _placed(describe(name, labels)):
                    system = system_of(changed(*changes, start=shared), phones)
                points.append(Point(name, number, labels, system))
        return points


def load_experiment(source: PathLike | Experiment) -> Experiment:
    """The experiment in a TOML file. One that has no `comparisons` is a single comparison."""
    if isinstance(source, Experiment):
        return source
    text = read_text(source)
    with _placed(str(source)):
        data = {"title": Path(source).stem} | parse_toml(text)
        if "comparisons" not in data:
            local = [name for name in _keys(Comparison) if name not in _keys(Experiment)]
            for name in data:
                check_name(name, [*local, *_keys(Experiment)])
            single = {name: data.pop(name) for name in local if name in data}
            data["comparisons"] = {"sweep": single | {"title": "Results"}}
        if isinstance(data["comparisons"], dict):
            for name, table in data["comparisons"].items():
                with _placed(f"comparisons.{name}"):
                    data["comparisons"][name] = _with_settings(table, Comparison)
        return from_data(Experiment, _with_settings(data, Experiment))


def describe(comparison: str, labels: Mapping[str, Label]) -> str:
    """A point, for a message."""
    return f"{comparison} ({caption(labels)})" if labels else comparison


def caption(labels: Mapping[str, Label]) -> str:
    """Places on some axes, in words."""
    return ", ".join(
        text_of(label) if axis == SYSTEM else f"{axis} = {text_of(label)}"
        for axis, label in labels.items()
    )


def text_of(label: Label) -> str:
    """As TOML spells it."""
    if isinstance(label, float):
        return f"{label:.10g}"
    return str(label).lower() if isinstance(label, bool) else str(label)


@contextmanager
def _placed(place: str) -> Iterator[None]:
    try:
        yield
    except SenoneError as error:
        raise SenoneError(f"{place}: {error}") from error


def _keys(cls: type) -> list[str]:
    return [setting.name for setting in fields(cls) if setting.name != "settings"]


def _with_settings(table: Any, cls: type) -> Any:
    """A file has a system's settings beside the fields of `cls`, and not in a table apart."""
    if not isinstance(table, dict):
        return table
    for name in table:
        check_name(name, _keys(cls))
        if isinstance(table[name], list) and name in homes() and name not in _LISTS:
            raise SenoneError(f"{name} takes one value; to try several values, write grid.{name}")
    declared = {name: value for name, value in table.items() if name in _keys(cls)}
    return declared | {
        "settings": {name: value for name, value in table.items() if name not in declared}
    }


def _lists(grid: Settings, prefix: str = "") -> Iterator[tuple[str, Sequence[Any]]]:
    for name, values in grid.items():
        if isinstance(values, dict) and values:
            yield from _lists(values, f"{prefix}{name}.")
        elif isinstance(values, list) and values:
            yield prefix + name, values
        else:
            raise SenoneError(f"grid.{prefix}{name} must be a list of the values to try")


def _label(value: Any) -> Label:
    if isinstance(value, dict):
        rest = {name: _label(item) for name, item in value.items() if name != "type"}
        return " ".join(filter(None, [str(value.get("type", "")), caption(rest)])) or "default"
    if isinstance(value, list):
        return " + ".join(text_of(_label(item)) for item in value) or "none"
    return value if isinstance(value, int | float | str) else str(value).lower()
