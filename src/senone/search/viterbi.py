"""Viterbi forced alignment: the best path through each utterance's graph, in a widening beam."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from senone.acoustic import AcousticModel, Posteriors
from senone.acoustic.scoring import BLOCK, Block, Scorer, load_block, new_block, score_senone
from senone.features import Frames
from senone.runtime import simd
from senone.runtime.arrays import Float, Floats, Ints, Records, expand_ranges, offsets_of
from senone.runtime.jit import jit, jit_inline
from senone.runtime.parallel import run_shards, split_evenly
from senone.search.graph import Arcs, Graph

BEAM = 100.0
_SHARD_FRAMES = 12_000
_HALF = BLOCK // 2
_WIDEST_BEAM = 2000.0  # after which nothing is pruned
_MOST_BYTES = 400_000_000  # of a trellis: a minute of speech with no pruning at all
_WIDE_BYTES = 80_000_000  # to begin a wide beam with
ALIGNED, BEAM_TOO_NARROW, TRELLIS_FULL = range(3)
_TOKEN = np.dtype(
    [("state", "u4"), ("score", "f4"), ("previous", "i4"), ("choice", "i4"), ("emission", "f4")]
)
STEP = np.dtype([("state", "i4"), ("senone", "i4"), ("choice", "i4"), ("score", "f4")])


@dataclass(frozen=True, eq=False)
class Paths:
    """The best paths of some utterances, one after another."""

    utterances: Ints
    offsets: Ints
    """(utterances + 1,): each one's first step."""
    rows: Ints
    """(steps,): the frame of each step, as a row of the features."""
    steps: Records
    """(steps,): the `state` of the graph, its `senone`, the frame's log likelihood as `score`,
    and the `choice` of transition that leaves it."""
    scores: Floats
    """(utterances,): of the whole path."""

    def posteriors(self, model: AcousticModel) -> Posteriors:
        """Each frame, certain of its senone."""
        return Posteriors.of(self.rows, self.steps["senone"], len(model.transitions))


class AlignmentGraph(NamedTuple):
    """A `Graph` with the senones and transitions of a model, as the kernels take them."""

    arcs: Arcs
    senones: Ints
    transitions: Floats
    scorer: Scorer
    is_scored: bool
    """Whether the frames are the senones' scores already."""


class Workspace(NamedTuple):
    """One thread's trellis and cache of scores."""

    tokens: Records
    """The trellis: the states that are alive at each frame, one frame after another."""
    slots: Ints
    """Where each state's token was last put."""
    survivors: Ints
    """The tokens of one frame that are within the beam."""
    block: Block
    scores: Floats
    """(senones, BLOCK)"""
    scored_from: Ints
    """(senones,): the frame at which each row of `scores` begins."""


def best_paths(
    graph: Graph,
    model: AcousticModel,
    frames: Frames,
    utterances: Ints | None = None,
    beam: float | Floats = BEAM,
    search: Callable[..., None] | None = None,
    scores: Callable[[int], Floats] | None = None,
) -> Paths:
    """Align `utterances`, by default all, of `frames` with those of `graph`.

    An utterance is left out of the result if it has too few frames for its graph, or if it is
    minutes long and so unlike its graph that a wide enough beam would not fit in memory.
    `scores` gives an utterance's (frames, senones) log likelihoods, in place of the Gaussians'.
    With those, each utterance may have its own `beam`.
    `search` stands in for `align_tasks`, for a caller that wants more of each trellis.
    """
    chosen = utterances = np.arange(len(frames)) if utterances is None else utterances
    senones = model.tree.senones(graph.contexts)[graph.state_contexts]
    bound = AlignmentGraph(
        graph.arcs, senones, model.transitions, model.mixtures.scorer, bool(scores)
    )
    lengths = frames.lengths[utterances]
    offsets = offsets_of(lengths)
    starts, ends = graph.first_states[utterances], graph.first_states[utterances + 1] - 1
    rows = np.zeros_like(lengths) if scores else frames.offsets[utterances]
    tasks = np.column_stack([starts, ends, rows, offsets[:-1], lengths])
    steps, totals = np.empty(offsets[-1], STEP), np.full(len(utterances), -np.inf)
    kernel, beams = search or align_tasks, np.full(len(lengths), beam)
    wide, limit = _WIDE_BYTES // _TOKEN.itemsize, _MOST_BYTES // _TOKEN.itemsize

    def align(shard: range) -> None:
        pending, width, failed = np.array(shard), float(beams[shard].max()), []
        values = scores(chosen[shard.start]) if scores else frames.values
        longest, states = lengths[pending].max(), (ends - starts)[pending].max() + 1
        work = _new_workspace(bound.scorer, 60 * longest, states)
        while len(pending):
            # A wide beam may keep all states alive, and a full trellis starts the search again.
            if width > BEAM and len(work.tokens) < (most := min(longest * states, wide)):
                work = work._replace(tokens=np.empty(most, _TOKEN))
            reached, outcomes = np.empty(len(pending)), np.empty(len(pending), np.int64)
            kernel(bound, values, tasks[pending], np.float32(width), work, steps, reached, outcomes)
            totals[pending] = reached
            failed += pending[outcomes == BEAM_TOO_NARROW].tolist()
            pending = pending[outcomes == TRELLIS_FULL]
            if len(pending) and len(work.tokens) < limit:
                work = work._replace(tokens=np.empty(min(4 * len(work.tokens), limit), _TOKEN))
            else:
                pending, failed = np.array(sorted(failed) * (width < np.inf), int), []
                width = 2.5 * width if width < _WIDEST_BEAM else np.inf

    singly = [range(n, n + 1) for n in range(len(lengths))] if scores else None
    run_shards(align, singly or split_evenly(lengths, _SHARD_FRAMES))
    if not (aligned := np.isfinite(totals)).all():
        steps = steps[expand_ranges(offsets[:-1][aligned], offsets[1:][aligned])[1]]
        utterances, totals = utterances[aligned], totals[aligned]
        offsets = offsets_of(lengths[aligned])
    return Paths(utterances, offsets, frames.rows(utterances), steps, totals)


