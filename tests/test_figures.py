"""The docs' figures are those that benchmarks/figures.py writes, and agree with each other."""

import importlib
import re
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PLACE = "<!-- figures: {} -->\n{}<!-- end of figures -->\n"


@pytest.fixture
def figures(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    return importlib.import_module("figures")


def test_each_script_has_filled_its_one_place(figures):
    page, scripts = figures.PAGE.read_text("utf-8"), figures.scripts(Path(), Path())
    assert sorted(re.findall(r"<!-- figures: (\w+) -->", page)) == sorted(scripts)
    assert [name for name in scripts if "|---" not in figures.place_of(name).search(page)[0]] == []


def test_the_headline_repeats_the_page(figures):
    shown = figures.place_of("headline").search(figures.README.read_text("utf-8"))[0]
    assert shown.strip() == figures.headline().strip()


@pytest.mark.parametrize("old", ["", "\n| old |\n|---|\n| 0 |\n\n"])
def test_tables_replace_their_own_place_alone(figures, tmp_path, old):
    page, other = tmp_path / "page.md", PLACE.format("other", old)
    page.write_text(other + PLACE.format("mine", old) + other)
    figures.write(page, "mine", "chatter\n| a |\n|---|\n| 1 |\n| b |\n|---|\n| 2 |\n")
    tables = "\n| a |\n|---|\n| 1 |\n\n| b |\n|---|\n| 2 |\n\n"
    assert page.read_text() == other + PLACE.format("mine", tables) + other
    with pytest.raises(SystemExit, match="no place"):
        figures.write(page, "absent", "")


def test_the_citation_is_of_this_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]
    assert f"\nversion: {version}\n" in (ROOT / "CITATION.cff").read_text("utf-8")
