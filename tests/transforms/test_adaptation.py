from dataclasses import replace

import numpy as np
import pytest
from acoustic.reference import draw, random_mixtures
from numpy.testing import assert_allclose

from senone.acoustic import Mixtures, Statistics, accumulate
from senone.features import Frames
from senone.scorers.adaptation import SpeakerAdaptation
from senone.scorers.rounds import adapted_in_rounds
from senone.transforms import RegressionTree, map_adapt, mllr

SPEECH = np.arange(260) >= 20
GROUPS = np.maximum(np.arange(260) - 20, -1) // 60


@pytest.fixture
def mixtures():
    """Twenty pauses, then four groups of speech that lie in two pairs."""
    mixtures = random_mixtures(np.random.default_rng(0), [1] * 260, 3, spread=1)
    centres = np.array([[-12, -6, 0], [-12, 6, 0], [12, 0, -6], [12, 0, 6], [0, 0, 0]])
    return replace(mixtures, means=mixtures.means + centres[GROUPS])


def ideal(counts, means, variances):
    """The statistics of frames that have exactly these means and variances."""
    moments = np.column_stack([means, means**2 + variances, np.ones(len(means))])
    return Statistics(moments * np.reshape(counts, (-1, 1)))


def test_the_tree_finds_nested_groups_and_keeps_pauses_apart(mixtures):
    tree = RegressionTree.of(mixtures, SPEECH)
    leaves = [set(tree.leaves[group == GROUPS]) for group in (0, 1, 2, 3, -1)]
    assert all(len(own) == 1 for own in leaves)
    assert len(set(tree.leaves)) == 5
    a, b, c, d, pause = (tree.parents[own.pop()] for own in leaves)
    assert a == b != c == d
    assert pause == -1
    assert len(set(RegressionTree.of(mixtures, SPEECH, classes=2).leaves[SPEECH])) == 2


def test_mllr_recovers_each_groups_transform_also_for_unseen_gaussians(mixtures):
    random = np.random.default_rng(1)
    truths = np.eye(3, 4) + 0.05 * random.normal(size=(5, 3, 4))
    points = np.column_stack([mixtures.means, np.ones(260)])
    means = np.einsum("gij,gj->gi", truths[GROUPS], points)
    statistics = ideal(np.arange(260) % 2 * 1e5, means, mixtures.variances)
    adapted = mllr(mixtures, statistics, RegressionTree.of(mixtures, SPEECH))
    assert_allclose(adapted.means, means, atol=0.02)


def test_one_class_without_a_prior_is_weighted_least_squares():
    random = np.random.default_rng(0)
    mixtures = random_mixtures(random, [3] * 10, 4)
    frames, posteriors = draw(random, mixtures, 2000)
    statistics = accumulate(mixtures.scorer, np.abs(frames), posteriors)
    tree = RegressionTree.of(mixtures, np.ones(10, bool), classes=1)
    adapted = mllr(mixtures, statistics, tree, prior_frames=0)
    points = np.column_stack([mixtures.means, np.ones(30)])
    for i in range(4):
        roots = np.sqrt(statistics.counts / mixtures.variances[:, i])
        wanted = statistics.sums[:, i] / statistics.counts
        row = np.linalg.lstsq(points * roots[:, None], wanted * roots)[0]
        assert_allclose(adapted.means[:, i], points @ row, atol=2e-3)
    assert adapted.variances is mixtures.variances


def test_a_class_with_few_frames_follows_its_parent(mixtures):
    tree = RegressionTree.of(mixtures, SPEECH)
    means = mixtures.means + np.where(GROUPS == 1, -1, 1)[:, None]
    statistics = ideal(np.where(np.isin(GROUPS, [1, -1]), 0.01, 1000), means, mixtures.variances)
    shifts = mllr(mixtures, statistics, tree).means - mixtures.means
    assert_allclose(shifts[SPEECH], 1, atol=0.1)
    assert not shifts[~SPEECH].any()


