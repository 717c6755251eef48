"""From a net of words to an automaton with one path for each sentence (Mohri, 1997)."""

import heapq
import math
from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from senone.lm.automaton import Automaton
from senone.lm.expansions import FINAL, START, WordNet, too_large
from senone.runtime.errors import SenoneError

_MOST_WORK = 3_000_000  # arcs followed
_MOST_WEIGHINGS = 32

Subset = dict[int, float]
"""States of the net, each with the log probability that it is still owed."""


def determinised(net: WordNet, symbols: Mapping[str, int], end: int, name: str) -> Automaton:
    """A sentence gets the probability of its best path.

    State 0, to which all others back off, has no arcs, so what a state does not list is forbidden.
    """
    useful = net.useful_states()
    if START not in useful:
        raise SenoneError(f"{name}: no sentence can be said; every one ends in <VOID>, or never")
    subsets, work = _Subsets(), 0
    start = subsets.number({START: 0.0})
    first_arcs, arcs = [0, 0], list[tuple[int, float, int]]()
    for subset in subsets.found:  # The list grows as states are found.
        reached = _closure(net, subset)
        moves: dict[int, Subset] = defaultdict(dict)
        for state, owed in reached.items():
            work += 1 + len(net.arcs[state]) + len(net.jumps[state])
            for word, log_prob, target in net.arcs[state]:
                if target in useful:
                    after = moves[symbols[word]]
                    after[target] = max(owed + log_prob, after.get(target, -math.inf))
        if work > _MOST_WORK:
            raise too_large(name)
        own = [(end, reached[FINAL], start)] if FINAL in reached else []
        for symbol, after in moves.items():
            best = max(after.values())
            target = subsets.number({state: score - best for state, score in after.items()})
            own.append((symbol, best, target))
        arcs += sorted(own)
        first_arcs.append(len(arcs))
    labels, log_probs, targets = zip(*arcs, strict=True)
    backoff_states = np.zeros(len(first_arcs) - 1, np.int32)
    backoff_states[0] = -1
    return Automaton(
        first_arcs=np.array(first_arcs, np.int32),
        symbols=np.array(labels, np.int32),
        log_probs=np.array(log_probs, np.float32),
        targets=np.array(targets, np.int32),
        backoff_states=backoff_states,
        backoff_weights=np.zeros(len(backoff_states), np.float32),
        start=start,
        end=end,
    )


class _Subsets:
    """Numbers from 1 up.

    Ambiguous loops can weigh the same states in endless ways. Past a limit the nearest weighing
    serves, which changes probabilities a little, and the sentences not at all.
    """

    def __init__(self) -> None:
        self.found: list[Subset] = []
        self._numbers: dict[tuple[int, ...], dict[tuple[float, ...], int]] = defaultdict(dict)

    def number(self, subset: Subset) -> int:
        states = tuple(sorted(subset))
        known, owed = self._numbers[states], tuple([round(subset[state], 6) for state in states])
        if owed not in known:
            if len(known) >= _MOST_WEIGHINGS:
                return known[min(known, key=lambda other: math.dist(other, owed))]
            self.found.append(subset)
            known[owed] = len(self.found)
        return known[owed]


def _closure(net: WordNet, subset: Subset) -> Subset:
    """With the states that jumps lead to, by Dijkstra's algorithm."""
    reached: Subset = {}
    heap = sorted((-owed, state) for state, owed in subset.items())
    while heap:
        cost, state = heapq.heappop(heap)
        if state not in reached:
            reached[state] = -cost
            for log_prob, target in net.jumps[state]:
                heapq.heappush(heap, (cost - log_prob, target))
    return reached
