"""The words that a decode would give under other weights, from its lattices.

An utterance's lattice is so small that calling the search for words costs more than the search.
So the lattices of many utterances are joined into one, which is searched once for each weighting.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from senone.labels import Interval
from senone.recognition import Transcript
from senone.recognition.transcript import with_pauses
from senone.runtime.arrays import Floats, Seconds
from senone.runtime.parallel import split_evenly
from senone.search.lattice import Lattice, concatenate, minimum_risk, whole_words
from senone.search.weights import Weights

# Every path says this between two utterances, so the words of one never vote in another.
_BREAK = "<a break>"
_BREAK_SECONDS: Seconds = 1.0
_SHARD_ARCS = 200_000


@dataclass(frozen=True, eq=False)
class Joined:
    """The lattices of some utterances in a row, on one clock."""

    lattice: Lattice
    ids: tuple[str, ...]
    spans: Floats
    """(utterances, 2): the start and the end of each."""

    @classmethod
    def of(cls, transcripts: Sequence[Transcript]) -> Self:
        lattices, spans, start = [], [], 0.0
        for each in transcripts:
            assert each.lattice
            own, end = whole_words(each.lattice), start + each.end - each.start
            lattices.append(replace(own, times=own.times - each.start + start))
            spans.append((start, end))
            start = end + _BREAK_SECONDS
            lattices.append(_break(end, start, own.weights))
        return cls(concatenate(lattices), tuple(each.id for each in transcripts), np.array(spans))

    def texts(self, weights: Weights, pause_label: str = "") -> dict[str, str]:
        """The words of minimum risk in each utterance. Pauses are written, given a label."""
        heard = minimum_risk(self.lattice.with_weights(weights)).words
        words = [word for word in heard if word.label != _BREAK]
        middles = [(word.start + word.end) / 2 for word in words]
        cuts = [0, *np.searchsorted(middles, self.spans[:, 1] + _BREAK_SECONDS / 2).tolist()]
        texts = {}
        for n, id in enumerate(self.ids):
            own: list[Interval] = words[cuts[n] : cuts[n + 1]]
            said = with_pauses(own, pause_label, *self.spans[n])
            texts[id] = " ".join(word.label for word in said)
        return texts


def joined_lattices(transcripts: Sequence[Transcript]) -> list[Joined]:
    """In shards. Utterances whose words were withheld, as they hold no speech, are left out."""
    kept = [
        each
        for each in transcripts
        if each.lattice and (each.words or not minimum_risk(each.lattice).words)
    ]
    sizes = [each.lattice.arcs for each in kept if each.lattice]
    return [Joined.of(kept[own.start : own.stop]) for own in split_evenly(sizes, _SHARD_ARCS)]


def _break(start: Seconds, end: Seconds, weights: Weights) -> Lattice:
    zero = np.zeros(1, int)
    return Lattice(
        (_BREAK,), np.array([start, end]), zero, zero + 1, zero, zero, zero, zero, weights
    )
