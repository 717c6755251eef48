"""The matcher, against enumerating every alignment."""

from functools import cache

import numpy as np
import pytest

from senone.keywords import matching
from senone.keywords.matching import Block, Query, confusions
from senone.keywords.postings import (
    BOUNDARY,
    SLOT,
    UNIT_VOTE,
    WORD_VOTE,
    Postings,
    postings_of,
    records,
    word_number,
)
from senone.labels import Interval
from senone.search.lattice import Lattice, concatenate
from senone.search.weights import Weights

UNITS = np.arange(5)
EXACT = np.eye(5, dtype=np.float32)


def postings(table):
    """From (slots, units) posteriors. Each slot lasts a second."""
    slots, units = table.nonzero()
    times = np.arange(len(table))
    votes = records(UNIT_VOTE, slots, units, table[slots, units])
    return Postings(records(SLOT, times, times + 1, times * 0), votes, np.zeros(0, WORD_VOTE))


def sure(*units):
    return postings(np.eye(5)[list(units)])


def best_alignment(table, term, confusion):
    errors = np.where(UNITS == BOUNDARY, matching._BOUNDARY_ERROR, matching._INSERTION)
    table = np.vstack([EXACT[BOUNDARY], table])

    @cache
    def rest(slot, place):
        if place == len(term):
            return 1.0
        error = matching._BOUNDARY_ERROR if term[place] == BOUNDARY else matching._DELETION
        ways = [error * rest(slot, place + 1)]
        if slot < len(table):
            ways.append(table[slot] @ confusion[:, term[place]] * rest(slot + 1, place + 1))
            ways.append((1 - table[slot] @ (1 - errors)) * rest(slot + 1, place) * (slot > 0))
        return max(ways)

    return max(rest(slot, 0) for slot in range(len(table)))


@pytest.mark.parametrize("seed", range(30))
def test_the_best_match_is_the_best_alignment(seed):
    random = np.random.default_rng(seed)
    term = (BOUNDARY, *random.integers(2, 5, random.integers(3, 7)).tolist(), BOUNDARY)
    spoken = [*random.integers(2, 5, 3), *np.delete(term, random.integers(len(term))), 2, 3]
    table = 0.7 * np.eye(5)[spoken] + 0.3 * random.dirichlet(np.ones(6) / 3, len(spoken))[:, :5]
    confusion = (EXACT + random.uniform(0, 0.1, (5, 5))).astype(np.float32)
    matches = Block([postings(table)], 0).matches([Query(list(term), [1])], UNITS, confusion)
    expected = best_alignment(table, term, confusion)
    if expected > np.exp(-matching._BEAM * (len(term) - 2) ** 0.5):
        assert matches["probability"].max() == pytest.approx(expected, rel=1e-4)
    else:
        assert not len(matches)


@pytest.mark.parametrize("seed", range(5))
def test_bounds_rule_out_most_slots_and_no_match(seed, monkeypatch):
    random, shares, bound = np.random.default_rng(seed), [], matching._upper_bounds

    def table(slots):  # In some slots there is most likely no unit at all.
        rows = random.dirichlet([0.1] + [0.03] * 29, slots)
        return rows * random.choice([1, 0.1], (slots, 1), p=[0.8, 0.2])

    tables = [table(slots) for slots in random.integers(20, 600, 20)]
    terms = [tables[n][:12].argmax(1)[tables[n][:12].max(1) > 0.1][: 4 + n] for n in range(8)]
    queries = [Query([BOUNDARY, *term.tolist(), BOUNDARY], [1]) for term in terms]
    confusion = np.maximum(np.eye(30), random.uniform(0, 0.01, (30, 30))).astype(np.float32)
    block = Block([*map(postings, tables)], 0)

    def counted(*arrays):
        bound(*arrays)
        shares.append(np.mean(arrays[-1] > np.exp(-matching._BEAM * (len(arrays[2]) - 2) ** 0.5)))

    monkeypatch.setattr(matching, "_upper_bounds", counted)
    matches = block.matches(queries, np.arange(30), confusion)
    monkeypatch.setattr(matching, "_upper_bounds", lambda *arrays: arrays[-1].fill(1))
    assert matches.tolist() == block.matches(queries, np.arange(30), confusion).tolist()
    assert {*matches["term"].tolist()} == {*range(8)} and np.mean(shares) < 0.1


