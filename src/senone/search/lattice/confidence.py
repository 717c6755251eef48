"""Confidence calibration: from word posteriors to the probability of being right."""

from dataclasses import replace

import numpy as np

from senone.search.lattice.joining import whole_words
from senone.search.lattice.lattice import Lattice
from senone.search.lattice.paths import Hypothesis
from senone.search.lattice.risk import minimum_risk

_SLOPE, _OFFSET, _MARGIN = 0.6, -0.65, 1e-3


def calibrated(hypothesis: Hypothesis) -> Hypothesis:
    """With each word's posterior turned into the probability that it is right.

    A lattice lacks the paths that were pruned and the words that the vocabulary lacks, so its log
    odds are shrunk, by a line that was fitted on held-out speakers.
    """
    posteriors = np.clip([word.score for word in hypothesis.words], _MARGIN, 1 - _MARGIN)
    odds = np.exp(_OFFSET) * (posteriors / (1 - posteriors)) ** _SLOPE
    pairs = zip(hypothesis.words, (odds / (1 + odds)).tolist(), strict=True)
    return replace(hypothesis, words=tuple(replace(word, score=score) for word, score in pairs))


def confident_words(lattice: Lattice) -> Hypothesis:
    """MBR decoding: the whole words of minimum Bayes risk, with calibrated confidences."""
    return calibrated(minimum_risk(whole_words(lattice)))
