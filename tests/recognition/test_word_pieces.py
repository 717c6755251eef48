import random
from collections import defaultdict
from dataclasses import replace
from itertools import chain, islice

import pytest
from lm.test_pieces import STEMS, WORDS, sentences, text_file
from spoken import assert_on_time, audio, say, streamed, write

import senone
from senone import lm
from senone.demo import TEST_VOICES, TRAIN_VOICES, Voice, speak
from senone.lm.subword_marks import grouped, has_subwords
from senone.runtime.errors import SenoneError
from senone.training import Monophones, Recipe, Triphones, Tune, weight_search
from senone.training.default_lm import DefaultLm
from senone.training.weight_search import WeightSearch

NEW = ["saunallekin", "kissastahan", "laivaksimme"]
TEXT = [words for words in sentences(1500, seed=1) if not set(NEW) & set(words)]


def finnish(voice):
    return Voice(voice.name.replace("en-us", "fi"), voice.speed, voice.pitch)


def record(folder, voices, texts, each):
    texts = iter(texts)
    for name, voice in voices.items():
        for n, words in enumerate(islice(texts, each)):
            write(folder / name / f"{name}{n}.wav", speak(" ".join(words), finnish(voice)))
    return folder


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """Of synthetic Finnish, with no lexicon and no LM given."""
    folder = tmp_path_factory.mktemp("finnish")
    rng = random.Random(0)
    texts = ([*words[:2], rng.choice(STEMS) + rng.choice(WORDS)] for words in TEXT)
    train = record(folder / "train", TRAIN_VOICES, texts, 13)
    dev = record(folder / "dev", TEST_VOICES, texts, 3)
    recipe = Recipe((Monophones(passes=12), Triphones(passes=6), Tune()))
    return senone.train(train, dev=dev, recipe=recipe)


def test_a_stream_gives_whole_words(model):
    speech, stream = speak("talossa, autolla", finnish(TEST_VOICES["ken"])), model.stream()
    for start in range(0, len(speech.samples), 1600):
        assert not stream.feed(speech.samples[start : start + 1600])
        assert "+" not in stream.partial.text
    assert stream.finish()[0].text == streamed(stream, speech.samples)[0].text == "talossa autolla"


def test_training_takes_subwords_by_itself_and_they_survive_saving(model, tmp_path):
    assert has_subwords(model.lm.words)
    model.save(tmp_path / "m.senone")
    speech = speak("talossa, autolla", finnish(TEST_VOICES["ken"]))
    assert (
        senone.Model.load(tmp_path / "m.senone").transcribe(audio(speech)).text == "talossa autolla"
    )


@pytest.mark.parametrize("units", [["morph"], ["letter"], ["syllable", "--syllables", "finnish"]])
def test_words_that_no_text_contained(model, units, cli, tmp_path):
    model.save("m.senone")
    speech = speak(f"{NEW[0]} {NEW[1]}, {NEW[2]}", finnish(TEST_VOICES["ken"]))
    write("in/a.wav", speech)
    text_file(tmp_path / "text", TEXT)
    cli("lm", "train", "text", "--order", 5, "-o", "lm.arpa", "--units", *units)
    cli("transcribe", "in", "-m", "m.senone", "--lm", "lm.arpa", "-o", "a.ctm", "--lattices", "lat")
    found = model.recogniser("lm.arpa").transcribe("in/a.wav").words
    assert [word.label for word in found] == NEW
    assert_on_time(found, speech.words)
    trusting = replace(model, calibration=None).recogniser("lm.arpa")  # as if of ample speech
    least, middle, most = sorted(word.score for word in trusting.transcribe("in/a.wav").words)
    assert least > 0.1 and middle > 0.5 and most < 1
    assert [line.split()[4] for line in (tmp_path / "a.ctm").read_text().splitlines()] == NEW
    for n, options in enumerate([["--lm", "lm.arpa"], ["--best-path"], ["--nbest", 1]]):
        printed = cli("lattice", "lat", "-o", f"{n}.txt", "--oracle", "in", *options).stdout
        assert (tmp_path / f"{n}.txt").read_text().split()[1:] == NEW and "WER 0.00" in printed