def test_each_repetition_matches_once_and_no_match_spans_two_turns():
    block = Block([sure(2, 3, 4, 0, 2, 3, 4, 0, 2), sure(3, 4, 0), sure(2, 3, 4, 0)], 10)
    matches = block.matches([Query([0, 2, 3, 4, 0], [1])], UNITS, EXACT)
    assert matches[matches["probability"] > 0.5][["part", "start", "end"]].tolist() == [
        (10, 0, 4),
        (10, 4, 8),
        (12, 0, 4),
    ]


@pytest.mark.parametrize("words", [("ab", "ac", "c"), ("a+", "+b", "+c", "c")])
def test_votes_are_the_posteriors_of_the_paths(trained, words):
    """Posteriors are flattened by a square root, so the odds of 9 to 1 become 3 to 1."""
    if len(words) == 3:
        arcs, times, language = ([0, 0, 1], [1, 1, 2], [0, 1, 2]), [0, 2, 3], [0.9, 0.1, 1]
    else:
        arcs = [0, 1, 1, 2], [1, 2, 2, 3], [0, 1, 2, 3]
        times, language = [0, 1, 2, 3], [1, 0.9, 0.1, 1]
    zeros, end = np.zeros(len(words)), len(times) - 1
    lattice = Lattice.build(
        words, times, *arcs, zeros, np.log(language), zeros, Weights(10, -7), 0, end
    )
    units = {word: [2 + "abc".index(letter) for letter in word.strip("+")] for word in words}
    [(slots, votes, word_votes)] = postings_of(
        lattice, [Interval("", 0, 3, 1)], units, trained.system()
    )
    assert votes[["slot", "unit"]].tolist() == [(0, 2), (1, 3), (1, 4), (2, 0), (3, 4), (4, 0)]
    assert votes["posterior"] == pytest.approx([1, 0.75, 0.25, 1, 1, 1])
    assert slots["end"] == pytest.approx([1, 2, 2, 3, 3])
    expected = dict(zip(map(word_number, ["ab", "ac", "c"]), [0.75, 0.25, 1], strict=True))
    assert dict(word_votes[["word", "posterior"]].tolist()) == pytest.approx(expected)


def test_a_long_lattice_is_indexed_in_parts_and_without_what_lies_in_noise(trained):
    def word(start):
        arcs = [0, 0], [1, 1], [0, 1], [0, -1], [0, 0], [0, 0]
        return Lattice.build("ab", [start, start + 1], *arcs, Weights(1), 0, 1)

    spoken = [Interval("a", start, start + 1, 1) for start in range(90)]
    lattice = concatenate([*map(word, range(100))])
    parts = [*postings_of(lattice, spoken, {"a": [2], "b": [3]}, trained.system())]
    starts = np.concatenate([part.slots["start"][::2] for part in parts])
    assert len(parts) == 4 and starts == pytest.approx(np.arange(91))


def test_like_sounds_are_confused_more_than_unlike_ones(trained):
    number = trained.acoustic.inventory.number
    table = confusions(trained.acoustic, np.arange(len(trained.acoustic.inventory)))
    for phone, like, unlike in ("t", "k", "iː"), ("æ", "ɛ", "s"), ("s", "z", "uː"):
        assert table[number(phone), number(like)] > 3 * table[number(phone), number(unlike)]
    assert (table.diagonal() == 1).all() and table[BOUNDARY].sum() == 1
