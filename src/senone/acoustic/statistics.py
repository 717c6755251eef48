"""The E step: accumulating sufficient statistics from posteriors, for Gaussians and transforms."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from senone.acoustic.posteriors import Posteriors
from senone.acoustic.scoring import (
    BLOCK,
    GROUP,
    Block,
    Scorer,
    complete_block,
    load_frame,
    new_block,
    new_rows,
    score_senone,
)
from senone.runtime import simd
from senone.runtime.arrays import Floats, Ints, offsets_of
from senone.runtime.jit import jit
from senone.runtime.parallel import run_shards, split_evenly

_SHARD_ENTRIES = 30_000
_Entries = tuple[Ints, Ints, Floats]  # the arrays of `Posteriors`


@dataclass(frozen=True, eq=False)
class Statistics:
    """Weighted sums over frames, for each Gaussian. Those of two sets of frames add up."""

    moments: Floats
    """(gaussians, 2 · dimensions + 1), float64: sums of [x, x², 1]."""
    log_likelihoods: Floats | float = 0.0
    """(senones,): of each one's frames, weighted."""

    def __add__(self, other: Self) -> Self:
        log_likelihoods = self.log_likelihoods + other.log_likelihoods
        return type(self)(self.moments + other.moments, log_likelihoods)

    @property
    def log_likelihood(self) -> float:
        """Of all the frames."""
        return float(np.sum(self.log_likelihoods))

    @property
    def counts(self) -> Floats:
        """(gaussians,)"""
        return self.moments[:, -1]

    @property
    def sums(self) -> Floats:
        """(gaussians, dimensions)"""
        return self.moments[:, : self.moments.shape[1] // 2]

    @property
    def squares(self) -> Floats:
        """(gaussians, dimensions)"""
        return self.moments[:, self.moments.shape[1] // 2 : -1]


def accumulate(
    scorer: Scorer,
    frames: Floats,
    posteriors: Posteriors,
    summed: Floats | None = None,
    into: Statistics | None = None,
) -> Statistics:
    """Share each frame among the Gaussians of its senones, and sum it into their moments.

    With `summed`, other features of the same frames, `frames` only decide the shares. That moves
    a model into a new feature space in a single pass. Both may be float32 or bfloat16.
    With `into`, the sums are added to those, in place.
    """
    has_others = summed is not None
    summed = frames if summed is None else summed
    moments = into.moments if into else np.zeros((scorer.sizes.sum(), 2 * summed.shape[1] + 1))
    log_likelihoods = np.asarray(into.log_likelihoods) if into else np.zeros(len(scorer.sizes))
    gaussians = offsets_of(scorer.sizes)

    def add(senones: range) -> None:
        block = new_block(scorer)
        terms = new_rows(summed.shape[1]) if has_others else block.rows
        products, scores = simd.aligned_zeros(GROUP, terms.shape[1]), simd.aligned_zeros(1, BLOCK)
        work = has_others, terms, products, scores
        entries = (posteriors.offsets, posteriors.rows, posteriors.weights)
        span = (senones.start, senones.stop)
        _accumulate(
            scorer, block, frames, summed, entries, span, work, gaussians, moments, log_likelihoods
        )

    run_shards(add, split_evenly(np.diff(posteriors.offsets), _SHARD_ENTRIES))
    return Statistics(moments, log_likelihoods)


def class_moments(frames: Floats, posteriors: Posteriors) -> Floats:
    """(classes, 2 · dimensions + 1): sums of [x, x², 1], where the "senones" are any classes."""
    classes = len(posteriors.offsets) - 1
    # Mixtures of one Gaussian take every frame whole, so all classes can share any one.
    table = simd.aligned_zeros(GROUP, 2 * frames.shape[1] + 1)
    first_rows, sizes = np.zeros(classes + 1, np.int64), np.ones(classes, np.int64)
    return accumulate(Scorer(table, first_rows, sizes, frames.shape[1]), frames, posteriors).moments


def expected_parameters(
    scorer: Scorer, frames: Floats, posteriors: Posteriors
) -> tuple[Floats, Floats]:
    """For each entry, Σ γ μ / σ² and Σ γ / σ² over its senone's Gaussians; (entries, dimensions).

    γ is the entry's weight times the Gaussian's share. Feature transforms need nothing else.
    """
    rows = simd.aligned_zeros(len(posteriors) + GROUP, scorer.table.shape[1])
    entries = (posteriors.offsets, posteriors.rows, posteriors.weights)
    _expect(scorer, new_block(scorer), frames, entries, simd.aligned_zeros(1, BLOCK), rows)
    rows, size = rows[: len(posteriors)], scorer.dimensions
    return rows[:, :size], -2 * rows[:, size : 2 * size]


def score_entries(scorer: Scorer, frames: Floats, posteriors: Posteriors) -> Floats:
    """(entries,): the log likelihood of each one's frame under its senone."""
    out = np.empty(len(posteriors), np.float32)
    entries = (posteriors.offsets, posteriors.rows, posteriors.weights)
    _score_entries(scorer, new_block(scorer), frames, entries, simd.aligned_zeros(1, BLOCK), out)
    return out


@jit
def _gather(terms: Floats, frames: Floats, rows: Ints, start: int, count: int) -> None:
    """Load the frames of a block of entries, while those of the next are fetched."""
    size, line = frames.shape[1], 64 // frames.itemsize
    for place in range(count):
        ahead = rows[min(start + place + BLOCK, len(rows) - 1)] * size
        for at in range(ahead, ahead + size - 1, line):
            simd.prefetch(frames, at)
        simd.prefetch(frames, ahead + size - 1)
        load_frame(terms, place, frames, rows[start + place])


@jit
def _share_block(
    scorer: Scorer,
    block: Block,
    frames: Floats,
    entries: _Entries,
    senone: int,
    start: int,
    scores: Floats,
) -> float:
    """Leave γ of a block of one senone's entries in `block.shares`; return their log likelihood."""
    offsets, rows, weights = entries
    count = min(BLOCK, offsets[senone + 1] - start)
    _gather(block.rows, frames, rows, start, count)
    complete_block(block, count)
    score_senone(scorer, block, senone, scores, np.int64(0))
    log_likelihood = 0.0
    for column in range(count):
        log_likelihood += weights[start + column] * scores[0, column]
        block.totals[0, column] = weights[start + column] / block.totals[0, column]
    for at in range(0, scorer.sizes[senone] * BLOCK, simd.LANES):
        share = simd.load(block.shares, at)
        # Shares too small to matter would end as denormal numbers, which are slow.
        share = simd.maximum(share, simd.splat(1e-12))
        simd.store(block.shares, at, share * simd.load(block.totals, at % BLOCK))
    return log_likelihood


@jit
def _accumulate(
    scorer: Scorer,
    block: Block,
    frames: Floats,
    summed: Floats,
    entries: _Entries,
    senones: tuple[int, int],
    work: tuple[bool, Floats, Floats, Floats],
    gaussians: Ints,
    moments: Floats,
    log_likelihoods: Floats,
) -> None:
    offsets, rows, _ = entries
    has_others, terms, products, scores = work
    for senone in range(senones[0], senones[1]):
        size = scorer.sizes[senone]
        for start in range(offsets[senone], offsets[senone + 1], BLOCK):
            log_likelihoods[senone] += _share_block(
                scorer, block, frames, entries, senone, start, scores
            )
            count = min(BLOCK, offsets[senone + 1] - start)
            if has_others:
                _gather(terms, summed, rows, start, count)
            for first in range(0, size, GROUP):
                for lane in range(0, terms.shape[1], simd.LANES):
                    sums = simd.four_products(
                        block.shares, first * BLOCK, BLOCK, 1, terms, lane, count
                    )
                    simd.store_four(products, 0, lane, sums)
                for row in range(min(GROUP, size - first)):
                    total = moments[gaussians[senone] + first + row]
                    for column in range(len(total)):
                        total[column] += products[row, column]


@jit
def _expect(
    scorer: Scorer, block: Block, frames: Floats, entries: _Entries, scores: Floats, out: Floats
) -> None:
    offsets, width = entries[0], scorer.table.shape[1]
    for senone in range(len(scorer.sizes)):
        table_at, size = scorer.first_rows[senone] * width, scorer.sizes[senone]
        for start in range(offsets[senone], offsets[senone + 1], BLOCK):
            _share_block(scorer, block, frames, entries, senone, start, scores)
            # The last four may run into the next senone's entries, which are written later.
            for column in range(0, min(BLOCK, offsets[senone + 1] - start), 4):
                for lane in range(0, width, simd.LANES):
                    sums = simd.four_products(
                        block.shares, column, 1, BLOCK, scorer.table, table_at + lane, size
                    )
                    simd.store_four(out, start + column, lane, sums)


@jit
def _score_entries(
    scorer: Scorer, block: Block, frames: Floats, entries: _Entries, scores: Floats, out: Floats
) -> None:
    offsets = entries[0]
    for senone in range(len(scorer.sizes)):
        for start in range(offsets[senone], offsets[senone + 1], BLOCK):
            _share_block(scorer, block, frames, entries, senone, start, scores)
            for column in range(min(BLOCK, offsets[senone + 1] - start)):
                out[start + column] = scores[0, column]
