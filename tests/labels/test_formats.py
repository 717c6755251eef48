import csv
import json
import random
import shutil
import subprocess
from dataclasses import replace

import pytest

from senone import Doubt, DoubtKind
from senone.labels import (
    RECORDING_EXTENSIONS,
    Alignment,
    Interval,
    format_alignments,
    read_alignments,
    read_hypotheses,
    write_alignments,
    write_recording,
)
from senone.runtime.errors import SenoneError

AWKWARD = ["<b>", '"', "=1+1", "'=x", "'ali", "a;b", "é", "മല", ".", "12", "a\\b", "&lt;", "{\\b1}"]


def utterance(id, labels, start=0.0, recording=None, step=0.25):
    words = []
    for i, label in enumerate(labels):
        a, b = start + i * step, start + (i + 1) * step
        words.append(Interval(label, a, b, 0.5, (Interval("P", a, b, -1.5),)))
    return Alignment(id, tuple(words), start, start + len(labels) * step, recording or id, "ann")


@pytest.mark.parametrize("name", ["h.txt", "h", "h.trn", "h.mlf", "h.CTM", "h.json", "h.csv"])
def test_words_come_back_as_written(tmp_path, name):
    alignments = [utterance("a.1", AWKWARD), utterance("bé(1)", []), utterance("d/c", ["x"])]
    write_alignments(tmp_path / name, alignments)
    expected = {alignment.id: alignment.text for alignment in alignments}
    assert read_hypotheses(tmp_path / name) == expected
    content = (tmp_path / name).read_text("utf-8")
    (tmp_path / name).write_bytes(("\ufeff" + content.replace("\n", "\r\n\r\n").strip()).encode())
    assert read_hypotheses(tmp_path / name) == expected


def test_lines_follow_their_formats():
    segment = [utterance("u1", ["hi", "é"], start=10, recording="talk")]
    assert format_alignments(segment, "text") == "u1 hi é\n"
    assert format_alignments(segment, "trn") == "hi é (u1)\n"
    assert format_alignments(segment, "ctm").splitlines()[1] == "talk 1 10.250 0.250 é 0.5000"
    assert format_alignments(segment, "phone-ctm").splitlines()[0] == "talk 1 10.000 0.250 P"
    assert format_alignments(segment, "mlf") == (
        '#!MLF!#\n"*/u1.rec"\n0 2500000 hi\n2500000 5000000 \\303\\251\n.\n'
    )


def test_json_keeps_everything(tmp_path):
    phone = Interval("HH", 1.0, 1.5, -2.0, (Interval("HH.1", 1.0, 1.5),))
    words, doubts = (
        (Interval("hi", 1.0, 1.5, 0.25, (phone,)),),
        (Doubt.of(DoubtKind.REPLACED, 0.5, 1.0, ["a", "b"]),),
    )
    alignment = Alignment("u", words, 0.5, 2.0, "talk", "ann", -3.0, doubts)
    write_recording(tmp_path / "a.json", [alignment], 2.5, "json")
    assert read_alignments(tmp_path / "a.json") == [alignment]
    assert json.loads((tmp_path / "a.json").read_text())["duration"] == 2.5
    assert "Infinity" not in format_alignments([replace(alignment, score=-float("inf"))], "json")


def test_no_csv_cell_is_a_formula():
    table = format_alignments([utterance("@u", ["=1+1", "-x", "+y"])], "csv")
    rows = list(csv.DictReader(table.splitlines()))
    assert [row["label"] for row in rows if row["tier"] == "words"] == ["'=1+1", "'-x", "'+y"]
    assert {row["utterance"] for row in rows} == {"'@u"}
    assert rows[-1]["score"] == "-1.5"


def test_subtitles_stay_text_and_break_at_pauses(tmp_path):
    words = utterance("u", ["<b>", "R&D"]).words + utterance("u", AWKWARD, 3661.5, step=0.1).words
    write_alignments(tmp_path / "talk.srt", [Alignment("u", words, 0, 4000)])
    content = (tmp_path / "talk.srt").read_text("utf-8")
    assert content.startswith("1\n00:00:00,000 --> 00:00:00,500\n&lt;b&gt; R&D\n\n2\n01:01:01,500")
    assert "<" not in content and "{" not in content
    assert read_hypotheses(tmp_path / "talk.srt") == {"talk": " ".join(w.label for w in words)}


def test_cues_are_short_and_lose_no_word():
    rng = random.Random(0)
    words, time = [], 0.0
    for _ in range(500):
        words.append(Interval("x" * rng.randint(1, 14), time, time + rng.uniform(0.1, 0.9)))
        time = words[-1].end + rng.choice([0] * 30 + [0.2, 0.2, 1])
    cues = format_alignments([Alignment("u", tuple(words), 0, time)], "srt").strip().split("\n\n")
    texts = [cue.split("\n")[2:] for cue in cues]
    assert all(len(lines) <= 2 and max(map(len, lines)) <= 42 for lines in texts)
    assert [w for lines in texts for w in " ".join(lines).split()] == [w.label for w in words]
    assert len(cues) < 100


