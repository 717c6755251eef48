import random

import pytest

from senone import SenoneError
from senone.labels import Alignment, Interval, htk
from senone.labels.mlf import MasterLabels, format_mlf


def master(tmp_path, *lines):
    (tmp_path / "all.mlf").write_text("\n".join(["#!MLF!#", *lines]), "utf-8")
    return MasterLabels(tmp_path / "all.mlf")


def words(labels):
    return labels and " ".join(label.label for label in labels)


def test_any_string_survives_escaping():
    rng = random.Random(0)
    for _ in range(300):
        texts = ["".join(rng.choices("a7\\'\" é.മ", k=rng.randint(1, 6))) for _ in range(3)]
        for write in (htk.escape, htk.quote):
            assert htk.strings(1, " ".join(map(write, texts))) == texts
    assert htk.strings(1, r"caf\303\251 'EM \'EM a\ b") == ["café", "'EM", "'EM", "a b"]


def test_levels_scores_and_alternatives(tmp_path):
    (tmp_path / "a.rec").write_text(
        "0 100000 s2 -1.5 ay -4.0 ICE -0.5\n100000 200000 s3 -2.5\n200000 300000 s2 -1.0 s -1.0\n"
        "300000 500000 s2 -1.0 k -1.0 7\n///\n0 500000 EYES\n"
    )
    best, other = htk.read_labels(tmp_path / "a.rec")
    assert [(w.label, w.start, w.end, w.score) for w in best] == [
        ("ICE", 0, 0.03, -0.5),
        ("7", 0.03, 0.05, None),
    ]
    assert [(p.label, p.end, p.score) for p in best[0].phones] == [
        ("ay", 0.02, -4),
        ("s", 0.03, -1),
    ]
    assert words(htk.lowest_level(best)) == "s2 s3 s2 s2"
    assert words(other) == "EYES"


@pytest.mark.parametrize("label", ["'em", "2.5", "7"])
def test_two_levels_are_written_and_read(tmp_path, label):
    phones = (Interval("ɛ", 0.5, 0.75), Interval("m", 0.75, 1.0))
    word = Interval(label, 0.5, 1.0, parts=phones)
    (tmp_path / "a").write_text(format_mlf([Alignment("é", (word,), 0, 1)], levels=2))
    assert MasterLabels(tmp_path / "a").find("é.wav") == (word,)


@pytest.mark.parametrize(
    ("recording", "expected"),
    [
        ("x/a.mfc", "A"),
        ("a.wav", "A"),
        ("data/one.12.wav", "ONE"),
        ("one.1.wav", "ONE"),  # the first pattern that matches
        ("/d/ann/b.wav", "ANN"),
        ("bob/b.wav", "BOB"),
        ("eve/b.wav", None),
        ("c[1].wav", "C"),
        ("here/moved.wav", "MOVED"),
        ("ba.wav", None),
    ],
)
def test_patterns(tmp_path, recording, expected):
    entries = {
        "*/a.lab": "A",
        "*/one.*.lab": "ONE",
        "*/one.1.lab": "LATE",
        "*/ann/b.lab": "ANN",
        "*/b?b/b.rec": "BOB",
        "*/c[1].lab": "C",
        "/no/such/folder/moved.lab": "MOVED",
    }
    labels = master(tmp_path, *(f'"{name}"\n{word}\n.' for name, word in entries.items()))
    assert words(labels.find(recording)) == expected


def test_folders_are_searched(tmp_path):
    for name in ("flat/a", "tree/dr1/b", "flat/dr1/c"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / f"{name}.lab").write_text(name)
    labels = master(tmp_path, '"*" -> "flat"', '"*" => "tree"')
    found = [words(labels.find(f"/db/dr1/{name}.wav")) for name in "abc"]
    assert found == ["flat/a", "tree/dr1/b", None]


def test_a_missing_dot_is_not_a_longer_utterance(tmp_path):
    with pytest.raises(SenoneError, match=r"line 2: the labels of \*/a.lab do not end"):
        master(tmp_path, '"*/a.lab"', "A", '"*/b.lab"', "B", ".")
