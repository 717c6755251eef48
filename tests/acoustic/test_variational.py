import numpy as np
import pytest
from acoustic.reference import draw, random_mixtures
from numpy.testing import assert_allclose
from scipy import stats

from senone.acoustic import Mixtures, Posteriors, accumulate, class_moments
from senone.acoustic.estimation import Smoothing, reestimate, single_gaussians
from senone.acoustic.pruning import pruned
from senone.acoustic.variational import Prior, VariationalPosterior

TYINGS = [None, np.array([0, 1, 2]), np.array([0, 0, 2])]


def too_many(random, frames, posteriors, size):
    mixtures = single_gaussians(class_moments(frames, posteriors))
    while mixtures.sizes.min() < size:
        mixtures = mixtures.split(np.full(len(mixtures.sizes), size), random)
        for _ in range(3):
            mixtures = reestimate(mixtures, accumulate(mixtures.scorer, frames, posteriors))
        if mixtures.sizes.max() == size:
            break
    return mixtures


def learn(mixtures, frames, posteriors, classes=None, passes=12):
    prior, bounds = None, []
    for _ in range(passes):
        statistics = accumulate(mixtures.scorer, frames, posteriors)
        prior = prior or Prior.of(mixtures, statistics, Smoothing(classes=classes))
        whole = VariationalPosterior.of(prior, mixtures, statistics)
        beliefs = pruned(
            whole, lambda own, some: accumulate(own.scorer, frames, posteriors.of_senones(some))
        )
        bounds += [whole.bound, beliefs.bound]
        mixtures = beliefs.expected
    return beliefs, np.array(bounds)


def test_the_bound_of_one_gaussian_is_the_product_of_its_predictions():
    frames = np.random.default_rng(0).normal(2, 3, (20, 2)).astype(np.float32)
    mean, variance = np.array([1.0, -1]), np.array([2.0, 5])
    prior = Prior(mean[None], variance, 4.0, np.zeros(2), None)
    any_start = Mixtures.single(np.ones((1, 2)), np.full((1, 2), 7.0))
    posteriors = Posteriors.of(np.arange(20), np.zeros(20, int), 1)
    statistics = accumulate(any_start.scorer, frames, posteriors)
    beliefs = VariationalPosterior.of(prior, any_start, statistics)

    total, count, shape, rate = 0, 1, 2, 2 * variance
    for x in frames:
        total += stats.t.logpdf(x, 2 * shape, mean, np.sqrt(rate / shape * (1 + 1 / count))).sum()
        rate = rate + count * (x - mean) ** 2 / (2 * (count + 1))
        mean, count, shape = (count * mean + x) / (count + 1), count + 1, shape + 0.5
    assert beliefs.bound == pytest.approx(total, abs=1e-3)
    assert_allclose(beliefs.predictive.means[0], mean, 1e-5)

    # The E step's Gaussian against draws from the posterior.
    random = np.random.default_rng(1)
    precisions = random.gamma(shape, 1 / rate, (400_000, 2))
    means = random.normal(mean, (count * precisions) ** -0.5)
    drawn = stats.norm.logpdf(frames[0], means, precisions**-0.5).sum(1).mean()
    first = accumulate(beliefs.expected.scorer, frames, posteriors.where(np.arange(20) == 0))
    assert first.log_likelihood == pytest.approx(drawn, abs=3e-3)


@pytest.mark.parametrize("classes", TYINGS)
@pytest.mark.parametrize("seed", range(3))
def test_the_bound_never_falls_while_gaussians_are_pruned(seed, classes):
    random = np.random.default_rng(seed)
    frames, posteriors = draw(random, random_mixtures(random, [3, 1, 2], 6), 1200)
    start = too_many(random, frames, posteriors, 16)
    beliefs, bounds = learn(start, frames, posteriors, classes)
    assert np.diff(bounds).min() > -0.02 and bounds[-1] > bounds[0] + 10
    assert len(beliefs.senones) < len(start.weights)
    if classes is not None:
        assert len(np.unique(beliefs.predictive.variances, axis=0)) == len(set(classes))


@pytest.mark.parametrize("seed", range(3))
def test_with_too_many_gaussians_it_finds_the_true_number_and_suits_unseen_frames(seed):
    random = np.random.default_rng(seed)
    truth = random_mixtures(random, [3, 1, 2], 12)
    (frames, posteriors), unseen = draw(random, truth, 900), draw(random, truth, 5000)
    likeliest = start = too_many(random, frames, posteriors, 16)
    for _ in range(25):
        statistics = accumulate(likeliest.scorer, frames, posteriors)
        likeliest = reestimate(likeliest, statistics, Smoothing(prior_frames=0))
    bayesian = learn(start, frames, posteriors)[0].predictive
    ours, theirs = (accumulate(m.scorer, *unseen).log_likelihood for m in (bayesian, likeliest))
    assert ours > theirs + 5000 * 0.5
    assert bayesian.sizes.tolist() == [3, 1, 2]
    assert_allclose(bayesian.total_by_senone(bayesian.weights), 1)


def test_a_senone_without_frames_keeps_its_place():
    random = np.random.default_rng(0)
    mixtures = random_mixtures(random, [2, 1, 2], 3)
    frames, posteriors = draw(random, mixtures, 500)
    beliefs = learn(mixtures, frames, posteriors.where(posteriors.senones != 1), passes=2)[0]
    assert_allclose(beliefs.predictive.means[beliefs.senones == 1], mixtures.means[2:3])
