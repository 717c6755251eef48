"""Shards, files and workers change where the work is done, and not its result."""

import errno
import itertools
import logging
import os
import shutil
import signal
import threading
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from encoders import random_model
from spoken import small_corpus

import senone
from senone.corpus import Corpus
from senone.experiments import Comparison, Experiment
from senone.features import Frames, FrontEnd, Project, Stack
from senone.features.encoders.transformer import Transformer
from senone.jobs import resume, scratch, work
from senone.jobs.work import WorkFolder
from senone.lexicon import load_lexicon
from senone.recognition import batches
from senone.runtime.arrays import offsets_of
from senone.runtime.bfloat16 import widened
from senone.runtime.progress import log
from senone.training import (
    Boundaries,
    Encode,
    Genders,
    Head,
    Lda,
    Mllt,
    Monophones,
    Pronunciations,
    Recipe,
    Reestimate,
    Sat,
    Triphones,
    shards,
    workplace,
)
from senone.training.features import Features
from senone.training.preparation import first_state
from senone.training.state import State
from senone.transforms import apply_speaker_transforms

RECIPE = Recipe(
    (
        Monophones(passes=5, gaussians=200, hours=0.02),
        Triphones(passes=3, realign_every=2, method="baum-welch"),
        Lda(),
        Mllt(passes=1),
        Sat(),
        Reestimate(passes=3, realign_every=3, variational=True),
        Genders(passes=1),
        Pronunciations(),
        Boundaries(hours=0.005),
    )
)


@pytest.fixture(scope="module")
def corpus(synthetic):
    some = senone.read_corpus(synthetic / "train").utterances[::2]
    genders = {each.speaker: "fm"[len(each.speaker) % 2] for each in some}
    return Corpus(tuple(replace(each, gender=genders[each.speaker]) for each in some))


@pytest.fixture(scope="module")
def train(corpus, synthetic, tmp_path_factory):
    """Gives the bytes of a model that is trained in several shards."""
    path = tmp_path_factory.mktemp("shards") / "model"

    def run(jobs=1, work=None):
        with pytest.MonkeyPatch.context() as patch, senone.using_jobs(jobs):
            patch.setattr(shards, "SHARD", 50.0)
            lexicon = synthetic / "lexicon.txt"
            senone.train(corpus, lexicon=lexicon, recipe=RECIPE, work=work).save(path)
        return path.read_bytes()

    return run


@pytest.fixture(scope="module")
def expected(train):
    return train()


@pytest.fixture
def on_disk(monkeypatch):
    monkeypatch.setattr(workplace, "IN_MEMORY", 0.0)
    monkeypatch.setattr(scratch, "_REGION", 100_000)
    monkeypatch.setattr("senone.jobs.work._LARGE", 100_000)


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    options = {
        "dashboard_address": None,
        "scheduler_kwargs": quiet,
        "silence_logs": logging.CRITICAL,
    }
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", **options
        ) as own,
        distributed.Client(own, set_as_default=False) as client,
    ):
        yield client


def adapted_values(state):
    """After fMLLR, by the plain steps. The training's own must be these, rounded."""
    data = state.adapted().data

    def of_shard(shard):
        frames = data.front_end.apply(shard.analysed)
        values = apply_speaker_transforms(frames, data.speaker_transforms[shard.transforms]).values
        np.testing.assert_allclose(shard.frames.values, values, rtol=1 / 256, atol=1e-3)
        return values

    return np.vstack([*data.map(of_shard)])


@pytest.mark.parametrize("offset", [None, np.arange(5.0)])
def test_a_transform_merges_with_a_final_projection(offset):
    random = np.random.default_rng(0)
    offsets, speakers = offsets_of([3000, 1096, 10, 5000, 7]), np.array([0, 0, 1, 3, 4])
    values = random.normal(size=(offsets[-1], 13)).astype(np.float32)
    analysed = Frames(values, offsets, speakers, np.ones(len(values), bool), 0.01)
    front_end = FrontEnd(steps=(Stack(1, 1), Project(random.normal(size=(5, 39)), offset)))
    features, plain = Features(front_end.steps, analysed), front_end.apply(analysed)
    rows, transforms = np.arange(5, len(values), 2), random.normal(size=(5, 5, 6))
    np.testing.assert_allclose(features.at(rows), plain.values[rows], atol=1e-4)
    for given, frames in (None, plain), (transforms, apply_speaker_transforms(plain, transforms)):
        features.write(out := np.zeros((len(values), 5), np.uint16), given)
        np.testing.assert_allclose(widened(out), frames.values, rtol=1 / 256, atol=1e-3)


