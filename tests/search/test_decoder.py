import math

import numba
import numpy as np
import pytest
from lm.reference import random_table
from search.exhaustive import Problem, full_table, log_probability, read_table

from senone.acoustic.inventory import PAUSE_UNIT
from senone.lm.automaton import step_batch
from senone.search.decoding import Beams, Decoder, SearchSpace, beam_search, decoder
from senone.search.decoding.acoustic_look_ahead import monophone_states
from senone.search.decoding.lm_look_ahead import (
    build_lm_look_ahead,
    lm_look_ahead,
    new_caches,
    with_spans,
)
from senone.search.lattice import NO_WORD, best_path, nbest
from senone.search.weights import Weights

NO_PRUNING = Beams(math.inf, math.inf, math.inf, 10**9)


def space_of(problem, lm):
    return SearchSpace(
        problem.table, problem.model, lm, np.array([*map(lm.words.index, "abc")]), 0.01
    )


def random_scores(problem, frames):
    shape = (frames, len(problem.model.transitions))
    return problem.random.normal(-20, 6, shape).astype(np.float32)


def decode(searcher, *parts):
    for scores in parts:
        searcher.advance(scores)
    return searcher.finish(lambda frames: frames / 100)


def enumerated(problem, table, scores, weights):
    return {
        " ".join(words): score
        + weights.lm * log_probability(table, words)
        + weights.penalty * len(words)
        for words, score in problem.sentence_scores(scores, weights.lm).items()
    }


@pytest.mark.parametrize("seed", range(72))
def test_with_no_pruning_the_search_is_exhaustive(seed, tmp_path):
    problem, order = Problem(seed, tagged=seed >= 48), 2 + seed % 3
    table = random_table(seed, order, closed=seed % 5 > 0)
    weights = Weights(problem.random.uniform(0.2, 2), problem.random.uniform(-4, 14))
    searcher = Decoder(space_of(problem, read_table(table, order, tmp_path)), weights, NO_PRUNING)
    for frames in (problem.frames_for(600), 4):  # A decoder serves one utterance after another.
        scores = random_scores(problem, frames)
        expected, lattice = enumerated(problem, table, scores, weights), decode(searcher, scores)
        found = best_path(lattice)
        assert found.score == pytest.approx(max(expected.values()), abs=2e-3)
        assert expected[found.text] == pytest.approx(found.score, abs=2e-3)  # Homophones may tie.
        for other in nbest(lattice, 30):
            assert other.score <= expected[other.text] + 2e-3


@pytest.mark.parametrize("seed", range(8))
def test_a_lattice_has_the_best_path_of_each_sentence_that_shares_no_history(seed, tmp_path):
    problem, table, weights = Problem(seed), full_table(seed, 4), Weights(1.5, 2)
    scores = random_scores(problem, problem.frames_for(200))
    space = space_of(problem, read_table(table, 4, tmp_path))
    lattice = decode(Decoder(space, weights, NO_PRUNING), scores)
    found = {each.text: each.score for each in nbest(lattice, 1000) if len(each.words) < 3}
    expected = enumerated(problem, table, scores, weights)
    short = {text: score for text, score in expected.items() if len(text.split()) < 3}
    assert len(short) > 6
    assert found == pytest.approx(short, abs=2e-3)


@pytest.mark.parametrize("seed", range(8))
def test_the_scores_of_a_lattices_arcs_add_up_to_those_of_the_models(seed, tmp_path):
    problem, table, weights = Problem(seed), random_table(seed, 3, closed=True), Weights(2.5, -3)
    scores = random_scores(problem, problem.frames_for(200))
    space = space_of(problem, read_table(table, 3, tmp_path))
    lattice = decode(Decoder(space, weights, NO_PRUNING), scores)
    best_sounds = problem.sentence_scores(scores, 0)
    best_with_lexicon = problem.sentence_scores(scores, weights.lm)
    assert lattice.times[[0, -1]].tolist() == [0, len(scores) / 100]
    for _ in range(30):
        arcs, node = [], 0
        while node != lattice.nodes - 1:
            arcs.append(problem.random.choice(np.flatnonzero(lattice.sources == node)))
            node = lattice.targets[arcs[-1]]
        words = tuple(lattice.words[n] for n in lattice.labels[arcs] if n != NO_WORD)
        sound, lexical = lattice.acoustic[arcs].sum(), lattice.lexical[arcs].sum()
        assert lattice.language[arcs].sum() == pytest.approx(
            log_probability(table, words), abs=1e-3
        )
        assert sound <= best_sounds[words] + 2e-3
        assert sound + weights.lm * lexical <= best_with_lexicon[words] + 2e-3


