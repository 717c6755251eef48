"""A word lattice: the likely paths of a search, with their scores kept apart."""

from dataclasses import dataclass

from senone.runtime.arrays import Floats, Ints
from senone.search.weights import Weights

NO_WORD = -1


@dataclass(frozen=True, eq=False)
class Lattice:
    """An acyclic graph from node 0 to the last node. Every arc leads to a higher node.

    Arcs are sorted by source. Scores are natural logarithms, float64. A path scores the sum of
    `acoustic + weights.lm * (language + lexical)`, and `weights.penalty` for each word.
    """

    words: tuple[str, ...]
    times: Floats
    """(nodes,), seconds."""
    sources: Ints
    targets: Ints
    labels: Ints
    """(arcs,): an index into `words`, or `NO_WORD` for a pause or the end of the sentence."""
    acoustic: Floats
    language: Floats
    """The language model's log probability. Arcs into the last node carry that of </s>."""
    lexical: Floats
    """The log probability of the pronunciation, and of pausing or not after it."""
    weights: Weights
