from dataclasses import replace

import numpy as np
import pytest
from acoustic.reference import random_mixtures
from numpy.testing import assert_allclose
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

from senone.acoustic import score_frames
from senone.acoustic.quantised import quantised_scores


def scipy_scores(mixtures, frames):
    gaussians = zip(mixtures.weights, mixtures.means, mixtures.variances, strict=True)
    joint = [np.log(w) + multivariate_normal(m, v).logpdf(frames[:, None]) for w, m, v in gaussians]
    senones = np.split(np.array(joint), mixtures.offsets[1:-1])
    return np.column_stack([logsumexp(own, axis=0) for own in senones])


@pytest.mark.parametrize(
    ("dimensions", "count"), [(1, 1), (2, 31), (13, 32), (16, 33), (40, 70), (3, 550)]
)
def test_scores_equal_scipys(dimensions, count):
    random = np.random.default_rng(0)
    mixtures = random_mixtures(random, [*range(1, 10), 37, *[1] * 9], dimensions)
    frames = random.normal(0, 2, (count, dimensions)).astype(np.float32)
    scores = score_frames(mixtures.scorer, frames)
    assert_allclose(scores, scipy_scores(mixtures, frames), rtol=1e-5, atol=1e-4)
    assert_allclose(quantised_scores(mixtures, frames), scores, rtol=1e-3, atol=0.12)


def test_quantised_scores_hold_whatever_the_units_of_the_dimensions():
    random = np.random.default_rng(0)
    plain, frames = random_mixtures(random, [3] * 20, 12), random.normal(0, 2, (50, 12))
    scales = np.logspace(-3, 3, 12)
    means, variances = (plain.means + 100) * scales, plain.variances * scales**2
    mixtures = replace(plain, means=means, variances=variances)
    scores = quantised_scores(mixtures, ((frames + 100) * scales).astype(np.float32))
    assert_allclose(scores, scipy_scores(plain, frames) - np.log(scales).sum(), 1e-3, 0.12)


def test_frames_far_from_every_gaussian_do_not_underflow():
    mixtures = random_mixtures(np.random.default_rng(0), [1, 5], 3)
    frames = np.float32([[1e4, -1e4, 0], [3e3, -3e3, 0], [300, 0, 0]])
    floored = np.maximum(scipy_scores(mixtures, frames), -1e7)
    assert_allclose(score_frames(mixtures.scorer, frames), floored, 1e-5)
    assert_allclose(quantised_scores(mixtures, frames), floored, 1e-2)
    assert (quantised_scores(mixtures, np.full((1, 3), 3e38, np.float32)) == -1e7).all()


def test_no_frames_have_no_scores():
    mixtures = random_mixtures(np.random.default_rng(0), [1, 5], 3)
    assert score_frames(mixtures.scorer, np.zeros((0, 3), np.float32)).shape == (0, 2)
    assert quantised_scores(mixtures, np.zeros((0, 3), np.float32)).shape == (0, 2)
