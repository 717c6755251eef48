"""Self-organising maps on lattices of any dimension, by the batch rule (Kohonen, 2001)."""

from math import prod

import numpy as np

from senone.runtime.arrays import Floats, Ints

_STEPS = 30


def lattice_distances(shape: tuple[int, ...]) -> Floats:
    """The squared distances between the cells of a lattice; shape (cells, cells)."""
    places = np.indices(shape, float).reshape(len(shape), -1)
    return ((places[:, :, None] - places[:, None]) ** 2).sum(axis=0)


def self_organise(
    vectors: Floats, shape: tuple[int, ...], last_radius: float, *, spherical: bool = False
) -> tuple[Floats, Ints]:
    """The prototype of each cell, (cells, dimensions), and the cell of each vector, (vectors,).

    The columns of `vectors` should be principal axes, the widest first. Neighbourhoods shrink to
    `last_radius` cells. A `spherical` map has prototypes of unit length, so it goes by angles.
    """
    distances, count = lattice_distances(shape), prod(shape)
    # Starting along the leading axes orders the map, and leaves nothing to chance.
    leading = np.pad(vectors, ((0, 0), (0, len(shape))))[:, : len(shape)]
    places = np.argsort(np.argsort(leading, axis=0), axis=0) * shape // len(vectors)
    cells: Ints = np.ravel_multi_index(tuple(places.T), shape)
    for radius in np.geomspace(max(max(shape) / 3, last_radius), last_radius, _STEPS):
        neighbourhood = np.exp(-distances / (2 * radius**2))
        sums = neighbourhood @ np.column_stack([np.bincount(cells, x, count) for x in vectors.T])
        weights = neighbourhood @ np.bincount(cells, minlength=count)
        scales = np.linalg.norm(sums, axis=1) if spherical else weights
        prototypes = sums / np.maximum(scales, 1e-30)[:, None]
        nearness = vectors @ prototypes.T
        if not spherical:
            nearness -= (prototypes**2).sum(axis=1) / 2
        cells = nearness.argmax(axis=1)
    return prototypes, cells