@pytest.mark.parametrize("count", [0, 30, 300, 1000])
def test_mllr_on_little_data_does_no_harm(count):
    random = np.random.default_rng(0)
    mixtures = random_mixtures(random, [4] * 300, 40, spread=1)
    frames, posteriors = draw(random, mixtures, 4000)
    frames = frames @ (np.eye(40) + 0.05 * random.normal(size=(40, 40))).astype(np.float32)
    statistics = accumulate(mixtures.scorer, frames, posteriors.where(posteriors.rows < count))
    adapted = mllr(mixtures, statistics, RegressionTree.of(mixtures, np.arange(300) > 3))
    others = posteriors.where(posteriors.rows >= count)
    before, after = (
        accumulate(m.scorer, frames, others).log_likelihood for m in (mixtures, adapted)
    )
    assert after >= before


class Model:
    def __init__(self, mixtures, speech_senones):
        self.mixtures, self.speech_senones = mixtures, speech_senones

    def for_adaptation(self, labels):
        return labels


def test_only_a_speaker_who_differs_from_the_model_gets_mllr():
    random = np.random.default_rng(0)
    mixtures = random_mixtures(random, [4] * 100, 20, spread=1)
    values, labels = draw(random, mixtures, 12_000)
    values[6000:] += 0.3 * values[6000:, ::-1]
    frames = Frames(values, np.array([0, 6000, 12_000]), np.arange(2), np.ones(12_000, bool), 0.01)
    model = Model(mixtures, np.arange(100) > 3)
    assert [*SpeakerAdaptation(model, frames).with_mllr(labels).speaker_mixtures] == [1]


def test_no_round_is_searched_with_gaussians_that_have_learnt_from_it():
    random = np.random.default_rng(0)
    mixtures = random_mixtures(random, [4] * 100, 20, spread=1)
    values, labels = draw(random, mixtures, 12_000)
    values += 0.3 * values[:, ::-1]
    model, offsets = Model(mixtures, np.arange(100) > 3), np.arange(0, 12_001, 1000)

    def means_by_utterance(values):
        frames, means = Frames(values, offsets, np.zeros(12, int), np.ones(12_000, bool), 0.01), {}

        def search(speakers, utterances):
            assert not means.keys() & {*utterances}
            means.update(dict.fromkeys(utterances, speakers.speaker_mixtures[0].means))
            return labels.where(np.isin(labels.rows // 1000, utterances))

        last = adapted_in_rounds(SpeakerAdaptation(model, frames), labels, search)
        assert len(means) == 9
        return [means.get(n, last.speaker_mixtures[0].means) for n in range(12)]

    changed = values + (np.arange(12_000) // 1000 == 5)[:, None]
    is_same = [*map(np.array_equal, means_by_utterance(values), means_by_utterance(changed))]
    assert is_same[5]
    assert sum(is_same) == 3


@pytest.mark.parametrize("speech", [SPEECH, np.ones(260, bool), np.zeros(260, bool)])
def test_identical_gaussians_and_one_frame_give_a_finite_model(speech):
    mixtures = Mixtures.single(np.tile([0, 2.0, 2.0], (260, 1)), np.ones((260, 3)))
    statistics = ideal(np.arange(260) == 30, mixtures.means + 1, 0)
    adapted = mllr(mixtures, statistics, RegressionTree.of(mixtures, speech), 0, 0)
    assert_allclose(adapted.means[30], [1, 3, 3], atol=0.01)
    assert np.isfinite(adapted.scorer.table).all()


def test_map_is_estimation_with_frames_of_the_prior_added():
    mixtures = Mixtures(
        np.array([0, 2]), np.full(2, 0.5), np.array([[1.0], [9]]), np.full((2, 1), 4.0)
    )
    frames, prior = np.array([4.0, 5, 6]), np.array([-1.0, 3])
    statistics = Statistics(np.array([[frames.sum(), frames @ frames, 3], [0, 0, 0]]))
    pooled = np.concatenate([frames, prior])
    adapted = map_adapt(mixtures, statistics, 2, weights=True)
    assert_allclose(adapted.means[:, 0], [pooled.mean(), 9])
    assert_allclose(adapted.weights, [5 / 7, 2 / 7])

    only_means = map_adapt(mixtures, statistics, 0)
    assert_allclose(only_means.means[:, 0], [5, 9], rtol=1e-5)
    assert only_means.variances is mixtures.variances
    assert only_means.weights is mixtures.weights
