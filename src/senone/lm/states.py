"""Integer ids for the states of a language model that is expanded on demand."""

import numpy as np

from senone.runtime.arrays import Ints, Records


class StateTable:
    """Rows of int32, numbered from 0 in the order in which they first come."""

    def __init__(self, first: Ints) -> None:
        self._rows: Ints = np.empty((0, len(first)), np.int32)
        self._numbers: dict[bytes, int] = {}
        self.number(first[None])

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, states: Ints) -> Ints:
        """The row of each state; shape (states, width)."""
        self.check(states)
        return self._rows[states]

    def check(self, states: Ints) -> None:
        """Refuse states that this table has not given out."""
        if len(states) and not 0 <= states.min() <= states.max() < len(self):
            raise ValueError("a state is not one of this model's")

    def number(self, rows: Ints) -> Ints:
        """The state of each row, new or old."""
        rows, numbers = np.ascontiguousarray(rows, np.int32), self._numbers
        keys = rows.view(f"V{4 * rows.shape[1]}")[:, 0].tolist()
        states = np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.int32)
        self._rows = with_capacity(self._rows, len(numbers))
        self._rows[states] = rows
        return states


def with_capacity(rows: Records, count: int) -> Records:
    """`rows`, or a longer copy that has at least `count`. Doubling keeps the copying cheap."""
    if count <= len(rows):
        return rows
    longer = np.empty((2 * count, *rows.shape[1:]), rows.dtype)
    longer[: len(rows)] = rows
    return longer
