"""What the sound says about each state of a path, in terms that mean the same under any model.

Paths are measured against the acoustic model pooled into one Gaussian for each state of a phone,
with one variance. So few parameters cannot learn a wrong transcript by heart, and a large model
and a small one pool to much the same.
"""

from weakref import WeakKeyDictionary

import numpy as np

from senone.acoustic import AcousticModel, Inventory, Mixtures
from senone.acoustic.inventory import FIRST_PHONE, GARBAGE_UNIT, PAUSE_UNIT
from senone.acoustic.scoring import BLOCK, GROUP, Block, Scorer, load_block, new_block
from senone.runtime import simd
from senone.runtime.arrays import Floats, Ints, Records, expand_ranges, group_offsets
from senone.runtime.jit import jit, jit_inline
from senone.runtime.parallel import map_shards, split_evenly
from senone.scorers import SpeakerScores

COLUMNS = 10
FRAMES, FIT, GOP, RANK, SPEECH, OVER_PAUSE, SPREAD, GARBAGE, STATES, HURRIED = range(COLUMNS)
"""Sums over a state's frames of: 1; the fit; the phone's log likelihood less the best phone's
(goodness of pronunciation; Witt and Young, 2000); the logarithm of its rank; P(speech); the
best phone's lead over the pause, and over the mean; and 1 for garbage. Then 1 for the state, and 1
if it has a single frame."""

_SHARD_FRAMES = 30_000
_pooled: WeakKeyDictionary[Mixtures, Scorer] = WeakKeyDictionary()


def state_evidence(scores: SpeakerScores, states: Records) -> Floats:
    """(states, COLUMNS), for `timeline.STATE`s that start at rows of `scores.frames`."""
    frames, mixtures = scores.frames, scores.acoustic.mixtures
    speech, inventory = frames.speech_probability, scores.acoustic.inventory
    if inventory.oov_phone:  # It is to be judged as the garbage model that it stands in for.
        states, is_oov = states.copy(), np.array(inventory.phones) == inventory.oov_phone
        states["unit"][is_oov[states["unit"]]] = GARBAGE_UNIT
    if (monophones := _pooled.get(mixtures)) is None:
        monophones = _pooled[mixtures] = _unpadded(pooled_monophones(scores.acoustic))

    def sums(shard: range) -> Floats:
        part, totals = states[shard.start : shard.stop], np.zeros((len(shard), 5))
        sizes = len(monophones.table), len(inventory) + 1, 5
        densities, units, columns = (simd.aligned_zeros(size, BLOCK) for size in sizes)
        work = np.empty(BLOCK, int), new_block(monophones), densities, units, columns
        _measure(monophones, frames.values, speech, part, *work, totals)
        return totals

    lengths = states["frames"]
    measured = np.concatenate([*map_shards(sums, split_evenly(lengths, _SHARD_FRAMES))])
    garbage = lengths * (states["unit"] == GARBAGE_UNIT)
    counts = _state_counts(inventory, states)
    return np.column_stack([lengths, states["fit"], measured, garbage, counts])


def _unpadded(mixtures: Mixtures) -> Scorer:
    """With each mixture's Gaussians straight after the last one's."""
    padded, count = mixtures.scorer, len(mixtures.weights)
    rows = expand_ranges(padded.first_rows[:-1], padded.first_rows[:-1] + padded.sizes)[1]
    table = simd.aligned_zeros(count + -count % GROUP, padded.table.shape[1])
    table[:count] = padded.table[rows]
    return padded._replace(table=table, first_rows=mixtures.offsets)


@jit
def _measure(
    monophones: Scorer,
    frames: Floats,
    speech: Floats,
    states: Records,
    owners: Ints,
    block: Block,
    densities: Floats,
    scores: Floats,
    columns: Floats,
    totals: Floats,
) -> None:
    """Sum the columns from GOP to SPREAD, taking consecutive frames a block at a time."""
    state, done, aligned = 0, 0, scores[-1]
    while state < len(states):
        row, size = states[state].start + done, 0
        while size < BLOCK and state < len(states) and states[state].start + done == row + size:
            owners[size], columns[2, size] = state, speech[row + size]
            size, done = size + 1, done + 1
            is_over = done >= states[state].frames
            state, done = state + is_over, done * (not is_over)
        load_block(block, frames, row)
        for lane in range(0, size, simd.LANES):
            _score_units(monophones, block, lane, densities, scores)
        for frame in range(size):
            aligned[frame] = scores[states[owners[frame]].unit, frame]
        for lane in range(0, size, simd.LANES):
            _compare(scores, lane, columns)
        for frame in range(size):
            for column in range(5):
                totals[owners[frame], column] += columns[column, frame]


