import logging
import pickle
import re
from contextvars import Context
from dataclasses import replace

import numpy as np
import pytest
from spoken import TEXT, audio, say

import senone
from senone import Recipe, SenoneError
from senone.acoustic import score_frames
from senone.acoustic.discriminative import extended_baum_welch
from senone.corpus import Corpus
from senone.jobs.scratch import using_scratch
from senone.runtime.arrays import expand_ranges
from senone.runtime.parallel import using_workers
from senone.training import (
    Genders,
    Mmi,
    Monophones,
    Reestimate,
    Sat,
    Triphones,
    Tune,
    Units,
    shards,
)
from senone.training.stages import mmi
from senone.training.stages.mmi_lattices import LatticeGenerator

SMALL = Monophones(passes=8, gaussians=120), Triphones(passes=3, gaussians=300)
SCALE = 0.03


def state_after(stages, utterances, lexicon, **settings):
    """What `mmi` would be given."""
    states = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Mmi, "run", lambda self, state: states.append(state) or state)
        recipe = Recipe((*stages, Mmi()), **settings)
        senone.train(Corpus(tuple(utterances)), lexicon=lexicon, recipe=recipe)
    return states[0]


@pytest.fixture(scope="module")
def utterances(synthetic):
    return senone.read_corpus(synthetic / "train").utterances


@pytest.fixture(scope="module")
def state(synthetic, utterances):
    return state_after(SMALL, utterances[::2], synthetic / "lexicon.txt").realigned()


@pytest.fixture(scope="module")
def noisy(state):
    """With so much noise on the features that words are mistaken."""
    values = state.data.frames.values
    noise = np.random.default_rng(0).normal(0, 3.5 * values.std(0), values.shape)
    frames = state.data.frames.with_values((values + noise).astype(np.float32))
    moved = state.with_mixtures(state.mixtures_for(frames))
    return replace(moved, data=state.data.with_frames(frames)).reestimated()


def opened(state):
    return state.data.map(lambda shard: shard)


def logged(caplog, pattern):
    return [float(each.replace(",", "")) for each in re.findall(pattern, caplog.text)]


def paths(arcs, node=0):
    if node == arcs.targets.max():
        yield []
    for arc in np.flatnonzero((arcs.sources == node) & arcs.is_numerator):
        yield from ([arc, *rest] for rest in paths(arcs, arcs.targets[arc]))


def assert_lattices_agree_with_alignment(state, chosen):
    """The best path with the right words is as good as Viterbi's, and covers every frame once."""
    model = state.acoustic
    state = replace(state.realigned(state.data.usable), acoustic=model)
    competitors, [shard] = LatticeGenerator(state, SCALE), opened(state)
    aligned = shard.aligned
    for n in chosen:
        [lattice] = competitors.of(shard, np.array([n]), 0.3)
        arcs, (senones, starts, stops) = lattice.arcs, lattice.runs.T
        runs, rows = expand_ranges(
            starts - state.data.frames.offsets[n], stops - state.data.frames.offsets[n]
        )
        cells = score_frames(model.mixtures.scorer, state.data.frames[n])[rows, senones[runs]]
        segments, members = expand_ranges(*arcs.segments.T)
        owners = np.arange(len(arcs.sizes)).repeat(arcs.sizes)[segments]
        scores = np.bincount(owners, cells[members]) + arcs.transitions
        steps = aligned.paths.steps[slice(*aligned.paths.offsets[n : n + 2])]
        viterbi = steps["score"] + model.transitions[steps["senone"], steps["choice"]]
        found = []
        for path in paths(arcs):
            covered = np.sort(rows[members[np.isin(owners, path)]])
            assert np.array_equal(covered, np.arange(len(steps)))
            found.append(scores[path].sum())
        assert np.abs(np.array(found) - viterbi.sum(dtype=float)).min() < 0.05
        assert not arcs.errors[arcs.is_numerator].any()


def test_lattices_hold_the_alignment_and_competitors(state, noisy):
    assert_lattices_agree_with_alignment(state, range(0, len(state.data.frames), 30))
    arcs = LatticeGenerator(noisy, SCALE).of(*opened(noisy), np.arange(5), 0.3)[0].arcs
    assert (arcs.errors > 0).sum() > arcs.is_numerator.sum() / 2


