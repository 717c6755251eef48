"""Time-synchronous beam search through copies of the network, one for each history.

The tokens of one history lie together, so they recombine through a plain array indexed by node
(Ney and Ortmanns, 2000). Whether a token survives is a coin toss to the CPU, so the steps are short
loops without branches: each writes every item, and counts only those that it keeps.
"""

import numpy as np

from senone.runtime import simd
from senone.runtime.arrays import Floats, Int, Records
from senone.runtime.jit import jit, jit_inline
from senone.search.decoding.look_ahead import LookAhead, cached_span, look_ahead
from senone.search.decoding.network import SAME_SPAN, Network
from senone.search.decoding.room import NONE, Room, Settings, Space
from senone.search.decoding.word_ends import enter_hubs, follow_exits, score_words

_USUAL_ARCS = 4
_BINS = 64
_LINE = 16  # scores in a cache line
_LEAST_BEAM = 1.0  # or tokens that tie would narrow it to nothing, and all die


@jit
def advance(space: Space, settings: Settings, room: Room, scores: Floats, hopes: Floats) -> int:
    """Take frames until they or the room run out, and return how many were taken.

    `scores` and `hopes` are (frames, senones). A frame that runs out of room leaves only dead
    traces behind, so it can be taken again with more.
    """
    network = space.network
    for frame in range(len(scores)):
        # Rows are read in no order, so the CPU would not fetch them ahead by itself.
        for at in range(frame * scores.shape[1], (frame + 1) * scores.shape[1], _LINE):
            simd.prefetch(scores, at)
            simd.prefetch(hopes, at + scores.shape[1])
        if not follow_exits(network, space.pause_log_probs, settings, room):
            return frame
        floor = _first_threshold(network, room, hopes[frame])
        score_words(space, settings, room, hopes[frame], floor)
        listed = _list_moves(network, room, enter_hubs(space.variant_words, settings, room))
        if listed < 0:
            return frame
        moves = _score_moves(network, room, listed, hopes[frame], floor)
        _look_ahead(network, space.look, settings, room, moves)
        if not _recombine(network, room, moves, scores[frame]):
            return frame
        _prune(settings, room)
    return len(scores)


@jit
def _first_threshold(network: Network, room: Room, hopes: Floats) -> float:
    """A threshold for the coming frame that is not too high: the one that the best token sets."""
    status, best = room.status[0], np.float32(-np.inf)
    if status.tokens > 0:
        token = room.frame.tokens[status.frame & 1, status.leader]
        for at in range(network.first_arcs[token.node], network.first_arcs[token.node + 1]):
            arc = network.arcs[at]
            if arc.span == SAME_SPAN:
                best = max(best, token.score + arc.weight + hopes[arc.senone])
    return best - status.beam


@jit
def _list_moves(network: Network, room: Room, histories: int) -> int:
    """List each arc of each living token and entry, history by history; -1 if there is no room."""
    status, moves, links = room.status[0], room.frame.moves, room.frame.links
    tokens, threshold = room.frame.tokens[status.frame & 1], status.threshold
    count = 0
    first = np.int64(0)
    for history in room.frame.histories[status.frame & 1, :histories]:
        for at in range(first, np.int64(history.stop)):
            token = tokens[np.uint64(at)]
            count = _add_moves(network, moves, count, at, token.node, token.hope >= threshold)
        first, n = np.int64(history.stop), np.int64(history.entry)
        while n != NONE:
            count = _add_moves(network, moves, count, n, tokens[n].node, True)
            n = links[n].next
    return count if count + _USUAL_ARCS < len(moves) else -1


@jit_inline
def _add_moves(
    network: Network, moves: Records, count: int, token: Int, node: int, alive: bool
) -> int:
    first = network.first_arcs[node]
    arcs = simd.choose(alive, network.first_arcs[node + 1] - first, 0)
    if count + arcs + _USUAL_ARCS < len(moves):
        for step in range(_USUAL_ARCS):
            move = moves[np.uint64(count + step)]
            move.token, move.arc = token, first + step
        for step in range(_USUAL_ARCS, arcs):
            move = moves[np.uint64(count + step)]
            move.token, move.arc = token, first + step
    return count + arcs


@jit
def _score_moves(network: Network, room: Room, count: Int, hopes: Floats, floor: float) -> Int:
    """Keep the moves whose hope is above `floor` under the old look-ahead, and count them."""
    tokens, moves = room.frame.tokens[room.status[0].frame & 1], room.frame.moves
    kept = np.uint64(0)
    for n in range(count):
        source, at = moves[n].token, moves[n].arc
        token, arc, move = tokens[source], network.arcs[at], moves[kept]
        score = token.score + arc.weight
        hope = score + hopes[arc.senone]
        move.token, move.arc, move.score, move.hope, move.ahead = (
            source,
            at,
            score,
            hope,
            token.ahead,
        )
        kept += np.uint64(hope > floor)
    return np.int64(kept)


