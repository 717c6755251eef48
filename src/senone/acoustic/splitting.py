"""Growing phonetic decision trees from the top (Young, Odell and Woodland, 1994)."""

import heapq
from typing import NamedTuple

import numpy as np

from senone.acoustic.forest import Forest, Items
from senone.acoustic.questions import Questions
from senone.runtime.arrays import Bools, Floats, Ints
from senone.runtime.jit import jit

_LEAST_COUNT = 1e-3  # Fewer are only the rounding of a difference.


class _Rules(NamedTuple):
    columns: Ints
    members: Bools
    least_frames: float
    floor: Floats


def grow_forest(
    items: Items,
    questions: Questions,
    senones: int,
    least_frames: float,
    least_gain: float,
    look_ahead: int,
) -> Forest:
    """Split the leaves, the best split first, while there is room within `senones`.

    Each side of a split keeps `least_frames` frames, and the split gains more than `least_gain`.
    Of the `look_ahead` best questions, that is taken which gains most with the next two splits.
    """
    forest, (columns, members, _) = Forest.of(items), questions
    rules = _Rules(columns, members, float(max(least_frames, _LEAST_COUNT)), items.floor)
    values = members.shape[1]
    work = (np.zeros((values + 2, items.moments.shape[1])), np.zeros(values, int))
    splits: list[tuple[float, int, int]] = []

    def gains_of(rows: Ints) -> Floats:
        gains = np.zeros(len(columns))
        _split_gains(rules, items.contexts, items.moments, rows, *work, gains)
        return gains

    def sides(rows: Ints, question: int) -> tuple[Ints, Ints]:
        answers = members[question, items.contexts[rows, columns[question]]]
        return rows[~answers], rows[answers]

    def two_steps(rows: Ints, question: int, gain: float) -> tuple[float, float, int]:
        """What it and the next splits gain beyond their price; and its worth as one split."""
        later = [gains_of(side).max() for side in sides(rows, question)]
        gains = [gain, *(more for more in later if more > least_gain)]
        net = sum(gains) - least_gain * len(gains)
        return net, max(gain, sum(gains) / len(gains)), question

    def consider(node: int) -> None:
        rows = forest.clusters[forest.children[node]]
        gains = gains_of(rows)
        question = int(gains.argmax())
        worth = gains[question]
        if look_ahead and worth > 0:
            # Questions of equal gain part these rows alike.
            distinct = np.unique(-gains.round(6), return_index=True)[1][:look_ahead]
            tried = [two_steps(rows, n, gains[n]) for n in distinct if gains[n] > 0]
            _, worth, question = max(tried, default=(0.0, worth, question))
        if worth > least_gain:
            heapq.heappush(splits, (-worth, node, question))

    for root in range(len(forest.clusters)):
        consider(root)
    count = int(items.root_sizes.sum())
    while splits:
        loss, node, question = heapq.heappop(splits)
        cluster = forest.children[node]
        root = forest.cluster_roots[cluster]
        if (count := count + int(items.root_sizes[root])) > senones:
            break
        forest.clusters[cluster], yes = sides(forest.clusters[cluster], question)
        no = forest.branch(node, question, forest.add_cluster(yes, root))
        forest.gains.append(-loss)
        consider(no)
        consider(no + 1)
    return forest


@jit
def _split_gains(
    rules: _Rules,
    contexts: Ints,
    moments: Floats,
    rows: Ints,
    sums: Floats,
    present: Ints,
    gains: Floats,
) -> None:
    """Set the gain in log likelihood of each question that leaves enough frames on both sides."""
    yes, whole, floor = sums[-2], sums[-1], rules.floor
    _clear(whole)
    for row in rows:
        _add(whole, moments[row])
    frames = _frames(whole, floor)
    if frames < 2 * rules.least_frames:
        return
    unsplit = fit(whole, whole, 0.0, floor)
    column, distinct = -1, 0
    for question in range(len(rules.columns)):
        if rules.columns[question] != column:
            column = rules.columns[question]
            distinct = _sum_by_value(contexts, column, moments, rows, sums, present)
        _clear(yes)
        for value in present[:distinct]:
            if rules.members[question, value]:
                _add(yes, sums[value])
        chosen = _frames(yes, floor)
        if min(chosen, frames - chosen) >= rules.least_frames:
            gains[question] = fit(yes, yes, 0.0, floor) + fit(whole, yes, 1.0, floor) - unsplit


@jit
def _sum_by_value(
    contexts: Ints, column: int, moments: Floats, rows: Ints, sums: Floats, present: Ints
) -> int:
    """Sum the rows by their value in a column; list those values in `present` and count them."""
    for row in rows:
        sums[contexts[row, column], -1] = -1
    distinct = 0
    for row in rows:
        value = contexts[row, column]
        if sums[value, -1] < 0:
            _clear(sums[value])
            present[distinct] = value
            distinct += 1
        _add(sums[value], moments[row])
    return distinct


@jit
def fit(moments: Floats, other: Floats, removed: float, floor: Floats) -> float:
    """The log likelihood of `moments - removed · other`, a Gaussian a state, but for a constant."""
    size, total = len(floor), 0.0
    for at in range(0, len(moments), 2 * size + 1):
        count = moments[at + 2 * size] - removed * other[at + 2 * size]
        if count < _LEAST_COUNT:
            continue
        # One logarithm serves as many dimensions as cannot overflow their product.
        for first in range(0, size, 20):
            volume = 1.0
            for d in range(first, min(first + 20, size)):
                mean = (moments[at + d] - removed * other[at + d]) / count
                square = (moments[at + size + d] - removed * other[at + size + d]) / count
                volume *= max(square - mean * mean, floor[d])
            total -= 0.5 * count * np.log(volume)
    return total


@jit
def _frames(moments: Floats, floor: Floats) -> float:
    total = 0.0
    for column in range(2 * len(floor), len(moments), 2 * len(floor) + 1):
        total += moments[column]
    return total


@jit
def _clear(total: Floats) -> None:
    for column in range(len(total)):
        total[column] = 0


@jit
def _add(total: Floats, part: Floats) -> None:
    for column in range(len(total)):
        total[column] += part[column]
