"""The hypotheses that have been on a stack, each linked to the one that it extends."""

import numpy as np

from senone.runtime.arrays import Floats, Ints, Records
from senone.search.decoding.prefix_tree import PAUSE_END, PAUSING
from senone.search.decoding.traces import START, TRACE
from senone.search.stack.matching import CROSSING, NOT_YET

HYPOTHESIS = np.dtype(
    [
        *((name, TRACE[name]) for name in TRACE.names or ()),
        ("state", "i4"),  # of the language model
        ("size", "i4"),  # of the group that this one leads
        ("word", "i4"),
        ("crossing", CROSSING),  # on the way from `previous`
    ],
    align=True,
)


def as_traces(hypotheses: Records, pause_log_probs: Floats) -> Records:
    """What the prefix-tree decoder would have remembered of the same paths.

    Each hypothesis gives up to three traces: a boundary, the end of a pause, and its own label.
    """
    crossings, previous = hypotheses["crossing"], hypotheses["previous"]
    numbers = np.arange(3 * len(hypotheses)).reshape(-1, 3)
    traces = np.zeros(numbers.shape, TRACE)
    traces["winner"] = numbers
    boundaries, pauses, labels = traces.T
    pausing = (crossings["kind"] == PAUSING).astype(int)
    boundaries["score"], boundaries["frame"] = crossings["score"], crossings["frame"]
    boundaries["label"] = crossings["kind"]
    boundaries["log_prob"] = pause_log_probs[hypotheses["word"][previous], pausing]
    pauses["score"], pauses["frame"] = crossings["pause_score"], crossings["pause_frame"]
    pauses["label"] = PAUSE_END

    kept, last = np.ones(numbers.shape, bool), numbers[previous, 2]
    for n, column in enumerate((boundaries, pauses)):
        column["previous"] = last
        last = np.where(column["frame"] == NOT_YET, last, numbers[_first_alike(column), n])
        kept[:, n] = last == numbers[:, n]
    for name in ("score", "frame", "label", "log_prob"):
        labels[name] = hypotheses[name]
    labels["previous"], labels["winner"] = last, numbers[hypotheses["winner"], 2]

    renumbered, traces = np.cumsum(kept) - 1, traces[kept]
    for name in ("previous", "winner"):
        traces[name] = renumbered[traces[name]]
    return traces


def first_hypothesis(state: int, word: int) -> tuple[object, ...]:
    """The one before any word."""
    return (0.0, 0, 0, 0, START, 0.0, state, 1, word, (0.0, 0.0, NOT_YET, NOT_YET, 0))


def _first_alike(traces: Records) -> Ints:
    """For each, the first with the same way to it. The words that follow one path share it."""
    keys = [traces[name] for name in ("score", "label", "frame", "previous")]
    order, firsts = np.lexsort(keys), np.empty(len(traces), np.int64)
    firsts[order] = order[run_starts(*(key[order] for key in keys))]
    return firsts


def run_starts(*keys: Records) -> Ints:
    """For each item, where the run of items with the same keys begins."""
    starts, same = np.arange(len(keys[0])), keys[0][1:] == keys[0][:-1]
    for key in keys[1:]:
        same &= key[1:] == key[:-1]
    starts[1:][same] = 0
    return np.maximum.accumulate(starts)
