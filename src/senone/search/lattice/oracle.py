"""The oracle word error count: the fewest errors that any path of a lattice makes."""

from collections.abc import Sequence

import numpy as np

from senone.corpus.text import normalise
from senone.runtime.arrays import Ints
from senone.runtime.jit import jit
from senone.search.lattice.lattice import NO_WORD, Lattice
from senone.search.lattice.paths import best_arcs

_MOST_BYTES = 128 << 20
_LEAST_WIDTH = 64
_UNREACHED = 1 << 30


def oracle_errors(lattice: Lattice, reference: Sequence[str]) -> int:
    """The least edit distance between the words of a path and those of `reference`.

    It is exact while nodes times words stay under 33 million. In a longer lattice, paths may
    stray only some 30 words or more from where the best path is in the reference.

    Examples
    --------
    >>> lattice = model.recogniser(lattices=True).transcribe("talk.wav").lattice
    >>> oracle_errors(lattice, senone.search.lattice.best_path(lattice).text.split())
    0
    """
    numbers: dict[str, int] = {}
    wanted = np.array([numbers.setdefault(normalise(w), len(numbers)) for w in reference], np.int32)
    keys = np.full(len(lattice.words) + 1, NO_WORD, np.int32)
    for label, word in lattice.used_words().items():
        keys[label] = numbers.get(normalise(word), len(numbers))
    arc_words = keys[lattice.labels]
    width = min(len(wanted) + 1, max(_MOST_BYTES // (4 * lattice.nodes), _LEAST_WIDTH))
    highest = len(wanted) + 1 - width
    lows = np.clip(_positions(lattice, arc_words, wanted) - width // 2, 0, highest)
    lows[0], lows[-1] = 0, highest
    errors = np.full((lattice.nodes, width), _UNREACHED, np.int32)
    errors[0] = np.arange(width)
    _count_edits(lattice.sources, lattice.targets, arc_words, wanted, lows, errors)
    return int(errors[-1, -1])


def _positions(lattice: Lattice, arc_words: Ints, wanted: Ints) -> Ints:
    """How many reference words the best path has passed when it is level with each node."""
    path = best_arcs(lattice, lattice.scores())[0]
    path = path[arc_words[path] != NO_WORD]
    from rapidfuzz.distance import Levenshtein

    blocks = Levenshtein.opcodes(arc_words[path].tolist(), wanted.tolist()).as_list()
    corners = np.array([(0, 0), *((block[2], block[4]) for block in blocks)])
    clock = lattice.never_falling(lattice.times) if lattice.is_timed else lattice.depths()
    passed = np.searchsorted(clock[lattice.targets[path]], clock, side="right")
    return np.interp(passed, corners[:, 0], corners[:, 1]).astype(np.int64)


@jit
def _count_edits(
    sources: Ints, targets: Ints, arc_words: Ints, wanted: Ints, lows: Ints, errors: Ints
) -> None:
    """Fill `errors[node, q - lows[node]]`: the fewest of a path to the node against q words."""
    width = errors.shape[1]
    for arc in range(len(sources)):
        source, target, word = sources[arc], targets[arc], arc_words[arc]
        low, target_low = lows[source], lows[target]
        least = _UNREACHED
        for position in range(low, target_low + width):
            at = position - low
            least += 1
            if at < width:
                least = min(least, errors[source, at] + (word != NO_WORD))
            if 0 < at <= width:
                least = min(least, errors[source, at - 1] + (word != wanted[position - 1]))
            if position >= target_low and least < errors[target, position - target_low]:
                errors[target, position - target_low] = least
