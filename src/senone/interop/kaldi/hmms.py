"""From Kaldi's phones, pdfs and transition states to units, senones and a context tree."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from senone.acoustic import AcousticModel, ContextTree, Inventory, Mixtures, Topology
from senone.acoustic.inventory import (
    FIRST_PHONE,
    GARBAGE_UNIT,
    PAUSE_UNIT,
    POSITION_MARKS,
    STATE,
    UNIT,
)
from senone.acoustic.topology import reachable_states
from senone.acoustic.tree import LEAF, value_count
from senone.interop.garbage import GARBAGE_TOPOLOGY, GARBAGE_TRANSITIONS, with_garbage
from senone.interop.kaldi.files import GmmModel, Node, Split
from senone.lexicon import GARBAGE, PAUSE
from senone.runtime.arrays import Floats, Ints
from senone.runtime.errors import SenoneError

# Kaldi's recipes scale the sound and the self-loops by 0.1, but not the choice among other arcs.
_CHOICE_WEIGHT = 10.0
_MOST_STEPS = 5_000_000  # down the tree, for all states together
_MOST_QUESTIONS = 10_000
_MOST_MEANS = 100_000_000  # numbers; 150,000 Gaussians of 40 dimensions have 6 million
_HELPER_SYMBOL = re.compile(r"#(\d+|nonterm.*)")

Triple = tuple[int, int, int]


def convert(
    model: GmmModel, first_pass: GmmModel | None, root: Node, names: Mapping[int, str], pause: str
) -> tuple[AcousticModel, Mixtures | None]:
    """The HMMs, and the Gaussians of `first_pass` for their senones. `pause` names the silence.

    Senone n is pdf n. After those come copies of pdfs whose states differ in their arcs, and last
    the garbage model.
    """
    model = _without_unreachable_states(model)
    inventory, phones = _units(model, names, pause)
    senones = _Senones(model)
    tree = _tree(model, root, inventory, phones, senones)
    transitions = np.zeros((len(senones.pdfs) + 1, inventory.most_choices), np.float32)
    for senone, triples in senones.triples.items():
        row = _log_probs(model, triples)
        transitions[senone, : len(row)] = row
    transitions[-1, : len(GARBAGE_TRANSITIONS)] = GARBAGE_TRANSITIONS
    tree.children[tree.roots[GARBAGE_UNIT]] = len(senones.pdfs)
    speech = np.setdiff1d(list(senones.triples), tree.senones_of_unit(PAUSE_UNIT))
    if not len(speech):
        raise SenoneError(f"{model.name} has no phone but silence")

    def gaussians(source: GmmModel) -> Mixtures:
        if len(source.mixtures.sizes) != len(model.mixtures.sizes):
            raise SenoneError(f"{source.name} and {model.name} differ in their number of pdfs")
        if source.mixtures.sizes[senones.pdfs].sum() * source.mixtures.means.shape[1] > _MOST_MEANS:
            raise SenoneError(f"{source.name} has far too many Gaussians")
        return with_garbage(source.mixtures.select(np.array(senones.pdfs)), speech)

    acoustic = AcousticModel(inventory, tree, gaussians(model), transitions)
    return acoustic, gaussians(first_pass) if first_pass else None


def _without_unreachable_states(model: GmmModel) -> GmmModel:
    """MFA's first state jumps to state `min_states` or later, which strands those between."""
    topologies, numbers = dict(model.topologies), {}
    for phone, states in model.topologies.items():
        reached = reachable_states([state.successors for state in states])
        if not reached <= set(range(len(states))):
            raise SenoneError(f"{model.name}, phone {phone}: an arc leads to no state")
        new = numbers[phone] = {old: n for n, old in enumerate(sorted(reached))}
        topologies[phone] = tuple(
            states[old]._replace(successors=tuple(new[n] for n in states[old].successors))
            for old in new
        )
    transitions = {
        (phone, numbers[phone][state], pdf): row
        for (phone, state, pdf), row in model.transitions.items()
        if state in numbers[phone]
    }
    return replace(model, topologies=topologies, transitions=transitions)


def _units(model: GmmModel, names: Mapping[int, str], pause: str) -> tuple[Inventory, Ints]:
    """The inventory, and the phone of each unit. As a neighbour, garbage counts as the pause."""
    numbers = {
        unicodedata.normalize("NFC", name): n
        for n, name in sorted(names.items())
        if n and not _HELPER_SYMBOL.fullmatch(name)
    }
    if set(numbers.values()) != model.topologies.keys() or pause not in numbers:
        raise SenoneError(
            f"the table of phones does not fit the {len(model.topologies)} phones of {model.name}; "
            "use the phones.txt that it was trained with"
        )
    bases = {name: name[:-2] if name[-2:] in POSITION_MARKS else name for name in numbers}
    by_position = any(
        all(base + mark in numbers for mark in POSITION_MARKS) for base in bases.values()
    )
    units = {name: number for name, number in numbers.items() if name != pause}
    if by_position:
        any_variant = {base: numbers[name] for name, base in bases.items() if base != pause}
        units = {
            base + mark: numbers.get(base + mark, number)
            for base, number in any_variant.items()
            for mark in POSITION_MARKS
        }
    phones = [numbers[pause], numbers[pause], *units.values()]
    topologies = [_topology(model, phone) for phone in phones]
    topologies[GARBAGE_UNIT] = GARBAGE_TOPOLOGY
    inventory = Inventory((PAUSE, GARBAGE, *units), tuple(topologies), by_position=by_position)
    return inventory, np.array(phones)


