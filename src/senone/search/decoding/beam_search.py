"""Token passing: time-synchronous Viterbi beam search, with a tree copy for each LM history.

The tokens of one history lie together, so they recombine through a plain array indexed by node
(Ney and Ortmanns, 2000). Whether a token survives is a coin toss to the CPU, so the steps are short
loops without branches: each writes every item, and counts only those that it keeps.
"""

import numpy as np

from senone.runtime import simd
from senone.runtime.arrays import Floats, Int, Records
from senone.runtime.jit import jit, jit_inline
from senone.search.decoding.lm_look_ahead import LmLookAhead, cached_span, lm_look_ahead
from senone.search.decoding.network import SAME_SPAN, DecodingNetwork
from senone.search.decoding.word_ends import enter_hubs, follow_exits, score_words
from senone.search.decoding.workspace import NONE, SearchArrays, Settings, Workspace

_USUAL_ARCS = 4
_BINS = 64
_LINE = 16  # scores in a cache line
_LEAST_BEAM = 1.0  # or tokens that tie would narrow it to nothing, and all die


@jit
def advance(
    space: SearchArrays, settings: Settings, work: Workspace, scores: Floats, am_ahead: Floats
) -> int:
    """Decode frames until they end or the workspace is full, and return how many were decoded.

    `scores` are (frames, senones), and `am_ahead` adds the acoustic look-ahead to them. A frame
    that fills the workspace leaves only dead traces behind, so it can be redone in a larger one.
    """
    network = space.network
    for frame in range(len(scores)):
        # Rows are read in no order, so the CPU would not fetch them ahead by itself.
        for at in range(frame * scores.shape[1], (frame + 1) * scores.shape[1], _LINE):
            simd.prefetch(scores, at)
            simd.prefetch(am_ahead, at + scores.shape[1])
        if not follow_exits(network, space.pause_log_probs, settings, work):
            return frame
        floor = _first_threshold(network, work, am_ahead[frame])
        score_words(space, settings, work, am_ahead[frame], floor)
        listed = _list_moves(network, work, enter_hubs(space.variant_words, settings, work))
        if listed < 0:
            return frame
        moves = _score_moves(network, work, listed, am_ahead[frame], floor)
        _apply_lm_look_ahead(network, space.lm_table, settings, work, moves)
        if not _recombine(network, work, moves, scores[frame]):
            return frame
        _prune(settings, work)
    return len(scores)


@jit
def _first_threshold(network: DecodingNetwork, work: Workspace, am_ahead: Floats) -> float:
    """A threshold for the coming frame that is not too high: the one that the best token sets."""
    status, best = work.status[0], np.float32(-np.inf)
    if status.tokens > 0:
        token = work.frame.tokens[status.frame & 1, status.best_token]
        for at in range(network.first_arcs[token.node], network.first_arcs[token.node + 1]):
            arc = network.arcs[at]
            if arc.span == SAME_SPAN:
                best = max(best, token.score + arc.weight + am_ahead[arc.senone])
    return best - status.beam


@jit
def _list_moves(network: DecodingNetwork, work: Workspace, histories: int) -> int:
    """List each arc of each living token and entry, history by history; -1 if they do not fit."""
    status, moves, links = work.status[0], work.frame.moves, work.frame.links
    tokens, threshold = work.frame.tokens[status.frame & 1], status.threshold
    count = 0
    first = np.int64(0)
    for history in work.frame.histories[status.frame & 1, :histories]:
        for at in range(first, np.int64(history.stop)):
            token = tokens[np.uint64(at)]
            count = _add_moves(network, moves, count, at, token.node, token.estimate >= threshold)
        first, n = np.int64(history.stop), np.int64(history.entry)
        while n != NONE:
            count = _add_moves(network, moves, count, n, tokens[n].node, True)
            n = links[n].next
    return count if count + _USUAL_ARCS < len(moves) else -1


