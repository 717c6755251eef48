"""Lattice rescoring under other LM weights and word penalties.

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
        for transcript in transcripts:
            assert transcript.lattice
            lattice = whole_words(transcript.lattice)
            end = start + transcript.end - transcript.start
            lattices.append(replace(lattice, times=lattice.times - transcript.start + start))
            spans.append((start, end))
            start = end + _BREAK_SECONDS
            lattices.append(_break(end, start, lattice.weights))
        return cls(
            concatenate(lattices),
            tuple(transcript.id for transcript in transcripts),
            np.array(spans),
        )

    def texts(self, weights: Weights, pause_label: str = "") -> dict[str, str]:
        """The words of minimum risk in each utterance. Pauses are written, given a label."""
        best = minimum_risk(self.lattice.with_weights(weights)).words
        words = [word for word in best if word.label != _BREAK]
        middles = [(word.start + word.end) / 2 for word in words]
        cuts = [0, *np.searchsorted(middles, self.spans[:, 1] + _BREAK_SECONDS / 2).tolist()]
        texts = {}
        for n, id in enumerate(self.ids):
            inside: list[Interval] = words[cuts[n] : cuts[n + 1]]
            labels = with_pauses(inside, pause_label, *self.spans[n])
            texts[id] = " ".join(word.label for word in labels)
        return texts


def joined_lattices(transcripts: Sequence[Transcript]) -> list[Joined]:
    """In shards. Utterances whose words were withheld, as they hold no speech, are left out."""
    kept = [
        transcript
        for transcript in transcripts
        if transcript.lattice and (transcript.words or not minimum_risk(transcript.lattice).words)
    ]
    sizes = [transcript.lattice.arcs for transcript in kept if transcript.lattice]
    return [Joined.of(kept[span.start : span.stop]) for span in split_evenly(sizes, _SHARD_ARCS)]


def _break(start: Seconds, end: Seconds, weights: Weights) -> Lattice:
    zero = np.zeros(1, int)
    return Lattice(
        (_BREAK,), np.array([start, end]), zero, zero + 1, zero, zero, zero, zero, weights
    )
