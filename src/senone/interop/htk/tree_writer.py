"""A model's trees as HHEd loads them, with which it makes the triphones that are not listed."""

from collections.abc import Callable

import numpy as np

from senone.acoustic import AcousticModel
from senone.acoustic.inventory import (
    FIRST_PHONE,
    LEFT,
    PAUSE_UNIT,
    POSITION,
    STATE,
    STRESS,
    UNIT,
    as_neighbours,
)
from senone.acoustic.tree import LEAF
from senone.interop.htk.phone_set import PhoneSet


class TreeWriter:
    """A tree for each state of each phone, in which only questions about neighbours are left."""

    def __init__(self, model: AcousticModel, phones: PhoneSet, state: Callable[[int], str]) -> None:
        """`state` gives the name of a senone's macro."""
        self._model, self._tree, self._phones, self._state = model, model.tree, phones, state
        self._units = as_neighbours(np.array([phone.unit for phone in phones.phones]))
        self._questions: dict[int, str] = {}

    def text(self) -> str:
        """Empty for monophones."""
        phones, trees = self._phones, []
        for name, phone in [*zip(phones.names, phones.phones, strict=True)][FIRST_PHONE:]:
            for state in range(self._model.inventory.state_counts[phone.unit] * phones.has_context):
                known = {
                    UNIT: phone.unit,
                    STATE: state,
                    POSITION: phone.position,
                    STRESS: phone.stress,
                }
                trees.append(f"\n{name}[{state + 2}]\n{self._nodes(known)}\n")
        return "".join([*self._questions.values(), *trees])

    def _nodes(self, known: dict[int, int]) -> str:
        tree, lines = self._tree, []
        inner: list[int] = []

        def child(node: int) -> str:
            while (asked := tree.questions[node]) != LEAF and tree.columns[asked] in known:
                node = tree.children[node] + tree.members[asked, known[tree.columns[asked]]]
            if asked == LEAF:
                return f'"{self._state(int(tree.children[node]))}"'
            inner.append(node)
            return str(1 - len(inner))

        root = child(tree.roots[known[UNIT], known[STATE]])
        for number, node in enumerate(inner):  # which grows meanwhile
            name, turned = self._question(tree.questions[node])
            no, yes = (child(tree.children[node] + (answer != turned)) for answer in (False, True))
            lines.append(f"  {-number} '{name}' {no} {yes}\n")
        return f"{{\n{''.join(lines)}}}" if lines else f"  {root}"

    def _question(self, number: int) -> tuple[str, bool]:
        """Its name, and whether it is turned round, as no pattern matches the edge of a word."""
        tree, phones = self._tree, self._phones
        side, pattern = ("L", '"{}-*"') if tree.columns[number] == LEFT else ("R", '"*+{}"')
        turned = bool(tree.members[number, PAUSE_UNIT]) and not phones.cross_word
        title = "".join(filter(str.isalnum, tree.names[number])) if tree.names else ""
        name = f"{side}_{'Not' * turned}{title}_{number}"
        if number not in self._questions:
            members = np.flatnonzero(tree.members[number, self._units] != turned)
            names = [phones.names[member] for member in members] or ["_"]
            self._questions[number] = f"QS '{name}' {{ {','.join(map(pattern.format, names))} }}\n"
        return name, turned
