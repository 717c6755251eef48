"""The forward-backward algorithm of Baum-Welch: the occupancy of each state at each frame.

The trellis that the Viterbi search leaves becomes a lattice of the links that lie on good paths,
and is summed like any lattice. So no frame is scored twice, and the same beam widens by itself.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from senone.acoustic import AcousticModel
from senone.features import Frames
from senone.runtime.arrays import Float, Floats, Ints, Records
from senone.runtime.jit import jit, jit_inline
from senone.search.graph import Graph
from senone.search.lattice.sweeps import forward_backward
from senone.search.viterbi import (
    ALIGNED,
    BEAM,
    TRELLIS_FULL,
    AlignmentGraph,
    Paths,
    Workspace,
    align_tasks,
    best_paths,
)

_SUMMED_BEAM = 0.25  # of the beam: a state counts if a path through it is so near the best
_ENTRY = np.dtype([("row", "i8"), ("state", "i4"), ("weight", "f4")])


@dataclass(frozen=True, eq=False)
class Occupancies:
    """What all the paths of some utterances do, each weighed by its probability."""

    entries: Records
    """A `row` of the features, a `state` of the graph, and as `weight` its posterior there: γ."""
    choices: Floats
    """(states of the graph, most choices): how often each transition is taken: ξ over all time."""
    scores: Floats
    """(utterances,): the log likelihood of each, summed over its paths."""
    emission_score: float
    """The log likelihoods of the entries' frames under their states, weighted and summed."""


class _Lattice(NamedTuple):
    """One utterance's. Its nodes are the tokens of the trellis."""

    firsts: Ints
    """The first token of the start, of each frame and of the end; and the number of tokens."""
    ahead: Floats
    """(tokens,): the log score of the best way on to the end; later that of all ways, β."""
    visits: Floats
    """(tokens,): γ."""
    sources: Ints
    """(links,), like the rest. They are filled from the back."""
    targets: Ints
    choices: Ints
    scores: Floats
    """The log of a(i, j) · b(j); later ξ."""


class _Sums(NamedTuple):
    entries: Records
    choices: Floats
    scores: Floats
    """(tasks, 2): the score of all paths, and that of the emissions."""
    beam: float
    least: float


def all_paths(
    graph: Graph,
    model: AcousticModel,
    frames: Frames,
    utterances: Ints | None = None,
    beam: float = BEAM,
    least: float = 1e-3,
) -> tuple[Paths, Occupancies]:
    """What `best_paths` gives, and the occupancies of the same utterances that exceed `least`."""
    choices = np.zeros((graph.first_states[-1], model.transitions.shape[1]), np.float32)
    totals, pieces = np.zeros((len(frames), 2)), []
    limits = (_SUMMED_BEAM * beam, float(least))

    def align(
        bound: AlignmentGraph,
        values: Floats,
        tasks: Ints,
        width: Float,
        work: Workspace,
        *results: Records,
    ) -> None:
        lattice, done = _new_lattice(tasks[:, 4].max(), len(work.tokens)), 0
        entries = np.empty(2 * len(work.tokens), _ENTRY)
        sums = _Sums(entries, choices, np.zeros((len(tasks), 2)), *limits)
        while done < len(tasks):
            done, count = _align(bound, values, tasks, done, width, work, results, lattice, sums)
            pieces.append((tasks[0, 3], entries[:count].copy()))
        totals[np.searchsorted(graph.first_states, tasks[:, 0])] = sums.scores

    paths = best_paths(graph, model, frames, utterances, beam, align)
    pieces.sort(key=lambda piece: piece[0])  # Threads finish in any order.
    entries = np.concatenate([np.zeros(0, _ENTRY), *(piece for _, piece in pieces)])
    scores, emissions = totals[paths.utterances].T
    return paths, Occupancies(entries, choices, scores, float(emissions.sum()))


def _new_lattice(frames: int, tokens: int) -> _Lattice:
    (ahead, visits), links = np.empty((2, tokens)), 2 * tokens
    sources, targets, choices = np.empty((3, links), np.int32)
    firsts = np.empty(frames + 3, np.int64)
    return _Lattice(firsts, ahead, visits, sources, targets, choices, np.empty(links))


