"""Marks as letters, unseen letters and added words, through the commands."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from spoken import TEXT, audio, say, small_corpus, streamed, write

import senone
from senone.lexicon import Lexicon
from senone.lm import Mixture, estimate
from senone.lm.added_words import with_words
from senone.lm.protocol import match_words
from senone.runtime.errors import SenoneError


def test_a_mark_is_a_letter_from_training_to_the_labels(cli, synthetic):
    for path in small_corpus(synthetic, "corpus").rglob("*.lab"):
        path.write_text(path.read_text().lower().replace("n", "'").replace("q", "k"))
    assert "Marks as letters '" in cli("check", "corpus").stdout
    cli("train", "corpus", "-o", "model", "--recipe", "fast")
    assert cli("pronounce", "gree'", "-m", "model").stdout == "gree'\tg r e e '\n"
    assert "é as e" in cli("pronounce", "gréé'", "-m", "model", status=3).stderr

    text = "please [points at it] move the gréé' ♪ box behi'd the wi'dow."
    write("new/a.wav", say(), text)
    assert "gréé': é as e" in cli("check", "new", "-m", "model").stdout
    messages = cli("align", "new", "-m", "model", "-o", "out").stderr
    assert "gréé': é as e" in messages and "[points at it], ♪" in messages
    results = senone.load("model").align_corpus("new")
    assert results.notes == {"[points at it]": 1, "♪": 1}
    words = results.only().words
    assert [word.label for word in words][:5] == ["please", "move", "the", "gréé'", "box"]
    assert [phone.label for phone in words[3].phones] == [*"gree'"]
    assert [text[slice(*word.span)] for word in words] == [word.label for word in words]


def test_a_language_models_words_back_off_from_unseen_letters(cli, synthetic):
    model = senone.train(small_corpus(synthetic, "corpus"), recipe="fast")
    lm = estimate([TEXT.replace("green", "gréén").split()], 2)
    assert "gréén" in model.recogniser(lm).transcribe(audio(say())).text


def test_a_word_is_said_as_its_neighbour_needs():
    text = "it cost $5 million and then $5 more"
    speech = say("it cost five million dollars and then five dollars more")
    words = senone.Model.english().align(audio(speech), text).words
    assert [len(word.phones) for word in words if word.label == "$5"] == [3, 8]


def lm_without(word, kind):
    sentences = [[other for other in TEXT.split() if other != word], ["the", "box"]]
    lm = estimate(sentences, 2)
    return lm if kind == "n-gram" else Mixture.of([lm, estimate(sentences, 1)], [0.5, 0.5])


@pytest.mark.parametrize("kind", ["n-gram", "mixture"])
@pytest.mark.parametrize("decoder", ["tree", "stack"])
def test_added_words_are_recognised(trained, tmp_path, kind, decoder):
    lm, speech = lm_without("window", kind), say()
    (path := Path(tmp_path, "words.txt")).write_text("window\nzebra\n")
    assert "window" not in trained.recogniser(lm).transcribe(audio(speech)).text
    recogniser = trained.recogniser(lm, lexicon=path, decoder=decoder)
    assert recogniser.transcribe(audio(speech)).text == TEXT
    assert trained.recogniser(lm, lexicon=["window"]).transcribe(audio(speech)).text == TEXT
    if decoder == "tree":
        assert streamed(recogniser.stream(), speech.samples)[-1].text.endswith("window")


def test_the_command_adds_words_to_the_models_lm(cli, trained):
    write("a.wav", say())
    replace(trained, lm=lm_without("window", "n-gram")).save("model")
    phones = " ".join(trained.pronounce("window")[0].phones)
    for text in ("window\n", f"window {phones}\n"):
        Path("words.txt").write_text(text, "utf-8")
        assert (
            "window" in cli("transcribe", "a.wav", "-m", "model", "--lexicon", "words.txt").stdout
        )


def test_a_vocabulary_past_the_limit_is_refused(trained):
    words = [f"{'a' * 200}{n}" for n in range(100_000)]
    with pytest.raises(SenoneError, match="words to recognise"):
        trained.recogniser(lexicon=Lexicon().with_word_list(words))
    with pytest.raises(SenoneError, match="words to recognise"):
        trained.recogniser(estimate([["a"]], 1, words))


def test_adding_words_changes_no_other_score():
    lm = estimate([TEXT.split(), TEXT.split()[::-1]], 3)
    larger = with_words(lm, ["zebra", "Box"])
    assert larger.words == (*lm.words, "zebra")
    larger.ngrams.check_shape()
    old, new = np.array([lm.start]), np.array([larger.start])
    for symbol in match_words(lm, ["please", "move", "box", "the", "green"]):
        (expected, old), (actual, new) = lm.score(old, [symbol]), larger.score(new, [symbol])
        assert actual == expected
    assert larger.ngrams.log_probs[len(lm.words)] == lm.ngrams.log_probs[lm.unknown]


def test_a_whole_recording_is_scored_against_its_segments(cli):
    write("data/x.wav", say())
    files = {"wav.scp": "x x.wav", "segments": "b x 1 2\na x 0 1", "text": "a one two\nb three"}
    for name, text in files.items():
        Path("data", name).write_text(text)
    result = senone.score("data", {"x": "one two four"})
    assert (result.words, result.errors, result.problems) == (3, 1, ())
