"""Training, transcribing and aligning from the command line."""

import csv
import json
import string
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from praatio import textgrid
from spoken import (
    RATE,
    TEXT,
    assert_on_time,
    audio,
    contents,
    joined,
    quiet,
    say,
    small_corpus,
    text_of,
    time_errors,
    write,
)

from senone import Model
from senone.labels import read_alignments, read_textgrid

OTHER = "give susan seven yellow chairs"
RECIPE = 'stages = [{ type = "monophones", passes = 6, gaussians = 200 }, { type = "tune" }]'


@pytest.fixture
def commands(model_file, synthetic, tmp_path):
    """The three commands, but for their input and output."""
    (tmp_path / "quick.toml").write_text(RECIPE)
    return {
        "train": ["train", "--lexicon", synthetic / "lexicon.txt", "--recipe", "quick.toml"],
        "transcribe": ["transcribe", "-m", model_file],
        "align": ["align", "-m", model_file],
    }


def scored(cli, reference, hypothesis):
    return json.loads(cli("score", reference, hypothesis, "--json").stdout)


@pytest.mark.parametrize("recipe", [[], ["--recipe", "fast"]])
def test_train_transcribe_and_score(cli, synthetic, model_file, recipe):
    lexicon = synthetic / "lexicon.txt"
    result = cli("train", synthetic / "train", "--lexicon", lexicon, *recipe, "-o", "m", "-j", 2)
    assert not result.stdout and "log likelihood" in result.stderr
    assert (Path("m").read_bytes() == model_file.read_bytes()) == (not recipe)
    cli("transcribe", synthetic / "test", "-m", "m", "-o", "hyp.txt")
    assert scored(cli, synthetic / "test", "hyp.txt")["wer"] < 15


def test_train_with_rules_an_lm_and_a_development_corpus(cli, synthetic):
    Path("quick.toml").write_text(RECIPE)
    Path("own.rules").write_text("".join(f"{c} -> {c}{c}\n" for c in string.ascii_lowercase))
    Path("text.txt").write_text(f"{TEXT}\n{OTHER}\n".upper())
    write("dev/a.wav", say())
    cli("lm", "train", "text.txt", "-o", "lm.arpa")
    options = ["--rules", "own.rules", "--lm", "lm.arpa", "--dev", "dev", "--recipe", "quick.toml"]
    assert "LM weight" in cli("train", small_corpus(synthetic, "in"), *options, "-o", "m").stderr
    assert cli("transcribe", "dev", "-m", "m").stdout == f"a {TEXT.upper()}\n"
    assert cli("pronounce", "sox", "-m", "m").stdout == "sox\tss oo xx\n"


@pytest.mark.parametrize("extension", ["txt", "ctm", "json", "csv", "srt", "trn", "mlf"])
def test_each_format_of_a_transcription(cli, commands, extension):
    cli(*commands["transcribe"], write("in/talk.wav", say()), "-o", f"talk.{extension}")
    (result,) = read_alignments(f"talk.{extension}")
    assert result.text == TEXT and scored(cli, "in", f"talk.{extension}")["wer"] == 0
    if extension in ("ctm", "json", "csv", "mlf"):
        assert_on_time(result.words, say().words)


def test_saved_lattices_give_the_same_words_and_confidences(cli, commands):
    write("in/ken/a.wav", say())
    write("in/ken/b.wav", say(OTHER))
    cli(*commands["transcribe"], "in", "-o", "direct.ctm", "--lattices", "lattices")
    cli("lattice", "lattices", "-o", "again.ctm")
    for direct, again in zip(*map(read_alignments, ["direct.ctm", "again.ctm"]), strict=True):
        assert direct.text == again.text and time_errors(direct.words, again.words).max() < 0.002
        assert [w.score for w in again.words] == pytest.approx([w.score for w in direct.words])


def test_segments_of_a_kaldi_directory_keep_the_recordings_times(cli, commands):
    speech, cut = joined(say(), quiet(1), say(OTHER)), len(say().samples) / RATE + 0.5
    write("in/talk.wav", speech)
    Path("in/wav.scp").write_text("talk talk.wav\n")
    Path("in/segments").write_text(f"1 talk 0 {cut}\n13 talk {cut} -1\n")
    Path("in/text").write_text(f"1 {TEXT}\n13 {OTHER}\n")
    cli(*commands["transcribe"], "in", "-o", "hyp.ctm")
    assert scored(cli, "in", "hyp.ctm")["wer"] == 0
    cli(*commands["align"], "in", "-o", "out")
    assert_on_time(read_textgrid("out/talk.TextGrid")["words"], speech.words)


