import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import optimize, special
from spoken import RATE, TEXT, audio, joined, new_sentences, quiet, say, streamed, write

import senone
from senone.corpus import utterance_from_samples
from senone.lm import Grammar, estimate
from senone.lm.pieces import UNITS, in_pieces
from senone.search.lattice import (
    Calibration,
    Lattice,
    concatenate,
    confident_words,
    read_slf,
    rescore,
    whole_words,
    write_slf,
)
from senone.search.lattice.calibration import fit_logistic
from senone.search.lattice.confidence import misfit_between
from senone.search.weights import Weights
from senone.training.calibration import fit_calibration, prior_log_odds

PHRASES = ["move the green box", "behind the window", "please"]
ONE = Grammar.from_jsgf(f"public <command> = {' | '.join(PHRASES)};")
OTHERS = [text for text in new_sentences(14) if not any(map(text.__contains__, PHRASES))][:10]


def sausage(slots, misfit=2.0):
    """Each slot lasts 0.3 s and maps words to their posteriors. The LM weight is 10."""
    arcs = [(n, word, p) for n, slot in enumerate(slots) for word, p in slot.items()]
    sources, words, posteriors = zip(*arcs, strict=True)
    times, sources, zeros = 0.3 * np.arange(len(slots) + 1), np.array(sources), np.zeros(len(arcs))
    vocabulary, free = sorted(set(words)), 10 * misfit * np.arange(len(times))
    columns = (
        sources,
        sources + 1,
        [*map(vocabulary.index, words)],
        zeros,
        np.log(posteriors),
        zeros,
    )
    return Lattice.build(
        vocabulary, times, *columns, Weights(10), 0, len(slots), free, Calibration(10)
    )


def test_logistic_regression_agrees_with_a_general_optimiser():
    random = np.random.default_rng(0)
    evidence, prior = random.normal(0, [1, 5, 20], (200, 3)), np.array([1, 0, -0.1])
    answers = random.random(200) < special.expit(evidence @ [0.5, -0.3, 0.1])

    def cost(w):
        return (
            np.logaddexp(0, np.where(answers, -1, 1) * (evidence @ w)).sum()
            + sum((w - prior) ** 2) / 2
        )

    expected = optimize.minimize(cost, np.zeros(3)).x
    assert fit_logistic(evidence, answers, prior) == pytest.approx(expected, abs=1e-4)


def test_the_misfit_is_expected_over_paths_and_spread_over_time():
    arcs = [0, 0, 1], [2, 1, 2], [0, 1, 1]
    scores = [-40, -10, -10], np.log([0.5, 1, 1]), [0, 0, 0]
    free = np.array([0, 20.0, 20])
    lattice = Lattice.build(
        "ab", [0, 1, 4], *arcs, *scores, Weights(10), 0, 2, free, Calibration(10)
    )
    long = 0.5 * np.exp(-4) / (0.5 * np.exp(-4) + np.exp(-2))
    expected = [long * 6 / 4 + (1 - long) * 3, long * 6 * 2 / 4 + (1 - long) * 2 / 3]
    assert misfit_between(lattice)(np.array([0, 1]), np.array([1, 3])) == pytest.approx(expected)


@pytest.mark.parametrize("decoder", ["tree", "stack"])
def test_the_free_path_takes_the_best_senone_of_each_frame(trained, decoder):
    recogniser = trained.recogniser(lattices=True, adapt=False, decoder=decoder)
    lattice = recogniser.transcribe(audio(say())).lattice
    analysed = trained.front_end.analyse([utterance_from_samples(*audio(say()))])
    chunks = trained.scorer.adapt(trained.front_end.apply(analysed.frames)).merged_chunks(0)
    bests = np.concatenate([scores.max(1).repeat(durations) for scores, durations in chunks])
    frames = np.rint(lattice.times[1:-1] * 100 - 0.75).astype(int).clip(1, len(bests))
    assert lattice.free[1:-1] == pytest.approx(bests.cumsum()[frames - 1], rel=1e-4)


def test_a_worse_fit_or_a_rival_lowers_the_confidence():
    def confidence(posterior, misfit):
        slot = {"a": posterior, "b": 1 - posterior}
        return confident_words(sausage([slot], misfit)).words[0].score

    assert confidence(0.999, 1) > 0.9 and confidence(0.999, 25) < 0.2
    assert (np.diff([confidence(0.9, misfit) for misfit in (1, 3, 10, 30)]) < 0).all()
    assert (np.diff([confidence(p, 4) for p in (0.55, 0.8, 0.95, 0.999)]) > 0).all()


def test_rescoring_joining_and_files_keep_the_evidence(trained, tmp_path):
    lattice = trained.recogniser(lattices=True).transcribe(audio(say())).lattice
    letters = in_pieces([TEXT.split()], UNITS["letter"])
    write_slf(
        rescore(lattice, estimate(letters.sentences, 3, letters.vocabulary)), tmp_path / "a.slf"
    )
    later = replace(lattice, times=lattice.times + lattice.times[-1])
    start, end = lattice.times[:1], lattice.times[-1:]
    expected = misfit_between(lattice)(start, end)
    assert expected > 1 and read_slf(tmp_path / "a.slf").calibration == lattice.calibration
    again = whole_words(read_slf(tmp_path / "a.slf"))
    assert misfit_between(again)(start, end) == pytest.approx(expected, rel=0.05)
    assert misfit_between(concatenate([lattice, later]))(end, 2 * end) == pytest.approx(expected)


