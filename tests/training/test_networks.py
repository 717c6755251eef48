import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from spoken import TEXT, assert_on_time, audio, joined, quiet, say, small_corpus, streamed, wer

import senone
from senone.alignment import Aligner
from senone.corpus import Utterance, utterance_from_samples
from senone.corpus.utterance import Samples
from senone.features import Fbank, Frames, FrontEnd, Normalise, Project
from senone.features.source import Source
from senone.scorers.hybrid import Shares
from senone.training import Hybrid, Lda, Mlp, Monophones, Recipe, Sat, Triphones, load_recipe
from senone.training.nnet.descent import UNLABELLED, Examples, trained
from senone.training.nnet.layout import Sizes, untrained
from senone.training.nnet.propagation import Propagation, chunk_rows, stacked, tensors_of
from senone.training.nnet.speed_perturbation import LabelledFrames, _played

SMALL = {"hidden": 64, "layers": 3, "epochs": 2}
START = (Monophones(passes=10), Triphones(size=0.3, passes=6))


@pytest.fixture(scope="module")
def train(synthetic, tmp_path_factory):
    work, lexicon = tmp_path_factory.mktemp("work"), synthetic / "lexicon.txt"
    return lambda *stages: senone.train(
        synthetic / "train", lexicon=lexicon, recipe=Recipe((*START, *stages)), work=work
    )


@pytest.fixture(scope="module")
def hybrid(train):
    return train(Lda(), Sat(), Hybrid(**SMALL))


def errors(model, synthetic):
    return wer(synthetic / "test", model.transcribe_corpus(synthetic / "test"))


def test_the_saved_network_gives_the_outputs_of_pytorch(hybrid, tmp_path):
    hybrid.save(tmp_path / "m")
    saved = senone.Model.load(tmp_path / "m").scorer_model
    network = replace(saved.network, layers=(*saved.network.layers, saved.classes))
    values = np.random.default_rng(0).normal(size=(200, 40)).astype(np.float32)
    ours = network.after(Source.of(Frames.single(values, np.ones(200, bool)))).read_all()
    inputs, outputs = chunk_rows(network, np.array([0, 1, 2, 106]))
    stacks = stacked(network, torch.from_numpy(values.take(inputs, axis=0, mode="clip")))
    gains = dict.fromkeys(range(len(network.layers)), torch.ones(1))
    theirs = Propagation(network.layers, tensors_of(network), gains).forward(stacks).numpy()
    assert np.abs(ours[outputs] - theirs).max() < 1e-4


@pytest.mark.parametrize("shares", [(0.3, 0.2, 0.4), (0, 0.6, 0), (0, 0, 1.5)])
def test_each_expert_recognises_new_voices(hybrid, synthetic, shares):
    model = replace(hybrid, scorer_model=replace(hybrid.scorer_model, shares=Shares(*shares)))
    assert errors(model, synthetic) < 8


def test_merged_frames_of_a_pause_score_as_their_mean(hybrid):
    hybrid = replace(hybrid, scorer_model=replace(hybrid.scorer_model, shares=Shares(0, 0, 1)))
    utterance = utterance_from_samples(*audio(joined(say(), quiet(2), say())))
    frames = hybrid.front_end.apply(hybrid.front_end.analyse([utterance]).frames)
    scores = hybrid.scorer.adapt(frames)
    rows, durations = map(np.concatenate, zip(*scores.merged_chunks(0), strict=True))
    runs = np.split(np.concatenate([*scores.chunks(0)]), durations.cumsum()[:-1])
    assert len(rows) < durations.sum() == len(frames.values)
    np.testing.assert_allclose(rows, [run.mean(0) for run in runs], atol=1e-3)


def test_a_stream_takes_the_networks_scores(hybrid):
    model = replace(hybrid, scorer_model=replace(hybrid.scorer_model, shares=Shares(0, 0.3, 0.8)))
    speech = joined(say(), quiet(1), say())
    results = streamed(model.stream(), speech.samples)
    assert [each.text for each in results] == [TEXT] * 2
    assert_on_time([word for each in results for word in each.words], speech.words)
    assert results == streamed(model.stream(), speech.samples, (777,))
    assert results != streamed(replace(model, scorer_model=None).stream(), speech.samples)


def test_a_hybrid_model_transcribes_without_pytorch(hybrid, synthetic, tmp_path):
    hybrid.save(tmp_path / "m")
    path = next((synthetic / "test").rglob("*.wav"))
    code = "import sys; sys.modules['torch'] = None; from senone.cli import main; main()"
    command = [sys.executable, "-c", code, "transcribe", path, "-m", tmp_path / "m"]
    printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    assert printed.split()[1:] == hybrid.transcribe(path).text.split()


