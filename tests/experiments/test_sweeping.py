import csv
import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from labelled import write_timit
from scipy.stats import norm
from spoken import small_corpus

import senone
from senone.corpus import read_audio, split_words, utterance_from_samples
from senone.evaluation import paired_test
from senone.experiments import Comparison, Experiment, Lm, Split, bench, sweeping
from senone.experiments.likelihood import log_likelihood
from senone.experiments.reweighting import joined_lattices
from senone.lm import estimate, perplexity, read_sentences
from senone.lm.pieces import UNITS, in_pieces
from senone.recognition import Recogniser, labelling
from senone.search.lattice import confident_words
from senone.search.weights import Weights
from senone.training import Monophones, Recipe, Triphones
from senone.training.stages import triphones

FIRST = Monophones(passes=6, gaussians=150)
STAGES = 'stages = [{ type = "monophones", passes = 6, gaussians = 150 }]\n'


@pytest.fixture(scope="module")
def data(synthetic, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweeps")
    test = senone.read_corpus(synthetic / "test")
    return {
        "corpus": small_corpus(synthetic, folder / "train"),
        "test": replace(test, utterances=test.utterances[::2][:10]),
        "settings": {"lexicon": synthetic / "lexicon.txt", "stages": [FIRST]},
        "work": folder / "work",
    }


@pytest.fixture
def sweep(data):
    def sweep(grid=(), output=None, systems=(), weights_on="lattices", **options):
        comparison = Comparison(dict(grid), dict(systems), weights_on=weights_on, plots=())
        return senone.sweep(Experiment({"a": comparison}), output, **(data | options))

    return sweep


@pytest.fixture
def calls(monkeypatch):
    """The names of the stages that ran, and `decode` for each decode."""
    calls = []

    def count(owner, function, name):
        real = getattr(owner, function)
        monkeypatch.setattr(owner, function, lambda *a: (calls.append(name), real(*a))[1])

    count(Monophones, "run", "monophones")
    count(triphones, "tie", "triphones")
    count(Recogniser, "transcribe_corpus", "decode")
    return calls


def texts(results):
    return {each.id: each.text for each in results}


def test_points_share_their_stages_and_equal_runs_alone(sweep, data, calls, tmp_path):
    grid = {"add": [[Triphones(n, passes=2)] for n in (130, 160)], "lm_weight": [2, 40]}
    results = sweep(grid, weights_on="decodes", work=tmp_path)
    assert calls == ["monophones", *["triphones", "decode", "decode"] * 2]
    again = sweep(grid, weights_on="decodes", work=tmp_path)
    assert len(calls) == 7 and again.as_json() == results.as_json()

    recipe = Recipe((FIRST, Triphones(160, passes=2)))
    model = senone.train(data["corpus"], lexicon=data["settings"]["lexicon"], recipe=recipe)
    first, *_, last = results
    heard = model.recogniser(lm_weight=40).transcribe_corpus(data["test"])
    alone = senone.score(data["test"], heard)
    assert last.decoded and last.texts == texts(heard) != results.results[2].texts
    assert (last.score.by_utterance, last.score.speakers) == (alone.by_utterance, alone.speakers)
    assert last.figures["senones"] == len(model.acoustic.mixtures.sizes) > first.figures["senones"]
    assert last.figures["train_likelihood"] > last.figures["test_likelihood"]
    baseline = min(results.results[:2], key=lambda each: each.score.wer)
    assert last.figures["p"] == paired_test(alone, baseline.score).p


def test_a_grid_of_weights_takes_one_decode(sweep, calls):
    results = sweep({"lm_weight": [1, 17, 30], "word_penalty": [-90, 0, 90], "beam": [190]})
    assert calls.count("decode") == 1 and [r.point.number for r in results if r.decoded] == [5]
    few, usual, many = (len(" ".join(r.texts.values()).split()) for r in results.results[:3])
    assert few < usual < many


def test_a_full_decode_adapts_as_the_lattices_did(trained, data, monkeypatch):
    heard, real = [], labelling.senone_labels
    monkeypatch.setattr(labelling, "senone_labels", lambda *a: (heard.append(a[2]), real(*a))[1])
    corpus = replace(data["test"], utterances=data["test"].utterances[:2])
    usual = trained.recogniser().transcribe_corpus(corpus)
    wordy = trained.recogniser(lm_weight=1, word_penalty=2000).transcribe_corpus(corpus)
    assert texts(usual) != texts(wordy) and len(heard) == 2 and heard[0] == heard[1]


@pytest.mark.parametrize("units", ["word", "letter"])
def test_joined_lattices_give_the_words_of_each_alone(trained, data, synthetic, units):
    sentences = read_sentences(synthetic / "train")
    lm = estimate(sentences if units == "word" else in_pieces(sentences, UNITS[units])[0], 2)
    random, speech = np.random.default_rng(0), []
    for each in data["test"].utterances[:5]:  # In noise, so that the lattices have alternatives.
        samples = read_audio(each, 16000)
        samples = samples + random.normal(0, 0.3 * samples.std(), len(samples))
        speech.append(utterance_from_samples(samples, 16000, name=each.id))
    heard = trained.recogniser(
        lm, lattices=True, adapt=False, beam=600 if units == "word" else None
    ).transcribe_corpus(speech)
    (joined,), seen = joined_lattices(heard.utterances), set()
    for weights in Weights(0.5, 300), Weights(17, 0), Weights(40, -80):
        alone = {
            each.id: confident_words(each.lattice.with_weights(weights)).text for each in heard
        }
        assert joined.texts(weights) == alone
        seen.add(str(alone))
    assert len(seen) > 1


def test_an_interrupted_sweep_goes_on_and_a_failure_spoils_no_other(sweep, calls, monkeypatch):
    real = Recogniser.transcribe_corpus
    fates = iter([None, KeyboardInterrupt(), MemoryError(), None, None])

    def fated(*arguments):
        if fate := next(fates):
            raise fate
        return real(*arguments)

    monkeypatch.setattr(Recogniser, "transcribe_corpus", fated)
    grid = {"beam": [101, 102, 103]}
    with pytest.raises(KeyboardInterrupt):
        sweep(grid)
    results = sweep(grid)
    assert [each.score is None for each in results] == [False, True, False]
    assert [*map(str, results.problems)] == ["a (beam = 102): MemoryError()"]
    assert not sweep(grid).problems and calls.count("decode") == 3


def test_a_fault_in_every_utterance_is_told_briefly(sweep):
    (problem,) = sweep(systems={"plain": {}, "slow": {"states": 90}}).problems
    first, *cases, last = problem.reason.splitlines()
    assert first == "no utterance can be used" and len(cases) == 3 and last.endswith(" more")


def test_edited_inputs_count(sweep, data, calls, tmp_path):
    shutil.copytree(data["corpus"] / "ben", tmp_path / "test")
    (text := tmp_path / "text").write_text("please move the box\n")
    options = {"test": tmp_path / "test", "systems": {"own": {"lm": Lm(), "text": text}}}
    (before,) = sweep(**options)
    tested = [each.read_text().strip() for each in tmp_path.glob("test/*.lab")]
    # The test's sentences themselves must not count.
    text.write_text("\n".join([*(similar := [f"{line} {line}" for line in tested] * 9), *tested]))
    (after,) = sweep(**options)
    assert after.figures["perplexity"] < before.figures["perplexity"]
    ngrams = Lm().estimate(senone.read_corpus(data["corpus"]), map(split_words, similar))
    expected = perplexity(ngrams, read_sentences(tmp_path / "test")).perplexity_without_unknown
    assert after.figures["perplexity"] == pytest.approx(expected)
    with next(tmp_path.glob("test/*.lab")).open("a") as transcript:
        transcript.write(" window")
    assert next(iter(sweep(**options))).score.words == before.score.words + 1
    assert calls.count("decode") == 3 and calls.count("monophones") <= 1


def test_folds_are_pooled(sweep, data, tmp_path):
    (result,) = sweep(output=tmp_path, test=None, split=Split(folds=3), models=True)
    assert list(result.score.speakers) == ["ben", "dan", "hal"]
    assert sorted(result.fold_wers) == sorted(each.wer for each in result.score.speakers.values())
    assert senone.score(data["corpus"], tmp_path / "hypotheses/a-1.txt").wer == result.score.wer
    models = [senone.Model.load(file) for file in tmp_path.glob("models/a-1-fold-?.senone")]
    assert [each.history.speakers for each in models] == [2, 2, 2]


def test_timit_is_scored_in_its_own_phones(tmp_path):
    timit = write_timit(tmp_path / "TIMIT", sentences=6)
    comparison = Comparison({"word_penalty": [3, 3.001]}, plots=())
    experiment = Experiment({"a": comparison}, {"phones": True, "stages": [FIRST]})
    decoded, reweighted = senone.sweep(experiment, corpus=f"{timit}:train", test=f"{timit}:core")
    assert decoded.point.system.recipe.phones == "timit" and not reweighted.decoded
    assert reweighted.texts == decoded.texts and decoded.texts["mdab0_sx2"].endswith("sil")
    assert decoded.score.wer == senone.score(f"{timit}:core", decoded.texts).wer < 70
    assert decoded.figures["test_likelihood"] < 0 and decoded.figures["perplexity"] > 1


def test_the_likelihood_is_that_of_the_frames(trained, data):
    """Where all senones are one Gaussian, the alignment does not matter."""
    count, size = len(trained.acoustic.transitions), trained.front_end.dimensions
    same = trained.acoustic.mixtures.single(np.zeros((count, size)), np.full((count, size), 4.0))
    model = replace(trained, acoustic=trained.acoustic.with_mixtures(same), unadapted=None)
    frames = model.front_end.apply(model.front_end.analyse(data["test"].utterances).frames)
    expected = norm.logpdf(frames.values, scale=2).sum(1).mean()
    assert log_likelihood(model, data["test"], None) == pytest.approx(expected, abs=1e-3)


def test_a_given_model_is_tested_as_it_is(sweep, data, trained, model_file, monkeypatch):
    monkeypatch.setattr(bench, "train", None)
    given = {"corpus": None, "settings": {"model": model_file}}
    (result,) = sweep(**given)
    assert result.texts == texts(trained.transcribe_corpus(data["test"]))
    with pytest.raises(senone.SenoneError, match="changes how to train"):
        sweep({"states": [3, 5]}, **given)


def test_a_sweep_replaces_only_what_it_wrote(sweep, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    sweep({"lm_weight": [16, 17]}, tmp_path)
    sweep({"lm_weight": [17]}, tmp_path)
    assert [file.name for file in tmp_path.glob("hypotheses/*")] == ["a-1.txt"]
    before = (tmp_path / "results.csv").read_text()
    with pytest.raises(senone.SenoneError, match="--overwrite"):
        sweep(output=tmp_path, test=None)
    (tmp_path / "results.csv").write_text("edited")
    with pytest.raises(senone.SenoneError, match=r"results\.csv is not as this sweep wrote it"):
        sweep({"lm_weight": [17]}, tmp_path)
    sweep({"lm_weight": [17]}, tmp_path, overwrite=True)
    assert [(tmp_path / n).read_text() for n in ("results.csv", "notes.txt")] == [before, "mine"]


def test_a_second_sweep_is_kept_out_of_the_folder(sweep, tmp_path, monkeypatch):
    def interfering(*arguments):
        monkeypatch.undo()
        with pytest.raises(senone.SenoneError, match="another senone is writing"):
            sweep({"lm_weight": [16]}, tmp_path, overwrite=True)
        return sweeping.results_of(*arguments)

    monkeypatch.setattr(sweeping, "results_of", interfering)
    assert len(sweep({"lm_weight": [17]}, tmp_path)) == 1
    assert not (tmp_path / ".senone-work").exists()


@pytest.fixture
def command(cli, data):
    def run(text, *more, status=0):
        Path("own.toml").write_text(STAGES + text, "utf-8")
        inputs = ["--corpus", data["corpus"], "--lexicon", data["settings"]["lexicon"]]
        inputs += ["--work", data["work"]]
        return cli("sweep", "own.toml", "-o", "out", *inputs, *more, status=status)

    return run


def test_the_command_writes_tables_plots_and_a_page(command, open_page):
    result = command(
        """
        title = "<i>Mine</i>"
        [comparisons.names]
        systems."<b>" = {}
        systems."=1+1".phones = true
        systems.Broken.units.whole_words = ["unheard"]
        plots = [{ y = "wer" }, { x = "senones", y = ["insertions", "deletions"] }]
        [comparisons.weights]
        grid = { lm_weight = [1, 17], word_penalty = [-50, 0, 50] }
        plots = [{ y = "accuracy" }]
        [comparisons.unwanted]
        """,
        *("--only", "names", "--only", "weights", "--set", "costs=sclite", "--set", "beam = 150"),
        status=3,
    )
    assert "names (Broken): whole_words: not in the transcripts" in result.stderr
    assert "<b>" in result.stdout and "log likelihood" not in result.stderr
    points = json.loads(Path("out/results.json").read_text())["points"]
    with Path("out/results.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["system"] for row in rows] == ["<b>", "'=1+1", "Broken", *[""] * 6]
    assert len(rows) == len(points) == 9 and rows[3]["word_penalty"] == "-50"
    assert float(rows[0]["wer"]) == pytest.approx(points[0]["wer"]) and rows[2]["wer"] == ""
    assert (points[0]["system"]["costs"], points[0]["system"]["beam"]) == ("sclite", 150)
    assert points[1]["phones"] and points[1]["p"] is None
    plots = sorted(file.name for file in Path("out/plots").iterdir())
    assert plots == ["names-1.svg", "names-2.svg", "weights-1.svg"]

    page = open_page(Path("out/index.html").absolute())
    assert page.texts("h1") == ["<i>Mine</i>"] and not page.texts("b, i")
    assert {"<b>", "=1+1", "failed", f"{points[0]['wer']:.1f}"} <= set(page.texts("td"))
    assert {"<b>", f"{points[8]['accuracy']:.1f}"} <= set(page.texts("svg text"))


def test_the_usual_plots_are_of_what_varies(command):
    command("grid.word_penalty = [-50, 0, 50]", "--pdf", "--set", "beam=150")
    plots = [file.read_bytes()[:4] for file in Path("out/plots").glob("*.pdf")]
    assert plots == [b"%PDF"] * 3


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["--set", "bean=3"], "did you mean 'beam'"),
        (["--only", "swep"], "did you mean 'sweep'"),
        (["--lm", "absent.arpa"], "cannot read absent.arpa"),
        (["--folds", "4"], "needs 4 speakers"),
        (["-o", "own.toml/out"], "cannot write"),
        (["--set", 'units.whole_words=["unheard"]'], "every point failed"),
    ],
)
def test_wrong_input_is_refused_before_any_training(command, calls, more, message):
    assert message in command("", *more, status=1).stderr
    assert not calls and not Path("out").exists()