def test_shards_give_what_the_whole_corpus_gives(corpus, synthetic, monkeypatch):
    def state_after_passes():
        lexicon = load_lexicon(synthetic / "lexicon.txt", None)
        state = first_state(corpus.utterances, lexicon, FrontEnd(), 3)
        return Monophones(passes=1, hours=0.03).run(state).realigned(state.data.usable[1:])

    def path_of(shard):
        paths = shard.aligned.paths
        steps = (paths.steps[name] for name in ("senone", "choice", "score"))
        return np.column_stack([shard.first_row + paths.rows, *steps])

    whole = state_after_passes()
    monkeypatch.setattr(shards, "SHARD", 50.0)
    parts = state_after_passes()
    assert len(whole.data.shards) == 1 and len(parts.data.shards) > 2
    # The garbage model's sample of the speech is all that differs.
    parts = replace(parts, acoustic=whole.acoustic).realigned()
    whole = whole.realigned()
    assert np.array_equal(parts.data.aligned_utterances, whole.data.aligned_utterances)
    assert np.array_equal(*(np.vstack([*each.data.map(path_of)]) for each in (parts, whole)))
    assert np.array_equal(parts.acoustic.transitions, whole.acoustic.transitions)
    mixtures, speech = whole.acoustic.mixtures, whole.acoustic.speech_senones
    sums = [each.accumulate(mixtures, speech).statistics.moments for each in (parts, whole)]
    np.testing.assert_allclose(*sums, rtol=1e-3, atol=0.05)
    samples = [each.data.sample(1000, each.data.front_end) for each in (parts, whole)]
    np.testing.assert_allclose(*(values[own.rows] for values, own in samples), atol=1e-4)
    np.testing.assert_allclose(adapted_values(parts), adapted_values(whole), atol=0.3)
    assert Pronunciations().run(parts).pauses == Pronunciations().run(whole).pauses


@pytest.mark.parametrize("seed", range(10))
def test_shards_are_about_equal_and_keep_small_speakers_whole(seed, monkeypatch):
    random = np.random.default_rng(seed)
    monkeypatch.setattr(shards, "SHARD", 10.0)
    speakers = np.arange(60).repeat(random.choice([1, 5, 20, 400], 60))
    offsets = offsets_of(random.integers(1, 20, len(speakers)))
    ranges = shards.shard_ranges(Frames(None, offsets, speakers, None, 0.01))
    assert [n for each in ranges for n in each] == [*range(len(speakers))]
    assert max(offsets[each.stop] - offsets[each.start] for each in ranges) < 1700
    places = Counter(who for each in ranges for who in {*speakers[each]})
    assert all(places[who] == 1 for who in range(60) if (speakers == who).sum() <= 20)


def test_threads_and_files_change_no_bit(train, expected, on_disk, caplog):
    caplog.set_level(logging.INFO, "senone")
    assert train(jobs=3) == expected
    assert "stay in" in caplog.text


def test_scratch_files_outlast_the_checkpoints_that_read_them(
    train, expected, on_disk, tmp_path, monkeypatch
):
    """As on a slow disk, no checkpoint is written until somebody waits for it."""
    hurry, write, wait = threading.Event(), work.write_packed, WorkFolder._wait

    def writing(*task):
        hurry.wait()
        assert any(tmp_path.glob("*.scratch"))
        write(*task)

    def waiting(folder):
        hurry.set()
        wait(folder)
        hurry.clear()

    def leaving(folder, *failure, leave=WorkFolder.__exit__):
        hurry.set()
        leave(folder, *failure)

    monkeypatch.setattr(work, "write_packed", writing)
    monkeypatch.setattr(WorkFolder, "_wait", waiting)
    monkeypatch.setattr(WorkFolder, "__exit__", leaving)
    assert train(work=tmp_path) == expected
    monkeypatch.setattr(State, "reestimated", lambda *_: pytest.fail("a checkpoint is missing"))
    assert train(work=tmp_path) == expected


@pytest.mark.parametrize("is_on_disk", [False, True])
def test_a_crash_at_any_pass_changes_no_bit(
    train, expected, is_on_disk, request, tmp_path, monkeypatch
):
    if is_on_disk:
        request.getfixturevalue("on_disk")
    monkeypatch.setattr(resume, "_INTERVAL", 0.0)
    reestimated, calls = State.reestimated, []

    def crashing(state, *sizes):
        if len(state.record.likelihoods) >= 5 and len(state.record.likelihoods) not in calls:
            calls.append(len(state.record.likelihoods))
            raise ZeroDivisionError
        done.append(len(state.record.likelihoods))
        return reestimated(state, *sizes)

    monkeypatch.setattr(State, "reestimated", crashing)
    model, done = None, []
    while not model:
        with suppress(ZeroDivisionError):
            model = train(2, tmp_path)
    assert model == expected and len(calls) == 8
    assert done == [*range(13)]
    assert not [*tmp_path.glob("*.scratch")]


