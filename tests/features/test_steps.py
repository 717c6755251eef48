"""The steps against plain versions that take one utterance at a time."""

import json
import tracemalloc

import numpy as np
import pytest

from senone.features import (
    Branches,
    Deltas,
    Frames,
    FrontEnd,
    Mfcc,
    Normalise,
    Plp,
    Project,
    Select,
    Stack,
    Streams,
)
from senone.runtime.arrays import offsets_of
from senone.runtime.errors import SenoneError
from senone.runtime.parallel import using_jobs
from senone.runtime.settings import from_data, to_data

RANDOM = np.random.default_rng(0)
LENGTHS = [1, 2, 2045, 0, 3, 7, 4500, 9, 300, 0]


def make_frames(lengths=LENGTHS, speakers=None):
    random = np.random.default_rng(1)
    values = random.normal(3, 2, (sum(lengths), 13)).astype(np.float32)
    speakers = np.arange(len(lengths)) % 3 * 7 if speakers is None else np.array(speakers)
    return Frames(values, offsets_of(lengths), speakers, random.random(len(values)) < 0.6, 0.01)


def run(frames, *steps):
    return FrontEnd(steps=steps).apply(frames).values


def each_utterance(function, frames):
    return np.concatenate([function(frames[n]) for n in np.flatnonzero(frames.lengths)])


def shifted(values, by):
    return values[np.clip(np.arange(len(values)) + by, 0, len(values) - 1)]


@pytest.mark.parametrize(("order", "window"), [(0, 2), (1, 1), (2, 2), (3, 4)])
def test_deltas_are_regression_slopes(order, window):
    def expected(values):
        lags, parts = range(-window, window + 1), [values]
        for _ in range(order):
            parts.append(sum(k * shifted(parts[-1], k) for k in lags) / sum(k * k for k in lags))
        return np.hstack(parts)

    frames = make_frames()
    ours = run(frames, Deltas(order, window))
    np.testing.assert_allclose(ours, each_utterance(expected, frames), atol=1e-5)


@pytest.mark.parametrize(("left", "right"), [(0, 0), (4, 4), (0, 3), (5, 1)])
def test_stack_repeats_edge_frames(left, right):
    def expected(values):
        return np.hstack([shifted(values, by) for by in range(-left, right + 1)])

    frames = make_frames()
    assert np.array_equal(run(frames, Stack(left, right)), each_utterance(expected, frames))


@pytest.mark.parametrize("variance", [False, True])
@pytest.mark.parametrize("by", ["speaker", "utterance", "corpus"])
def test_normalise_uses_the_speech_of_each_group(by, variance):
    frames = make_frames([50, 3000, 40, 2500, 60])
    groups = {"speaker": frames.speakers, "utterance": np.arange(5), "corpus": np.zeros(5)}[by]
    ours, groups = run(frames, Normalise(by, variance)), groups.repeat(frames.lengths)
    for group in np.unique(groups):
        speech = frames.values[(groups == group) & frames.speech].astype(float)
        expected = (frames.values[groups == group] - speech.mean(0)) / speech.std(0) ** variance
        np.testing.assert_allclose(ours[groups == group], expected, atol=1e-5)


def test_normalise_copes_with_no_speech_and_a_constant():
    frames = make_frames([30])
    frames.speech[:], frames.values[:, 0] = False, 5
    ours = run(frames, Normalise(variance=True))
    np.testing.assert_allclose(ours.mean(axis=0), 0, atol=1e-5)
    np.testing.assert_allclose(ours.std(axis=0), [0] + [1] * 12, atol=1e-5)


def test_corpus_statistics_are_those_of_training():
    training, other = make_frames(), make_frames([20])
    front_end = FrontEnd(steps=(Deltas(1), Normalise("corpus"))).fitted(training)
    mean = run(training, Deltas(1))[training.speech].mean(axis=0, dtype=float)
    np.testing.assert_allclose(
        front_end.apply(other).values, run(other, Deltas(1)) - mean, atol=1e-5
    )


