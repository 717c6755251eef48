"""Morphs found without supervision, by Morfessor Baseline (Creutz and Lagus, 2002).

The method seeks the lexicon of morphs that, together with the text spelled in them, has the
shortest description. The cost and the recursive search are those of Morfessor 2.0 (Virpioja, Smit,
Grönroos and Kurimo, 2013). Every substring of the words gets a number first, so that the search
needs no hash table.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, count, pairwise
from typing import NamedTuple

import numpy as np

from senone.lm.pieces.scripts import conjuncts
from senone.runtime.arrays import Int, Ints, Record, Records, expand_ranges, offsets_of
from senone.runtime.jit import jit, jit_inline
from senone.runtime.settings import check_range

_LONGEST = 48  # atoms; a longer word is first cut into parts of this length
_MOST_EPOCHS = 20
_LEAST_GAIN = 0.005  # nats a word, in an epoch
# A substring in use is a morph, or is split in two after so many atoms.
_NODE = np.dtype([("count", "i4"), ("split", "i4")])
_TOTALS = np.dtype(
    [(name, "f8") for name in ("words", "weight", "tokens", "token_logs", "morphs")]
    + [(name, "f8") for name in ("atoms", "atom_logs", "alphabet")]
)


@dataclass(frozen=True)
class Morphs:
    """Segmentation into morphs, learned from the word types of the text whatever their counts."""

    weight: float = 1.0
    """Of the text against the lexicon. A higher one gives longer morphs, and more of them."""
    seed: int = 0
    """For the order in which the words are visited."""

    def __post_init__(self) -> None:
        check_range("the morph weight", self.weight, 0.001, 1000)
        check_range("seed", self.seed, 0, math.inf)

    def cut(self, words: Sequence[str]) -> list[list[str]]:
        """The morphs of each of some distinct words."""
        return learn_morphs([conjuncts(word) for word in words], self)[0]


class _Model(NamedTuple):
    atoms: Ints
    """Those of all words, end to end."""
    rows: Ints
    numbers: Ints
    """The substring of `n` atoms from `atoms[at]` on has the number `numbers[rows[at] + n]`."""
    nodes: Records
    atom_counts: Ints
    """In the lexicon."""
    totals: Records
    pending: Ints
    """(2, most, 2): two stacks of substrings, each as a place and a length."""


def learn_morphs(words: Sequence[Sequence[str]], settings: Morphs) -> tuple[list[list[str]], float]:
    """The morphs of words that come as their atoms, and the cost of the result in nats."""
    alphabet: dict[str, int] = defaultdict(count().__next__)
    spelled = list(chain.from_iterable(words))
    if not spelled:
        return [[] for _ in words], 0.0
    atoms = np.fromiter(map(alphabet.__getitem__, spelled), np.int32, len(spelled))
    offsets = offsets_of([len(word) for word in words])
    _, places = expand_ranges(np.zeros(len(words), int), np.diff(offsets))
    starts = np.flatnonzero(places % _LONGEST == 0)
    parts = np.column_stack([starts, np.diff(starts, append=len(atoms))])

    rows, numbers = _number_substrings(atoms, parts.sum(axis=1).repeat(parts[:, 1]))
    totals = np.zeros(1, _TOTALS)
    totals["words"], totals["weight"] = len(parts), settings.weight
    nodes, pending = np.zeros(numbers.max() + 1, _NODE), np.zeros((2, 2 * _LONGEST, 2), np.int64)
    model = _Model(atoms, rows, numbers, nodes, np.zeros(len(alphabet), np.int64), totals, pending)
    cost, random = _add_words(model, parts), np.random.default_rng(settings.seed)
    for _ in range(_MOST_EPOCHS):
        before, cost = cost, _resplit(model, parts[random.permutation(len(parts))])
        if before - cost < _LEAST_GAIN * len(parts):
            break

    cuts = _morph_starts(model, parts)
    morphs = ["".join(spelled[a:b]) for a, b in pairwise([*cuts.tolist(), len(atoms)])]
    return [morphs[a:b] for a, b in pairwise(np.searchsorted(cuts, offsets).tolist())], cost


def _number_substrings(atoms: Ints, ends: Ints) -> tuple[Ints, Ints]:
    """`rows` and `numbers`. Each atom's word ends before `ends`."""
    places = np.arange(len(atoms))
    firsts = offsets_of(ends - places)
    rows, numbers = firsts[:-1] - 1, np.empty(firsts[-1], np.int32)
    shorter, used, size = np.zeros(len(atoms), np.int64), 0, int(atoms.max()) + 1
    for length in range(1, int((ends - places).max()) + 1):
        fits = places + length <= ends[places]
        places = places[fits]
        keys = shorter[fits] * size + atoms[places + length - 1]
        distinct, shorter = np.unique(keys, return_inverse=True)
        numbers[rows[places] + length] = used + shorter
        used += len(distinct)
    return rows, numbers


