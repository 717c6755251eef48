import numpy as np
import pytest
from acoustic.reference import draw, expectation, random_mixtures, soft_posteriors
from numpy.testing import assert_allclose

from senone.acoustic import accumulate, class_moments
from senone.acoustic.estimation import reestimate, single_gaussians
from senone.transforms import mllt


def test_the_objective_is_that_of_full_covariances():
    random = np.random.default_rng(0)
    mixtures = random_mixtures(random, [3, 2, 5, 1], 4)
    frames = (random.normal(size=(9000, 4)) @ random.normal(size=(4, 4))).astype(np.float32)
    posteriors = soft_posteriors(random, len(frames), 4, 12_000)
    shares, _ = expectation(mixtures, frames, posteriors)

    def objective(matrix):
        errors = (frames[posteriors.rows, None] - mixtures.means) @ matrix.T
        distances = (errors**2 / mixtures.variances).sum(2)
        return np.linalg.slogdet(matrix)[1] - (shares * distances).sum() / shares.sum() / 2

    result = mllt(mixtures, frames, posteriors)
    assert (np.diff(result.objectives) > 0).all()
    assert result.objectives[0] == pytest.approx(objective(np.eye(4)), 3e-3)
    assert result.objectives[-1] == pytest.approx(objective(result.matrix), 3e-3)


def test_a_shared_correlation_is_undone():
    random = np.random.default_rng(0)
    sources, posteriors = draw(random, random_mixtures(random, [1] * 20, 5), 30_000)
    mixing = np.eye(5) + 0.2 * random.normal(size=(5, 5))
    frames = (sources @ mixing.T + 30).astype(np.float32)
    for _ in range(6):
        matrix = mllt(
            single_gaussians(class_moments(frames, posteriors)), frames, posteriors
        ).matrix
        frames, mixing = (frames @ matrix.T).astype(np.float32), matrix @ mixing
    assert_allclose(mixing / mixing.diagonal()[:, None], np.eye(5), atol=0.04)


@pytest.mark.parametrize("count", [0, 1, 3, 5000])
def test_constant_and_repeated_features_and_few_frames_give_a_tame_matrix(count):
    random = np.random.default_rng(0)
    mixtures = random_mixtures(random, [2] * 5, 5)
    frames, posteriors = draw(random, mixtures, 5000)
    frames[:, 0], frames[:, 1] = 3.7, frames[:, 2]
    mixtures = reestimate(mixtures, accumulate(mixtures.scorer, frames, posteriors))
    result = mllt(mixtures, frames, posteriors.where(posteriors.rows < count))
    assert np.linalg.cond(result.matrix) < (1000 if count > 3 else 5)
    assert (np.diff(result.objectives) > 0).all()
