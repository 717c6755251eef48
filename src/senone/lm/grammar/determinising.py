"""Weighted determinisation of a word network (Mohri, 1997)."""

import heapq
import math
from collections import defaultdict
from collections.abc import Mapping
from functools import cache

import numpy as np

from senone.lm.automaton import Automaton
from senone.lm.grammar.expansions import FINAL, START, WordNet, too_large
from senone.runtime.errors import SenoneError

_MOST_WORK = 1_000_000  # arcs followed
_MOST_WEIGHINGS = 32
_LONG_LIST = 16

Subset = dict[int, float]
"""States of the net, each with the log probability that it is still owed."""


def determinised(net: WordNet, symbols: Mapping[str, int], end: int, name: str) -> Automaton:
    """The deterministic automaton of `net`. A sentence gets the probability of its best path.

    A state that can go on with a long list of words backs off to that list, and has arcs only for
    its other words. Back-off ends in state 0, which has no arcs, so all else is forbidden.
    """
    useful = net.useful_states()
    if START not in useful:
        raise SenoneError(f"{name}: no sentence can be said; every one ends in <VOID>, or never")

    @cache
    def arcs_of(state: int) -> dict[int, list[tuple[float, int]]]:
        by_symbol = defaultdict(list)
        for word, log_prob, target in net.arcs[state]:
            if target in useful:
                by_symbol[symbols[word]].append((log_prob, target))
        return dict(by_symbol)

    subsets, work = _Subsets(), 0
    start = subsets.number({START: 0.0})
    first_arcs, arcs, backoffs = [0, 0], list[tuple[int, float, int]](), [(-1, 0.0)]
    for subset in subsets.numbered:  # The list grows as states are found.
        reached = _closure(net, subset)
        longest = max(reached, key=lambda state: len(arcs_of(state)))
        backs_off = (
            len(arcs_of(longest)) >= _LONG_LIST and len(reached) > 1 and not net.jumps[longest]
        )
        backoffs.append((subsets.number({longest: 0.0}), reached[longest]) if backs_off else (0, 0))
        moves: dict[int, Subset] = defaultdict(dict)
        for state in sorted(reached, key=lambda state: state == longest):
            listed = arcs_of(state)
            work += 1 + len(net.jumps[state])
            for symbol in list(moves) if backs_off and state == longest else listed:
                after = moves[symbol]
                for log_prob, target in listed.get(symbol, ()):
                    after[target] = max(reached[state] + log_prob, after.get(target, -math.inf))
                    work += 1
        if work > _MOST_WORK:
            raise too_large(name)
        state_arcs = [(end, reached[FINAL], start)] if FINAL in reached else []
        for symbol, after in moves.items():
            best = max(after.values())
            target = subsets.number({state: score - best for state, score in after.items()})
            state_arcs.append((symbol, best, target))
        arcs += sorted(state_arcs)
        first_arcs.append(len(arcs))
    labels, log_probs, targets = zip(*arcs, strict=True)
    backoff_states, backoff_weights = zip(*backoffs, strict=True)
    return Automaton(
        first_arcs=np.array(first_arcs, np.int32),
        symbols=np.array(labels, np.int32),
        log_probs=np.array(log_probs, np.float32),
        targets=np.array(targets, np.int32),
        backoff_states=np.array(backoff_states, np.int32),
        backoff_weights=np.array(backoff_weights, np.float32),
        start=start,
        end=end,
    )


class _Subsets:
    """Numbers the weighted subsets of states, from 1 up.

    Ambiguous loops can weigh the same states in endless ways. Past a limit the nearest weighing
    serves, which changes probabilities a little, and the sentences not at all.
    """

    def __init__(self) -> None:
        self.numbered: list[Subset] = []
        self._numbers: dict[tuple[int, ...], dict[tuple[float, ...], int]] = defaultdict(dict)

    def number(self, subset: Subset) -> int:
        states = tuple(sorted(subset))
        known, owed = self._numbers[states], tuple([round(subset[state], 6) for state in states])
        if owed not in known:
            if len(known) >= _MOST_WEIGHINGS:
                return known[min(known, key=lambda other: math.dist(other, owed))]
            self.numbered.append(subset)
            known[owed] = len(self.numbered)
        return known[owed]


def _closure(net: WordNet, subset: Subset) -> Subset:
    """The epsilon closure of `subset`, by Dijkstra's algorithm."""
    reached: Subset = {}
    heap = sorted((-owed, state) for state, owed in subset.items())
    while heap:
        cost, state = heapq.heappop(heap)
        if state not in reached:
            reached[state] = -cost
            for log_prob, target in net.jumps[state]:
                heapq.heappush(heap, (cost - log_prob, target))
    return reached
