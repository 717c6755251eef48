"""Lattice operations against the enumeration of all paths."""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from rapidfuzz.distance import Levenshtein

from senone.labels import Interval
from senone.lm import estimate
from senone.runtime.errors import SenoneError
from senone.search.lattice import (
    NO_WORD,
    Hypothesis,
    Lattice,
    arc_posteriors,
    best_labels,
    best_path,
    confusion,
    minimum_risk,
    nbest,
    oracle,
    oracle_errors,
    prune,
    rescore,
    rescoring,
    with_confidences,
)
from senone.search.weights import Weights

WORDS = ("a", "B", "c", "é")
seeds = pytest.mark.parametrize("seed", range(25))


def random_lattice(seed, nodes=8, extra=14):
    """With pauses, parallel arcs and, unless trimmed, dead ends."""
    rng = np.random.default_rng(seed)
    spine = [0, *np.flatnonzero(rng.random(nodes - 2) < 0.7) + 1, nodes - 1]
    firsts = rng.integers(0, nodes - 1, extra)
    lasts = np.minimum(firsts + rng.integers(1, 4, extra), nodes - 1)
    sources, targets = np.array(sorted([*pairwise(spine), *zip(firsts, lasts, strict=True)])).T
    labels = rng.integers(NO_WORD, len(WORDS), len(sources))
    scores = -rng.random((3, len(sources))) * [[6], [2], [0.5]]
    return Lattice(WORDS, np.arange(nodes) * 0.3, sources, targets, labels, *scores, Weights(2, 1))


def of_arcs(times, arcs):
    """Arcs are (source, target, word or None, probability)."""
    sources, targets, spellings, probabilities = zip(*arcs, strict=True)
    words = sorted(set(filter(None, spellings)))
    labels = [words.index(word) if word else NO_WORD for word in spellings]
    scores = np.log(probabilities), np.zeros(len(arcs)), np.zeros(len(arcs))
    return Lattice.build(
        words, times, sources, targets, labels, *scores, Weights(1), 0, len(times) - 1
    )


def sausage(slots):
    """Each slot maps words to probabilities."""
    arcs = [(i, i + 1, *choice) for i, slot in enumerate(slots) for choice in slot.items()]
    return of_arcs(np.arange(len(slots) + 1) * 0.5, arcs)


def all_paths(lattice):
    """(score, words, arcs) of each path, best first."""

    def onward(node):
        if node == lattice.nodes - 1:
            yield ()
        for arc in np.flatnonzero(lattice.sources == node).tolist():
            yield from ((arc, *rest) for rest in onward(lattice.targets[arc]))

    paths = []
    for arcs in map(list, onward(0)):
        words = tuple(lattice.words[label] for label in lattice.labels[arcs] if label != NO_WORD)
        priors = lattice.language[arcs].sum() + lattice.lexical[arcs].sum()
        score = lattice.acoustic[arcs].sum() + lattice.weights.lm * priors
        paths.append((score + lattice.weights.penalty * len(words), words, arcs))
    return sorted(paths, reverse=True)


def assert_same_paths(paths, expected):
    assert [path[1] for path in paths] == [path[1] for path in expected]
    assert [path[0] for path in paths] == pytest.approx([path[0] for path in expected], abs=1e-4)


def probabilities(paths, scale):
    weights = np.exp([scale * path[0] for path in paths])
    return weights / weights.sum()


@seeds
def test_best_path(seed):
    lattice = random_lattice(seed)
    score, words, arcs = all_paths(lattice)[0]
    found = best_path(lattice)
    assert (found.text, found.score) == (" ".join(words), pytest.approx(score))
    spoken = [arc for arc in arcs if lattice.labels[arc] != NO_WORD]
    assert [word.start for word in found.words] == list(lattice.times[lattice.sources[spoken]])
    assert [word.end for word in found.words] == list(lattice.times[lattice.targets[spoken]])
    for weights in (Weights(0, 9), Weights(20, -9)):
        expected = all_paths(lattice.with_weights(weights))[0][1]
        assert tuple(WORDS[label] for label in best_labels(lattice, weights)) == expected


