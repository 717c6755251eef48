import numpy as np
import pytest
from acoustic.reference import draw, expectation, random_mixtures
from numpy.testing import assert_allclose

from senone.acoustic import Mixtures, Posteriors, accumulate, class_moments, score_frames
from senone.acoustic.estimation import Smoothing, estimate_transitions, reestimate, single_gaussians
from senone.acoustic.mixtures import share_gaussians


def em_step(mixtures, frames, posteriors, **smoothing):
    statistics = accumulate(mixtures.scorer, frames, posteriors)
    return reestimate(mixtures, statistics, Smoothing(**smoothing))


def test_the_m_step_gives_weighted_means_and_variances():
    random = np.random.default_rng(0)
    mixtures = random_mixtures(random, [1, 3, 2], 4, spread=1)
    frames, posteriors = draw(random, mixtures, 2000)
    shares, points = expectation(mixtures, frames, posteriors)[0].T, frames[posteriors.rows]
    new = em_step(mixtures, frames, posteriors, prior_frames=0)
    assert_allclose(new.means, [np.average(points, 0, own) for own in shares], atol=1e-4)
    variances = [np.cov(points.T, aweights=own, bias=True).diagonal() for own in shares]
    assert_allclose(new.variances, variances, atol=1e-4)
    assert_allclose(new.weights, shares.sum(1) / np.diff(posteriors.offsets)[new.senones], 1e-4)


def test_tied_variances_are_those_of_a_classs_frames_about_their_own_means():
    random = np.random.default_rng(0)
    mixtures, classes = random_mixtures(random, [1, 3, 2, 2], 4, spread=1), np.array([0, 2, 0, 2])
    frames, posteriors = draw(random, mixtures, 2000)
    posteriors = posteriors.where(posteriors.senones != 3)
    shares, points = expectation(mixtures, frames, posteriors)[0], frames[posteriors.rows]
    new = em_step(mixtures, frames, posteriors, prior_frames=0, classes=classes)
    for own in (classes[new.senones] == each for each in (0, 2)):
        squares = np.einsum("tg,tgd->d", shares[:, own], (points[:, None] - new.means[own]) ** 2)
        assert_allclose(new.variances[own] * shares[:, own].sum() / squares, 1, 1e-4)


def test_variances_of_few_frames_lean_on_the_typical_one():
    deviations = np.repeat([1, 3, 3], [20_000, 5000, 5])[:, None]
    frames = (deviations * (-1) ** np.arange(len(deviations))[:, None]).astype(np.float32)
    senones = np.repeat([0, 1, 2], [20_000, 5000, 5])
    posteriors = Posteriors.of(np.arange(len(frames)), senones, 3)
    flat = Mixtures.single(np.zeros((3, 1)), np.ones((3, 1)))
    common, wide, rare = em_step(flat, frames, posteriors).variances[:, 0]
    assert (common, wide) == pytest.approx((1, 9), rel=0.05) and 1 < rare < 7


@pytest.mark.parametrize("seed", range(3))
def test_em_never_lowers_the_likelihood(seed):
    random = np.random.default_rng(seed)
    frames, posteriors = draw(random, random_mixtures(random, [4] * 3, 5), 6000)
    mixtures, likelihoods = random_mixtures(random, [3, 1, 4], 5, spread=0.3), []
    for _ in range(15):
        statistics = accumulate(mixtures.scorer, frames, posteriors)
        mixtures = reestimate(mixtures, statistics)
        likelihoods.append(statistics.log_likelihood / len(frames))
    assert np.diff(likelihoods).min() > -1e-5
    assert likelihoods[-1] > likelihoods[0] + 1


def test_splitting_and_em_find_a_planted_mixture():
    random = np.random.default_rng(0)
    truth = Mixtures(
        np.array([0, 2]), np.array([0.3, 0.7]), np.array([[-3.0], [2]]), np.ones((2, 1))
    )
    frames, posteriors = draw(random, truth, 10_000)
    mixtures = single_gaussians(class_moments(frames, posteriors)).split(np.array([2]), random)
    for _ in range(80):
        mixtures = em_step(mixtures, frames, posteriors)
    order = mixtures.means[:, 0].argsort()
    assert_allclose(mixtures.means[order], truth.means, atol=0.06)
    assert_allclose(mixtures.variances, 1, atol=0.08)
    assert_allclose(mixtures.weights[order], truth.weights, atol=0.02)


