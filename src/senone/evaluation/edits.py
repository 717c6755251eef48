"""Levenshtein alignment of two sequences (Wagner and Fischer, 1974)."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from math import isqrt

import numpy as np
from rapidfuzz.distance import Levenshtein

from senone.runtime.arrays import Ints

GAP = -1
PAIR, INSERT, DELETE = (1, 1), (0, 1), (1, 0)
NULL_COST = 0.001
"""Of taking an empty alternative: it only breaks ties."""

_BLOCK_CELLS = 1 << 18


@dataclass(frozen=True)
class Costs:
    """What each edit costs, and which step wins when paths into a cell cost the same."""

    substitution: int
    insertion: int
    deletion: int
    preference: tuple[tuple[int, int], ...] = (PAIR, INSERT, DELETE)
    """Steps, as the number of labels that they take from the reference and the hypothesis."""
    optional: float = NULL_COST
    """Of leaving an optional word unpaired."""


COSTS = {
    "kaldi": Costs(1, 1, 1, (INSERT, DELETE, PAIR)),
    "sclite": Costs(4, 3, 3, (PAIR, INSERT, DELETE), optional=2),
    "hresults": Costs(10, 7, 7, (PAIR, DELETE, INSERT)),
}


def match_labels(
    reference: Sequence[Hashable], hypothesis: Sequence[Hashable], costs: Costs
) -> list[tuple[int, int]]:
    """The index pairs of the cheapest alignment, in order, with `GAP` opposite unpaired labels.

    The table holds the cost saved against deleting and inserting everything, so only the diagonal
    step adds anything, and a row is a running maximum. Of a large table only the first row of each
    block is kept; the trace back computes the rest again. Both pass over the columns that no
    cheapest path can touch (Ukkonen, 1985), so the time follows the length times the errors.
    """
    if reference == hypothesis:
        return [(i, i) for i in range(len(reference))]
    numbers: dict[Hashable, int] = {}
    rows, columns = (
        np.array([numbers.setdefault(label, len(numbers)) for label in labels], np.int32)
        for labels in (reference, hypothesis)
    )
    height = max(isqrt(len(rows)), _BLOCK_CELLS // (len(columns) + 1), 1)
    tops = range(0, len(rows), height)
    most = max(costs.insertion + costs.deletion, 1)  # that a step saves
    least = _least_saving(rows, columns, costs) if len(tops) > 1 else 0
    first_rows = [(0, np.zeros(1, np.int32))]  # each with its first column
    for top in tops[:-1]:
        start, row = first_rows[-1]
        # From other columns, even perfect matches could not make up the least saving.
        skipped = int(row.searchsorted(least - most * (len(rows) - top)))
        stop = min(len(columns) + height - (least - int(row[-1])) // most, len(columns))
        gains = _gains(rows[top : top + height], columns[start + skipped : stop], costs)
        first_rows.append((start + skipped, _savings(row[skipped:], gains)[-1].copy()))

    pairs = []
    column, rest = len(columns), least  # what the path saves up to the block's end, at least
    for top in reversed(tops):
        (start, row), block = first_rows.pop(), rows[top : top + height]
        skipped = int(row.searchsorted(rest - most * len(block)))
        start += skipped
        gains = _gains(block, columns[start:column], costs)
        saved = _savings(row[skipped:], gains).item
        i, j = gains.shape
        while i:
            for up, left in costs.preference if j else (DELETE,):
                gain = gains.item(i - 1, j - 1) if up and left else 0
                if saved(i - up, j - left) + gain == saved(i, j):
                    break
            i, j = i - up, j - left
            pairs.append((top + i if up else GAP, start + j if left else GAP))
        column, rest = start + j, saved(0, j)
    return [(GAP, j) for j in range(column)] + pairs[::-1]


def _least_saving(rows: Ints, columns: Ints, costs: Costs) -> int:
    """The cheapest alignment is no dearer than one with the fewest edits."""
    dearest = max(costs.substitution, costs.insertion, costs.deletion)
    cost = dearest * edit_distance(rows.tolist(), columns.tolist())
    return costs.deletion * len(rows) + costs.insertion * len(columns) - cost


def _gains(rows: Ints, columns: Ints, costs: Costs) -> Ints:
    """What pairing two labels saves; shape (rows, columns)."""
    gains = np.multiply(rows[:, None] == columns, costs.substitution, dtype=np.int32)
    gains += costs.insertion + costs.deletion - costs.substitution
    return gains


def _savings(first_row: Ints, gains: Ints) -> Ints:
    """A block of the table, under `first_row` cut or prolonged; shape (rows + 1, columns + 1)."""
    table = np.empty((len(gains) + 1, gains.shape[1] + 1), np.int32)
    table[0], table[:, 0] = first_row.take(np.arange(table.shape[1]), mode="clip"), first_row[0]
    for diagonal, above, row, gain in zip(
        table[:-1, :-1], table[:-1, 1:], table[1:, 1:], gains, strict=True
    ):
        np.maximum.accumulate(np.maximum(diagonal + gain, above), out=row)
    return table


def match_sequences(reference: Ints, hypothesis: Ints) -> Ints:
    """The index pairs of an alignment with the fewest edits; shape (pairs, 2), -1 for a gap.

    A pair is a match or a substitution. Ties fall as they may, which lets RapidFuzz align very
    long sequences bit-parallel and in linear memory.
    """
    numbers = np.unique(np.concatenate([reference, hypothesis]), return_inverse=True)[1].tolist()
    blocks = Levenshtein.opcodes(numbers[: len(reference)], numbers[len(reference) :]).as_list()
    pairs: list[tuple[int, int]] = []
    for _, row, row_end, column, column_end in blocks:
        pairs += zip_longest(range(row, row_end), range(column, column_end), fillvalue=GAP)
    return np.array(pairs, np.int64).reshape(-1, 2)


def edit_distance(reference: Sequence[Hashable], hypothesis: Sequence[Hashable]) -> int:
    """The fewest substitutions, deletions and insertions that turn one into the other."""
    # With a hint, RapidFuzz searches a band that it widens as needed.
    return Levenshtein.distance(reference, hypothesis, score_hint=len(reference) // 16)