def _topology(model: GmmModel, phone: int) -> Topology:
    states = model.topologies[phone]
    if [state.pdf_class < 0 for state in states] != [False] * (len(states) - 1) + [True]:
        raise SenoneError(
            f"{model.name}: phone {phone} has a state that emits nothing before its end, "
            "which cannot be reproduced"
        )
    try:
        return Topology(tuple(state.successors for state in states[:-1]))
    except SenoneError as error:
        raise SenoneError(f"{model.name}, phone {phone}: {error}") from error


class _Senones:
    """Transitions belong to senones here, so a pdf is one senone for each way to leave it."""

    def __init__(self, model: GmmModel) -> None:
        self._model, self._numbers = model, dict[object, int]()
        self.pdfs = list(range(len(model.mixtures.sizes)))
        self.triples: dict[int, set[Triple]] = {}

    def of(self, phone: int, state: int, pdf: int | None) -> int:
        model = self._model
        if (phone, state, pdf) not in model.transitions or not (
            pdf is not None and 0 <= pdf < len(model.mixtures.sizes)
        ):
            raise SenoneError(
                f"the tree does not fit {model.name}; use the one it was trained with"
            )
        steps = tuple(target - state for target in model.topologies[phone][state].successors)
        # A choice among arcs weighs much, so it stays the phone's own. Self-loops are averaged.
        key = (pdf, steps, phone if len(set(steps) - {0}) > 1 else None)
        if key not in self._numbers:
            self._numbers[key] = len(self.pdfs) if pdf in self.triples else pdf
            self.pdfs += [pdf] * (pdf in self.triples)
        self.triples.setdefault(self._numbers[key], set()).add((phone, state, pdf))
        return self._numbers[key]


def _log_probs(model: GmmModel, triples: set[Triple]) -> Floats:
    """The weight of each arc, from the mean of those of `triples` that training has changed."""
    rows = {triple: model.transitions[triple] for triple in sorted(triples)}
    trained = [
        row
        for (phone, state, _), row in rows.items()
        if abs(row[0] - model.topologies[phone][state].probabilities[0]) > 1e-5
    ] or list(rows.values())
    probabilities, (phone, state, _) = np.add.reduce(trained) / len(trained), min(triples)
    leaves = np.array(model.topologies[phone][state].successors) != state
    leaving, logs = np.log(probabilities[leaves].sum() or 1), np.log(probabilities)
    return np.where(leaves, leaving + _CHOICE_WEIGHT * (logs - leaving), logs)


def _tree(
    model: GmmModel, root: Node, inventory: Inventory, phones: Ints, senones: _Senones
) -> ContextTree:
    """For each state of each unit, what is left of Kaldi's one tree once those two are known."""
    roots = np.zeros((len(inventory), inventory.state_counts.max()), int)
    asked: dict[tuple[int, frozenset[int]], int] = {}
    nodes, steps = [(LEAF, 0)], 0  # The first is the garbage model's.
    for unit in (PAUSE_UNIT, *range(FIRST_PHONE, len(inventory))):
        phone = int(phones[unit])
        for state, shape in enumerate(model.topologies[phone][:-1]):
            known = {UNIT: phone, STATE: shape.pdf_class}
            roots[unit, state:] = len(nodes)
            pending = [(root, len(nodes))]
            nodes.append((LEAF, 0))
            while pending:
                node, place = pending.pop()
                # A pause has no context here; in Kaldi, 0 stands for no neighbour.
                while isinstance(node, Split) and (node.column in known or unit == PAUSE_UNIT):
                    node = node.yes if known.get(node.column, 0) in node.values else node.no
                    steps += 1
                if (steps := steps + 1) > _MOST_STEPS or len(asked) > _MOST_QUESTIONS:
                    raise SenoneError(f"the tree of {model.name} is far too large")
                if isinstance(node, Split):
                    question = asked.setdefault((node.column, node.values), len(asked))
                    nodes[place] = question, len(nodes)
                    pending += [(node.no, len(nodes)), (node.yes, len(nodes) + 1)]
                    nodes += [(LEAF, 0)] * 2
                else:
                    nodes[place] = LEAF, senones.of(phone, state, node)
    members = np.zeros((len(asked), value_count(inventory)), bool)
    for row, (_, values) in zip(members, asked, strict=True):
        row[: len(phones)] = np.isin(phones, list(values))
    columns = np.array([column for column, _ in asked], int)
    questions, children = np.array(nodes).T.copy()
    return ContextTree(roots, questions, children, columns, members)
