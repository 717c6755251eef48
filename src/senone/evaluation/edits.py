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
    block is kept; the trace back computes the rest again.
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
    first_rows = [np.zeros(len(columns) + 1, np.int32)]
    for top in tops[:-1]:
        gains = _gains(rows[top : top + height], columns, costs)
        first_rows.append(_savings(first_rows[-1], gains)[-1].copy())

    pairs = []
    j = len(columns)
    for top in reversed(tops):
        gains = _gains(rows[top : top + height], columns[:j], costs)
        saved = _savings(first_rows.pop()[: j + 1], gains).item
        i = len(gains)
        while i:
            for up, left in costs.preference if j else (DELETE,):
                gain = gains.item(i - 1, j - 1) if up and left else 0
                if saved(i - up, j - left) + gain == saved(i, j):
                    break
            i, j = i - up, j - left
            pairs.append((top + i if up else GAP, j if left else GAP))
    return [(GAP, column) for column in range(j)] + pairs[::-1]


def _gains(rows: Ints, columns: Ints, costs: Costs) -> Ints:
    """What pairing two labels saves; shape (rows, columns)."""
    gains = np.multiply(rows[:, None] == columns, costs.substitution, dtype=np.int32)
    gains += costs.insertion + costs.deletion - costs.substitution
    return gains


def _savings(first_row: Ints, gains: Ints) -> Ints:
    """A block of the table, `first_row` included; shape (rows + 1, columns + 1)."""
    table = np.zeros((len(gains) + 1, len(first_row)), np.int32)
    table[0] = first_row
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


def edit_distance(reference: Sequence[str], hypothesis: Sequence[str]) -> int:
    """The fewest substitutions, deletions and insertions that turn one into the other."""
    return Levenshtein.distance(reference, hypothesis)
