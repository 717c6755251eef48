"""A word lattice: the likely paths of a search, with their scores kept apart."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from senone.lm.subword_marks import marks_of
from senone.runtime.arrays import Bools, Floats, Ints, Records, offsets_of
from senone.runtime.errors import SenoneError
from senone.search.lattice.calibration import Calibration
from senone.search.lattice.sweeps import best_backward, best_forward, only, topological_order
from senone.search.weights import Weights

NO_WORD = -1
NO_PATH = "no path leads from the start of the lattice to its end"

_HUGE = 1e30  # as good as infinite; sums of larger numbers could overflow
_INDICES = ("sources", "targets", "labels")
_SCORES = ("acoustic", "language", "lexical")


class NoPathError(SenoneError):
    """Every path of a lattice is forbidden."""


@dataclass(frozen=True, eq=False, repr=False)
class Lattice:
    """An acyclic graph from node 0 to the last node. Every arc leads to a higher node.

    Arcs are sorted by source. Scores are finite natural logarithms, float64. A path scores the sum
    of `acoustic + weights.lm * (language + lexical)`, and `weights.penalty` for each word.
    `words` may be word pieces, and then the first piece of each word takes the penalty.
    """

    words: tuple[str, ...]
    times: Floats
    """(nodes,), seconds."""
    sources: Ints
    targets: Ints
    labels: Ints
    """(arcs,): an index into `words`, or `NO_WORD` for a pause or the end of the sentence."""
    acoustic: Floats
    language: Floats
    """The language model's log probability. Arcs into the last node carry that of </s>."""
    lexical: Floats
    """The log probability of the pronunciation, and of pausing or not after it."""
    weights: Weights
    free: Floats = field(default_factory=lambda: np.zeros(0))
    """(nodes,): the acoustic score up to each node of the path of each frame's best senone."""
    calibration: Calibration | None = None
    """That of the model, which confidences go by. Without it, `free` means nothing."""

    def __post_init__(self) -> None:
        if not len(self.free):
            object.__setattr__(self, "free", np.zeros(self.nodes))
        # Kernels are compiled for one type of each array, and check no bounds.
        for names, dtype in ((_INDICES, np.int32), (("times", *_SCORES), np.float64)):
            for name in names:
                object.__setattr__(self, name, np.require(getattr(self, name), dtype, ["C", "W"]))
        sources, targets = self.sources, self.targets
        if not (
            {getattr(self, name).shape for name in _INDICES + _SCORES} == {(len(sources),)}
            and _within(targets, 1, self.nodes)
            and _within(self.labels, NO_WORD, len(self.words))
            and len(sources) > 0 <= sources[0]
            and (sources < targets).all()
            and (sources[:-1] <= sources[1:]).all()
        ):
            raise ValueError("arcs must be in range, sorted by source and lead to higher nodes")

    def __repr__(self) -> str:
        return f"<Lattice: {self.nodes} nodes, {self.arcs} arcs, {self.weights}>"

    @classmethod
    def build(
        cls,
        words: Sequence[str],
        times: ArrayLike,
        sources: ArrayLike,
        targets: ArrayLike,
        labels: ArrayLike,
        acoustic: ArrayLike,
        language: ArrayLike,
        lexical: ArrayLike,
        weights: Weights,
        start: int,
        end: int,
        free: Floats | None = None,
        calibration: Calibration | None = None,
    ) -> Self:
        """The paths from `start` to `end`, of nodes and arcs in any order. Cycles are refused.

        Arcs of probability zero are dropped. A node whose time is NaN, or earlier than that of a
        node before it, takes the latest time before it.
        """
        clock, scores = np.array(times, np.float64), np.array([acoustic, language, lexical], float)
        ends, nodes = np.array([sources, targets], np.int64), len(clock)
        if not _within(np.append(ends, [start, end]), 0, nodes):
            raise SenoneError(f"the lattice refers to a node that is not among its {nodes}")
        if not (scores < _HUGE).all() or (np.abs(clock) > _HUGE).any():
            raise SenoneError("a score or a time in the lattice is infinite or no number")
        order = topological_order(ends[0], ends[1], nodes)
        if len(order) < nodes:
            raise SenoneError("the lattice has a cycle, as a grammar may but no result of a search")
        clock[start] = np.nan_to_num(clock[start])
        if start == end:
            pause = [0], [1], [NO_WORD], [0.0], [0.0], [0.0]
            return cls.build(words, clock[[start, end]], *pause, weights, start=0, end=1)
        rank = np.argsort(order).astype(np.int32)
        arcs = np.argsort(rank[ends[0]], kind="stable")
        arcs = arcs[scores.min(axis=0)[arcs] > -_HUGE]
        if not len(arcs):
            raise NoPathError(NO_PATH)
        ordered = cls(
            words=tuple(words),
            times=np.where(np.isnan(clock), -np.inf, clock)[order],
            sources=rank[ends[0, arcs]],
            targets=rank[ends[1, arcs]],
            labels=np.asarray(labels)[arcs],
            acoustic=scores[0, arcs],
            language=scores[1, arcs],
            lexical=scores[2, arcs],
            weights=weights,
            free=np.zeros(0) if free is None else free[order],
            calibration=calibration,
        )
        trimmed = ordered._between(rank[start], rank[end], True)
        return replace(trimmed, times=trimmed.never_falling(trimmed.times))

    @property
    def nodes(self) -> int:
        return len(self.times)

    @property
    def arcs(self) -> int:
        return len(self.sources)

    @property
    def is_timed(self) -> bool:
        """False for a bare word graph, which a file may hold."""
        return bool(self.times[-1] > self.times[0])

    @cached_property
    def inside_words(self) -> Bools:
        """(nodes,): which lie between a piece that joins and one that continues."""
        continues, joins = marks_of((*self.words, ""))
        entered, left = np.zeros((2, self.nodes), bool)
        if joins.any():
            entered[self.targets[joins[self.labels]]] = True
            left[self.sources[continues[self.labels]]] = True
        return entered & left

    @cached_property
    def _starts_word(self) -> Bools:
        return (self.labels != NO_WORD) & ~self.inside_words.take(self.sources)

    def with_weights(self, weights: Weights) -> Self:
        """The same arcs, weighed otherwise."""
        return replace(self, weights=weights)

    def scores(self, weights: Weights | None = None) -> Floats:
        """What each arc adds to the score of a path; shape (arcs,)."""
        weights = weights or self.weights
        scores = self.language + self.lexical
        scores *= weights.lm
        scores += self.acoustic
        if weights.penalty:
            scores += self._starts_word * weights.penalty
        return scores

    def trimmed(self, keep: Bools | bool = True) -> Self:
        """Only the arcs and nodes of the whole paths that the arcs in the mask `keep` form."""
        return self._between(0, self.nodes - 1, keep)

    def used_words(self) -> dict[int, str]:
        """The spelling of each label that occurs. `words` may be a whole lexicon."""
        labels = np.unique(self.labels).tolist()
        return {label: self.words[label] for label in labels if label != NO_WORD}

    def depths(self) -> Floats:
        """The most arcs on a path to each node; shape (nodes,)."""
        depths = np.zeros(self.nodes)
        best_forward(self.sources, self.targets, np.ones(self.arcs), depths)
        return depths

    def never_falling(self, values: Floats | Ints) -> Floats:
        """A value for each node, raised to the highest among the nodes that lead to it."""
        raised = values.astype(np.float64)
        best_forward(self.sources, self.targets, np.zeros(self.arcs), raised)
        return raised

    def _between(self, start: int, end: int, keep: Bools | bool) -> Self:
        passable = np.where(keep, np.zeros(self.arcs), -np.inf)
        behind, ahead = only(start, self.nodes), only(end, self.nodes)
        best_forward(self.sources, self.targets, passable, behind)
        best_backward(self.sources, self.targets, passable, ahead)
        nodes = behind + ahead == 0
        arcs = np.flatnonzero(keep & nodes.take(self.sources) & nodes.take(self.targets))
        if not len(arcs):
            raise NoPathError(NO_PATH)
        numbers = np.cumsum(nodes) - 1
        return replace(
            self,
            times=self.times[nodes],
            free=self.free[nodes],
            sources=numbers.take(self.sources[arcs]),
            targets=numbers.take(self.targets[arcs]),
            **{name: getattr(self, name)[arcs] for name in ("labels", *_SCORES)},
        )


