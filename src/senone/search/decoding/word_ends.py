"""Word-end processing: the non-emitting steps over boundaries and words, into new LM histories."""

import numpy as np

from senone.runtime import simd
from senone.runtime.arrays import Float, Floats, Int, Ints, Record, Records
from senone.runtime.jit import jit, jit_inline
from senone.search.decoding.lm_look_ahead import after_word, cache_slot
from senone.search.decoding.network import DecodingNetwork
from senone.search.decoding.prefix_tree import PAUSE_END, PAUSING
from senone.search.decoding.workspace import NONE, SearchArrays, Settings, Workspace

_EMPTY = 0xFFFFFFFF
_WORD_END_SHARE = np.float32(0.85)  # of the beam, for a token that is about to pay for its word


@jit
def follow_exits(
    network: DecodingNetwork, pause_log_probs: Floats, settings: Settings, work: Workspace
) -> bool:
    """Take tokens over boundaries to entries, and over labels to word ends; False if full."""
    status, picked, first_exits = work.status[0], work.frame.picked, network.first_exits
    tokens = work.frame.tokens[status.frame & 1]
    histories = work.frame.histories[status.frame & 1]
    status.entries = status.word_ends = 0
    if status.traces + 2 * len(tokens) > len(work.traces):
        return False
    for history in histories[: status.histories]:
        history.entry = NONE
    leaving, threshold = np.uint64(0), status.threshold
    word_threshold = status.best - _WORD_END_SHARE * (status.best - threshold)
    for n, token in enumerate(tokens[: status.tokens]):
        has_exits = first_exits[token.node + np.uint32(1)] > first_exits[token.node]
        picked[leaving] = n
        simd.prefetch(network.exits, first_exits[token.node])
        simd.prefetch(network.arcs, network.first_arcs[token.node])
        leaving += np.uint64(has_exits & (token.estimate >= threshold))

    for n in picked[:leaving]:
        token = tokens[n]
        for at in range(first_exits[token.node], first_exits[token.node + 1]):
            way = network.exits[at]
            used = status.tokens + status.entries + status.word_ends
            if used + network.most_exits >= len(tokens):
                return False
            if way.label >= 0:
                if token.estimate < word_threshold:
                    break  # Labels come last.
                _add_word_end(work, token, way)
                continue
            log_prob = np.float32(0.0)
            if way.label != PAUSE_END:
                log_prob = pause_log_probs[histories[token.history].word, int(way.label == PAUSING)]
            cost = way.weight + settings.lm_weight * log_prob
            if token.estimate + cost < threshold:
                continue
            entry = tokens[_add_entry(work, token.history, token.state, way.target, token.lm_ahead)]
            entry.score, entry.backoff = token.score + cost, token.backoff
            score = entry.score - entry.lm_ahead
            _write_trace(work, entry.trace, score, token.trace, way.label, log_prob)
            simd.prefetch(network.arcs, network.first_arcs[way.target])
            # A word of one unit has its label right after the boundary.
            if token.estimate + cost >= word_threshold:
                for label in range(first_exits[way.target], first_exits[way.target + 1]):
                    _add_word_end(work, entry, network.exits[label])
    return True


@jit
def score_words(
    space: SearchArrays,
    settings: Settings,
    work: Workspace,
    am_ahead: Floats,
    lm_floor: Float,
    floor: Float,
) -> None:
    """Apply the LM to the word ends above `lm_floor`, and keep those that stay above `floor`."""
    status, ends, hubs = work.status[0], work.frame.word_ends, work.frame.hubs
    count, bound = np.uint64(0), np.float32(-np.inf)
    stamp = status.slot_base  # It differs for each frame.
    for end in ends[: status.word_ends]:
        hub = hubs[end.hub & (len(hubs) - 1)]
        if hub.node != end.hub or hub.stamp != stamp:
            hub.node, hub.stamp = end.hub, stamp
            hub.am_ahead = _best_ahead(space.network, end.hub, am_ahead)
        score = end.score + settings.penalty * space.variant_starts[end.variant]
        is_kept = score + end.lm_ahead + hub.am_ahead > lm_floor
        _move(end, ends[count], end.state, end.log_prob, score, end.lm_ahead, hub.am_ahead)
        count += np.uint64(is_kept)

    for end in ends[:count]:
        end.symbol = space.word_symbols[space.variant_words[end.variant]]
        simd.prefetch(work.word_cache, cache_slot(work.word_cache, end.state, end.symbol))
        simd.prefetch(space.variant_log_probs, end.variant)
    scored = np.uint64(0)
    for end in ends[:count]:
        # No word is likelier than its look-ahead, so this one would fall outside the word beam.
        if end.score + end.lm_ahead + end.estimate < bound:
            continue
        word = after_word(space.lm_table, space.lm, work.word_cache, end.state, end.symbol)
        log_prob, lm_ahead = end.log_prob + word.log_prob, settings.lm_weight * word.ahead
        whole = log_prob + space.variant_log_probs[end.variant]
        score = end.score + (settings.lm_weight * whole + lm_ahead)
        estimate = end.estimate + score
        _move(end, ends[scored], word.next, log_prob, score, lm_ahead, estimate)
        bound = max(bound, estimate - settings.word_beam)
        scored += np.uint64((estimate > floor) & (estimate >= bound))
    status.word_ends = scored


