"""Context trees for people to read: as text, and as an SVG picture."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from html import escape
from itertools import accumulate, islice
from typing import NamedTuple

from senone.acoustic.inventory import FIRST_PHONE, word_specific_unit
from senone.acoustic.model import AcousticModel
from senone.acoustic.tree import LEAF
from senone.runtime.errors import SenoneError
from senone.runtime.settings import check_choice, check_range

_MOST_NODES = 200_000
_DEEPEST_INDENT = 60
# In pixels. A question has at least two rows to itself, which hold its three lines.
_ROW, _LINE, _LETTER, _PADDING, _GAP, _MARGIN = 30, 15, 7.3, 7, 46, 16
_LINE_LETTERS, _LINES = 26, 3
_NOT_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


class Node(NamedTuple):
    """One of a list in which each node is followed by those below it."""

    depth: int
    answer: str
    """To the question above; empty at the top."""
    label: str
    senone: int | None
    """Of a leaf."""


def trees_of(model: AcousticModel, unit: str, state: int | None = None) -> dict[str, list[Node]]:
    """The tree of each state of a unit, or of one state counted from 1, by title."""
    names = unit_names(model)
    number = model.inventory.number(unit)
    if unit in names:
        number = names.index(unit)
    elif number is None:
        alike = [n for n, name in enumerate(names) if name.lower() == unit.lower()]
        if len(alike) != 1:
            check_choice("unit", unit, names)
        number = alike[0]
    count = int(model.inventory.state_counts[number])
    check_range("state", state, 1, count)
    sharing: dict[int, list[str]] = {}
    for n in range(count) if state is None else [state - 1]:
        sharing.setdefault(int(model.tree.roots[number, n]), []).append(str(n + 1))
    trees = {}
    for root, states in sharing.items():
        nodes = list(islice(_nodes(model, root), _MOST_NODES + 1))
        if len(nodes) > _MOST_NODES:
            raise SenoneError(f"the tree has more than {_MOST_NODES:,} nodes, too many to show")
        trees[f"{names[number]}, state{'s' * (len(states) > 1)} {', '.join(states)}"] = nodes
    return trees


def unit_names(model: AcousticModel) -> list[str]:
    """As users can type them: `AH`, `AH in the`, a whole word's spelling, `pause`, `garbage`."""
    inventory = model.inventory
    taken = set(inventory.units)
    names = [f"<{name}>" if name in taken else name for name in ("pause", "garbage")]
    taken.update(names)
    for unit, phone in list(zip(inventory.units, inventory.phones, strict=True))[FIRST_PHONE:]:
        is_whole_word = unit == word_specific_unit(phone, phone.lower()) and phone not in taken
        names.append(phone if is_whole_word else " ".join(unit.split()))
    return names


def _nodes(model: AcousticModel, root: int) -> Iterator[Node]:
    tree, sizes, waiting = model.tree, model.mixtures.sizes, [(root, 0, "")]
    while waiting:
        node, depth, answer = waiting.pop()
        question, child = int(tree.questions[node]), int(tree.children[node])
        if question == LEAF:
            label = f"senone {child}, {sizes[child]} Gaussian{'s' * int(sizes[child] > 1)}"
            yield Node(depth, answer, label, child)
        else:
            yield Node(depth, answer, f"{tree.question_name(question, model.inventory)}?", None)
            waiting += [(child, depth + 1, "no"), (child + 1, depth + 1, "yes")]


def as_text(trees: dict[str, list[Node]]) -> str:
    """Each answer is indented under its question."""
    lines = []
    for title, nodes in trees.items():
        lines.append(title)
        for depth, answer, label, _ in nodes:
            indent = "| " * min(depth, _DEEPEST_INDENT)
            lines.append(f"  {indent}{answer}{': ' * bool(answer)}{label}")
    return "\n".join(lines) + "\n"


def as_svg(trees: dict[str, list[Node]]) -> str:
    """The trees one under another, each growing to the right with "yes" above "no"."""
    shapes, width, top = [], 0.0, _MARGIN
    for title, nodes in trees.items():
        shapes.append(_text(_MARGIN, top + _LINE, title, 'font-weight="bold" font-size="14"'))
        drawn, right, top = _drawn(nodes, top + _ROW)
        shapes += drawn
        width, top = max(width, right, _MARGIN + 9.0 * len(title)), top + _MARGIN
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width + _MARGIN:.0f}" height="{top}" '
        'font-family="monospace" font-size="12">\n'
        '<rect width="100%" height="100%" fill="white"/>\n' + "\n".join(shapes) + "\n</svg>\n"
    )


def _drawn(nodes: Sequence[Node], top: int) -> tuple[list[str], float, int]:
    """The shapes of one tree, and their right and lower edges. Each leaf has a row."""
    texts = [textwrap.wrap(node.label, _LINE_LETTERS, max_lines=_LINES) for node in nodes]
    widths = [2 * _PADDING + _LETTER * max(map(len, lines)) for lines in texts]
    columns = [0.0] * (1 + max(node.depth for node in nodes))
    for node, width in zip(nodes, widths, strict=True):
        columns[node.depth] = max(columns[node.depth], width + _GAP)
    lefts = list(accumulate(columns, initial=float(_MARGIN)))
    row = bottom = top + _ROW * sum(node.senone is not None for node in nodes)
    shapes, below = [], list[float]()
    # Backwards, a question comes right after both of its answers have been placed.
    for node, lines, width in zip(nodes[::-1], texts[::-1], widths[::-1], strict=True):
        x, right = lefts[node.depth], lefts[node.depth + 1]
        if node.senone is None:
            yes, no = below.pop(), below.pop()
            y, bend = (yes + no) / 2, right - _GAP + 10
            path = f"M{x + width:.0f} {y:.0f}H{bend:.0f}M{right:.0f} {yes:.0f}H{bend:.0f}"
            shapes.append(f'<path d="{path}V{no:.0f}H{right:.0f}" fill="none" stroke="#667"/>')
        else:
            row -= _ROW
            y = row + _ROW / 2
        below.append(y)
        shapes += _box(node, lines, x, y, width)
    return shapes, lefts[-1] - _GAP, bottom


def _box(node: Node, lines: list[str], x: float, y: float, width: float) -> Iterator[str]:
    height, fill = _LINE * len(lines) + _PADDING, "#e3edfa" if node.senone is None else "#e8f5e4"
    yield (
        f'<g><title>{_escaped(node.label)}</title><rect x="{x:.0f}" y="{y - height / 2:.0f}" '
        f'width="{width:.0f}" height="{height}" rx="4" fill="{fill}" stroke="#667"/>'
    )
    for n, line in enumerate(lines):
        yield _text(x + _PADDING, y + _LINE * (n - (len(lines) - 1) / 2) + 4, line)
    yield "</g>"
    if node.answer:
        yield _text(x - 6, y - 4, node.answer, 'text-anchor="end" fill="#556"')


def _text(x: float, y: float, text: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{_escaped(text)}</text>'


def _escaped(text: str) -> str:
    return escape(_NOT_XML.sub("\ufffd", text))
