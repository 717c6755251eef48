"""Language model look-ahead: the best log probability of any word that a state can still become.

It uses the whole n-gram. The words under a state are a range of ranks, so the value is a range
maximum over the few n-grams of each history in the back-off chain, and a small cache holds it.
"""

from typing import NamedTuple

import numpy as np

from senone.lm.automaton import Automaton, step
from senone.runtime import simd
from senone.runtime.arrays import (
    Float,
    Floats,
    Int,
    Ints,
    Record,
    Records,
    expand_ranges,
    group_offsets,
)
from senone.runtime.jit import jit_inline

_CACHE_BITS = 16


class LmLookAhead(NamedTuple):
    """The automaton's arcs with ranks of variants for symbols, sorted by rank within a state."""

    offsets: Ints
    ranks: Ints
    maxima: Floats
    """A binary tree: node n holds the larger of 2n and 2n + 1; the leaves are the arcs' values."""
    backoff_states: Ints
    backoff_weights: Floats
    spans: Ints
    unigram: Floats
    """(spans,): the look-ahead of the empty history."""
    any_word: Floats
    """(states,): the look-ahead of the span of all words."""


def build_lm_look_ahead(lm: Automaton, ranked_symbols: Ints) -> LmLookAhead:
    """A table with no spans yet. `ranked_symbols` has the symbol for the variant of each rank."""
    states = len(lm.backoff_states)
    firsts = group_offsets(ranked_symbols, int(lm.symbols.max()) + 1)
    arcs, places = expand_ranges(firsts[lm.symbols], firsts[lm.symbols + 1])
    ranks = np.argsort(ranked_symbols)[places]
    sources = np.repeat(np.arange(states), np.diff(lm.first_arcs))[arcs]
    order = np.argsort(sources * len(ranked_symbols) + ranks, kind="stable")
    offsets, ranks = group_offsets(sources, states), ranks[order].astype(np.int32)
    log_probs = lm.log_probs[arcs[order]]

    maxima, stop = np.tile(log_probs, 2), len(log_probs)
    while stop > 1:
        first = (stop + 1) // 2
        below = maxima[2 * first : 2 * stop]
        maxima[first:stop], stop = np.maximum(below[::2], below[1::2]), first
    listed = np.maximum.reduceat(np.append(log_probs, -np.inf), offsets[:-1]).astype(np.float32)
    listed = any_word = np.where(np.diff(offsets) > 0, listed, -np.inf)
    while True:
        backed_off = np.where(
            lm.backoff_states < 0, listed, lm.backoff_weights + any_word[lm.backoff_states]
        )
        if np.array_equal(any_word, any_word := np.maximum(listed, backed_off)):
            break
    # In a grammar, nothing but the end may follow a word. That is no reason to drop it.
    any_word[any_word == -np.inf] = 0
    backoff, no_spans = (lm.backoff_states, lm.backoff_weights), np.zeros((0, 2), np.int32)
    return LmLookAhead(offsets, ranks, maxima, *backoff, no_spans, log_probs[:0], any_word)


def with_spans(table: LmLookAhead, spans: Ints) -> LmLookAhead:
    """The table for the spans of a network, of which one has all ranks."""
    by_rank, count = np.full(spans.max() + 1, -np.inf, np.float32), table.offsets[1]
    by_rank[table.ranks[:count]] = table.maxima[len(table.ranks) :][:count]
    unigram = np.maximum.reduceat(by_rank, spans.ravel())[::2].copy()
    return table._replace(spans=spans, unigram=unigram)


def new_caches() -> tuple[Records, Records]:
    """One thread's caches for `lm_look_ahead` and for `after_word`."""
    spans = [("state", "i4"), ("span", "i4"), ("value", "f4")]
    words = [
        ("state", "i4"),
        ("symbol", "i4"),
        ("next", "i4"),
        ("log_prob", "f4"),
        ("ahead", "f4"),
    ]
    return np.full(1 << _CACHE_BITS, -1, spans), np.full(1 << _CACHE_BITS - 2, -1, words)


@jit_inline
def cached_span(cache: Records, state: Int, span: Int) -> Record:
    """The place in a cache for a state and a span; it may hold another pair."""
    return cache[np.uint64(((state * 0x9E3779B1 >> 12) + span) & (len(cache) - 1))]


@jit_inline
def after_word(
    table: LmLookAhead, lm: Automaton, cache: Records, state: int, symbol: int
) -> Record:
    """A word's `log_prob`, the `next` state, and the best that can follow: `ahead`."""
    entry = cached_span(cache, state, symbol)
    if entry.state != state or entry.symbol != symbol:
        entry.state, entry.symbol = state, symbol
        entry.log_prob, entry.next = step(lm, np.int64(state), symbol)
        entry.ahead = table.any_word[entry.next]
    return entry


@jit_inline
def lm_look_ahead(table: LmLookAhead, cache: Records, state: Int, span: Int) -> Float:
    """An upper bound on the log probability, in an LM state, of the words of a span."""
    known, value = state, table.unigram[span]
    while known > 0:
        entry = cached_span(cache, known, span)
        if entry.state == known and entry.span == span:
            value = entry.value
            break
        known = table.backoff_states[known]
    # From the longest history that the cache knows, back up the chain.
    while known != state:
        longer = state
        while table.backoff_states[longer] != known:
            longer = table.backoff_states[longer]
        value = max(value + table.backoff_weights[longer], _best_listed(table, longer, span))
        entry, known = cached_span(cache, longer, span), longer
        entry.state, entry.span, entry.value = known, span, value
    return value


@jit_inline
def _best_listed(table: LmLookAhead, state: Int, span: Int) -> Float:
    """The best of a state's own arcs for the words of a span."""
    low, high, stop = table.spans[span, 0], table.spans[span, 1], table.offsets[state + 1]
    first, best = _first_from(table.ranks, table.offsets[state], stop, low), np.float32(-np.inf)
    if first < stop and table.ranks[first] < high:
        stop = _first_from(table.ranks, first, min(stop, first + high - low), high)
        left, right = first + len(table.ranks), stop - 1 + len(table.ranks)
        while left <= right:
            best = max(best, max(table.maxima[np.uint64(left)], table.maxima[np.uint64(right)]))
            left, right = (left + 1) >> 1, (right - 1) >> 1
    return best


@jit_inline
def _first_from(ranks: Ints, first: int, stop: int, rank: int) -> int:
    """The first place whose rank is not below `rank`, by binary search."""
    size = stop - first
    while size > 0:
        half = size >> 1
        first = simd.choose(ranks[np.uint64(first + half)] < rank, first + size - half, first)
        size = half
    return first
