"""Forward-backward through a chain of states whose edges are roughly known."""

import math
from typing import NamedTuple

import numpy as np

from senone.runtime.arrays import Floats, Ints, offsets_of
from senone.runtime.jit import jit, jit_inline

_NEGLIGIBLE = -20.0  # a log probability
_STEPS = 128  # for each unit of the table of log(1 + exp(-x)); a line between them is out by 2e-6
_LOG_SUMS = np.logaddexp(0, -np.arange(-_NEGLIGIBLE * _STEPS + 2) / _STEPS)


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


def expected_edges(frames: Floats, means: Floats, rewards: Floats, edges: Edges) -> Floats:
    """(states + 1,): the posterior mean of each edge, in frames.

    State j takes at least one frame, and is a Gaussian of variance 1 around `means[j]`. An edge
    before frame t adds `rewards[t]` to the log score; there is one more than there are frames.
    """
    cells = offsets_of(edges.lasts - edges.firsts + 1)
    spans = offsets_of(edges.lasts[1:] - edges.firsts[:-1])
    forward, backward = np.zeros((2, cells[-1]))
    expected = edges.firsts.astype(np.float64)
    zeros = cells[:-1] - edges.firsts
    work = (forward, backward, np.empty(spans[-1], np.float32))
    _forward_backward(frames, means, rewards, edges, zeros, spans, work, expected)
    return expected


@jit
def _forward_backward(
    frames: Floats,
    means: Floats,
    rewards: Floats,
    edges: Edges,
    zeros: Ints,
    spans: Ints,
    work: tuple[Floats, Floats, Floats],
    expected: Floats,
) -> None:
    """Cell `zeros[j] + t` holds the log score of all before, or after, edge j if it lies at t.

    State j's scores of the frames that it may take start at `spans[j]`.
    """
    forward, backward, all_scores = work
    for j in range(len(means)):
        first, inside, scores = edges.firsts[j], -np.inf, all_scores[spans[j] :]
        _score(frames, first, edges.lasts[j + 1], means[j], scores)
        for t in range(first, edges.lasts[j + 1]):
            if t <= edges.lasts[j]:
                inside = _log_add(inside, forward[zeros[j] + t])
            inside += scores[t - first]
            if t + 1 >= edges.firsts[j + 1]:
                forward[zeros[j + 1] + t + 1] = inside + _prior(rewards, edges, j + 1, t + 1)

    total = forward[-1] - _prior(rewards, edges, len(means), len(frames))
    for j in range(len(means) - 1, 0, -1):
        first, inside, scores = edges.firsts[j], -np.inf, all_scores[spans[j] :]
        for t in range(edges.lasts[j + 1] - 1, first - 1, -1):
            if t + 1 >= edges.firsts[j + 1]:
                inside = _log_add(inside, backward[zeros[j + 1] + t + 1])
            inside += scores[t - first]
            if t <= edges.lasts[j]:
                backward[zeros[j] + t] = inside + _prior(rewards, edges, j, t)
                posterior = forward[zeros[j] + t] + inside - total
                if posterior > _NEGLIGIBLE:
                    expected[j] += (t - first) * math.exp(posterior)


@jit_inline
def _score(frames: Floats, first: int, stop: int, mean: Floats, scores: Floats) -> None:
    for t in range(first, stop):
        frame, distance = frames[t], np.float32(0)
        for d in range(len(mean)):
            distance += (frame[d] - mean[d]) * (frame[d] - mean[d])
        scores[t - first] = -0.5 * distance


@jit_inline
def _prior(rewards: Floats, edges: Edges, j: int, t: int) -> float:
    precision = edges.precisions[j]
    return rewards[t] - 0.5 * precision * (t - edges.centres[j]) ** 2 if precision else 0.0


@jit_inline
def _log_add(a: float, b: float) -> float:
    if not abs(a - b) < -_NEGLIGIBLE:
        return max(a, b)
    place = abs(a - b) * _STEPS
    below = np.uint64(place)
    left, right = _LOG_SUMS[below], _LOG_SUMS[below + np.uint64(1)]
    return max(a, b) + left + (place - below) * (right - left)
