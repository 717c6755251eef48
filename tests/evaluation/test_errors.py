import math
import random
from pathlib import Path

import kaldialign
import numpy as np
import pytest

from senone.corpus import Corpus, Utterance
from senone.evaluation import (
    COSTS,
    edits,
    match_sequences,
    normalised_cross_entropy,
    score,
    wavefront,
)
from senone.labels import Alignment, Interval, write_alignments
from senone.runtime.errors import SenoneError


def random_texts(seed, count=300):
    rng = random.Random(seed)
    return {f"s_{i}": " ".join(rng.choices("abcd", k=rng.randint(0, 14))) for i in range(count)}


def counts(result):
    edits = {id: [pair.edit for pair in pairs] for id, pairs in result.pairs.items()}
    return {id.lower(): tuple(map(made.count, "CSDI")) for id, made in edits.items()}


def test_a_case_worked_by_hand():
    reference = {"ann-1": "the cat sat on the mat", "ann-2": "yes", "bob-1": "go on"}
    result = score(reference, {"ann-1": "cat sat in the mat now", "ann-2": "yes", "bob-1": "go"})
    assert (result.words, result.substitutions, result.deletions, result.insertions) == (9, 1, 2, 1)
    assert (result.wer, result.ser) == pytest.approx((400 / 9, 200 / 3))
    assert (result.correct, result.accuracy) == pytest.approx((600 / 9, 500 / 9))
    assert (result.letters, result.letter_errors) == (30, 12)
    assert {name: c.wer for name, c in result.speakers.items()} == {"ann": 300 / 7, "bob": 50}
    assert result.pairs["bob-1"] == (("go", "go", "C"), ("on", None, "D"))
    assert result.nce is None and not result.problems


@pytest.mark.parametrize(("block_cells", "in_batch"), [(1, 0), (1 << 18, 7), (1 << 18, 200)])
def test_kaldis_counts_and_pairs(monkeypatch, block_cells, in_batch):
    monkeypatch.setattr(wavefront, "_LONGEST_IN_BATCH", in_batch)
    monkeypatch.setattr(edits, "_BLOCK_CELLS", block_cells)
    reference, hypothesis = random_texts(1), random_texts(2)
    result = score(reference, hypothesis)
    for id, (_, *made) in counts(result).items():
        sides = reference[id].split(), hypothesis[id].split()
        pairs = [(said or "*", heard or "*") for said, heard, _ in result.pairs[id]]
        assert pairs == kaldialign.align(*sides, "*")
        if sides[0]:
            assert made == [kaldialign.edit_distance(*sides)[k] for k in ("sub", "del", "ins")]


def with_errors(labels, share, rng):
    """Substitutions, deletions and insertions, which come in runs too."""
    changed = list(labels)
    for _ in range(round(share * len(labels))):
        place, length = rng.randrange(len(changed) + 1), rng.choice([1] * 20 + [12])
        changed[place : place + rng.randint(0, length)] = rng.choices(
            labels, k=rng.randint(0, length)
        )
    return changed


@pytest.mark.parametrize("costs", [*COSTS.values(), edits.Costs(9, 1, 3)])
def test_the_band_changes_no_pair(monkeypatch, costs):
    rng = random.Random(0)
    for _ in range(150):
        reference = rng.choices(range(rng.choice([2, 30])), k=rng.randint(1, 80))
        hypothesis = with_errors(reference, rng.choice([0.03, 0.2, 1]), rng)
        monkeypatch.setattr(edits, "_BLOCK_CELLS", 1 << 30)  # One block has the whole table.
        whole = edits.match_labels(reference, hypothesis, costs)
        monkeypatch.setattr(edits, "_BLOCK_CELLS", 1)
        assert edits.match_labels(reference, hypothesis, costs) == whole


def test_long_sequences_with_few_errors_fill_little_of_the_table(monkeypatch):
    rng, cells, savings = random.Random(0), [], edits._savings
    monkeypatch.setattr(edits, "_savings", lambda row, g: cells.append(g.size) or savings(row, g))
    reference = rng.choices(range(40), k=8000)
    edits.match_labels(reference, with_errors(reference, 0.03, rng), COSTS["sclite"])
    assert 0 < sum(cells) < len(reference) ** 2 / 10


def test_hresults_costs_find_the_cheapest_path():
    def cheapest(a, b):
        row = [7 * j for j in range(len(b) + 1)]
        for x in a:
            above, row = row, [row[0] + 7]
            for j, y in enumerate(b):
                row.append(min(above[j] + 10 * (x != y), above[j + 1] + 7, row[j] + 7))
        return row[-1]

    reference, hypothesis = random_texts(3), random_texts(4)
    for id, (_, s, d, i) in counts(score(reference, hypothesis, COSTS["hresults"])).items():
        assert 10 * s + 7 * (d + i) == cheapest(reference[id].split(), hypothesis[id].split())


