"""Fitting a model's word confidences to held-out speech."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from senone.evaluation.edits import COSTS, GAP, match_labels
from senone.runtime.arrays import Bools, Floats
from senone.search.lattice import Calibration, Lattice, minimum_risk, whole_words
from senone.search.lattice.calibration import fit_logistic, logistic
from senone.search.lattice.confidence import word_evidence

# The built-in coefficients count for so many words, as they have also seen noise and other LMs.
_PRIOR_WORDS = 400


def fit_calibration(
    lattices: Sequence[Lattice], references: Sequence[Sequence[str]], key: Callable[[str], str]
) -> Calibration:
    """Between the built-in calibration and the best for these utterances, by their size."""
    built_in = Calibration(lattices[0].weights.lm)
    lattices = [replace(lattice, calibration=built_in) for lattice in lattices]
    evidence, is_right = labelled_evidence(lattices, references, key)
    share = len(is_right) / (len(is_right) + _PRIOR_WORDS)
    targets = share * is_right + (1 - share) * logistic(evidence, built_in.coefficients)
    fitted = fit_logistic(evidence, targets, built_in.coefficients)
    return replace(built_in, coefficients=tuple(fitted.round(4).tolist()))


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
