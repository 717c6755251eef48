"""Forward-backward through a chain of states whose edges are roughly known."""

from typing import NamedTuple

import numpy as np

from senone.runtime import simd
from senone.runtime.arrays import Floats, Ints
from senone.runtime.jit import jit, jit_inline

# Probabilities that would otherwise underflow: before, and given all frames.
_LEAST_FORWARD, _LEAST_POSTERIOR = 1e-150, 1e-30


class Edges(NamedTuple):
    """What is known of the edges between states. Edge j is the first frame of state j.

    Each array is (states + 1,). The first edge must be held at 0, and the last at the end.
    """

    firsts: Ints
    lasts: Ints
    """Each edge lies in this range, ends included. Both rise strictly."""
    centres: Floats
    precisions: Floats
    """Of a Gaussian prior on each edge. At 0 there is neither a prior nor a reward."""


def expected_edges(
    frames: Floats, means: Floats, variances: Floats, rewards: Floats, edges: Edges
) -> Floats:
    """(states + 1,): the posterior mean of each edge, in frames.

    State j takes at least one frame, and is a Gaussian around `means[j]`; all share `variances`.
    An edge before frame t multiplies the probability by `rewards[t]`.
    """
    count, scales = len(means), np.sqrt(0.5 / variances).astype(np.float32)
    table = np.zeros((len(scales) + 3, count + simd.LANES), np.float32)
    np.multiply(means.T, scales[:, None], out=table[:-3, :count])
    table[-3:, : count + 1] = edges.centres, -0.5 * edges.precisions, edges.precisions > 0
    entered = np.empty((edges.lasts[1:] - edges.firsts[:-1]).sum(), np.float32)
    band = np.empty((2, count + simd.LANES), np.float32)
    forward, posteriors, expected = np.zeros((3, count + 1))
    _forward(frames, scales, rewards, table, edges, band, forward, entered)
    _backward(edges, entered, posteriors, expected)
    return expected


@jit
def _forward(
    frames: Floats,
    scales: Floats,
    rewards: Floats,
    table: Floats,
    edges: Edges,
    band: Floats,
    forward: Floats,
    entered: Floats,
) -> None:
    """For each frame, and each state that may take it: the share of paths that have just entered.

    `forward[j + 1]` is α of state j, scaled anew at each frame (Rabiner, 1989).
    """
    low, high, cell, scale = 0, 0, 0, 1.0
    forward[0] = 1
    for t in range(len(frames)):
        low += t == edges.lasts[low + 1]
        high += t == edges.firsts[high]
        for state in range(low, high, simd.LANES):
            _score(frames[t], t, scales, rewards[t], table, state, band, state - low)
        before, total = forward[low], 0.0
        forward[low] = 0
        alphas, shares = forward[low + 1 : high + 1], entered[cell:]
        for k in range(len(alphas)):
            entering, before = before * band[1, k], alphas[k]
            shares[k] = entering / (entering + before)
            alphas[k] = max((entering + before) * band[0, k] * scale, _LEAST_FORWARD)
            total += alphas[k]
        cell, scale = cell + high - low, 1 / total


@jit_inline
def _score(
    frame: Floats,
    t: int,
    scales: Floats,
    reward: float,
    table: Floats,
    state: int,
    band: Floats,
    place: int,
) -> None:
    """For a vector of states: the frame's likelihood, and the weight of an edge before it."""
    width, squares = table.shape[1], simd.splat(0.0)
    for d in range(len(frame)):
        distance = simd.splat(frame[d] * scales[d]) - simd.load(table, d * width + state)
        squares = squares - distance * distance
    simd.store(band, place, simd.exp(squares))
    at = len(frame) * width + state
    distance = simd.splat(t) - simd.load(table, at)
    prior = simd.exp(distance * distance * simd.load(table, at + width))
    bonus = simd.load(table, at + 2 * width) * simd.splat(reward - 1)
    simd.store(band, band.shape[1] + place, prior + prior * bonus)


@jit
def _backward(edges: Edges, entered: Floats, posteriors: Floats, expected: Floats) -> None:
    """Each state hands the share of its posterior that has just entered to the state before."""
    high, cell = len(expected) - 1, len(entered)
    low, posteriors[high], expected[high] = high - 1, 1, edges.lasts[high]
    for t in range(edges.lasts[high] - 1, 0, -1):
        low -= t < edges.lasts[low]
        high -= t < edges.firsts[high - 1]
        cell -= high - low
        gammas, shares, means = posteriors[low : high + 1], entered[cell:], expected[low:]
        staying = 0.0
        for k in range(high - low):
            entering = gammas[k + 1] * shares[k]
            means[k] += t * entering
            gammas[k] = staying + entering if staying + entering > _LEAST_POSTERIOR else 0.0
            staying = gammas[k + 1] - entering
        gammas[high - low] = staying
