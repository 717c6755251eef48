"""Bootstrap confidence intervals and paired significance tests of error rates."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from senone.evaluation.errors import Counts, Score
from senone.runtime.arrays import Ints
from senone.runtime.errors import SenoneError
from senone.runtime.settings import check_choice

Unit = Literal["utterance", "speaker"]

_RESAMPLES = 2000
_QUANTILES = 0.025, 0.975
_LEAST_P = 1e-12  # below which the rounding of the FFT would show


@dataclass(frozen=True)
class Difference:
    """The difference in error rate between two systems on the same utterances."""

    wer: float
    """The first one's error rate less the second's, in points."""
    low: float
    high: float
    """The 95% bootstrap interval of that."""
    p: float
    """The chance of so large a difference, either way, if the two were equally good."""


def confidence_interval(score: Score, by: Unit = "utterance") -> tuple[float, float]:
    """The 95% percentile bootstrap interval of the error rate (Bisani and Ney, 2004).

    Utterances are drawn with replacement, or whole speakers, whose errors are not independent.

    Examples
    --------
    >>> score = senone.score({"a": "one two", "b": "go on"}, {"a": "one too", "b": "no on"})
    >>> confidence_interval(score)
    (50.0, 50.0)
    """
    return _bootstrap(
        *np.transpose([(counts.errors, counts.words) for counts in _units(score, by).values()])
    )


def paired_test(first: Score, second: Score, by: Unit = "utterance") -> Difference:
    """Fisher's randomisation test, in which the systems may swap each utterance or speaker.

    Examples
    --------
    >>> truth = {"a": "one two", "b": "go on"}
    >>> worse, better = senone.score(truth, {"a": "one", "b": "go"}), senone.score(truth, truth)
    >>> paired_test(worse, better).wer
    50.0
    """
    if not are_paired(first, second):
        raise SenoneError("a paired test needs both systems scored on the same reference")
    ours, theirs = _units(first, by), _units(second, by)
    rows = [(counts.errors - theirs[name].errors, counts.words) for name, counts in ours.items()]
    differences, words = np.transpose(rows)
    return Difference(first.wer - second.wer, *_bootstrap(differences, words), _p(differences))


def are_paired(first: Score, second: Score) -> bool:
    """Whether both count the errors on the same utterances, with as many words in each."""
    free = first.with_choices | second.with_choices
    ours, theirs = (
        {
            id: (id in free or counts.words, s.speaker_of[id])
            for id, counts in s.by_utterance.items()
        }
        for s in (first, second)
    )
    return ours == theirs


def _units(score: Score, by: Unit) -> Mapping[str, Counts]:
    check_choice("unit", by, get_args(Unit))
    if len(units := score.speakers if by == "speaker" else score.by_utterance) < 2:
        raise SenoneError(f"one {by} says nothing of how errors vary; score more of them")
    return units


def _bootstrap(errors: Ints, words: Ints) -> tuple[float, float]:
    # Units with equal counts are drawn as one kind, so a large test set takes little longer.
    kinds, sizes = np.unique(errors + 1j * words, return_counts=True)
    drawn = np.random.default_rng(0).multinomial(len(words), sizes / len(words), _RESAMPLES)
    rates = 100 * (drawn @ kinds.real) / np.maximum(drawn @ kinds.imag, 1)
    low, high = np.quantile(rates, _QUANTILES).tolist()
    return low, high


def _p(differences: Ints) -> float:
    """Exact: over all signs, the sum of the positive ones is a convolution of coin tosses."""
    sizes, counts = np.unique(np.abs(differences), return_counts=True)
    length = int(sizes @ counts) + 1
    turns = -2j * np.pi * np.fft.rfftfreq(length)
    spectrum = np.ones_like(turns)
    for size, count in zip(sizes.tolist(), counts.tolist(), strict=True):
        spectrum *= ((1 + np.exp(size * turns)) / 2) ** count
    lesser = (length - 1 - abs(int(differences.sum()))) // 2
    return float(np.clip(2 * np.fft.irfft(spectrum, length)[: lesser + 1].sum(), _LEAST_P, 1))
