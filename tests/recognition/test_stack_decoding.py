import runpy
from pathlib import Path

import pytest
from spoken import TEXT, assert_on_time, audio, real_speech, say, wer, write

import senone
from senone.lm import estimate
from senone.search.lattice import best_path
from senone.training import Monophones, Recipe

MONOPHONES = Recipe((Monophones(),))


def assert_same_paths(model, corpus, lm=None):
    tree, stack = (
        model.recogniser(lm, beam=250, decoder=name, lattices=True).transcribe_corpus(corpus)
        for name in ("tree", "stack")
    )
    for one, other in zip(tree, stack, strict=True):
        expected, found = best_path(one.lattice), best_path(other.lattice)
        assert found.words == expected.words
        assert found.score == pytest.approx(expected.score, abs=0.1)


def test_the_stack_decoder_gives_timed_words_after_adaptation(trained, synthetic):
    recogniser = trained.recogniser(decoder="stack")
    result = recogniser.transcribe(audio(say()))
    assert result.text == TEXT and all(0.5 < word.score < 1 for word in result.words)
    assert_on_time(result.words, say().words)
    corpus = senone.read_corpus(synthetic / "test")
    assert wer(corpus, recogniser.transcribe_corpus(corpus)) < 10


def test_both_decoders_find_the_same_paths_in_real_speech(shared):
    folder = shared / "corpora" / "an4"
    model = senone.train(
        real_speech(folder, "train", 4), lexicon=folder / "lexicon.txt", recipe=MONOPHONES
    )
    assert_same_paths(model, real_speech(folder, "dev", 13), folder / "lm.arpa")


def test_pieces_come_out_as_whole_words(tmp_path, synthetic):
    model = senone.train(synthetic / "train", recipe="fast")
    pieces = ["ple+ +ase move the gr+ +ee+ +n box be+ +hind the win+ +dow", "win+ +n be+ +dow"]
    lm = estimate(map(str.split, pieces), order=2)
    recogniser = model.recogniser(lm, decoder="stack", word_penalty=-5)
    result = recogniser.transcribe(audio(say()))
    assert result.text == TEXT
    assert_same_paths(model, write(tmp_path / "a.wav", say()), lm)
    for end in range(12_000, len(say().samples), 2_500):
        assert "+" not in recogniser.transcribe((say().samples[:end], say().rate)).text


def test_the_language_model_of_the_example_works(model_file, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write("talk.wav", say())
    monkeypatch.setattr("sys.argv", ["example", str(model_file), "talk.wav"])
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "own_language_model.py"))
    words = capsys.readouterr().out.split()
    assert len(set(words)) == len(words)
    assert [word for word in words if word not in ("a", "the")] == TEXT.replace("the", "").split()