@pytest.mark.parametrize("version", [None, "2.9.1+cpu", "1.13.0"])
def test_without_a_recent_pytorch_best_says_at_once_what_to_install(
    cli, tmp_path, monkeypatch, version
):
    if version:
        (tmp_path / f"torch-{version}.dist-info").mkdir()
        (tmp_path / f"torch-{version}.dist-info/METADATA").write_text(f"Version: {version}\n")
        monkeypatch.syspath_prepend(tmp_path)
    else:
        monkeypatch.setitem(sys.modules, "torch", None)
    # The corpus is empty, which only reading it would show.
    (tmp_path / "corpus").mkdir()
    (tmp_path / "sweep.toml").write_text('recipe = "best"')
    for command in ("train corpus --recipe best", "sweep sweep.toml --corpus corpus"):
        output = cli(*command.split(), "-o", "out", status=1).output
        assert "senone[mlp]" in output and (version or "") in output
    with pytest.raises(senone.SenoneError, match="PyTorch"):
        senone.train("corpus", recipe="best")


def test_a_hybrid_model_aligns_and_adapts(hybrid, synthetic):
    assert hybrid.align(audio(say()), TEXT).text == TEXT
    adapted = senone.adapt(hybrid, synthetic / "test")
    assert not np.array_equal(
        adapted.scorer_model.mixtures.means, hybrid.scorer_model.mixtures.means
    )
    assert errors(adapted, synthetic) <= errors(hybrid, synthetic)


@pytest.mark.parametrize(
    ("settings", "dimensions"),
    [({"delay": 0}, 40), ({"features": "posteriors", "joined": True, "dimensions": 20}, 59)],
)
def test_a_network_feeds_the_gaussians(train, synthetic, tmp_path, settings, dimensions):
    train(Mlp(**SMALL, speeds=(1.0,), **settings), Sat()).save(tmp_path / "m")
    model = senone.Model.load(tmp_path / "m")
    assert model.front_end.dimensions == dimensions
    assert errors(model, synthetic) < 8


def test_the_number_of_threads_changes_no_bit(synthetic, tmp_path):
    corpus = small_corpus(synthetic, tmp_path / "corpus", ["ben"])
    recipe = Recipe((Monophones(passes=4), Hybrid(hidden=32, layers=2, epochs=1)))
    for jobs in (1, 2):
        with senone.using_jobs(jobs):
            senone.train(corpus, recipe=recipe).save(tmp_path / str(jobs))
    assert (tmp_path / "1").read_bytes() == (tmp_path / "2").read_bytes()


@pytest.mark.parametrize("stage", [Hybrid, Mlp])
def test_features_that_hardly_vary_do_no_harm(synthetic, tmp_path, stage):
    corpus = small_corpus(synthetic, tmp_path / "corpus", ["ben"])
    matrix = np.vstack([np.eye(13), np.zeros((4, 13)), 1e-3 * np.eye(3, 13)])
    front_end = FrontEnd(steps=(Normalise(), Project(matrix, np.repeat([0.0, 60.0], [14, 6]))))
    network = stage(hidden=32, layers=2, epochs=4, speeds=(1.0,))
    recipe = Recipe((Monophones(passes=8), network), front_end)
    model = senone.train(corpus, lexicon=synthetic / "lexicon.txt", recipe=recipe)
    assert wer(corpus, model.transcribe_corpus(corpus)) < 10


def test_a_network_learns_what_only_distant_frames_tell():
    values = np.random.default_rng(0).normal(size=(20_000, 2)).astype(np.float16)
    targets = (np.roll(values[:, 0], 4) * np.roll(values[:, 1], -4) > 0).astype(np.int32)
    targets[::5] = UNLABELLED
    first = untrained(Sizes(2, 32, 3, 32, 2), 1, 3, 0)
    network = trained(first, Examples(values, targets), 100_000, noise=0, seed=0)
    frames = Frames.single(values, np.ones(len(values), bool))
    guesses = network.after(Source.of(frames)).read_all().argmax(1)
    assert np.mean((guesses == targets)[targets != UNLABELLED]) > 0.9


