import numpy as np
import pytest
from numpy.testing import assert_allclose

from senone.transforms.rows import update_rows
from senone.transforms.scatter import weighted_scatters


@pytest.mark.parametrize(
    ("rows", "size", "count"), [(0, 3, 2), (1, 1, 1), (65, 41, 40), (130, 64, 7), (9000, 9, 5)]
)
def test_weighted_scatters_equal_einsum(rows, size, count):
    random = np.random.default_rng(0)
    points, weights = random.normal(size=(rows, size)), random.uniform(size=(rows, count))
    expected = np.einsum("ti,tj,tk->ijk", weights, points, points)
    assert_allclose(weighted_scatters(points, weights), expected, atol=1e-5 * rows)


@pytest.mark.parametrize("bias", [0, 1])
@pytest.mark.parametrize("seed", range(4))
def test_row_updates_climb_to_a_stationary_point(seed, bias):
    random = np.random.default_rng(seed)
    roots = random.normal(size=(5, 5 + bias, 20))
    scatters, targets = roots @ roots.mT / 20, bias * random.normal(size=(5, 5 + bias))

    def objective(matrix):
        quadratic = np.einsum("ij,ijk,ik", matrix, scatters, matrix)
        return np.linalg.slogdet(matrix[:, :5])[1] + (matrix * targets).sum() - quadratic / 2

    start = random.normal(size=targets.shape)
    result = update_rows(scatters, targets, start, 1000)
    assert (np.diff(result.objectives) > 0).all()
    for sweeps in range(3):
        reached = update_rows(scatters, targets, start, sweeps).matrix
        assert result.objectives[sweeps] == pytest.approx(objective(reached))
    gradient = targets - np.einsum("ijk,ik->ij", scatters, result.matrix)
    gradient[:, :5] += np.linalg.inv(result.matrix[:, :5]).T
    assert np.abs(gradient).max() < 0.01
