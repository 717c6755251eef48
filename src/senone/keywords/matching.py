"""Approximate matching of terms in confusion networks, and the evidence for each match."""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from senone.acoustic import AcousticModel
from senone.acoustic.inventory import FIRST_PHONE
from senone.keywords.postings import BOUNDARY, SLOT, UNIT_VOTE, Postings, records
from senone.runtime import simd
from senone.runtime.arrays import Floats, Ints, Records, expand_ranges, offsets_of
from senone.runtime.jit import jit, jit_inline

# The probabilities of the recogniser's errors.
_SUBSTITUTION, _INSERTION, _DELETION, _BOUNDARY_ERROR = 0.3, 0.03, 0.03, 0.06
_SHARPNESS = 6.0  # with which substitutions favour the nearest units
_BEAM = 3.8  # nats, times the root of the term's length
_ROUNDING = 0.999  # allows for single precision
_TINY = 1e-20  # keeps products clear of denormal numbers, which are slow
_SPAN = np.dtype([("first", "i4"), ("last", "i4"), ("probability", "f8")])
MATCH = np.dtype(
    [(name, "i4") for name in ("term", "length", "part")]
    + [(name, "f8") for name in ("start", "end", "probability")]
    + [(name, "f4") for name in ("exact", "confidence", "extra_boundaries", "is_oov")]
)
"""`probability` is that of the term's units, and `exact` the least posterior of one of its words.
`confidence` is that of the transcript there, and `extra_boundaries` how many more words it has."""


class Query(NamedTuple):
    """A term as the index is asked for it."""

    units: list[int]
    """With a `BOUNDARY` before, between and after its words."""
    words: list[int]
    """The `word_number` of each."""
    is_oov: bool = False
    """Whether the lexicon lacks one of them."""


