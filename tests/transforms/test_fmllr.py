import numpy as np
import pytest
from acoustic.reference import draw, expectation, random_mixtures, soft_posteriors
from numpy.testing import assert_allclose

from senone.acoustic import accumulate
from senone.acoustic.estimation import reestimate
from senone.features.frames import Frames
from senone.runtime.parallel import using_jobs
from senone.transforms import (
    FmllrStatistics,
    adapt_speakers,
    apply_speaker_transforms,
    estimate_fmllr,
    model_frame,
)


def distortion(random, size, strength=0.2):
    return np.eye(size, size + 1) + strength * random.normal(size=(size, size + 1))


def distorted(values, transform):
    """The frames that `transform` turns into `values`."""
    inverse = np.linalg.inv(transform[:, :-1])
    return ((values - transform[:, -1]) @ inverse.T).astype(np.float32)


def corpus(values, lengths, speakers):
    return Frames(
        values, np.cumsum([0, *lengths]), np.array(speakers), np.ones(len(values), bool), 0.01
    )


def test_statistics_equal_their_definition_and_add_up():
    random = np.random.default_rng(0)
    mixtures = random_mixtures(random, [3, 2, 6, 1], 5)
    frames, original = random.normal(size=(2, 700, 5)).astype(np.float32)
    posteriors = soft_posteriors(random, 700, 4, 9000)
    shares, _ = expectation(mixtures, frames, posteriors)
    points = np.column_stack([original, np.ones(700)])[posteriors.rows]
    scatters = np.einsum("ti,tj,tk->ijk", shares @ (1 / mixtures.variances), points, points)
    targets = (shares @ (mixtures.means / mixtures.variances)).T @ points

    def of(part):
        return FmllrStatistics.of(mixtures.scorer, frames, part, original)

    early = posteriors.rows < 300
    for statistics in [of(posteriors), of(posteriors.where(early)) + of(posteriors.where(~early))]:
        assert statistics.count == pytest.approx(shares.sum())
        assert_allclose(statistics.scatters, scatters, atol=0.05)
        assert_allclose(statistics.targets, targets, atol=0.05)


def test_a_known_distortion_is_recovered():
    random = np.random.default_rng(0)
    mixtures, truth = random_mixtures(random, [3] * 30, 8), distortion(random, 8)
    values, posteriors = draw(random, mixtures, 30_000)
    frames = corpus(distorted(values, truth), [30_000], [0])
    adapted, transforms = None, None
    for _ in range(4):
        transforms = adapt_speakers(mixtures, frames, posteriors, adapted=adapted, start=transforms)
        adapted = apply_speaker_transforms(frames, transforms)
    assert_allclose(transforms[0], truth, atol=0.03)

    result = estimate_fmllr(FmllrStatistics.of(mixtures.scorer, frames.values, posteriors))
    assert len(result.objectives) > 2
    assert (np.diff(result.objectives) > 0).all()


def test_the_prior_is_what_the_model_itself_gives():
    random = np.random.default_rng(0)
    mixtures = random_mixtures(random, [1, 4, 2, 3], 3)
    drawn = FmllrStatistics.of(mixtures.scorer, *draw(random, mixtures, 200_000)) * (1 / 200_000)
    assert_allclose(model_frame(mixtures).scatters, drawn.scatters, atol=0.1)
    assert_allclose(model_frame(mixtures).targets, drawn.targets, atol=0.1)
    best = estimate_fmllr(model_frame(mixtures) * 1000, distortion(random, 3), iterations=100)
    assert_allclose(best.matrix, np.eye(3, 4), atol=0.01)


def test_few_frames_give_the_best_diagonal_transform():
    random = np.random.default_rng(0)
    mixtures = random_mixtures(random, [1], 4)
    values, posteriors = draw(random, mixtures, 50)
    statistics = FmllrStatistics.of(mixtures.scorer, values := 2 * values + 1, posteriors)
    scales = np.sqrt(mixtures.variances[0]) / values.std(0)
    expected = np.column_stack([np.diag(scales), mixtures.means[0] - scales * values.mean(0)])
    assert_allclose(estimate_fmllr(statistics, least_frames=51).matrix, expected, atol=0.02)


@pytest.mark.parametrize("count", [5, 50, 250, 1000])
def test_little_data_does_no_harm_to_the_speakers_other_frames(count):
    random = np.random.default_rng(0)
    mixtures = random_mixtures(random, [2] * 200, 40, spread=1)
    values, posteriors = draw(random, mixtures, 4000)
    frames = corpus(distorted(values, distortion(random, 40, 0.05)), [4000], [0])
    transforms = adapt_speakers(mixtures, frames, posteriors.where(posteriors.rows < count))
    others = posteriors.where(posteriors.rows >= count)
    before, after = (
        accumulate(mixtures.scorer, scored.values, others).log_likelihood / len(others)
        for scored in (frames, apply_speaker_transforms(frames, transforms))
    )
    assert after + np.linalg.slogdet(transforms[0, :, :-1])[1] > before - 0.01


@pytest.mark.parametrize("jobs", [1, 3])
def test_each_speaker_is_adapted_as_if_alone(jobs):
    random = np.random.default_rng(0)
    mixtures = random_mixtures(random, [2] * 10, 4)
    values, posteriors = draw(random, mixtures, 20_000)
    frames = corpus(1.2 * values, [500, 9000, 0, 400, 100, 10_000], [3, 0, 3, 3, 4, 0])
    speakers = frames.speakers.repeat(frames.lengths)
    posteriors = posteriors.where(speakers[posteriors.rows] != 4)
    with using_jobs(jobs):
        transforms = adapt_speakers(mixtures, frames, posteriors, prior_frames=30)
        adapted = apply_speaker_transforms(frames, transforms)
    assert (transforms[[1, 2, 4]] == np.eye(4, 5)).all()
    for speaker in (0, 3):
        own = posteriors.where(speakers[posteriors.rows] == speaker)
        statistics = FmllrStatistics.of(mixtures.scorer, frames.values, own)
        alone = estimate_fmllr(statistics, prior=model_frame(mixtures) * 30)
        assert np.array_equal(transforms[speaker], alone.matrix)
    points = np.column_stack([frames.values, np.ones(len(values))])
    assert_allclose(
        adapted.values, np.einsum("tij,tj->ti", transforms[speakers], points), atol=1e-5
    )


@pytest.mark.parametrize("prior_frames", [0, 100])
@pytest.mark.parametrize("count", [0, 1, 3, 3000])
@pytest.mark.parametrize("constant", [0, 3.7])
def test_constant_and_repeated_features_give_a_finite_transform(constant, count, prior_frames):
    random = np.random.default_rng(0)
    mixtures = random_mixtures(random, [2] * 5, 5)
    values, posteriors = draw(random, mixtures, 3000)
    values[:, 0], values[:, 1] = constant, values[:, 2]
    mixtures = reestimate(mixtures, accumulate(mixtures.scorer, values, posteriors))
    frames, few = corpus(values, [3000], [0]), posteriors.where(posteriors.rows < count)
    transforms = adapt_speakers(mixtures, frames, few, prior_frames=prior_frames, least_frames=2)
    assert np.abs(apply_speaker_transforms(frames, transforms).values).max() < (
        100 if prior_frames else np.inf
    )
