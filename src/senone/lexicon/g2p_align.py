"""Letter-to-phone alignment of a dictionary, by expectation-maximisation.

A graphone is a letter with a run of phones, which may be empty. A word's possible divisions into
graphones form a grid of (letters used, phones used), over which forward-backward runs.
"""

from typing import NamedTuple

import numpy as np

from senone.runtime.arrays import Floats, Ints, offsets_of
from senone.runtime.jit import jit, jit_inline
from senone.runtime.parallel import map_shards, run_shards, split_evenly

_PASSES = 6
_SHARD_LETTERS = 50_000
# Alphabets need far fewer weights. With thousands of letters, some graphones share one.
_MOST_WEIGHTS = 1 << 22
_LEAST_WEIGHT = 1e-12
_NEGLIGIBLE = 1e-6  # a cell's share of its entry's probability
# Divisions that differ only in which of two like letters is silent must tie the same way each time.
_TIE = 1e-9


class _Entries(NamedTuple):
    letter_offsets: Ints
    phone_offsets: Ints
    rows: Ints
    """For each letter, where its weights start."""
    runs: Ints
    """The number of the run of `k` phones that starts at each phone; shape (phones + 1, k)."""


def align_letters(
    letters: Ints, letter_offsets: Ints, phones: Ints, phone_offsets: Ints, longest_run: int
) -> tuple[Ints, Ints]:
    """For each letter, in its word's likeliest division: the number of phones, and the graphone.

    Equal graphones get equal numbers, from 0 up. Entry `e` has
    `letters[letter_offsets[e]:letter_offsets[e + 1]]`, and phones likewise: at most `longest_run`
    a letter.
    """
    letters, runs = _ranks(letters), _number_runs(phones, longest_run)
    alphabet, run_count = int(letters.max()) + 1, int(runs.max()) + 1
    entries = _Entries(letter_offsets, phone_offsets, letters * run_count, runs)
    shards = split_evenly(np.diff(letter_offsets), _SHARD_LETTERS)
    grid = np.diff(letter_offsets).max() + 1, np.diff(phone_offsets).max() + 1
    # Start from one phone a letter, the rule in most scripts.
    weights = np.full(min(1 << (alphabet * run_count).bit_length(), _MOST_WEIGHTS), 0.1)
    single = np.arange(1, runs[:, 1].max() + 1)
    weights[(run_count * np.arange(alphabet)[:, None] + single) % len(weights)] = 1.0

    def expected_counts(shard: range) -> Floats:
        counts = np.zeros_like(weights)
        _count(entries, shard.start, shard.stop, weights, np.empty(grid), np.empty(grid), counts)
        return counts

    for _ in range(_PASSES):
        counts = sum(map_shards(expected_counts, shards), np.zeros_like(weights))
        # Weights near 1 keep a long word's product in range, and any common factor cancels.
        weights = np.maximum(counts * (alphabet / len(letters)), _LEAST_WEIGHT)

    sizes = np.zeros(len(letters), np.int64)
    costs = -np.log(weights)

    def divide(shard: range) -> None:
        _divide(entries, shard.start, shard.stop, costs, np.empty(grid), np.empty(grid), sizes)

    run_shards(divide, shards)
    return sizes, _ranks(entries.rows + runs[offsets_of(sizes)[:-1], sizes])


def _ranks(keys: Ints) -> Ints:
    """The index of each key among the distinct ones. A table is quicker than sorting."""
    if keys.max() >= _MOST_WEIGHTS:
        return np.unique(keys, return_inverse=True)[1]
    return (np.cumsum(np.bincount(keys) > 0) - 1)[keys]


def _number_runs(phones: Ints, longest: int) -> Ints:
    """Equal runs get equal numbers, and the empty run 0. Runs that leave a word are never used."""
    padded = np.append(phones, np.zeros(longest, np.int64))
    runs = np.zeros((len(phones) + 1, longest + 1), np.int64)
    for k in range(longest):
        keys = runs[:, k] * (padded.max() + 1) + padded[k : k + len(runs)]
        runs[:, k + 1] = runs.max() + 1 + _ranks(keys)
    return runs


@jit_inline
def _graphone(entries: _Entries, letter: int, phone: int, size: int, weights: Floats) -> int:
    return (entries.rows[letter] + entries.runs[phone, size]) & (len(weights) - 1)


@jit_inline
def _band(entries: _Entries, used: int, letters: int, phones: int) -> tuple[int, int]:
    """The range of the phones that the first `used` letters of an entry can stand for."""
    longest = entries.runs.shape[1] - 1
    return max(0, phones - longest * (letters - used)), min(phones, longest * used) + 1


@jit
def _count(
    entries: _Entries,
    first: int,
    last: int,
    weights: Floats,
    forward: Floats,
    backward: Floats,
    counts: Floats,
) -> None:
    """Add each graphone's expected number of uses in the entries from `first` up to `last`."""
    sizes = entries.runs.shape[1]
    for entry in range(first, last):
        letter, phone = entries.letter_offsets[entry], entries.phone_offsets[entry]
        letters = entries.letter_offsets[entry + 1] - letter
        phones = entries.phone_offsets[entry + 1] - phone
        backward[letters, phones], forward[letters, phones] = 1.0, 0.0
        for i in range(letters - 1, -1, -1):
            low, high = _band(entries, i + 1, letters, phones)
            for j in range(*_band(entries, i, letters, phones)):
                total = 0.0
                for k in range(max(0, low - j), min(sizes, high - j)):
                    graphone = _graphone(entries, letter + i, phone + j, k, weights)
                    total += weights[graphone] * backward[i + 1, j + k]
                backward[i, j], forward[i, j] = total, 0.0
        if not 1e-300 < backward[0, 0] < 1e300:
            continue
        forward[0, 0] = 1 / backward[0, 0]
        for i in range(letters):
            low, high = _band(entries, i + 1, letters, phones)
            for j in range(*_band(entries, i, letters, phones)):
                if forward[i, j] * backward[i, j] > _NEGLIGIBLE:
                    for k in range(max(0, low - j), min(sizes, high - j)):
                        graphone = _graphone(entries, letter + i, phone + j, k, weights)
                        reaching = forward[i, j] * weights[graphone]
                        forward[i + 1, j + k] += reaching
                        counts[graphone] += reaching * backward[i + 1, j + k]


@jit
def _divide(
    entries: _Entries,
    first: int,
    last: int,
    costs: Floats,
    remaining: Floats,
    choices: Floats,
    sizes: Ints,
) -> None:
    """Write the number of phones of each letter, on the cheapest path through each entry's grid."""
    for entry in range(first, last):
        letter, phone = entries.letter_offsets[entry], entries.phone_offsets[entry]
        letters = entries.letter_offsets[entry + 1] - letter
        phones = entries.phone_offsets[entry + 1] - phone
        remaining[letters, phones] = 0.0
        for i in range(letters - 1, -1, -1):
            low, high = _band(entries, i + 1, letters, phones)
            for j in range(*_band(entries, i, letters, phones)):
                remaining[i, j] = np.inf
                for k in range(max(0, low - j), min(entries.runs.shape[1], high - j)):
                    graphone = _graphone(entries, letter + i, phone + j, k, costs)
                    cost = costs[graphone] + remaining[i + 1, j + k]
                    if cost < remaining[i, j] + _TIE:
                        remaining[i, j], choices[i, j] = cost, k
        j = 0
        for i in range(letters):
            sizes[letter + i] = choices[i, j]
            j += sizes[letter + i]
