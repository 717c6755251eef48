import numpy as np
import pytest
from numpy.testing import assert_allclose
from search.exhaustive import Problem
from search.test_viterbi import SENTENCES, random_frames, setting

import senone
from senone import teaching
from senone.acoustic import score_frames
from senone.acoustic.estimation import estimate_transitions
from senone.search.forward_backward import all_paths
from senone.search.viterbi import best_paths
from senone.training.alignment import SoftAlignment


def senones_of(graph, model):
    return model.tree.senones(graph.contexts)[graph.state_contexts]


def ways_out(graph, model, senones, state, start):
    for arc in range(*graph.arcs.offsets[state : state + 2]):
        choice, score = graph.arcs.choices[arc], float(graph.arcs.weights[arc])
        score += 0 if state == start else model.transitions[senones[state], choice]
        yield graph.arcs.targets[arc], choice, score


def every_path(graph, model, scores, utterance):
    """The (state, choice) at each frame, and the log score."""
    start, stop = graph.first_states[utterance : utterance + 2]
    senones = senones_of(graph, model)

    def walk(steps, state, total):
        time = len(steps)
        for target, choice, score in ways_out(graph, model, senones, state, start):
            if target == stop - 1 and time == len(scores):
                yield [*steps, (state, choice)][1:], total + score
            elif target != stop - 1 and time < len(scores):
                score += scores[time, senones[target]]
                yield from walk([*steps, (state, choice)], target, total + score)

    return list(walk([], start, 0.0))


def dense(occupancies, graph, frames):
    entries, gamma = occupancies.entries, np.zeros((len(frames.values), graph.first_states[-1]))
    np.add.at(gamma, (entries["row"], entries["state"]), entries["weight"])
    return gamma


@pytest.mark.parametrize("seed", range(12))
def test_occupancies_are_sums_over_every_path(seed):
    problem = Problem(seed)
    values = random_frames(problem, 6) / 4
    graph, model, frames = setting(problem, SENTENCES[:8], values)
    scores = score_frames(model.mixtures.scorer, values)
    paths, found = all_paths(graph, model, frames, beam=np.inf, least=0)

    gamma, choices, totals = 0 * dense(found, graph, frames), np.zeros(found.choices.shape), {}
    for n in range(len(frames)):
        if ways := every_path(graph, model, scores, n):
            totals[n] = np.logaddexp.reduce([score for _, score in ways])
        for steps, score in ways:
            for row, (state, choice) in enumerate(steps, frames.offsets[n]):
                gamma[row, state] += np.exp(score - totals[n])
                choices[state, choice] += np.exp(score - totals[n])
    assert len(totals) > 1
    assert dict(zip(paths.utterances, found.scores, strict=True)) == pytest.approx(totals, abs=1e-3)
    assert_allclose(dense(found, graph, frames), gamma, atol=1e-4)
    assert_allclose(found.choices, choices, atol=1e-4)
    emissions = np.tile(scores, (len(frames), 1))[:, senones_of(graph, model)]
    assert found.emission_score == pytest.approx((gamma * emissions).sum(), 1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_a_long_utterance_in_the_usual_beam_agrees_with_the_textbook(seed):
    problem = Problem(seed)
    values = random_frames(problem, 150) / 4
    graph, model, frames = setting(problem, [problem.random.choice([*"abc"], 8).tolist()], values)
    senones = senones_of(graph, model)
    matrix = np.zeros((len(senones), len(senones)))
    for state in range(len(senones)):
        for target, _, score in ways_out(graph, model, senones, state, 0):
            matrix[state, target] += np.exp(score)
    scores = score_frames(model.mixtures.scorer, values)[:, senones[1:-1]]
    trellis = teaching.forward_backward(
        matrix[0, 1:-1], matrix[1:-1, 1:-1], scores, matrix[1:-1, -1]
    )

    paths, found = all_paths(graph, model, frames, least=0)
    assert found.scores[0] == pytest.approx(trellis.log_likelihood, abs=0.01)
    assert_allclose(dense(found, graph, frames)[:, 1:-1], trellis.gamma, atol=1e-3)

    # What the trainer takes from it.
    taken = np.column_stack([trellis.xi.sum(0), trellis.gamma[-1]])
    counts = np.zeros(model.transitions.shape)
    for state in range(1, len(senones) - 1):
        for target, choice, _ in ways_out(graph, model, senones, state, 0):
            counts[senones[state], choice] += taken[state - 1, target - 1]
    aligned, visits = (
        SoftAlignment(paths, model, occupancies=found, senones=senones),
        counts.sum(1),
    )
    own, seen = aligned.by_class(senones, len(counts)), visits > 0.5
    assert_allclose(np.bincount(own.senones, own.weights, len(counts)), visits, atol=0.01)
    transitions = estimate_transitions(aligned.transition_counts(), 0)
    assert_allclose(np.exp(transitions[seen]), counts[seen] / visits[seen, None], atol=1e-3)


@pytest.mark.parametrize("beam", [0.01, 5, np.inf])
def test_any_beam_gives_viterbis_paths_and_whole_frames_on_any_threads(beam):
    problem = Problem(1)
    sentences = [problem.random.choice([*"abc"], 8).tolist() for _ in range(140)]
    graph, model, frames = setting(problem, sentences, random_frames(problem, 100))
    results = []
    for jobs in 1, 2:
        with senone.using_jobs(jobs):
            results.append(all_paths(graph, model, frames, beam=beam, least=1e-6))
    (paths, found), (_, again) = results
    assert (found.entries == again.entries).all() and (found.choices == again.choices).all()
    assert (paths.steps == best_paths(graph, model, frames, beam=beam).steps).all()
    assert_allclose(np.bincount(found.entries["row"], found.entries["weight"]), [1] * 14_000, 1e-3)
    assert found.choices.sum() == pytest.approx(14_000, 1e-4)
    assert (found.scores > paths.scores - 1e-2).all()


def test_no_utterances_give_no_occupancies():
    problem = Problem(0)
    task = setting(problem, [["a"] * 30], random_frames(problem, 3))
    for utterances in None, np.zeros(0, int):
        paths, found = all_paths(*task, utterances)
        assert len(paths.utterances) == len(found.entries) == len(found.scores) == 0
