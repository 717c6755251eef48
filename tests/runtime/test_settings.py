import json
import tomllib
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, TypeVar

import numpy as np
import pytest
from typing_extensions import TypeAliasType

from senone.runtime.arrays import Floats
from senone.runtime.errors import SenoneError
from senone.runtime.settings import (
    check_range,
    from_data,
    implementations,
    parse_toml,
    parse_with,
    saved_as,
    to_data,
)


@dataclass(frozen=True)
class FlatStart:
    passes: int = 3
    beam: float | None = 10.0

    def __post_init__(self):
        check_range("passes", self.passes, 1, 100)


@dataclass(frozen=True)
class Tie:
    name: str
    kind: Literal["left", "both"] = "both"
    shared: bool = False
    span: tuple[int, int] = (0, 1)
    weights: Floats | None = None


@dataclass(frozen=True)
class Plan:
    first: FlatStart | Tie = field(default_factory=FlatStart)
    stages: tuple[FlatStart | Tie, ...] = ()
    counts: dict[str, int] = field(default_factory=dict)
    then: "Plan | None" = None


def test_round_trip_through_json():
    plan = Plan(Tie("none", "left", True), (FlatStart(np.int64(5), None),), {"a": 1}, Plan())
    data = json.loads(json.dumps(to_data(plan, {})))
    assert data["stages"] == [{"type": "flat_start", "passes": 5, "beam": None}]
    assert from_data(Plan, data) == plan


def test_arrays_are_kept_aside():
    arrays = {"other": np.zeros(1)}
    ties = (Tie("a", weights=np.ones(2)), Tie("b", weights=np.eye(2)))
    loaded = from_data(tuple[Tie, ...], json.loads(json.dumps(to_data(ties, arrays))), arrays)
    assert len(arrays) == 3
    assert [tie.weights.tolist() for tie in loaded] == [[1, 1], [[1, 0], [0, 1]]]


def test_an_alias_keeps_its_arguments():
    scalar = TypeVar("scalar")  # As NumPy defines `NDArray` from 2.5 on.
    array = TypeAliasType("array", np.ndarray[Any, np.dtype[scalar]], type_params=(scalar,))
    arrays = {"ones": np.ones(2)}
    assert from_data(array[np.floating[Any]] | None, "ones", arrays) is arrays["ones"]
    with pytest.raises(SenoneError, match="cannot be of the type float64"):
        from_data(array[np.integer[Any]], "ones", arrays)


def test_toml_as_people_write_it():
    text = 'first = {beam = 12}\n[[stages]]\ntype = "flat_start"\nbeam = "none"'
    plan = from_data(Plan, tomllib.loads(text))
    assert plan == Plan(FlatStart(beam=12.0), (FlatStart(beam=None),))
    assert type(plan.first.beam) is float


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("stage = []", "unknown setting 'stage'; did you mean 'stages'?"),
        ("first.pases = 1", "first: unknown setting 'pases'; did you mean 'passes'?"),
        ("first.passes = 1.5", "first.passes: expected a whole number, not 1.5"),
        ("first.passes = true", "first.passes: expected a whole number, not True"),
        ("first.passes = 0", "first: passes must be from 1 to 100, not 0"),
        ("first.beam = nan", 'first.beam: expected a number or "none", not nan'),
        (f"first.beam = {10**400}", "first.beam: expected a number"),
        ("first = 3", "first: expected a table, not 3"),
        ("counts.a = 'b'", "counts.a: expected a whole number, not 'b'"),
        ("stages = [{}]", "stages.1: say which type this is: flat_start, tie"),
        ("stages = [{type = 'Tie'}]", "stages.1: unknown type 'Tie'; did you mean 'tie'?"),
        ("stages = [{type = []}]", "stages.1: unknown type []; choose from flat_start, tie"),
        ("stages = [{type = 'tie'}]", "stages.1: the setting 'name' is missing"),
        ("first = {type = 'tie', name = '', kind = 'x'}", "kind: expected 'left' or 'both'"),
        ("first = {type = 'tie', name = '', span = [1]}", "span: expected a list of 2, not of 1"),
        ("first = {type = 'tie', name = '', weights = 'w'}", "there is no stored array 'w'"),
        ("first = {type = 'tie', name = '', weights = [[1], []]}", "rows of equal length"),
        ("then." * 100 + "stages = []", "nested too deeply"),
    ],
)
def test_wrong_settings_are_named(text, message):
    with pytest.raises(SenoneError) as caught:
        from_data(Plan, tomllib.loads(text))
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("hint", "data", "message"),
    [
        (dict[str, float], {"a": 1, "b": float("nan")}, "b: expected a number, not nan"),
        (tuple[float, ...], [1, True], "2: expected a number, not True"),
        (tuple[str, ...], "abc", "expected a list, not 'abc'"),
    ],
)
def test_the_wrong_item_of_a_flat_collection_is_named(hint, data, message):
    with pytest.raises(SenoneError) as caught:
        from_data(hint, data)
    assert str(caught.value) == message


@pytest.mark.parametrize(
    "text",
    [
        "a = " + "[" * 2000 + "]" * 2000,
        "a = " + "{a = " * 2000 + "1" + "}" * 2000,
        "a." * 2000 + "a = 1",
        "[" + "a." * 2000 + "a]",
    ],
    ids=["lists", "tables", "keys", "header"],
)
def test_toml_nested_very_deeply_is_refused(text):
    with pytest.raises(SenoneError, match="nested too deeply"):
        parse_toml(text)


@pytest.mark.parametrize("depth", [100, 2000, 100_000])
def test_json_nested_very_deeply_is_refused_where_anything_may_stand(depth):
    with pytest.raises(SenoneError, match="nested too deeply"):
        from_data(Any, parse_with(json.loads, "[" * depth + "]" * depth))


def test_an_interface_reads_its_registered_classes_under_their_given_names():
    class Effect(Protocol): ...

    @saved_as("gain", Effect)
    @dataclass(frozen=True)
    class Amplifier:
        decibels: float = 0.0

    @dataclass(frozen=True)
    class Gain: ...

    assert implementations(Effect | None) == {"gain": Amplifier}
    assert to_data(Amplifier(6), {}) == {"type": "gain", "decibels": 6}
    assert from_data(Effect, {"type": "gain", "decibels": 6}) == Amplifier(6.0)
    with pytest.raises(SenoneError, match="unknown type"):
        from_data(Effect, to_data(Gain(), {}))
    with pytest.raises(SenoneError, match="'gain' already names"):
        saved_as("gain", Effect)(Gain)
