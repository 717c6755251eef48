"""The expansions of a grammar's rules, and the word network that they compile to."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise

from senone.runtime.errors import SenoneError

MOST_DEPTH = 100  # of groups within groups, and of rules within rules
_MOST_STEPS = 500_000
_HALF = math.log(0.5)
START, FINAL = 0, 1


@dataclass(frozen=True)
class Token:
    word: str


@dataclass(frozen=True)
class Reference:
    rule: str
    line: int


@dataclass(frozen=True)
class Chain:
    """Items in order."""

    items: tuple["Expansion", ...]


@dataclass(frozen=True)
class Choice:
    """One of some items, each with its log probability."""

    items: tuple[tuple[float, "Expansion"], ...]


@dataclass(frozen=True)
class Repeat:
    """An item, once or more. Another is as likely as not."""

    item: "Expansion"


Expansion = Token | Reference | Chain | Choice | Repeat
NULL, VOID = Chain(()), Choice(())


def any_of(items: list[Expansion], weights: list[float] | None = None) -> Expansion:
    """A choice in proportion to `weights`, by default an even one."""
    if len(items) == 1:
        return items[0]
    weights = weights or [1.0] * len(items)
    total, pairs = math.log(sum(weights)), zip(weights, items, strict=True)
    return Choice(tuple((math.log(weight) - total, item) for weight, item in pairs if weight))


def in_order(items: list[Expansion]) -> Expansion:
    """A chain without its empty items, which would hide that a reference comes last."""
    items = [item for item in items if item is not NULL]
    return Chain(tuple(items)) if len(items) > 1 else items[0] if items else NULL


@dataclass
class WordNet:
    """A word network: a weighted automaton from `START` to `FINAL`, which may be ambiguous."""

    arcs: list[list[tuple[str, float, int]]] = field(default_factory=lambda: [[], []])
    """Of each state: the word, its log probability and the target."""
    jumps: list[list[tuple[float, int]]] = field(default_factory=lambda: [[], []])
    """The same for epsilon arcs, which have no word."""

    def new_state(self) -> int:
        self.arcs.append([])
        self.jumps.append([])
        return len(self.arcs) - 1

    def useful_states(self) -> set[int]:
        """Those from which a sentence can be finished."""
        sources: list[list[int]] = [[] for _ in self.arcs]
        for state, (arcs, jumps) in enumerate(zip(self.arcs, self.jumps, strict=True)):
            for target in [arc[2] for arc in arcs] + [jump[1] for jump in jumps]:
                sources[target].append(state)
        useful, waiting = {FINAL}, [FINAL]
        while waiting:
            new = set(sources[waiting.pop()]) - useful
            useful |= new
            waiting += new
        return useful


def word_net(root: Expansion, rules: Mapping[str, Expansion], name: str) -> WordNet:
    """Expand `root`. A rule is built once for each state that follows it.

    A rule that comes last in itself is followed by the same state again, so it becomes a loop.
    """
    net, entries = WordNet(), dict[tuple[str, int], int]()
    waiting: list[tuple[Expansion, float, int, int, tuple[str, ...]]]
    waiting = [(root, 0.0, START, FINAL, ())]
    for _ in range(_MOST_STEPS):
        if not waiting:
            return net
        expansion, log_prob, source, target, within = waiting.pop()
        match expansion:
            case Token(word):
                net.arcs[source].append((word, log_prob, target))
            case Chain(()):
                net.jumps[source].append((log_prob, target))
            case Chain(items):
                states = [source, *(net.new_state() for _ in items[1:]), target]
                for item, (before, after) in zip(items, pairwise(states), strict=True):
                    waiting.append((item, log_prob * (before == source), before, after, within))
            case Choice(options):
                waiting += [(item, log_prob + p, source, target, within) for p, item in options]
            case Repeat(item):
                first, last = net.new_state(), net.new_state()
                net.jumps[source].append((log_prob, first))
                net.jumps[last] += [(_HALF, first), (_HALF, target)]
                waiting.append((item, 0.0, first, last, within))
            case Reference(rule, line):
                if (rule, target) not in entries:
                    _check_nesting(rule, within, f"{name}, line {line}")
                    entry = entries[rule, target] = net.new_state()
                    waiting.append((rules[rule], 0.0, entry, target, (*within, rule)))
                net.jumps[source].append((log_prob, entries[rule, target]))
    raise too_large(name)


def too_large(name: str) -> SenoneError:
    return SenoneError(
        f"{name}: the grammar is too large once its rules are expanded; "
        "simplify it, or train a language model with `senone lm train`"
    )


def _check_nesting(rule: str, within: tuple[str, ...], place: str) -> None:
    if rule in within:
        raise SenoneError(
            f"{place}: <{rule}> is used within itself with more to follow (left or embedded "
            "recursion); a rule may only come last in itself, so use * or + instead"
        )
    if len(within) >= MOST_DEPTH:
        raise SenoneError(f"{place}: rules are nested over {MOST_DEPTH} deep; flatten them")
