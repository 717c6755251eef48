"""Counting the n-grams of a text, by array operations."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from senone.runtime.arrays import Ints


class Counts(NamedTuple):
    """The distinct n-grams of one order."""

    keys: Ints
    """As in a `Level`."""
    counts: Ints
    suffixes: Ints
    """The index, in the order below, of the n-gram without its first symbol."""


def count_ngrams(stream: Ints, size: int, begin: int, order: int) -> Iterator[Counts]:
    """Count the n-grams of each order in turn, each keyed by an (n-1)-gram and one more symbol.

    `stream` holds symbols below `size`, as int64. No n-gram reaches back past a `begin`.
    """
    yield Counts(np.arange(size), np.bincount(stream, minlength=size), np.zeros(size, np.int64))
    following = np.append(stream[1:], begin)
    # The n-gram numbered `numbers[i]` ends at `stream[ends[i]]`.
    ends, numbers = np.arange(len(stream)), stream
    for _ in range(order - 1):
        symbols = following[ends]
        growing = np.flatnonzero(symbols != begin)
        if not len(growing):
            return
        keys, longer, counts = _tally(numbers[growing] * size + symbols[growing])
        suffixes = np.empty(len(keys), np.int64)
        suffixes[longer] = numbers[growing + 1]
        yield Counts(keys, counts, suffixes)
        ends, numbers = ends[growing] + 1, longer


def _tally(keys: Ints) -> tuple[Ints, Ints, Ints]:
    """The distinct keys, the index of each of `keys` among them, and their counts."""
    bits = len(keys).bit_length()
    if int(keys.max()).bit_length() + bits > 63:
        return np.unique(keys, return_inverse=True, return_counts=True)
    # Sorting keys with their places in the low bits is several times as fast as `argsort`.
    packed = np.sort(keys << bits | np.arange(len(keys)))
    ascending = packed >> bits
    firsts = np.flatnonzero(np.append(True, ascending[1:] != ascending[:-1]))
    counts, indices = np.diff(firsts, append=len(keys)), np.empty_like(keys)
    indices[packed & ((1 << bits) - 1)] = np.arange(len(firsts)).repeat(counts)
    return ascending[firsts], indices, counts
