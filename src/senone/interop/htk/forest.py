"""A `ContextTree` that gives each context the senone that HTK's list and trees give it."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from senone.acoustic.inventory import LEFT, RIGHT, UNIT
from senone.acoustic.tree import LEAF, ContextTree
from senone.interop.htk.contexts import Question, Tree
from senone.runtime.arrays import Bools, Ints

UNLISTED = -1


class _Region(NamedTuple):
    """The contexts that reach a node of ours, and the node of HTK's that they have reached."""

    node: int
    neighbours: dict[int, Ints]
    place: int | str


@dataclass
class Forest:
    """Builds a `ContextTree`, one phone state's tree at a time.

    HTK's questions come first. Further ones part the listed HMMs that still differ, as they do
    where there are no trees, or where HMMs that share a state have transitions of their own.
    """

    neighbours: Sequence[str]
    """The name of each unit as a context; "" for none."""
    values: int
    _nodes: list[tuple[int, int]] = field(default_factory=list)
    _questions: dict[tuple[int, bytes, str], int] = field(default_factory=dict)
    _answers: dict[tuple[Question, int], Bools] = field(default_factory=dict)

    def leaf(self, senone: int) -> int:
        """The root of a new tree that asks nothing."""
        self._nodes.append((LEAF, senone))
        return len(self._nodes) - 1

    def grow(self, phone: str, listed: Ints, tree: Tree, unlisted: Callable[[str], int]) -> int:
        """The root of a new tree. `listed`, (units, units), has the senones by left and right.

        `unlisted` gives the senone for a leaf of `tree` that no listed HMM reaches.
        """
        root, everyone = self.leaf(0), np.arange(len(listed))
        pending = deque([_Region(root, {LEFT: everyone, RIGHT: everyone}, 0 if tree else "")])
        while pending:
            node, neighbours, place = pending.popleft()
            place, split = self._descend(phone, tree, place, neighbours)
            if split is None:
                table = listed[np.ix_(neighbours[LEFT], neighbours[RIGHT])]
                if (split := self._parting(table, neighbours)) is None:
                    senone = int(table.max())
                    self._nodes[node] = LEAF, unlisted(str(place)) if senone < 0 else senone
                    continue
            column, members, name = split
            key = column, members.tobytes(), name
            self._nodes[node] = (
                self._questions.setdefault(key, len(self._questions)),
                len(self._nodes),
            )
            for answer in (False, True):
                kept = neighbours[column][members[neighbours[column]] == answer]
                pending.append(_Region(self.leaf(0), neighbours | {column: kept}, place))
        return root

    def tree(self, roots: Ints, *, cross_word: bool) -> ContextTree:
        """All that has been grown."""
        questions, children = np.array(self._nodes).T.copy()
        members = np.zeros((len(self._questions), self.values), bool)
        for row, (_, answers, _) in zip(members, self._questions, strict=True):
            row[: len(answers)] = np.frombuffer(answers, bool)
        columns = np.array([column for column, _, _ in self._questions], int)
        names = tuple(name for _, _, name in self._questions)
        names = names if any(names) else ()
        return ContextTree(roots, questions, children, columns, members, names, cross_word)

    def _descend(
        self, phone: str, tree: Tree, place: int | str, neighbours: dict[int, Ints]
    ) -> tuple[int | str, tuple[int, Bools, str] | None]:
        """Go down to a leaf, or to a question that the contexts answer differently."""
        while isinstance(place, int):
            if isinstance(node := tree[place], str):
                return node, None
            sides = {side: self._members(node.question, side) for side in (LEFT, RIGHT)}
            answers = {side: sides[side][neighbours[side]] for side in sides}
            if node.question.holds(UNIT, phone) or any(row.all() for row in answers.values()):
                place = node.yes
            elif mixed := [side for side in sides if answers[side].any()]:
                name = node.question.name.removeprefix("L_").removeprefix("R_")
                return place, (mixed[0], sides[mixed[0]], name)
            else:
                place = node.no
        return place, None

    def _members(self, question: Question, side: int) -> Bools:
        if (question, side) not in self._answers:
            answers = [question.holds(side, name) for name in self.neighbours]
            self._answers[question, side] = np.array(answers)
        return self._answers[question, side]

    def _parting(self, table: Ints, neighbours: dict[int, Ints]) -> tuple[int, Bools, str] | None:
        """A question that halves the kinds of rows, or else of columns, if senones differ."""
        if ((table == table.max()) | (table == UNLISTED)).all():
            return None
        for side, lines in ((LEFT, table), (RIGHT, table.T)):
            kinds: dict[bytes, list[int]] = {}
            for n in np.flatnonzero(lines.max(1) != UNLISTED):
                kinds.setdefault(lines[n].tobytes(), []).append(neighbours[side][n])
            if len(kinds) > 1:
                members = np.zeros(len(self.neighbours), bool)
                members[np.concatenate([kinds[k] for k in sorted(kinds)[len(kinds) // 2 :]])] = True
                return side, members, ""
        return None
