from dataclasses import replace

import numpy as np
import pytest
from spoken import TEXT, assert_on_time, audio, say

import senone
from senone import Model, Recipe, SenoneError
from senone.acoustic import Mixtures, parameter_count
from senone.acoustic.topology import PAUSE_TOPOLOGY
from senone.corpus import Corpus
from senone.training import Lda, Mllt, Monophones, Reestimate, Sat, Triphones, load_recipe

PURE = {"variance_prior": 0, "variance_floor": 0, "transition_floor": 0}
START = Monophones(passes=8, gaussians=200)
KINDS = {
    "baum-welch": {"method": "baum-welch"},
    "fixed size": {"mixture_size": 3},
    "by mixture": {"variances": "mixture"},
    "by unit": {"variances": "unit"},
    "by broad class": {"variances": "broad"},
    "grand": {"variances": "grand"},
    "variational": {"variational": True},
    "all at once": {"method": "baum-welch", "variances": "unit", "variational": True},
}


@pytest.fixture(scope="module")
def train(synthetic):
    utterances = senone.read_corpus(synthetic / "train").utterances
    men = Corpus(tuple(u for u in utterances if u.speaker in ("ben", "dan", "finn", "hal")))
    lexicon = synthetic / "lexicon.txt"
    return lambda *stages: senone.train(men, lexicon=lexicon, recipe=Recipe(stages))


def scores(model, stage="reestimate"):
    return np.array([value for name, value in model.history.likelihoods if name == stage])


def shared_variances(model):
    return parameter_count(model.acoustic).variances // model.front_end.dimensions


def assert_works_after_saving(model, folder):
    model.save(folder / "model")
    loaded, speech = Model.load(folder / "model"), say()
    heard, aligned = loaded.transcribe(audio(speech)), loaded.align(audio(speech), TEXT)
    assert heard.text == TEXT and heard.words == model.transcribe(audio(speech)).words
    assert aligned.words == model.align(audio(speech), TEXT).words
    assert_on_time(aligned.words, speech.words)
    return loaded


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_trains_saves_transcribes_and_aligns(train, tmp_path, kind):
    settings = KINDS[kind]
    model = train(replace(START, **settings), Triphones(passes=7, gaussians=700, **settings))
    model = assert_works_after_saving(model, tmp_path)
    mixtures, units = model.acoustic.mixtures, len(model.acoustic.inventory)
    classes = {"mixture": len(mixtures.sizes), "unit": units, "broad": 7, "grand": 1}
    assert shared_variances(model) == classes.get(settings.get("variances"), len(mixtures.weights))
    if kind == "fixed size":
        assert mixtures.sizes.max() == 3 and np.mean(mixtures.sizes == 3) > 0.9


@pytest.mark.parametrize("variational", [False, True])
def test_transform_stages_keep_to_the_settings_before_them(train, tmp_path, variational):
    start = replace(START, method="baum-welch", variances="grand", variational=variational)
    model = assert_works_after_saving(train(start, Lda(), Mllt(1), Sat(1)), tmp_path)
    assert shared_variances(model) == len(np.unique(model.unadapted.variances, axis=0)) == 1


@pytest.mark.parametrize(
    "settings",
    [
        PURE,
        PURE | {"variances": "broad"},
        PURE | {"realign_every": 3},
        {"variational": True, "transition_floor": 0},
        {"variational": True, "transition_floor": 0, "variances": "mixture"},
    ],
)
def test_baum_welch_never_lowers_the_likelihood_or_the_bound(train, settings):
    """With few enough Gaussians that none starves, as dropping one is no step of EM."""
    start = Monophones(passes=3, gaussians=250, variances=settings.get("variances", "gaussian"))
    found = scores(train(start, Reestimate(passes=8, method="baum-welch", **settings)))
    assert np.diff(found).min() > 0 and found[-1] > found[0] + 0.3


def test_variational_bayes_drops_gaussians_that_maximum_likelihood_keeps(train):
    stages = (Monophones(passes=12, mixture_size=32, variational=on) for on in (False, True))
    likeliest, bayesian = (train(stage).acoustic.mixtures.sizes for stage in stages)
    assert 1.5 < bayesian.mean() < 0.75 * likeliest.mean()


def test_pruned_gaussians_do_not_grow_back():
    mixtures = Mixtures.single(np.zeros((5, 1)), np.ones((5, 1)))
    assert Reestimate().growth(mixtures, 0, 6) == [0] * 6
    assert Reestimate(variational=True).growth(mixtures, 40, 6) == [10, 20, 40, 0, 0, 0]


def test_reestimation_can_grow_the_mixtures(train):
    model = train(Monophones(passes=4, mixture_size=1), Reestimate(passes=3, mixture_size=4))
    assert np.median(model.acoustic.mixtures.sizes) == 4


@pytest.mark.parametrize(
    ("setting", "reason"),
    [
        ('method = "baumwelch"', "'viterbi' or 'baum-welch'"),
        ('variances = "tied"', "'grand'"),
        ("mixture_size = 0", "mixture_size must be from 1"),
        ("variance_floor = 2", "variance_floor must be"),
        ("variational = 1", "true or false"),
    ],
)
def test_a_wrong_setting_is_refused_at_once(tmp_path, setting, reason):
    (tmp_path / "own.toml").write_text(f'stages = [{{ type = "monophones", {setting} }}]')
    with pytest.raises(SenoneError, match=reason):
        load_recipe(tmp_path / "own.toml")


def test_a_senone_has_the_parameters_of_its_gaussians_and_its_arcs(train):
    model = train(Monophones(passes=2, mixture_size=1)).acoustic
    mixtures = Mixtures(
        10 * np.arange(len(model.transitions) + 1),
        np.full(10 * len(model.transitions), 0.1),
        *np.random.default_rng(0).random((2, 10 * len(model.transitions), 40)),
    )
    phones = len(model.inventory) - 2
    fillers = 6 * 810 + len(PAUSE_TOPOLOGY.arcs) + 2
    assert parameter_count(model.with_mixtures(mixtures)).total == phones * 2436 + fillers


def test_a_wrong_setting_is_refused_in_python_too():
    with pytest.raises(SenoneError, match="did you mean 'baum-welch'"):
        Triphones(method="baum_welch")
