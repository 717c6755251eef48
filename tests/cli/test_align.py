"""`senone align` with users' own TextGrids, and with transcripts that do not fit."""

import shutil
from pathlib import Path

import pytest
from praatio import textgrid
from spoken import TEXT, contents, say, write

import senone
from senone.labels import read_textgrid


def annotate(path, tiers):
    speech = say()
    write(path, speech).with_suffix(".lab").unlink()
    grid, end = textgrid.Textgrid(), len(speech.samples) / speech.rate
    for name, text in tiers.items():
        grid.addTier(textgrid.IntervalTier(name, [(0, end, text)], 0, end))
    grid.save(str(Path(path).with_suffix(".TextGrid")), "long_textgrid", includeBlankSpaces=True)


@pytest.mark.parametrize("name", ["notes", "Comments", "Ken - translation", "gloss@Ken"])
def test_remarks_are_kept_and_are_no_speaker(cli, model_file, name):
    annotate("in/a.wav", {name: "a door slams", "Ken": TEXT})
    cli("align", "in", "-m", model_file, "-o", "out", "--channel", "speaker")
    assert list(read_textgrid("out/a.TextGrid")) == ["Ken - words", "Ken - phones", name, "Ken"]


def test_the_user_can_name_the_transcripts(cli, model_file):
    annotate("in/a.wav", {"tones": "H* L%", "words": TEXT})
    arguments = ["align", "in", "-m", model_file, "-o", "out", "--tier"]
    assert "named Ann" in cli(*arguments, "Ann", status=1).stderr
    cli(*arguments, "words")
    tiers = read_textgrid("out/a.TextGrid")
    assert list(tiers) == ["a - words", "a - phones", "tones", "words"]
    assert [word.label for word in tiers["a - words"]] == TEXT.split()


def test_a_tier_that_names_nobody_does_not_pool_speakers(tmp_path):
    for speaker in ("ann", "bob"):
        annotate(tmp_path / speaker / "a.wav", {"Sentence": TEXT})
    assert [each.speaker for each in senone.read_corpus(tmp_path).utterances] == ["ann", "bob"]


def test_overwrite_spares_the_users_own_textgrid(cli, model_file):
    annotate("in/a.wav", {"tones": "H* L%"})
    write("in/a.wav", say())
    before = contents("in")
    result = cli("align", "in", "-m", model_file, "-o", "in", "--overwrite", status=1)
    assert "tiers of your own" in result.stderr and contents("in") == before


def test_words_without_times_are_told(cli, model_file):
    write("in/a.wav", say(), f"{TEXT} then give susan seven yellow chairs")
    assert "have no times" in cli("align", "in", "-m", model_file, "-o", "out").stderr


def test_adapt_lists_a_wrong_transcript_and_does_not_learn_it(cli, synthetic, model_file):
    shutil.copytree(synthetic / "test" / "ken", "in/ken")
    write("in/ken/wrong.wav", say(), "give susan seven yellow chairs")
    messages = cli("adapt", "in", "-m", model_file, "-o", "new", status=3).stderr
    assert "Left out (1)" in messages and "wrong.wav does not fit" in messages
