"""Corpora as they come: other extensions, parallel folders, speakers in names, exclusions."""

import json

import pytest
from corpus_files import fill

from senone import SenoneError, read_corpus
from senone.cli import main


def rows(path, **options):
    corpus = read_corpus(path, **options)
    return [(u.id, u.speaker, u.text) for u in corpus.utterances], len(corpus.problems)


def test_an_extension_of_two_parts_and_speakers_in_names(tmp_path):
    texts = {
        "ann_1.mb": "Raw!",
        "ann_1.mb.Cleaned": "one",
        "bo_x_2.mb.cleaned": "two",
        "c_3.txt": "no",
    }
    fill(tmp_path, dict.fromkeys(["ann_1.wav", "bo_x_2.wav", "c_3.wav"]) | texts)
    options = {"transcript_extension": ".mb.cleaned", "speaker_pattern": "[^_]+"}
    assert rows(tmp_path, **options) == ([("ann_1", "ann", "one"), ("bo_x_2", "bo", "two")], 1)
    assert rows(tmp_path / "bo_x_2.wav", **options) == ([("bo_x_2", "bo", "two")], 0)
    with pytest.raises(SenoneError, match="regular expression"):
        read_corpus(tmp_path, speaker_pattern="(")


def test_the_group_of_a_pattern_is_the_speaker_in_a_list_too(tmp_path, caplog):
    fill(
        tmp_path, {"s1_ann.wav": None, "x.wav": None, "l.csv": "audio,text\ns1_ann.wav,a\nx.wav,b"}
    )
    assert rows(tmp_path, speaker_pattern="_(.*)")[0] == [("s1_ann", "ann", "a"), ("x", "x", "b")]
    assert "matches nothing in x" in caplog.text


@pytest.mark.parametrize("corpus", ["", "wavs"])
def test_a_parallel_folder(tmp_path, corpus):
    audio = ["wavs/a/1.wav", "wavs/b/1.wav", "wavs/b/2.wav", "wavs/b/3.wav"]
    texts = {"a/1": "one", "b/1": "two", "2": "flat", "a/3": "of another speaker"}
    files = {f"text/{name}.words": text for name, text in texts.items()}
    fill(tmp_path, dict.fromkeys(audio) | files | {"french/a/1.words": "un", "wavs/b/3.lab": "no"})
    options = {"transcript_folder": tmp_path / "text", "transcript_extension": "words"}
    utterances, problems = rows(tmp_path / corpus, **options)
    assert ([text for *_, text in utterances], problems) == (["one", "two", "flat"], 2)


def test_every_command_that_reads_a_corpus_has_the_options(cli, tmp_path):
    names = "check train segment search transcribe align adapt score features dimension sweep"
    commands = [main.get_command(None, name) for name in names.split()]
    wanted = {"tiers", "transcript_extension", "transcript_folder", "speaker_pattern", "exclude"}
    for command in (*commands, main.get_command(None, "lm").commands["train"]):
        assert wanted <= {parameter.name for parameter in command.params}, command.name
    fill(tmp_path, {"c/a.wav": None, "c/a.mb": "x y", "c/a.txt": "z", "hyp": "a x y"})
    assert (
        json.loads(cli("score", "c", "hyp", "--json", "--transcript-extension", "mb").stdout)["wer"]
        == 0
    )
    cli("lm", "train", "c", "-o", "lm.arpa", "--transcript-extension", "mb")
    assert "\tx y" in (tmp_path / "lm.arpa").read_text()


def test_listed_utterances_recordings_and_parts_are_left_out(tmp_path, caplog):
    grid = {"ann": [(0, 1, "x"), (1, 2, "y")]}
    texts = {"a.TextGrid": grid, "b.TextGrid": grid, "c.lab": "one two three"}
    listed = "\ufeff# a-0002\r\na-0001 wrong\r\n\r\nb\nc\t0.5-1.25 s, characters 4-7 of 13\ngone"
    fill(tmp_path, dict.fromkeys(["a.wav", "b.wav", "c.wav"]) | texts | {"list": listed})
    corpus = read_corpus(tmp_path, exclude=tmp_path / "list")
    assert [(u.start, u.end, u.text) for u in corpus.utterances] == [
        (1, 2, "y"),
        (0, 0.5, "one"),
        (1.25, None, "three"),
    ]
    assert "lacks: gone" in caplog.text
    corpus = read_corpus(fill(tmp_path, {"c.lab": "one too, three"}), exclude=tmp_path / "list")
    assert len(corpus.utterances) == 1 and "has changed" in corpus.problems[0].reason
