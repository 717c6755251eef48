"""Token passing: time-synchronous Viterbi beam search, with a tree copy for each LM history.

Tokens recombine through a hash table of (history, node). Whether a token survives is a coin toss to
the CPU, and most of the time goes on waiting for memory. So the steps are short loops without
branches, whose loads overlap: each writes every item, and counts only those that it keeps.
"""

import numpy as np

from senone.runtime import simd
from senone.runtime.arrays import Float, Floats, Int, Record
from senone.runtime.jit import jit, jit_inline
from senone.search.decoding.lm_look_ahead import LmLookAhead, lm_look_ahead, prefetch_span
from senone.search.decoding.network import SAME_SPAN, DecodingNetwork
from senone.search.decoding.word_ends import enter_hubs, follow_exits, score_words
from senone.search.decoding.workspace import SearchArrays, Settings, Workspace

_USUAL_ARCS = 2
_BINS = 64
_LINE = 16  # scores in a cache line
_LEAST_BEAM = 1.0  # or tokens that tie would narrow it to nothing, and all die
_WIDENING, _WIDEST = 1.1, 2.5  # in a frame, and in all
_HISTORY_STRIDE, _PROBE_STRIDE = 0x9E3779B1, 2533
_HIGHEST_BASE = 1 << 30
# Of the beam, for a token that is about to pay for fewer words: it seldom pays nothing.
_NARROWING_SHARE = np.float32(0.85)


@jit
def advance(
    space: SearchArrays,
    settings: Settings,
    work: Workspace,
    scores: Floats,
    am_ahead: Floats,
    first: int,
) -> int:
    """Decode the frames from `first` until they end or the workspace is full; return the next.

    `scores` are (frames, senones), and `am_ahead` adds the acoustic look-ahead to them. A frame
    that fills the workspace leaves only dead traces behind, so it can be redone in a larger one.
    """
    network, status = space.network, work.status[0]
    for frame in range(first, len(scores)):
        now, ahead = scores[frame], am_ahead[frame]
        _prefetch_row(now)
        if not follow_exits(network, space.pause_log_probs, settings, work):
            return frame
        best = _best_tokens_estimate(network, work, ahead)
        floor = np.float32(best - status.beam)
        lm_floor = np.float32(best - _NARROWING_SHARE * status.beam)
        score_words(space, settings, work, ahead, lm_floor, floor)
        histories = enter_hubs(space.variant_words, settings, work)
        looped, listed = _take_self_loops(network, work, now, ahead, floor)
        if listed < 0:
            return frame
        _prefetch_row(am_ahead[min(frame + 1, len(scores) - 1)])
        plain, narrowing = _sift_moves(network, work, listed, ahead, floor, lm_floor)
        if status.tokens + status.entries + plain + narrowing + 1 >= work.frame.tokens.shape[1]:
            return frame
        moves = _look_ahead(network, space.lm_table, settings, work, plain, narrowing, ahead, floor)
        _end_frame(work, _recombine(network, work, looped, moves, now, ahead), histories)
        _prune(settings, work)
    return len(scores)


@jit_inline
def _prefetch_row(row: Floats) -> None:
    """Rows are read in no order, so the CPU would not fetch them ahead by itself."""
    for at in range(0, len(row), _LINE):
        simd.prefetch(row, at)


@jit_inline
def _best_tokens_estimate(network: DecodingNetwork, work: Workspace, am_ahead: Floats) -> Float:
    """An estimate that the coming frame is sure to reach: that of the best token's successors."""
    status, best = work.status[0], np.float32(-np.inf)
    if status.tokens > 0:
        token = work.frame.tokens[status.frame & 1, status.best_token]
        for at in range(network.first_arcs[token.node], network.first_arcs[token.node + 1]):
            arc = network.arcs[at]
            if arc.span == SAME_SPAN:
                best = max(best, token.score + arc.weight + am_ahead[arc.senone])
    return best