def test_noise_lowers_the_confidences_in_files_and_streams(trained):
    speech = say(" ".join(OTHERS[:2]))
    noise = np.random.default_rng(0).normal(0, speech.samples.std(), len(speech.samples))
    for hear in (
        lambda samples: trained.transcribe((samples, RATE)).words,
        lambda samples: [w for result in streamed(trained.stream(), samples) for w in result.words],
    ):
        clean, noisy = ([w.score for w in hear(speech.samples + n * noise)] for n in (0, 0.3))
        assert np.mean(noisy) < np.mean(clean) - 0.1


@pytest.mark.parametrize("name", ["mboshi", "learners"])
@pytest.mark.parametrize("count", [8, 40])
def test_a_model_of_little_speech_doubts_its_words(shared, name, count):
    folder = shared / "corpora" / name
    rows = [line.split("\t") for line in (folder / "train.tsv").read_text("utf-8").splitlines()[1:]]
    clips = [
        senone.Utterance(key, speaker, next(folder.glob(f"audio/{key}.*")), key, text)
        for key, speaker, _, text in rows[:: len(rows) // 80]
    ]
    model, test = senone.train(senone.Corpus(tuple(clips[::2][:count]))), clips[1::4]
    results = model.transcribe_corpus(test := senone.Corpus(tuple(test)))
    score, expected = senone.score(test, results), [w.score for r in results for w in r.words]
    right = score.words - score.substitutions - score.deletions
    assert -0.12 < np.mean(expected) - right / len(expected) < 0.3


def test_the_command_says_when_speech_is_little(cli, tmp_path):
    write(tmp_path / "one" / "a.wav", say())
    assert "give an hour or more" in cli("train", "one", "-o", "one.senone").stderr
    words = senone.load("one.senone").transcribe(tmp_path / "one" / "a.wav").words
    assert words and max(word.score for word in words) < 0.5


def test_little_speech_lowers_the_odds_only_where_words_do_not_recur():
    prose, commands = [[f"w{n}", "the"] for n in range(100)], [["left", "right"]] * 100
    assert prior_log_odds(60, prose) < prior_log_odds(600, prose) < prior_log_odds(3600, prose) == 0
    assert prior_log_odds(60, commands) == 0


def test_held_out_speech_moves_the_calibration_by_its_amount(trained, tmp_path):
    lattice = sausage([{"a": 0.99, "b": 0.01}] * 10)

    def confidence(calibration):
        return confident_words(replace(lattice, calibration=calibration)).words[0].score

    none, few, many = (
        confidence(fit_calibration([lattice] * n, [[*"AAACCCCCCC"]] * n, str.lower))
        if n
        else confidence(Calibration(10))
        for n in (0, 2, 300)
    )
    assert none > few > none - 0.05 and 0.3 < many < 0.4
    calibration = Calibration(17, (-3, *Calibration(17).coefficients[1:]))
    replace(trained, calibration=calibration).save(tmp_path / "doubting.senone")
    doubting, usual = (
        m.transcribe(audio(say())) for m in (senone.load(tmp_path / "doubting.senone"), trained)
    )
    assert all(a.score < b.score for a, b in zip(doubting.words, usual.words, strict=True))


@pytest.mark.parametrize("settings", [{}, {"decoder": "stack"}, {"lm_weight": 40}])
@pytest.mark.parametrize("grammar", [ONE, Grammar.from_phrases(PHRASES)], ids=["one", "list"])
def test_speech_outside_a_grammar_is_rejected_and_commands_are_not(trained, grammar, settings):
    recogniser = trained.recogniser(grammar=grammar, **settings)
    texts = [recogniser.transcribe(audio(say(text))).text for text in (*PHRASES, *OTHERS[:5])]
    assert texts == [*PHRASES, *[""] * 5]


def test_commands_are_picked_out_of_other_speech_in_files_and_streams(trained, caplog):
    texts = OTHERS[5], PHRASES[0], OTHERS[6], OTHERS[7], PHRASES[1]
    speech = joined(*(part for text in texts for part in (say(text), quiet(1.2))))
    results = streamed(trained.recogniser(grammar=ONE).stream(), speech.samples)
    assert [result.text for result in results] == PHRASES[:2]
    with caplog.at_level(logging.WARNING):
        whole = trained.recogniser(grammar=Grammar.from_phrases(PHRASES)).transcribe(audio(speech))
    assert whole.text == " ".join(PHRASES[:2]) and "outside the grammar is left out" in caplog.text


def test_a_long_silence_does_not_count_against_a_command(trained):
    speech = joined(quiet(15, 0.01), say(PHRASES[0]), quiet(15, 0.01))
    assert trained.recogniser(grammar=ONE).transcribe(audio(speech)).text == PHRASES[0]


def test_without_rejection_other_speech_gives_a_doubtful_sentence(cli, model_file):
    write("a.wav", say("move the green box behind the table"))
    Path("list.txt").write_text("move the green box behind the window")
    command = "transcribe", "a.wav", "-m", model_file, "--grammar", "list.txt"
    assert cli(*command).stdout.split() == ["a"]
    cli(*command, "--no-reject", "-o", "a.ctm")
    scores = [float(line.split()[-1]) for line in Path("a.ctm").read_text().splitlines()]
    assert len(scores) == 7 and max(scores) < 0.5