@pytest.mark.parametrize("beams", [Beams(math.inf, math.inf, 6, 10**9), Beams(30, 15, 8, 40)])
@pytest.mark.parametrize("seed", range(6))
def test_growing_and_collecting_change_nothing(seed, beams, tmp_path, monkeypatch):
    problem, weights = Problem(seed), Weights(1, 3)
    space = space_of(problem, read_table(random_table(seed, 3, closed=True), 3, tmp_path))
    scores = random_scores(problem, 1500)
    roomy = decode(Decoder(space, weights, beams), scores)

    collections, collect = [], decoder.collect
    monkeypatch.setattr(decoder, "_FIRST_CAPACITY", 4)
    monkeypatch.setattr(decoder, "collect", lambda *a: collections.append(1) or collect(*a))
    cramped = decode(Decoder(space, weights, beams), scores)
    assert len(collections) > 1
    assert best_path(cramped) == best_path(roomy)
    assert cramped.arcs == roomy.arcs > len(best_path(roomy).words)
    assert sorted(cramped.acoustic) == pytest.approx(sorted(roomy.acoustic))


def test_frames_may_come_in_any_portions(tmp_path):
    problem = Problem(3)
    space = space_of(problem, read_table(random_table(3, 3, closed=True), 3, tmp_path))
    searcher, scores = Decoder(space, Weights(1, 3), NO_PRUNING), random_scores(problem, 60)
    whole = best_path(decode(searcher, scores))
    in_parts = best_path(decode(searcher, *np.split(scores, [0, 1, 2, 30, 30, 59])))
    assert (in_parts.text, in_parts.score) == (whole.text, pytest.approx(whole.score))


@pytest.mark.parametrize("seed", range(4))
def test_a_row_of_scores_may_stand_for_several_frames(seed, tmp_path):
    problem, weights = Problem(seed), Weights(1, 3)
    space = space_of(problem, read_table(random_table(seed, 3, closed=True), 3, tmp_path))
    scores, durations = random_scores(problem, 60), np.random.default_rng(seed).integers(1, 5, 60)
    searcher, starts = Decoder(space, weights, NO_PRUNING), np.append(0, durations.cumsum())
    searcher.advance(scores * durations[:, None].astype(np.float32))
    expected = searcher.finish(lambda at: starts[at] / 100)
    for part in slice(25), slice(25, None):
        searcher.advance(scores[part], durations[part])
    lattice = searcher.finish(lambda at: at / 100)
    assert best_path(lattice).words == best_path(expected).words
    assert best_path(lattice).score == pytest.approx(best_path(expected).score)
    assert lattice.free[-1] == pytest.approx(scores.max(1) @ durations)


def test_a_decoder_that_has_run_for_long_finds_the_same_words(tmp_path):
    problem = Problem(3)
    space = space_of(problem, read_table(random_table(3, 3, closed=True), 3, tmp_path))
    searcher, scores = Decoder(space, Weights(1, 3), NO_PRUNING), random_scores(problem, 60)
    fresh = best_path(decode(searcher, scores))
    searcher._status["slot_base"] = beam_search._HIGHEST_BASE - 1
    assert best_path(decode(searcher, scores)) == fresh


def planted(problem, units):
    """Scores under which each state of each unit in turn fits two frames, and no other does."""
    shapes = problem.model.inventory.topologies
    senones = [problem.senone(0, u, 0, 0, s) for u in units for s in range(shapes[u].states)]
    return 200 * (np.eye(len(problem.model.transitions), dtype=np.float32)[senones] - 1).repeat(
        2, 0
    )


def so_far(searcher):
    return best_path(searcher.partial(lambda frames: frames / 100)).text


def test_partial_results_follow_the_speech(tmp_path):
    problem = Problem(2, depth=0)
    space = space_of(problem, read_table(full_table(0, 2), 2, tmp_path))
    searcher, frames, starts = Decoder(space, Weights(1, 0), Beams()), 0, []
    assert so_far(searcher) == ""
    for count in range(1, 4):
        scores = planted(problem, [*problem.units(problem.ways["a"][1]), PAUSE_UNIT])
        scores = np.pad(scores, [(0, 30), (0, 0)], "edge")  # a partial result lags by so much
        searcher.advance(scores)
        assert so_far(searcher) == " ".join("a" * count) and 0 < searcher.paused < 30
        starts.append(frames / 100)
        frames += len(scores)
    assert [word.start for word in best_path(decode(searcher)).words] == starts
    assert so_far(searcher) == ""


