"""Logistic regression, by which evidence becomes a probability."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from senone.runtime.arrays import Floats
from senone.runtime.errors import SenoneError
from senone.runtime.settings import saved_as

_BUILT_IN = (0.497, 0.462, 0.585, -0.095, -0.068, -1.126, -1.938)  # from models/word_confidence.py
_NEWTON_STEPS = 12


@saved_as("calibration")
@dataclass(frozen=True)
class Calibration:
    """How a model's word confidences follow from the columns of `confidence.word_evidence`."""

    lm_weight: float
    """The model's own. Acoustic scores over it are in nats, whatever the scorer."""
    coefficients: tuple[float, ...] = _BUILT_IN

    def __post_init__(self) -> None:
        is_finite = all(map(math.isfinite, (self.lm_weight, *self.coefficients)))
        if not (is_finite and self.lm_weight >= 0 and len(self.coefficients) == len(_BUILT_IN)):
            raise SenoneError(f"a calibration is an LM weight and {len(_BUILT_IN)} coefficients")


def logistic(evidence: Floats, coefficients: ArrayLike) -> Floats:
    """(rows,): probabilities, for `evidence` of shape (rows, coefficients)."""
    return 0.5 + 0.5 * np.tanh(evidence @ np.asarray(coefficients) / 2)


def fit_logistic(evidence: Floats, targets: ArrayLike, prior: ArrayLike = 0.0) -> Floats:
    """The MAP coefficients under a unit Gaussian about `prior`. `targets` are from 0 to 1."""
    coefficients, identity = np.zeros(evidence.shape[1]), np.eye(evidence.shape[1])
    for _ in range(_NEWTON_STEPS):
        guesses = logistic(evidence, coefficients)
        gradient = evidence.T @ (np.asarray(targets) - guesses) + np.asarray(prior) - coefficients
        curvature = (evidence.T * guesses * (1 - guesses)) @ evidence + identity
        coefficients += np.linalg.solve(curvature, gradient)
    return coefficients