@jit
def _align(
    bound: AlignmentGraph,
    frames: Floats,
    tasks: Ints,
    first: int,
    beam: Float,
    work: Workspace,
    results: tuple[Records, ...],
    lattice: _Lattice,
    sums: _Sums,
) -> tuple[int, int]:
    """Do the tasks from `first` on while their entries fit; give the next task and the count."""
    (steps, scores, outcomes), count = results, 0
    for n in range(first, len(tasks)):
        if count + len(work.tokens) > len(sums.entries):
            return n, count
        align_tasks(bound, frames, tasks[n : n + 1], beam, work, steps, scores[n:], outcomes[n:])
        if outcomes[n] != ALIGNED:
            continue
        row, length = tasks[n, 2], tasks[n, 4]
        link = _link(bound, work, lattice, length, sums.beam)
        if link < 0:
            outcomes[n], scores[n] = TRELLIS_FULL, -np.inf
            continue
        sources, targets = lattice.sources[link:], lattice.targets[link:]
        forward_backward(sources, targets, lattice.scores[link:], lattice.ahead, lattice.visits)
        sums.scores[n, 0] = lattice.ahead[0]
        count, sums.scores[n, 1] = _collect(work.tokens, lattice, link, row, sums, count)
    return len(tasks), count


@jit_inline
def _link(
    bound: AlignmentGraph, work: Workspace, lattice: _Lattice, length: int, beam: float
) -> int:
    """Link each token to those on a path within `beam` of the best; give the first link, or -1."""
    arcs, tokens, firsts, ahead = bound.arcs, work.tokens, lattice.firsts, lattice.ahead
    # A frame's tokens end at the first that comes from one of them.
    firsts[0], end = 0, 1
    for time in range(1, length + 1):
        firsts[time] = end
        while tokens[end].previous < firsts[time]:
            end += 1
    firsts[length + 1], firsts[length + 2] = end, end + 1
    tokens[end].emission, ahead[end], lattice.visits[end] = 0.0, 0.0, 0.0

    start, link, best = tokens[0].state, len(lattice.scores), -np.inf
    for time in range(length, -1, -1):
        for later in range(firsts[time + 1], firsts[time + 2]):
            is_good = tokens[later].score + ahead[later] > best - beam
            work.slots[tokens[later].state - start] = later * is_good
        best = -np.inf
        for token in range(firsts[time], firsts[time + 1]):
            source, ahead[token], lattice.visits[token] = tokens[token].state, -np.inf, 0.0
            for arc in range(arcs.offsets[source], arcs.offsets[source + 1]):
                target, choice = arcs.targets[arc], arcs.choices[arc]
                later = work.slots[target - start]
                if firsts[time + 1] <= later < firsts[time + 2] and tokens[later].state == target:
                    score = np.float64(arcs.weights[arc]) + tokens[later].emission
                    if time > 0:
                        score += bound.transitions[bound.senones[source], choice]
                    if (link := link - 1) < 0:
                        return link
                    lattice.sources[link], lattice.targets[link] = token, later
                    lattice.choices[link], lattice.scores[link] = choice, score
                    ahead[token] = max(ahead[token], score + ahead[later])
            best = max(best, tokens[token].score + ahead[token])
    return link


@jit_inline
def _collect(
    tokens: Records, lattice: _Lattice, first: int, row: int, sums: _Sums, count: int
) -> tuple[int, float]:
    """Add the lattice's posteriors to `sums`; give the count of entries and the emission score."""
    time, previous, emissions = 0, 0, 0.0
    for link in range(first, len(lattice.scores)):
        source = lattice.sources[link]
        if source == 0:
            continue
        token, weight = tokens[source], lattice.visits[source]
        sums.choices[token.state, lattice.choices[link]] += lattice.scores[link]
        time += source >= lattice.firsts[time + 2]
        if source != previous and weight > sums.least:
            entry = sums.entries[count]
            entry.row, entry.state, entry.weight = row + time, token.state, weight
            count, emissions = count + 1, emissions + weight * token.emission
        previous = source
    return count, emissions
