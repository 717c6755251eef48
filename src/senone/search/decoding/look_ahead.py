"""Language model look-ahead: the best log probability of any word that a state can still become.

It uses the whole n-gram. The words under a state are a range of ranks, so the value is a range
maximum over the few n-grams of each history in the back-off chain, and a small cache holds it.
"""

from typing import NamedTuple

import numpy as np

from senone.lm.automaton import Automaton
from senone.runtime.arrays import Floats, Ints, Records, expand_ranges, group_offsets
from senone.runtime.jit import jit_in_place, jit_inline

_CACHE_BITS = 16


class LookAhead(NamedTuple):
    """The automaton's arcs with ranks of variants for symbols, sorted by rank within a state."""

    offsets: Ints
    ranks: Ints
    log_probs: Floats
    backoff_states: Ints
    backoff_weights: Floats
    spans: Ints
    unigram: Floats
    """(spans,): the look-ahead of the empty history."""


def build_look_ahead(lm: Automaton, ranked_symbols: Ints, spans: Ints) -> LookAhead:
    """`ranked_symbols` has the LM's symbol for the variant of each rank."""
    states = len(lm.backoff_states)
    firsts = group_offsets(ranked_symbols, int(lm.symbols.max()) + 1)
    arcs, places = expand_ranges(firsts[lm.symbols], firsts[lm.symbols + 1])
    ranks = np.argsort(ranked_symbols)[places]
    sources = np.repeat(np.arange(states), np.diff(lm.first_arcs))[arcs]
    order = np.argsort(sources * len(ranked_symbols) + ranks, kind="stable")
    offsets, ranks = group_offsets(sources, states), ranks[order].astype(np.int32)
    log_probs = lm.log_probs[arcs[order]]

    by_rank = np.full(len(ranked_symbols) + 1, -np.inf, np.float32)
    by_rank[ranks[: offsets[1]]] = log_probs[: offsets[1]]
    unigram = np.maximum.reduceat(by_rank, spans.ravel())[::2].copy()
    return LookAhead(offsets, ranks, log_probs, lm.backoff_states, lm.backoff_weights, spans, unigram)


def new_cache() -> Records:
    """One thread's cache for `look_ahead`."""
    return np.full(1 << _CACHE_BITS, -1, [("state", "i4"), ("span", "i4"), ("value", "f4")])


@jit_inline
def look_ahead(table: LookAhead, cache: Records, state: int, span: int) -> float:
    """An upper bound on the log probability, in an LM state, of the words of a span."""
    entry = cache[((state * 0x9E3779B1 >> 12) + span) & ((1 << _CACHE_BITS) - 1)]
    if entry.state != state or entry.span != span:
        entry.state, entry.span = state, span
        entry.value = _best_log_prob(table, np.int64(state), np.int64(span))
    return entry.value


@jit_in_place
def _best_log_prob(table: LookAhead, state: int, span: int) -> float:
    low, high = table.spans[span, 0], table.spans[span, 1]
    best, backoff = np.float32(-np.inf), np.float32(0.0)
    while state > 0:
        at, end = table.offsets[state], table.offsets[state + 1]
        size = end - at
        while size > 1:
            half = size >> 1
            at += half * (table.ranks[at + half - 1] < low)
            size -= half
        at += at < end and table.ranks[at] < low
        while at < end and table.ranks[at] < high:
            best = max(best, backoff + table.log_probs[at])
            at += 1
        backoff += table.backoff_weights[state]
        state = table.backoff_states[state]
    return max(best, backoff + table.unigram[span])