def _within(values: Ints, first: int, stop: int) -> bool:
    return bool(first <= values.min(initial=first) and values.max(initial=first - 1) < stop)


def concatenate(lattices: Sequence[Lattice]) -> Lattice:
    """One lattice after another: each one's last node is the next one's first."""
    first_nodes = offsets_of([part.nodes - 1 for part in lattices])
    numbers: dict[str, int] = {}
    labels = []
    for part in lattices:
        renumbered = [numbers.setdefault(word, len(numbers)) for word in part.words]
        labels.append(np.array([*renumbered, NO_WORD])[part.labels])
    shifts = first_nodes[:-1].repeat([part.arcs for part in lattices])

    def joined(name: str) -> Records:
        return np.concatenate([getattr(part, name) for part in lattices])

    times = np.concatenate([lattices[0].times[:1], *(part.times[1:] for part in lattices)])
    arcs = (joined("sources") + shifts, joined("targets") + shifts, np.concatenate(labels))
    acoustic, language, lexical = map(joined, _SCORES)
    free = np.concatenate([[0], *(np.diff(part.free) for part in lattices)]).cumsum()
    rest = lattices[0].weights, free, lattices[0].calibration
    return Lattice(tuple(numbers), times, *arcs, acoustic, language, lexical, *rest)
