"""Intrinsic dimensions of made-up manifolds, and then of the speech of each corpus.

python benchmarks/dimension.py [CORPUS...]
"""

import sys
from collections.abc import Iterator

import numpy as np
from measure import print_table

from senone import read_corpus
from senone.experiments.dimension import Dimension, estimate_dimension, speech_dimension
from senone.features import Deltas, Fbank, FrontEnd, Mfcc, Normalise

METHODS = ["Correlation", "Scaling, straight", "Scaling, geodesic", "Map"]
FRONT_ENDS = {
    "Log mel spectrum": FrontEnd(Fbank(), (Normalise(),)),
    "MFCC": FrontEnd(Mfcc(), (Normalise(),)),
    "MFCC with deltas": FrontEnd(Mfcc(), (Normalise(), Deltas())),
}


def manifolds(
    rng: np.random.Generator, size: int = 3000
) -> Iterator[tuple[str, float, np.ndarray]]:
    u, normal = rng.random((10, size)), rng.normal(size=(size, 3))
    turns, corners = np.sqrt(20 + 100 * u[0]), np.array([[0, 0], [1, 0], [0.5, 0.75**0.5]])
    yield "Helix", 1, np.c_[np.cos(12 * u[0]), np.sin(12 * u[0]), 4 * u[0]]
    yield "Sierpinski triangle", 1.58, 0.5 ** np.arange(25) @ rng.choice(corners, (size, 25))
    yield "Swiss roll", 2, np.c_[turns * np.cos(turns), turns * np.sin(turns), 35 * u[1]]
    yield "Sphere", 2, normal / np.linalg.norm(normal, axis=1, keepdims=True)
    yield "Cube, bent into 6 dimensions", 3, np.r_[np.cos(3 * u[:3]), np.sin(3 * u[:3])].T
    yield "Cube", 5, u[:5].T
    yield "Cube", 10, u.T


def cells(result: Dimension) -> list[str]:
    return [*result.in_words().values()]


def made_up() -> Iterator[list[object]]:
    rng = np.random.default_rng(0)
    for name, true, points in manifolds(rng):
        axes = np.linalg.qr(rng.normal(size=(20, points.shape[1])))[0]
        yield [name, true, *cells(estimate_dimension(points @ axes.T))]


def spoken(path: str) -> Iterator[list[object]]:
    corpus = read_corpus(path, need_text=False)
    for name, front_end in FRONT_ENDS.items():
        result = speech_dimension(corpus, front_end, points=3000)
        yield [name, result.points, result.columns, *cells(result)]


if __name__ == "__main__":
    print_table(["Points", "True", *METHODS], made_up())
    for path in sys.argv[1:]:
        print(f"\n{path}")
        print_table(["Features", "Frames", "Columns", *METHODS], spoken(path))
