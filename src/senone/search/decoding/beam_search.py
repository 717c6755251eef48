"""Time-synchronous beam search through copies of the network, one for each history.

The tokens of one history lie together, so they recombine through a plain array indexed by node
(Ney and Ortmanns, 2000). A frame's steps: follow exits, score words, enter hubs, take the frame.
A frame that runs out of room leaves only dead traces behind, so it can be taken again with more.
"""

from typing import NamedTuple

import numpy as np

from senone.lm.automaton import Automaton, step
from senone.runtime.arrays import Floats, Ints, Records
from senone.runtime.jit import jit_in_place, jit_inline
from senone.search.decoding.look_ahead import LookAhead, look_ahead
from senone.search.decoding.network import ANY_WORD, SAME_SPAN, Network
from senone.search.decoding.prefix_tree import PAUSE_END, PAUSING

# A score includes the look-ahead, and is relative to the best of the frame before.
TOKEN = np.dtype([("node", "u4"), ("score", "f4"), ("ahead", "f4"), ("trace", "i4")])
# An entry is a token on a boundary or hub. Those of one history form a linked list.
ENTRY = np.dtype([("next", "i4"), ("winner", "i4"), *TOKEN.descr])
WORD_END = np.dtype(
    [("variant", "i4"), ("state", "i4"), ("log_prob", "f4"), ("entry", "i4"), *TOKEN.descr]
)
# The last word is part of a history even if the LM forgets it: lattices and pauses need it.
HISTORY = np.dtype([(name, "i4") for name in ("state", "word", "first", "stop", "entry")])
STATUS = np.dtype(
    [(name, "i8") for name in ("frame", "tokens", "histories", "traces", "entries", "word_ends")]
    + [("offset", "f8"), ("best", "f4"), ("threshold", "f4")],
    align=True,
)
NONE = -1
_BINS = 64


class Space(NamedTuple):
    """All that the search reads."""

    network: Network
    lm: Automaton
    look: LookAhead
    variant_words: Ints
    variant_log_probs: Floats
    word_symbols: Ints
    pause_log_probs: Floats


class Settings(NamedTuple):
    """Weights and beams, as float32."""

    lm_weight: float
    penalty: float
    beam: float
    word_beam: float
    lattice_beam: float
    most_tokens: int


class Room(NamedTuple):
    """All that the search writes."""

    status: Records
    tokens: Records
    """(2, room): frames take turns."""
    histories: Records
    """(2, room)"""
    entries: Records
    word_ends: Records
    traces: Records
    slots: Ints
    """(nodes,): where each node's token was last put."""
    table: Ints
    """A hash table of histories, and after that a histogram of scores."""
    cache: Records


@jit_in_place
def advance(space: Space, settings: Settings, room: Room, scores: Floats) -> int:
    """Take frames of senone scores until they or the room run out. Return how many were taken."""
    for frame in range(len(scores)):
        if not follow_exits(space.network, space.pause_log_probs, settings, room):
            return frame
        _score_words(space, settings, room)
        histories = _enter_hubs(space.variant_words, settings, room)
        if not _take_frame(space.network, space.look, settings, room, histories, scores[frame]):
            return frame
        _prune(settings, room)
    return len(scores)


@jit_in_place
def follow_exits(network: Network, pause_log_probs: Floats, settings: Settings, room: Room) -> bool:
    """Take the tokens over boundaries, which makes entries, and over labels, to word ends."""
    status = room.status[0]
    status.entries = status.word_ends = 0
    if status.traces + 2 * len(room.entries) > len(room.traces):
        return False
    for history in room.histories[status.frame & 1, : status.histories]:
        history.entry = NONE
        for token in room.tokens[status.frame & 1, history.first : history.stop]:
            first, stop = network.offsets[token.node, 1], network.offsets[token.node + 1, 1]
            if first == stop or token.score < status.threshold:
                continue
            for way in network.exits[first:stop]:
                if status.entries + status.word_ends + network.most_exits >= len(room.entries):
                    return False
                if way.label >= 0:
                    _add_word_end(room, history, token, way)
                    continue
                log_prob = np.float32(0.0)
                if way.label != PAUSE_END:
                    log_prob = pause_log_probs[history.word, int(way.label == PAUSING)]
                score = token.score + way.weight + settings.lm_weight * log_prob
                if score < status.threshold:
                    continue
                entry = _add_entry(room, history, way.target, score, token.ahead)
                _write_trace(room, entry.trace, entry, token.trace, way.label, log_prob)
                # A word of one unit has its label right after the boundary.
                first, stop = network.offsets[entry.node, 1], network.offsets[entry.node + 1, 1]
                for label in network.exits[first:stop]:
                    _add_word_end(room, history, entry, label)
    return True


