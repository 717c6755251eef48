import json

import pytest
from click.testing import CliRunner

from senone.cli import main
from senone.labels import Alignment, Interval, write_alignments, write_recording


def run(*arguments):
    return CliRunner().invoke(main, ["score", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture
def corpus(tmp_path):
    for name, text in {"ann/a": "Hello, world.", "bob/b": "good bye"}.items():
        (tmp_path / "corpus" / name).parent.mkdir(parents=True)
        (tmp_path / "corpus" / f"{name}.lab").write_text(text)
        (tmp_path / "corpus" / f"{name}.wav").touch()
    return tmp_path / "corpus"


def test_errors_against_a_corpus(corpus, tmp_path):
    (tmp_path / "hyp").write_text("a HELLO WORD\nb GOOD BYE\n")
    result = run(corpus, tmp_path / "hyp", "--json", "--pairs")
    figures = json.loads(result.stdout)
    assert result.exit_code == 0
    assert (figures["wer"], figures["ser"], figures["words"]) == (25, 50, 4)
    assert figures["speakers"]["ann"]["substitutions"] == 1
    assert figures["pairs"]["a"][1] == ["world", "WORD", "S"]
    report = run(corpus, tmp_path / "hyp", "--by-speaker", "--pairs").stdout
    assert "  REF  Hello  world\n  HYP  HELLO  WORD\n              S\n" in report
    assert "\nbob " in report and "WER 25.00%" in report


def test_exit_statuses(corpus, tmp_path):
    (tmp_path / "hyp").write_text("a hello world\n")
    result = run(corpus, tmp_path / "hyp", "--json")
    assert result.exit_code == 3 and "b: no hypothesis" in result.stderr
    assert json.loads(result.stdout)["deletions"] == 2
    assert run(corpus, tmp_path / "absent").exit_code == 1
    assert run(corpus, tmp_path / "hyp", "--measure", "boundaries").exit_code == 1


def test_the_inputs_choose_the_measure(corpus, tmp_path):
    heard = []
    for name, text in {"ann/a": ("hello", "world"), "bob/b": ("good", "bye")}.items():
        (corpus / f"{name}.wav").unlink()
        (corpus / f"{name}.wrd").write_text(f"0 8000 {text[0]}\n8000 16000 {text[1]}\n")
        words = (Interval(text[0], 0, 0.53), Interval(text[1], 0.53, 1))
        heard.append(Alignment(name[-1], words, 0, 1, name[-1]))
        write_recording(tmp_path / f"out/{name}.TextGrid", heard[-1:], 1, "textgrid")
    write_alignments(tmp_path / "hyp.json", heard)
    figures = json.loads(run(corpus, tmp_path / "out", "--json").stdout)
    assert (figures["words"]["within_25ms"], figures["words"]["mean_ms"]) == (50, 15)
    assert figures["phones"] is None
    assert "15.0 ms" in run(corpus, tmp_path / "hyp.json", "--measure", "boundaries").stdout
    assert "WER 0.00%" in run(corpus, tmp_path / "out", "--measure", "errors").stdout
    assert "WER 0.00%" in run(corpus, tmp_path / "hyp.json").stdout


def test_a_ctm_scores_against_the_segments_of_a_kaldi_directory(tmp_path):
    (tmp_path / "text").write_text("late good bye\nearly hello\n")
    (tmp_path / "segments").write_text("early talk 0 1.5\nlate talk 2 -1\n")
    (tmp_path / "hyp.ctm").write_text("talk 1 0.2 0.5 hello\ntalk 1 2 1 good\ntalk 1 3 1 buy\n")
    counts = json.loads(run(tmp_path, tmp_path / "hyp.ctm", "--json").stdout)
    assert [counts[kind] for kind in ("substitutions", "deletions", "insertions")] == [1, 0, 0]
