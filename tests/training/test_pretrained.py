"""The recipe `pretrained`, on a tiny random encoder: its states still carry the spectrum."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from encoders import random_model
from spoken import (
    TEXT,
    assert_on_time,
    audio,
    joined,
    new_sentences,
    quiet,
    say,
    small_corpus,
    streamed,
    text_of,
    wer,
)

import senone
from senone import Recipe, SenoneError
from senone.acoustic import Posteriors
from senone.features.encoders.transformer import Transformer
from senone.training import Encode, Head, Lda, Monophones, Sat, Triphones, load_recipe, workplace

pytest.importorskip("onnxruntime")

SMALL = {"hidden": 48, "dimensions": 24, "speeds": (), "noise": 0.2}


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    model = random_model("whisper", 0.02)
    model.model.encoder.embed_positions.weight.data *= 0
    model.save_pretrained(folder := tmp_path_factory.mktemp("encoder"))
    return folder


@pytest.fixture(scope="module")
def model(synthetic, encoder, tmp_path_factory):
    """Through its file, and with the encoder's folder gone."""
    folder, recipe = tmp_path_factory.mktemp("pretrained"), load_recipe("pretrained")
    stages = tuple(replace(s, **SMALL) if isinstance(s, Head) else s for s in recipe.stages)
    senone.train(
        synthetic / "train",
        lexicon=synthetic / "lexicon.txt",
        recipe=replace(recipe, stages=stages),
        encoder=shutil.copytree(encoder, folder / "copy"),
    ).save(folder / "model")
    shutil.rmtree(folder / "copy")
    return senone.load(folder / "model")


def tiny(*stages):
    return Recipe((Monophones(passes=4, gaussians=200), Encode(), *stages))


def test_it_transcribes_aligns_and_adapts(model, synthetic):
    assert wer(synthetic / "test", model.transcribe_corpus(synthetic / "test")) < 15
    assert_on_time(model.align(audio(say()), TEXT).words, say().words)
    adapted = senone.adapt(model, synthetic / "test")
    assert wer(synthetic / "test", adapted.transcribe_corpus(synthetic / "test")) < 15


def test_fine_tuning_undoes_a_shift_of_the_features(model, synthetic):
    corpus, head = senone.read_corpus(synthetic / "train"), model.scorer_model
    frames = model.front_end.apply(model.front_end.analyse(corpus.utterances[::4]).frames)
    senones = model.scorer.for_alignment().log_likelihoods(frames.values).argmax(1)
    labels = Posteriors.of(np.arange(len(senones)), senones, len(head.classes.offset))
    shifted = frames.with_values(frames.values * np.float32(0.8) + 1)
    before, after = (
        (one.classes(shifted.values).argmax(1) == senones).mean()
        for one in (head, head.fine_tuned(shifted, labels))
    )
    assert after > before + 0.02


def test_the_network_knows_the_senones_that_the_gaussians_find(model):
    features = model.front_end.analyser.analyse(say().samples.astype(np.float32)).values
    frames = features @ model.front_end.steps[0].matrix.T.astype(np.float32)
    ranks = model.scorer_model.classes(frames).argsort()[:, -5:]
    best = model.scorer.for_alignment().log_likelihoods(frames).argmax(1)
    assert (ranks == best[:, None]).any(1).mean() > 0.8


def test_long_recordings_and_streams_give_the_words_and_streams_keep_nothing(
    model, tmp_path, monkeypatch
):
    speech = joined(*(part for text in new_sentences(6) for part in (say(text), quiet(0.8))))
    monkeypatch.setenv("SENONE_CACHE", str(tmp_path))
    live = " ".join(result.text for result in streamed(model.stream(), speech.samples))
    assert not [*tmp_path.rglob("*.states")]
    whole = model.transcribe(audio(speech)).text
    assert len([*tmp_path.rglob("*.states")]) > 1
    for text in (live, whole):
        assert senone.score({"a": text_of(speech)}, {"a": text}).wer < 20


def test_another_transcript_lexicon_or_recipe_encodes_nothing_again(
    synthetic, encoder, tmp_path, monkeypatch
):
    corpus = small_corpus(synthetic, tmp_path, ["ben"])
    senone.train(corpus, recipe=tiny(), encoder=encoder)
    monkeypatch.setattr(Transformer, "check", lambda _: None)
    monkeypatch.setattr(Transformer, "_encoded", lambda *_: pytest.fail("encoded again"))
    next(corpus.rglob("*.lab")).write_text(TEXT)
    recipe = tiny(Triphones(passes=1), Sat(passes=1))
    model = senone.train(corpus, lexicon=synthetic / "lexicon.txt", recipe=recipe, encoder=encoder)
    assert model.unadapted is not None


def test_threads_and_the_disk_change_nothing(synthetic, encoder, tmp_path, monkeypatch):
    corpus = small_corpus(synthetic, tmp_path / "corpus", ["ben"])
    recipe = tiny(Head(epochs=0.1, sequences=0.5, hidden=8, dimensions=4, speeds=(1.1,)))
    for jobs in (1, 2):
        with senone.using_jobs(jobs):
            senone.train(corpus, recipe=recipe, encoder=encoder).save(tmp_path / f"{jobs}")
        monkeypatch.setattr(workplace, "IN_MEMORY", 0)
    assert (tmp_path / "1").read_bytes() == (tmp_path / "2").read_bytes()


@pytest.mark.parametrize("options", [(), ("--language", "en")], ids=["english", "any language"])
def test_align_learns_from_the_encoder(options, cli, synthetic, encoder):
    pretrained = "--recipe", "pretrained", "--encoder", encoder
    cli("align", synthetic / "train", "-o", "out", "--save-model", "m", *pretrained, *options)
    assert f"{encoder.name}, layers 2" in cli("inspect", "m").stdout
    assert_on_time(senone.load("m").align(audio(say()), TEXT).words, say().words)


def test_a_faulty_checkpoint_is_refused_before_any_training(
    synthetic, encoder, tmp_path, monkeypatch
):
    shutil.copy(encoder / "config.json", tmp_path)
    monkeypatch.setattr(Monophones, "run", lambda *_: pytest.fail("trained"))
    with pytest.raises(SenoneError, match=r"no model\.safetensors"):
        senone.train(synthetic / "test", recipe=tiny(), encoder=tmp_path)


def test_one_sentence_is_aligned_without_it(encoder):
    words = senone.align(audio(say()), TEXT, recipe="pretrained", encoder=encoder).words
    assert words == senone.align(audio(say()), TEXT).words


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("train", "--encoder", "x"), "no stage `encoder`"),
        (("align", "--encoder", "x"), "is for the recipe `pretrained`"),
        (("train", "--recipe", "pretrained", "--encoder", "x"), "x is no folder"),
    ],
)
def test_a_misplaced_or_missing_encoder_is_refused(arguments, message, cli, synthetic):
    assert message in cli(*arguments, synthetic / "test", "-o", "out", status=1).stderr


@pytest.mark.parametrize(
    "stages",
    [
        (Head(),),
        (Encode(), Head(), Triphones()),
        (Encode(), Head(), Lda()),
        (Encode(), Head(), Sat()),
    ],
)
def test_a_head_in_the_wrong_place_is_refused(stages):
    with pytest.raises(SenoneError, match="`head` must follow"):
        Recipe((Monophones(), *stages))
