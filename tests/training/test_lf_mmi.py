from itertools import product

import numpy as np
import pytest

from senone.training.nnet import lf_mmi
from senone.training.nnet.lf_mmi import DenominatorGraph

SENONES, FRAMES = 4, 5


def problem(seed):
    random = np.random.default_rng(seed)
    labels = np.repeat(random.choice(SENONES, 12), 3)
    allowed = random.integers(SENONES, size=(FRAMES, 2, 2), dtype=np.int32)
    allowed[2, 1, 0] = allowed[3, 0, 1] = -1
    return (
        DenominatorGraph.of(labels, 1, SENONES),
        random.normal(size=(FRAMES, 2, SENONES)),
        allowed,
    )


def loss_over_every_path(bigram, scores, allowed):
    steps = np.tile(lf_mmi._LEAK * bigram.priors.astype(float), (SENONES, 1))
    sources = np.arange(SENONES).repeat(np.diff(bigram.offsets))
    steps[sources, bigram.followers] += bigram.probabilities
    paths, times = np.array([*product(range(SENONES), repeat=FRAMES)]), np.arange(FRAMES)
    priors, loss = bigram.priors[paths[:, 0]] * steps[paths[:, :-1], paths[:, 1:]].prod(1), 0
    for own, right in zip(scores.swapaxes(0, 1), allowed.swapaxes(0, 1), strict=True):
        is_blank = right[:, 0] < 0
        weights = priors * np.exp((own[times, paths] * ~is_blank).sum(1))
        is_right = ((paths[:, :, None] == right).any(2) | is_blank).all(1)
        loss -= np.log(weights[is_right].sum() / weights.sum())
    return loss


@pytest.mark.parametrize("seed", range(5))
def test_the_loss_is_that_of_all_paths_and_the_gradient_its_slope(seed):
    bigram, scores, allowed = problem(seed)
    loss, gradient = bigram.loss_and_gradient(np.exp(scores).astype(np.float32), allowed)
    assert loss == pytest.approx(loss_over_every_path(bigram, scores, allowed), abs=0.02)
    for place in np.ndindex(scores.shape):
        step = np.zeros_like(scores)
        step[place] = 1e-4
        up, down = (loss_over_every_path(bigram, scores + x, allowed) for x in (step, -step))
        assert gradient[place] == pytest.approx((up - down) / 2e-4, abs=0.02)


def test_the_bigram_counts_labelled_frames_a_step_apart():
    bigram = DenominatorGraph.of(np.array([0, 1, 0, 1, 0, 1, 2, -100, 2, 0]), 2, 3)
    assert bigram.offsets.tolist() == [0, 1, 2, 2] and bigram.followers.tolist() == [0, 1]
    np.testing.assert_allclose(bigram.priors, np.array([5, 4, 3]) / 12)
