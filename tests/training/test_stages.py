"""Stages that are written outside the package."""

from dataclasses import dataclass, replace
from pathlib import Path

import pytest

import senone
from senone import SenoneError
from senone.corpus import Corpus
from senone.experiments import Comparison, Experiment, load_experiment
from senone.jobs.fingerprint import fingerprint
from senone.search.weights import Weights
from senone.training import Changes, Inputs, Mmi, Monophones, Recipe, Stage, load_recipe, saved_as

FIRST = Monophones(passes=3, gaussians=150)
CALLS = []


@dataclass(frozen=True)
class Burnish:
    """It inherits nothing, and is not registered."""

    steps: int = 1
    notes: Path = Path("notes.txt")

    def run(self, state):
        CALLS.append(self.steps)
        return state.realigned().reestimated()


@saved_as("weight_from_file", Stage)
@dataclass(frozen=True)
class FromFile:
    path: str

    def declare_inputs(self):
        return Inputs(files=[self.path])

    def check_corpus(self, utterances, lexicon):
        if not Path(self.path).exists():
            raise SenoneError("no weight")

    def run(self, state):
        return replace(state, weights=Weights(float(Path(self.path).read_text())))


@pytest.fixture
def corpus(synthetic):
    return Corpus(senone.read_corpus(synthetic / "train").utterances[::4])


@pytest.fixture
def train(corpus, tmp_path):
    CALLS.clear()
    return lambda *stages, work=tmp_path: senone.train(corpus, recipe=Recipe(stages), work=work)


def test_it_trains_resumes_and_is_in_the_history(train, tmp_path, monkeypatch):
    train(FIRST, Burnish(), Burnish(2), work=None).save(tmp_path / "whole")
    train(FIRST, Burnish())
    monkeypatch.setattr(Monophones, "run", None)
    train(FIRST, Burnish(), Burnish(2)).save(tmp_path / "resumed")
    assert CALLS == [1, 2, 1, 2]
    assert (tmp_path / "resumed").read_bytes() == (tmp_path / "whole").read_bytes()
    history = senone.Model.load(tmp_path / "resumed").history
    assert history.recipe["stages"][-1] == {"type": "burnish", "steps": 2, "notes": "notes.txt"}
    assert [stage for stage, _ in history.likelihoods[-3:]] == ["monophones", "burnish", "burnish"]


def test_a_change_to_its_code_is_noticed():
    def stage(code):
        exec(f"def run(self, state): return {code}", names := {})
        return dataclass(frozen=True)(type("InNotebook", (), {"run": names["run"]}))()

    keys = [fingerprint(stage(f"state.reestimated({size})")) for size in (1, 1, 2)]
    assert keys[0] == keys[1] != keys[2]


def test_its_checks_and_inputs_count(train, tmp_path):
    stage = FromFile(str(weight := tmp_path / "weight"))
    with pytest.raises(SenoneError, match="no weight"):
        train(FIRST, Burnish(), stage)
    assert not CALLS
    for text in "9", "11":
        weight.write_text(text)
        assert train(FIRST, Burnish(), stage).weights.lm == float(text)
    assert CALLS == [1]


def test_its_place_is_checked():
    @dataclass(frozen=True)
    class Undoing(Burnish):
        def declare_changes(self):
            return Changes.GAUSSIANS

    Recipe((FIRST, Undoing(), Mmi(), Burnish()))
    for stages, reason in [
        ((Burnish(),), "first stage"),
        ((FIRST, Mmi(), Undoing()), "undo"),
        ((FIRST, Burnish), "stage 2 must be an instance"),
    ]:
        with pytest.raises(SenoneError, match=reason):
            Recipe(stages)


def test_a_registered_one_serves_in_files_and_sweeps(tmp_path):
    (path := tmp_path / "recipe.toml").write_text(
        'stages = [{ type = "monophones" }, { type = "weight_from_file", path = "a" }]'
    )
    assert load_recipe(path).stages[1] == FromFile("a")
    comparison = Comparison(grid={"weight_from_file.path": ["b", "c"]})
    points = Experiment({"weights": comparison}, {"recipe": str(path)}).points()
    assert [point.system.recipe.stages[1] for point in points] == [FromFile("b"), FromFile("c")]


@pytest.mark.parametrize("depth", [40, 300, 2000])
@pytest.mark.parametrize("load", [load_recipe, load_experiment])
def test_deep_nesting_is_refused(load, depth, tmp_path):
    for text in (
        f"stages = {'[' * depth}{']' * depth}",
        f"front_end = {'{ steps = ' * depth}1{' }' * depth}",
        f"front_end{'.steps' * depth} = 1",
        f"[grid{'.seed' * depth}]",
    ):
        (tmp_path / "deep.toml").write_text(text)
        with pytest.raises(SenoneError, match=r"deep\.toml: .*nested too deeply"):
            load(tmp_path / "deep.toml")


def test_a_quoted_name_of_very_many_parts_is_refused(tmp_path):
    (tmp_path / "deep.toml").write_text(f'"front_end{".analysis" * 2000}" = 1\ngrid.seed = [1]')
    with pytest.raises(SenoneError, match="nested too deeply"):
        load_experiment(tmp_path / "deep.toml")
