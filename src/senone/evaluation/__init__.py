"""Error rates, boundary errors and the quality of confidences."""

from senone.evaluation.boundaries import BoundaryErrors, BoundaryScore, score_boundaries
from senone.evaluation.confidence import normalised_cross_entropy
from senone.evaluation.edits import COSTS, Costs, edit_distance, match_sequences
from senone.evaluation.errors import Counts, Score, score
from senone.evaluation.matches import Pair
from senone.evaluation.pairing import are_alignments
from senone.evaluation.significance import Difference, confidence_interval, paired_test

__all__ = [
    "COSTS",
    "BoundaryErrors",
    "BoundaryScore",
    "Costs",
    "Counts",
    "Difference",
    "Pair",
    "Score",
    "are_alignments",
    "confidence_interval",
    "edit_distance",
    "match_sequences",
    "normalised_cross_entropy",
    "paired_test",
    "score",
    "score_boundaries",
]
