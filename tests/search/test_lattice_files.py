"""SLF files and `senone lattice`."""

import gzip
import json
import math
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

from senone.cli import main
from senone.labels import Interval
from senone.lm import estimate, write_arpa
from senone.runtime.errors import SenoneError
from senone.search.lattice import (
    NO_WORD,
    Hypothesis,
    Lattice,
    best_path,
    calibrated,
    lattice_files,
    lattice_path,
    minimum_risk,
    nbest,
    oracle_errors,
    prune,
    read_named_slf,
    read_slf,
    write_slf,
)
from senone.search.weights import Weights

ON_NODES = """\
VERSION=1.0
UTTERANCE=talk
lmscale=10 wdpenalty=-1 prscale=5
# The nodes are out of order.
N=6 L=6
I=0 t=0.9 W=</s>
I=1 t=0.0 W=!NULL
I=2 t=0.1 W=<s>
I=3 t=0.4 W=red v=1
I=4 t=0.5 W=read v=2
I=5 t=0.8 W=wine
J=0 S=1 E=2 a=-10
J=1 S=2 E=3 a=-30 l=-1
J=2 S=2 E=4 a=-20 l=-1 r=-0.2
J=3 S=3 E=5 a=-40 l=-1
J=4 S=4 E=5 a=-40 l=-1
J=5 S=5 E=0 a=-5 l=-0.5
"""
ON_LINKS = """\
V=1.0 U=talk lmname="my model"
lmscale=10 wdpenalty=-1 prscale=5 tscale=0.01
NODES=4 LINKS=4
I=0 time=10
I=1 time=40
I=2 time=50
I=3 time=80
J=0 START=0 END=1 WORD="red" acoustic=-45 language=-1.5
J=1 START=0 END=2 WORD='read' acoustic=-35 language=-1.5 r=-0.2 div=:r,0.1:eh,0.2:
J=2 START=1 END=3 WORD=wine acoustic=-40 ngram=-1
J=3 START=2 END=3 WORD=w\\151ne acoustic=-40 language=-1
"""


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "x.slf").write_bytes(text.encode())
        return read_slf(tmp_path / "x.slf")

    return read


@pytest.mark.parametrize(
    "text",
    [ON_NODES, ON_LINKS, "\ufeff" + ON_NODES.replace(" ", "\t").replace("\n", " \r\n\r\n").strip()],
)
def test_words_on_nodes_or_links(read, text):
    first, second = nbest(read(text), 5)
    assert [(w.label, w.start, w.end) for w in first.words] == [
        ("read", 0.1, 0.5),
        ("wine", 0.5, 0.8),
    ]
    assert (first.score, second.text, second.score) == (-103, "red wine", -112)


@pytest.mark.parametrize(
    ("header", "scores", "expected"),
    [
        ("", "a=-2 l=-3 r=-4", -9),
        ("base=10", "a=-2 l=-3", -5 * math.log(10)),
        ("base=0", "a=0.5 l=0.25", math.log(0.125)),
        ("acscale=0.5 lmscale=2 wdpenalty=1", "a=-2 l=-3 r=-4", (-1 - 6 - 4 + 1) / 0.5),
        ("acscale=0", "a=-2 l=-3", -3),
        ("lmscale=0 prscale=2", "a=-2 l=-3 r=-4", -10),
    ],
)
def test_bases_and_scales(read, header, scores, expected):
    lattice = read(f"{header}\nN=2 L=1\nJ=0 S=0 E=1 W=a {scores}")
    assert best_path(lattice).score == pytest.approx(expected)


@pytest.mark.parametrize(
    ("field", "word"),
    [
        (r"\'em", "'em"),
        ("'em", "'em"),
        ("don't", "don't"),
        (r"caf\303\251", "café"),
        ("café\u00a0noir", "café\u00a0noir"),
        (r'"a \"b\" c=d"', 'a "b" c=d'),
        (r"new\ york", "new york"),
        ('"</s>"', ""),
    ],
)
def test_quoting(read, field, word):
    found = best_path(read(f"N=2 L=1\nJ=0 S=0 E=1 W={field} a=-1"))
    assert (found.text, found.score) == (word, -1)


def test_a_word_on_the_first_node_and_missing_times(read):
    lattice = read("N=3 L=2\nI=0 t=1 W=a a=-2\nI=1\nI=2 t=3 W=b a=-4\nJ=0 S=0 E=1\nJ=1 S=1 E=2")
    found = best_path(lattice)
    assert [(w.label, w.start, w.end) for w in found.words] == [("a", 0, 1), ("b", 1, 3)]
    assert found.score == -6
    assert best_path(read("N=1 L=0\nI=0 t=0")).text == ""