@pytest.mark.parametrize("frames", [0, 1, 2])
def test_too_few_frames_for_any_word_give_a_lattice_all_the_same(frames, tmp_path):
    problem = Problem(2)
    space = space_of(problem, read_table(full_table(0, 2), 2, tmp_path))
    lattice = decode(Decoder(space, Weights(), Beams()), random_scores(problem, frames))
    assert math.isfinite(best_path(lattice).score) and lattice.times[-1] == frames / 100
    assert len(best_path(lattice).words) <= frames


@pytest.mark.parametrize("seed", range(8))
def test_a_tiny_beam_finds_some_path(seed, tmp_path):
    problem = Problem(seed)
    space = space_of(problem, read_table(random_table(seed, 3, closed=True), 3, tmp_path))
    scores = random_scores(problem, 200)
    narrow, exact = (
        decode(Decoder(space, Weights(1, 0), beams), scores)
        for beams in (Beams(0.01, 0.01, 0, 1), Beams(math.inf, math.inf, 0, 10**9))
    )
    assert narrow.times[-1] == 2
    assert -math.inf < best_path(narrow).score < best_path(exact).score


@numba.njit
def looked_ahead(table, cache, state, span):
    return lm_look_ahead(table, cache, state, span).value


@pytest.mark.parametrize("seed", range(12))
def test_look_ahead_is_an_upper_bound_that_is_reached_without_back_off(seed, tmp_path):
    order, is_full, random = 2 + seed % 3, seed >= 9, np.random.default_rng(seed)
    table = full_table(seed, order) if is_full else random_table(seed, order, closed=seed % 2)
    if is_full:  # Backing off must never pay.
        table = {g: (p, -9.0 if len(g) < order else None) for g, (p, _) in table.items()}
    model = read_table(table, order, tmp_path)
    lm, ranked = model.automaton, random.choice([*map(model.words.index, "abc")], 7)
    spans = np.array([(low, high) for low in range(7) for high in range(7, low, -1)], np.int32)
    look, cache = (
        with_spans(build_lm_look_ahead(lm, ranked.astype(np.int32)), spans),
        new_caches()[0],
    )
    for state in random.permutation(2 * [*range(len(lm.backoff_states))]):
        log_probs = step_batch(lm, np.full(7, state), ranked)[0]
        assert look.any_word[state] >= log_probs.max() - 1e-5
        for span, (low, high) in enumerate(spans):
            slack = looked_ahead(look, cache, state, span) - log_probs[low:high].max()
            assert -1e-5 <= slack < (1e-5 if is_full else math.inf)


@pytest.mark.parametrize("seed", range(12))
def test_the_acoustic_look_ahead_allows_for_whatever_state_can_follow_a_shared_senone(seed):
    model = Problem(seed, tagged=True).model
    phases, uses = monophone_states(model, 0.01), np.column_stack(model.tree.uses(model.inventory))
    runs = phases.offsets.searchsorted(np.argsort(phases.order), "right") - 1
    for unit, state, senone in uses:
        is_last = state + 1 == model.inventory.state_counts[unit]
        next_ones = uses[:, 1] == 0 if is_last else (uses[:, :2] == [unit, state + 1]).all(1)
        following = phases.following[runs[senone]]
        foreseen = phases.firsts if following == phases.size - 1 else [following]
        assert set(phases.of_runs[runs[uses[next_ones, 2]]]) <= set(foreseen)


def test_a_narrow_beam_widens_where_few_tokens_are_left(tmp_path, monkeypatch):
    def search_errors():
        errors = 0
        for seed in range(24):
            problem = Problem(seed)
            space = space_of(problem, read_table(full_table(seed, 2), 2, tmp_path))
            scores, weights = random_scores(problem, 200), Weights(2, 0)
            narrow, exact = (Decoder(space, weights, b) for b in (Beams(15, 15, 0), NO_PRUNING))
            first, again, best = (best_path(decode(d, scores)) for d in (narrow, narrow, exact))
            assert first == again  # No width is carried over.
            errors += best.score - first.score
        return errors

    widening = search_errors()
    monkeypatch.setattr(decoder, "_FEWEST_SHARE", 0)
    assert widening < search_errors() / 4