@jit_inline
def _add_word_end(room: Room, history: Records, token: Records, way: Records) -> None:
    status = room.status[0]
    end = room.word_ends[status.word_ends]
    end.node, end.score, end.trace = way.target, token.score - token.ahead + way.weight, token.trace
    end.variant, end.state = way.label, history.state
    status.word_ends += 1


@jit_inline
def _add_entry(room: Room, history: Records, node: int, score: float, ahead: float) -> Records:
    """A new entry of a history, with a trace of its own that is still to be written."""
    status = room.status[0]
    entry = room.entries[status.entries]
    entry.node, entry.score, entry.ahead, entry.trace = node, score, ahead, status.traces
    entry.next, history.entry = history.entry, status.entries
    status.entries += 1
    status.traces += 1
    return entry


@jit_inline
def _write_trace(
    room: Room, at: int, token: Records, previous: int, label: int, log_prob: float
) -> None:
    status, trace = room.status[0], room.traces[at]
    trace.previous, trace.winner, trace.frame, trace.label = previous, at, status.frame, label
    trace.score, trace.log_prob = status.offset + token.score - token.ahead, log_prob


@jit_in_place
def _score_words(space: Space, settings: Settings, room: Room) -> None:
    """Give each word end its log probability and its new LM state."""
    status = room.status[0]
    for end in room.word_ends[: status.word_ends]:
        symbol = space.word_symbols[space.variant_words[end.variant]]
        end.log_prob, end.state = step(space.lm, np.int64(end.state), symbol)
        end.score += settings.lm_weight * (end.log_prob + space.variant_log_probs[end.variant])
        end.score += settings.penalty
        if end.score > status.threshold:
            end.ahead = settings.lm_weight * look_ahead(space.look, room.cache, end.state, ANY_WORD)
            end.score += end.ahead


@jit_in_place
def _enter_hubs(variant_words: Ints, settings: Settings, room: Room) -> int:
    """Let the word ends meet at the hubs of their new histories. Return the number of those."""
    status = room.status[0]
    histories, ends = room.histories[status.frame & 1], room.word_ends[: status.word_ends]
    count, size, threshold = status.histories, 16, status.threshold
    while size < 2 * (count + len(ends)):
        size *= 2
    table = room.table[:size]
    for slot in range(size):
        table[slot] = NONE
    for n in range(count):
        table[_slot(table, histories, histories[n].state, histories[n].word)] = n
    for end in ends:
        if end.score - settings.word_beam > threshold:
            threshold = end.score - settings.word_beam

    for n, end in enumerate(ends):
        end.entry = NONE
        if not end.score > threshold:
            continue
        word = variant_words[end.variant]
        slot = _slot(table, histories, end.state, word)
        if table[slot] == NONE:
            table[slot], new = count, histories[count]
            new.state, new.word, new.first, new.stop, new.entry = end.state, word, 0, 0, NONE
            count += 1
        history = histories[table[slot]]
        end.entry = history.entry
        while end.entry != NONE and room.entries[end.entry].node != end.node:
            end.entry = room.entries[end.entry].next
        if end.entry == NONE:
            end.entry = status.entries
            _add_entry(room, history, end.node, np.float32(-np.inf), end.ahead)
        entry = room.entries[end.entry]
        if end.score > entry.score:
            entry.score, entry.winner = end.score, n

    for n, end in enumerate(ends):
        if end.entry == NONE:
            continue
        entry = room.entries[end.entry]
        if n == entry.winner or end.score > entry.score - settings.lattice_beam:
            at = entry.trace if n == entry.winner else status.traces
            status.traces += n != entry.winner
            _write_trace(room, at, end, end.trace, end.variant, end.log_prob)
            room.traces[at].winner = entry.trace
    return count


