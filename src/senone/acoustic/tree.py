"""The context-dependency tree: the one mapping from a state in its context to a senone (pdf)."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from senone.acoustic.inventory import (
    FIRST_PHONE,
    GARBAGE_UNIT,
    GENDER,
    LEFT,
    PAUSE_UNIT,
    POSITION,
    POSITIONS,
    RIGHT,
    STATE,
    STRESS,
    STRESSES,
    UNIT,
    WORD_END,
    WORD_START,
    Inventory,
)
from senone.runtime.arrays import Bools, Ints
from senone.runtime.settings import saved_as

LEAF = -1

_SUBJECTS = ("left", "unit", "right", "position", "state", "stress", "gender")
_TAG_VALUES = {
    POSITION: ("inner", "first", "last", "alone"),
    STRESS: STRESSES,
    GENDER: ("female", "male"),
}


@saved_as("context_tree")
@dataclass(frozen=True, eq=False)
class ContextTree:
    """A binary decision tree for each state of each unit. Monophones are trees of one leaf.

    States may share a tree, and leaves may share a senone.
    """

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
    names: tuple[str, ...] = ()
    """Of the set of values of each question, if any has one: "Nasal"."""
    cross_word: bool = True
    """If not, a neighbour in another word counts as a pause."""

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

    def asks(self, column: int) -> bool:
        """Whether any question is about that part of the context."""
        return bool((self.columns == column).any())

    def question_name(self, question: int, inventory: Inventory) -> str:
        """A question in words: "left is Nasal", or with no name "right in {M N NG}"."""
        column = int(self.columns[question])
        if self.names and self.names[question]:
            return f"{_SUBJECTS[column]} is {self.names[question]}"
        values = _TAG_VALUES.get(column, ("pause", "garbage", *inventory.units[FIRST_PHONE:]))
        if column == STATE:
            values = tuple(str(state + 1) for state in range(self.roots.shape[1]))
        chosen = [value for value, yes in zip(values, self.members[question], strict=False) if yes]
        answer = f"is {chosen[0]}" if len(chosen) == 1 else f"in {{{' '.join(chosen)}}}"
        return f"{_SUBJECTS[column]} {answer}"

    def senones(self, contexts: Ints) -> Ints:
        """The senone of each row of `contexts`; any context has one, seen or not."""
        contexts = contexts if self.cross_word else word_internal(contexts)
        nodes = self.roots[contexts[:, UNIT], contexts[:, STATE]]
        rows = np.arange(len(nodes))
        while len(rows := rows[self.questions[nodes[rows]] != LEAF]):
            asked = self.questions[nodes[rows]]
            answers = self.members[asked, contexts[rows, self.columns[asked]]]
            nodes[rows] = self.children[nodes[rows]] + answers
        return self.children[nodes].astype(np.int32)

    def uses(self, inventory: Inventory) -> tuple[Ints, Ints, Ints]:
        """Each unit, state and senone that some context brings together; a column each."""
        width, count, total = self.roots.shape[1], len(self.questions), self.senone_count
        slots = np.flatnonzero(np.arange(width) < inventory.state_counts[:, None])
        nodes, pairs = self.roots.ravel()[slots], []
        while len(nodes):
            leaf = self.questions[nodes] == LEAF
            pairs.append(slots[leaf] * total + self.children[nodes[leaf]])
            slots, nodes = slots[~leaf], nodes[~leaf]
            asked = self.questions[nodes]
            is_open = (self.columns[asked] != UNIT) & (self.columns[asked] != STATE)
            yes = self.members[asked, np.where(self.columns[asked] == UNIT, *divmod(slots, width))]
            noes = slots * count + self.children[nodes]
            ways = np.union1d(noes[is_open | ~yes], noes[is_open | yes] + 1)
            slots, nodes = np.divmod(ways, count)
        slots, senones = np.divmod(np.unique(np.concatenate(pairs)), total)
        return *np.divmod(slots, width), senones

    def given(self, column: int, value: int) -> Self:
        """The tree that is left once a part of the context is known. Senones keep their numbers."""
        questions, children = self.questions.copy(), self.children.copy()
        settled = np.append(self.columns == column, False)  # A leaf's question is the last.
        while len(nodes := np.flatnonzero(settled[questions])):
            below = children[nodes] + self.members[questions[nodes], value]
            questions[nodes], children[nodes] = questions[below], children[below]
        return replace(self, questions=questions, children=children)

    def pruned(self) -> tuple[Self, Ints]:
        """Without the nodes, questions and senones that no root leads to; and the senones kept."""
        reached, nodes = np.zeros(len(self.questions), bool), self.roots.ravel()
        while len(nodes):
            reached[nodes] = True
            noes = self.children[nodes[self.questions[nodes] != LEAF]]
            nodes = np.union1d(noes, noes + 1)
        numbers = np.cumsum(reached) - 1
        questions, children = self.questions[reached], self.children[reached]
        leaf = questions == LEAF
        children[~leaf] = numbers[children[~leaf]]
        senones, children[leaf] = np.unique(children[leaf], return_inverse=True)
        used, questions[~leaf] = np.unique(questions[~leaf], return_inverse=True)
        names = tuple(self.names[question] for question in used) if any(self.names) else ()
        asked = (self.columns[used], self.members[used], names, self.cross_word)
        return type(self)(numbers[self.roots], questions, children, *asked), senones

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


def word_internal(contexts: Ints) -> Ints:
    """`contexts` with a pause for each neighbour that belongs to another word."""
    contexts = contexts.copy()
    contexts[contexts[:, POSITION] & WORD_START > 0, LEFT] = PAUSE_UNIT
    contexts[contexts[:, POSITION] & WORD_END > 0, RIGHT] = PAUSE_UNIT
    return contexts


def value_count(inventory: Inventory) -> int:
    """How many values any part of a context can take."""
    return max(len(inventory), POSITIONS, int(inventory.state_counts.max()))
