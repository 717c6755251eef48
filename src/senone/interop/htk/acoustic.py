"""HTK's HMMs as an `AcousticModel`."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np

from senone.acoustic import AcousticModel, Inventory, Mixtures, Topology
from senone.acoustic.inventory import FIRST_PHONE, POSITION_MARKS
from senone.acoustic.tree import value_count
from senone.interop.garbage import GARBAGE_TOPOLOGY, GARBAGE_TRANSITIONS, with_garbage
from senone.interop.htk.contexts import Trees, split_name
from senone.interop.htk.forest import UNLISTED, Forest
from senone.interop.htk.mmf import Hmm, HmmSet, State
from senone.lexicon import GARBAGE, PAUSE
from senone.runtime.arrays import Floats, Ints, offsets_of
from senone.runtime.errors import SenoneError

IMPOSSIBLE = 1e-30
"""The probability of an arc that an HMM lacks, though others of its phone have it."""
_MOST_NEIGHBOURS = 600

Contexts = dict[tuple[str, str], Hmm]
"""A phone's HMMs, by their left and right context."""


@dataclass(frozen=True)
class Fillers:
    """The names of the HMMs that are no phones, where the set has them."""

    silence: str
    short_pause: str
    garbage: str

    @classmethod
    def among(cls, names: Mapping[str, Hmm]) -> "Fillers":
        def first(candidates: str) -> str:
            spellings = (s for name in candidates.split() for s in (name, name.upper()))
            return next(filter(names.__contains__, spellings), "")

        short = first("sp")
        if not (silence := first("sil silence pau sile silB si h#") or short):
            raise SenoneError("the model has no HMM for silence; it must be called sil or sp")
        # In some languages sp is a phone.
        is_pause = short and (short == silence or not any(f"-{short}+" in name for name in names))
        return cls(silence, short if is_pause else "", first("spn"))


def acoustic_model(
    hmm_set: HmmSet, logical: Mapping[str, Hmm], trees: Trees, cross_word: bool | None
) -> AcousticModel:
    """Convert the HMMs. If `cross_word` is None, it holds where silence is some HMM's context."""
    fillers = Fillers.among(logical)
    phones: dict[str, Contexts] = defaultdict(dict)
    for name, hmm in logical.items():
        left, phone, right = split_name(name)
        if phone not in (fillers.silence, fillers.short_pause, fillers.garbage):
            phones[phone][left, right] = hmm
    if not phones:
        raise SenoneError("the model has no HMMs but those for silence")
    if cross_word is None:
        cross_word = any(fillers.silence in pair for pair in chain(*phones.values()))
    pause, short = _pause(logical, fillers)
    garbage = logical.get(fillers.garbage) or _garbage(phones)
    names, by_position = _in_order(phones)
    units = [{("", ""): pause}, {("", ""): garbage}, *(phones[name] for name in names)]
    hmms = [list({id(hmm): hmm for hmm in contexts.values()}.values()) for contexts in units]
    topologies = tuple(map(_topology, [fillers.silence, fillers.garbage, *names], hmms))
    inventory = Inventory(
        (PAUSE, GARBAGE, *names), topologies, by_position=by_position, short_pause_states=short
    )

    edge = fillers.silence if cross_word else ""
    forest = Forest([edge, edge, *names], value_count(inventory))
    senones = _Senones(inventory, hmm_set.states)
    listed = [[senones.of_hmm(unit, hmm) for hmm in hmms[unit]] for unit in range(len(hmms))]
    roots = np.zeros((len(inventory), inventory.state_counts.max()), np.int64)
    for unit, phone in enumerate(inventory.units):
        state_trees = [trees.get((phone, state), {}) for state in range(topologies[unit].states)]
        if len(hmms[unit]) == 1 and not any(state_trees):
            for state, senone in enumerate(listed[unit][0]):
                roots[unit, state:] = forest.leaf(senone)
            continue
        table = _table(units[unit], hmms[unit], forest.neighbours, all(state_trees))
        for state, tree in enumerate(state_trees):
            choices = np.array([*(hmm_senones[state] for hmm_senones in listed[unit]), UNLISTED])
            unlisted = partial(senones.of_leaf, unit, state, hmms[unit][0])
            roots[unit, state:] = forest.grow(phone, choices[table], tree, unlisted)
    context_tree, kept = forest.tree(roots, cross_word=cross_word).pruned()
    return AcousticModel(inventory, context_tree, *senones.parameters(kept))


def _in_order(phones: Collection[str]) -> tuple[list[str], bool]:
    """The names of the units, and whether they are each phone in each position in a word."""
    bases = sorted({name[:-2] for name in phones})
    placed = [base + mark for base in bases for mark in POSITION_MARKS]
    return (placed, True) if set(placed) == set(phones) else (sorted(phones), False)


