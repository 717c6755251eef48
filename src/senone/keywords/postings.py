"""What a keyword index keeps of a lattice: confusion networks of its units and of its words.

Slots of units let a term be found whatever words the recogniser took it for (Mangu, Kingsbury,
Soltau, Kuo and Picheny, 2014). The end of a word counts as a unit too.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from hashlib import blake2b
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from senone.acoustic.inventory import FIRST_PHONE, PAUSE_UNIT, POSITIONS
from senone.labels import Interval
from senone.recognition import System
from senone.recognition.vocabulary import word_table
from senone.runtime.arrays import Records, Seconds
from senone.search.lattice import NO_WORD, Lattice, arc_posteriors, whole_words
from senone.search.lattice.joining import cut_arcs
from senone.search.lattice.paths import best_arcs
from senone.search.lattice.risk import confusion_network
from senone.search.word_table import FIRST_WORD

BOUNDARY = PAUSE_UNIT
SLOT = np.dtype([("start", "f8"), ("end", "f8"), ("confidence", "f4")])
UNIT_VOTE = np.dtype([("slot", "i4"), ("unit", "i2"), ("posterior", "f4")])
WORD_VOTE = np.dtype([("slot", "i4"), ("word", "i4"), ("posterior", "f4")])

_FLATTENING = 0.5  # of posteriors, as the LM's weight suits only the best path
_LEAST_ARC, _LEAST_VOTE, _LEAST_SLOT = 1e-3, 1e-3, 0.03
_REACH = 4  # units; their times within a word are only guessed
_PART: Seconds = 30.0
_NEAR_A_WORD: Seconds = 0.7


class Postings(NamedTuple):
    """Of a part of one speaker's turn. A word's vote lies in the slot of its middle."""

    slots: Records
    units: Records
    words: Records


def word_number(key: str) -> int:
    """A hash, by which indexes need share no vocabulary."""
    return int.from_bytes(blake2b(key.encode(), digest_size=4).digest(), signed=True)


def units_of(system: System, labels: Sequence[str]) -> dict[str, list[int]]:
    """The likeliest pronunciation of each word or subword that has one, without word positions."""
    table, units = word_table(system, labels), {}
    for row, label in enumerate(labels, FIRST_WORD):
        first, stop = table.first_variants[row : row + 2]
        variant = first + table.variant_log_probs[first:stop].argmax()
        numbers = table.units[slice(*table.first_units[variant : variant + 2])]
        if numbers.min() >= FIRST_PHONE:
            positions = (numbers - FIRST_PHONE) % POSITIONS * system.inventory.by_position
            units[label] = (numbers - positions).tolist()
    return units


def postings_of(
    lattice: Lattice, spoken: Sequence[Interval], units: Mapping[str, list[int]], system: System
) -> Iterator[Postings]:
    """Those of each part of a lattice. `spoken` is its transcript, and `units` say its words."""
    scale = _FLATTENING / (lattice.weights.lm or 1)
    edges = np.array([(word.start, word.end) for word in spoken]).reshape(-1, 2)
    scores = np.array([word.score for word in spoken])
    for part in _parts(lattice) if spoken else ():
        keep = arc_posteriors(part, scale) >= _LEAST_ARC
        keep[best_arcs(part, part.scores())[0]] = True
        part = part.trimmed(keep)
        places, votes = confusion_network(_in_units(part, units, system), scale, _REACH)
        totals = np.bincount(places, votes.posteriors)
        starts, ends = (
            np.bincount(places, votes.posteriors * times) / np.maximum(totals, 1e-30)
            for times in (votes.starts, votes.ends)
        )
        # What the decoder has found in music or noise is far from any word of the transcript.
        nearest = (edges[1:, 0] + edges[:-1, 1]).searchsorted(starts + ends)
        distances = np.maximum(edges[nearest, 0] - ends, starts - edges[nearest, 1])
        if not (is_kept := (totals >= _LEAST_SLOT) & (distances < _NEAR_A_WORD)).any():
            continue
        slots = records(SLOT, starts, ends, scores[nearest])[is_kept]
        unit_votes = records(
            UNIT_VOTE, is_kept.cumsum()[places] - 1, votes.labels, votes.posteriors
        )
        unit_votes = unit_votes[is_kept[places] & (votes.posteriors >= _LEAST_VOTE)]

        words = whole_words(part)
        votes = confusion_network(words, scale)[1]
        votes = votes.at(np.flatnonzero(votes.posteriors >= _LEAST_VOTE))
        numbers = [word_number(system.lexicon.key(words.words[n])) for n in votes.labels.tolist()]
        middles = np.maximum.accumulate(slots["end"]).searchsorted((votes.starts + votes.ends) / 2)
        word_votes = records(WORD_VOTE, middles, np.array(numbers), votes.posteriors)
        yield Postings(slots, unit_votes, word_votes[middles < len(slots)])


def _parts(lattice: Lattice) -> Iterator[Lattice]:
    """Cut at nodes that all paths pass, about every `_PART`, which bounds the memory."""
    reached = np.zeros(lattice.nodes, int)
    np.maximum.at(reached, lattice.sources, lattice.targets)
    passed = np.flatnonzero(np.maximum.accumulate(reached)[:-1] == np.arange(1, lattice.nodes)) + 1
    steps = (lattice.times[passed] - lattice.times[0]) // _PART
    cuts = np.unique([0, *passed[np.diff(steps, prepend=0) > 0], lattice.nodes - 1])
    for first, last in pairwise(cuts.tolist()):
        arcs, nodes = slice(*lattice.sources.searchsorted([first, last])), slice(first, last + 1)
        names = "labels", "acoustic", "language", "lexical"
        yield replace(
            lattice,
            times=lattice.times[nodes],
            free=lattice.free[nodes],
            sources=lattice.sources[arcs] - first,
            targets=lattice.targets[arcs] - first,
            **{name: getattr(lattice, name)[arcs] for name in names},
        )


def _in_units(lattice: Lattice, units: Mapping[str, list[int]], system: System) -> Lattice:
    """With an arc for each unit, and one of no length for the `BOUNDARY` after each word."""
    ends_word = ~lattice.inside_words[lattice.targets] & (lattice.labels != NO_WORD)
    cuts = [units.get(word, [NO_WORD]) for word in lattice.words]
    cuts = [*cuts, *([*cut, BOUNDARY] for cut in cuts)]
    # The word penalty is folded in, as it must not apply to units.
    acoustic = lattice.scores() - lattice.scores(replace(lattice.weights, penalty=0))
    lattice = replace(
        lattice,
        words=lattice.words * 2,
        labels=lattice.labels + len(lattice.words) * ends_word,
        acoustic=lattice.acoustic + acoustic,
        weights=replace(lattice.weights, penalty=0),
    )
    lengths = [len(cut) for cut in cuts[: len(cuts) // 2]] * 2
    return cut_arcs(lattice, cuts, [*map(str, range(len(system.inventory)))], lengths)


def records(dtype: np.dtype, *columns: Records) -> Records:
    """An array that has `columns` as its fields."""
    table = np.zeros(len(columns[0]), dtype)
    for name, column in zip(dtype.names or (), columns, strict=True):
        table[name] = column
    return table