@jit_inline
def _slot(table: Ints, histories: Records, state: int, word: int) -> int:
    slot = (state * 0x9E3779B1 + word * 0x85EBCA6B >> 15) & (len(table) - 1)
    while table[slot] != NONE:
        if histories[table[slot]].state == state and histories[table[slot]].word == word:
            break
        slot = (slot + 1) & (len(table) - 1)
    return slot


@jit_in_place
def _take_frame(
    network: Network, look: LookAhead, settings: Settings, room: Room, histories: int, scores: Floats
) -> bool:
    """Move every token and entry along its arcs into the next frame's states."""
    status, slots = room.status[0], room.slots
    now = status.frame & 1
    tokens, moved, kept = room.tokens[now], room.tokens[1 - now], room.histories[1 - now]
    old_best, old_threshold = status.best, status.threshold
    # Where the histogram has narrowed the beam, little is lost by keeping it narrow.
    beam = min(settings.beam, old_best - old_threshold + settings.beam / np.float32(16))
    best = threshold = np.float32(-np.inf)
    count = living = 0
    for history in room.histories[now, :histories]:
        first, at, entry = count, history.first, history.entry
        while at < history.stop or entry != NONE:
            if at < history.stop:
                node, score, ahead, trace = _fields(tokens[at])
                at += 1
            else:
                node, score, ahead, trace = _fields(room.entries[entry])
                entry = room.entries[entry].next
            if score < old_threshold:
                continue
            arcs = network.arcs[network.offsets[node, 0] : network.offsets[node + 1, 0]]
            if count + len(arcs) > len(moved):
                return False
            score -= old_best
            for arc in arcs:
                reached, bound = score + arc.weight + scores[arc.senone], ahead
                if reached <= threshold:
                    continue
                if arc.span != SAME_SPAN:
                    bound = settings.lm_weight * look_ahead(look, room.cache, history.state, arc.span)
                    reached += bound - ahead
                    if not reached > threshold:
                        continue
                slot = slots[arc.target]
                if not (first <= slot < count and moved[slot].node == arc.target):
                    slot = slots[arc.target] = count
                    count += 1
                elif reached <= moved[slot].score:
                    continue
                token = moved[slot]
                token.node, token.score, token.ahead, token.trace = arc.target, reached, bound, trace
                if reached > best:
                    best, threshold = reached, reached - beam
        if count > first:
            new = kept[living]
            new.state, new.word, new.first, new.stop = history.state, history.word, first, count
            living += 1
    status.frame, status.tokens, status.histories = status.frame + 1, count, living
    status.offset, status.best, status.threshold = status.offset + old_best, best, threshold
    return True


@jit_inline
def _fields(token: Records) -> tuple[int, float, float, int]:
    return token.node, token.score, token.ahead, token.trace


@jit_in_place
def _prune(settings: Settings, room: Room) -> None:
    """Raise the threshold until no more than the most tokens are above it, without sorting."""
    status, histogram = room.status[0], room.table[: _BINS + 1]
    width = (status.best - status.threshold) / _BINS
    if status.tokens <= settings.most_tokens or not 0 < width < np.inf:
        return
    for level in range(_BINS + 1):
        histogram[level] = 0
    for token in room.tokens[status.frame & 1, : status.tokens]:
        histogram[int(min((status.best - token.score) / width, _BINS))] += 1
    count = 0
    for level in range(_BINS):
        count += histogram[level]
        if count > settings.most_tokens:
            status.threshold = status.best - max(level, 1) * width
            break
