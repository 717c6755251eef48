from itertools import product

import pytest
from search.test_lattice import random_lattice

from senone.search.lattice import best_labels
from senone.search.weights import Weights
from senone.training.weight_search import _best_on_grid


@pytest.mark.parametrize("seed", range(20))
def test_skipping_the_inside_of_squares_changes_no_best_path(seed):
    lattice = random_lattice(seed, nodes=20, extra=60).trimmed()
    grid = [Weights(1.5**up, along) for up, along in product(range(-4, 5), repeat=2)]
    assert _best_on_grid(lattice, grid) == [tuple(best_labels(lattice, w)) for w in grid]
