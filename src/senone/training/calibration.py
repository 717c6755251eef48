"""Fitting a model's word confidences to held-out speech."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from senone.evaluation.edits import COSTS, GAP, match_labels
from senone.runtime.arrays import Bools, Floats, Seconds
from senone.search.lattice import Calibration, Lattice, minimum_risk
from senone.search.lattice.calibration import fit_logistic, logistic
from senone.search.lattice.confidence import likely_words, word_evidence

# The built-in coefficients count for so many words, as they have also seen noise and other LMs.
_PRIOR_WORDS = 400
# Fitted on models of 25 to 500 seconds of speech from four corpora.
_AMPLE_SPEECH: Seconds = 2400.0
_LOG_ODDS_SLOPE = 0.75
_SPARSE_TEXT = 0.2  # the share of its words that occur once


def prior_log_odds(speech: Seconds, sentences: Sequence[Sequence[str]]) -> float:
    """How much to lower the built-in odds for a model of little `speech`, of those `sentences`.

    Such a model's best senones fit hardly better than its words, so no misfit shows its errors.
    But minutes are enough where words recur, as commands do: Good-Turing's estimate tells that.
    """
    counts = Counter(chain(*sentences))
    new_words = [*counts.values()].count(1) / max(counts.total(), 1)
    sparseness = min(new_words / _SPARSE_TEXT, 1)
    return _LOG_ODDS_SLOPE * sparseness * math.log(min(speech / _AMPLE_SPEECH, 1))


def prior_calibration(lm_weight: float, log_odds: float) -> Calibration:
    """The built-in one, moved by `prior_log_odds`."""
    intercept, *slopes = Calibration(lm_weight).coefficients
    return Calibration(lm_weight, (round(intercept + log_odds, 4), *slopes))


def fit_calibration(
    lattices: Sequence[Lattice],
    references: Sequence[Sequence[str]],
    key: Callable[[str], str],
    log_odds: float = 0.0,
) -> Calibration:
    """Between the `prior_calibration` and the best for these utterances, by their size."""
    prior = prior_calibration(lattices[0].weights.lm, log_odds)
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
    for lattice, sentence in zip(map(likely_words, lattices), references, strict=True):
        if words := minimum_risk(lattice).words:
            reference, hypothesis = [*map(key, sentence)], [key(word.label) for word in words]
            pairs = match_labels(reference, hypothesis, COSTS["sclite"])
            is_right += [i != GAP and reference[i] == hypothesis[j] for i, j in pairs if j != GAP]
            rows.append(word_evidence(lattice, words))
    return np.concatenate(rows), np.array(is_right, bool)
