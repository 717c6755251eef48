"""The n-grams of a back-off model, as a trie in flat arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from senone.runtime.arrays import Floats, Ints, Records, offsets_of
from senone.runtime.errors import SenoneError

MAX_ORDER = 32
LN_10 = np.log(10.0).item()
NEVER = -99 * LN_10  # what ARPA files write for log zero

Level = tuple[Ints, Floats, Floats]
"""The n-grams of one order: ascending keys, log probabilities and back-off weights.

A key is `history * vocabulary size + symbol`, where `history` is an index into the order below.
"""


@dataclass(frozen=True, eq=False)
class Ngrams:
    """N-grams of all orders, sorted by history and then by symbol, which puts low orders first.

    Every symbol has a unigram, whose index is the symbol. Every history is itself an n-gram.
    """

    counts: tuple[int, ...]
    """The number of unigrams, of bigrams and so on."""
    histories: Ints
    """The index of the n-gram without its last symbol; -1 for a unigram."""
    symbols: Ints
    """The last symbol."""
    log_probs: Floats
    """Natural logarithms, as are `backoffs`."""
    backoffs: Floats

    @classmethod
    def from_levels(cls, levels: Sequence[Level]) -> Self:
        """Join the n-grams of orders 1, 2 and so on."""
        keys, log_probs, backoffs = zip(*levels, strict=True)
        counts = tuple(map(len, keys))
        starts = [-1, *offsets_of(counts).tolist()]
        histories, symbols = np.empty((2, starts[-1]), np.int32)
        for level, below, (first, last) in zip(keys, starts, pairwise(starts[1:]), strict=False):
            np.divmod(level, counts[0], out=(histories[first:last], symbols[first:last]))
            histories[first:last] += below
        return cls(
            counts,
            histories,
            symbols,
            np.concatenate(log_probs, dtype=np.float32),
            np.concatenate(backoffs, dtype=np.float32),
        )

    def spans(self) -> list[slice]:
        """Where the n-grams of each order lie."""
        return [slice(*ends) for ends in pairwise(offsets_of(self.counts).tolist())]

    def spelled_out(self, indices: Ints, order: int) -> Ints:
        """The symbol sequences of some n-grams of one order; shape (indices, order)."""
        rows = np.empty((len(indices), order), np.int32)
        for column in reversed(range(order)):
            rows[:, column] = self.symbols[indices]
            indices = self.histories[indices]
        return rows

    def successor_counts(self) -> Ints:
        """For each n-gram, the number of n-grams whose history it is."""
        return np.bincount(self.histories[self.counts[0] :], minlength=len(self.symbols))

    def to_arrays(self) -> dict[str, Records]:
        """The compact form for a model file. Most n-grams take only a symbol and a probability."""
        successors = self.successor_counts()
        contexts = np.flatnonzero((successors > 0) | (self.backoffs != 0))
        return {
            "counts": np.array(self.counts, np.uint32),
            "symbols": _narrowed(self.symbols),
            "log_probs": self.log_probs,
            "contexts": _narrowed(contexts),
            "successors": _narrowed(successors[contexts]),
            "backoffs": self.backoffs[contexts],
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Records]) -> Self:
        """The inverse of `to_arrays`, which checks all that the kernels rely on."""
        counts, symbols, contexts, successors = (
            _vector(arrays, name, "u").astype(np.uint32, copy=False)
            for name in ("counts", "symbols", "contexts", "successors")
        )
        log_probs, weights = (_vector(arrays, name, "f") for name in ("log_probs", "backoffs"))
        _require(min(log_probs.itemsize, weights.itemsize) >= 4, "its weights are too coarse")
        size = len(symbols)
        _require(1 <= len(counts) <= MAX_ORDER and counts[0] > 0, "its order is impossible")
        _require(
            counts.sum() == size == len(log_probs) == counts[0] + successors.sum()
            and len(contexts) == len(successors) == len(weights),
            "its arrays differ in length",
        )
        _require(
            (symbols < counts[0]).all() and (contexts < size - counts[-1]).all(),
            "an index is out of range",
        )
        _require(
            (np.abs(log_probs) < 1e9).all() and (np.abs(weights) < 1e9).all(),
            "a weight is not a number",
        )
        backoffs = np.zeros(size, np.float32)
        backoffs[contexts] = weights
        histories = np.repeat(
            np.append(-1, contexts).astype(np.int32), np.r_[counts[0], successors]
        )
        ngrams = cls(
            tuple(counts.tolist()),
            histories,
            symbols.astype(np.int32),
            log_probs.astype(np.float32),
            backoffs,
        )
        ngrams.check_shape()
        return ngrams

    def check_shape(self) -> None:
        """Raise `SenoneError` unless the n-grams form a sorted trie."""
        steps = np.diff(self.histories)
        ascending = (steps > 0) | ((steps == 0) & (np.diff(self.symbols) > 0))
        _require(ascending.all(), "its n-grams are not sorted")
        # Histories one order down are what makes every chain of back-offs end.
        for (low, first), (_, last) in pairwise(pairwise(offsets_of(self.counts))):
            histories = self.histories[first:last]
            _require(((low <= histories) & (histories < first)).all(), "a history is misplaced")


def _narrowed(numbers: Ints) -> Ints:
    return numbers.astype(np.min_scalar_type(numbers.max(initial=0)))


def _vector(arrays: Mapping[str, Records], name: str, kind: str) -> Records:
    usable = name in arrays and arrays[name].ndim == 1 and arrays[name].dtype.kind == kind
    _require(usable, f"its array `{name}` is missing or of the wrong type")
    return arrays[name]


def _require(condition: bool | np.bool_, fault: str) -> None:
    if not condition:
        raise SenoneError(f"the language model is damaged: {fault}")