@jit_inline
def _take_self_loops(
    network: DecodingNetwork, work: Workspace, scores: Floats, am_ahead: Floats, floor: Float
) -> tuple[int, int]:
    """Make the tokens that stay where they are, and list the other arcs of tokens and entries.

    Return how many there are of each; -1 if the list does not fit.
    """
    status, moves, slots = work.status[0], work.frame.moves, work.frame.slots
    tokens, new_tokens = work.frame.tokens[status.frame & 1], work.frame.tokens[~status.frame & 1]
    _empty_slots(work)
    base, shift, threshold = status.slot_base, status.best, status.threshold
    made = listed = 0
    for n in range(status.tokens + status.entries):
        token = tokens[np.uint64(n)]
        first = np.int64(network.first_arcs[token.node])
        count = np.int64(network.first_arcs[token.node + np.uint32(1)]) - first
        count = simd.choose(token.estimate >= threshold, count, 0)
        arc = network.arcs[np.uint64(simd.choose(count > 0, first, 0))]
        loops = (count > 0) & (arc.target == token.node)
        score, slot = token.score + arc.weight, _first_slot(token.history, token.node, len(slots))
        while np.uint32(slots[slot] - base) < made:
            slot = _next_slot(slot, len(slots))
        slots[slot], new_tokens[np.uint64(made)] = base + made, token
        new, estimate = new_tokens[np.uint64(made)], score + am_ahead[arc.senone]
        new.score, new.estimate = score + scores[arc.senone] - shift, estimate - shift
        made += loops & (estimate > floor)

        first, count = first + loops, count - loops
        if listed + count + _USUAL_ARCS >= len(moves):
            return made, -1
        for step in range(_USUAL_ARCS):
            move = moves[np.uint64(listed + step)]
            move.token, move.arc = n, first + step
        step = _USUAL_ARCS
        while step < count:
            for _ in range(_USUAL_ARCS):
                move = moves[np.uint64(listed + step)]
                move.token, move.arc = n, first + step
                step += 1
        listed += count
    return made, listed


@jit_inline
def _sift_moves(
    network: DecodingNetwork,
    work: Workspace,
    count: int,
    am_ahead: Floats,
    floor: Float,
    lm_floor: Float,
) -> tuple[Int, Int]:
    """Keep the moves above `floor`, and apart those above `lm_floor` that narrow down the words."""
    tokens, moves = work.frame.tokens[work.status[0].frame & 1], work.frame.moves
    plain = narrowing = np.uint64(0)
    for n in range(count):
        source, at = moves[n].token, moves[n].arc
        arc, kept, apart = network.arcs[at], moves[plain], work.frame.narrowing_moves[narrowing]
        estimate = tokens[source].score + arc.weight + am_ahead[arc.senone]
        kept.token, kept.arc, apart.token, apart.arc = source, at, source, at
        plain += np.uint64((arc.span == SAME_SPAN) & (estimate > floor))
        narrowing += np.uint64((arc.span != SAME_SPAN) & (estimate > lm_floor))
    return np.int64(plain), np.int64(narrowing)


@jit
def _look_ahead(
    network: DecodingNetwork,
    lm_table: LmLookAhead,
    settings: Settings,
    work: Workspace,
    plain: Int,
    narrowing: Int,
    am_ahead: Floats,
    floor: Float,
) -> Int:
    """Add the narrowing moves that stay above `floor` to the `plain` ones, and count them all.

    Each then starts from a copy of its token, which has the new LM look-ahead.
    """
    status, moves = work.status[0], work.frame.narrowing_moves[:narrowing]
    tokens, count = work.frame.tokens[status.frame & 1], np.uint64(plain)
    for move in moves:
        span = network.arcs[move.arc].span
        prefetch_span(lm_table, work.span_cache, tokens[move.token].state, span)
    first_copy = np.uint64(status.tokens + status.entries) - count
    for move in moves:
        token, arc = tokens[move.token], network.arcs[move.arc]
        look = lm_look_ahead(lm_table, work.span_cache, np.int64(token.state), np.int64(arc.span))
        lm_ahead = settings.lm_weight * (token.backoff + look.value)
        tokens[first_copy + count] = token
        copy, kept = tokens[first_copy + count], work.frame.moves[count]
        copy.state, copy.backoff = look.listing_state, token.backoff + look.backoff
        copy.score, copy.lm_ahead = token.score + lm_ahead - token.lm_ahead, lm_ahead
        kept.token, kept.arc = first_copy + count, move.arc
        count += np.uint64(copy.score + arc.weight + am_ahead[arc.senone] > floor)
    return np.int64(count)


