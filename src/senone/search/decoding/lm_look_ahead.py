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
_BLOCK = 16  # arcs


class LmLookAhead(NamedTuple):
    """The automaton's arcs with ranks of variants for symbols, sorted by rank within a state."""

    offsets: Ints
    ranks: Ints
    log_probs: Floats
    maxima: Floats
    """Of each `_BLOCK` of `log_probs`."""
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

    maxima = np.maximum.reduceat(log_probs, np.arange(0, len(log_probs), _BLOCK))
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
    return LmLookAhead(offsets, ranks, log_probs, maxima, *backoff, no_spans, maxima[:0], any_word)


def with_spans(table: LmLookAhead, spans: Ints) -> LmLookAhead:
    """The table for the spans of a network, of which one has all ranks."""
    by_rank, count = np.full(spans.max() + 1, -np.inf, np.float32), table.offsets[1]
    by_rank[table.ranks[:count]] = table.log_probs[:count]
    unigram = np.maximum.reduceat(by_rank, spans.ravel())[::2].copy()
    return table._replace(spans=spans, unigram=unigram)


def new_caches() -> tuple[Records, Records]:
    """One thread's caches for `lm_look_ahead` and for `after_word`."""
    spans = [(name, "i4") for name in ("state", "span", "listing_state")]
    spans += [("value", "f4"), ("backoff", "f4")]
    words = [
        ("state", "i4"),
        ("symbol", "i4"),
        ("next", "i4"),
        ("log_prob", "f4"),
        ("ahead", "f4"),
    ]
    return np.full(1 << _CACHE_BITS, -1, spans), np.full(1 << _CACHE_BITS - 2, -1, words)


@jit_inline
def cache_slot(cache: Records, state: Int, key: Int) -> np.uint64:
    """The place in a cache for a state and a span or symbol; it may hold another pair."""
    return np.uint64(((state * 0x9E3779B1 >> 12) + key) & (len(cache) - 1))


@jit_inline
def prefetch_span(table: LmLookAhead, cache: Records, state: Int, span: Int) -> None:
    """Start fetching what `lm_look_ahead` will read first."""
    simd.prefetch(cache, cache_slot(cache, state, span))
    simd.prefetch(cache, cache_slot(cache, table.backoff_states[np.uint64(state)], span))
    simd.prefetch(table.spans, 2 * span)
    simd.prefetch(table.unigram, span)


@jit_inline
def after_word(
    table: LmLookAhead, lm: Automaton, cache: Records, state: int, symbol: int
) -> Record:
    """A word's `log_prob`, the `next` state, and the best that can follow: `ahead`."""
    entry = cache[cache_slot(cache, state, symbol)]
    if entry.state != state or entry.symbol != symbol:
        entry.state, entry.symbol = state, symbol
        entry.log_prob, entry.next = step(lm, np.int64(state), symbol)
        entry.ahead = table.any_word[entry.next]
    return entry


@jit_inline
def lm_look_ahead(table: LmLookAhead, cache: Records, state: Int, span: Int) -> Record:
    """The `value` of a span in an LM state: an upper bound on the log probability of its words.

    Their `listing_state` is the first in the back-off chain that has an arc for any of them, and
    `backoff` is the sum of the weights on the way there.
    """
    entry = cache[cache_slot(cache, state, span)]
    if ((entry.state ^ state) | (entry.span ^ span)) == 0:
        return entry
    known, listing_state, value, backoff = state, np.int64(0), table.unigram[span], np.float32(0)
    while known > 0:
        entry = cache[cache_slot(cache, known, span)]
        if entry.state == known and entry.span == span:
            listing_state, value, backoff = entry.listing_state, entry.value, entry.backoff
            break
        known = table.backoff_states[known]
    # From the longest history that the cache knows, back up the chain.
    while True:
        if known != state:
            longer = state
            while table.backoff_states[longer] != known:
                longer = table.backoff_states[longer]
            known, weight = longer, table.backoff_weights[longer]
            is_listed, listed = _best_listed(table, known, span)
            value, backoff = max(value + weight, listed), backoff + weight
            if is_listed:
                listing_state, backoff = np.int64(known), np.float32(0)
        entry = cache[cache_slot(cache, known, span)]
        entry.state, entry.span, entry.value = known, span, value
        entry.listing_state, entry.backoff = listing_state, backoff
        if known == state:
            return entry


@jit_inline
def _best_listed(table: LmLookAhead, state: Int, span: Int) -> tuple[bool, Float]:
    """Whether a state has arcs for any words of a span, and the best of them."""
    low, high, stop = table.spans[span, 0], table.spans[span, 1], table.offsets[state + 1]
    at = first = _first_from(table.ranks, table.offsets[state], stop, low)
    best = np.float32(-np.inf)
    simd.prefetch(table.log_probs, at)
    while at < stop and table.ranks[np.uint64(at)] < high:
        last = at + _BLOCK - 1
        if at % _BLOCK == 0 and last < stop and table.ranks[np.uint64(last)] < high:
            best, at = max(best, table.maxima[np.uint64(at // _BLOCK)]), last + 1
        else:
            best, at = max(best, table.log_probs[np.uint64(at)]), at + 1
    return at > first, best


@jit_inline
def _first_from(ranks: Ints, first: int, stop: int, rank: int) -> int:
    """The first place whose rank is not below `rank`, by binary search."""
    size = stop - first
    while size > 0:
        half = size >> 1
        simd.prefetch(ranks, first + (half >> 1))
        simd.prefetch(ranks, first + size - (half >> 1))
        first = simd.choose(ranks[np.uint64(first + half)] < rank, first + size - half, first)
        size = half
    return first
