from itertools import groupby, product

import numpy as np
import pytest
from search.exhaustive import DIMENSIONS, Problem

from senone.acoustic import score_frames
from senone.features import Frames
from senone.search.graph import Graph
from senone.search.viterbi import best_paths
from senone.search.word_graph import NO_PLACE, transcript_graph

WEIGHT = 1.5
SENTENCES = [words for length in range(4) for words in product("abc", repeat=length)]


def setting(problem, sentences, values):
    """The graph of the sentences, and the same frames for each."""
    rows = [np.array([problem.table.rows[word] for word in words], int) for words in sentences]
    words = transcript_graph(rows, problem.table)
    offsets = len(values) * np.arange(len(rows) + 1)
    speakers, speech = np.zeros(len(rows), int), np.ones(offsets[-1], bool)
    frames = Frames(np.tile(values, (len(rows), 1)), offsets, speakers, speech, 0.01)
    return Graph.of(words, problem.table, problem.model.inventory, WEIGHT), problem.model, frames


def random_frames(problem, count):
    return problem.random.normal(0, 2, (count, DIMENSIONS)).astype(np.float32)


def places_on(graph, states):
    places = graph.words.places[graph.phones.nodes[graph.state_phones[states]]]
    return [place for place, _ in groupby(places.tolist()) if place != NO_PLACE]


@pytest.mark.parametrize("seed", range(36))
def test_the_path_is_the_best_of_all(seed):
    problem = Problem(seed, tagged=seed >= 24)
    values = random_frames(problem, problem.frames_for(400))
    scores = score_frames(problem.model.mixtures.scorer, values)
    expected = problem.sentence_scores(scores, WEIGHT)
    graph, model, frames = setting(problem, SENTENCES, values)
    paths = best_paths(graph, model, frames, beam=np.inf)

    # Sentences that need more frames are left out.
    found = {SENTENCES[n]: score for n, score in zip(paths.utterances, paths.scores, strict=True)}
    assert found == pytest.approx({s: expected[s] for s in SENTENCES if s in expected}, abs=2e-3)
    for n, steps in zip(paths.utterances, np.split(paths.steps, paths.offsets[1:-1]), strict=True):
        assert places_on(graph, steps["state"]) == list(range(len(SENTENCES[n])))
        assert steps["score"] == pytest.approx(scores[range(len(values)), steps["senone"]], 1e-5)


@pytest.mark.parametrize("seed", range(8))
def test_a_tiny_beam_still_ends_in_a_path(seed):
    problem = Problem(seed)
    words = problem.random.choice([*"abc"], 30).tolist()
    graph, model, frames = setting(problem, [words], random_frames(problem, 400))
    narrow, exact = (best_paths(graph, model, frames, beam=beam) for beam in (0.01, np.inf))
    assert places_on(graph, narrow.steps["state"]) == list(range(30))
    assert narrow.scores[0] <= exact.scores[0] + 1e-2