@seeds
@pytest.mark.parametrize("beam", [0, 4, math.inf])
def test_pruning_keeps_just_the_arcs_of_paths_in_the_beam(seed, beam):
    lattice = random_lattice(seed)
    paths = all_paths(lattice)
    arcs = {arc for score, _, arcs in paths if score >= paths[0][0] - beam for arc in arcs}
    pruned = prune(lattice, beam)
    assert list(pruned.acoustic) == list(lattice.acoustic[sorted(arcs)])
    assert_same_paths(all_paths(pruned), [path for path in paths if arcs.issuperset(path[2])])


@seeds
@pytest.mark.parametrize("n", [0, 1, 7, 10_000])
def test_nbest(seed, n):
    lattice = random_lattice(seed)
    sentences = {}
    for score, words, _ in all_paths(lattice):
        sentences.setdefault(" ".join(words), score)
    found = nbest(lattice, n)
    assert [each.text for each in found] == list(sentences)[:n]
    assert [each.score for each in found] == pytest.approx(list(sentences.values())[:n])
    assert n == 0 or found[0].words == best_path(lattice).words


def test_nbest_among_countless_tied_and_parallel_paths():
    arcs = [(i, i + 1, word, 1.0) for i in range(200) for word in "aaabbb"]
    found = nbest(of_arcs(np.arange(201), arcs), 20)
    assert len({each.text for each in found}) == 20


@seeds
@pytest.mark.parametrize("scale", [None, 3.0])
def test_posteriors(seed, scale):
    lattice = random_lattice(seed)
    paths, expected = all_paths(lattice), np.zeros(lattice.arcs)
    for (_, _, arcs), probability in zip(paths, probabilities(paths, scale or 0.5), strict=True):
        expected[arcs] += probability
    assert arc_posteriors(lattice, scale) == pytest.approx(expected)


@seeds
def test_oracle(seed):
    lattice = random_lattice(seed)
    sentences = {tuple(map(str.lower, words)) for _, words, _ in all_paths(lattice)}
    for length in (0, 3, 9):
        keys = np.random.default_rng(seed).choice(["a", "b", "c", "é", "x"], length).tolist()
        typed = [key.replace("é", "e\u0301").upper() for key in keys]
        assert oracle_errors(lattice, typed) == min(
            Levenshtein.distance(keys, s) for s in sentences
        )


@pytest.mark.parametrize("timed", [True, False])
def test_oracle_in_a_band_follows_long_gaps(monkeypatch, timed):
    lattice = sausage([{f"w{i}": 0.3 if i % 4 else 0.9, "x": 0.2, "y": 0.4 * (i % 4 == 1) + 0.1}
                       for i in range(900)])  # fmt: skip
    lattice = replace(lattice, times=lattice.times * timed)
    said = [f"w{i}" for i in range(900)]
    said = said[:200] + ["unheard"] * 100 + said[200:600] + said[700:]
    assert oracle_errors(lattice, said) == 200
    monkeypatch.setattr(oracle, "_MOST_BYTES", 0)
    assert oracle_errors(lattice, said) == 200


def sentence_score(lm, words):
    state, total = [lm.start], 0.0
    for word in [*words, "</s>"]:
        known = word.lower() in lm.words
        log_prob, state = lm.score(state, [lm.words.index(word.lower()) if known else lm.unknown])
        total += float(log_prob[0])
    return total


@seeds
def test_rescoring_gives_each_path_the_score_of_its_sentence(seed):
    rng = np.random.default_rng(seed)
    lm = estimate([rng.choice(["a", "b", "c"], 5).tolist() for _ in range(12)], order=3)
    lattice = random_lattice(seed, extra=9)
    bare = all_paths(replace(lattice, language=np.zeros(lattice.arcs)))
    expected = [(score + 2 * sentence_score(lm, words), words) for score, words, _ in bare]
    rescored = rescore(lattice, lm)
    assert_same_paths(all_paths(rescored), sorted(expected, reverse=True))
    assert set(rescored.times) == set(lattice.trimmed().times)


class NoRepeats:
    """A grammar without an unknown word. Its state is the last symbol."""

    words, start, end, unknown = ("</s>", "a", "b"), -5, 0, None

    def score(self, states, symbols):
        assert states.dtype == symbols.dtype == np.int32
        assert len(set(zip(states, symbols, strict=True))) == len(states)
        return np.where((states == symbols) | (symbols < 0), -np.inf, -1.0), symbols