@jit_inline
def _add_moves(
    network: DecodingNetwork, moves: Records, count: int, token: Int, node: int, alive: bool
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
def _score_moves(
    network: DecodingNetwork, work: Workspace, count: Int, am_ahead: Floats, floor: float
) -> Int:
    """Keep the moves whose estimate is above `floor` under the old LM look-ahead; count them."""
    tokens, moves = work.frame.tokens[work.status[0].frame & 1], work.frame.moves
    kept = np.uint64(0)
    for n in range(count):
        source, at = moves[n].token, moves[n].arc
        token, arc, move = tokens[source], network.arcs[at], moves[kept]
        score = token.score + arc.weight
        estimate = score + am_ahead[arc.senone]
        move.token, move.arc, move.score = source, at, score
        move.estimate, move.lm_ahead = estimate, token.lm_ahead
        kept += np.uint64(estimate > floor)
    return np.int64(kept)


@jit
def _apply_lm_look_ahead(
    network: DecodingNetwork, lm_table: LmLookAhead, settings: Settings, work: Workspace, count: Int
) -> None:
    """Update the LM look-ahead of the moves that narrow down the words."""
    now, moves, picked = work.status[0].frame & 1, work.frame.moves, work.frame.picked
    tokens, histories = work.frame.tokens[now], work.frame.histories[now]
    narrowing = np.uint64(0)
    for n in range(count):
        picked[narrowing] = n
        narrowing += np.uint64(network.arcs[moves[n].arc].span != SAME_SPAN)
    # First all that the cache knows, then the rest.
    missed = np.uint64(0)
    for n in picked[:narrowing]:
        move = moves[n]
        state, span = histories[tokens[move.token].history].state, network.arcs[move.arc].span
        known = cached_span(work.span_cache, state, span)
        move.lm_ahead = known.value
        picked[narrowing + missed] = n
        missed += np.uint64((known.state != state) | (known.span != span))
    for n in picked[narrowing : narrowing + missed]:
        move = moves[n]
        state, span = histories[tokens[move.token].history].state, network.arcs[move.arc].span
        move.lm_ahead = lm_look_ahead(lm_table, work.span_cache, np.int64(state), np.int64(span))
    for n in picked[:narrowing]:
        move = moves[n]
        move.lm_ahead *= settings.lm_weight
        change = move.lm_ahead - tokens[move.token].lm_ahead
        move.score += change
        move.estimate += change


@jit
def _recombine(network: DecodingNetwork, work: Workspace, count: Int, scores: Floats) -> bool:
    """Viterbi recombination: the best move into each state of a history becomes its token."""
    status, moves, picked, slots = work.status[0], work.frame.moves, work.frame.picked, work.slots
    now = status.frame & 1
    tokens, new_tokens = work.frame.tokens[now], work.frame.tokens[1 - now]
    histories, new_histories = work.frame.histories[now], work.frame.histories[1 - now]
    best, best_token = np.float32(-np.inf), 0
    for n in range(count):
        if moves[n].estimate > best:
            best, best_token = moves[n].estimate, n
    threshold, within = best - status.beam, np.uint64(0)
    for n in range(count):
        picked[within] = n
        within += np.uint64(moves[n].estimate > threshold)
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
        holder = new_tokens[np.uint64(slot)]
        taken = (slot >= first) & (slot < made) & (holder.node == arc.target)
        loses = taken & (holder.estimate >= move.estimate - shift)
        slot = slots[arc.target] = simd.choose(taken, slot, made)
        made += 1 - taken
        new = new_tokens[np.uint64(simd.choose(loses, spare, slot))]
        new.node, new.history = arc.target, living
        new.trace, new.lm_ahead = token.trace, move.lm_ahead
        new.score, new.estimate = move.score + scores[arc.senone] - shift, move.estimate - shift
        new_histories[np.uint64(living)].stop = made
        if n == best_token:
            status.best_token = slot
    status.frame, status.tokens, status.histories = status.frame + 1, made, living + 1
    status.offset += shift
    status.best, status.threshold = best - shift, threshold - shift
    return True


@jit
def _prune(settings: Settings, work: Workspace) -> None:
    """Histogram pruning: raise the threshold until at most `most_tokens` are above it."""
    status, histogram = work.status[0], work.frame.picked[: _BINS + 1]
    width = (status.best - status.threshold) / _BINS
    status.beam = settings.beam
    if status.tokens <= settings.most_tokens or not 0 < width < np.inf:
        return
    for level in range(_BINS + 1):
        histogram[level] = 0
    for token in work.frame.tokens[status.frame & 1, : status.tokens]:
        histogram[int(min((status.best - token.estimate) / width, _BINS))] += 1
    count = 0
    for level in range(_BINS):
        count += histogram[level]
        if count > settings.most_tokens:
            status.threshold = status.best - max(level, 1) * width
            # The next frame will most likely be narrowed too, so it need not make so many.
            status.beam = min(settings.beam, max((level + 3) * width, _LEAST_BEAM))
            break