def test_pieces_with_a_dictionary_and_adaptation(trained, cli, tmp_path):
    text = "please move the green box behind the window"
    (tmp_path / "cuts").write_text("be hind\nwin dow\ngar den\nyel low\n")
    text_file(tmp_path / "text", map(str.split, islice(senone.demo.sentences(), 500)))
    cli("lm", "train", "text", "--units", "cuts", "-o", "lm.arpa")
    assert "window" not in lm.read_arpa("lm.arpa").words
    speech = say(f"{text}, {text}, {text}")
    found = trained.recogniser("lm.arpa").transcribe(audio(speech))
    assert found.text == f"{text} {text} {text}"
    assert_on_time(found.words, speech.words)


def test_only_an_open_vocabulary_calls_for_morphs():
    varied = [[WORDS[n], WORDS[n + 1], f"new{n}"] for n in range(200)]
    assert DefaultLm().unknown_share(varied * 5)
    assert not DefaultLm().unknown_share(sentences(500))
    assert not DefaultLm().unknown_share([[word] for word in WORDS] * 5)
    assert not DefaultLm(listed=[each[2] for each in varied]).unknown_share(varied)
    assert not DefaultLm(text=[each[2:] for each in varied]).unknown_share(varied)
    assert DefaultLm(text=varied).unknown_share(varied)


@pytest.mark.parametrize(
    ("losses", "units"),
    [((100, 99, 98), "morphs"), ((100, 90, 95), "letters"), ((100, 90, 80), "words")],
)
def test_the_units_with_clearly_the_fewest_errors_are_kept(losses, units, monkeypatch, tmp_path):
    loss_of, run = dict(zip(("morphs", "letters", "words"), losses, strict=True)), WeightSearch.run
    monkeypatch.setattr(
        WeightSearch, "run", lambda *args: run(*args)._replace(loss=loss_of[args[2]])
    )
    monkeypatch.setattr(DefaultLm, "unknown_share", lambda *_: 0.06)
    voice = {"ben": TRAIN_VOICES["ben"]}
    train, dev = record(tmp_path / "a", voice, TEXT, 4), record(tmp_path / "b", voice, TEXT[4:], 1)
    recipe = Recipe((Monophones(passes=2), Tune()))
    words = senone.train(train, dev=dev, text=TEXT[:300], recipe=recipe).lm.words
    longest = max(len(word.strip("+")) for word in words if "<" not in word)
    assert (has_subwords(words), longest == 1) == (units != "words", units == "letters")


def test_units_that_trail_on_a_sample_get_no_full_trial(monkeypatch, tmp_path):
    tried, run, errors = [], WeightSearch.run, WeightSearch._errors

    def with_errors_for_letters(search, lattices, *which):
        is_of_letters = max(len(w.strip("+")) for w in lattices[0].words if "<" not in w) == 1
        is_of_words = not has_subwords(lattices[0].words)
        return errors(search, lattices, *which) + 1000 * is_of_letters + 100 * (not is_of_words)

    monkeypatch.setattr(WeightSearch, "run", lambda *args: tried.append(args[2]) or run(*args))
    monkeypatch.setattr(WeightSearch, "_errors", with_errors_for_letters)
    monkeypatch.setattr(weight_search, "_LEAST_HEAT", 1)
    monkeypatch.setattr(DefaultLm, "unknown_share", lambda *_: 0.06)
    voice = {"ben": TRAIN_VOICES["ben"]}
    train, dev = record(tmp_path / "a", voice, TEXT, 4), record(tmp_path / "b", voice, TEXT[4:], 2)
    senone.train(train, dev=dev, text=TEXT[:300], recipe=Recipe((Monophones(passes=2), Tune())))
    assert tried == ["morphs", "words"]


def test_morphs_of_a_small_text_come_in_several_granularities():
    morphs = next(DefaultLm().in_subwords(TEXT[:100]))
    cuts = defaultdict(set)
    for bodies in chain.from_iterable(map(grouped, morphs.subwords.sentences)):
        cuts["".join(bodies)].add(len(bodies))
    assert set(cuts) == set(chain.from_iterable(TEXT[:100]))
    assert any(len(sizes) > 1 for sizes in cuts.values())


def test_text_joins_the_models_own_lm(synthetic, tmp_path):
    text = text_file(tmp_path / "text", [["paint", "the", "Fence."]])
    recipe = Recipe((Monophones(passes=2),))
    model = senone.train(synthetic / "train" / "ben", text=text, recipe=recipe)
    assert {"Fence", "the", "move"} <= set(model.lm.words)
    with pytest.raises(SenoneError, match="either"):
        senone.train(synthetic / "train", text=text, lm=model.lm)
