import math

import numpy as np
import pytest
from lm.reference import random_table
from search.exhaustive import Problem, full_table, log_probability, read_table
from search.test_decoder import NO_PRUNING, decode, planted, random_scores

from senone import lm
from senone.lm.pieces import Letters, in_pieces
from senone.search.decoding import Beams, Decoder, SearchSpace
from senone.search.lattice import (
    Lattice,
    best_path,
    confident_words,
    joining,
    minimum_risk,
    nbest,
    read_slf,
    rescore,
    whole_words,
    write_slf,
)
from senone.search.weights import Weights


def space_of(problem, lm):
    symbols = [lm.words.index(label.strip("+")) for label in problem.ways]
    return SearchSpace(problem.table, problem.model, lm, np.array(symbols), 0.01)


def as_words(text):
    return text.replace("+ +", "")


@pytest.mark.parametrize("seed", range(40))
def test_with_no_pruning_the_search_through_pieces_is_exhaustive(seed, tmp_path):
    problem, order = Problem(seed, tagged=seed % 4 == 3, pieces=True), 2 + seed % 3
    table = random_table(seed, order, closed=True)
    weights = Weights(problem.random.uniform(0.2, 2), problem.random.uniform(-14, 14))
    searcher = Decoder(space_of(problem, read_table(table, order, tmp_path)), weights, NO_PRUNING)
    scores = random_scores(problem, problem.frames_for(3000))
    expected = {
        " ".join(pieces): score
        + weights.lm * log_probability(table, [piece.strip("+") for piece in pieces])
        + weights.penalty * len(as_words(" ".join(pieces)).split())
        for pieces, score in problem.sentence_scores(scores, weights.lm).items()
    }
    lattice = decode(searcher, scores)
    found = best_path(lattice)
    assert any("+ +" in text for text in expected)
    assert found.score == pytest.approx(max(expected.values()), abs=2e-3)
    assert expected[found.text] == pytest.approx(found.score, abs=2e-3)
    for other in nbest(lattice, 30):
        assert other.score <= expected[other.text] + 2e-3


@pytest.mark.parametrize("seed", range(8))
def test_joining_keeps_every_sentence_with_its_score(seed, tmp_path):
    problem, weights = Problem(seed, pieces=True), Weights(1.5, -4)
    space = space_of(problem, read_table(full_table(seed, 3), 3, tmp_path))
    scores = random_scores(problem, problem.frames_for(3000))
    write_slf(decode(Decoder(space, weights, NO_PRUNING), scores), tmp_path / "a.slf", "a")
    pieces = read_slf(tmp_path / "a.slf")
    expected = {as_words(each.text): each.score for each in nbest(pieces, 10_000)}
    found = {each.text: each.score for each in nbest(whole_words(pieces), 10_000)}
    assert found == pytest.approx(expected) and pieces.inside_words.any()


def test_a_recording_that_stops_inside_a_word_leaves_no_loose_piece(tmp_path):
    problem = Problem(2, depth=0, pieces=True)
    space = space_of(problem, read_table(full_table(0, 2), 2, tmp_path))
    said = [problem.ways[label][0] for label in ("b+", "+c", "b+", "+a+", "+a+")]
    scores = planted(problem, [unit for way in said for unit in problem.units(way)])
    searcher = Decoder(space, Weights(1, 0), Beams(50, 50, 10))
    for frames in range(1, len(scores)):
        searcher.advance(scores[:frames])
        assert "+" not in confident_words(searcher.partial(lambda at: at / 100)).text
        assert "+" not in confident_words(decode(searcher)).text


def lattice_of(arcs):
    """From arcs of (source, target, label, probability); a node's time is its number."""
    sources, targets, labels, chances = zip(*arcs, strict=True)
    words, zeros, end = sorted(set(labels)), np.zeros(len(arcs)), max(targets)
    columns = (sources, targets, [*map(words.index, labels)], zeros, np.log(chances), zeros)
    return Lattice.build(words, range(end + 1), *columns, Weights(1, 0), 0, end)


def test_the_ways_to_cut_a_word_add_up():
    lattice = lattice_of(
        [(0, 1, "a+", 0.3), (1, 3, "+bc", 1), (0, 2, "ab+", 0.3), (2, 3, "+c", 1), (0, 3, "x", 0.4)]
    )
    (word,) = minimum_risk(whole_words(lattice)).words
    assert (word.label, word.start, word.end, word.score) == ("abc", 0, 3, pytest.approx(0.6))


def test_a_lattice_is_rescored_in_the_units_of_the_new_model():
    pieces = lattice_of([(0, 1, "a+", 0.1), (1, 2, "+bc", 1), (0, 2, "ca", 0.9), (2, 3, "b", 1)])
    text = [["abc", "b"]] * 9 + [["ca", "b"]]
    cut = in_pieces(text, Letters())
    for model in (lm.estimate(text), lm.estimate(cut.sentences, 3, cut.vocabulary)):
        expected = -3 * math.log(lm.perplexity(model, text[:1]).perplexity)
        for lattice in (pieces, whole_words(pieces)):
            best = best_path(whole_words(rescore(lattice, model)))
            assert [(w.label, w.start, w.end) for w in best.words] == [("abc", 0, 2), ("b", 2, 3)]
            assert best.score == pytest.approx(expected, abs=1e-4)


def test_words_with_a_plus_are_no_pieces():
    lattice = lattice_of([(0, 1, "A+", 1), (1, 2, "in", 1), (2, 3, "c++", 1), (3, 4, "+1", 1)])
    assert confident_words(lattice).text == "A+ in c++ +1"


def test_more_words_than_fit_are_pruned_but_the_best_stays(monkeypatch):
    monkeypatch.setattr(joining, "_LEAST_WIDTH", 10)
    arcs = [
        (n, n + 1, "+" * (n > 0) + letter + "+" * (n < 59), 0.5 if letter == "z" else 0.25)
        for n in range(60)
        for letter in "xyz"
    ]
    words = whole_words(lattice_of(arcs))
    assert 1 < words.arcs <= 180
    best = best_path(words)
    assert (best.text, best.score) == ("z" * 60, pytest.approx(60 * math.log(0.5)))