def confusions(acoustic: AcousticModel, wanted: Ints) -> Floats:
    """(units, wanted): the probability that a unit was spoken, given the one that was recognised.

    It falls with the distance between the means of their first, middle and last states.
    """
    mixtures, counts = acoustic.mixtures, acoustic.inventory.state_counts
    means = mixtures.total_by_senone(mixtures.weights[:, None] * mixtures.means)
    means /= np.sqrt(mixtures.variances.mean(0))
    units, states, senones = acoustic.tree.uses(acoustic.inventory)
    points = np.zeros((len(counts), 3, means.shape[1]))
    for n, state in enumerate([0, counts[units] // 2, counts[units] - 1]):
        owners = units[states == state]
        np.add.at(points[:, n], owners, means[senones[states == state]])
        points[:, n] /= np.bincount(owners, minlength=len(counts)).clip(1)[:, None]
    points = points.reshape(len(counts), -1)[FIRST_PHONE:].astype(np.float32)
    norms = (points**2).sum(1)
    distances = norms[:, None] + norms - 2 * points @ points.T
    nearness = np.exp(-_SHARPNESS * np.sqrt(distances.clip(0) / (distances.mean() + 1e-9)))
    np.fill_diagonal(nearness, 0)
    nearness *= _SUBSTITUTION / (nearness.sum(1).mean() + 1e-30)
    nearness = np.pad(nearness.clip(0, _SUBSTITUTION), (FIRST_PHONE, 0))
    np.fill_diagonal(nearness, 1)
    return np.ascontiguousarray(nearness[:, wanted], np.float32)


class Block:
    """Some postings in a row, each after a new slot that holds a sure `BOUNDARY`."""

    def __init__(self, parts: Sequence[Postings], first_part: int) -> None:
        firsts = offsets_of([len(part.slots) + 1 for part in parts])
        self._first_part, self._firsts, self.size = first_part, firsts[:-1], int(firsts[-1])
        slot, vote = np.zeros(1, SLOT), np.array([(-1, BOUNDARY, 1)], UNIT_VOTE)
        self._slots = _concatenate([array for part in parts for array in (slot, part.slots)])
        self._units = _concatenate([array for part in parts for array in (vote, part.units)])
        self._units["slot"] += (self._firsts + 1).repeat([len(part.units) + 1 for part in parts])
        words = _concatenate([part.words for part in parts])
        words["slot"] += (self._firsts + 1).repeat([len(part.words) for part in parts])
        keys = words["word"].astype(np.int64) * self.size + words["slot"]
        self._word_keys, self._word_sums = np.sort(keys), _sums(words["posterior"][keys.argsort()])

    def matches(self, queries: Sequence[Query], wanted: Ints, confusion: Floats) -> Records:
        """The best `MATCH` of each query in each place. `confusion` is for the units `wanted`."""
        terms, spans = self._spans(queries, wanted, confusion)
        first, last, votes = spans["first"], spans["last"], self._units
        counts, lengths = np.array([(len(q.words), len(q.units) - 2) for q in queries])[terms].T
        owners, places = expand_ranges(np.zeros_like(counts), counts)
        words = np.array([word for query in queries for word in query.words])
        keys = (
            words[offsets_of([len(q.words) for q in queries])[terms[owners]] + places] * self.size
        )
        inside = self._word_keys.searchsorted([keys + first[owners], keys + last[owners]], "right")
        exact = np.ones(len(spans))
        np.minimum.at(exact, owners, self._word_sums[inside[1]] - self._word_sums[inside[0]])
        at_boundaries = votes["posterior"] * (votes["unit"] == BOUNDARY)
        boundaries = _sums(np.bincount(votes["slot"], at_boundaries, self.size))
        confidences = _sums(self._slots["confidence"])
        return records(
            MATCH,
            *(terms, lengths, self._first_part + self._firsts.searchsorted(first, "right") - 1),
            self._slots["start"][first + (boundaries[first + 1] - boundaries[first] > 0.5)],
            *(self._slots["end"][last], spans["probability"], exact),
            (confidences[last + 1] - confidences[first + 1]) / (last - first),
            boundaries[last] - boundaries[first + 1] - (counts - 1),
            np.array([query.is_oov for query in queries])[terms],
        )

    def _spans(
        self, queries: Sequence[Query], wanted: Ints, confusion: Floats
    ) -> tuple[Ints, Records]:
        votes, emissions = self._units, np.zeros((self.size, len(wanted)), np.float32)
        _spread_votes(votes, confusion, emissions)
        needed = 1 - np.where(votes["unit"] == BOUNDARY, _BOUNDARY_ERROR, _INSERTION)
        skips = np.ones(self.size)
        skips -= np.bincount(votes["slot"], votes["posterior"] * needed, self.size)
        skips[self._firsts] = 0
        skipping = _sums(-np.log(np.maximum(skips, _BOUNDARY_ERROR)))
        striped, buffer = (_striped(emissions), _striped(skips)), np.empty(self.size, _SPAN)
        units = np.array([unit for query in queries for unit in query.units])
        columns = wanted.searchsorted(units)
        deletions = np.where(units == BOUNDARY, _BOUNDARY_ERROR, _DELETION)
        lengths, spans = [len(query.units) for query in queries], []
        best, starts = np.zeros(max(lengths) + 1), np.zeros(max(lengths) + 1, np.int32)
        bounds, rows = np.empty_like(striped[1]), simd.aligned_zeros(max(lengths), simd.LANES)
        for first, stop in pairwise(accumulate(lengths, initial=0)):
            term = columns[first:stop], deletions[first:stop]
            floor = math.exp(-_BEAM * (stop - first - 2) ** 0.5)
            _upper_bounds(*striped, *term, rows, bounds)
            count = _match(emissions, skips, skipping, bounds, *term, floor, best, starts, buffer)
            spans.append(buffer[:count].copy())
        return np.arange(len(queries)).repeat([*map(len, spans)]), _concatenate(spans)


def _sums(values: Records) -> Floats:
    return np.append(0, values.cumsum(dtype=float))


def _striped(values: Floats) -> Floats:
    """(slots, ...) as (steps, ..., lanes), where each lane has one stretch of the slots."""
    padded = np.zeros((len(values) + -len(values) % simd.LANES, *values.shape[1:]), np.float32)
    padded[: len(values)] = values
    return np.moveaxis(padded.reshape(simd.LANES, -1, *values.shape[1:]), 0, -1).copy()


def _concatenate(arrays: Sequence[Records]) -> Records:
    """NumPy would compare the fields of each."""
    return np.concatenate([array.view(np.uint8) for array in arrays]).view(arrays[0].dtype)


@jit
def _spread_votes(votes: Records, confusion: Floats, emissions: Floats) -> None:
    for vote in votes:
        for column in range(emissions.shape[1]):
            emissions[vote.slot, column] += vote.posterior * confusion[vote.unit, column]


@jit
def _upper_bounds(
    emissions: Floats, skips: Floats, columns: Ints, deletions: Floats, best: Floats, bounds: Floats
) -> None:
    """The recursion of `_match` on `_striped` slots: how likely a match can be that ends at each.

    A lane knows nothing of the slots before it, so it starts as if all had matched.
    """
    for n in range(len(columns)):
        simd.store(best, n * simd.LANES, simd.splat(1.0))
    for step in range(len(skips)):
        skip, paired = simd.load(skips, step * simd.LANES), simd.splat(1.0)
        score = paired
        for n in range(len(columns)):
            emission = simd.load(emissions, (step * emissions.shape[1] + columns[n]) * simd.LANES)
            before = simd.load(best, n * simd.LANES)
            along = simd.maximum(simd.maximum(paired * emission, before * skip), simd.splat(_TINY))
            score, paired = simd.maximum(along, score * simd.splat(deletions[n])), before
            simd.store(best, n * simd.LANES, score)
        simd.store(bounds, step * simd.LANES, score)


@jit
def _match(
    emissions: Floats,
    skips: Floats,
    skipping: Floats,
    bounds: Floats,
    columns: Ints,
    deletions: Floats,
    floor: float,
    best: Floats,
    starts: Ints,
    matches: Records,
) -> int:
    """Viterbi from any slot on. `best[n]` is the probability of the term's first n units so far.

    Only those above `floor` are followed (Ukkonen, 1985). A slot that cannot be skipped
    begins another turn. Of matches that overlap, the best is kept.

    Only the slots before an end that `bounds` allows are searched. `skipping` sums the least cost
    of passing each, and so tells how far back a match can start.
    """
    length, active, count, slot = len(columns), 0, 0, 0
    reach = 1 - math.log(floor) - length * math.log(_BOUNDARY_ERROR)
    for lane in range(simd.LANES):
        for step in range(min(len(bounds), len(skips) - lane * len(bounds))):
            if bounds[step, lane] < _ROUNDING * floor:
                continue
            end = lane * len(bounds) + step
            first = end
            while first > slot and skipping[end + 1] - skipping[first] < reach:
                first -= 1
            slot, active = first, active * (first == slot)
            while slot <= end:
                active = _advance(
                    emissions, skips, slot, columns, deletions, floor, best, starts, active
                )
                if active == length and starts[length] < slot:
                    count = _keep(matches, count, starts[length], slot, best[length])
                slot += 1
    return count


@jit_inline
def _advance(
    emissions: Floats,
    skips: Floats,
    slot: int,
    columns: Ints,
    deletions: Floats,
    floor: float,
    best: Floats,
    starts: Ints,
    active: int,
) -> int:
    """Take one slot. `active` and the result are the last n at which `best` is above `floor`."""
    skip, paired, paired_start = skips[slot], 1.0, slot
    best[0], starts[0], reached = 1.0, slot + 1, 0
    for n in range(1, len(columns) + 1):
        score, start = paired * emissions[slot, columns[n - 1]], paired_start
        paired, paired_start = best[n] if n <= active and skip > 0 else 0.0, starts[n]
        if paired * skip > score:
            score, start = paired * skip, paired_start
        if best[n - 1] * deletions[n - 1] > score:
            score, start = best[n - 1] * deletions[n - 1], starts[n - 1]
        best[n], starts[n] = score, start
        if score > floor:
            reached = n
        elif n > active:
            break
    return reached


@jit_inline
def _keep(matches: Records, count: int, first: int, last: int, probability: float) -> int:
    """Add a match, or let it compete with the last if they overlap. Gives the new count."""
    if count and first < matches[count - 1].last - 1:
        if probability <= matches[count - 1].probability:
            return count
        count -= 1
    match = matches[count]
    match.first, match.last, match.probability = first, last, probability
    return count + 1