def _new_workspace(scorer: Scorer, tokens: int, states: int) -> Workspace:
    senones = len(scorer.sizes)
    return Workspace(
        tokens=np.empty(tokens, _TOKEN),
        slots=np.empty(states, np.int32),
        survivors=np.empty(states, np.uint32),
        block=new_block(scorer),
        scores=simd.aligned_zeros(senones, BLOCK),
        scored_from=np.empty(senones, np.int32),
    )


@jit
def align_tasks(
    graph: AlignmentGraph,
    frames: Floats,
    tasks: Ints,
    beam: Float,
    work: Workspace,
    steps: Records,
    scores: Floats,
    outcomes: Ints,
) -> None:
    """A task is the first and last state, the first frame and step, and the number of frames."""
    for n in range(len(tasks)):
        start, end, row, step = tasks[n, 0], tasks[n, 1], tasks[n, 2], tasks[n, 3]
        length = tasks[n, 4]
        outcomes[n], scores[n] = _viterbi(
            graph, frames[row : row + length], start, end, beam, work, steps[step : step + length]
        )


@jit
def _viterbi(
    graph: AlignmentGraph,
    frames: Floats,
    start: int,
    end: int,
    beam: Float,
    work: Workspace,
    path: Records,
) -> tuple[int, Float]:
    """Fill `path` with the best way from state `start` to state `end`; give outcome and score."""
    tokens = work.tokens
    tokens[0].state, tokens[0].score = start, 0.0
    first, count = 0, 1
    for state in range(end - start + 1):
        work.slots[state] = 0
    for senone in range(len(work.scored_from)):
        work.scored_from[senone] = -BLOCK
    # Scores are kept relative to the best of the frame before, as float32 has few digits.
    best, total = np.float32(0.0), np.float64(0.0)

    for time in range(len(frames) + 1):
        # Pruning.
        alive = 0
        for previous in range(first, count):
            work.survivors[np.uint64(alive)] = previous
            alive += tokens[np.uint64(previous)].score - best >= -beam
        # Recursion: each state keeps the best of the ways into it.
        first, finishing = count, time == len(frames)
        for previous in work.survivors[:alive]:
            count = _pass_on(graph, work, previous, best, start, end, finishing, first, count)
            if count == len(tokens):
                return TRELLIS_FULL, -np.inf
        total += best
        if finishing:
            break
        best = _emit(graph, frames, time, work, tokens[first:count])

    if count == first:
        return BEAM_TOO_NARROW, -np.inf
    later = tokens[first]
    for time in range(len(frames) - 1, -1, -1):
        token, step = tokens[later.previous], path[time]
        step.state, step.senone = token.state, graph.senones[token.state]
        step.choice, step.score = later.choice, token.emission
        later = token
    return ALIGNED, total + tokens[first].score


@jit_inline
def _pass_on(
    graph: AlignmentGraph,
    work: Workspace,
    previous: int,
    best: Float,
    start: int,
    end: int,
    finishing: bool,
    first: int,
    count: int,
) -> int:
    """Take a token along its arcs to the tokens from `first` to `count`; give the new count.

    Whether a state is new, and whether a way is better, would be branches that no CPU can predict.
    """
    arcs, tokens = graph.arcs, work.tokens
    source, score = tokens[previous].state, tokens[previous].score - best
    senone = np.uint64(graph.senones[source])
    for arc in range(np.uint64(arcs.offsets[source]), np.uint64(arcs.offsets[source + 1])):
        target, choice = arcs.targets[arc], np.uint8(arcs.choices[arc])
        if (target == end) != finishing or count == len(tokens):
            continue
        reached = score + arcs.weights[arc]
        if previous > 0:
            reached += graph.transitions[senone, choice]
        tokens[np.uint64(count)].score = -np.inf
        slot = work.slots[np.uint64(target - start)]
        is_new = slot < first
        slot = work.slots[np.uint64(target - start)] = simd.choose(is_new, count, slot)
        token, count = tokens[np.uint64(slot)], count + is_new
        is_better = reached > token.score
        token.state, token.score = target, max(reached, token.score)
        token.previous = simd.choose(is_better, previous, token.previous)
        token.choice = simd.choose(is_better, choice, token.choice)
    return count


@jit_inline
def _emit(
    graph: AlignmentGraph, frames: Floats, time: int, work: Workspace, tokens: Records
) -> np.float32:
    """Add a frame's log likelihood to its tokens' scores, and give the best.

    A senone is scored for a whole block of frames when it is first needed. Blocks overlap by half,
    so that most states end within the block in which they begin.
    """
    if time % _HALF == 0 and not graph.is_scored:
        load_block(work.block, frames, time)
    best = np.float32(-np.inf)
    for token in tokens:
        senone = np.uint64(graph.senones[token.state])
        if graph.is_scored:
            token.emission = frames[time, senone]
        else:
            if time >= work.scored_from[senone] + BLOCK:
                score_senone(
                    graph.scorer, work.block, np.int64(senone), work.scores, np.int64(senone)
                )
                work.scored_from[senone] = time - time % _HALF
            token.emission = work.scores[senone, np.uint64(time - work.scored_from[senone])]
        token.score += token.emission
        best = max(best, token.score)
    return best