@jit
def _look_ahead(
    network: Network, look: LookAhead, settings: Settings, room: Room, count: Int
) -> None:
    """Update the look-ahead of the moves that narrow down the words."""
    now, moves, picked = room.status[0].frame & 1, room.frame.moves, room.frame.picked
    tokens, histories = room.frame.tokens[now], room.frame.histories[now]
    narrowing = np.uint64(0)
    for n in range(count):
        picked[narrowing] = n
        narrowing += np.uint64(network.arcs[moves[n].arc].span != SAME_SPAN)
    # First all that the cache knows, then the rest.
    missed = np.uint64(0)
    for n in picked[:narrowing]:
        move = moves[n]
        state, span = histories[tokens[move.token].history].state, network.arcs[move.arc].span
        known = cached_span(room.span_cache, state, span)
        move.ahead = known.value
        picked[narrowing + missed] = n
        missed += np.uint64((known.state != state) | (known.span != span))
    for n in picked[narrowing : narrowing + missed]:
        move = moves[n]
        state, span = histories[tokens[move.token].history].state, network.arcs[move.arc].span
        move.ahead = look_ahead(look, room.span_cache, np.int64(state), np.int64(span))
    for n in picked[:narrowing]:
        move = moves[n]
        move.ahead *= settings.lm_weight
        change = move.ahead - tokens[move.token].ahead
        move.score += change
        move.hope += change


@jit
def _recombine(network: Network, room: Room, count: Int, scores: Floats) -> bool:
    """Make the next frame's tokens: the best move within the beam into each state of a history."""
    status, moves, picked, slots = room.status[0], room.frame.moves, room.frame.picked, room.slots
    now = status.frame & 1
    tokens, new_tokens = room.frame.tokens[now], room.frame.tokens[1 - now]
    histories, new_histories = room.frame.histories[now], room.frame.histories[1 - now]
    best, leader = np.float32(-np.inf), 0
    for n in range(count):
        if moves[n].hope > best:
            best, leader = moves[n].hope, n
    threshold, within = best - status.beam, np.uint64(0)
    for n in range(count):
        picked[within] = n
        within += np.uint64(moves[n].hope > threshold)
    if within >= len(new_tokens):
        return False

    shift, spare = status.best, len(new_tokens) - 1
    made, first, living, old = 0, 0, -1, np.int64(-1)
    for n in picked[:within]:
        move = moves[n]
        token, arc = tokens[move.token], network.arcs[move.arc]
        if token.history != old:
            old, first, living = np.int64(token.history), made, living + 1
            new_histories[living] = histories[old]
        slot = np.int64(slots[arc.target])
        rival = new_tokens[np.uint64(slot)]
        taken = (slot >= first) & (slot < made) & (rival.node == arc.target)
        loses = taken & (rival.hope >= move.hope - shift)
        slot = slots[arc.target] = simd.choose(taken, slot, made)
        made += 1 - taken
        new = new_tokens[np.uint64(simd.choose(loses, spare, slot))]
        new.node, new.history, new.trace, new.ahead = arc.target, living, token.trace, move.ahead
        new.score, new.hope = move.score + scores[arc.senone] - shift, move.hope - shift
        new_histories[np.uint64(living)].stop = made
        if n == leader:
            status.leader = slot
    status.frame, status.tokens, status.histories = status.frame + 1, made, living + 1
    status.offset, status.best, status.threshold = (
        status.offset + shift,
        best - shift,
        threshold - shift,
    )
    return True


@jit
def _prune(settings: Settings, room: Room) -> None:
    """Raise the threshold until no more than the most tokens are above it, without sorting."""
    status, histogram = room.status[0], room.frame.picked[: _BINS + 1]
    width = (status.best - status.threshold) / _BINS
    status.beam = settings.beam
    if status.tokens <= settings.most_tokens or not 0 < width < np.inf:
        return
    for level in range(_BINS + 1):
        histogram[level] = 0
    for token in room.frame.tokens[status.frame & 1, : status.tokens]:
        histogram[int(min((status.best - token.hope) / width, _BINS))] += 1
    count = 0
    for level in range(_BINS):
        count += histogram[level]
        if count > settings.most_tokens:
            status.threshold = status.best - max(level, 1) * width
            # The next frame will most likely be narrowed too, so it need not make so many.
            status.beam = min(settings.beam, max((level + 3) * width, _LEAST_BEAM))
            break