def test_each_format_of_an_alignment(cli, commands):
    speech = say(rate=22050)
    duration = len(speech.samples) / 22050
    formats = ["textgrid", "ctm", "phone-ctm", "json", "csv", "srt", "durations"]
    options = [*(f"--format={name}" for name in formats), "--hop", "256/22050", "--states"]
    cli(*commands["align"], write("a.wav", speech), "-o", "out", *options)

    grid = textgrid.openTextgrid("out/a.TextGrid", includeEmptyIntervals=True)
    assert grid.tierNames == ("words", "phones", "states")
    for tier in grid.tiers:
        edges = [0, *(entry.end for entry in tier.entries)]
        assert [*(entry.start for entry in tier.entries), duration] == pytest.approx(
            edges, abs=1e-5
        )
    tiers = read_textgrid("out/a.TextGrid")
    assert_on_time(tiers["words"], speech.words)
    for name, tier in {
        "ctm": "words",
        "json": "words",
        "csv": "words",
        "phones.ctm": "phones",
    }.items():
        assert time_errors(read_alignments(f"out/a.{name}")[0].words, tiers[tier]).max() < 0.002
    assert read_alignments("out/a.srt")[0].text == TEXT
    frames = sum(int(field) for field in Path("out/a.dur").read_text().split() if field.isdecimal())
    assert frames == pytest.approx(len(speech.samples) / 256, abs=1)


def test_speakers_on_the_channels_and_tiers_of_a_textgrid(cli, commands):
    turns = {"Ken": say(), "Twin": say(OTHER)}
    both = np.column_stack([joined(each, quiet(4)).samples[: 4 * RATE] for each in turns.values()])
    write("in/call.wav", replace(say(), samples=both)).with_suffix(".lab").unlink()
    grid = textgrid.Textgrid()
    for name, speech in turns.items():
        grid.addTier(textgrid.IntervalTier(name, [(0.1, 3.9, text_of(speech))], 0, 4))
    grid.addTier(textgrid.PointTier("notes", [(1.5, "a cough")], 0, 4))
    grid.save("in/call.TextGrid", "long_textgrid", includeBlankSpaces=True)

    cli(*commands["align"], "in", "-o", "out", "--channel", "speaker")
    tiers = read_textgrid("out/call.TextGrid")
    for name, speech in turns.items():
        assert_on_time(tiers[f"{name} - words"], speech.words)
    written = textgrid.openTextgrid("out/call.TextGrid", includeEmptyIntervals=False)
    assert all(written.getTier(tier.name).entries == tier.entries for tier in grid.tiers)
    assert OTHER in cli(*commands["transcribe"], "in", "--channel", 2).stdout

    before = contents("in")
    assert "an input" in cli(*commands["align"], "in", "-o", "in", "--overwrite", status=1).stderr
    assert contents("in") == before


def test_align_can_train_on_its_input(cli, synthetic):
    write(small_corpus(synthetic, "in") / "ben" / "new.wav", say())
    cli("align", "in", "--train", "-o", "out")
    assert len(contents("out")) == len(contents("in")) // 2
    tiers = read_textgrid("out/ben/new.TextGrid")
    assert time_errors(tiers["words"], say().words).mean() < 0.06


def test_align_tells_of_unknown_words_and_of_what_to_check(cli, commands):
    write("in/ken/good.wav", say(TEXT.replace("box", "jugs")))
    write("in/ken/wrong.wav", say(), OTHER)
    messages = cli(*commands["align"], "in", "-o", "out").stderr
    assert "jugs (1)" in messages and "wrong: " in messages and "good: " not in messages
    assert "doubts" in read_textgrid("out/ken/wrong.TextGrid")


def test_adapting_to_a_voice_makes_its_words_fit_better(cli, synthetic, model_file, trained):
    cli("adapt", synthetic / "test" / "ken", "-m", model_file, "-o", "ken.senone")
    before, after = (m.align(audio(say()), TEXT) for m in (trained, Model.load("ken.senone")))
    assert after.score > before.score
    assert_on_time(after.words, say().words)


def test_pronounce(cli, model_file):
    assert cli("pronounce", "Box", "-m", model_file).stdout == "Box\tb ɑː k s\n"
    result = cli("pronounce", "boks", "ящик", "-m", model_file, status=3)
    assert result.stdout.startswith("boks\tb ") and "ящик" in result.stderr
    assert not cli("pronounce", "ящик", "-m", model_file, status=1).stdout


