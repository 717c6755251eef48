"""The cheapest edits between many pairs of networks at once (Sankoff and Kruskal, 1983).

A cell of the edit table depends only on cells with a smaller sum of row and column. So each
antidiagonal is filled in one step, for a whole batch of utterances, which lie in the last axis.
"""

from collections.abc import Iterator
from functools import reduce
from itertools import product
from typing import NamedTuple

import numpy as np

from senone.evaluation.edits import DELETE, GAP, INSERT, NULL_COST, PAIR, Costs, match_labels
from senone.evaluation.networks import JOIN, NULL, Networks
from senone.evaluation.words import LONGEST, check_length
from senone.runtime.arrays import Bools, Floats, Ints, expand_ranges

_BATCH_CELLS = 1 << 20
# Longer utterances without branches or optional words are left to `match_labels`.
_LONGEST_IN_BATCH = 200
_LONGEST_NETWORK = 15_000  # Its table takes 900 MB.
_NEVER, _FREE = np.float32(np.inf), np.float32(0)


_Branches = tuple[bool, bool]
"""Whether the references of a batch have alternations, and whether its hypotheses do."""


class _Side(NamedTuple):
    """The rows or the columns of a batch's tables; shape (1 + nodes, utterances) each."""

    node: Ints
    key: Ints
    here: Ints
    """What the row or column adds to the number of a cell. The next two are of predecessors."""
    back: Ints
    other: Ints
    pairing: Floats
    """0 where the node can be paired, and else infinite."""
    joining: Floats
    skipping: Floats

    def at(self, index: object) -> "_Side":
        return _Side(*[values[index] for values in self])  # type: ignore[call-overload]

    def with_one_lane(self) -> "_Side":
        """The words of all utterances, in the cells of the longest."""
        longest = (self.node[-1] != GAP).argmax()
        lane = self.at((slice(None), slice(longest, longest + 1)))
        return lane._replace(key=self.key, skipping=self.skipping)


