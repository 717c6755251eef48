"""Lattice-free MMI (LF-MMI): the alignment against all competing paths of a senone bigram.

The bigram is counted in the alignment (Xiong and others, 2016). The right sequence may move a
little in time, and any senone may follow any other at a price (Povey and others, 2016).
"""

from typing import NamedTuple, Self

import numpy as np

from senone.runtime.arrays import Floats, Ints, group_offsets
from senone.runtime.jit import jit, jit_inline

_LEAK = 0.02  # the probability that a senone is drawn from the prior, whatever came before
_LEAST_COUNT, _MOST_PAIRS = 2, 10_000_000
_NEGLIGIBLE = 2e-4  # a senone with less of a frame's forward probability can only leak


class DenominatorGraph(NamedTuple):
    """A senone bigram, as a leaky HMM: the arcs that leave each senone."""

    offsets: Ints
    """(senones + 1,)"""
    followers: Ints
    probabilities: Floats
    priors: Floats
    """(senones,)"""

    @classmethod
    def of(cls, labels: Ints, step: int, senones: int) -> Self:
        """Of frames that are a `step` apart. A negative label stands for none."""
        stride = 1 + len(labels) // _MOST_PAIRS
        before, after = labels[:-step:stride], labels[step::stride]
        paired = (before >= 0) & (after >= 0)
        pairs = before[paired].astype(np.int64) * senones + after[paired]
        pairs, counts = np.unique(pairs, return_counts=True)
        firsts, followers = np.divmod(pairs[counts >= _LEAST_COUNT], senones)
        counts = counts[counts >= _LEAST_COUNT]
        shares = (1 - _LEAK) * counts / np.bincount(firsts, counts, senones)[firsts]
        priors = np.bincount(labels[labels >= 0], minlength=senones) + 1
        return cls(
            group_offsets(firsts, senones).astype(np.uint32),
            followers.astype(np.uint32),
            shares.astype(np.float32),
            (priors / priors.sum()).astype(np.float32),
        )


@jit
def sequence_loss(
    bigram: DenominatorGraph, allowed: Ints, first: int, stop: int, work: Floats, active: Ints
) -> float:
    """-log P(numerator paths) of the frames from `first` to `stop`.

    `allowed`, (frames, any), has the senones that are right for each frame, or negative numbers.
    `work` is (5, frames, senones or more). The gradient in the log likelihoods is added to
    `work[0]`, and the likelihoods in `work[1]` are used up. `active` is (frames, senones + 1).
    """
    slopes, of_all, of_right = work[0, first:stop], work[1, first:stop], work[2, first:stop]
    denominator, numerator = work[3, first:stop], work[4, first:stop]
    for t in range(stop - first):
        of_right[t] = 0
        for s in allowed[first + t]:
            if s >= 0:
                of_right[t, s] = of_all[t, s]
    loss = _occupancies(bigram, of_all, denominator, active)
    loss -= _occupancies(bigram, of_right, numerator, active)
    for t in range(stop - first):
        for s in range(len(bigram.priors)):
            slopes[t, s] += denominator[t, s] - numerator[t, s]
    return loss


@jit
def _occupancies(
    bigram: DenominatorGraph, likelihoods: Floats, gamma: Floats, active: Ints
) -> float:
    """Forward-backward, which uses up `likelihoods`. It gives the log of the sum over all paths."""
    offsets, followers, probabilities, priors = bigram
    frames, senones = len(gamma), len(priors)
    total, leak = 0.0, np.float32(_LEAK)
    for t in range(frames):
        now, emitted = gamma[t, :senones], likelihoods[t]
        for s in range(senones):
            now[s] = leak * priors[s]
        for s in active[t - 1, : active[t - 1, -1] if t else 0]:
            before = gamma[t - 1, s]
            for arc in range(offsets[s], offsets[s + 1]):
                now[followers[arc]] += before * probabilities[arc]
        for s in range(senones):
            now[s] *= emitted[s]
        total += np.log(_normalise(now))
        active[t, -1] = _list_active(now, active[t])

    # Each row of `likelihoods` is multiplied by the backward probabilities in turn.
    for t in range(frames - 2, -1, -1):
        later, leaked = likelihoods[t + 1], np.float32(0)
        for s in range(senones):
            leaked += leak * priors[s] * later[s]
        for s in active[t, : active[t, -1]]:
            onward = np.float32(0)
            for arc in range(offsets[s], offsets[s + 1]):
                onward += probabilities[arc] * later[followers[arc]]
            gamma[t, s] *= 1 + onward / leaked
            likelihoods[t, s] *= 1 + onward / leaked
        _normalise(gamma[t, :senones])
    return total


@jit_inline
def _list_active(forward: Floats, senones: Ints) -> int:
    """Write the senones whose probability is not negligible, and count them."""
    count = np.uint64(0)
    for s in range(len(forward)):
        senones[count] = s
        count += np.uint64(forward[s] > np.float32(_NEGLIGIBLE))
    return count  # type: ignore[return-value]


@jit_inline
def _normalise(values: Floats) -> float:
    total = np.float32(0)
    for s in range(len(values)):
        total += values[s]
    for s in range(len(values)):
        values[s] /= total
    return np.float64(total)
