import numpy as np
from acoustic.reference import random_mixtures
from numpy.testing import assert_allclose

from senone.acoustic.merging import allowed_changes, merged_frames


def test_only_frames_that_are_alike_and_allowed_become_their_mean():
    random = np.random.default_rng(0)
    mixtures = random_mixtures(random, [2] * 30, 8)
    frames = mixtures.means[::10].repeat([1, 3, 6, 2, 2, 1], 0) + random.normal(0, 1e-3, (15, 8))
    changes = np.where(np.arange(15) == 12, 0, 0.1)
    means, durations = merged_frames(mixtures, frames.astype(np.float32), 0.01, changes)
    assert durations.tolist() == [1, 3, 4, 2, 2, 1, 1, 1]
    runs = np.split(frames, durations.cumsum()[:-1])
    assert_allclose(means, [run.mean(0) for run in runs], atol=1e-5)


def test_speech_and_its_margins_keep_their_frames():
    probability = np.zeros(40)
    probability[[1, 20]] = 1
    kept = np.flatnonzero(allowed_changes(probability, 0.01, 0) == 0)
    assert kept.tolist() == [*range(7), *range(15, 26)]
    assert allowed_changes(probability[:0], 0.01, 0).shape == (0,)