def test_rescoring_drops_forbidden_paths_and_floors_missing_words(monkeypatch):
    lattice = of_arcs([0, 1, 2], [(0, 1, "a", 1), *((1, 2, word, 1) for word in "abbz")])
    found = [(each.text, each.score) for each in nbest(rescore(lattice, NoRepeats()), 9)]
    assert found == [("a b", -3), ("a z", pytest.approx(rescoring.UNKNOWN_FLOOR - 2))]
    with pytest.raises(SenoneError, match="no path"):
        rescore(sausage([{"a": 1}, {"a": 1}]), NoRepeats())
    monkeypatch.setattr(rescoring, "_MOST_ARCS", 4)
    with pytest.raises(SenoneError, match="prune"):
        rescore(lattice, NoRepeats())


def test_minimum_risk_finds_words_that_no_path_has():
    sentences = {"a b c": 0.4, "a d x": 0.3, "a d y": 0.3}
    arcs = []
    for i, (text, probability) in enumerate(sentences.items()):
        nodes = [0, 2 * i + 1, 2 * i + 2, 7]
        arcs += zip(nodes, nodes[1:], text.split(), [probability, 1, 1], strict=False)
    lattice = of_arcs([0, 1, 2, 1, 2, 1, 2, 3], arcs)
    assert best_path(lattice).text == "a b c"
    found = minimum_risk(lattice)
    assert [(w.label, w.start, w.end) for w in found.words] == [
        ("a", 0, 1),
        ("d", 1, 2),
        ("c", 2, 3),
    ]
    assert [word.score for word in found.words] == pytest.approx([1, 0.6, 0.4])
    rated = with_confidences(lattice, best_path(lattice))
    assert [word.score for word in rated.words] == pytest.approx([1, 0.4, 0.4])
    assert [replace(word, score=None) for word in rated.words] == list(best_path(lattice).words)


def test_parallel_arcs_vote_together_and_their_times_are_averaged():
    arcs = [(0, 1, "a", 0.3), (0, 2, "a", 0.3), (1, 3, None, 1), (2, 3, None, 1), (0, 3, None, 0.4)]
    lattice = of_arcs([0, 0.4, 0.6, 1], arcs)
    assert best_path(lattice).text == ""
    assert minimum_risk(lattice).words == (Interval("a", 0, 0.5, pytest.approx(0.6)),)


def test_a_word_is_found_at_the_edge_of_a_long_pause():
    arcs = [(0, 1, "a", 0.3), (0, 1, "a", 0.3), (0, 1, None, 0.4), (1, 2, None, 1)]
    assert minimum_risk(of_arcs([0, 1, 3600], arcs)).text == "a"


def test_a_repeated_word_is_judged_by_its_time():
    for doubtful in (0, 1):
        slots = [{"a": 0.7, None: 0.3} if i == doubtful else {"a": 1} for i in (0, 1)]
        scores = [word.score for word in minimum_risk(sausage(slots)).words]
        assert scores == pytest.approx([slot["a"] for slot in slots])


def test_a_word_that_the_lattice_lacks_has_no_confidence():
    words = (Interval("z", 0, 0.5), Interval("b", 0.5, 1))
    rated = with_confidences(sausage([{"a": 1}, {"b": 1}]), Hypothesis(words, 0))
    assert [word.score for word in rated.words] == [0, 1]


def test_minimum_risk_has_fewer_expected_errors_than_the_best_path():
    gains = []
    for seed in range(150):
        lattice = random_lattice(seed)
        paths, found = all_paths(lattice), minimum_risk(lattice)
        risks = [
            probabilities(paths, 0.5) @ [Levenshtein.distance(words, path[1]) for path in paths]
            for words in (paths[0][1], found.text.split())
        ]
        gains.append(risks[0] - risks[1])
        edges = [0, *(time for word in found.words for time in (word.start, word.end)), 2.1]
        assert edges == sorted(edges)
        assert all(word.start < word.end and 0 < word.score <= 1 for word in found.words)
    assert np.mean(gains) > 0.02


