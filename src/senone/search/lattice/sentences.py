"""N-best lists: the best distinct word sequences of a lattice.

The lattice is determinised only where the search goes (Mohri and Riley, 2002): all paths that
share their first words move on together, however many parallel arcs they take.
"""

import math
import sys
from collections.abc import Iterator
from heapq import heappop, heappush, heapreplace
from itertools import count
from typing import Any

import numpy as np

from senone.runtime.arrays import group_offsets
from senone.search.lattice.lattice import NO_WORD, Lattice
from senone.search.lattice.paths import Hypothesis, arc_losses, hypothesis_of

Trail = tuple[Any, ...]
"""The last word's arc and the trail before it, or nothing."""
Tokens = dict[int, tuple[float, Trail]]
"""For each node that some first words reach: the least loss of a path there, and its trail."""


def nbest(lattice: Lattice, n: int) -> list[Hypothesis]:
    """Up to `n` word sequences, best first, each with the score and times of its best path.

    Examples
    --------
    >>> lattice = model.recogniser(lattices=True).transcribe("talk.wav").lattice
    >>> best, *others = nbest(lattice, 5)
    >>> all(other.score <= best.score for other in others)
    True
    """
    losses, best = arc_losses(lattice)
    return [
        hypothesis_of(lattice, np.array(arcs, np.int64), best - loss)
        for arcs, loss in _Search(lattice, losses.tolist(), n).sentences()
    ]


class _Search:
    """Follows the best words to the end, and queues the other choices on the way as branches.

    The least loss among a branch's tokens is exactly that of its best sentence, so no branch is
    followed in vain, and whatever loses more than the `n` best branches can be dropped.
    """

    def __init__(self, lattice: Lattice, losses: list[float], n: int) -> None:
        self.offsets = group_offsets(lattice.sources, lattice.nodes).tolist()
        self.targets, self.labels = lattice.targets.tolist(), lattice.labels.tolist()
        self.last, self.losses, self.n = lattice.nodes - 1, losses, n
        self.branches: list[tuple[float, int, int | None, Tokens]] = []
        self.numbers = count()
        self.leaders: list[float] = []
        """A heap of the `n` least losses of all branches so far, negated."""
        self.limit = sys.float_info.max

    def sentences(self) -> Iterator[tuple[list[int], float]]:
        """The arcs of the words of each sentence, and its loss."""
        self._queue(0.0, None, {0: (0.0, ())})
        for _ in range(self.n):
            if not self.branches:
                return
            loss, _, label, tokens = heappop(self.branches)
            while label != NO_WORD:
                choices = self._next_words(tokens)
                least = {word: min(t[0] for t in there.values()) for word, there in choices.items()}
                label = min(least, key=least.__getitem__)
                tokens = choices.pop(label)
                for other, there in choices.items():
                    self._queue(least[other], other, there)
            arcs, trail = [], tokens[self.last][1]
            while trail:
                arc, trail = trail
                arcs.append(arc)
            yield arcs[::-1], loss

    def _queue(self, loss: float, label: int | None, tokens: Tokens) -> None:
        if len(self.leaders) < self.n:
            heappush(self.leaders, -loss)
        elif loss < self.limit and self.leaders:
            heapreplace(self.leaders, -loss)
        else:
            return
        heappush(self.branches, (loss, next(self.numbers), label, tokens))
        if len(self.leaders) == self.n:
            self.limit = -self.leaders[0]

    def _next_words(self, tokens: Tokens) -> dict[int, Tokens]:
        """The tokens after each word that can come next. `NO_WORD` stands for the end."""
        choices: dict[int, Tokens] = {}
        nodes = sorted(tokens)
        while nodes:
            node = heappop(nodes)
            loss, trail = tokens[node]
            if node == self.last:
                choices[NO_WORD] = {node: (loss, trail)}
            for arc in range(self.offsets[node], self.offsets[node + 1]):
                if (total := loss + self.losses[arc]) > self.limit:
                    continue
                label, target = self.labels[arc], self.targets[arc]
                there = tokens if label == NO_WORD else choices.setdefault(label, {})
                if label == NO_WORD and target not in tokens:
                    heappush(nodes, target)
                if total < there.get(target, (math.inf,))[0]:
                    there[target] = total, trail if label == NO_WORD else (arc, trail)
        return choices
