"""The log likelihoods of all senones in 16-bit integers, at twice the speed of float32.

Each Gaussian's weights, and each frame's terms [x, x²], are scaled to one Euclidean length and
rounded. By the Cauchy-Schwarz inequality no sum of their products then overflows 32 bits.
Scores are right to about 0.1, where a search weighs differences of tens.
"""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from senone.acoustic.mixtures import Mixtures
from senone.acoustic.scoring import score_frames
from senone.runtime import simd, simd_integers
from senone.runtime.arrays import Floats, Ints
from senone.runtime.jit import jit, jit_inline

_LENGTH = 32767.0
_FARTHEST = 1e4  # standard deviations, beyond which a frame fits nothing anyway
_ROWS = 6  # Gaussians scored together: their sums fill 12 of AVX2's 16 registers
_TILE = 16  # senones, whose scores for a frame fill a cache line
_SPAN = 512  # frames, whose terms stay in the cache
_LOWEST = -1e7  # a score; further down, float32 would round a decoder's beam to nothing
# The bits of a float32, read as an integer, are nearly linear in its logarithm (Schraudolph, 1999).
_BITS_PER_NAT, _BITS_OF_ONE = 2.0**23 / float(np.log(2)), 127 * 2.0**23


class _Table(NamedTuple):
    rows: Floats
    """(gaussians + _ROWS, D + 2): D pairs of int16, their scale, and the constant term."""
    offsets: Ints
    centre: Floats
    inverse_spread: Floats
    """Frames are standardised first, so that all dimensions are rounded alike."""


_tables: WeakKeyDictionary[Mixtures, _Table] = WeakKeyDictionary()


