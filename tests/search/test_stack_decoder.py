import math

import numpy as np
import pytest
from lm.reference import random_table
from search import test_pieces
from search.exhaustive import Problem, full_table, log_probability, read_table
from search.test_decoder import NO_PRUNING, decode, enumerated, planted, random_scores, space_of

from senone.lm.grammar import Grammar, determinising
from senone.search.decoding import Beams, Decoder
from senone.search.lattice import NO_WORD, best_path, confident_words, nbest
from senone.search.stack import StackDecoder, decoder, stacks, variant_symbols
from senone.search.weights import Weights


def stack_decoder(problem, lm, weights, beams, tree_lm=None):
    space = space_of(problem, tree_lm or lm)
    return StackDecoder(space, lm, variant_symbols(space.table, lm), weights, beams)


@pytest.mark.parametrize("depth", [0, 3], ids=["monophones", "triphones"])
@pytest.mark.parametrize("seed", range(16))
def test_with_wide_beams_both_decoders_find_the_same_path(seed, depth, tmp_path):
    problem, order = Problem(seed, depth), 2 + seed % 3
    lm = read_table(random_table(seed, order, closed=seed % 5 > 0), order, tmp_path)
    weights = Weights(problem.random.uniform(0.2, 2), problem.random.uniform(-4, 14))
    beams = Beams(math.inf, math.inf, 5, 10**9)
    tree = Decoder(space_of(problem, lm), weights, beams)
    stack = stack_decoder(problem, lm, weights, beams)
    for frames in (40, 9):
        scores = random_scores(problem, frames)
        lattice = decode(stack, *np.split(scores, [0, 3]))
        expected, found = best_path(decode(tree, scores)), best_path(lattice)
        assert found.score == pytest.approx(expected.score, abs=2e-3)
        # Homophones may tie.
        ties = [each for each in nbest(lattice, 50) if each.score > found.score - 2e-3]
        assert found.words == expected.words or expected.text in [each.text for each in ties[1:]]


@pytest.mark.parametrize("seed", range(12))
def test_both_decoders_find_the_same_path_through_pieces(seed, tmp_path):
    problem, order = Problem(seed, tagged=seed % 4 == 3, pieces=True), 2 + seed % 3
    lm = read_table(random_table(seed, order, closed=True), order, tmp_path)
    weights = Weights(problem.random.uniform(0.2, 2), problem.random.uniform(-14, 14))
    space, beams = test_pieces.space_of(problem, lm), Beams(math.inf, math.inf, 5, 10**9)
    symbols = space.arrays.word_symbols[space.table.variant_words]
    scores = random_scores(problem, 30)
    expected = best_path(decode(Decoder(space, weights, beams), scores))
    lattice = decode(StackDecoder(space, lm, symbols, weights, beams), scores)
    assert best_path(lattice).score == pytest.approx(expected.score, abs=2e-3)
    assert "+" not in confident_words(lattice).text


def test_a_recording_that_stops_inside_a_word_leaves_no_loose_piece(tmp_path):
    problem, lm = Problem(2, depth=0, pieces=True), read_table(full_table(0, 2), 2, tmp_path)
    space = test_pieces.space_of(problem, lm)
    symbols = space.arrays.word_symbols[space.table.variant_words]
    said = [problem.ways[label][0] for label in ("b+", "+c", "b+", "+a+", "+a+")]
    scores = planted(problem, [unit for way in said for unit in problem.units(way)])
    searcher = StackDecoder(space, lm, symbols, Weights(1, 0), Beams(50, 50, 10))
    for frames in range(1, len(scores)):
        assert "+" not in confident_words(decode(searcher, scores[:frames])).text


