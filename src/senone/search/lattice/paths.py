"""The best path of a lattice, beam pruning, and arc posteriors."""

import math
from dataclasses import dataclass

import numpy as np

from senone.labels.intervals import Interval
from senone.runtime.arrays import Floats, Ints
from senone.runtime.errors import SenoneError
from senone.search.lattice.lattice import NO_PATH, NO_WORD, Lattice
from senone.search.lattice.sweeps import (
    best_backward,
    best_forward,
    follow_best,
    forward_backward,
    only,
)
from senone.search.weights import Weights


@dataclass(frozen=True)
class Hypothesis:
    """Recognised words, and the score of their path."""

    words: tuple[Interval, ...]
    score: float

    @property
    def text(self) -> str:
        """The words, with spaces between them."""
        return " ".join(word.label for word in self.words)


def best_path(lattice: Lattice) -> Hypothesis:
    """The path with the highest score.

    Examples
    --------
    >>> lattice = model.recogniser(lattices=True).transcribe("talk.wav").lattice
    >>> best_path(lattice).words[0].start >= 0
    True
    """
    return hypothesis_of(lattice, *best_arcs(lattice, lattice.scores()))


def best_labels(lattice: Lattice, weights: Weights | None = None) -> Ints:
    """The words of the best path under `weights`, as indices into `lattice.words`."""
    labels = lattice.labels[best_arcs(lattice, lattice.scores(weights))[0]]
    return labels[labels != NO_WORD]


def prune(lattice: Lattice, beam: float) -> Lattice:
    """Only the arcs that lie on a path which scores within `beam` of the best.

    Examples
    --------
    >>> lattice = model.recogniser(lattices=True).transcribe("talk.wav").lattice
    >>> prune(lattice, 10).arcs <= lattice.arcs
    True
    """
    if not beam >= 0:
        raise SenoneError(f"the beam must be 0 or more, not {beam}")
    gains, behind = -arc_losses(lattice)[0], only(0, lattice.nodes)
    best_forward(lattice.sources, lattice.targets, gains, behind)
    return lattice.trimmed(behind[lattice.sources] + gains >= -beam)


def arc_posteriors(lattice: Lattice, scale: float | None = None) -> Floats:
    """The probability that the path takes each arc; shape (arcs,).

    Paths weigh exp(`scale` · score). The default, 1 / `weights.lm`, restores the language model's
    own probabilities and flattens the acoustic ones, which count each sound many times over.
    """
    return posteriors_of(lattice, lattice.scores(), scale)[0]


def posteriors_of(lattice: Lattice, scores: Floats, scale: float | None) -> tuple[Floats, Floats]:
    """The posteriors of the arcs and of the nodes."""
    if scale is None:
        scale = 1 / (lattice.weights.lm or 1)
    if not 0 < scale < math.inf:
        raise SenoneError(f"the scale of posteriors must be above 0, not {scale}")
    arcs, ahead, nodes = scale * scores, only(-1, lattice.nodes), np.zeros(lattice.nodes)
    forward_backward(lattice.sources, lattice.targets, arcs, ahead, nodes)
    return arcs, nodes


def best_arcs(lattice: Lattice, scores: Floats) -> tuple[Ints, float]:
    """The arcs of the best path, pauses included, and its score."""
    ahead, path = _best_ahead(lattice, scores), np.empty(lattice.nodes, np.int64)
    length = follow_best(lattice.sources, lattice.targets, scores, ahead, path)
    return path[:length], float(ahead[0])


def arc_losses(lattice: Lattice) -> tuple[Floats, float]:
    """What each arc loses against the best way on from its source, and the best path's score.

    A path scores that less its losses. Those of the best arcs are exactly 0, whatever the rounding.
    """
    scores = lattice.scores()
    ahead = _best_ahead(lattice, scores)
    at_source = np.where(ahead > -np.inf, ahead, 0.0)[lattice.sources]
    return at_source - (scores + ahead[lattice.targets]), float(ahead[0])


def hypothesis_of(lattice: Lattice, arcs: Ints, score: float) -> Hypothesis:
    """The words on `arcs`."""
    arcs = arcs[lattice.labels[arcs] != NO_WORD]
    spellings = [lattice.words[label] for label in lattice.labels[arcs].tolist()]
    starts, ends = lattice.times[lattice.sources[arcs]], lattice.times[lattice.targets[arcs]]
    return Hypothesis(tuple(map(Interval, spellings, starts.tolist(), ends.tolist())), score)


def _best_ahead(lattice: Lattice, scores: Floats) -> Floats:
    ahead = only(-1, lattice.nodes)
    best_backward(lattice.sources, lattice.targets, scores, ahead)
    if not math.isfinite(ahead[0]):
        raise SenoneError(NO_PATH)
    return ahead