def test_a_speaker_with_little_speech_leans_on_training():
    training, frames = make_frames(), make_frames([25, 100], [0, 1])
    frames.speech[:] = True
    frames.values[:] += 10
    ours = FrontEnd(steps=(Normalise(),)).fitted(training).apply(frames)
    mean = 0.25 * frames[0].mean(0) + 0.75 * training.values[training.speech].mean(0)
    np.testing.assert_allclose(ours[0], frames[0] - mean, atol=1e-4)
    np.testing.assert_allclose(ours[1].mean(0), 0, atol=1e-4)
    # Where the analysis keeps the gain, the training mean would let it through.
    exact = FrontEnd(Mfcc(noise_floor=None), (Normalise(),)).fitted(training).apply(frames)
    np.testing.assert_allclose(exact[0].mean(0), 0, atol=1e-4)


def test_a_chain_equals_its_steps_one_by_one():
    frames, matrix, offset = make_frames(), RANDOM.normal(size=(5, 78)), np.arange(5)
    stacked = each_utterance(
        lambda values: np.hstack([shifted(values, by) for by in (-1, 0, 1)]),
        frames.with_values(run(frames, Normalise(), Deltas(1))),
    )
    ours = run(frames, Normalise(), Deltas(1), Stack(1, 1), Project(matrix, offset))
    np.testing.assert_allclose(ours, stacked @ matrix.T + offset, atol=1e-4)


def test_branches_lie_side_by_side_and_are_fitted():
    frames, other = make_frames(), make_frames([9])
    branches = Branches(((Select(0, 2), Normalise("corpus")), (Select(10), Stack(0, 0)), ()))
    front_end = FrontEnd(steps=(branches,)).fitted(frames)
    mean = frames.values[frames.speech, :2].mean(axis=0)
    expected = np.hstack([other.values[:, :2] - mean, other.values[:, 10:], other.values])
    assert front_end.dimensions == 18
    np.testing.assert_allclose(front_end.apply(other).values, expected, atol=1e-4)


@pytest.mark.parametrize("rows", [[], [0], [0, 5, 5, 2047, 2048, 6866], range(0, 6867, 3)])
def test_sample_gives_rows_of_the_whole(rows):
    frames, front_end = make_frames(), FrontEnd(steps=(Normalise(), Deltas(), Stack(2, 2)))
    rows = np.array(rows, int)
    assert np.array_equal(front_end.sample(frames, rows), front_end.apply(frames).values[rows])


def test_the_number_of_threads_changes_nothing():
    with using_jobs(1):
        one = run(make_frames(), Normalise(variance=True), Deltas())
    with using_jobs(3):
        assert np.array_equal(run(make_frames(), Normalise(variance=True), Deltas()), one)


def test_wide_vectors_are_never_held_for_the_whole_corpus():
    frames, steps = make_frames([500] * 400), (Normalise(), Stack(), Project(np.ones((2, 117))))
    run(make_frames(), *steps)
    tracemalloc.start()
    with using_jobs(2):
        run(frames, *steps)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200_000 * 117 * 4 / 10


def test_a_front_end_survives_saving():
    steps = (
        Normalise(),
        Branches(((Deltas(),), (Stack(1, 0),))),
        Project(np.eye(4, 65), np.ones(4)),
    )
    frames, arrays = make_frames(), {}
    saved = FrontEnd(Streams((Mfcc(cepstra=6), Plp(cepstra=7))), steps, 8000).fitted(frames)
    loaded = from_data(FrontEnd, json.loads(json.dumps(to_data(saved, arrays))), arrays)
    assert (loaded.analysis, loaded.rate) == (saved.analysis, 8000)
    assert np.array_equal(loaded.apply(frames).values, saved.apply(frames).values)


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ({"type": "deltas", "order": 4}, "order must be from 0 to 3"),
        ({"type": "stack", "left": -1}, "left"),
        ({"type": "select", "stop": 14}, "cannot select"),
        ({"type": "project", "matrix": [[1, 2]]}, "takes 2 dimensions, not 13"),
        ({"type": "project", "matrix": [1] * 13}, "rows and columns"),
        ({"type": "project", "matrix": [[float("inf")] * 13]}, "finite"),
        ({"type": "project", "matrix": [[1] * 13], "offset": [1, 2]}, "offset"),
        ({"type": "normalise", "training": {"mean": [0], "variance": [1]}}, "1 dimensions"),
        ({"type": "normalise", "training": {"mean": [0], "variance": [-1]}}, "negative"),
        ({"type": "branches", "chains": [[{"type": "stack"}] * 3]}, "number of dimensions"),
    ],
)
def test_refuses_steps_that_do_not_fit(step, message):
    with pytest.raises(SenoneError, match=message):
        from_data(FrontEnd, {"steps": [step]})
