"""The one mapping from a state in its context to a senone."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from senone.acoustic.inventory import GARBAGE_UNIT, PAUSE_UNIT, POSITIONS, STATE, UNIT, Inventory
from senone.runtime.arrays import Bools, Ints

LEAF = -1


@dataclass(frozen=True, eq=False)
class ContextTree:
    """A binary decision tree for each state of each unit. Monophones are trees of one leaf."""

    roots: Ints
    """(units, most states): a node."""
    questions: Ints
    """(nodes,): the question that a node asks, or `LEAF`."""
    children: Ints
    """(nodes,): the node for "no", which that for "yes" follows; of a leaf, its senone."""
    columns: Ints
    """(questions,): which part of the context a question is about."""
    members: Bools
    """(questions, values): the values for which the answer is yes."""

    @classmethod
    def monophones(cls, inventory: Inventory) -> Self:
        """A senone for each state of each unit; the states of the garbage model share one."""
        counts = inventory.state_counts.copy()
        counts[GARBAGE_UNIT] = 1
        states = np.minimum(np.arange(inventory.state_counts.max()), counts[:, None] - 1)
        return cls(
            roots=(np.cumsum(counts) - counts)[:, None] + states,
            questions=np.full(counts.sum(), LEAF),
            children=np.arange(counts.sum()),
            columns=np.zeros(0, int),
            members=np.zeros((0, value_count(inventory)), bool),
        )

    @property
    def senone_count(self) -> int:
        """The number of distinct leaves."""
        return int(self.children[self.questions == LEAF].max()) + 1

    def senones(self, contexts: Ints) -> Ints:
        """The senone of each row of `contexts`, (n, 5); any context has one, seen or not."""
        nodes = self.roots[contexts[:, UNIT], contexts[:, STATE]]
        rows = np.arange(len(nodes))
        while len(rows := rows[self.questions[nodes[rows]] != LEAF]):
            asked = self.questions[nodes[rows]]
            answers = self.members[asked, contexts[rows, self.columns[asked]]]
            nodes[rows] = self.children[nodes[rows]] + answers
        return self.children[nodes].astype(np.int32)

    def senone_roots(self) -> Ints:
        """(senones,): the root of the tree that each is a leaf of."""
        above, inner = np.arange(len(self.questions)), np.flatnonzero(self.questions != LEAF)
        above[self.children[inner]] = above[self.children[inner] + 1] = inner
        while (above != above[above]).any():
            above = above[above]
        roots = np.full(self.senone_count, self.roots[0, 0])
        roots[self.children[self.questions == LEAF]] = above[self.questions == LEAF]
        return roots

    def representatives(self, column: int) -> Ints:
        """For each unit as a neighbour, the first that no question can tell from it.

        The pause stands only for itself.
        """
        is_pause = np.arange(len(self.roots)) == PAUSE_UNIT
        answers = np.vstack([self.members[self.columns == column, : len(self.roots)], is_pause])
        _, firsts, kinds = np.unique(answers.T, axis=0, return_index=True, return_inverse=True)
        return firsts[kinds]

    def senones_of_unit(self, unit: int) -> Ints:
        """The senones of a unit that has no context, such as the pause."""
        return np.unique(self.children[self.roots[unit]])


def value_count(inventory: Inventory) -> int:
    """How many values any part of a context can take."""
    return max(len(inventory), POSITIONS, int(inventory.state_counts.max()))
