"""Reading HTK's state tying: the HMM list (tiedlist), and the decision trees that HHEd saves."""

import re
import unicodedata
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from senone.acoustic.question_files import parse_pattern
from senone.labels import htk
from senone.labels.fields import LineError, expecting
from senone.runtime.errors import SenoneError
from senone.runtime.files import numbered_lines, read_text

_NAME = re.compile(r"(?:([^-]+)-(?=.))?(.[^+]*)(?:\+(.+))?")
_QUESTION = re.compile(r"""QS\s+("[^"]*"|'[^']*'|\S+)\s*\{(.*)\}""")
_TREE = re.compile(r"(.+)\[(\d{1,4})\]")


def split_name(name: str) -> tuple[str, str, str]:
    """The left context, the phone and the right context of `l-p+r`. One that it lacks is ""."""
    match = _NAME.fullmatch(name)
    return (match[1] or "", match[2], match[3] or "") if match else ("", name, "")


def joined_name(left: str, phone: str, right: str) -> str:
    return f"{left}{'-' * bool(left)}{phone}{'+' * bool(right)}{right}"


@dataclass(frozen=True, eq=False)
class Question:
    """An HHEd QS question. It holds for an HMM whose name matches any of its patterns."""

    name: str
    patterns: tuple[str, ...]
    place: str

    def holds(self, column: int, phone: str) -> bool:
        """Whether having `phone` in that part of its name is enough."""
        plain, wild = self._phones.get(column, ((), ()))
        return bool(phone) and (phone in plain or any(fnmatchcase(phone, glob) for glob in wild))

    @cached_property
    def _phones(self) -> dict[int, tuple[set[str], set[str]]]:
        phones: dict[int, tuple[set[str], set[str]]] = {}
        for pattern in self.patterns:
            try:
                column, phone = parse_pattern(pattern)
            except SenoneError as error:
                raise SenoneError(f"{self.place}: {error}") from None
            plain, wild = phones.setdefault(column, (set(), set()))
            plain.add(phone)
            wild.update([phone.replace("[", "[[]")] * ("*" in phone or "?" in phone))
        return phones


class Split(NamedTuple):
    """A node of a tree. A child is the name of a state, or the number of a later node."""

    question: Question
    no: str | int
    yes: str | int


Tree = dict[int, Split | str]
"""By number. The root is 0, and is the name of a state if the tree has no question."""
Trees = dict[tuple[str, int], Tree]
"""By phone and emitting state, counted from 0."""


def read_hmm_list(path: Path) -> dict[str, str]:
    """The physical HMM of each logical one."""
    physical = {}
    try:
        for number, line in numbered_lines(_text(path)):
            if len(names := htk.strings(number, line)) > 2:
                raise LineError(number, "expected the name of an HMM, and of the one it is tied to")
            physical[names[0]] = names[-1]
    except LineError as error:
        raise SenoneError(f"{path}, {error}") from error
    return physical


def read_trees(path: Path) -> Trees:
    """The trees in a file from HHEd's ST command."""
    questions: dict[str, Question] = {}
    trees: Trees = {}
    tree: Tree | None = None
    try:
        for number, line in numbered_lines(_text(path)):
            fields = htk.strings(number, line)
            if match := _QUESTION.fullmatch(line):
                name, patterns = match[1].strip("\"'"), match[2].replace(",", " ")
                place = f"{path}, line {number}"
                questions[name] = Question(name, tuple(htk.strings(number, patterns)), place)
            elif (match := _TREE.fullmatch(line.strip("\"'"))) and not line.endswith('"'):
                phone = htk.unescape(number, match[1])
                tree = trees[phone, int(match[2]) - 2] = {}
            elif tree is not None and line not in ("{", "}"):
                with expecting(number, "NUMBER QUESTION NO YES, after the question's QS"):
                    tree.update([_node(fields, questions)])
            elif tree is None:
                raise LineError(number, "expected QS NAME { PATTERNS }, or a tree such as aa[2]")
    except LineError as error:
        raise SenoneError(f"{path}, {error}") from error
    for (phone, state), tree in trees.items():
        if not {0, *(child for child in _children(tree) if isinstance(child, int))} <= tree.keys():
            raise SenoneError(f"{path}: the tree {phone}[{state + 2}] lacks a node; save it again")
    return trees


def leaves_of(trees: Trees) -> set[str]:
    """The names of all states."""
    return {child for tree in trees.values() for child in _children(tree) if isinstance(child, str)}


def _children(tree: Tree) -> list[str | int]:
    return [
        child for node in tree.values() for child in ([node] if isinstance(node, str) else node[1:])
    ]


def _node(fields: list[str], questions: dict[str, Question]) -> tuple[int, Split | str]:
    if len(fields) == 1:
        return 0, fields[0]
    label, question, *children = fields
    number = -int(label)
    no, yes = (-int(child) if re.fullmatch(r"-\d+", child) else child for child in children)
    if question not in questions or any(isinstance(c, int) and c <= number for c in (no, yes)):
        raise ValueError("an unknown question, or a loop")
    return number, Split(questions[question], no, yes)


def _text(path: Path) -> str:
    return unicodedata.normalize("NFC", read_text(path))
