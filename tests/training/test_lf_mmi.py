from itertools import product

import numpy as np
import pytest

from senone.runtime.bfloat16 import narrowed, widened
from senone.training.nnet import lf_mmi, losses
from senone.training.nnet.lf_mmi import DenominatorGraph
from senone.training.nnet.losses import losses_to_gradient

SENONES, FRAMES = 4, 5


def problem(seed):
    random = np.random.default_rng(seed)
    labels = np.repeat(random.choice(SENONES, 12), 3)
    allowed = random.integers(SENONES, size=(FRAMES, 2, 2), dtype=np.int32)
    allowed[2, 1, 0] = allowed[3, 0, 1] = -1
    return (
        DenominatorGraph.of(labels, 1, SENONES),
        widened(narrowed(random.normal(size=(FRAMES, 2, SENONES)))).astype(float),
        allowed,
    )


def loss_over_every_path(bigram, scores, allowed):
    """Each run of labelled frames is a sequence."""
    steps = np.tile(lf_mmi._LEAK * bigram.priors.astype(float), (SENONES, 1))
    sources = np.arange(SENONES).repeat(np.diff(bigram.offsets))
    steps[sources, bigram.followers] += bigram.probabilities
    loss = 0
    for chunk in range(scores.shape[1]):
        labelled = np.flatnonzero(allowed[:, chunk, 0] >= 0)
        for times in np.split(labelled, np.flatnonzero(np.diff(labelled) > 1) + 1):
            paths = np.array([*product(range(SENONES), repeat=len(times))])
            priors = bigram.priors[paths[:, 0]] * steps[paths[:, :-1], paths[:, 1:]].prod(1)
            weights = priors * np.exp(scores[times, chunk, paths].sum(1))
            is_right = (paths[:, :, None] == allowed[times, chunk]).any(2).all(1)
            loss -= np.log(weights[is_right].sum() / weights.sum())
    return loss


def cross_entropy(logits, targets):
    """Its sum, and the gradient."""
    logs = logits - np.logaddexp.reduce(logits, axis=2, keepdims=True)
    is_target = targets[:, :, None] == np.arange(logits.shape[2])
    return -logs[is_target].sum(), (np.exp(logs) - is_target) * (targets >= 0)[:, :, None]


@pytest.mark.parametrize("seed", range(5))
def test_the_loss_is_that_of_all_paths_and_the_gradient_its_slope(seed):
    (bigram, logits, allowed), scale, count = problem(seed), 1 / (1 + seed % 2), 2 * FRAMES - 1
    scores, bits = scale * (logits - np.log(bigram.priors)), narrowed(logits)
    _, loss = losses_to_gradient(bits, allowed, bigram, scale)
    smoothing = losses._SMOOTHING * cross_entropy(logits, allowed[:, :, 0])[1]
    gradient = count * widened(bits) - smoothing
    assert count * loss == pytest.approx(loss_over_every_path(bigram, scores, allowed), abs=0.02)
    for place in np.ndindex(scores.shape):
        step = np.zeros_like(scores)
        step[place] = 1e-4
        up, down = (loss_over_every_path(bigram, scores + x, allowed) for x in (step, -step))
        assert gradient[place] == pytest.approx((up - down) / 2e-4, abs=0.02)


@pytest.mark.parametrize("senones", [1, 31, 32, 100])
def test_the_cross_entropy_follows_its_definition_for_logits_of_any_size(senones):
    random = np.random.default_rng(senones)
    bits = narrowed(random.normal(size=(6, 3, senones)) * [[1], [8], [300]] - 50)
    targets = random.integers(-1, senones, (6, 3), np.int32)
    entropy, slopes = cross_entropy(widened(bits).astype(float), targets)
    bigram, count = DenominatorGraph.of(targets.ravel(), 1, senones), (targets >= 0).sum()
    assert losses_to_gradient(bits, targets[:, :, None].copy(), bigram) == pytest.approx(
        (entropy / count, 0), abs=1e-3
    )
    np.testing.assert_allclose(count * widened(bits), slopes, rtol=0.005, atol=1e-5)


def test_the_bigram_counts_labelled_frames_a_step_apart():
    bigram = DenominatorGraph.of(np.array([0, 1, 0, 1, 0, 1, 2, -100, 2, 0]), 2, 3)
    assert bigram.offsets.tolist() == [0, 1, 2, 2] and bigram.followers.tolist() == [0, 1]
    np.testing.assert_allclose(bigram.priors, np.array([5, 4, 3]) / 12)
