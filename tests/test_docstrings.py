"""The examples in docstrings run, and each name of the API has one."""

import doctest
import importlib
import shutil
from pathlib import Path

import numpy as np
import pytest
from spoken import say, small_corpus, write

import senone

SOURCE = Path(senone.__file__).parent
MODULES = [
    ".".join(("senone", *path.relative_to(SOURCE).with_suffix("").parts)).removesuffix(".__init__")
    for path in sorted(SOURCE.rglob("*.py"))
    if ">>> " in path.read_text("utf-8")
]


@pytest.fixture(scope="module")
def files(synthetic, tmp_path_factory):
    """Those that examples take for granted."""
    folder = tmp_path_factory.mktemp("examples")
    small_corpus(synthetic, folder / "recordings", ["ben", "dan"])
    write(folder / "new/jo/other.wav", say("take the red cup"))
    for place in folder, folder / "new/ken":
        write(place / "talk.wav", say())
    shutil.copy(synthetic / "lexicon.txt", folder)
    return folder


@pytest.mark.parametrize("module", MODULES)
def test_examples_run(module, files, trained, tmp_path, monkeypatch):
    names, report = {"senone": senone, "np": np, "model": trained}, []
    found = doctest.DocTestFinder().find(importlib.import_module(module), extraglobs=names)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for docstring in (each for each in found if each.examples):
        monkeypatch.chdir(shutil.copytree(files, tmp_path / docstring.name))
        runner.run(docstring, out=report.append)
    assert runner.tries and not runner.failures, "".join(report)


@pytest.mark.parametrize("name", senone.__all__)
def test_each_function_of_the_api_has_an_example(name):
    value = getattr(senone, name)
    assert value.__doc__ and (isinstance(value, type) or "Examples\n" in value.__doc__)
