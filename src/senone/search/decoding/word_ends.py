"""The steps of a frame that take no time: over boundaries and word labels, into new histories."""

import numpy as np

from senone.runtime.arrays import Float, Floats, Int, Ints, Record, Records
from senone.runtime.jit import jit, jit_inline
from senone.search.decoding.look_ahead import after_word
from senone.search.decoding.network import Network
from senone.search.decoding.prefix_tree import PAUSE_END, PAUSING
from senone.search.decoding.room import NONE, Room, Settings, Space

_EMPTY = 0xFFFFFFFF


@jit
def follow_exits(network: Network, pause_log_probs: Floats, settings: Settings, room: Room) -> bool:
    """Take tokens over boundaries to entries, and over labels to word ends, if there is room."""
    status, picked = room.status[0], room.frame.picked
    tokens = room.frame.tokens[status.frame & 1]
    histories = room.frame.histories[status.frame & 1]
    status.entries = status.word_ends = 0
    if status.traces + 2 * len(tokens) > len(room.traces):
        return False
    for history in histories[: status.histories]:
        history.entry = NONE
    leaving = np.uint64(0)
    for n, token in enumerate(tokens[: status.tokens]):
        has_exits = network.first_exits[token.node + 1] > network.first_exits[token.node]
        picked[leaving] = n
        leaving += np.uint64(has_exits & (token.hope >= status.threshold))

    for n in picked[:leaving]:
        token = tokens[n]
        history = histories[token.history]
        for at in range(network.first_exits[token.node], network.first_exits[token.node + 1]):
            way = network.exits[at]
            if status.tokens + status.entries + status.word_ends + network.most_exits >= len(
                tokens
            ):
                return False
            if way.label >= 0:
                _add_word_end(room, history.state, token, way)
                continue
            log_prob = np.float32(0.0)
            if way.label != PAUSE_END:
                log_prob = pause_log_probs[history.word, int(way.label == PAUSING)]
            cost = way.weight + settings.lm_weight * log_prob
            if token.hope + cost < status.threshold:
                continue
            entry = tokens[_add_entry(room, np.int64(token.history), way.target, token.ahead)]
            entry.score = token.score + cost
            _write_trace(
                room, entry.trace, entry.score - entry.ahead, token.trace, way.label, log_prob
            )
            # A word of one unit has its label right after the boundary.
            for label in range(
                network.first_exits[way.target], network.first_exits[way.target + 1]
            ):
                _add_word_end(room, history.state, entry, network.exits[label])
    return True


@jit
def score_words(space: Space, settings: Settings, room: Room, hopes: Floats, floor: float) -> None:
    """Give the word ends their log probabilities and new LM states; keep those above `floor`."""
    status, network, ends = room.status[0], space.network, room.frame.word_ends
    count = np.uint64(0)
    for end in ends[: status.word_ends]:
        # Most hubs have a few arcs. A fixed number of them, some twice, costs no wrong guess.
        first, last = network.first_arcs[end.hub], network.first_arcs[end.hub + 1] - 1
        outlook = np.float32(-np.inf)
        for step in range(4):
            outlook = max(outlook, hopes[network.arcs[np.uint64(min(first + step, last))].senone])
        for arc in range(first + 4, last + 1):
            outlook = max(outlook, hopes[network.arcs[arc].senone])
        end.score += settings.penalty * space.variant_starts[end.variant]
        end.hope, kept = outlook, end.score + end.ahead + outlook > floor
        ends[count] = end
        count += np.uint64(kept)

    scored = np.uint64(0)
    for end in ends[:count]:
        symbol = space.word_symbols[space.variant_words[end.variant]]
        word = after_word(space.look, space.lm, room.word_cache, end.state, symbol)
        log_prob = word.log_prob + space.variant_log_probs[end.variant]
        end.state, end.log_prob, end.ahead = (
            word.next,
            word.log_prob,
            settings.lm_weight * word.ahead,
        )
        end.score += settings.lm_weight * log_prob + end.ahead
        end.hope += end.score
        ends[scored] = end
        scored += np.uint64(end.hope > floor)
    status.word_ends = scored


@jit
def enter_hubs(variant_words: Ints, settings: Settings, room: Room) -> int:
    """Let the word ends meet at the hubs of their new histories. Return the number of histories."""
    status, links = room.status[0], room.frame.links
    tokens, ends = room.frame.tokens[status.frame & 1], room.frame.word_ends[: status.word_ends]
    histories = room.frame.histories[status.frame & 1]
    count, size, threshold = status.histories, 16, np.float32(-np.inf)
    while size < 2 * (count + len(ends)):
        size *= 2
    table = room.frame.picked[:size]
    for slot in range(size):
        table[slot] = _EMPTY
    for n in range(count):
        table[_slot(table, histories, histories[n].state, histories[n].word)] = n
    for end in ends:
        threshold = max(threshold, end.hope - settings.word_beam)

    for n, end in enumerate(ends):
        end.entry = NONE
        if end.hope < threshold:
            continue
        word = variant_words[end.variant]
        slot = _slot(table, histories, end.state, word)
        if table[slot] == _EMPTY:
            table[slot], new = count, histories[count]
            new.state, new.word, new.stop, new.entry = end.state, word, status.tokens, NONE
            count += 1
        end.entry = histories[table[slot]].entry
        while end.entry != NONE and tokens[end.entry].node != end.hub:
            end.entry = links[end.entry].next
        if end.entry == NONE:
            end.entry = _add_entry(room, np.int64(table[slot]), end.hub, end.ahead)
        if end.score > tokens[end.entry].score:
            tokens[end.entry].score, links[end.entry].winner = end.score, n

    for n, end in enumerate(ends):
        if end.entry == NONE:
            continue
        entry, wins = tokens[end.entry], n == links[end.entry].winner
        if wins or end.score > entry.score - settings.lattice_beam:
            at = entry.trace if wins else np.int32(status.traces)
            status.traces += not wins
            _write_trace(room, at, end.score - end.ahead, end.trace, end.variant, end.log_prob)
            room.traces[at].winner = entry.trace
    return count


@jit_inline
def _add_word_end(room: Room, state: int, token: Record, way: Record) -> None:
    status = room.status[0]
    end = room.frame.word_ends[status.word_ends]
    end.variant, end.state, end.trace, end.hub = way.label, state, token.trace, way.target
    end.score, end.ahead = token.score - token.ahead + way.weight, token.ahead
    status.word_ends += 1


@jit_inline
def _add_entry(room: Room, history: Int, node: int, ahead: float) -> int:
    """Add a token with no score yet, and set a trace aside for it. Return its index."""
    status = room.status[0]
    at = status.tokens + status.entries
    entry, owner = (
        room.frame.tokens[status.frame & 1, at],
        room.frame.histories[status.frame & 1, history],
    )
    entry.node, entry.history, entry.trace = node, history, status.traces
    entry.score, entry.ahead = -np.inf, ahead
    room.frame.links[at].next, owner.entry = owner.entry, at
    status.entries += 1
    status.traces += 1
    return at


@jit_inline
def _write_trace(
    room: Room, at: Int, score: float, previous: int, label: int, log_prob: Float
) -> None:
    status, trace = room.status[0], room.traces[at]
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