@jit_inline
def _compare(scores: Floats, lane: int, columns: Floats) -> None:
    """The last row of `scores` is of the aligned unit."""
    count = len(scores) - 1
    aligned, best = simd.load(scores, count * BLOCK + lane), simd.splat(-np.inf)
    total, zero, rank = simd.splat(0.0), simd.splat(0.0), simd.splat(1.0)
    for unit in range(FIRST_PHONE, count):
        score = simd.load(scores, unit * BLOCK + lane)
        best, total = simd.maximum(best, score), total + score
        lead = simd.maximum(score - aligned, zero)
        rank = rank - simd.maximum(lead * simd.splat(-1e30), simd.splat(-1.0))  # +1 if it leads
    phones = simd.splat(count - FIRST_PHONE)
    simd.store(columns, lane, aligned - best)
    simd.store(columns, BLOCK + lane, simd.log(rank) / simd.log(phones + simd.splat(1.0)))
    simd.store(columns, 3 * BLOCK + lane, best - simd.load(scores, PAUSE_UNIT * BLOCK + lane))
    simd.store(columns, 4 * BLOCK + lane, best - total / phones)


@jit_inline
def _score_units(
    monophones: Scorer, block: Block, lane: int, densities: Floats, scores: Floats
) -> None:
    """Log likelihoods without the terms in x², which one variance makes the same for all units."""
    table, size, width = monophones.table, monophones.dimensions, monophones.table.shape[1]
    for row in range(0, len(table), GROUP):
        products = simd.four_products(table, row * width, width, 1, block.terms, lane, size)
        simd.store_four(densities, row, lane, products)
    for unit in range(len(monophones.sizes)):
        states = range(monophones.first_rows[unit], monophones.first_rows[unit + 1])
        best, total = simd.splat(-np.inf), simd.splat(0.0)
        for row in states:
            at = row * BLOCK + lane
            density = simd.load(densities, at) + simd.load_splat(table, row * width + 2 * size)
            simd.store(densities, at, density)
            best = simd.maximum(best, density)
        for row in states:
            total = total + simd.exp(simd.load(densities, row * BLOCK + lane) - best)
        simd.store(scores, unit * BLOCK + lane, best + simd.log(total))


def _state_counts(inventory: Inventory, states: Records) -> Floats:
    """(states, 2): the columns STATES and HURRIED.

    They tell of haste only where every state could last. In MFA's phones the outer states cannot,
    so such a phone gets the counts that three states which share its frames at random would have.
    """
    lengths, firsts = states["frames"], np.flatnonzero(states["opens"])
    counts = np.column_stack([lengths > 0, lengths == 1]).astype(float)
    if not (loops := inventory.all_states_loop).all():
        hurried = 2 / np.maximum(np.add.reduceat(lengths, firsts) - 1, 2)
        is_rigid = ~loops[states["unit"]]
        counts[is_rigid] = 0
        counts[firsts] += 3 * np.column_stack([hurried > 0, hurried]) * is_rigid[firsts, None]
    return counts


def pooled_monophones(model: AcousticModel) -> Mixtures:
    """A mixture for each unit, with the mean of each of its states over all contexts."""
    mixtures, (units, states, senones) = model.mixtures, model.tree.uses(model.inventory)
    firsts = np.flatnonzero(np.diff(units, prepend=-1) | np.diff(states, prepend=-1))
    # Commoner senones were given more Gaussians, so each Gaussian counts for 1 on average.
    weights = mixtures.weights / mixtures.total_by_senone(mixtures.weights)[mixtures.senones]
    weights = (weights * mixtures.sizes[mixtures.senones])[:, None]
    counts, sums, squares = (
        np.add.reduceat(mixtures.total_by_senone(weights * moment)[senones], firsts)
        for moment in (1, mixtures.means, mixtures.variances + mixtures.means**2)
    )
    means, offsets = sums / counts, group_offsets(units[firsts], len(model.inventory))
    variance = (squares - sums * means).sum(0) / counts.sum()
    shares = 1 / np.diff(offsets)[units[firsts]]
    return Mixtures(offsets, shares, means, np.broadcast_to(variance, means.shape))
