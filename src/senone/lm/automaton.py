"""Back-off n-grams as a deterministic automaton (Kaldi's G), which the decoders' kernels walk."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from senone.lm.ngrams import Ngrams
from senone.runtime.arrays import Floats, Int, Ints, offsets_of
from senone.runtime.jit import jit, jit_inline


class Automaton(NamedTuple):
    """An acceptor of LM histories. A symbol with no arc in a state is sought by backing off.

    State 0 is the empty history, where arc `i` has symbol `i`; in a grammar it has no arcs.
    Weights are natural logarithms. Indices are int32 and weights float32.
    """

    first_arcs: Ints
    """The arcs of state `s` are `first_arcs[s]` up to `first_arcs[s + 1]`."""
    symbols: Ints
    """Ascending within a state."""
    log_probs: Floats
    targets: Ints
    backoff_states: Ints
    """-1 for state 0."""
    backoff_weights: Floats
    start: int
    """The state after <s>."""
    end: int
    """The symbol </s>."""


class CompiledModel(Protocol):
    """N-grams or a grammar: a language model with the `Automaton` that the first pass needs."""

    @property
    def words(self) -> Sequence[str]: ...

    @property
    def markers(self) -> frozenset[int]: ...

    @property
    def automaton(self) -> Automaton: ...


@jit_inline
def find_arc(automaton: Automaton, state: Int, symbol: int) -> tuple[Int, np.float32]:
    """The arc that takes `symbol` (-1 if none does), and the back-off weights on the way to it."""
    weight = np.float32(0.0)
    while state > 0:
        arc = np.int64(automaton.first_arcs[state])
        size = automaton.first_arcs[state + 1] - arc
        # This form of binary search has no branch for the CPU to mispredict.
        while size > 1:
            half = size >> 1
            arc += half if automaton.symbols[arc + half] <= symbol else 0
            size -= half
        if size > 0 and automaton.symbols[arc] == symbol:
            return arc, weight
        weight += automaton.backoff_weights[state]
        state = automaton.backoff_states[state]
    return symbol if 0 <= symbol < automaton.first_arcs[1] else -1, weight


@jit_inline
def step(automaton: Automaton, state: Int, symbol: int) -> tuple[np.float32, np.int32]:
    """The log probability of `symbol` in `state`, and the state after it."""
    arc, weight = find_arc(automaton, state, symbol)
    if arc < 0:
        return np.float32(-np.inf), np.int32(0)
    return weight + automaton.log_probs[arc], automaton.targets[arc]


def step_batch(automaton: Automaton, states: Ints, symbols: Ints) -> tuple[Floats, Ints]:
    """`step` for each pair of a state and a symbol; all shapes are (batch,)."""
    states, symbols = np.array(states, np.int32), np.array(symbols, np.int32)
    if states.ndim != 1 or states.shape != symbols.shape:
        raise ValueError("states and symbols must be vectors of one length")
    if len(states) and not 0 <= states.min() <= states.max() < len(automaton.backoff_states):
        raise ValueError("a state is not one of this model's")
    log_probs = np.empty(len(states), np.float32)
    _step_all(automaton, states, symbols, log_probs)
    return log_probs, states


@jit
def _step_all(automaton: Automaton, states: Ints, symbols: Ints, log_probs: Floats) -> None:
    for i in range(len(states)):
        log_probs[i], states[i] = step(automaton, states[i], symbols[i])


def compile_automaton(ngrams: Ngrams, begin: int | None, end: int, *, minimal: bool) -> Automaton:
    """Compile n-grams to one arc each, in order. `begin` and `end` are the symbols <s> and </s>.

    In a `minimal` automaton a history with no successors is no state: the arcs that would reach
    it pay its back-off weight at once and lead to its suffix. Whole sentences score the same.
    Otherwise such histories follow the other states, and each step is a true probability.
    An n-gram whose probability is NaN gets the one that backing off would give it.
    """
    successors = ngrams.successor_counts()
    contexts = np.flatnonzero(successors > 0)
    dead_ends = np.flatnonzero((successors == 0) & (ngrams.backoffs != 0))
    # No arc comes before <s>, so none could pay its weight.
    is_begin = dead_ends == begin
    kept = np.concatenate([contexts, dead_ends[is_begin], dead_ends[~is_begin & (not minimal)]])
    targets = np.zeros(len(successors), np.int32)
    targets[kept] = np.arange(1, len(kept) + 1)
    automaton = Automaton(
        first_arcs=offsets_of(np.append(ngrams.counts[0], successors[kept])).astype(np.int32),
        symbols=ngrams.symbols,
        log_probs=ngrams.log_probs.copy(),
        targets=targets,
        backoff_states=np.full(len(kept) + 1, -1, np.int32),
        backoff_weights=np.zeros(len(kept) + 1, np.float32),
        start=0 if begin is None else int(targets[begin]),
        end=end,
    )
    _link_suffixes(automaton, ngrams.backoffs.copy())
    return automaton


@jit
def _link_suffixes(automaton: Automaton, owed: Floats) -> None:
    """Fill in the back-off states, and the targets that are still 0, shortest histories first.

    `owed` comes as each n-gram's back-off weight. It ends as the sum of the weights that the arc
    skips on the way to its target.
    """
    log_probs, targets = automaton.log_probs, automaton.targets
    for state in range(len(automaton.backoff_states)):
        for arc in range(automaton.first_arcs[state], automaton.first_arcs[state + 1]):
            suffix = 0
            if state > 0:
                lower = automaton.backoff_states[state]
                shorter, weight = find_arc(automaton, lower, automaton.symbols[arc])
                suffix = targets[shorter]
                owed[arc] += owed[shorter]
                if log_probs[arc] != log_probs[arc]:
                    log_probs[arc] = automaton.backoff_weights[state] + weight + log_probs[shorter]
            if targets[arc] == 0:
                targets[arc] = suffix
            else:
                automaton.backoff_states[targets[arc]] = suffix
                automaton.backoff_weights[targets[arc]] = owed[arc]
                owed[arc] = 0.0
    for arc in range(len(owed)):
        if automaton.symbols[arc] != automaton.end:
            log_probs[arc] += owed[arc]