class _Senones:
    """Transitions belong to a senone, so a state is a senone for each set that it is used with."""

    def __init__(self, inventory: Inventory, macros: Mapping[str, State]) -> None:
        self._inventory, self._macros = inventory, macros
        self._numbers: dict[tuple[int, State, tuple[float, ...]], int] = {}
        self._firsts: dict[tuple[int, State, tuple[int, ...]], int] = {}

    def of_hmm(self, unit: int, hmm: Hmm) -> list[int]:
        return [self._number(unit, place, hmm, state) for place, state in enumerate(hmm.states)]

    def of_leaf(self, unit: int, place: int, model: Hmm, name: str) -> int:
        """With the transitions that the state has in a listed HMM, or else those of `model`."""
        state = self._macros.get(name, model.states[place])
        key = FIRST_PHONE, state, self._inventory.topologies[unit].successors[place]
        return self._firsts[key] if key in self._firsts else self._number(unit, place, model, state)

    def _number(self, unit: int, place: int, hmm: Hmm, state: State) -> int:
        targets = self._inventory.topologies[unit].successors[place]
        row = hmm.transitions[place + 1, 1:].tolist()
        owner = min(unit, FIRST_PHONE)  # The fillers share no senone with speech.
        key = owner, state, tuple(row[target] for target in targets)
        number = self._numbers.setdefault(key, len(self._numbers))
        self._firsts.setdefault((owner, state, targets), number)
        return number

    def parameters(self, kept: Ints) -> tuple[Mixtures, Floats]:
        keys = list(self._numbers)
        _, states, rows = zip(*(keys[n] for n in kept), strict=True)
        probabilities = np.zeros((len(rows), self._inventory.most_choices))
        for padded, row in zip(probabilities, rows, strict=True):
            padded[: len(row)] = row
        return _mixtures(states), np.log(np.maximum(probabilities, IMPOSSIBLE)).astype(np.float32)


def _table(contexts: Contexts, hmms: list[Hmm], neighbours: Sequence[str], has_trees: bool) -> Ints:
    """(units, units): which of `hmms` the list gives for each left and right context.

    Where it gives none and no tree will, a biphone or the monophone stands in.
    """
    if len(neighbours) > _MOST_NEIGHBOURS:
        raise SenoneError(f"models with contexts can have up to {_MOST_NEIGHBOURS} phones")
    names = ["", *neighbours]
    places = {name: n for n, name in reversed(list(enumerate(names)))}
    numbers = {id(hmm): n for n, hmm in enumerate(hmms)}
    table = np.full((len(names), len(names)), UNLISTED)
    for (left, right), hmm in contexts.items():
        if left in places and right in places:
            table[places[left], places[right]] = numbers[id(hmm)]
    is_biphones = not any(left and right for left, right in contexts) and len(contexts) > 1
    if is_biphones or not has_trees:
        for fewer in (table[:, :1].copy(), table[:1].copy(), table[0, 0])[: 3 - has_trees]:
            table = np.where(table == UNLISTED, fewer, table)
    rows = [places[name] for name in neighbours]
    return table[np.ix_(rows, rows)]


def _topology(name: str, hmms: list[Hmm]) -> Topology:
    """The arcs that any of `hmms` has, each state's loop first."""
    if len({len(hmm.states) for hmm in hmms}) > 1:
        raise SenoneError(f"the HMMs of {name} differ in their number of states")
    arcs = np.any([hmm.transitions > 0 for hmm in hmms], axis=0)
    if arcs[0, 2:].any():
        raise SenoneError(
            f"the HMM {name} can be skipped, or entered after its first state; only sp can be"
        )
    successors = (
        tuple(sorted(np.flatnonzero(row).tolist(), key=lambda target: target != state))
        for state, row in enumerate(arcs[1:-1, 1:])
    )
    try:
        return Topology(tuple(successors))
    except SenoneError as error:
        raise SenoneError(f"the HMM {name} cannot be imported: {error}") from error


def _pause(logical: Mapping[str, Hmm], fillers: Fillers) -> tuple[Hmm, int]:
    """The short pause, which may go on into silence, and how many of the states are its own."""
    silence = _entered(logical[fillers.silence])
    if not fillers.short_pause:
        return silence, 0
    short = _entered(logical[fillers.short_pause])
    if short.states == silence.states and np.allclose(short.transitions, silence.transitions):
        return silence, 0
    count = len(short.states)
    matrix = np.pad(silence.transitions, (count, 0))
    matrix[: count + 1] = np.pad(short.transitions[:-1], ((0, 0), (0, len(silence.states))))
    matrix[: count + 1, -1] = matrix[: count + 1, count + 1]
    return Hmm(short.states + silence.states, matrix), count


def _entered(hmm: Hmm) -> Hmm:
    """Without the arc that skips it, as every pause is optional."""
    transitions = hmm.transitions.copy()
    transitions[0, [1, -1]] = transitions[0, 1] + transitions[0, -1], 0
    return hmm._replace(transitions=transitions)


def _garbage(phones: Mapping[str, Contexts]) -> Hmm:
    """An HMM for any speech, from the states of all phones."""
    hmms = (hmm for contexts in phones.values() for hmm in contexts.values())
    states = [*dict.fromkeys(state for hmm in hmms for state in hmm.states)]
    count, (staying, leaving) = GARBAGE_TOPOLOGY.states, np.exp(GARBAGE_TRANSITIONS)
    pooled = with_garbage(_mixtures(states), np.arange(len(states))).select(np.array([len(states)]))
    transitions = np.diag([0, *[staying] * count, 0]) + np.diag([1, *[leaving] * count], 1)
    return Hmm((State(pooled.weights, pooled.means, pooled.variances),) * count, transitions)


def _mixtures(states: Sequence[State]) -> Mixtures:
    arrays = zip(*((state.weights, state.means, state.variances) for state in states), strict=True)
    return Mixtures(offsets_of([len(s.weights) for s in states]), *map(np.concatenate, arrays))