def test_named_start_and_end(read):
    assert best_path(read("start=3 end=5\n" + ON_NODES)).text == "red wine"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("J=5 S=5 E=0 a=-5 l=-0.5\n", "", "cut short"),
        ("N=6", "N=6000000000000", "declares 6000000000000 nodes"),
        ("N=6 L=6", "", "no HTK lattice"),
        ("S=3 E=5", "S=3 E=6", "line 15: there is no such node"),
        ("S=3 E=5", "S=-1 E=5", "line 15: there is no such node"),
        ("S=3 E=5", "S=3", "line 15: .* lacks S= or E="),
        ("S=3 E=5", "S=3 E=2", "cycle"),
        ("S=3 E=5", "S=4 E=5", "2 end nodes"),
        ("I=5", "I=4", "line 11: an earlier node"),
        ("I=5", "I=7", "line 11: there is no such node"),
        ("a=-30", "a=-30,5", "line 13: .* bad number"),
        ("a=-30", "a=nan", "line 13: .* no number"),
        ("a=-30", "a=inf", "line 13: a score is infinite"),
        ("t=0.4", "t=inf", "line 9: .* bad number"),
        ("W=red", "W=red one", "line 9: expected NAME=VALUE"),
        ("W=red", r"W=r\351d", "line 9: .*UTF-8"),
        ("W=red", "L=colours", "line 9: .*sub-lattice"),
        ("UTTERANCE", "SUBLAT", "line 2: .*sub-lattice"),
        ("lmscale=10", "lmscale=-1", "line 3: lmscale"),
        ("lmscale=10", "base=0", "line 12: with base=0"),
        ("lmscale=10", "dir=b", "backwards"),
        ("lmscale=10", "start=6", "start=6"),
        ("l=-0.5\n", "l=-0.5\n" + ON_NODES, "line 22: a second lattice"),
    ],
)
def test_damaged_files(read, old, new, message):
    with pytest.raises(SenoneError, match=f"x.slf.*{message}"):
        read(ON_NODES.replace(old, new))


@pytest.mark.parametrize("content", [gzip.compress(ON_NODES.encode())[:-20], b"N=1 L=0"])
def test_damaged_compression(tmp_path, content):
    (tmp_path / "x.lat.gz").write_bytes(content)
    with pytest.raises(SenoneError, match=r"x\.lat\.gz"):
        read_slf(tmp_path / "x.lat.gz")


@pytest.mark.parametrize("weights", [Weights(13.7, -0.1), Weights(0, 0)])
@pytest.mark.parametrize("name", ["x.slf", "x.slf.gz"])
def test_round_trip(tmp_path, name, weights):
    words = ("'em", '"', "a b", "a\\ b", "മലയാളം", "a=b", "#", "<s>", "!NULL", "new\nline", "\\")
    labels = np.arange(NO_WORD, len(words))
    nodes = np.arange(len(labels) + 1)
    scores = -100 * np.random.default_rng(0).random((3, len(labels)))
    lattice = Lattice(words, nodes / 100, nodes[:-1], nodes[1:], labels, *scores, weights)
    write_slf(lattice, tmp_path / name, "'an id/é")
    id, copy = read_named_slf(tmp_path / name)
    assert (id, copy.words, copy.weights) == ("'an id/é", words, weights)
    for field in ("times", "sources", "targets", "labels", "acoustic", "language", "lexical"):
        assert np.array_equal(getattr(copy, field), getattr(lattice, field))


def test_any_id_has_a_file_of_its_own(tmp_path, read):
    ids = ["a", "a.wav", "a/b", "a_b", "a b", "../a", "/a", ".", "é" * 300, "é" * 301, "A"]
    lattice, folder, used = read(ON_NODES), tmp_path / "out", set()
    for id in ids:
        write_slf(lattice, lattice_path(folder, id, used), id)
    assert len({file.name.lower() for file in folder.iterdir()}) == len(ids)
    assert lattice_path(folder, "a") == folder / "a.slf.gz"
    assert sorted(folder.iterdir()) == lattice_files(folder)
    assert sorted(read_named_slf(file)[0] for file in lattice_files(folder)) == sorted(ids)


def best_score_by_htk_rules(path):
    """The links of these files come in an order in which one pass is enough."""
    lines = gzip.decompress(path.read_bytes()).decode().splitlines()
    best = {"0": 0.0}
    for link in (dict(f.split("=") for f in line.split()) for line in lines if line[:2] == "J="):
        score = best[link["S"]] + float(link["a"]) + 14 * (float(link["l"]) + float(link["r"]))
        best[link["E"]] = max(best.get(link["E"], -math.inf), score)
    return best[link["E"]]