def match_networks(ref: Networks, hyp: Networks, costs: Costs) -> tuple[Ints, ...]:
    """The utterance, the node said and the node heard of each step; shape (steps,) each.

    Steps are in order, and `GAP` stands opposite an unpaired word.
    """
    sizes = np.maximum(np.diff(ref.offsets), np.diff(hyp.offsets))
    special = needs_network(ref) | needs_network(hyp)
    for n in np.flatnonzero(sizes > _LONGEST_NETWORK).tolist():
        check_length(ref.ids[n], sizes[n], _LONGEST_NETWORK if special[n] else LONGEST)
    long = ~special & (sizes > _LONGEST_IN_BATCH)
    # Each utterance has room for a step for each of its nodes, and fills it from the end.
    ends = (ref.offsets + hyp.offsets)[1:]
    steps = np.full((2, len(ref.keys) + len(hyp.keys)), GAP, np.int32)
    for n in np.flatnonzero(long).tolist():
        nodes = _match_long(ref, hyp, n, costs)
        steps[:, ends[n] - nodes.shape[1] : ends[n]] = nodes
    joins = [_any_in(side, side.keys == JOIN) for side in (ref, hyp)]
    for branches in product((False, True), (False, True)):
        waiting = np.flatnonzero(~long & (joins[0] == branches[0]) & (joins[1] == branches[1]))
        waiting = waiting[np.argsort(-sizes[waiting])]
        while len(waiting):
            batch, waiting = np.split(waiting, [_BATCH_CELLS // (sizes[waiting[0]] + 1) ** 2 + 1])
            for taken, step in enumerate(_trace_back(ref, hyp, batch, costs, branches), 1):
                places = ends[step[0]] - taken
                steps[0, places], steps[1, places] = step[1:]
    used = np.flatnonzero(np.maximum(*steps) != GAP)
    return np.repeat(np.arange(len(ends)), np.diff(ends, prepend=0))[used], *steps.take(used, 1)


def needs_network(side: Networks) -> Bools:
    """For each utterance, whether it is more than a row of ordinary words."""
    return _any_in(side, (side.keys <= JOIN) | side.optional)


def _any_in(side: Networks, marked: Bools) -> Bools:
    return np.diff(np.searchsorted(np.flatnonzero(marked), side.offsets)) > 0


def _match_long(ref: Networks, hyp: Networks, n: int, costs: Costs) -> Ints:
    rows, columns = (side.keys[side.offsets[n] : side.offsets[n + 1]] for side in (ref, hyp))
    pairs = np.array(match_labels(rows.tolist(), columns.tolist(), costs)).T
    firsts = np.array([[ref.offsets[n]], [hyp.offsets[n]]])
    return np.where(pairs == GAP, GAP, pairs + firsts)


def _side(networks: Networks, batch: Ints, stride: int, gap: int, optional: float) -> _Side:
    first, end = networks.offsets[batch], networks.offsets[batch + 1]
    lanes, nodes = expand_ranges(first, end)
    cells = (nodes - first[lanes] + 1) * len(batch) + lanes
    keys = networks.keys[nodes]
    skipping = np.where(keys == NULL, NULL_COST, np.where(networks.optional[nodes], optional, gap))

    def padded(values: Ints | Floats, padding: int | np.number) -> np.ndarray:
        table = np.full(((end - first).max() + 1, len(batch)), padding)
        table.ravel()[cells] = values
        return table

    here = np.arange((end - first).max() + 1)[:, None].repeat(len(batch), 1) * stride
    back, other = (here - padded(distances[nodes], 0) * stride for distances in networks.back)
    return _Side(
        padded(np.where(keys > JOIN, nodes, GAP), GAP),
        padded(keys, np.int32(NULL)),
        here,
        back,
        other,
        padded(np.where(keys > JOIN, _FREE, _NEVER), _NEVER),
        padded(np.where(keys == JOIN, _FREE, _NEVER), _NEVER),
        padded(np.where(keys == JOIN, _NEVER, skipping), _NEVER),
    )


def _moves(
    row: _Side, column: _Side, costs: Costs, branches: _Branches
) -> Iterator[tuple[tuple[int, int], Ints, Floats]]:
    """Each way into some cells, the preferred first: its step, the cells before, and its cost."""
    if branches[0]:
        yield from ((DELETE, origin + column.here, row.joining) for origin in (row.back, row.other))
    if branches[1]:
        yield from ((INSERT, row.here + e, column.joining) for e in (column.back, column.other))
    for step in costs.preference:
        if step == PAIR:
            cost = (row.key != column.key) * np.float32(costs.substitution)
            yield step, row.back + column.back, cost + (row.pairing + column.pairing)
        elif step == DELETE:
            yield step, row.back + column.here, row.skipping
        else:
            yield step, row.here + column.back, column.skipping


def _filled(rows: _Side, columns: _Side, costs: Costs, branches: _Branches) -> Floats:
    """The least cost of reaching each cell; shape (rows * columns * utterances,)."""
    (height, lanes), width = rows.here.shape, len(columns.here)
    # Single precision, as sclite's is: its rounding decides between paths through null words.
    table = np.full((height * width, lanes), _NEVER)
    table[0] = 0
    # Without branches all utterances take the same steps, so one of them can find the cells.
    if is_plain := not any(branches):
        rows, columns = rows.with_one_lane(), columns.with_one_lane()
    leftwards = columns.at(slice(None, None, -1))

    def costs_at(cells: Ints) -> Floats:
        return table[cells[:, 0] // lanes] if is_plain else table.take(cells)

    for diagonal in range(1, height + width - 1):
        top, bottom = max(diagonal - width + 1, 0), min(diagonal + 1, height)
        shift = width - 1 - diagonal
        row, column = rows.at(slice(top, bottom)), leftwards.at(slice(top + shift, bottom + shift))
        totals = (costs_at(cells) + cost for _, cells, cost in _moves(row, column, costs, branches))
        table[(row.here[:, 0] + column.here[:, 0]) // lanes] = reduce(np.minimum, totals)
    return table.ravel()


def _trace_back(
    ref: Networks, hyp: Networks, batch: Ints, costs: Costs, branches: _Branches
) -> Iterator[tuple[Ints, Ints, Ints]]:
    """The last step of each utterance, then the one before, and so on, as in `match_networks`."""
    lanes = np.arange(len(batch))
    columns = _side(hyp, batch, len(batch), costs.insertion, costs.optional)
    rows = _side(ref, batch, columns.here.size, costs.deletion, costs.optional)
    for cells in (rows.here, rows.back, rows.other):
        cells += lanes
    table, width = _filled(rows, columns, costs, branches), len(columns.here)
    rows, columns = (_Side._make(map(np.ravel, side)) for side in (rows, columns))
    i, j = (side.offsets[batch + 1] - side.offsets[batch] for side in (ref, hyp))
    while (going := i + j > 0).any():
        i, j, lanes = i[going], j[going], lanes[going]
        row, column = rows.at(i * len(batch) + lanes), columns.at(j * len(batch) + lanes)
        kinds, cells, cost = map(np.array, zip(*_moves(row, column, costs, branches), strict=True))
        best = (table.take(cells) + cost).argmin(0)
        up, left = kinds.T.take(best, 1)
        yield batch[lanes], np.where(up, row.node, GAP), np.where(left, column.node, GAP)
        i, j = np.divmod(cells[best, np.arange(len(best))] // len(batch), width)
