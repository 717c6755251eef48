import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import eigh

from senone.acoustic import Posteriors
from senone.runtime.errors import SenoneError
from senone.runtime.parallel import using_jobs
from senone.transforms import hlda, ica, lda, pca

METHODS = {
    "pca": lambda values, posteriors, dimensions: pca(values, dimensions),
    "ica": lambda values, posteriors, dimensions: ica(values, dimensions, 0),
    "lda": lda,
    "hlda": hlda,
}
each_method = pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)


def labelled(count=20_000, size=6, classes=12):
    """Correlated features far from zero, in weighted classes of which the last is empty."""
    random = np.random.default_rng(0)
    labels = random.integers(classes, size=count)
    means = random.normal(size=(classes, size)) * np.linspace(2, 0.3, size)
    values = random.normal(means[labels], random.uniform(0.5, 2, (classes, size))[labels])
    values = values @ (np.eye(size) + 0.3 * random.normal(size=(size, size))) + 50
    rows = random.permutation(count)[: count * 9 // 10 + 1]
    posteriors = Posteriors.of(rows, labels[rows], classes + 1, random.uniform(0.2, 1, len(rows)))
    return values.astype(np.float32), posteriors


def covariances(values, posteriors):
    """The classes' priors and covariances, and the total covariance."""
    points, weights, labels = values[posteriors.rows], posteriors.weights, posteriors.senones
    classes = [labels == label for label in np.unique(labels)]
    each = [np.cov(points[own].T, aweights=weights[own], bias=True) for own in classes]
    priors = np.bincount(labels, weights) / weights.sum()
    return priors, np.array(each), np.cov(points.T, aweights=weights, bias=True)


def assert_same_up_to_sign(rows, expected, atol):
    assert_allclose(rows * np.sign(np.vecdot(rows, expected))[:, None], expected, atol=atol)


def test_pca_gives_the_leading_singular_vectors():
    values, _ = labelled()
    expected = np.linalg.svd(values - values.mean(0, np.float64), full_matrices=False).Vh
    assert_same_up_to_sign(pca(values, 4).matrix, expected[:4], 1e-4)


def test_lda_solves_the_generalised_eigenproblem():
    values, posteriors = labelled()
    priors, each, total = covariances(values, posteriors)
    within = np.tensordot(priors, each, 1)
    expected = eigh(total - within, within)[1].T[::-1]
    assert_same_up_to_sign(lda(values, posteriors, 4).matrix, expected[:4], 1e-3)


def test_lda_does_not_depend_on_the_units_of_features():
    values, posteriors = labelled()
    units = np.float32([1e4, 1, 1e-4, 1, 10, 1])
    scaled = lda(values * units, posteriors, 4).matrix * units
    assert_same_up_to_sign(scaled, lda(values, posteriors, 4).matrix, 1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_ica_separates_sources_with_light_and_heavy_tails(seed):
    random, count = np.random.default_rng(seed), 20_000
    sources = [random.laplace(size=count), random.uniform(size=count), np.sin(np.arange(count))]
    sources = np.array([*sources, random.exponential(size=count)])
    mixing = random.normal(size=(6, 4))
    values = (mixing @ (sources / sources.std(1, keepdims=True))).T.astype(np.float32)
    result = ica(values, 4, seed)
    recovered = np.abs(result.matrix @ mixing)
    assert_allclose(recovered[recovered.argmax(0)], np.eye(4), atol=0.05)
    assert len(result.objectives) > 2
    assert (np.diff(result.objectives) > 0).all()


def test_hlda_keeps_a_direction_in_which_only_the_variances_differ():
    random = np.random.default_rng(0)
    labels = random.integers(4, size=20_000)
    sources = random.normal(size=(len(labels), 5))
    sources[:, 0] += 3 * (labels // 2)
    sources[:, 1] *= 1 + 3 * (labels % 2)
    sources[:, 2] += 0.1 * (labels % 2)
    mixing = random.normal(size=(5, 5))
    values = (sources @ mixing.T).astype(np.float32)
    posteriors = Posteriors.of(np.arange(len(labels)), labels, 4)

    def sources_kept(result):
        return np.abs(result.matrix @ mixing * sources.std(0)).argmax(1).tolist()

    assert sources_kept(lda(values, posteriors, 2)) == [0, 2]
    assert sources_kept(hlda(values, posteriors, 2, 50)) == [0, 1]


def test_hlda_climbs_the_likelihood_from_lda():
    values, posteriors = labelled()
    priors, each, total = covariances(values, posteriors)

    def likelihood(matrix):
        variances = np.einsum("ij,cjk,ik->ci", matrix, each, matrix)
        return (
            np.linalg.slogdet(matrix @ total @ matrix.T)[1] - priors @ np.log(variances).sum(1)
        ) / 2

    result = hlda(values, posteriors, 3, 200, smoothing=0)
    assert (np.diff(result.objectives) > 0).all()
    assert result.objectives[-1] > result.objectives[0] + 0.01
    assert result.objectives[0] == pytest.approx(
        likelihood(lda(values, posteriors, 3).matrix), 1e-3
    )
    assert result.objectives[-1] == pytest.approx(likelihood(result.matrix), 1e-3)
    within = result.matrix @ np.tensordot(priors, each, 1) @ result.matrix.T
    assert_allclose(within.diagonal(), 1, atol=1e-3)


def test_hlda_smoothed_all_the_way_is_lda():
    values, posteriors = labelled()
    smoothed = hlda(values, posteriors, 3, smoothing=1e12)
    assert_allclose(smoothed.matrix, lda(values, posteriors, 3).matrix, atol=1e-4)


@each_method
@pytest.mark.parametrize("count", [0, 1, 2, 5, 3000])
def test_constant_and_repeated_features_and_few_rows_give_tame_features(method, count):
    values, posteriors = labelled(count)
    values[:, 0], values[:, 1] = 7.3, values[:, 2]
    result = method(values, posteriors, 6)
    assert result.matrix.shape == (6, 6)
    assert np.abs(result.matrix).max() < 1000
    assert (np.diff(result.objectives) > 0).all()


@pytest.mark.parametrize("method", [lda, hlda])
def test_constant_and_repeated_features_change_nothing(method):
    values, posteriors = labelled()
    padded = np.column_stack([values, values[:, 0], np.full(len(values), 7.3, np.float32)])
    rows = method(padded, posteriors, 3).matrix
    rows[:, 0] += rows[:, 6]
    assert_same_up_to_sign(rows[:, :6], method(values, posteriors, 3).matrix, 1e-3)
    assert not rows[:, 7].any()


@each_method
def test_the_number_of_threads_changes_nothing(method):
    values, posteriors = labelled()
    with using_jobs(1):
        serial = method(values, posteriors, 3).matrix
    with using_jobs(3):
        assert np.array_equal(method(values, posteriors, 3).matrix, serial)


@each_method
def test_too_many_dimensions_are_refused(method):
    with pytest.raises(SenoneError, match="6 features to 7 dimensions"):
        method(*labelled(100), 7)
