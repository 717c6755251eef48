"""Normalised cross entropy (NCE) of word confidences."""

import numpy as np
from numpy.typing import ArrayLike

_SUREST = 1e-7  # a sure mistake costs much, but not infinitely much


def normalised_cross_entropy(confidences: ArrayLike, correct: ArrayLike) -> float | None:
    """NIST's NCE: 1 for perfect confidences, 0 for the constant share of correct words.

    Both arguments have a value for each recognised word. None if all are right or all wrong.
    """
    right = np.asarray(correct, bool)
    if right.all() or not right.any():
        return None

    def cross_entropy(probability: ArrayLike) -> float:
        clipped = np.clip(np.asarray(probability, float), _SUREST, 1 - _SUREST)
        return float(-np.log(np.where(right, clipped, 1 - clipped)).sum())

    return 1 - cross_entropy(confidences) / cross_entropy(right.mean())