def test_sequence_training_raises_its_objective(caplog):
    random = np.random.default_rng(0)
    targets = np.repeat(np.arange(2_000) % 5, random.integers(3, 12, 2_000)).astype(np.int32)
    values = (np.eye(5)[targets] + random.normal(size=(len(targets), 5))).astype(np.float16)
    first = untrained(Sizes(5, 16, 2, 16, 5), 3, 3, 0)
    with caplog.at_level("INFO", "senone"):
        trained(first, Examples(values, targets), 50_000, noise=0, seed=0, sequences=1.0)
    objectives = [float(each) for each in re.findall(r"MMI (\S+)", caplog.text)]
    assert len(objectives) == 5 and objectives[0] < 1.5 * objectives[-1] < 0


def signs(scale=1.0):
    values = np.random.default_rng(0).normal(size=(2_000, 2))
    return Examples((scale * values).astype(np.float16), (values[:, 0] > 0).astype(np.int32))


@pytest.mark.parametrize("rank", [0, 8])
def test_the_deepest_network_starts_as_calmly_as_a_shallow_one(rank):
    frames = Frames.single(signs().values, np.ones(2_000, bool))
    for layers in (1, 5, 30):
        network = untrained(Sizes(2, 32, layers, 32, 2, rank=rank), 3, 3, 0)
        assert network.after(Source.of(frames)).read_all().std() < 0.5


@pytest.mark.parametrize("scale", [np.nan, np.inf])
def test_a_network_that_diverges_says_so(scale):
    with pytest.raises(senone.SenoneError, match="diverged"):
        trained(untrained(Sizes(2, 8, 5, 8, 2), 3, 3, 0), signs(scale), 1_000, noise=1, seed=0)


@pytest.mark.parametrize("rank", [0, 1024])
def test_a_network_that_no_memory_would_hold_is_refused(rank):
    with pytest.raises(senone.SenoneError, match="lower `hidden` or `layers`"):
        Hybrid(hidden=8192, layers=30, rank=rank)


@pytest.mark.parametrize("stage", [Hybrid, Mlp])
@pytest.mark.parametrize("name", ["layers", "rank", "epochs", "sequences"])
def test_settings_outside_their_range_are_refused(stage, name):
    with pytest.raises(senone.SenoneError, match=f"{name} must be from"):
        stage(**{name: -1})


@pytest.mark.parametrize("speed", [0.8, 1.25])
def test_speech_played_faster_is_shorter_and_higher_and_keeps_its_labels(speed):
    front_end, times = FrontEnd(Fbank(filters=80), (), 16000), np.arange(16000) / 16000

    def tones(*pitches):
        samples = np.concatenate([np.sin(2 * np.pi * each * times) for each in pitches])
        utterance = Utterance("u", "s", Samples(samples[:, None], 16000), "u")
        return utterance, front_end.analyse([utterance]).frames

    utterance, frames = tones(500, 2000)
    labels = (np.arange(len(frames.values)) >= 99).astype(int)
    played = _played(LabelledFrames(frames, labels), [utterance], front_end, speed)
    assert abs(len(played.senones) - 200 / speed) <= 2
    peaks = tones(500 * speed, 2000 * speed)[1].values[[50, 150]].argmax(1)
    assert np.sum(played.frames.values.argmax(1) != peaks[played.senones]) <= 3


@pytest.mark.parametrize("stages", [(Hybrid(), Triphones()), (Hybrid(), Sat()), (Sat(), Mlp())])
def test_stages_that_would_leave_the_network_behind_are_refused(stages):
    with pytest.raises(senone.SenoneError, match="must"):
        Recipe((Monophones(), *stages))


def test_best_works_as_it_ships_on_a_minute_of_speech(synthetic, tmp_path):
    assert any(isinstance(stage, Hybrid) for stage in load_recipe("best").stages)
    corpus = small_corpus(synthetic, tmp_path / "corpus", ["ben", "hal"])
    model = senone.train(corpus, lexicon=synthetic / "lexicon.txt", recipe="best")
    assert wer(corpus, model.transcribe_corpus(corpus)) < 3


def test_a_network_can_align(hybrid):
    frames = Frames.single(np.zeros((5, 40), np.float32), np.ones(5, bool))
    assert hybrid.scorer.adapt(frames).frames.values.shape == (5, 40)  # as its Gaussians take them
    corpus = senone.Corpus((utterance_from_samples(*audio(say()), TEXT),))
    [ours] = Aligner(hybrid.system()).align_corpus(corpus)
    [theirs] = hybrid.align_corpus(corpus)
    assert ours.text == TEXT and ours.score != theirs.score
    errors = [a.start - b.start for a, b in zip(ours.words, say().words, strict=True)]
    assert np.abs(errors).mean() < 0.04
