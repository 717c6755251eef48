"""GMM log likelihoods of senones over a block of frames, with frames in SIMD lanes."""

from typing import NamedTuple

import numpy as np

from senone.runtime import simd, tiles
from senone.runtime.arrays import Floats, Int, Ints
from senone.runtime.jit import jit, jit_inline

BLOCK = 32  # frames
GROUP = 4  # Gaussians scored together
_ROWS = 6  # the same when all senones are scored: their sums fill 12 of AVX2's 16 registers
_TILE = 16  # senones, whose scores for a frame fill a cache line
_SPAN = 512  # frames, whose terms stay in the cache
_LOWEST = -1e7  # a score; further down, float32 would round a decoder's beam to nothing


class Scorer(NamedTuple):
    """Gaussians as rows of weights for [x, x², 1]; each mixture is padded to whole groups."""

    table: Floats
    first_rows: Ints
    sizes: Ints
    dimensions: int

    def only(self, senones: list[int]) -> "Scorer":
        """A scorer of some of the senones, numbered anew."""
        return self._replace(first_rows=self.first_rows[senones], sizes=self.sizes[senones])


class Block(NamedTuple):
    """One thread's workspace for scoring. Each array but `rows` has a column a frame."""

    terms: Floats
    """(2 · dimensions + 1, BLOCK): x, x² and 1."""
    shares: Floats
    """(Gaussians, BLOCK): their densities under the senone last scored, up to a common factor."""
    totals: Floats
    """(1, BLOCK): the sum of the shares."""
    rows: Floats
    """The transpose of `terms`, through which frames come in."""


def new_block(scorer: Scorer) -> Block:
    """A workspace for `load_block` and `score_senone`."""
    count = 2 * scorer.dimensions + 1
    terms = simd.aligned_zeros(max(count, tiles.SIDE), BLOCK)[:count]
    terms[-1] = 1
    shares = simd.aligned_zeros(int(scorer.sizes.max()) + GROUP, BLOCK)
    return Block(terms, shares, simd.aligned_zeros(1, BLOCK), new_rows(scorer.dimensions))


def new_rows(dimensions: int) -> Floats:
    """Room for [x, x², 1] of each frame of a block."""
    rows = simd.aligned_zeros(BLOCK, 2 * dimensions + 1)
    rows[:, 2 * dimensions] = 1
    return rows


@jit_inline
def load_frame(rows: Floats, place: int, frames: Floats, row: int) -> None:
    """Put x and x² of one frame, in float32 or bfloat16, into `rows[place]`."""
    size = frames.shape[1]
    at, to = row * size, place * rows.shape[1]
    if size < tiles.SIDE:
        for first in range(size):
            tiles.copy_one_with_square(frames, at + first, rows, to + first, to + size + first)
    else:
        for step in range(0, size, tiles.SIDE):
            first = min(step, size - tiles.SIDE)
            tiles.copy_with_squares(frames, at + first, rows, to + first, to + size + first)


@jit
def complete_block(block: Block, count: int) -> None:
    """Fill `terms` from the first `count` of the block's `rows`."""
    size, width = len(block.terms) // 2, block.rows.shape[1]
    for place in range(0, count, tiles.SIDE):
        for first in range(0, size, tiles.SIDE):
            tiles.transpose(block.rows, place * width + first, block.terms, first * BLOCK + place)
    for at in range(0, size * BLOCK, simd.LANES):
        values = simd.load(block.terms, at)
        simd.store(block.terms, size * BLOCK + at, values * values)


@jit
def load_block(block: Block, frames: Floats, start: int) -> None:
    """Make a block hold the frames from `start` on, as far as there are any."""
    count = min(BLOCK, len(frames) - start)
    for place in range(count):
        load_frame(block.rows, place, frames, start + place)
    complete_block(block, count)


@jit
def score_senone(scorer: Scorer, block: Block, senone: Int, scores: Floats, row: Int) -> None:
    """Write a senone's log likelihood of each frame of the block to `scores[row]`."""
    size, width = scorer.sizes[senone], scorer.table.shape[1]
    for lane in range(0, BLOCK, simd.LANES):
        best = simd.splat(-np.inf)
        for gaussian in range(0, size, GROUP):
            at = (scorer.first_rows[senone] + gaussian) * width
            a, b, c, d = simd.four_products(
                scorer.table, at, width, 1, block.terms, lane, len(block.terms)
            )
            simd.store_four(block.shares, gaussian, lane, (a, b, c, d))
            best = simd.maximum(best, simd.maximum(simd.maximum(a, b), simd.maximum(c, d)))
        total = simd.splat(0.0)
        for at in range(lane, size * BLOCK, BLOCK):
            share = simd.exp(simd.load(block.shares, at) - best)
            simd.store(block.shares, at, share)
            total = total + share
        simd.store(block.totals, lane, total)
        simd.store(scores, row * BLOCK + lane, best + simd.log(total))