def quantised_scores(mixtures: Mixtures, frames: Floats) -> Floats:
    """(frames, senones): nearly the log likelihood of every frame under every senone.

    On a CPU where integers gain nothing, these are the exact scores.
    """
    if not simd_integers.HAS_PAIR_PRODUCTS:
        return score_frames(mixtures.scorer, frames)
    if (table := _tables.get(mixtures)) is None:
        table = _tables[mixtures] = _quantised(mixtures)
    scores = np.empty((len(frames), len(table.offsets) - 1), np.float32)
    most = _TILE * int(np.diff(table.offsets).max()) + _ROWS
    densities, tile = simd.aligned_zeros(most, simd.LANES), simd.aligned_zeros(_TILE, simd.LANES)
    vectors = -(-min(len(frames), _SPAN) // simd.LANES)
    terms = simd.aligned_zeros(vectors * (frames.shape[1] + 1), simd.LANES)
    for start in range(0, len(frames), _SPAN):
        span = slice(start, start + _SPAN)
        _load_terms(table, frames[span], terms, terms.view(np.int16))
        _score_span(table, terms, densities, tile, scores[span])
    return scores


def _quantised(mixtures: Mixtures) -> _Table:
    means, variances = mixtures.means.astype(np.float32), mixtures.variances.astype(np.float32)
    centre, spread = means.mean(0), np.sqrt(means.var(0) + variances.mean(0))
    means, precisions = (means - centre) / spread, spread**2 / variances
    linear = means * precisions
    scales = np.sqrt((linear**2 + precisions**2).sum(1, keepdims=True)) / np.float32(_LENGTH)
    count, size = means.shape
    rows = np.zeros((count + _ROWS, size + 2), np.float32)
    pairs = rows.view(np.int16)[:count, : 2 * size]
    pairs[:, ::2], pairs[:, 1::2] = np.rint(linear / scales), np.rint(-precisions / scales)
    constants = (np.log(2 * np.pi * variances) + means * linear).sum(1, dtype=np.float64)
    rows[:count, size], rows[:count, -1] = scales[:, 0], np.log(mixtures.weights) - constants / 2
    return _Table(rows, mixtures.offsets.astype(np.int64), centre, 1 / spread)


@jit
def _load_terms(table: _Table, frames: Floats, terms: Floats, halves: Ints) -> None:
    """For each vector of frames: a row of pairs (x, x² / 2) a dimension, and one of scales."""
    size = frames.shape[1]
    for frame in range(len(frames)):
        first, lane, squares = frame // simd.LANES * (size + 1), frame % simd.LANES, 1.0
        for dimension in range(size):
            x = _standardised(table, frames[frame], dimension)
            squares += x * x * (1 + x * x / 4)
        factor = _LENGTH / np.sqrt(squares)
        terms[first + size, lane] = 1 / factor
        for dimension in range(size):
            x, pairs = _standardised(table, frames[frame], dimension), halves[first + dimension]
            pairs[2 * lane], pairs[2 * lane + 1] = np.rint(x * factor), np.rint(x * x * factor / 2)


@jit_inline
def _standardised(table: _Table, frame: Floats, dimension: int) -> float:
    x = (frame[dimension] - table.centre[dimension]) * table.inverse_spread[dimension]
    return float(min(max(x, -_FARTHEST), _FARTHEST))


@jit
def _score_span(
    table: _Table, terms: Floats, densities: Floats, tile: Floats, scores: Floats
) -> None:
    """Take a tile of senones through all frames, while its Gaussians are in the cache."""
    frames, senones = scores.shape
    for first in range(0, senones, _TILE):
        offsets = table.offsets[first : first + _TILE + 1]
        for start in range(0, frames, simd.LANES):
            for frame in range(start, min(start + simd.LANES, frames)):
                simd.prefetch(scores, frame * senones + first + len(offsets) - 2)
            own_terms = terms[start // simd.LANES * (len(table.centre) + 1) :]
            for row in range(offsets[0], offsets[-1], _ROWS):
                _six_densities(table.rows[row:], own_terms, densities[row - offsets[0] :])
            _add_up(offsets, densities, tile)
            for lane in range(min(simd.LANES, frames - start)):
                out = scores[start + lane, first:]
                for senone in range(len(offsets) - 1):
                    out[np.uint64(senone)] = tile[np.uint64(senone), np.uint64(lane)]


@jit_inline
def _six_densities(rows: Floats, terms: Floats, densities: Floats) -> None:
    """The log densities of the first six `rows`, which may be of several senones."""
    width = rows.shape[1]
    a = b = c = d = e = f = simd.splat(0.0)
    for k in range(width - 2):
        lanes = simd.load(terms, k * simd.LANES)
        a = simd_integers.add_pair_products(a, simd.load_splat(rows, k), lanes)
        b = simd_integers.add_pair_products(b, simd.load_splat(rows, width + k), lanes)
        c = simd_integers.add_pair_products(c, simd.load_splat(rows, 2 * width + k), lanes)
        d = simd_integers.add_pair_products(d, simd.load_splat(rows, 3 * width + k), lanes)
        e = simd_integers.add_pair_products(e, simd.load_splat(rows, 4 * width + k), lanes)
        f = simd_integers.add_pair_products(f, simd.load_splat(rows, 5 * width + k), lanes)
    scales = simd.load(terms, (width - 2) * simd.LANES)
    _store_density(rows, 0, a, scales, densities)
    _store_density(rows, 1, b, scales, densities)
    _store_density(rows, 2, c, scales, densities)
    _store_density(rows, 3, d, scales, densities)
    _store_density(rows, 4, e, scales, densities)
    _store_density(rows, 5, f, scales, densities)


@jit_inline
def _store_density(
    rows: Floats, row: int, sums: simd.Vector, scales: simd.Vector, densities: Floats
) -> None:
    stop = (row + 1) * rows.shape[1]
    product = simd_integers.to_float(sums) * scales * simd.load_splat(rows, stop - 2)
    simd.store(densities, row * simd.LANES, product + simd.load_splat(rows, stop - 1))


@jit_inline
def _add_up(offsets: Ints, densities: Floats, tile: Floats) -> None:
    """The logarithm of the sum of each senone's densities."""
    slope, one, zero = simd.splat(_BITS_PER_NAT), simd.splat(_BITS_OF_ONE), simd.splat(0.0)
    for senone in range(len(offsets) - 1):
        start = (offsets[senone] - offsets[0]) * simd.LANES
        stop = (offsets[senone + 1] - offsets[0]) * simd.LANES
        best, total = simd.splat(_LOWEST), simd.splat(2.0**-30)
        for at in range(start, stop, simd.LANES):
            best = simd.maximum(best, simd.load(densities, at))
        for at in range(start, stop, simd.LANES):
            bits = simd.maximum(
                (simd.load(densities, at) - best) * slope + one, simd.splat(2.0**29)
            )
            total = total + simd_integers.to_integer(bits)
        logs = (simd_integers.to_float(total) - one) * simd.splat(1 / _BITS_PER_NAT)
        simd.store(tile, senone * simd.LANES, best + simd.maximum(logs, zero))