@pytest.mark.parametrize(
    "stages, settings",
    [
        (SMALL[:1], {}),
        ((SMALL[0], replace(SMALL[1], cross_word=False)), {"states": 2}),
        ((*SMALL, Genders(passes=1)), {}),
        (SMALL[:1], {"units": Units(whole_words="all")}),
    ],
)
def test_lattices_suit_other_models_and_unknown_words(synthetic, utterances, stages, settings):
    some = [replace(u, gender="fm"[n % 2]) for n, u in enumerate(utterances[::7])]
    some[0] = replace(some[0], text="[noise] " + some[0].text.split(" ", 1)[1])
    state = state_after(stages, some, synthetic / "lexicon.txt", **settings)
    assert_lattices_agree_with_alignment(state, range(3))


@pytest.mark.parametrize(
    "stage", [Mmi(passes=4), Mmi(boost=0, passes=3, variances=True, prior_frames=200)]
)
def test_the_objective_rises_and_held_out_errors_fall(noisy, caplog, stage):
    with caplog.at_level(logging.INFO, "senone"):
        after = stage.run(noisy).acoustic.mixtures
    objectives, before = logged(caplog, r"objective (\S+)"), noisy.acoustic.mixtures
    errors = logged(caplog, r"(\S+) held-out frames")
    assert len(objectives) >= 2 and (np.diff(objectives) > 0).all() and objectives[-1] < 0
    assert errors[len(objectives)] < errors[0]
    assert np.array_equal(after.variances, before.variances) != stage.variances


def test_shards_may_be_on_disk_and_far_away(noisy, monkeypatch, tmp_path):
    dumps = pytest.importorskip("cloudpickle").dumps

    def far(function, parts):
        return (Context().run(*pickle.loads(dumps((function, part)))) for part in parts)

    def means(jobs):
        parts = shards.new_shards(noisy.data.transcripts, noisy.data.frames, noisy.acoustic)
        assert len(parts) > 2
        with senone.using_jobs(jobs):
            return (
                Mmi(passes=3)
                .run(replace(noisy, data=replace(noisy.data, shards=parts)))
                .acoustic.mixtures.means
            )

    monkeypatch.setattr(shards, "SHARD", 50.0)
    here = means(3)
    assert not np.array_equal(here, noisy.acoustic.mixtures.means)
    with using_scratch(tmp_path), using_workers(far):
        assert np.array_equal(here, means(1))


def test_the_model_stays_unless_a_pass_helps(state, noisy, monkeypatch):
    def harm(mixtures, numerator, denominator, *settings):
        return extended_baum_welch(mixtures, denominator, numerator, *settings)

    assert Mmi(prior_frames=1e6, hours=0.03).run(noisy) is noisy
    monkeypatch.setattr(mmi, "extended_baum_welch", harm)
    assert Mmi(hours=0.03).run(noisy) is noisy
    few = replace(state, data=replace(state.data, held_out=np.arange(3, len(state.data.frames))))
    assert Mmi().run(few) is few


def test_a_recipe_with_it_gives_a_model_that_works(synthetic, tmp_path):
    (tmp_path / "mmi.toml").write_text(
        "stages = [{ type = 'monophones', passes = 8 }, { type = 'triphones', passes = 3 },"
        "{ type = 'sat' }, { type = 'mmi', passes = 2, hours = 0.03 }]"
    )
    lexicon = synthetic / "lexicon.txt"
    model = senone.train(synthetic / "train", lexicon=lexicon, recipe=tmp_path / "mmi.toml")
    model.save(tmp_path / "model")
    assert senone.Model.load(tmp_path / "model").transcribe(audio(say())).text == TEXT


@pytest.mark.parametrize("later", [Triphones(), Reestimate(), Sat(), Genders()])
def test_stages_that_would_undo_it_are_refused(later):
    Recipe((*SMALL, later, Mmi(), Tune()))
    with pytest.raises(SenoneError, match="would undo it"):
        Recipe((*SMALL, Mmi(), Tune(), later))
