"""The state-space language model, after Siivola and Honkela (2003).

Symbols are vectors. A linear state is driven by the last symbol, and the next symbol is predicted
from that state and, directly, from the last few symbols:

    state = previous state @ transition + drive[last symbol]
    prediction = state + the sum over k of direct[k, symbol k steps before the last]

A softmax over all symbols would be too slow for words, so one softmax chooses a group of symbols,
and a second one a symbol of that group. A small alphabet is one group.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from senone.lm.protocol import NO_SYMBOL
from senone.lm.states import StateTable, with_capacity
from senone.lm.text import MarkersFirst
from senone.runtime.arrays import Floats, Int, Ints
from senone.runtime.jit import jit, jit_inline


class Outputs(NamedTuple):
    """The softmaxes. Number 0 chooses a group, and number g + 1 a symbol of the group g."""

    offsets: Ints
    """The rows of softmax `n` are `offsets[n]` up to `offsets[n + 1]`."""
    vectors: Floats
    """Shape (rows, dimension)."""
    biases: Floats
    groups: Ints
    """The group of each symbol, which is also the row of that group."""
    rows: Ints
    """The row of each symbol."""


@dataclass(frozen=True, eq=False, repr=False)
class StateSpaceModel(MarkersFirst):
    """A `LanguageModel` that remembers the whole sentence. Weights are float32, indices int32."""

    words: tuple[str, ...]
    transition: Floats
    """Shape (dimension, dimension)."""
    inputs: Floats
    """`drive`, then each table of `direct`; shape (1 + direct symbols, words, dimension)."""
    outputs: Outputs

    def __str__(self) -> str:
        return f"a state-space model of dimension {len(self.transition)}"

    @property
    def start(self) -> int:
        return 0

    def fresh(self) -> Self:
        return replace(self)

    @cached_property
    def _histories(self) -> "_Histories":
        return _Histories(self)

    def score(self, states: Ints, symbols: Ints) -> tuple[Floats, Ints]:
        """The natural log probability of each symbol in its state, and the state after it."""
        states, symbols = np.array(states, np.int32), np.array(symbols, np.int32)
        if states.shape != symbols.shape or ((symbols < -1) | (symbols >= len(self.words))).any():
            raise ValueError("each state needs one symbol of this model")
        absent, histories = symbols == NO_SYMBOL, self._histories
        symbols[absent] = self.unknown
        predictions = histories.predictions(states)
        log_probs, probs = np.empty(len(states), np.float32), np.empty_like(self.outputs.biases)
        _score_all(self.outputs, predictions, states, symbols, probs, log_probs)
        after = histories.extended(states, symbols)
        log_probs[absent], after[absent] = -np.inf, self.start
        return log_probs, after


class _Histories:
    """The tree of the histories met so far. Most are never extended, so vectors come on demand."""

    def __init__(self, model: StateSpaceModel) -> None:
        self.model = model
        # A row is the state before, and the symbol. The root is its own parent.
        self.tree = StateTable(np.array([0, model.begin]))
        self.slots = np.zeros(1, np.int32)
        """Where each state's pair of a state vector and a prediction is; -1 if not yet known."""
        self.vectors = np.array(
            [[model.inputs[0, model.begin], model.inputs[:, model.begin].sum(0)]]
        )
        self.used = 1

    def extended(self, states: Ints, symbols: Ints) -> Ints:
        known = len(self.tree)
        after = self.tree.number(np.column_stack([states, symbols]))
        self.slots = with_capacity(self.slots, len(self.tree))
        self.slots[known : len(self.tree)] = -1
        return after

    def predictions(self, states: Ints) -> Floats:
        """Shape (states, dimension)."""
        self.tree.check(states)
        if len(new := np.unique(states[self.slots[states] < 0])):
            drive, *direct = self.model.inputs
            earlier, symbols = self.tree[new].T
            vectors = self.vectors[self.slots[earlier], 0] @ self.model.transition + drive[symbols]
            predictions = vectors.copy()
            for table in direct:
                predictions += table[symbols]
                earlier, symbols = self.tree[earlier].T
            self.slots[new] = np.arange(self.used, self.used + len(new))
            self.used += len(new)
            self.vectors = with_capacity(self.vectors, self.used)
            self.vectors[self.slots[new]] = np.stack([vectors, predictions], axis=1)
        return self.vectors[self.slots[states], 1]


@jit
def _score_all(
    outputs: Outputs, predictions: Floats, states: Ints, symbols: Ints, probs: Floats, out: Floats
) -> None:
    """`probs` keeps the softmaxes from one symbol to the next while they stay the same."""
    for i in range(len(symbols)):
        group, row = outputs.groups[symbols[i]], outputs.rows[symbols[i]]
        is_new = i == 0 or states[i] != states[i - 1]
        for level in range(2):
            if is_new or (level == 1 and group != outputs.groups[symbols[i - 1]]):
                softmax(outputs, level * (group + 1), predictions[i], probs)
        out[i] = np.log(probs[group]) + np.log(probs[row])


@jit_inline
def softmax(outputs: Outputs, number: Int, prediction: Floats, probs: Floats) -> None:
    """Write the probabilities of one softmax into its rows of `probs`."""
    first, last = outputs.offsets[number], outputs.offsets[number + 1]
    highest, total = np.float32(-np.inf), np.float32(0)
    for row in range(first, last):
        score, vector = outputs.biases[row], outputs.vectors[row]
        for d in range(len(prediction)):
            score += vector[d] * prediction[d]
        probs[row], highest = score, max(highest, score)
    for row in range(first, last):
        probs[row] = np.exp(max(probs[row] - highest, np.float32(-40)))
        total += probs[row]
    for row in range(first, last):
        probs[row] /= total