@pytest.mark.parametrize("seed", range(8))
def test_the_lattice_has_each_short_sentence_with_its_own_scores(seed, tmp_path):
    problem, table, weights = Problem(seed), full_table(seed, 4), Weights(1.5, 2)
    scores = random_scores(problem, problem.frames_for(200))
    lm = read_table(table, 4, tmp_path)
    lattice = decode(stack_decoder(problem, lm, weights, NO_PRUNING), scores)
    found = {each.text: each.score for each in nbest(lattice, 1000) if len(each.words) < 3}
    expected = enumerated(problem, table, scores, weights)
    short = {text: score for text, score in expected.items() if len(text.split()) < 3}
    assert len(short) > 6 and found == pytest.approx(short, abs=2e-3)
    best_sounds = problem.sentence_scores(scores, 0)
    for _ in range(20):
        arcs, node = [], 0
        while node != lattice.nodes - 1:
            arcs.append(problem.random.choice(np.flatnonzero(lattice.sources == node)))
            node = lattice.targets[arcs[-1]]
        words = tuple(lattice.words[n] for n in lattice.labels[arcs] if n != NO_WORD)
        assert lattice.language[arcs].sum() == pytest.approx(log_probability(table, words), 1e-4)
        assert lattice.acoustic[arcs].sum() <= best_sounds[words] + 2e-3


GRAMMARS = ["a b | c", "(/3/ a | /1/ b c)+", "[a] b* c", "a a | b [c <s>] | c"]


@pytest.mark.parametrize("lm_weight", [0, 1.5])
@pytest.mark.parametrize("seed", range(12))
def test_both_decoders_find_the_best_sentence_of_a_grammar(seed, lm_weight, tmp_path, monkeypatch):
    monkeypatch.setattr(determinising, "_LONG_LIST", 1 if seed % 3 else 99)
    problem, weights = Problem(seed), Weights(lm_weight, 1)
    grammar = Grammar.from_jsgf(f"public <s> = {GRAMMARS[seed % 4]};")
    scores = random_scores(problem, problem.frames_for(300))
    expected = {
        " ".join(words): score + lm_weight * grammar.log_probability(words) + len(words)
        for words, score in problem.sentence_scores(scores, lm_weight).items()
        if grammar.allows(words)
    }
    loop = read_table(full_table(0, 2), 2, tmp_path)
    for searcher in (
        Decoder(space_of(problem, grammar), weights, NO_PRUNING),
        stack_decoder(problem, grammar, weights, NO_PRUNING, loop),
    ):
        sentences = nbest(decode(searcher, scores), 100)
        assert sentences[0].score == pytest.approx(max(expected.values()), abs=2e-3)
        assert all(each.score <= expected[each.text] + 2e-3 for each in sentences)


@pytest.mark.parametrize("seed", range(4))
def test_growing_and_tidying_change_nothing(seed, tmp_path, monkeypatch):
    problem, settings = Problem(seed), (Weights(1, 3), Beams(30, 15, 8, 200))
    lm = read_table(random_table(seed, 3, closed=True), 3, tmp_path)
    scores = random_scores(problem, 400)
    roomy = decode(stack_decoder(problem, lm, *settings), scores)
    collections, collect = [], stacks.collect
    monkeypatch.setattr(decoder, "_FIRST_CAPACITY", 4)
    monkeypatch.setattr(stacks, "_FIRST_CAPACITY", 4)
    monkeypatch.setattr(stacks, "collect", lambda *a: collections.append(1) or collect(*a))
    cramped = decode(stack_decoder(problem, lm, *settings), scores)
    assert len(collections) > 2
    assert best_path(cramped) == best_path(roomy)
    assert sorted(cramped.acoustic) == pytest.approx(sorted(roomy.acoustic))


@pytest.mark.parametrize("frames", [0, 1, 2, 100])
@pytest.mark.parametrize("seed", range(6))
def test_a_tiny_beam_and_few_frames_give_some_path(seed, frames, tmp_path):
    problem = Problem(seed)
    lm = read_table(random_table(seed, 3, closed=True), 3, tmp_path)
    searcher = stack_decoder(problem, lm, Weights(1, 0), Beams(0.01, 0.01, 0, 1))
    lattice = decode(searcher, random_scores(problem, frames))
    assert math.isfinite(best_path(lattice).score) and lattice.times[-1] == frames / 100
