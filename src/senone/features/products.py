"""Matrix products whose every column comes out the same, wherever it stands.

BLAS rounds the edges of a matrix in other ways, so an utterance would depend on its neighbours.
"""

import numpy as np

from senone.runtime import simd
from senone.runtime.arrays import Floats
from senone.runtime.jit import jit
from senone.runtime.simd import LANES


def product(matrix: Floats, columns: Floats) -> Floats:
    """`matrix @ columns` in float32, for a small matrix and many columns."""
    left = np.zeros((len(matrix) + -len(matrix) % 4, len(columns)), np.float32)
    left[: len(matrix)], count = matrix, columns.shape[1]
    if count < LANES:
        columns = np.hstack([columns, np.zeros((len(columns), LANES), np.float32)])
    out = np.empty((len(left), columns.shape[1]), np.float32)
    _multiply(left, np.ascontiguousarray(columns, np.float32), out)
    return out[: len(matrix), :count]


@jit
def _multiply(left: Floats, right: Floats, out: Floats) -> None:
    inner, count = right.shape
    for first in range(0, count, LANES):
        column = min(first, count - LANES)
        for row in range(0, len(left), 4):
            sums = simd.four_products(left, row * inner, inner, 1, right, column, inner)
            simd.store_four(out, row, column, sums)