@pytest.mark.parametrize("sizes", [(0, 0), (0, 3), (3, 0), (7, 9), (3000, 2500)])
def test_match_sequences_is_whole_and_shortest(sizes):
    rng = np.random.default_rng(0)
    a, b = (rng.integers(-2, 6, size) for size in sizes)
    pairs = match_sequences(a, b)
    for column, size in zip(pairs.T, sizes, strict=True):
        assert column[column >= 0].tolist() == list(range(size))
    made = sum(i < 0 or j < 0 or a[i] != b[j] for i, j in pairs)
    assert made == (kaldialign.edit_distance(a, b)["total"] if len(a) else len(b))


@pytest.mark.parametrize(
    ("said", "heard"),
    [
        ('"Well," she said -- don’t.', "WELL SHE SAID DON'T"),
        ("cafe\u0301", "Café"),
        ("'Go home' he said", "go home he said"),
        ("the funds’, he said", "THE FUNDS' HE SAID"),
        ("KIZ İYİ", "kız iyi"),
    ],
)
def test_spelling_makes_no_error(said, heard):
    result = score({"u": said}, {"u": heard})
    assert result.wer == result.ler == 0


def test_an_apostrophe_can_be_part_of_a_word():
    assert score({"u": "the funds' fall"}, {"u": "the funds fall"}).substitutions == 1


def test_missing_and_stray_utterances_are_listed():
    result = score({"a": "x y", "b": "z", "c": "w"}, {"B": "z", "c": "", "d": "x"})
    assert (result.deletions, result.insertions) == (3, 0)
    assert {problem.subject for problem in result.problems} == {"a", "d"}


def test_refusals():
    with pytest.raises(SenoneError, match="no words"):
        score({"a": ""}, {"a": "x"})
    with pytest.raises(SenoneError, match="100,001 labels"):
        score({"a": "x " * 100_001}, {"a": "y"})
    with pytest.raises(SenoneError, match="choose from"):
        score({"a": "x"}, {"a": "x"}, "htk")


@pytest.mark.parametrize("name", ["h.ctm", "h.srt", "h.json", "h.csv", "h.mlf", "h.trn", "h"])
def test_segments_of_a_recording_in_every_format(tmp_path, name):
    spans = {"u1": (0, 2, "a b"), "u2": (2, 4, "c"), "u3": (6, 8, "d e")}
    corpus = Corpus(
        tuple(Utterance(u, "s", Path(), "talk", text, a, b) for u, (a, b, text) in spans.items())
    )
    first = (Interval("a", 0, 1, 0.9), Interval("x", 1, 2.05, 0.2))
    last = (Interval("d", 5.5, 6.1, 0.8), Interval("e", 6.1, 7, 0.9))
    heard = zip(spans.items(), (first, (), last), strict=True)
    write_alignments(tmp_path / name, [Alignment(u, w, *s[:2], "talk") for (u, s), w in heard])
    result = score(corpus, tmp_path / name)
    assert counts(result) == {"u1": (1, 1, 0, 0), "u2": (0, 0, 1, 0), "u3": (2, 0, 0, 0)}
    assert not result.problems
    if name in ("h.ctm", "h.json", "h.csv"):
        expected = 1 - math.log(0.9 * 0.8 * 0.8 * 0.9) / math.log(0.75**3 * 0.25)
        assert result.nce == pytest.approx(expected)
    if name in ("h.json", "h.csv"):
        (tmp_path / "r.ctm").write_text(
            "".join(f"talk 1 {t} 1 {w}\n" for t, w in enumerate("axde"))
        )
        assert score(tmp_path / "r.ctm", tmp_path / name).wer == 0


def test_a_ctm_needs_the_times_of_segments(tmp_path):
    (tmp_path / "h.ctm").write_text("talk 1 0 1 x\n")
    corpus = Corpus(tuple(Utterance(id, "s", Path(), "talk", "x") for id in "ab"))
    with pytest.raises(SenoneError, match="no times"):
        score(corpus, tmp_path / "h.ctm")


def test_cross_entropy_at_its_landmarks():
    right = [True, True, True, False]
    assert normalised_cross_entropy([1, 1, 1, 0], right) == pytest.approx(1, abs=1e-5)
    assert normalised_cross_entropy([0.75] * 4, right) == pytest.approx(0)
    assert -10 < normalised_cross_entropy([1] * 4, right) < 0
    assert normalised_cross_entropy([0.5], [True]) is None
