import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import pdist, squareform
from scipy.stats import ortho_group

from senone import SenoneError
from senone.experiments import manifolds
from senone.experiments.dimension import estimate_dimension

RNG = np.random.default_rng(0)
U = RNG.random((2000, 5))
TURNS = np.sqrt(20 + 100 * U[:, 0])
NORMAL = RNG.normal(size=(2000, 3))
# The points, their own dimension, and that of the flat space that holds them.
MANIFOLDS = {
    "helix": (np.c_[np.cos(12 * U[:, 0]), np.sin(12 * U[:, 0]), 4 * U[:, 0]], 1, 3),
    "swiss roll": (np.c_[TURNS * np.cos(TURNS), TURNS * np.sin(TURNS), 35 * U[:, 1]], 2, 3),
    "gaussian": (NORMAL, 3, 3),
    "cube": (U[:, :4], 4, 4),
}


def hidden(points):
    """Turned and moved in a space of 12 dimensions."""
    return points @ ortho_group.rvs(12, random_state=0)[: points.shape[1]] + 100


@pytest.mark.parametrize("name", MANIFOLDS)
def test_every_method_recovers_the_dimension(name):
    points, own, flat = MANIFOLDS[name]
    expected = {"correlation": own, "straight": flat, "geodesic": own, "map": own}
    assert estimate_dimension(hidden(points)).estimates == pytest.approx(expected, rel=0.07)


def test_fractals_and_a_sphere():
    digits = RNG.integers(0, 6, (3000, 25))
    cantor = (digits % 2) @ 3.0 ** -np.arange(25)
    corners = np.array([[0, 0], [1, 0], [0.5, 0.75**0.5]])
    sierpinski = 2.0 ** -np.arange(25) @ corners[digits % 3]
    for points, true in [
        (np.c_[cantor], np.log(2) / np.log(3)),
        (sierpinski, np.log(3) / np.log(2)),
        (NORMAL / np.linalg.norm(NORMAL, axis=1, keepdims=True), 2),
    ]:
        assert manifolds.correlation_dimension(points).dimension == pytest.approx(true, rel=0.05)


def test_units_and_repeats_change_nothing():
    points = U[:300, :2]
    plain = estimate_dimension(points)
    for changed in (points * 1e-60, points * 1e60, np.tile(points, (3, 1))):
        assert estimate_dimension(changed).estimates == pytest.approx(plain.estimates, rel=1e-4)
    radius, share = plain.correlation.radii[40], plain.correlation.shares[40]
    assert (pdist(points) <= radius).mean() == pytest.approx(share, rel=1e-3)


def test_shortest_paths_agree_with_scipy_and_join_far_clusters():
    distances = squareform(pdist(U[:100, :2]))
    near = distances <= np.sort(distances)[:, [10]]
    expected = shortest_path(distances * near, directed=False)
    assert manifolds._shortest_paths(distances) == pytest.approx(expected, rel=1e-5)
    paths = manifolds._shortest_paths(squareform(pdist(np.r_[U[:50, :2], U[:50, :2] + [9, 0]])))
    assert 8 < paths.max() < 12


@pytest.mark.parametrize(
    ("points", "message"),
    [
        (np.ones((900, 3)), "1 distinct points are too few"),
        (np.arange(900), "a row for each point"),
        (np.r_[U, [[np.nan] * 5]], "NaN"),
    ],
)
def test_unusable_points(points, message):
    with pytest.raises(SenoneError, match=message):
        estimate_dimension(points)


def test_the_command_and_its_report(cli, synthetic, open_page):
    shutil.copytree(synthetic / "test", "in")
    Path("in/empty.wav").touch()
    options = ["--points", 400, "--json", "--report", "page.html"]
    found = json.loads(cli("dimension", "in", *options, status=3).stdout)
    assert (found["points"], found["columns"], len(found["problems"])) == (400, 39, 1)
    assert 1 < found["estimates"]["correlation"] < 15
    page = open_page("page.html")
    assert page.texts(".facts dd")[2] == f"{found['estimates']['correlation']:.2f}"
    assert len(page.texts(".plot")) == 4
    assert "too little" in cli("dimension", "in/jo/jo-000.wav", status=1).stderr
