"""Numerator and denominator lattices for lattice MMI, and forward-backward over them.

The senone of each frame of an arc is fixed, so only the few pairs of a senone and a frame that
some arc has, the cells, need new scores when the Gaussians change. Cells are sorted by senone and
then by frame, which makes each segment of an arc a range of them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from senone.acoustic import Posteriors, Scorer
from senone.acoustic.statistics import score_entries
from senone.runtime.arrays import Bools, Floats, Ints, expand_ranges, offsets_of
from senone.search.lattice.sweeps import forward_backward, only


class MarkedLattice(NamedTuple):
    """One utterance's arcs, sorted by source. They lead from node 0 to the last."""

    sources: Ints
    targets: Ints
    language: Floats
    """The log probability of the word, and of pausing after it or not."""
    transitions: Floats
    """That of its HMMs' transitions."""
    errors: Ints
    """How many of its frames have the wrong phone; none in a word that was said."""
    is_numerator: Bools
    """Any path of only these arcs has the words of the transcript."""
    sizes: Ints
    segments: Ints
    """As in `Marks`, with rows of the features for frames."""


class MmiStatistics(NamedTuple):
    """The MMI objective of some utterances, and the occupancies that its gradient needs."""

    objective: float
    """The log posterior of the transcripts' paths."""
    errors: float
    """The expected number of frames with the wrong phone."""
    gaps: Posteriors
    """A cell's occupancy in the numerator less that in the denominator."""


@dataclass(frozen=True, eq=False)
class DenominatorLattices:
    """The denominator lattices of some utterances, with their numerator paths marked."""

    arcs: MarkedLattice
    """With the first cell, and that after the last, for `segments`."""
    runs: Ints
    """(runs, 3): the cells, as the segments that remain when those that overlap are merged."""

    @classmethod
    def of(cls, lattices: Sequence[MarkedLattice]) -> Self:
        arcs = MarkedLattice(*map(np.concatenate, zip(*lattices, strict=True)))
        shifts = offsets_of([lattice.targets.max() for lattice in lattices])[:-1].astype(np.int32)
        shifts = shifts.repeat([len(lattice.targets) for lattice in lattices])
        senones, starts, stops = arcs.segments.astype(np.int64).T
        span = stops.max() + 1
        starts, stops = senones * span + starts, senones * span + stops
        opened, closed = np.sort(starts), np.sort(stops)
        breaks = opened[1:] > closed[:-1]
        opened, closed = opened[np.append(True, breaks)], closed[np.append(breaks, True)]
        to_cells = (offsets_of(closed - opened)[:-1] - opened)[
            opened.searchsorted(starts, "right") - 1
        ]
        cells = np.column_stack([starts + to_cells, stops + to_cells]).astype(np.int32)
        return cls(
            arcs._replace(
                sources=arcs.sources + shifts, targets=arcs.targets + shifts, segments=cells
            ),
            np.column_stack([*np.divmod(opened, span), closed % span]),
        )

    def outcome(
        self, scorer: Scorer, frames: Floats, scale: float, boost: float, least: float = 0.0
    ) -> MmiStatistics:
        """Paths weigh exp(language + `scale` · acoustic + `boost` · errors).

        The objective's gradient is `scale` times that of the log likelihoods weighted by the gaps.
        Gaps within `least` of zero are left out.
        """
        arcs, (senones, starts, stops) = self.arcs, self.runs.T
        rows = expand_ranges(starts, stops)[1]
        offsets = offsets_of(stops - starts)[senones.searchsorted(np.arange(len(scorer.sizes) + 1))]
        cells = Posteriors(offsets, rows, np.ones(len(rows), np.float32))
        before = np.append(0, np.cumsum(score_entries(scorer, frames, cells), dtype=np.float64))
        firsts, ends = arcs.segments.T
        emissions = np.add.reduceat(before[ends] - before[firsts], offsets_of(arcs.sizes)[:-1])

        scores = arcs.language + scale * (arcs.transitions + emissions) + boost * arcs.errors
        reference, numerator = self._summed(np.where(arcs.is_numerator, scores, -np.inf))
        total, denominator = self._summed(scores)

        gaps = (numerator - denominator).repeat(arcs.sizes)
        changes = np.bincount(firsts, gaps, len(before)) - np.bincount(ends, gaps, len(before))
        gaps = np.cumsum(changes[:-1]).astype(np.float32)
        kept = Posteriors(offsets, rows, gaps).where(np.abs(gaps) > least)
        return MmiStatistics(reference - total, float(denominator @ arcs.errors), kept)

    def _summed(self, scores: Floats) -> tuple[float, Floats]:
        """The log of the sum over all paths, and the arcs' posteriors in place of `scores`."""
        nodes = self.arcs.targets.max() + 1
        ahead = only(-1, nodes)
        forward_backward(self.arcs.sources, self.arcs.targets, scores, ahead, np.zeros(nodes))
        return float(ahead[0]), scores
