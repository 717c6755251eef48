import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from labelled import write_timit
from spoken import say, small_corpus, wer, write

import senone
from senone.corpus import read_transcripts
from senone.corpus.timit import PHONES, SPEAKERS, to_39, to_48
from senone.labels import Alignment, Interval, write_recording
from senone.lexicon import Lexicon, Pronunciation, load_lexicon, read_lexicon
from senone.training import (
    Labels,
    Monophones,
    Recipe,
    Triphones,
    Units,
    load_recipe,
)
from senone.training.preparation import first_state
from senone.training.stages import labelled_start
from senone.training.stages.labelled_start import labelled_segments


@pytest.fixture(scope="module")
def timit(tmp_path_factory):
    return write_timit(tmp_path_factory.mktemp("test") / "TIMIT")


def ids(path):
    corpus = senone.read_corpus(path)
    assert not corpus.problems
    return [each.id for each in corpus.utterances]


def test_the_phone_sets_and_the_speakers_have_their_published_sizes():
    labels = PHONES - {"sil", "cl", "vcl"}
    assert [len(labels), len({*map(to_48, labels)} - {""}), len({*to_39(labels)})] == [61, 48, 39]
    assert to_39(["H#", "ao", "q", "tcl", "zh", "axr", "vcl"]) == [
        "sil",
        "aa",
        "sil",
        "sh",
        "er",
        "sil",
    ]
    assert [len(SPEAKERS["core"]), len(SPEAKERS["dev"] - SPEAKERS["core"])] == [24, 50]
    assert sum(name[0] == "f" for name in SPEAKERS["core"]) == 8


def test_splits(timit):
    assert len(ids(timit)) == 4 * 12 + 3 * 3
    assert ids(f"{timit}:core") == ids(f"{timit}/TEST:core") == ["mdab0_sx2", "mdab0_sx3"]
    assert ids(f"{timit}:dev") == ["faks0_sx2", "faks0_sx3"]
    assert len(ids(f"{timit}:test")) == 6 and len(ids(f"{timit}:train")) == 4 * 11
    assert ids(timit / "TEST/DR1/MDAB0") == ["mdab0_sa1", "mdab0_sx2", "mdab0_sx3"]
    with pytest.raises(senone.SenoneError, match="no sentence of TIMIT's split `core`"):
        senone.read_corpus(f"{timit}/TRAIN:core")
    with pytest.raises(senone.SenoneError, match="give the whole of TIMIT"):
        senone.train(timit / "TEST", recipe="timit")


def test_either_case_gives_the_words_that_were_said(timit, tmp_path):
    def facts(root):
        corpus = read_transcripts(root / ("test" if root == tmp_path else "TEST"))
        return [(each.id, each.speaker, each.gender, each.text) for each in corpus.utterances]

    for file in timit.rglob("*.*"):
        (copy := tmp_path / str(file.relative_to(timit)).lower()).parent.mkdir(0o777, True, True)
        shutil.copy(file, copy)
    said = " ".join((timit / "TEST/DR1/FAKS0/SA1.WRD").read_text().split()[2::3])
    assert facts(tmp_path) == facts(timit)
    assert facts(timit)[0] == ("faks0_sa1", "faks0", "f", said)


def test_a_lab_file_wins_over_timits_names_and_files(tmp_path):
    for name in "DR1/FCJF0/sa1", "other/b":
        write(tmp_path / f"{name}.wav", say(), "my own text")
        (tmp_path / f"{name}.wrd").write_text("0 5000 other\n")
    found = [(u.id, u.speaker, u.text) for u in senone.read_corpus(tmp_path).utterances]
    assert found == [("sa1", "DR1/FCJF0", "my own text"), ("b", "other", "my own text")]


def test_timits_dictionary(tmp_path):
    text = "; a comment\n;\nlive~v  /l ih1 v/\nlive~adj  /l ay1 v/\r\n\nmr.  /m ih1 s t axr/\n"
    (tmp_path / "dic").write_text(text)
    lexicon = read_lexicon(tmp_path / "dic")
    assert list(lexicon.spellings) == ["live", "mr."]
    assert [way.phones for way in lexicon.pronounce("live")] == [
        ("l", v, "v") for v in ("ih1", "ay1")
    ]


@pytest.mark.parametrize("recipe", ["timit", "timit-flat"])
def test_phone_recognition_from_the_command_line(recipe, timit, cli, caplog):
    cli("train", timit, "--recipe", recipe, "--dev", f"{timit}:dev", "-o", "model")
    assert senone.Model.load("model").history.speakers == 4
    cli("transcribe", f"{timit}:core", "-m", "model", "-o", "hyp")
    lines = [line.split() for line in Path("hyp").read_text().splitlines()]
    assert all(line[1] == line[-1] == "sil" for line in lines)
    assert {phone for line in lines for phone in line[1:]} <= {*map(to_48, PHONES)}
    score = json.loads(cli("score", f"{timit}:core", "hyp", "--json").stdout)
    Path("phrases").write_text("\n".join(" ".join(p for p in s[1:] if p != "sil") for s in lines))
    bound = cli("transcribe", f"{timit}:core", "-m", "model", "--grammar", "phrases").stdout
    said = {line.partition(" ")[2] for line in bound.splitlines()}
    assert said and said <= {*Path("phrases").read_text().splitlines()}
    assert "is a guess" not in caplog.text
    labels = [file.read_text().splitlines() for file in timit.glob("TEST/*/MDAB0/SX*.PHN")]
    assert score["phones"] and score["words"] == sum(map(len, labels)) and score["wer"] < 40
    cli("align", f"{timit}:test", "-m", "model", "-o", "aligned")
    assert (
        json.loads(cli("score", f"{timit}:test", "aligned", "--json").stdout)["words"]["mean_ms"]
        < 30
    )