@pytest.mark.parametrize("name", ["train", "transcribe", "align"])
def test_unusable_inputs_are_listed_and_the_rest_is_done(cli, commands, name):
    write("in/good.wav", say())
    write("in/empty.wav", say(), " \n")
    write("in/untranscribed.wav", say()).with_suffix(".lab").unlink()
    write("in/unrecorded.wav", say()).unlink()
    write("in/short.wav", replace(say(), samples=say().samples[8000:8480]))
    write("in/zeros.wav", quiet(3, 0), TEXT)
    cut = write("in/truncated.wav", say())
    cut.write_bytes(cut.read_bytes()[:30000])

    listed = cli(*commands[name], "in", "-o", "out", status=3).stderr.partition("Left out")[2]
    assert "truncated" in listed and "cut short" in listed and "good" not in listed
    if name == "transcribe":
        heard = {each.id: each.text for each in read_alignments("out")}
        assert heard.keys() == {"good", "empty", "untranscribed", "short", "zeros", "truncated"}
        assert heard["untranscribed"] == TEXT and not heard["zeros"]
        return
    assert all(
        f"{id}." in listed for id in ("empty", "untranscribed", "unrecorded", "short", "zeros")
    )
    if name == "align":
        assert [*contents("out")] == [Path("out/good.TextGrid")]
    else:
        assert Model.load("out").history.speakers == 1 and b"zeros" not in Path("out").read_bytes()


@pytest.mark.parametrize("name", ["train", "transcribe", "align"])
def test_with_no_usable_input_nothing_is_written(cli, commands, name):
    write("in/click.wav", quiet(0.001), TEXT)
    assert "click" in cli(*commands[name], "in", "-o", "out", status=1).stderr
    assert "missing" in cli(*commands[name], "missing", "-o", "out", status=1).stderr
    assert not Path("out").exists()


@pytest.mark.parametrize("name", ["train", "transcribe", "align"])
def test_an_unwritable_output_is_refused_before_any_work(cli, commands, name, monkeypatch):
    monkeypatch.setattr("senone.features.FrontEnd.analyse", lambda *_: pytest.fail("work began"))
    write("in/a.wav", say())
    assert "cannot write" in cli(*commands[name], "in", "-o", "in/a.wav/out", status=1).stderr


@pytest.mark.parametrize("name", ["train", "transcribe", "align"])
def test_earlier_results_are_replaced_only_on_request_and_edits_count(cli, commands, name):
    write("in/a.wav", say())
    cli(*commands[name], "in", "-o", "results/out")
    write("in/a.wav", say(OTHER))
    before = contents("results")
    assert "--overwrite" in cli(*commands[name], "in", "-o", "results/out", status=1).stderr
    assert contents("results") == before
    cli(*commands[name], "in", "-o", "results/out", "--overwrite")
    after = contents("results")
    assert after.keys() == before.keys() and after != before


def test_aligning_into_the_corpus_keeps_the_users_files(cli, commands):
    write("in/a.wav", say())
    Path("in/notes.doc").write_text("mine")
    before = contents("in")
    for _ in range(2):
        cli(*commands["align"], "in", "-o", "in", "--overwrite")
        assert contents("in").keys() - before.keys() == {Path("in/a.TextGrid")}
        assert before.items() < contents("in").items()


def test_ids_are_opaque(cli, commands):
    texts = {
        "1": TEXT,
        "13": OTHER,
        "167": "drop my heavy stone",
        "new folder": "where is that cup",
    }
    for speaker, text in texts.items():
        write(f"my corpus/{speaker}/take 1.wav", say(text))
    cli(*commands["transcribe"], "my corpus", "-o", "hyp.txt")
    assert len(read_alignments("hyp.txt")) == 4 and scored(cli, "my corpus", "hyp.txt")["wer"] < 10
    cli(*commands["align"], "my corpus", "-o", "out")
    for speaker, text in texts.items():
        assert_on_time(read_textgrid(f"out/{speaker}/take 1.TextGrid")["words"], say(text).words)


def test_text_stays_text(cli, commands, trained):
    odd = {"move": "=1+1", "green": '"', "box": "<b>", "window": 'say"so'}
    entries = (f"{new} {' '.join(trained.pronounce(old)[0].phones)}\n" for old, new in odd.items())
    Path("odd.dict").write_text("".join(entries), "utf-8")
    words = [odd.get(word, word) for word in TEXT.split()]
    options = ["--lexicon", "odd.dict", "--format=textgrid", "--format=csv", "--format=json"]
    cli(*commands["align"], write("a.wav", say(), " ".join(words)), "-o", "out", *options)
    tier = textgrid.openTextgrid("out/a.TextGrid", includeEmptyIntervals=False).getTier("words")
    assert [entry.label for entry in tier.entries] == words
    assert {read_alignments(f"out/a.{kind}")[0].text for kind in ("csv", "json")} == {
        " ".join(words)
    }
    rows = csv.reader(Path("out/a.csv").read_text("utf-8-sig").splitlines())
    assert not any(cell.startswith("=") for row in rows for cell in row)


@pytest.mark.parametrize("name", ["transcribe", "align"])
def test_a_damaged_model_gives_a_message(cli, model_file, name):
    Path("cut.senone").write_bytes(model_file.read_bytes()[:-100])
    result = cli(name, write("a.wav", say()), "-m", "cut.senone", "-o", "out", status=1)
    assert "cut.senone is damaged" in result.stderr
