"""Experiments as data: their names for settings, their checks, their splits, and the studies."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from senone import Recipe, SenoneError
from senone.corpus import Corpus, Utterance
from senone.experiments import Comparison, Experiment, Lm, Split, load_experiment
from senone.features import Deltas, Fbank, FrontEnd, Mfcc, Normalise
from senone.lm import NgramSettings
from senone.training import Hlda, Mllt, Monophones, Triphones, Tune, load_recipe

ROOT = Path(__file__).parents[2]


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "own.toml").write_text(text, "utf-8")
        return load_experiment(tmp_path / "own.toml")

    return load


def test_a_file_and_python_give_the_same_points(load):
    from_file = load("""
        stages = [{ type = "monophones" }, { type = "triphones", passes = 3 }]
        analysis = { type = "mfcc", filters = 24 }
        systems.Plain = {}
        systems.Turned.add = [{ type = "mllt" }]
        [grid]
        triphones.senones = [100, 200]
        "lm.ngrams.order" = [1, 2, 3]
    """).points()
    recipe = Recipe((Monophones(), Triphones(passes=3)), FrontEnd(Mfcc(filters=24)))
    grid = {"triphones.senones": np.array([100, 200]), "lm.ngrams.order": range(1, 4)}
    comparison = Comparison(grid, {"Plain": {}, "Turned": {"add": [Mllt()]}})
    assert Experiment({"sweep": comparison}, {"recipe": recipe}).points() == from_file
    last = from_file[-1]
    assert last.number == 12 and list(last.labels.values()) == ["Turned", 200, 3]
    assert last.system.recipe.stages == (Monophones(), Triphones(200, passes=3), Mllt())
    assert last.system.lm == Lm(NgramSettings(3)) and from_file[0].system.lm.ngrams.order == 1


def test_names_reach_each_part_of_a_system(load):
    def system(text, **given):
        return load(text).points(given)[0].system

    standard = load_recipe("standard").stages
    assert system("").recipe.stages == standard
    changed = (*standard[:7], replace(standard[7], passes=2), *standard[8:])
    assert system("triphones.passes = 2").recipe.stages == changed
    assert system("stages.8.passes = 2").recipe.stages == changed
    assert system('lda = { type = "hlda" }').recipe.stages[3] == Hlda()
    assert len(system('sat = "none"').recipe.stages) == len(standard) - 2
    text = 'add = [{ type = "mllt" }]\nstages = [{ type = "monophones" }, { type = "tune" }]'
    assert system(text).recipe.stages == (Monophones(), Mllt(), Tune())
    text = 'analysis.filters = 30\ndeltas.order = 1\ngrid.analysis.type = ["fbank"]'
    assert system(text).recipe.front_end == FrontEnd(Fbank(filters=30), (Normalise(), Deltas(1)))
    assert system('states = 5\nrecipe = "fast"').recipe == replace(load_recipe("fast"), states=5)
    assert system("beam = 9\nseed = 1", beam=99).beam == 99
    assert system("[comparisons.a]\nbeam = 9", beam=99).beam == 9
    assert system('grid.lexicon = ["none"]', lexicon=Path("words")).lexicon is None
    assert system("grid.lm = [{}]", lm="words.arpa").lm == Lm()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("gird.beam = [1]", "'gird'; did you mean 'grid'"),
        ("grid.lm_wieght = [1]", "did you mean 'lm_weight'"),
        ("grid.triphone.senones = [1]", "did you mean 'triphones'"),
        ("grid.triphones.senons = [1]", "did you mean 'senones'"),
        ("grid.lm.ngrams.ordr = [1]", "did you mean 'order'"),
        ('grid.lm.units = ["morphs"]', "did you mean 'morph'"),
        ("systems.A.analysis.filter = 3", "did you mean 'filters'"),
        (
            "[comparisons.a]\nplot = []",
            "comparisons.a: unknown setting 'plot'; did you mean 'plots'",
        ),
        ("grid.beam = [9]\n[comparisons.a]", "unknown setting 'grid'"),
        ("grid.senones = [9]", "did you mean 'triphones.senones'"),
        ("filters = 24", "did you mean 'analysis.filters'"),
        ("[comparisons.a]\nskips = true", "did you mean 'units.skips'"),
        ("split.fold = 3", "did you mean 'folds'"),
        ('plots = [{ y = "acuracy" }]', "did you mean 'accuracy'"),
        ('grid.beam = [9]\nplots = [{ x = "bean" }]', "did you mean 'beam'"),
        ("grid.states = [3, 0]", "(states = 0): recipe: states must be from 1"),
        ("grid.beam = 9", "must be a list"),
        ("grid.beam = []", "must be a list"),
        ("grid.beam = [9, 9.0]", "twice"),
        ("lm_weight = [9, 12]", "to try several values, write grid.lm_weight"),
        ("grid.beam = [1979-05-27]", "expected a number"),
        ("hlda.stack = 1", "no stage of the type hlda"),
        ("stages.13.passes = 1", "numbered from 1 to 12"),
        ('add = "mllt"', "list of stages"),
        ('stages = "x"\nsat.passes = 1', "no stage"),
        ("recipe = 3\nsat.passes = 1", "no stage"),
        ("comparisons = 3", "expected a table"),
        ("systems = [1]", "expected a table"),
        ("phones = true\nlm.ngrams.order = 2", "lm_order"),
        ('test = "a"\nsplit.folds = 2', "not both"),
        ('[comparisons."../a"]', "names files"),
        ("[comparisons.a]\n[comparisons.A]", "names files"),
        (f"grid = {{ seed = {[*range(200)]}, beam = {[*range(200)]} }}", "number of points"),
        ("\ngrid.beam = [", "own.toml: "),
    ],
    ids=lambda text: text[:24],
)
def test_a_wrong_file_is_refused_on_loading(load, text, message):
    with pytest.raises(SenoneError, match=re.escape(message)):
        load(text)


@pytest.mark.parametrize("by", ["speaker", "utterance"])
@pytest.mark.parametrize("seed", range(3))
def test_each_utterance_is_tested_once_by_a_model_that_lacks_it(by, seed):
    speakers = np.random.default_rng(seed).integers(0, 9, 90)
    speech = tuple(Utterance(f"u{n}", f"s{who}", Path(), "") for n, who in enumerate(speakers))
    folds = Split(3, by=by, seed=seed).of(Corpus(speech))
    assert Counter(each for fold in folds for each in fold.test.utterances) == Counter(speech)
    (fixed,) = Split(share=1 / 3, by=by, seed=seed).of(Corpus(speech))
    for train, test in (*folds, fixed):
        assert Counter(train.utterances + test.utterances) == Counter(speech)
        known, new = ({each.speaker for each in part.utterances} for part in (train, test))
        assert new <= known if by == "utterance" else not new & known
        assert len(test.utterances) == 30 if by == "utterance" else len(new) == 3
    backwards = Split(3, by=by, seed=seed).of(Corpus(speech[::-1]))
    assert [f.test.utterances[::-1] for f in backwards] == [f.test.utterances for f in folds]
    assert Split(share=1 / 3, by=by, seed=seed + 1).of(Corpus(speech)) != [fixed]
    with pytest.raises(SenoneError, match=f"needs 91 {by}s"):
        Split(91, by=by).of(Corpus(speech))


@pytest.mark.parametrize("file", sorted(ROOT.glob("studies/*.toml")), ids=lambda file: file.name)
def test_each_study_compares_different_systems_on_any_corpus_and_is_documented(file):
    study = load_experiment(file)
    assert not (study.corpus or study.test or study.dev)
    points = study.points(phones="timit")
    for name in study.comparisons:
        systems = [repr(each.system) for each in points if each.comparison == name]
        assert len(set(systems)) == len(systems) > 1
    assert not any(each.system.lexicon or each.system.text for each in points)
    pages = ROOT.glob("docs/**/*.md")
    assert any(f"studies/{file.name}" in page.read_text("utf-8") for page in pages)
