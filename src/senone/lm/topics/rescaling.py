"""Unigram rescaling (MDI adaptation) of an n-gram model (Kneser and others, 1997).

    P(word | history) = scale[word] P_ngrams(word | history) / total(history)

The total needs no sum over the vocabulary: it is the back-off state's total times the back-off
weight, plus a term for each arc of the state. Those terms are summed when a state is first met.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from senone.lm.automaton import Automaton, step_batch
from senone.lm.ngram_model import NgramModel
from senone.runtime.arrays import Floats, Ints
from senone.runtime.jit import jit


def excesses_of(model: NgramModel) -> Floats:
    """For each arc, by how much its probability exceeds what backing off would give."""
    automaton, size = model.exact_automaton, len(model.words)
    states = np.repeat(np.arange(len(automaton.backoff_states)), np.diff(automaton.first_arcs))
    states, excesses = states[size:], np.exp(automaton.log_probs)
    lower, _ = step_batch(automaton, automaton.backoff_states[states], automaton.symbols[size:])
    excesses[size:] -= np.exp(lower + automaton.backoff_weights[states])
    return excesses


class LikeFirstPass:
    """A model that has the words and the states of its n-grams."""

    first_pass: NgramModel

    @property
    def words(self) -> tuple[str, ...]:
        return self.first_pass.words

    @property
    def start(self) -> int:
        return self.first_pass.start

    @property
    def end(self) -> int:
        return self.first_pass.end

    @property
    def unknown(self) -> int | None:
        return self.first_pass.unknown


@dataclass(frozen=True, eq=False, repr=False)
class Rescaled(LikeFirstPass):
    """An n-gram `LanguageModel` with each word's probability scaled, and renormalised."""

    first_pass: NgramModel
    excesses: Floats
    """From `excesses_of`."""
    scales: Floats
    """One for each word; float32."""

    @cached_property
    def _sums(self) -> Floats:
        return np.zeros(len(self.first_pass.exact_automaton.backoff_states), np.float32)

    def score(self, states: Ints, symbols: Ints) -> tuple[Floats, Ints]:
        """The natural log probability of each symbol in its state, and the state after it."""
        log_probs, after = self.first_pass.score(states, symbols)
        states, totals = np.array(states, np.int32), np.empty_like(log_probs)
        automaton = self.first_pass.exact_automaton
        _find_totals(automaton, self.excesses, self.scales, self._sums, states, totals)
        return log_probs + np.log(self.scales[symbols] / totals), after


@jit
def _find_totals(
    automaton: Automaton,
    excesses: Floats,
    scales: Floats,
    sums: Floats,
    states: Ints,
    totals: Floats,
) -> None:
    """`sums` keeps the terms of each state's own arcs; 0 stands for not yet summed."""
    for i in range(len(states)):
        state, total, weight = states[i], 0.0, 1.0
        while state >= 0:
            if sums[state] == 0:
                arc_sum = 0.0
                for arc in range(automaton.first_arcs[state], automaton.first_arcs[state + 1]):
                    arc_sum += excesses[arc] * scales[automaton.symbols[arc]]
                sums[state] = arc_sum
            total += weight * sums[state]
            weight *= np.exp(automaton.backoff_weights[state])
            state = automaton.backoff_states[state]
        totals[i] = total
