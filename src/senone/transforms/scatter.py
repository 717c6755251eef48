"""Sums of outer products, weighted anew for each row of a transform: the hot spot of this layer."""

from functools import cache

import numpy as np

from senone.acoustic import Posteriors
from senone.runtime import simd
from senone.runtime.arrays import Floats, Ints
from senone.runtime.jit import jit
from senone.runtime.parallel import map_shards

_SHARD = 8192  # rows summed in float32
_BLOCK = 64  # rows whose products stay in the cache


def row_shards(count: int) -> list[slice]:
    """Slices that cover `count` rows; there is always one, so that a sum has a shape."""
    return [slice(start, start + _SHARD) for start in range(0, max(count, 1), _SHARD)]


def entry_shards(posteriors: Posteriors) -> list[Posteriors]:
    """The entries in parts that are small enough to sum in float32."""
    return [
        Posteriors(
            posteriors.offsets.clip(part.start, part.stop) - part.start,
            posteriors.rows[part],
            posteriors.weights[part],
        )
        for part in row_shards(len(posteriors))
    ]


def extended(points: Floats) -> Floats:
    """ξ = [x, 1] for each row x."""
    return np.column_stack([points, np.ones(len(points), points.dtype)])


def weighted_scatters(points: Floats, weights: Floats) -> Floats:
    """G[i] = Σ_t weights[t, i] · points[t] points[t]ᵀ, in float64."""
    return from_triangles(weighted_triangles(points, weights), points.shape[1])


def weighted_triangles(points: Floats, weights: Floats) -> Floats:
    """The lower triangles of `weighted_scatters`, listed row by row.

    All of them are one matrix product: the weights times the lower triangles of the outer products.
    """
    size, count = points.shape[1], weights.shape[1]
    pairs = size * (size + 1) // 2

    def triangles(part: slice) -> Floats:
        rows = len(points[part])
        padded_points = simd.aligned_zeros(rows, size)
        padded_points[:, :size] = points[part]
        padded_weights = np.zeros((rows, -(-count // 4) * 4), np.float32)
        padded_weights[:, :count] = weights[part]
        totals = simd.aligned_zeros(padded_weights.shape[1], pairs)
        products = simd.aligned_zeros(_BLOCK, totals.shape[1] + simd.LANES)
        _add_triangles(padded_points, size, padded_weights, products, totals)
        return totals[:count, :pairs]

    return sum(map_shards(triangles, row_shards(len(points))), np.zeros(1))


def from_triangles(triangles: Floats, size: int) -> Floats:
    """(..., size, size): symmetric matrices from their lower triangles, listed row by row."""
    return triangles.take(_triangle_places(size), axis=-1)


@cache
def _triangle_places(size: int) -> Ints:
    low, high = np.sort(np.indices((size, size)), axis=0)
    return high * (high + 1) // 2 + low


@jit
def _add_triangles(
    points: Floats, size: int, weights: Floats, products: Floats, totals: Floats
) -> None:
    rows, width = totals.shape
    for start in range(0, len(points), _BLOCK):
        count = min(_BLOCK, len(points) - start)
        for frame in range(count):
            point, at = (start + frame) * points.shape[1], frame * products.shape[1]
            for j in range(size):
                factor = simd.load_splat(points, point + j)
                # Whole vectors run past a row of the triangle; the next row overwrites the excess.
                for k in range(0, j + 1, simd.LANES):
                    simd.store(products, at + k, factor * simd.load(points, point + k))
                at += j + 1
        for lane in range(0, width, simd.LANES):
            for row in range(0, rows, 4):
                sums = simd.four_products(
                    weights, start * rows + row, 1, rows, products, lane, count
                )
                for n in range(4):
                    at = (row + n) * width + lane
                    simd.store(totals, at, simd.load(totals, at) + sums[n])
