import numpy as np
import pytest
from acoustic.reference import draw, expectation, random_mixtures, soft_posteriors, terms
from numpy.testing import assert_allclose

from senone.acoustic import Posteriors, accumulate, class_moments, expected_parameters
from senone.runtime.bfloat16 import narrowed, widened
from senone.runtime.parallel import using_jobs


@pytest.fixture(params=[(1, 7), (5, 400), (16, 0), (16, 203), (40, 300)], ids=str)
def problem(request):
    (dimensions, entries), random = request.param, np.random.default_rng(0)
    mixtures = random_mixtures(random, [3, 2, 1, 4, 9], dimensions, spread=0.5)
    frames = random.normal(size=(150, dimensions)).astype(np.float32)
    return mixtures, frames, soft_posteriors(random, 150, 5, entries)


def test_posteriors_group_entries_by_senone_in_their_order():
    senones, weights = np.array([300, 0, 300, 2]), np.array([0.5, 1, 0.25, 0.125])
    posteriors = Posteriors.of(np.array([7, 8, 6, 9]), senones, 302, weights)
    assert posteriors.senones.tolist() == [0, 2, 300, 300]
    assert posteriors.rows.tolist() == [8, 9, 7, 6]
    assert posteriors.weights.tolist() == [1, 0.125, 0.5, 0.25]
    some = posteriors.where(posteriors.rows % 2 == 1)
    assert (some.senones.tolist(), some.rows.tolist()) == ([2, 300], [9, 7])
    assert len(some.offsets) == 303


def test_accumulate_equals_a_plain_e_step(problem):
    mixtures, frames, posteriors = problem
    shares, log_likelihood = expectation(*problem)
    statistics = accumulate(mixtures.scorer, frames, posteriors)
    assert_allclose(statistics.moments, shares.T @ terms(frames[posteriors.rows]), atol=2e-3)
    assert statistics.log_likelihood == pytest.approx(log_likelihood, 1e-5)
    parts = [statistics.sums, statistics.squares, statistics.counts]
    assert np.array_equal(np.column_stack(parts), statistics.moments)


def test_other_features_can_be_summed_with_the_same_shares(problem):
    mixtures, frames, posteriors = problem
    other = np.random.default_rng(1).normal(size=(len(frames), 19)).astype(np.float32)
    expected = expectation(*problem)[0].T @ terms(other[posteriors.rows])
    statistics = accumulate(mixtures.scorer, frames, posteriors, other)
    assert_allclose(statistics.moments, expected, atol=2e-3)


def test_statistics_of_two_parts_add_up(problem):
    mixtures, frames, posteriors = problem
    early = posteriors.rows < 50
    whole, first, second = (
        accumulate(mixtures.scorer, frames, part)
        for part in (posteriors, posteriors.where(early), posteriors.where(~early))
    )
    assert_allclose((first + second).moments, whole.moments, atol=1e-4)
    assert (first + second).log_likelihood == pytest.approx(whole.log_likelihood)


def test_class_moments_are_weighted_sums(problem):
    _, frames, posteriors = problem
    weights = (posteriors.senones == np.arange(5)[:, None]) * posteriors.weights
    expected = weights @ terms(frames[posteriors.rows])
    assert_allclose(class_moments(frames, posteriors), expected, atol=1e-4)


def test_expected_parameters_equal_their_definition(problem):
    mixtures, frames, posteriors = problem
    shares, _ = expectation(*problem)
    scaled_means, precisions = expected_parameters(mixtures.scorer, frames, posteriors)
    assert_allclose(scaled_means, shares @ (mixtures.means / mixtures.variances), atol=1e-4)
    assert_allclose(precisions, shares @ (1 / mixtures.variances), atol=1e-4)


def test_the_number_of_threads_changes_nothing():
    random = np.random.default_rng(0)
    mixtures = random_mixtures(random, [3] * 20, 4)
    frames, posteriors = draw(random, mixtures, 200_000)
    with using_jobs(1):
        serial = accumulate(mixtures.scorer, frames, posteriors)
    with using_jobs(3):
        parallel = accumulate(mixtures.scorer, frames, posteriors)
    assert np.array_equal(serial.moments, parallel.moments)
    assert serial.log_likelihood == parallel.log_likelihood
    assert_allclose(mixtures.total_by_senone(serial.counts), np.diff(posteriors.offsets), 1e-6)


def test_frames_in_16_bits_count_as_the_numbers_that_they_stand_for(problem):
    mixtures, frames, posteriors = problem
    short = narrowed(frames)
    exact, own = (accumulate(mixtures.scorer, each, posteriors) for each in (widened(short), short))
    assert np.array_equal(exact.moments, own.moments)


def test_16_bits_keep_a_number_of_any_size_to_a_part_in_256():
    random = np.random.default_rng(0)
    values = (random.normal(size=10_000) * 10.0 ** random.integers(-30, 30, 10_000)).astype("f4")
    errors = widened(narrowed(values)) / values - 1
    assert abs(errors).max() <= 1 / 256 and abs(errors.mean()) < 1e-4
