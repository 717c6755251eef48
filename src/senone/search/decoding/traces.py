"""The traceback: word labels and boundaries, each linked to the one before.

Where paths meet at a hub only the winner goes on, but the traces of close losers point to it.
They are the alternatives of the lattice.
"""

from collections.abc import Callable

import numpy as np

from senone.runtime.arrays import Floats, Ints, Records, expand_ranges, group_offsets
from senone.runtime.jit import jit
from senone.search.lattice import NO_WORD, Lattice
from senone.search.weights import Weights
from senone.search.word_table import WordTable

START, END = -5, -6  # labels, beside variants and the boundaries of the prefix tree
TRACE = np.dtype(
    [
        ("score", "f8"),  # of the whole path so far
        ("previous", "i4"),
        ("winner", "i4"),  # the trace itself, unless it lost
        ("frame", "i4"),
        ("label", "i4"),
        ("log_prob", "f4"),  # of the word, or of pausing or not
    ],
    align=True,
)


def appended(traces: Records, more: Records) -> Records:
    """Both in one array. NumPy would copy records field by field, many times more slowly."""
    return np.concatenate([traces.view(np.uint8), more.view(np.uint8)]).view(TRACE)


def collect(traces: Records, alive: Ints, beam: float) -> tuple[Records, Ints]:
    """Garbage collection: the traces within `beam` of a way to `alive`, and their new numbers."""
    losses = np.full(len(traces), np.inf, np.float32)
    losses[alive], beam = 0, min(beam, 1e30)
    _spread_losses(traces, beam, losses)
    keep = losses <= beam
    numbers = np.cumsum(keep, dtype=np.int32) - 1
    kept = traces.take(np.flatnonzero(keep))
    kept["previous"], kept["winner"] = numbers[kept["previous"]], numbers[kept["winner"]]
    return kept, numbers


@jit
def _spread_losses(traces: Records, beam: float, losses: Floats) -> None:
    for at in range(len(traces) - 1, 0, -1):
        trace = traces[at]
        losses[at] = losses[trace.winner] + (traces[trace.winner].score - trace.score)
        if losses[at] <= beam:
            losses[trace.previous] = min(losses[trace.previous], losses[at])


def to_lattice(
    traces: Records,
    table: WordTable,
    weights: Weights,
    seconds: Callable[[Ints], Floats],
    best_scores: list[Floats],
) -> Lattice:
    """Boundaries become nodes. A word's arc spans its label and the boundary that follows.

    `best_scores` are those of the best senone of each frame, in chunks.
    """
    labels, scores = traces["label"], traces["score"]
    is_node = (labels < 0) & (traces["winner"] == np.arange(len(traces)))
    nodes = np.cumsum(is_node) - 1

    # A boundary after a word label stands for an arc for the label and for each competing word.
    boundaries = np.flatnonzero(labels < 0)[1:]
    previous = traces["previous"][boundaries]
    after_word = labels[previous] >= 0
    firsts = group_offsets(traces["winner"], len(traces))
    hubs = previous[after_word]
    which, places = expand_ranges(firsts[hubs], firsts[hubs + 1])
    word_traces = np.argsort(traces["winner"], kind="stable")[places]
    ended, others = boundaries[after_word][which], boundaries[~after_word]

    openers, closers = np.concatenate([word_traces, others]), np.concatenate([ended, others])
    sources, targets = nodes[traces["previous"][openers]], nodes[traces["winner"][closers]]
    total = scores[openers] - scores[traces["previous"][openers]]
    penalties = weights.penalty * ~table.continues[labels[word_traces]]
    total[: len(word_traces)] += scores[ended] - scores[hubs[which]] - penalties
    language = traces["log_prob"][openers].astype(np.float64)
    lexical = table.variant_log_probs[labels[word_traces]] + traces["log_prob"][ended]
    lexical = np.pad(lexical, (0, len(others)))
    used, words = np.unique(table.variant_words[labels[word_traces]], return_inverse=True)
    order = np.argsort(sources, kind="stable")
    return Lattice(
        words=tuple(map(table.labels.__getitem__, used.tolist())),
        times=seconds(traces["frame"][is_node]),
        sources=sources[order],
        targets=targets[order],
        labels=np.pad(words, (0, len(others)), constant_values=NO_WORD)[order],
        acoustic=(total - weights.lm * (language + lexical))[order],
        language=language[order],
        lexical=lexical[order],
        weights=weights,
        free=np.concatenate([[0.0], *best_scores]).cumsum()[traces["frame"][is_node]],
    )
