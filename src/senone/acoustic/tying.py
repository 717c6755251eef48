"""Growing the decision trees that tie states (Young, Odell and Woodland, 1994)."""

import heapq
from typing import NamedTuple

import numpy as np

from senone.acoustic.estimation import variance_floor
from senone.acoustic.inventory import FIRST_PHONE, STATE, UNIT, Inventory
from senone.acoustic.questions import find_questions
from senone.acoustic.tree import LEAF, ContextTree
from senone.runtime.arrays import Bools, Floats, Ints, group_offsets
from senone.runtime.jit import jit


class _Questions(NamedTuple):
    columns: Ints
    members: Bools
    least_frames: float
    floor: Floats


def grow_tree(
    inventory: Inventory,
    contexts: Ints,
    moments: Floats,
    leaves: int,
    least_frames: float,
    least_gain: float = 0.0,
) -> ContextTree:
    """Split the states of the monophones, the best split first, until there are `leaves`.

    `contexts` is (n, 5), and `moments` has their sums of [x, x², 1]. Each side of a split keeps
    `least_frames` frames, and the split gains `least_gain` in log likelihood (HTK's RO and TB).
    The pause and the garbage model stay without context.
    """
    start = ContextTree.monophones(inventory)
    columns, members = find_questions(inventory, contexts, moments)
    asked = _Questions(columns, members, float(least_frames), variance_floor(moments))
    room = (np.zeros((members.shape[1] + 2, moments.shape[1])), np.zeros(members.shape[1], int))
    questions, children = start.questions.tolist(), start.children.tolist()
    splits: list[tuple[float, int, int, Ints]] = []

    def consider(node: int, rows: Ints) -> None:
        gain, question = _best_split(asked, contexts, moments, rows, *room)
        if question != LEAF and gain > least_gain:
            heapq.heappush(splits, (-gain, node, question, rows))

    roots = start.roots[contexts[:, UNIT], contexts[:, STATE]]
    by_root = np.split(np.argsort(roots), group_offsets(roots, len(questions))[1:-1])
    for node in range(start.roots[FIRST_PHONE - 1].max() + 1, len(questions)):
        consider(node, by_root[node])

    senones = start.senone_count
    while splits and senones < leaves:
        _, node, question, rows = heapq.heappop(splits)
        no = len(questions)
        questions += [LEAF, LEAF]
        children += [children[node], senones]
        questions[node], children[node] = question, no
        senones += 1
        answers = members[question, contexts[rows, columns[question]]]
        consider(no, rows[~answers])
        consider(no + 1, rows[answers])

    asking = np.array(questions)
    used, asking[asking != LEAF] = np.unique(asking[asking != LEAF], return_inverse=True)
    return ContextTree(start.roots, asking, np.array(children), columns[used], members[used])


@jit
def _best_split(
    questions: _Questions, contexts: Ints, moments: Floats, rows: Ints, sums: Floats, seen: Ints
) -> tuple[float, int]:
    """The largest gain in log likelihood that a question brings to `rows`, and that question."""
    yes, whole = sums[-2], sums[-1]
    _clear(whole)
    for row in rows:
        _add(whole, moments[row])
    best_gain, best = 0.0, LEAF
    if whole[-1] < 2 * questions.least_frames:
        return best_gain, best
    unsplit = _fit(whole, whole, 0.0, questions.floor)
    column, distinct = -1, 0
    for question in range(len(questions.columns)):
        if questions.columns[question] != column:
            column = questions.columns[question]
            distinct = _sum_by_value(contexts, column, moments, rows, sums, seen)
        _clear(yes)
        for value in seen[:distinct]:
            if questions.members[question, value]:
                _add(yes, sums[value])
        if min(yes[-1], whole[-1] - yes[-1]) >= questions.least_frames:
            split = _fit(yes, yes, 0.0, questions.floor) + _fit(whole, yes, 1.0, questions.floor)
            if split - unsplit > best_gain:
                best_gain, best = split - unsplit, question
    return best_gain, best


@jit
def _sum_by_value(
    contexts: Ints, column: int, moments: Floats, rows: Ints, sums: Floats, seen: Ints
) -> int:
    """Sum the rows by their value in a column; list those values in `seen` and count them."""
    for row in rows:
        sums[contexts[row, column], -1] = -1
    distinct = 0
    for row in rows:
        value = contexts[row, column]
        if sums[value, -1] < 0:
            _clear(sums[value])
            seen[distinct] = value
            distinct += 1
        _add(sums[value], moments[row])
    return distinct


@jit
def _fit(moments: Floats, other: Floats, removed: float, floor: Floats) -> float:
    """The log likelihood of `moments - removed · other` under one Gaussian, but for a constant."""
    count, size = moments[-1] - removed * other[-1], len(floor)
    log_volume = 0.0
    # One logarithm serves as many dimensions as cannot overflow their product.
    for first in range(0, size, 20):
        volume = 1.0
        for d in range(first, min(first + 20, size)):
            mean = (moments[d] - removed * other[d]) / count
            square = (moments[size + d] - removed * other[size + d]) / count
            volume *= max(square - mean * mean, floor[d])
        log_volume += np.log(volume)
    return -0.5 * count * log_volume


@jit
def _clear(total: Floats) -> None:
    for column in range(len(total)):
        total[column] = 0


@jit
def _add(total: Floats, part: Floats) -> None:
    for column in range(len(total)):
        total[column] += part[column]
