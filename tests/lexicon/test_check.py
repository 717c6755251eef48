import numpy as np
import soundfile
from click.testing import CliRunner

from senone.cli import main
from senone.corpus import read_corpus
from senone.lexicon import check_corpus, load_lexicon


def record(path, text, seconds=1.0, rate=16000, level=0.1):
    path.parent.mkdir(exist_ok=True)
    soundfile.write(path.with_suffix(".wav"), np.full(round(seconds * rate), level), rate, "FLOAT")
    path.with_suffix(".lab").write_text(text, "utf-8")


def test_report(tmp_path):
    record(tmp_path / "ann/a", "The cat, the 6¤.", 2.0)
    record(tmp_path / "bo/b", "6¤ [noise]", 1.0, 8000)
    record(tmp_path / "bo/short", "cat", 0.08)
    record(tmp_path / "bo/zero", "cat", level=0.0)
    record(tmp_path / "cy/nan", "cat", level=np.nan)
    record(tmp_path / "cy/empty", "")
    report = check_corpus(read_corpus(tmp_path), load_lexicon())
    assert (report.duration, report.speakers, report.utterances) == (3.0, 2, 2)
    assert (report.words, report.distinct_words) == (6, 4)
    assert report.rates == {16000: 1, 8000: 1}
    assert list(report.unknown.items()) == [("6¤", 2), ("[noise]", 1)]
    reasons = {problem.subject: problem.reason for problem in report.problems}
    expected = {"short": "3 phones", "zero": "is zero", "nan": "NaN", "empty": "is empty"}
    assert reasons.keys() == expected.keys()
    assert all(expected[subject] in reason for subject, reason in reasons.items())


def test_command(tmp_path):
    record(tmp_path / "corpus/a", "a Dukakis")
    (tmp_path / "dict").write_text("a AH\n")
    arguments = ["check", str(tmp_path / "corpus"), "--lexicon", str(tmp_path / "dict")]
    result = CliRunner().invoke(main, arguments)
    assert result.exit_code == 0 and "1  Dukakis" in result.stdout

    (tmp_path / "corpus/a.lab").unlink()
    result = CliRunner().invoke(main, arguments)
    assert result.exit_code == 3 and "a.wav: no transcript" in result.stderr
    assert CliRunner().invoke(main, ["check", str(tmp_path / "absent")]).exit_code == 1
