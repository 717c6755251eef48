"""Fitting a model's word confidences to held-out speech."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from senone.evaluation.edits import COSTS, GAP, match_labels
from senone.runtime.arrays import Bools, Floats, Seconds
from senone.search.lattice import Calibration, Lattice, minimum_risk, whole_words
from senone.search.lattice.calibration import fit_logistic, logistic
from senone.search.lattice.confidence import word_evidence

# The built-in coefficients count for so many words, as they have also seen noise and other LMs.
_PRIOR_WORDS = 400
# Fitted on models of 25 to 500 seconds of speech from four corpora.
_AMPLE_SPEECH: Seconds = 2400.0
_LOG_ODDS_SLOPE = 0.75


def prior_calibration(lm_weight: float, speech: Seconds) -> Calibration:
    """The built-in one, with lower odds for a model that was trained on little `speech`.

    Such a model's best senones fit hardly better than its words, so no misfit shows its errors.
    """
    intercept, *slopes = Calibration(lm_weight).coefficients
    intercept += _LOG_ODDS_SLOPE * math.log(min(speech / _AMPLE_SPEECH, 1))
    return Calibration(lm_weight, (round(intercept, 4), *slopes))


def fit_calibration(
    lattices: Sequence[Lattice],
    references: Sequence[Sequence[str]],
    key: Callable[[str], str],
    speech: Seconds,
) -> Calibration:
    """Between the `prior_calibration` and the best for these utterances, by their size."""
    prior = prior_calibration(lattices[0].weights.lm, speech)
    lattices = [replace(lattice, calibration=prior) for lattice in lattices]
    evidence, is_right = labelled_evidence(lattices, references, key)
    share = len(is_right) / (len(is_right) + _PRIOR_WORDS)
    targets = share * is_right + (1 - share) * logistic(evidence, prior.coefficients)
    fitted = fit_logistic(evidence, targets, prior.coefficients)
    return replace(prior, coefficients=tuple(fitted.round(4).tolist()))


def labelled_evidence(
    lattices: Sequence[Lattice], references: Sequence[Sequence[str]], key: Callable[[str], str]
) -> tuple[Floats, Bools]:
    """The `word_evidence` of all recognised words, and which are right. They match by `key`."""
    rows: list[Floats] = [np.zeros((0, len(Calibration(0).coefficients)))]
    is_right = []
    for lattice, sentence in zip(map(whole_words, lattices), references, strict=True):
        if words := minimum_risk(lattice).words:
            reference, hypothesis = [*map(key, sentence)], [key(word.label) for word in words]
            pairs = match_labels(reference, hypothesis, COSTS["sclite"])
            is_right += [i != GAP and reference[i] == hypothesis[j] for i, j in pairs if j != GAP]
            rows.append(word_evidence(lattice, words))
    return np.concatenate(rows), np.array(is_right, bool)
