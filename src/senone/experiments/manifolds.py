"""Three ways to tell how many dimensions a cloud of points really has.

Each takes distinct `points`, (points, dimensions), in random order and on their principal axes.

The correlation dimension falls short as the dimension grows, since more points lie near an edge.
Scaling cannot flatten a closed surface. A map of 500 cells cannot tell dimensions above 5 apart.
"""

from dataclasses import dataclass
from math import prod

import numpy as np

from senone.lm.topics.self_organising import lattice_distances, self_organise
from senone.runtime.arrays import Floats
from senone.runtime.parallel import map_shards

_BLOCK = 256  # rows of distances
_FITTED = (0.1, 10.0)  # neighbours that a point has within the radii of the fit, on average
_SCALED, _NEIGHBOURS, _MOST_AXES, _TOLERANCE = 800, 10, 64, 0.05
_CELLS, _POINTS_A_CELL, _MOST_SIDES, _LAST_RADIUS = 500, 6, 7, 0.8


@dataclass(frozen=True, eq=False)
class Correlation:
    """The share of pairs within a radius grows as the radius to the power of the dimension."""

    dimension: float
    radii: Floats
    shares: Floats
    fitted: slice
    """The part of the curve whose slope is the estimate."""


@dataclass(frozen=True, eq=False)
class Scaling:
    """How well distances survive in 1, 2, 3 ... dimensions."""

    dimension: int
    """The fewest whose residual is within 0.05 of the least."""
    residuals: Floats
    """One less the squared correlation between the distances before and after."""


@dataclass(frozen=True)
class Map:
    """A self-organising map on a hypercubical lattice, and how well it suits the points."""

    shape: tuple[int, ...]
    neighbours_kept: float
    """The share of a cell's neighbours on the lattice that are its neighbours among the points.

    It is highest at the right dimension: a lattice of fewer must fold, and one of more collapse.
    """
    quantisation_error: float
    """The share of the points' variance that their prototypes miss."""


def correlation_dimension(points: Floats) -> Correlation:
    """The slope of the correlation integral at small radii (Grassberger and Procaccia, 1983)."""

    def later_pairs(first: int) -> Floats:
        block = _distances(points[first : first + _BLOCK], points[first:]).astype(np.float32)
        return block[np.arange(len(block))[:, None] < np.arange(block.shape[1])]

    pairs = np.concatenate([*map_shards(later_pairs, range(0, len(points), _BLOCK))])
    pairs.sort()
    ranks = np.geomspace(10, len(pairs), 60).astype(int)
    radii, shares = np.maximum(pairs[ranks - 1], 1e-30).astype(float), ranks / len(pairs)
    fitted = slice(*np.searchsorted(2 * ranks / len(points), _FITTED).tolist())
    # The ranks are exact and the radii are what varies, so the radii are regressed on the ranks.
    slope = np.polyfit(np.log(shares[fitted]), np.log(radii[fitted]), 1)[0]
    return Correlation(1 / float(slope) if slope > 1e-6 else 0.0, radii, shares, fitted)


def scaling_dimension(points: Floats, *, geodesic: bool) -> Scaling:
    """By classical multidimensional scaling (Torgerson, 1952) of some of the points.

    Straight distances find the flat space that holds the points. `geodesic` ones go from neighbour
    to neighbour, and so unroll a curved sheet (Tenenbaum, de Silva and Langford, 2000).
    """
    distances = _distances(points[:_SCALED], points[:_SCALED])
    distances = _shortest_paths(distances) if geodesic else distances
    products = -(distances**2) / 2
    for axis in (0, 1):
        products -= products.mean(axis, keepdims=True)
    values, vectors = np.linalg.eigh(products)
    axes = (vectors * np.sqrt(np.maximum(values, 0))).T[::-1][: min(points.shape[1], _MOST_AXES)]
    one, other = np.triu_indices(len(distances), 1)
    true, squares, residuals = distances[one, other], np.zeros(len(one)), np.empty(len(axes))
    for n, coordinates in enumerate(axes):
        squares += (coordinates[one] - coordinates[other]) ** 2
        residuals[n] = 1 - np.corrcoef(true, np.sqrt(squares))[0, 1] ** 2
    return Scaling(1 + int(np.argmax(residuals <= residuals.min() + _TOLERANCE)), residuals)


def _shortest_paths(distances: Floats) -> Floats:
    """Through near neighbours, by Floyd and Warshall. A spanning tree joins clusters far apart."""
    near = distances <= np.partition(distances, _NEIGHBOURS)[:, _NEIGHBOURS]
    outside, links = np.arange(1, len(near)), np.zeros(len(near), int)
    while len(outside):  # Prim's algorithm: `links` has each point's nearest in the tree.
        new = outside[distances[outside, links[outside]].argmin()]
        near[new, links[new]], outside = True, outside[outside != new]
        links[outside[distances[outside, new] < distances[outside, links[outside]]]] = new
    paths = np.where(near | near.T, distances, np.inf).astype(np.float32)
    for via in range(len(paths)):
        np.minimum(paths, paths[:, via, None] + paths[via], out=paths)
    return paths.astype(float)


def hypercubical_maps(points: Floats) -> tuple[Map, ...]:
    """Maps with about the same number of cells, on lattices of 1, 2, 3 ... dimensions."""
    cells = min(_CELLS, len(points) // _POINTS_A_CELL)

    def train(sides: int) -> Map:
        side = int(cells ** (1 / sides))
        shapes = ((side + 1,) * n + (side,) * (sides - n) for n in range(sides + 1))
        shape = min(shapes, key=lambda shape: abs(prod(shape) - cells))
        prototypes, nearest = self_organise(points, shape, _LAST_RADIUS)
        missed = ((points - prototypes[nearest]) ** 2).sum() / (points**2).sum()
        return Map(shape, _neighbours_kept(prototypes, shape), float(missed))

    most = min(_MOST_SIDES, points.shape[1], cells.bit_length() - 1)
    return tuple(map_shards(train, range(1, most + 1)))


def _neighbours_kept(prototypes: Floats, shape: tuple[int, ...]) -> float:
    """Ties on the lattice are broken in the prototypes' favour."""
    among_points, near = _distances(prototypes, prototypes), slice(1, 1 + len(prototypes) // 12)
    on_lattice = np.lexsort((among_points, lattice_distances(shape)))[:, near]
    ranks = among_points.argsort().argsort()
    return float((np.take_along_axis(ranks, on_lattice, 1) < near.stop).mean())


def _distances(rows: Floats, columns: Floats) -> Floats:
    squares = (rows**2).sum(axis=1)[:, None] + (columns**2).sum(axis=1) - 2 * rows @ columns.T
    return np.sqrt(np.maximum(squares, 0))