def test_a_lost_worker_changes_no_bit(train, expected, client, tmp_path, monkeypatch):
    victims = [min(client.run(os.getpid).values())]

    def kill(message):
        if victims and message.startswith("triphones"):
            os.kill(victims.pop(), getattr(signal, "SIGKILL", signal.SIGTERM))

    monkeypatch.setattr(log, "info", kill)
    with senone.using_scheduler(client):
        assert train(work=tmp_path) == expected
    assert not victims


def test_workers_encode_alike(client, synthetic, tmp_path, monkeypatch):
    pytest.importorskip("onnxruntime")
    random_model("whisper").save_pretrained(tmp_path / "encoder")
    corpus = small_corpus(synthetic, tmp_path / "corpus", ["ben"])
    head = Head(epochs=0.02, hidden=8, dimensions=4, speeds=())
    recipe = Recipe((Monophones(passes=2), Encode(name=str(tmp_path / "encoder")), head))
    with senone.using_scheduler(client), monkeypatch.context() as here:
        here.setattr(Transformer, "states", lambda *_, **__: pytest.fail("encoded by the client"))
        senone.train(corpus, recipe=recipe, work=tmp_path / "work").save(tmp_path / "far")
    senone.train(corpus, recipe=recipe).save(tmp_path / "near")
    assert (tmp_path / "far").read_bytes() == (tmp_path / "near").read_bytes()


def test_workers_transcribe_and_align_alike(
    cli, client, synthetic, model_file, tmp_path, monkeypatch
):
    monkeypatch.setattr(batches, "BATCH", 5.0)
    shutil.copytree(synthetic / "test", tmp_path / "speech")
    far = "--scheduler", client.scheduler.address
    cli("transcribe", "speech", "-m", model_file, "-o", "near.json")
    cli("align", "speech", "-m", model_file, "-o", "near")
    monkeypatch.setattr(FrontEnd, "analyse", None)  # No audio is touched here.
    cli("transcribe", "speech", "-m", model_file, "-o", "far.json", *far)
    cli("align", "speech", "-m", model_file, "-o", "far", *far)
    assert (tmp_path / "far.json").read_text() == (tmp_path / "near.json").read_text()
    far, near = (
        [p.read_text() for p in sorted(tmp_path.glob(f"{n}/*/*"))] for n in ("far", "near")
    )
    assert far == near != []


def test_workers_take_a_model_of_a_sweep_each(client, corpus, synthetic, tmp_path, monkeypatch):
    monkeypatch.chdir(synthetic)
    stages = [[Monophones(passes=passes, gaussians=100)] for passes in (1, 2)]
    experiment = Experiment({"a": Comparison({"stages": stages}, plots=())})
    data = {"corpus": Corpus(corpus.utterances[::3]), "test": Corpus(corpus.utterances[1:3])}
    sweep = partial(senone.sweep, experiment, settings={"lexicon": "lexicon.txt"}, **data)
    near = sweep(work=tmp_path / "near")
    monkeypatch.setattr(FrontEnd, "analyse", None)
    with senone.using_scheduler(client):
        far = sweep(work=tmp_path / "far")
    assert [each.texts for each in far] == [each.texts for each in near] and not far.problems


@pytest.mark.parametrize("address", ["none.json", "odd://127.0.0.1:1", "127.0.0.1"])
def test_a_cluster_that_is_not_there_is_named(cli, address, synthetic):
    pytest.importorskip("distributed")
    result = cli("train", synthetic / "train", "-o", "m", "--scheduler", address, status=1)
    assert f"cannot reach the Dask scheduler at {address}" in result.stderr


def test_a_small_disk_is_refused_before_any_work(cli, synthetic, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1000))
    monkeypatch.setattr(FrontEnd, "analyse", None)
    assert "--work" in cli("train", synthetic / "train", "-o", "m", status=1).stderr
    assert not [*tmp_path.iterdir()]


def test_a_disk_that_fills_costs_only_time(train, expected, on_disk, tmp_path, monkeypatch):
    opened, count = Path.open, itertools.count()

    def filling(path, mode="r", *rest, **more):
        if mode in ("wb", "r+b") and next(count) > room:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return opened(path, mode, *rest, **more)

    for room in 3, 170:  # noqa: B007
        with (
            monkeypatch.context() as patch,
            pytest.raises(senone.SenoneError, match="cannot write"),
        ):
            patch.setattr(Path, "open", filling)
            train(2, tmp_path)
    assert train(2, tmp_path) == expected
