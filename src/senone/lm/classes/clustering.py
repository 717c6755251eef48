"""Word classes by the exchange algorithm (Martin, Liermann and Ney, 1998).

Each word in turn moves to the class that makes the text most likely under a class bigram. But
for a constant, that log likelihood is the sum of n log n over the counts of all pairs of classes,
less twice that sum over the counts of the classes.
"""

from typing import NamedTuple

import numpy as np

from senone.lm.estimation.counting import count_ngrams
from senone.lm.protocol import MARKERS
from senone.lm.text import Text
from senone.runtime.arrays import Floats, Ints, group_offsets
from senone.runtime.jit import jit, jit_inline
from senone.runtime.progress import progress

_TABLED_COUNTS = 1 << 18
_SETTLED = 0.01  # the share of the words that may still move in the last pass
_FIXED = len(MARKERS)


class _Neighbours(NamedTuple):
    """Row 2w lists the words after the word w, and row 2w + 1 those before it; never w itself."""

    offsets: Ints
    words: Ints
    counts: Ints
    repeats: Ints
    """How often each word follows itself."""
    totals: Ints
    """How often each word occurs."""


def cluster_words(text: Text, count: int, passes: int) -> Ints:
    """A class for each word of a `Text.of`: a marker's is its symbol, then come up to `count`.

    Words that do not occur share the class of <unk>.
    """
    size = len(text.words)
    unigrams, bigrams = count_ngrams(text.stream(), size, text.begin, 2)
    left, right = np.divmod(bigrams.keys, size)
    neighbours = _neighbours(left, right, bigrams.counts, unigrams.counts)
    ranking = np.argsort(-unigrams.counts, kind="stable")
    movable = ranking[(ranking >= _FIXED) & (unigrams.counts[ranking] > 0)]
    # The commonest words start alone, and all others together.
    classes = np.zeros(size, np.int64)
    classes[:_FIXED] = np.arange(_FIXED)
    classes[movable] = _FIXED + np.minimum(np.arange(len(movable)), count - 1)
    width = int(classes.max()) + 1
    pairs = np.zeros((2, width, width), np.int64)
    np.add.at(pairs[0], (classes[left], classes[right]), bigrams.counts)
    pairs[1] = pairs[0].T
    totals = np.bincount(classes, unigrams.counts, width).astype(np.int64)
    numbers = np.arange(_TABLED_COUNTS, dtype=np.float64)
    table = numbers * np.log(np.maximum(numbers, 1))
    workspace = np.zeros((2, width), np.int64), np.zeros(width)
    with progress("Clustering words", passes) as advance:
        for _ in range(passes):
            moved = _exchange(movable, neighbours, classes, pairs, totals, table, *workspace)
            advance(1)
            if moved <= _SETTLED * len(movable):
                break
    return np.unique(classes, return_inverse=True)[1].astype(np.int32)


def _neighbours(left: Ints, right: Ints, counts: Ints, totals: Ints) -> _Neighbours:
    same = left == right
    repeats = np.zeros_like(totals)
    repeats[left[same]] = counts[same]
    left, right, counts = left[~same], right[~same], counts[~same]
    rows = np.concatenate([2 * left, 2 * right + 1])
    by_row = np.argsort(rows, kind="stable")
    words, counts = np.concatenate([right, left])[by_row], np.tile(counts, 2)[by_row]
    return _Neighbours(group_offsets(rows, 2 * len(totals)), words, counts, repeats, totals)


@jit
def _exchange(
    movable: Ints,
    neighbours: _Neighbours,
    classes: Ints,
    pairs: Ints,
    totals: Ints,
    table: Floats,
    beside: Ints,
    gains: Floats,
) -> int:
    """One pass over the words; returns how many moved.

    `pairs[0, a, b]` counts class a before class b, and `pairs[1]` is its transpose. `beside`
    counts the classes after and before the word at hand.
    """
    moved, width = 0, len(totals)
    for word in movable:
        for side in range(2):
            for other in range(width):
                beside[side, other] = 0
            row = 2 * word + side
            for at in range(neighbours.offsets[row], neighbours.offsets[row + 1]):
                beside[side, classes[neighbours.words[at]]] += neighbours.counts[at]
        best, repeats, total = classes[word], neighbours.repeats[word], neighbours.totals[word]
        _shift(pairs, totals, beside, repeats, total, best, -1)
        for new in range(_FIXED, width):
            # The pair (new, new) grows from both sides at once, which the next loop overlooks.
            diagonal, after, before = pairs[0, new, new], beside[0, new], beside[1, new]
            gains[new] = (
                _rise(table, diagonal + after, before + repeats)
                - _rise(table, diagonal, before)
                - 2 * _rise(table, totals[new], total)
            )
        for side in range(2):
            for other in range(width):
                if beside[side, other]:
                    for new in range(_FIXED, width):
                        gains[new] += _rise(table, pairs[1 - side, other, new], beside[side, other])
        for new in range(_FIXED, width):
            if gains[new] > gains[best] + 1e-6:
                best = new
        _shift(pairs, totals, beside, repeats, total, best, 1)
        moved += best != classes[word]
        classes[word] = best
    return moved


@jit_inline
def _shift(
    pairs: Ints, totals: Ints, beside: Ints, repeats: int, total: int, home: int, sign: int
) -> None:
    """Add a word's counts to those of the class `home`, or with `sign` -1 take them away."""
    totals[home] += sign * total
    for side in range(2):
        pairs[side, home, home] += sign * repeats
        for other in range(len(totals)):
            if beside[side, other]:
                pairs[side, home, other] += sign * beside[side, other]
                pairs[1 - side, other, home] += sign * beside[side, other]


@jit_inline
def _rise(table: Floats, count: int, added: int) -> float:
    """How much n log n grows when n goes from `count` to `count + added`."""
    grown = count + added
    if grown < len(table):
        return table[grown] - table[count]
    return grown * np.log(grown) - count * np.log(max(count, 1))
