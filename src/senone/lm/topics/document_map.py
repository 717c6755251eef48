"""A self-organising map of documents, on which neighbours use like words."""

import numpy as np

from senone.lm.topics.self_organising import self_organise
from senone.runtime.arrays import Floats, Ints

_MOST_WORDS = 6000
_MOST_SAMPLED = 1500
_DIMENSION = 64
_LAST_RADIUS = 0.3  # in cells


def document_vectors(symbols: Ints, documents: Ints) -> Floats:
    """Unit vectors, by latent semantic analysis of tf-idf; shape (documents, dimension).

    `documents` tells which document each of `symbols` is in; each from 0 up has some.
    """
    count, size = int(documents.max()) + 1, int(symbols.max()) + 1
    pairs, frequencies = np.unique(documents.astype(np.int64) * size + symbols, return_counts=True)
    rows, words = np.divmod(pairs, size)
    spread = np.bincount(words)
    columns = np.argsort(np.argsort(-spread, kind="stable"))[words]
    used = columns < _MOST_WORDS
    weights = (np.log1p(frequencies) * np.log((count + 1) / spread[words]))[used]
    rows, columns = rows[used], columns[used]
    weights /= np.sqrt(np.bincount(rows, weights**2))[rows]
    # The axes come from a sample, so that the cost grows only as the text does.
    stride = -(-count // _MOST_SAMPLED)
    sample = np.zeros((-(-count // stride), columns.max() + 1), np.float32)
    taken = rows % stride == 0
    sample[rows[taken] // stride, columns[taken]] = weights[taken]
    mean = sample.mean(axis=0)
    sample -= mean
    leading = np.linalg.eigh(sample @ sample.T)[1].T[::-1][: min(_DIMENSION, len(sample) - 1)]
    axes = _of_unit_length(leading @ sample)
    vectors = [np.bincount(rows, weights * axis[columns], count) - mean @ axis for axis in axes]
    return _of_unit_length(np.column_stack(vectors))


def map_documents(vectors: Floats, side: int) -> Ints:
    """The cell of each vector on a square map, as `row * side + column`."""
    return self_organise(vectors, (side, side), _LAST_RADIUS, spherical=True)[1]


def _of_unit_length(vectors: Floats) -> Floats:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-30)
