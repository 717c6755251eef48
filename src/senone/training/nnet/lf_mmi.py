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
_LEAST_LIKELIHOOD = 1e-20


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
            group_offsets(firsts, senones),
            followers.astype(np.uint32),
            shares.astype(np.float32),
            (priors / priors.sum()).astype(np.float32),
        )

    def loss_and_gradient(self, likelihoods: Floats, allowed: Ints) -> tuple[float, Floats]:
        """-log P(numerator paths) of some chunks, and its gradient in the log likelihoods.

        `likelihoods` are (frames, chunks, senones). `allowed`, (frames, chunks, any), has the
        senones that are right for each frame; if the first is negative, the frame says nothing.
        """
        gradient = np.empty_like(likelihoods)
        workspace = np.empty((4, len(likelihoods), len(self.priors)), np.float32)
        return _loss_and_gradient(self, likelihoods, allowed, workspace, gradient), gradient


@jit
def _loss_and_gradient(
    bigram: DenominatorGraph,
    likelihoods: Floats,
    allowed: Ints,
    workspace: Floats,
    gradient: Floats,
) -> float:
    frames, chunks, senones = likelihoods.shape
    of_all, of_right, loss = workspace[0], workspace[1], 0.0
    denominator, numerator = workspace[2], workspace[3]
    for chunk in range(chunks):
        for t in range(frames):
            is_blank = allowed[t, chunk, 0] < 0
            for s in range(senones):
                of_all[t, s] = 1 if is_blank else likelihoods[t, chunk, s] + _LEAST_LIKELIHOOD
                of_right[t, s] = is_blank
            for s in allowed[t, chunk]:
                if s >= 0:
                    of_right[t, s] = of_all[t, s]
        loss += _occupancies(bigram, of_all, denominator)
        loss -= _occupancies(bigram, of_right, numerator)
        for t in range(frames):
            counts = np.float32(allowed[t, chunk, 0] >= 0)
            for s in range(senones):
                gradient[t, chunk, s] = counts * (denominator[t, s] - numerator[t, s])
    return loss


@jit
def _occupancies(bigram: DenominatorGraph, likelihoods: Floats, gamma: Floats) -> float:
    """Forward-backward, which uses up `likelihoods`. It gives the log of the sum over all paths."""
    offsets, followers, probabilities, priors = bigram
    frames, senones = gamma.shape
    total, leak = 0.0, np.float32(_LEAK)
    for t in range(frames):
        now = gamma[t]
        for s in range(senones):
            now[s] = leak * priors[s]
        for s in range(senones if t else 0):
            before = gamma[t - 1, s]
            if before > _NEGLIGIBLE:
                for arc in range(offsets[s], offsets[s + 1]):
                    now[followers[arc]] += before * probabilities[arc]
        total += np.log(_normalised_product(now, likelihoods[t]))

    # Each row of `likelihoods` is multiplied by the backward probabilities in turn.
    for t in range(frames - 2, -1, -1):
        later, leaked = likelihoods[t + 1], np.float32(0)
        for s in range(senones):
            leaked += leak * priors[s] * later[s]
        for s in range(senones):
            if gamma[t, s] > _NEGLIGIBLE:
                onward = np.float32(0)
                for arc in range(offsets[s], offsets[s + 1]):
                    onward += probabilities[arc] * later[followers[arc]]
                gamma[t, s] *= 1 + onward / leaked
                likelihoods[t, s] *= 1 + onward / leaked
        _normalise(gamma[t])
    return total


@jit_inline
def _normalised_product(values: Floats, factors: Floats) -> float:
    for s in range(len(values)):
        values[s] *= factors[s]
    return _normalise(values)


@jit_inline
def _normalise(values: Floats) -> float:
    total = np.float32(0)
    for s in range(len(values)):
        total += values[s]
    for s in range(len(values)):
        values[s] /= total
    return np.float64(total)
