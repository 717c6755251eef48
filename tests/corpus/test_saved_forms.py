"""Text files give the same corpus or labels however Windows and spreadsheets have saved them."""

import csv

import pytest
from corpus_files import fill

from senone.corpus import read_corpus
from senone.labels import read_alignments
from senone.lm import load_lm

ARPA = "\\data\\\nngram 1=2\n\n\\1-grams:\n-0.3 </s>\n-0.3 ŋé\n\n\\end\\\n"
CORPORA = {
    "a.lab": "ŋé\n",
    "list.tsv": "audio\ttext\na.wav\tŋé\n",
    "list.jsonl": '{"audio": "a.wav", "text": "ŋé"}\n',
    "text": "a ŋé\n",
    "words.mlf": '#!MLF!#\n"*/a.lab"\nŋé\n.\n',
}
LABELS = {
    "a.txt": "a ŋé\n",
    "a.trn": "ŋé (a)\n",
    "a.ctm": "a 1 0 1 ŋé\n",
    "a.stm": "a 1 ann 0 1 ŋé\n",
    "a.srt": "1\n00:00:00,000 --> 00:00:01,000\nŋé\n",
    "a.csv": "recording;utterance;speaker;tier;label;start;end;score\na;a;;words;ŋé;0,5;1;\n",
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize(("name", "content"), [*CORPORA.items(), *LABELS.items(), ("lm", ARPA)])
def test_windows_text(tmp_path, encoding, name, content):
    fill(tmp_path, {name: ("\ufeff" + content.replace("\n", "\r\n")).encode(encoding)})
    if name in CORPORA:
        fill(tmp_path, {"a.wav": None} | ({"wav.scp": "a a.wav"} if name == "text" else {}))
        assert [u.text for u in read_corpus(tmp_path).utterances] == ["ŋé"]
    elif name in LABELS:
        assert [a.text for a in read_alignments(tmp_path / name)] == ["ŋé"]
    else:
        assert "ŋé" in load_lm(tmp_path / name).words


def test_joined_files_and_soft_line_breaks(tmp_path):
    fill(tmp_path, {"hyp": "\ufeffa one\x0btwo\u2028three\n\ufeffb four\n"})
    texts = {a.id: a.text for a in read_alignments(tmp_path / "hyp")}
    assert texts == {"a": "one two three", "b": "four"}


@pytest.mark.parametrize("separator", ",;\t|")
def test_a_table_as_a_spreadsheet_writes_it(tmp_path, separator):
    texts = ["one\ntwo", f"one{separator} two", '"One," she said', "#NAME?"]
    fill(tmp_path, {f"{n}.wav": None for n in range(4)})
    with (tmp_path / "list.csv").open("w", newline="") as file:
        rows = [("audio", "text"), *((f"{n}.wav", text) for n, text in enumerate(texts))]
        csv.writer(file, delimiter=separator).writerows(rows)
    corpus = read_corpus(tmp_path / "list.csv")
    assert [u.text.split() for u in corpus.utterances] == [text.split() for text in texts[:3]]
    assert ["a spreadsheet" in problem.reason for problem in corpus.problems] == [True]


def test_an_emptied_start_is_not_taken_for_zero(tmp_path):
    rows = ["audio,start,end,text", "a.wav,,1.5,one", "b.wav,,,two"]
    corpus = read_corpus(fill(tmp_path, {"a.wav": None, "b.wav": None, "l.csv": rows}) / "l.csv")
    assert [u.id for u in corpus.utterances] == ["b"]
    assert "without a start" in corpus.problems[0].reason
