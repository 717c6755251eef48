"""What `senone` exports is what type checkers see, and what docs/api.md describes."""

import ast
import inspect
import re
from dataclasses import fields
from importlib import import_module
from operator import attrgetter
from pathlib import Path

import pytest

import senone
import senone.lm

PAGE = (Path(__file__).parents[1] / "docs/api.md").read_text("utf-8")


@pytest.mark.parametrize("package", [senone, senone.lm])
def test_every_name_in_the_stub_is_exported(package):
    stub = ast.parse(Path(package.__file__).with_suffix(".pyi").read_text("utf-8"))
    declared = {
        alias.asname: getattr(import_module(f".{line.module}", package.__name__), alias.name)
        for line in stub.body
        for alias in line.names
    }
    assert declared == {name: getattr(package, name) for name in package.__all__}
    assert Path(senone.__file__).with_name("py.typed").exists()


def test_all_is_on_the_page_and_has_a_docstring():
    parts = {field.name for field in fields(senone.Model)}
    methods = [f"Model.{name}" for name in vars(senone.Model).keys() - parts if name[0] != "_"]
    for name in [*senone.__all__, *methods]:
        assert re.search(rf"`(with )?{name}[`(]", PAGE), name
        # A dataclass without a docstring gets its signature for one.
        assert not (attrgetter(name)(senone).__doc__ or f"{name}(").startswith(f"{name}("), name


def test_the_arguments_on_the_page_exist():
    calls = re.findall(r"`([\w.]+)\(([\w=, ]*)\)`", PAGE)
    assert len(calls) > 15
    for name, arguments in calls:
        parameters = inspect.signature(attrgetter(name)(senone)).parameters
        assert set(re.findall(r"\w+", arguments)) <= parameters.keys(), name


def test_the_attributes_on_the_page_exist():
    rows = re.findall(r"^\| `([A-Z]\w+)` \|(.*)", PAGE, re.MULTILINE)
    assert len(rows) > 5
    for name, cell in rows:
        kind = getattr(senone, name)
        assert {*re.findall(r"`(\w+)`", cell)} <= {*dir(kind), *(f.name for f in fields(kind))}


def test_a_misspelt_name_is_refused():
    with pytest.raises(AttributeError, match="trian"):
        _ = senone.trian