def test_scoring_folds_both_sides():
    score = senone.score({"a": "h# ao q tcl t ix h#"}, {"a": "sil aa cl t iy sil"}, phones=True)
    assert (score.words, score.substitutions, score.errors) == (6, 1, 1)


def test_scoring_by_a_lexicon_keeps_case_and_drops_stress():
    lexicon = Lexicon({"she": [Pronunciation(("S", "IY1"))], "so": [Pronunciation(("s", "@"))]})
    score = senone.score({"a": "She [cough] so."}, {"a": "s IY s @"}, lexicon=lexicon)
    assert (score.words, score.substitutions, score.errors) == (4, 1, 1)
    with pytest.raises(senone.SenoneError, match="a model of phones"):
        senone.score({"a": "she so"}, {"a": "she so"}, lexicon=lexicon)


@pytest.mark.parametrize("order", [1, 3])
def test_phone_recognition_on_a_corpus_with_a_lexicon(order, synthetic, tmp_path):
    lexicon, test = synthetic / "lexicon.txt", synthetic / "test"
    stages = (Monophones(passes=10), Triphones(passes=4))
    recipe = Recipe(stages, phones="lexicon", lm_order=order)
    model = senone.train(small_corpus(synthetic, tmp_path), lexicon=lexicon, recipe=recipe)
    model.save(tmp_path / "model")
    heard = senone.Model.load(tmp_path / "model").transcribe_corpus(test)
    assert model.lm.order == order and heard == model.transcribe_corpus(test)
    assert senone.score(test, {each.id: each.text for each in heard}, lexicon=lexicon).wer < 50


def test_a_large_corpus_starts_from_a_sample_that_keeps_rare_units():
    units, lengths = np.append(np.arange(1_000_000) % 3, [7, 7]), np.full(1_000_002, 10)
    counts = np.bincount(units[labelled_start._thinned(units, lengths)])
    assert counts[7] == 2 and all(40_000 < count <= 50_000 for count in counts[:3])
    assert len(labelled_start._thinned(units[:200_000], lengths[:200_000])) == 200_000


def test_segments_come_from_a_textgrid(tmp_path, caplog):
    path = write(tmp_path / "a.wav", say(), "see")
    times = [("s", 0.1075, 0.2075), ("IY1", 0.2075, 0.4075), ("s", 0.4075, 0.42), ("?", 0.42, 0.5)]
    word = Interval("see", 0.1075, 0.5, parts=tuple(Interval(*each) for each in times))
    grid = [Alignment("a", (word,), 0, 1)]
    write_recording(path.with_suffix(".TextGrid"), grid, 1, "textgrid")
    lexicon = Lexicon({"see": [Pronunciation(("S", "IY1"))]})
    utterances = senone.read_corpus(tmp_path).utterances
    state = first_state(utterances, lexicon, load_recipe("fast").front_end, 3)
    units, frames = labelled_segments(state)
    assert [state.acoustic.inventory.units[unit] for unit in units[:2]] == ["S", "IY"]
    assert units[2:].tolist() == [0, 0] and "no phones of the model: ?" in caplog.text
    assert np.array_equal(frames[0], state.data.frames[0][10:20])
    assert np.array_equal(frames[1], state.data.frames[0][20:40])

    # With one state, a unit's Gaussian is that of its segments whatever the method.
    state = first_state(utterances, lexicon, state.data.front_end, 1)
    model = Labels().run(state).acoustic
    senone_of = model.tree.senones_of_unit(model.inventory.number("IY"))[0]
    assert np.allclose(
        model.mixtures.means[senone_of], state.data.frames[0][20:40].mean(0), atol=1e-3
    )


def test_whole_words_start_from_word_labels(timit):
    stage = Monophones(passes=1, start=Labels(3, 2))
    model = senone.train(timit, recipe=Recipe((stage,), units=Units(whole_words="all")))
    likelihoods = [value for stage, value in model.history.likelihoods if stage == "labels"]
    assert len(likelihoods) == 5 and likelihoods[-1] > likelihoods[0]
    assert wer(timit / "TEST", model.transcribe_corpus(timit / "TEST")) < 10


def test_a_start_from_labels_needs_labels_that_fit(timit, synthetic, tmp_path):
    recipe = Recipe((Monophones(start="labels"),))
    with pytest.raises(senone.SenoneError, match="has no labels; put a"):
        senone.train(small_corpus(synthetic, tmp_path, ["ben"]), recipe=recipe)
    with pytest.raises(senone.SenoneError, match="has no labels"):
        senone.train(tmp_path, recipe=replace(recipe, phones="labels"))
    words = load_lexicon(synthetic / "lexicon.txt").spellings
    foreign = Lexicon({word: [Pronunciation(("x1", "x2"))] for word in words})
    with pytest.raises(senone.SenoneError, match="most labels are no phones of the lexicon"):
        senone.train(timit / "TEST", lexicon=foreign, recipe=recipe)


@pytest.mark.parametrize("recipe", ["timit", "timit-flat", "words"])
def test_the_free_sample(recipe, shared):
    sample = shared / "corpora/timit-sample"
    if recipe == "words":
        recipe = Recipe((Monophones(passes=4, start="labels"),), split="train")
    model = senone.train(sample, lexicon=sample / "timitdic.txt", recipe=recipe)
    assert not model.history.left_out and model.history.speakers == 8
    assert wer(sample / "dr1-fvmh0", model.transcribe_corpus(sample / "dr1-fvmh0")) < 50