def test_splitting_halves_the_heaviest_once_and_keeps_each_mixtures_mean():
    random = np.random.default_rng(0)
    old = random_mixtures(random, [3, 2, 1, 4], 5)
    new = old.split(np.array([4, 2, 9, 1]), random)
    assert new.sizes.tolist() == [4, 2, 2, 4]
    *light, heavy = sorted(old.weights[:3])
    assert_allclose(sorted(new.weights[:4]), sorted([*light, heavy / 2, heavy / 2]))
    assert len(np.unique(new.means, axis=0)) == 12
    assert_allclose(*(m.total_by_senone(m.weights[:, None] * m.means) for m in (old, new)))


def test_gaussians_are_shared_by_occupancy_as_far_as_frames_allow():
    sizes = share_gaussians(np.array([0, 45, 1e4, 1e5, 1e6]), 200, least_frames=20)
    assert sizes[:2].tolist() == [1, 2]
    assert (np.diff(sizes) > 0).all()
    assert 180 < sizes.sum() <= 203


def test_an_empty_senone_is_kept_and_a_starved_gaussian_goes():
    random = np.random.default_rng(0)
    mixtures = random_mixtures(random, [2, 3, 2], 3)
    frames, posteriors = draw(random, mixtures, 1000)
    mixtures.means[0] = 100
    new = em_step(mixtures, frames, posteriors.where(posteriors.senones != 1))
    assert new.sizes.tolist() == [1, 3, 2]
    assert_allclose(new.total_by_senone(new.weights), 1)
    for name in ("weights", "means", "variances"):
        assert_allclose(getattr(new, name)[1:4], getattr(mixtures, name)[2:5])


def test_an_empty_senone_moves_to_a_new_feature_space_too():
    random = np.random.default_rng(0)
    mixtures = random_mixtures(random, [2, 3], 3)
    frames, posteriors = draw(random, mixtures, 1000)
    other = random.normal(10, 1, (1000, 5)).astype(np.float32)
    first = posteriors.where(posteriors.senones == 0)
    moved = reestimate(mixtures, accumulate(mixtures.scorer, frames, first, other))
    assert_allclose(moved.means, np.full((5, 5), 10), atol=0.5)


@pytest.mark.parametrize("count", [0, 1, 2, 500])
@pytest.mark.parametrize("constant", [0, 3.7])
def test_a_constant_feature_and_few_frames_give_finite_scores(constant, count):
    random = np.random.default_rng(0)
    frames = random.normal(size=(500, 3)).astype(np.float32)
    frames[:, 0] = constant
    posteriors = Posteriors.of(np.arange(count), np.arange(count) % 2, 3)
    mixtures = single_gaussians(class_moments(frames, posteriors))
    for _ in range(3):
        mixtures = em_step(mixtures.split(np.full(3, 4), random), frames, posteriors)
    assert np.isfinite(score_frames(mixtures.scorer, frames)).all()
    assert_allclose(mixtures.total_by_senone(mixtures.weights), 1)


@pytest.mark.parametrize("constant", [3.7, -30, 1000])
def test_a_constant_feature_favours_no_senone(constant):
    frames = np.random.default_rng(0).normal(size=(2000, 3)).astype(np.float32)
    frames[:, 1] = constant
    posteriors = Posteriors.of(np.arange(2000), np.arange(2000) % 4, 4)
    scores = [
        score_frames(single_gaussians(class_moments(values, posteriors)).scorer, values)
        for values in (frames, frames[:, ::2].copy())
    ]
    assert np.ptp(scores[0] - scores[1]) < 0.1


def test_transitions_are_relative_counts_and_none_is_impossible():
    probabilities = np.exp(estimate_transitions(np.array([[300.0, 100], [50, 0], [0, 0]])))
    assert_allclose(probabilities[[0, 2]], [[0.75, 0.25], [0.5, 0.5]], atol=0.01)
    assert 1e-4 < probabilities[1, 1] < 0.1