def test_subtitles_of_two_recordings_are_refused():
    with pytest.raises(SenoneError, match="one recording"):
        format_alignments([utterance("a", ["x"]), utterance("b", ["y"])], "srt")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("h.txt", "a x\n\na y\n", "line 3: the id a comes twice"),
        ("h.trn", "x (a)\ny\n", "line 2: expected WORD"),
        ("h.ctm", "a 1 0,5 0,2 x\n", "line 1: expected RECORDING"),
        ("h.ctm", "a 1 nan 1 x\n", "line 1: expected RECORDING"),
        ("h.mlf", '#!MLF!#\n"*/a.lab"\nx\n', "line 2: the labels of"),
        ("h.mlf", "a x\n", "line 1: expected #!MLF!#"),
        ("h.json", '{"utterances": [\n{', "line 2: not JSON"),
        ("h.json", "[1]", "not in the form"),
        ("h.csv", "id;text\n", "line 1: expected the header"),
        ("h.srt", "1\n0:1 --> 0:2\nx\n", "line 1: expected a cue"),
    ],
)
def test_faults_name_file_and_line(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(SenoneError, match=f"{name}, {message}"):
        read_alignments(tmp_path / name)


def test_foreign_files(tmp_path):
    (tmp_path / "a.mlf").write_text("#!MLF!#\n'/data/a.rec'\n0 100 \"x y\" -3.5 X\n7\n///\nz\n.\n")
    assert read_hypotheses(tmp_path / "a.mlf") == {"a": "x y 7"}
    (tmp_path / "a.ctm").write_text(";; note\nsw A 2 1 y NA\nsw B 0 1 z\nsw A 0 1 x\n")
    assert read_hypotheses(tmp_path / "a.ctm") == {"sw-A": "x y", "sw-B": "z"}
    (tmp_path / "a.csv").write_text(
        "Label;Tier;Start;End;Score;Speaker;Utterance;Recording;Note\nx;words;0;1;;;a;;fine\n"
    )
    assert read_hypotheses(tmp_path / "a.csv") == {"a": "x"}
    (tmp_path / "a.ref").write_text(";; note\nx;tag @ y (a)\n(b)\n")
    assert read_hypotheses(tmp_path / "a.ref") == {"a": "x y", "b": ""}


def test_htk_own_mlf(shared):
    texts = read_hypotheses(shared / "formats/htk-voxforge/words.mlf")
    assert texts["sample1"].startswith("DIAL ONE TWO")


@pytest.mark.skipif(not shutil.which("sctk"), reason="needs sctk")
def test_sclite_reads_our_ctm(tmp_path):
    write_alignments(tmp_path / "h.ctm", [utterance("b", []), utterance("a", ["x", "y"])])
    (tmp_path / "r.stm").write_text("a 1 ann 0 1 x z\n")
    command = "sctk sclite -r r.stm stm -h h.ctm ctm -o pra stdout"
    run = subprocess.run(command.split(), cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "(#C #S #D #I) 1 1 0 0" in run.stdout


def durations(path, alignments, duration, hop):
    write_recording(path, alignments, duration, "durations", hop=hop)
    return [(label, int(n)) for label, n in map(str.split, path.read_text().splitlines())]


def test_durations_name_pauses(tmp_path):
    found = durations(tmp_path / "d", [utterance("u", ["x", "y"], start=0.1)], 1.0, 0.0125)
    assert found == [("sil", 8), ("P", 20), ("P", 20), ("sil", 32)]


@pytest.mark.parametrize("step", [0.011, 0.07, 0.1234])
def test_durations_do_not_drift(tmp_path, step):
    hop, duration = 256 / 22050, 3000 * step + 1.003
    found = durations(tmp_path / "d", [utterance("u", ["x"] * 3000, 1, step=step)], duration, hop)
    assert sum(n for _, n in found) == round(duration / hop)
    assert sum(label == "P" for label, _ in found) == 3000
    if step > hop:
        assert min(n for _, n in found) >= 1
        assert abs(sum(n for _, n in found[:2001]) * hop - (1 + 2000 * step)) <= hop / 2


def test_durations_refuse_what_they_cannot_hold(tmp_path):
    with pytest.raises(SenoneError, match="hop"):
        durations(tmp_path / "d", [], 1.0, None)
    with pytest.raises(SenoneError, match="overlaps"):
        durations(tmp_path / "d", [utterance("a", "xy"), utterance("b", "z", 0.1)], 1.0, 0.01)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("format", RECORDING_EXTENSIONS)
def test_a_recording_without_words_is_written(tmp_path, format):
    path = tmp_path / "new" / f"a{RECORDING_EXTENSIONS[format]}"
    write_recording(path, [utterance("a", [])], 1.0, format, hop=0.01)
    assert list(path.parent.iterdir()) == [path]
