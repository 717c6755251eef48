import logging
import re
from pathlib import Path

import numpy as np
import pytest
from spoken import TEXT, assert_on_time, audio, joined, quiet, real_speech, say, text_of, wer, write

import senone
from senone import SenoneError
from senone.lm.grammar import Grammar
from senone.search.lattice import Lattice, minimum_risk, nbest
from senone.search.weights import Weights

RULES = """<command> = [please] move the (green | red) box (behind | under) the window;"""
COMMAND = Grammar.from_jsgf("public " + RULES)
either_decoder = pytest.mark.parametrize("decoder", ["tree", "stack"])


@either_decoder
def test_a_command_is_recognised_with_times_and_confidences(trained, decoder):
    recogniser = trained.recogniser(grammar=COMMAND, decoder=decoder, lattices=True)
    result = recogniser.transcribe(audio(say()))
    assert result.text == TEXT and all(0.5 < word.score < 1 for word in result.words)
    assert_on_time(result.words, say().words)
    assert all(COMMAND.allows(each.text.split()) for each in nbest(result.lattice, 20))


@either_decoder
def test_other_speech_gives_a_sentence_of_the_grammar_or_nothing(trained, decoder, caplog):
    recogniser = trained.recogniser(COMMAND, decoder=decoder)
    forcing = trained.recogniser(COMMAND, decoder=decoder, reject=False)
    near = forcing.transcribe(audio(say("move the green box behind the table")))
    assert near.words[-1].score < 0.1
    assert near.text == "move the green box behind the window"
    for speech in (quiet(2), quiet(0.1), say("move")):
        caplog.clear()
        with caplog.at_level(logging.WARNING):
            assert recogniser.transcribe(audio(speech)).words == ()
        assert "no sentence of the grammar fits" in caplog.text


def test_a_forbidden_word_does_not_end_the_stack_decoders_sentence(trained):
    grammar = Grammar.from_jsgf("public <s> = window (move | the | green | box | please)*;")
    speech = audio(say("window move the window behind window window please move the green box"))
    tree, stack = (
        trained.recogniser(grammar, decoder=name, beam=100, adapt=False, reject=False).transcribe(
            speech
        )
        for name in ("tree", "stack")
    )
    assert tree.text.endswith("the green box") and stack.text.endswith("the green box")


def test_words_of_minimum_risk_that_are_no_sentence_give_way_to_the_best_path(trained):
    words = ("red", "green", "move", "box", "window", "table")
    firsts, seconds = [0, 1, 1, 2], [3, 4, 5, 3]
    sentences = {f"{words[one]} {words[other]}" for one, other in zip(firsts, seconds, strict=True)}
    arcs = ([0] * 4 + [1, 2, 3, 4], [1, 2, 3, 4] + [5] * 4, firsts + seconds)
    scores = (np.log([0.3, 0.25, 0.2, 0.25, 1, 1, 1, 1]), [0] * 8, [0] * 8)
    lattice = Lattice.build(words, [0, 1, 1, 1, 1, 2], *arcs, *scores, Weights(1, 0), 0, 5)
    grammar = Grammar.from_jsgf(f"public <s> = {' | '.join(sentences)};")
    assert minimum_risk(lattice).text == "green box" and "green box" not in sentences
    found = trained.recogniser(grammar=grammar)._search.words(lattice)
    assert found.text == "red box" and found.words[0].score < found.words[1].score


@either_decoder
def test_a_long_recording_is_one_sentence_wherever_it_is_cut(trained, decoder):
    halves = [say("move the green box"), quiet(1.5), say("behind the window"), quiet(0.1)]
    speech = joined(*halves * 11)
    assert len(speech.samples) > 45 * speech.rate
    grammar = Grammar.from_jsgf(f"public <all> = <command>+; {RULES}")
    result = trained.recogniser(grammar=grammar, decoder=decoder).transcribe(audio(speech))
    assert result.text == text_of(speech)
    assert_on_time(result.words, speech.words)


def test_words_that_cannot_be_said_are_refused_at_once(trained):
    with pytest.raises(
        SenoneError, match=r"the list: the model cannot pronounce \[noise\], 停, 止"
    ):
        trained.recogniser(grammar=Grammar.from_phrases(["move", "停止", "[noise]"]))
    with pytest.raises(SenoneError, match="not both"):
        trained.recogniser(trained.lm, grammar=COMMAND)
    with pytest.raises(SenoneError, match="did you mean 'stack'"):
        trained.recogniser(decoder="stak")


def test_the_command_takes_a_grammar_or_a_list(cli, model_file):
    write("a.wav", say())
    Path("g.jsgf").write_text("#JSGF V1.0;\ngrammar g;\npublic " + RULES)
    Path("list.txt").write_text("\n".join(["red", *TEXT.split()]))
    for options in (["g.jsgf"], ["list.txt"], ["list.txt", "--decoder", "stack"]):
        result = cli("transcribe", "a.wav", "-m", model_file, "--grammar", *options)
        assert result.stdout == f"a {TEXT}\n"
    cli("transcribe", "a.wav", "-m", model_file, "--grammar", "g.jsgf", "--lm", "x", status=2)


def test_real_digits(shared):
    train, dev = (real_speech(shared / "corpora" / "digits", part, 3) for part in ("train", "dev"))
    model, digits = senone.train(train, recipe="fast"), {each.text for each in dev.utterances}
    one = Grammar.from_jsgf(f"public <digit> = {' | '.join(sorted(digits))};")
    for grammar in (Grammar.from_phrases(digits), one):
        results = model.recogniser(grammar=grammar).transcribe_corpus(dev)
        assert wer(dev, results) < 6
    assert all(each.text in digits for each in results)


def test_the_examples_in_the_manual_are_grammars():
    page = (Path(__file__).parents[2] / "docs" / "transcribing.md").read_text("utf-8")
    grammar = Grammar.from_jsgf(re.search(r"```jsgf\n(#JSGF.*?)```", page, re.DOTALL)[1])
    assert grammar.allows(["please", "call", "two", "two", "nine"])
    assert not grammar.allows(["call"])
