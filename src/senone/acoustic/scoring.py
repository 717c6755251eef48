"""The one scorer: log likelihoods of senones over a block of frames, with frames in SIMD lanes."""

from typing import NamedTuple

import numpy as np

from senone.runtime import simd
from senone.runtime.arrays import Floats, Int, Ints
from senone.runtime.jit import jit, jit_inline

BLOCK = 32  # frames
GROUP = 4  # Gaussians scored together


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
    """One thread's room for scoring. Each array has a column a frame."""

    terms: Floats
    """(2 · dimensions + 1, BLOCK): x, x² and 1."""
    shares: Floats
    """(Gaussians, BLOCK): their densities under the senone last scored, up to a common factor."""
    totals: Floats
    """(1, BLOCK): the sum of the shares."""


def new_block(scorer: Scorer) -> Block:
    """Room for `load_block` and `score_senone`."""
    terms = simd.aligned_zeros(2 * scorer.dimensions + 1, BLOCK)
    terms[-1] = 1
    shares = simd.aligned_zeros(int(scorer.sizes.max()) + GROUP, BLOCK)
    return Block(terms, shares, simd.aligned_zeros(1, BLOCK))


@jit_inline
def load_frame(block: Block, column: int, frames: Floats, row: int) -> None:
    """Put one frame into a block; `square_block` completes the block."""
    for dimension in range(frames.shape[1]):
        block.terms[dimension, column] = frames[row, dimension]


@jit_inline
def square_block(block: Block) -> None:
    """Fill in x² for the frames that were loaded."""
    size = len(block.terms) // 2 * BLOCK
    for at in range(0, size, simd.LANES):
        values = simd.load(block.terms, at)
        simd.store(block.terms, size + at, values * values)


@jit
def load_block(block: Block, frames: Floats, start: int) -> None:
    """Make a block hold the frames from `start` on, as far as there are any."""
    for column in range(min(BLOCK, len(frames) - start)):
        load_frame(block, column, frames, start + column)
    square_block(block)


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
    _score_frames(scorer, new_block(scorer), frames, simd.aligned_zeros(16, BLOCK), scores)
    return scores


@jit
def _score_frames(
    scorer: Scorer, block: Block, frames: Floats, tile: Floats, scores: Floats
) -> None:
    senones = scores.shape[1]
    for start in range(0, len(frames), BLOCK):
        load_block(block, frames, start)
        # A tile of senones fills one cache line of each frame's scores.
        for first in range(0, senones, len(tile)):
            count = min(len(tile), senones - first)
            for row in range(count):
                score_senone(scorer, block, first + row, tile, row)
            for column in range(min(BLOCK, len(frames) - start)):
                for row in range(count):
                    scores[start + column, first + row] = tile[row, column]