@jit
def enter_hubs(variant_words: Ints, settings: Settings, work: Workspace) -> int:
    """Recombine the word ends at the hubs of their new histories, and count the histories."""
    status, links = work.status[0], work.frame.links
    tokens, ends = work.frame.tokens[status.frame & 1], work.frame.word_ends[: status.word_ends]
    histories = work.frame.histories[status.frame & 1]
    count, size, threshold = status.histories, 16, np.float32(-np.inf)
    while size < 2 * (count + len(ends)):
        size *= 2
    table = work.frame.picked[:size]
    for slot in range(size):
        table[slot] = _EMPTY
    for n in range(count):
        table[_slot(table, histories, histories[n].state, histories[n].word)] = n
    for end in ends:
        threshold = max(threshold, end.estimate - settings.word_beam)

    for n, end in enumerate(ends):
        end.entry = NONE
        if end.estimate < threshold:
            continue
        word = variant_words[end.variant]
        slot = _slot(table, histories, end.state, word)
        if table[slot] == _EMPTY:
            table[slot], new = count, histories[count]
            new.state, new.word, new.entry = end.state, word, NONE
            count += 1
        history = histories[table[slot]]
        end.entry = history.entry
        while end.entry != NONE and tokens[end.entry].node != end.hub:
            end.entry = links[end.entry].next
        if end.entry == NONE:
            end.entry = _add_entry(work, table[slot], end.state, end.hub, end.lm_ahead)
            links[end.entry].next, history.entry = history.entry, end.entry
        if end.score > tokens[end.entry].score:
            tokens[end.entry].score, links[end.entry].winner = end.score, n

    for n, end in enumerate(ends):
        if end.entry == NONE:
            continue
        entry, wins = tokens[end.entry], n == links[end.entry].winner
        if wins or end.score > entry.score - settings.lattice_beam:
            at = entry.trace if wins else np.int32(status.traces)
            status.traces += not wins
            _write_trace(work, at, end.score - end.lm_ahead, end.trace, end.variant, end.log_prob)
            work.traces[at].winner = entry.trace
    return count


@jit_inline
def _best_ahead(network: DecodingNetwork, hub: Record, am_ahead: Floats) -> Float:
    """Most hubs have a few arcs. A fixed number of them, some twice, costs no wrong guess."""
    first, last = network.first_arcs[hub], network.first_arcs[hub + 1] - 1
    best = np.float32(-np.inf)
    for step in range(4):
        best = max(best, am_ahead[network.arcs[np.uint64(min(first + step, last))].senone])
    for arc in range(first + 4, last + 1):
        best = max(best, am_ahead[network.arcs[np.uint64(arc)].senone])
    return best


@jit_inline
def _move(
    end: Record,
    to: Record,
    state: Int,
    log_prob: Float,
    score: Float,
    lm_ahead: Float,
    estimate: Float,
) -> None:
    """Copy a word end, with new values. Numba would copy a record of this size byte by byte."""
    to.variant, to.trace, to.hub, to.state = end.variant, end.trace, end.hub, state
    to.log_prob, to.score, to.lm_ahead, to.estimate = log_prob, score, lm_ahead, estimate


@jit_inline
def _add_word_end(work: Workspace, token: Record, way: Record) -> None:
    status = work.status[0]
    end = work.frame.word_ends[status.word_ends]
    end.variant, end.state, end.trace, end.hub = way.label, token.state, token.trace, way.target
    end.log_prob = token.backoff
    end.score, end.lm_ahead = token.score - token.lm_ahead + way.weight, token.lm_ahead
    status.word_ends += 1


@jit_inline
def _add_entry(work: Workspace, history: Int, state: int, node: int, lm_ahead: float) -> int:
    """Add a token with no score yet, and set a trace aside for it. Return its index."""
    status = work.status[0]
    at = status.tokens + status.entries
    entry = work.frame.tokens[status.frame & 1, at]
    entry.node, entry.history, entry.trace = node, history, status.traces
    entry.score, entry.estimate, entry.lm_ahead = -np.inf, np.inf, lm_ahead
    entry.state, entry.backoff = state, 0.0
    status.entries += 1
    status.traces += 1
    return at


@jit_inline
def _write_trace(
    work: Workspace, at: Int, score: float, previous: int, label: int, log_prob: Float
) -> None:
    status, trace = work.status[0], work.traces[at]
    trace.previous, trace.winner, trace.frame, trace.label = previous, at, status.frame, label
    trace.score, trace.log_prob = status.offset + score, log_prob


@jit_inline
def _slot(table: Ints, histories: Records, state: int, word: int) -> int:
    slot = (state * 0x9E3779B1 + word * 0x85EBCA6B >> 15) & (len(table) - 1)
    while table[slot] != _EMPTY:
        if histories[table[slot]].state == state and histories[table[slot]].word == word:
            break
        slot = (slot + 1) & (len(table) - 1)
    return slot
