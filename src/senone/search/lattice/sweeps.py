"""Single passes over the arcs of an acyclic graph. Arcs are sorted by source; indices are int32."""

import math

import numpy as np

from senone.runtime.arrays import Floats, Ints, group_offsets
from senone.runtime.jit import jit


def only(node: int, nodes: int) -> Floats:
    """Log one at `node` and log zero at the others, to start a sweep from."""
    values = np.full(nodes, -np.inf)
    values[node] = 0.0
    return values


@jit
def best_forward(sources: Ints, targets: Ints, scores: Floats, best: Floats) -> None:
    """Raise `best` of each node to that of the best way into it."""
    for arc in range(len(sources)):
        score = best[sources[arc]] + scores[arc]
        if score > best[targets[arc]]:
            best[targets[arc]] = score


@jit
def best_backward(sources: Ints, targets: Ints, scores: Floats, best: Floats) -> None:
    """Raise `best` of each node to that of the best way out of it."""
    for arc in range(len(sources) - 1, -1, -1):
        score, known = scores[arc] + best[targets[arc]], best[sources[arc]]
        best[sources[arc]] = score if score > known else known


@jit
def follow_best(sources: Ints, targets: Ints, scores: Floats, best: Floats, path: Ints) -> int:
    """After `best_backward`: write the arcs of the best path from node 0, and count them."""
    node = length = 0
    for arc in range(len(sources)):
        if sources[arc] == node and scores[arc] + best[targets[arc]] == best[node]:
            path[length] = arc
            length += 1
            node = int(targets[arc])
    return length


@jit
def forward_backward(
    sources: Ints, targets: Ints, scores: Floats, ahead: Floats, visits: Floats
) -> None:
    """Turn the log `scores` into the arcs' posteriors, and fill `visits` with the nodes'.

    `ahead` comes as `only` the last node, and `visits` as zeros. The backward pass leaves the
    probability of each arc given its source, so the forward pass needs no logarithms.
    """
    stop = len(sources)
    while stop > 0:
        node, first, peak = sources[stop - 1], stop, -math.inf
        while first > 0 and sources[first - 1] == node:
            first -= 1
            scores[first] += ahead[targets[first]]
            peak = scores[first] if scores[first] > peak else peak
        total = 0.0
        for arc in range(first, stop):
            scores[arc] = math.exp(scores[arc] - peak) if peak > -math.inf else 0.0
            total += scores[arc]
        if total > 0.0:
            ahead[node] = peak + math.log(total)
            for arc in range(first, stop):
                scores[arc] /= total
        stop = first
    visits[0] = 1.0
    for arc in range(len(sources)):
        scores[arc] *= visits[sources[arc]]
        visits[targets[arc]] += scores[arc]


def topological_order(sources: Ints, targets: Ints, nodes: int) -> Ints:
    """The nodes, each before its successors (Kahn, 1962), for arcs in any order.

    Nodes on a cycle or behind one are missing.
    """
    order = np.arange(nodes)
    if (sources < targets).all():
        return order
    successors = targets[np.argsort(sources)].astype(np.int64)
    waiting = np.bincount(targets, minlength=nodes)
    return order[: _release_nodes(group_offsets(sources, nodes), successors, waiting, order)]


@jit
def _release_nodes(offsets: Ints, successors: Ints, waiting: Ints, order: Ints) -> int:
    done = ready = 0
    for node in range(len(waiting)):
        if waiting[node] == 0:
            order[ready] = node
            ready += 1
    while done < ready:
        for arc in range(offsets[order[done]], offsets[order[done] + 1]):
            waiting[successors[arc]] -= 1
            if waiting[successors[arc]] == 0:
                order[ready] = successors[arc]
                ready += 1
        done += 1
    return ready