def _morph_starts(model: _Model, parts: Ints) -> Ints:
    """The places of the leaves of the parts' trees of splits, in order."""
    (places, lengths), starts = parts.T, []
    while len(places):
        splits = model.nodes["split"][model.numbers[model.rows[places] + lengths]]
        starts.append(places[splits == 0])
        places, lengths, splits = (array[splits > 0] for array in (places, lengths, splits))
        places, lengths = np.append(places, places + splits), np.append(splits, lengths - splits)
    return np.sort(np.concatenate(starts))


@jit
def _add_words(model: _Model, words: Ints) -> float:
    for n in range(len(words)):
        _count(model, words[n, 0], words[n, 1], np.int64(1))
    return _cost(model.totals[0])


@jit
def _resplit(model: _Model, words: Ints) -> float:
    """Give each word its best split in two, or none, and then each half its own."""
    pending = model.pending[0]
    for n in range(len(words)):
        pending[0, 0], pending[0, 1], waiting = words[n, 0], words[n, 1], 1
        while waiting:
            waiting -= 1
            at, length = pending[waiting, 0], pending[waiting, 1]
            split = _choose_split(model, at, length) if length > 1 else 0
            if split:
                pending[waiting, 0], pending[waiting, 1] = at + split, length - split
                pending[waiting + 1, 0], pending[waiting + 1, 1] = at, split
                waiting += 2
    return _cost(model.totals[0])


@jit_inline
def _choose_split(model: _Model, at: int, length: int) -> int:
    """Take all uses of a substring out, and put them back in the way that costs least."""
    node = model.nodes[model.numbers[model.rows[at] + length]]
    uses, least, best = np.int64(node.count), np.inf, 0
    _count(model, at, length, -uses)
    for split in range(length):
        node.split = split
        _count(model, at, length, uses)
        cost = _cost(model.totals[0])
        if cost <= least:
            least, best = cost, split
        _count(model, at, length, -uses)
    node.split = best
    _count(model, at, length, uses)
    return best


@jit
def _count(model: _Model, first: int, size: int, change: Int) -> None:
    """Change the count of a substring, and of all that it is split into."""
    totals, pending, waiting = model.totals[0], model.pending[1], 1
    pending[0, 0], pending[0, 1] = first, size
    while waiting:
        waiting -= 1
        at, length = pending[waiting, 0], pending[waiting, 1]
        node = model.nodes[model.numbers[model.rows[at] + length]]
        before, split = node.count, node.split
        node.count += change
        if split:
            pending[waiting, 0], pending[waiting, 1] = at, split
            pending[waiting + 1, 0], pending[waiting + 1, 1] = at + split, length - split
            waiting += 2
            node.split = split if node.count else 0
            continue
        totals.tokens += change
        totals.token_logs += _x_log_x(node.count) - _x_log_x(before)
        # A morph enters the lexicon with its first use, and leaves it with its last.
        if before == 0 or node.count == 0:
            _list_morph(model, at, length, 1 if before == 0 else -1)


@jit_inline
def _list_morph(model: _Model, at: int, length: int, step: int) -> None:
    """Add a morph to the lexicon, or with a `step` of -1 take it out."""
    totals = model.totals[0]
    totals.morphs += step
    totals.atoms += step * length
    for place in range(at, at + length):
        before = model.atom_counts[model.atoms[place]]
        model.atom_counts[model.atoms[place]] += step
        totals.atom_logs += _x_log_x(before + step) - _x_log_x(before)
        if before == 0 or before + step == 0:
            totals.alphabet += step


@jit_inline
def _cost(totals: Record) -> float:
    """The code length of the text and of the lexicon, whose order does not matter."""
    text, morphs = totals.tokens + totals.words, totals.morphs
    lexicon = totals.atoms + morphs
    return (
        totals.weight * (_x_log_x(text) - _x_log_x(totals.words) - totals.token_logs)
        + _log_choices(totals.tokens - 1, morphs - 1)
        + (_x_log_x(lexicon) - _x_log_x(morphs) - totals.atom_logs - _log_factorial(morphs))
        + _log_choices(lexicon - 1, totals.alphabet)
    )


@jit_inline
def _x_log_x(x: float) -> float:
    return x * math.log(x) if x > 1 else 0.0


@jit_inline
def _log_factorial(n: float) -> float:
    """By Stirling's formula, which is several times as fast as `lgamma`."""
    return (n + 0.5) * math.log(n) - n + 0.5 * math.log(2 * math.pi) if n > 1 else 0.0


@jit_inline
def _log_choices(n: float, k: float) -> float:
    """The cost of the frequencies: the ways to choose `k` of `n`."""
    return _log_factorial(n) - _log_factorial(k) - _log_factorial(n - k)
