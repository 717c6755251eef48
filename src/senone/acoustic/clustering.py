"""State tying with no questions: untied triphones, and bottom-up clustering (HTK's TC)."""

import heapq
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from senone.acoustic.forest import Forest, Items
from senone.acoustic.inventory import LEFT, RIGHT, STATE, UNIT, Inventory
from senone.acoustic.questions import Questions
from senone.acoustic.splitting import fit
from senone.acoustic.tree import LEAF
from senone.runtime.arrays import Floats, Ints
from senone.runtime.jit import jit

_LEAST_BACK_OFF = 20.0  # frames

_Pattern = tuple[int, ...]
"""The values of the first few of some columns."""


def untied_forest(
    items: Items, inventory: Inventory, columns: Sequence[int], least_frames: float
) -> tuple[Forest, Questions]:
    """A cluster for each context that has `least_frames`, and trees that only look them up.

    Other contexts lose one of `columns` after another, from the last, until they have the frames
    together. Of the two neighbours, a state keeps that longer which is nearer to it.
    """
    forest, width = Forest.of(items), 2 * len(items.floor) + 1
    frames = items.moments[:, width - 1 :: width].sum(1)
    questions: dict[tuple[int, int], int] = {}

    def look_up(node: int, order: list[int], clusters: dict[_Pattern, int]) -> None:
        by_value: dict[int, dict[_Pattern, int]] = defaultdict(dict)
        for pattern, cluster in clusters.items():
            if pattern:
                by_value[pattern[0]][pattern[1:]] = cluster
        for value, rest in by_value.items():
            question = questions.setdefault((order[0], value), len(questions))
            node = forest.branch(node, question, rest.get((), forest.children[node]))
            look_up(node + 1, order[1:], rest)

    for root, rows in enumerate(items.by_root()):
        if len(rows):
            unit, state = items.contexts[rows[0], [UNIT, STATE]]
            near = RIGHT if 2 * state >= inventory.state_counts[unit] else LEFT
            order = sorted(columns, key=lambda column: column != near)
            pools = _pools(items.contexts[rows][:, order], frames[rows], least_frames)
            forest.clusters[root] = rows[pools.pop(())]
            clusters = {key: forest.add_cluster(rows[pool], root) for key, pool in pools.items()}
            look_up(root, order, clusters)
    return forest, Questions.of([(column, [value], "") for column, value in questions], inventory)


def _pools(contexts: Ints, frames: Floats, least_frames: float) -> dict[_Pattern, list[int]]:
    """The rows that each pattern stands for, the commonest first. The empty one always has some."""
    pools: dict[_Pattern, list[int]] = defaultdict(list, {(): []})
    for row, context in enumerate(contexts.tolist()):
        pools[tuple(context)].append(row)

    def occupancy(pattern: _Pattern) -> float:
        return float(frames[pools[pattern]].sum())

    for length in range(contexts.shape[1], 0, -1):
        for pattern in [key for key in pools if len(key) == length]:
            if occupancy(pattern) < least_frames:
                pools[pattern[:-1]] += pools.pop(pattern)
    # Unseen contexts need a trained senone too, and the rarest that were seen are most like them.
    patterns = sorted(filter(None, pools), key=occupancy, reverse=True)
    while patterns and occupancy(()) < max(least_frames, _LEAST_BACK_OFF):
        rows = pools.pop(pattern := patterns.pop())
        while pattern not in pools:
            pattern = pattern[:-1]
        pools[pattern] += rows
    return {pattern: pools[pattern] for pattern in [(), *patterns]}


def merge_clusters(forest: Forest, items: Items, senones: int, least_loss: float) -> None:
    """Merge clusters under one root, the closest pair first.

    It goes on while there are over `senones`, or a pair loses under `least_loss` in log likelihood.
    """
    roots = np.array(forest.cluster_roots)
    moments = np.array([items.moments[rows].sum(0) for rows in forest.clusters])
    by_root = [
        _merges(np.flatnonzero(roots == root), moments, items.floor) for root in np.unique(roots)
    ]
    count, into = items.root_sizes[roots].sum(), np.arange(len(roots))
    for loss, kept, merged in heapq.merge(*by_root):
        if count <= senones and loss >= least_loss:
            break
        into[into == merged] = kept
        count -= items.root_sizes[roots[kept]]
    for node, question in enumerate(forest.questions):
        if question == LEAF:
            forest.children[node] = int(into[forest.children[node]])


def _merges(clusters: Ints, moments: Floats, floor: Floats) -> Iterator[tuple[float, int, int]]:
    """The loss and the pair of each merge in turn. Each cluster remembers only its nearest."""
    moments, count = moments[clusters], len(clusters)
    fits = np.array([fit(row, row, 0.0, floor) for row in moments])
    nearest, least, losses = np.zeros(count, int), np.zeros(count), np.empty(count)

    def find_nearest(cluster: int) -> None:
        _merging_losses(moments, fits, cluster, floor, losses)
        nearest[cluster], least[cluster] = losses.argmin(), losses.min()

    for cluster in range(count):
        find_nearest(cluster)
    for _ in range(count - 1):
        kept = int(least.argmin())
        merged = int(nearest[kept])
        yield float(least[kept]), clusters[kept], clusters[merged]
        moments[kept] += moments[merged]
        fits[kept] = fit(moments[kept], moments[kept], 0.0, floor)
        fits[merged], least[merged], nearest[merged] = np.inf, np.inf, -1
        # The merged cluster is among these, so the closest pair is known to one of its two.
        for cluster in np.flatnonzero((nearest == kept) | (nearest == merged)).tolist():
            find_nearest(cluster)


@jit
def _merging_losses(
    moments: Floats, fits: Floats, cluster: int, floor: Floats, losses: Floats
) -> None:
    for other in range(len(moments)):
        losses[other] = np.inf
        if other != cluster and fits[other] < np.inf:
            together = fit(moments[cluster], moments[other], -1.0, floor)
            losses[other] = fits[cluster] + fits[other] - together