def risk_bound(lattice, words):
    """The expected edit distance by the forward recursion of Xu et al., with no band."""
    slots = [None, *(slot for word in words for slot in (word, None))]
    deletions = [slot is not None for slot in slots]
    posteriors = arc_posteriors(lattice)
    costs = np.zeros((lattice.nodes, len(slots) + 1))
    costs[0, 1:] = np.cumsum(deletions)
    for arc, (source, target) in enumerate(zip(lattice.sources, lattice.targets, strict=True)):
        word = (*lattice.words, None)[lattice.labels[arc]]
        row = costs[source] + (word is not None)
        for q, slot in enumerate(slots):
            row[q + 1] = min(row[q + 1], costs[source, q] + (word != slot), row[q] + deletions[q])
        costs[target] += row * posteriors[arc] / posteriors[lattice.targets == target].sum()
    return costs[-1, -1]


@seeds
def test_minimum_risk_never_raises_the_bound_that_it_minimises(seed):
    lattice = random_lattice(seed).trimmed()
    bounds = [risk_bound(lattice, f(lattice).text.split()) for f in (minimum_risk, best_path)]
    assert bounds[0] <= bounds[1] + 1e-3


@pytest.mark.parametrize("seed", range(5))
def test_the_band_changes_little(seed, monkeypatch):
    lattice = random_lattice(seed, nodes=200, extra=600)
    banded = minimum_risk(lattice).text.split()
    monkeypatch.setattr(confusion, "REACH", 1000)
    assert Levenshtein.distance(banded, minimum_risk(lattice).text.split()) <= len(banded) // 20


@pytest.mark.parametrize("timed", [True, False])
def test_a_long_lattice(timed):
    slots = [{f"a{i % 50}": 0.6, f"b{i % 50}": 0.3, None: 0.1} for i in range(5000)]
    lattice = sausage(slots)
    lattice = replace(lattice, times=lattice.times * timed, acoustic=lattice.acoustic - 3000)
    assert arc_posteriors(lattice) == pytest.approx([0.6, 0.3, 0.1] * 5000)
    found = minimum_risk(lattice)
    assert found.text == best_path(lattice).text == nbest(lattice, 3)[0].text
    assert [word.score for word in found.words] == pytest.approx([0.6] * 5000, abs=1e-3)


def test_an_empty_result():
    lattice = Lattice((), [0, 1], [0], [1], [NO_WORD], [-5], [-1], [0], Weights(2, -7))
    empty = Hypothesis((), -7)
    assert best_path(lattice) == minimum_risk(lattice) == with_confidences(lattice, empty) == empty
    assert nbest(prune(lattice, 0), 5) == [empty]
    assert oracle_errors(lattice, ["a", "b"]) == 2
    assert list(rescore(lattice, NoRepeats()).language) == [-1]


@seeds
def test_building_from_any_order(seed):
    lattice, rng = random_lattice(seed), np.random.default_rng(seed)
    numbers, arcs = rng.permutation(lattice.nodes), rng.permutation(lattice.arcs)
    built = Lattice.build(
        WORDS,
        lattice.times[np.argsort(numbers)],
        numbers[lattice.sources[arcs]],
        numbers[lattice.targets[arcs]],
        *(c[arcs] for c in (lattice.labels, lattice.acoustic, lattice.language, lattice.lexical)),
        lattice.weights,
        start=numbers[0],
        end=numbers[-1],
    )
    paths = all_paths(lattice)
    assert_same_paths(all_paths(built), paths)
    assert built.arcs == len({arc for _, _, arcs in paths for arc in arcs})
    assert best_path(built).words == best_path(lattice).words


@pytest.mark.parametrize(
    ("ends", "message"),
    [
        ([(0, 1), (1, 2), (2, 1), (2, 3)], "cycle"),
        ([(0, 3), (3, 3)], "cycle"),
        ([(0, 1), (2, 3)], "no path"),
        ([(0, 4)], "not among"),
    ],
)
def test_building_refuses(ends, message):
    with pytest.raises(SenoneError, match=message):
        of_arcs([0, 1, 2, 3], [(*pair, "a", 1) for pair in ends])


def test_arcs_that_would_mislead_a_kernel_are_refused():
    lattice = random_lattice(0)
    for change in ({"targets": lattice.targets + 1}, {"words": ()}, {"lexical": [0]}):
        with pytest.raises(ValueError, match="arcs must"):
            replace(lattice, **change)