def test_lattices_of_htk(shared):
    files = lattice_files(shared / "formats" / "slf")
    assert len(files) == 4
    words = set()
    for file in files:
        id, lattice = read_named_slf(file)
        assert id == file.name.removesuffix(".lat.gz")
        best, sentences = best_path(lattice), nbest(lattice, 50)
        assert best.score == pytest.approx(best_score_by_htk_rules(file))
        assert best == sentences[0] == best_path(prune(lattice, 0))
        assert oracle_errors(lattice, sentences[-1].text.split()) == 0
        untimed = replace(lattice, times=np.zeros(lattice.nodes))
        assert minimum_risk(lattice).text == minimum_risk(untimed).text
        words.update(lattice.words)
    assert "'EM" in words
    assert "<s>" not in words


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "first.lat").write_text(ON_NODES)

    def run(arguments, status=0):
        result = CliRunner().invoke(main, ["lattice", *arguments.split()], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", "talk read wine\n"),
        ("--best-path", "talk read wine\n"),
        ("--lm-weight 200", "talk red wine\n"),
        ("--nbest 3", "talk-1 read wine\ntalk-2 red wine\n"),
        ("--nbest 3 --beam 8", "talk-1 read wine\n"),
        ("--lm lm.arpa", "talk red wine\n"),
    ],
)
def test_command(run, tmp_path, options, expected):
    write_arpa(estimate([["RED", "WINE"]] * 9 + [["READ"]]), "lm.arpa")
    run(f"in -o hyp.txt {options}")
    assert (tmp_path / "hyp.txt").read_text() == expected


@pytest.mark.parametrize("options", ["", "--best-path"])
def test_command_writes_confidences_and_lattices(run, tmp_path, options):
    run(f"in/first.lat -o hyp.json --word-penalty 0 --lattices out {options}")
    words = json.loads((tmp_path / "hyp.json").read_text())["utterances"][0]["words"]
    posteriors = tuple(Interval("", 0, 0, p) for p in (1 / (1 + math.exp(-0.9)), 1))
    expected = [word.score for word in calibrated(Hypothesis(posteriors, 0)).words]
    assert [w["score"] for w in words] == pytest.approx(expected, abs=1e-3)
    assert read_slf("out/talk.slf.gz").weights == Weights(10, 0)
    assert "--overwrite" in run("in -o hyp.json", 1).stderr
    assert "--overwrite" in run("in -o other.json --lattices out", 1).stderr
    run("in -o hyp.json --lattices out --overwrite")


def test_command_lists_what_it_leaves_out(run, tmp_path):
    (tmp_path / "in" / "cut.slf").write_text(ON_NODES[:-30])
    (tmp_path / "in" / "same.slf").write_text(ON_LINKS)
    (tmp_path / "in" / "other.slf").write_text(ON_LINKS.replace("U=talk", ""))
    (tmp_path / "ref.txt").write_text("talk Red wine, please.\n")
    result = run("in -o hyp.txt --oracle ref.txt", 3)
    assert (tmp_path / "hyp.txt").read_text() == "other read wine\ntalk read wine\n"
    assert result.stdout == "Oracle WER 33.33%  (1 of 3 words)\n"
    for reason in ("cut.slf: it declares", "same.slf: another file", "other: not in ref.txt"):
        assert reason in result.stderr
    assert "cut short" in run("in/cut.slf -o none.txt", 1).stderr
    assert not (tmp_path / "none.txt").exists()
    run("in -o none.txt --nbest 2 --best-path", 2)


@pytest.mark.parametrize("last", ["!SENT_END", "wine"])
@pytest.mark.parametrize("first", ["!SENT_START", "oh"])
def test_pocketsphinxs_nodes_are_where_words_start(tmp_path, first, last):
    (tmp_path / "a.slf").write_text(
        "# Lattice generated by PocketSphinx\nVERSION=1.0\nstart=3\nend=0\nN=4 L=4\n"
        f"I=0 t=0.9 W={last}\nI=1 t=0.4 W=red\nI=2 t=0.5 W=read\nI=3 t=0.0 W={first}\n"
        "J=0 S=1 E=0 a=-9\nJ=1 S=2 E=0 a=-20\nJ=2 S=3 E=1 a=-4\nJ=3 S=3 E=2 a=-5\n"
    )
    words = [(w.label, w.start, w.end) for w in best_path(read_slf(tmp_path / "a.slf")).words]
    wanted = [(first, 0, 0.4), ("red", 0.4, 0.9), (last, 0.9, 0.9)]
    assert words == [word for word in wanted if word[0][0] != "!"]


def test_a_lattice_of_pocketsphinx_has_its_own_times(shared):
    words = best_path(read_slf(shared / "formats/others/pocketsphinx.slf")).words
    assert ("she", 0.47, 0.67) in [(word.label, word.start, word.end) for word in words]