def score_frames(scorer: Scorer, frames: Floats) -> Floats:
    """(frames, senones): the log likelihood of every frame under every senone."""
    scores = np.empty((len(frames), len(scorer.sizes)), np.float32)
    width, most = 2 * scorer.dimensions, _TILE * int(scorer.sizes.max()) + _ROWS
    rows = np.zeros(most, np.int64)
    densities, tile = simd.aligned_zeros(most, simd.LANES), simd.aligned_zeros(_TILE, simd.LANES)
    terms = simd.aligned_zeros(-(-min(len(frames), _SPAN) // simd.LANES) * width, simd.LANES)
    _score_frames(scorer, frames, (terms, rows, densities, tile), scores)
    return scores


@jit
def _score_frames(
    scorer: Scorer, frames: Floats, work: tuple[Floats, Ints, Floats, Floats], scores: Floats
) -> None:
    terms, rows, densities, tile = work
    for start in range(0, len(frames), _SPAN):
        span = frames[start : start + _SPAN]
        _score_span(scorer, span, terms, rows, densities, tile, scores[start:])


@jit_inline
def _score_span(
    scorer: Scorer,
    frames: Floats,
    terms: Floats,
    rows: Ints,
    densities: Floats,
    tile: Floats,
    scores: Floats,
) -> None:
    """Take a tile of senones through all frames, while its Gaussians are in the cache.

    `terms` gets x and x² of each vector of frames in turn, and `rows` where each Gaussian starts.
    """
    size, senones = scorer.dimensions, len(scorer.sizes)
    width = 2 * size
    for frame in range(len(frames)):
        vector, lane = terms[frame // simd.LANES * width :], frame % simd.LANES
        for dimension in range(size):
            value = frames[frame, dimension]
            vector[dimension, lane], vector[size + dimension, lane] = value, value * value
    for first in range(0, senones, _TILE):
        sizes, count = scorer.sizes[first : first + _TILE], 0
        for senone in range(len(sizes)):
            for gaussian in range(sizes[senone]):
                rows[count] = (scorer.first_rows[first + senone] + gaussian) * scorer.table.shape[1]
                count += 1
        for start in range(0, len(frames), simd.LANES):
            for frame in range(start, min(start + simd.LANES, len(frames))):
                simd.prefetch(scores, frame * senones + first + len(sizes) - 1)
            for at in range(0, count, _ROWS):
                _six_densities(scorer, rows, at, terms, start * width, densities)
            _add_up(sizes, densities, tile)
            for lane in range(min(simd.LANES, len(frames) - start)):
                out = scores[start + lane, first:]
                for senone in range(len(sizes)):
                    out[np.uint64(senone)] = tile[np.uint64(senone), np.uint64(lane)]


@jit_inline
def _six_densities(
    scorer: Scorer, rows: Ints, at: int, terms: Floats, first: int, densities: Floats
) -> None:
    """The log densities of `rows[at : at + 6]`, which may be of several senones."""
    table, count = scorer.table, 2 * scorer.dimensions
    r0, r1, r2, r3, r4, r5 = (
        rows[at], rows[at + 1], rows[at + 2], rows[at + 3], rows[at + 4], rows[at + 5]
    )  # fmt: skip
    a, b = simd.load_splat(table, r0 + count), simd.load_splat(table, r1 + count)
    c, d = simd.load_splat(table, r2 + count), simd.load_splat(table, r3 + count)
    e, f = simd.load_splat(table, r4 + count), simd.load_splat(table, r5 + count)
    for k in range(count):
        lanes = simd.load(terms, first + k * simd.LANES)
        a = a + simd.load_splat(table, r0 + k) * lanes
        b = b + simd.load_splat(table, r1 + k) * lanes
        c = c + simd.load_splat(table, r2 + k) * lanes
        d = d + simd.load_splat(table, r3 + k) * lanes
        e = e + simd.load_splat(table, r4 + k) * lanes
        f = f + simd.load_splat(table, r5 + k) * lanes
    simd.store_four(densities, at, 0, (a, b, c, d))
    simd.store(densities, (at + 4) * simd.LANES, e)
    simd.store(densities, (at + 5) * simd.LANES, f)


@jit_inline
def _add_up(sizes: Ints, densities: Floats, tile: Floats) -> None:
    """The logarithm of the sum of each senone's densities."""
    stop, lowest = 0, simd.splat(_LOWEST)
    for senone in range(len(sizes)):
        start, stop = stop, stop + sizes[senone] * simd.LANES
        best, total = simd.splat(-np.inf), simd.splat(0.0)
        for at in range(start, stop, simd.LANES):
            best = simd.maximum(best, simd.load(densities, at))
        for at in range(start, stop, simd.LANES):
            total = total + simd.exp(simd.load(densities, at) - best)
        simd.store(tile, senone * simd.LANES, simd.maximum(best + simd.log(total), lowest))
