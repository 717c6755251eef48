"""What `senone` exports is what type checkers see, and what the reference describes."""

import ast
import re
from dataclasses import fields
from importlib import import_module
from operator import attrgetter
from pathlib import Path

import pytest

import senone
import senone.lm
import senone.recognition
import senone.search.lattice

PAGE = (Path(__file__).parents[1] / "docs/reference/api.md").read_text("utf-8")


@pytest.mark.parametrize("package", [senone, senone.lm, senone.recognition, senone.search.lattice])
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
        assert re.search(rf"### senone\.{name}\n|`{name.removeprefix('Model.')}[`(]", PAGE), name
        # A dataclass without a docstring gets its signature for one.
        assert not (attrgetter(name)(senone).__doc__ or f"{name}(").startswith(f"{name}("), name


def test_a_misspelt_name_is_refused():
    with pytest.raises(AttributeError, match="trian"):
        _ = senone.trian