@jit_inline
def _recombine(
    network: DecodingNetwork,
    work: Workspace,
    made: int,
    count: Int,
    scores: Floats,
    am_ahead: Floats,
) -> int:
    """Viterbi recombination: the best move into each state of a history becomes its token."""
    status, slots = work.status[0], work.frame.slots
    tokens, new_tokens = work.frame.tokens[status.frame & 1], work.frame.tokens[~status.frame & 1]
    base, shift, spare = status.slot_base, status.best, len(new_tokens) - 1
    for move in work.frame.moves[:count]:
        token, arc = tokens[move.token], network.arcs[move.arc]
        slot = _first_slot(token.history, arc.target, len(slots))
        while True:
            at = int(np.int64(np.uint32(slots[slot] - base)))
            is_taken = at < made
            holder = new_tokens[np.uint64(simd.choose(is_taken, at, spare))]
            differs = (holder.node ^ arc.target) | (holder.history ^ token.history)
            if simd.choose(is_taken, np.int64(differs), 0) == 0:
                break
            slot = _next_slot(slot, len(slots))
        score = token.score + arc.weight
        estimate, at = score + am_ahead[arc.senone] - shift, simd.choose(is_taken, at, made)
        slots[slot], made = base + at, made + 1 - is_taken
        place = np.uint64(simd.choose(is_taken & (holder.estimate >= estimate), spare, at))
        new_tokens[place] = token
        new = new_tokens[place]
        new.node, new.score, new.estimate = arc.target, score + scores[arc.senone] - shift, estimate
        simd.prefetch(network.first_arcs, arc.target)
    return made


@jit_inline
def _empty_slots(work: Workspace) -> None:
    """Mostly by raising the base above all that the table holds."""
    status, slots = work.status[0], work.frame.slots
    if status.slot_base >= _HIGHEST_BASE:
        status.slot_base = 0
        for slot in range(len(slots)):
            slots[slot] = 0
        for hub in work.frame.hubs:
            hub.node = 0
    status.slot_base += len(slots)


@jit_inline
def _first_slot(history: Record, node: Record, size: int) -> np.uint64:
    return np.uint64((np.int64(history) * _HISTORY_STRIDE + np.int64(node)) & (size - 1))


@jit_inline
def _next_slot(slot: np.uint64, size: int) -> np.uint64:
    return np.uint64((np.int64(slot) + _PROBE_STRIDE) & (size - 1))


@jit_inline
def _end_frame(work: Workspace, made: int, histories: int) -> None:
    """Find the best of the new tokens, and keep only the histories that have some."""
    status, numbers = work.status[0], work.frame.picked
    now, best, living = status.frame & 1, np.float32(-np.inf), 0
    tokens = work.frame.tokens[1 - now, :made]
    for n in range(histories):
        numbers[n] = 0
    for n, token in enumerate(tokens):
        numbers[token.history] = 1
        if token.estimate > best:
            best, status.best_token = token.estimate, n
    for n in range(histories):
        work.frame.histories[1 - now, living] = work.frame.histories[now, n]
        numbers[n], living = living, living + int(np.int64(numbers[n]))
    for token in tokens:
        token.history = numbers[token.history]
    status.frame, status.tokens, status.histories = status.frame + 1, made, living
    status.offset += status.best
    status.best, status.threshold = best, best - status.beam


@jit_inline
def _prune(settings: Settings, work: Workspace) -> None:
    """Set the next frame's beam: wider while tokens are few, as with Kaldi's min-active.

    Where they are too many, histogram pruning raises the threshold.
    """
    status, histogram = work.status[0], work.frame.picked[: _BINS + 1]
    width = (status.best - status.threshold) / _BINS
    step = _WIDENING if status.tokens < settings.fewest_tokens else 1 / _WIDENING
    status.beam = min(max(step * status.beam, settings.beam), _WIDEST * settings.beam)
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
