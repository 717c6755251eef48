"""Word confidences: the probability of being right, from the posterior and the acoustic fit.

A posterior compares a word only with the others that the search kept, so it stays high in noise
and for OOV words. The misfit does not: it is how far the word's acoustic score lies below that of
the best senone of each frame (the on-line garbage model of Bourlard, D'hoore and Boite, 1994).
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from senone.labels.intervals import Interval
from senone.runtime.arrays import Floats, Seconds
from senone.search.lattice.calibration import logistic
from senone.search.lattice.joining import whole_words
from senone.search.lattice.lattice import Lattice
from senone.search.lattice.paths import Hypothesis, arc_posteriors, prune
from senone.search.lattice.risk import minimum_risk

_SLOPE, _OFFSET, _MARGIN = 0.6, -0.65, 1e-3
_JOINING_BEAM = 6.0  # nats; pieces further behind spell a great many words of no weight
_SHORTEST: Seconds = 0.02
_NEARBY: Seconds = 3.0
_MEAN_DURATIONS = 0.2, 0.65  # seconds; beyond them, only `tune` can tell how a language fares
_MISFIT_FLOOR = 5.0  # nats a second, added before a logarithm


def confident_words(lattice: Lattice) -> Hypothesis:
    """MBR decoding: the whole words of minimum Bayes risk, with calibrated confidences."""
    return calibrated(minimum_risk(lattice := likely_words(lattice)), lattice)


def likely_words(lattice: Lattice) -> Lattice:
    """`whole_words`, without those that only unlikely pieces spell."""
    if lattice.inside_words.any() and lattice.weights.lm:
        lattice = prune(lattice, _JOINING_BEAM * lattice.weights.lm)
    return whole_words(lattice)


def calibrated(hypothesis: Hypothesis, lattice: Lattice | None = None) -> Hypothesis:
    """With each word's posterior turned into the probability that it is right.

    Given the `lattice` of one of senone's recognisers, the acoustic fit counts too. Otherwise the
    log odds are only shrunk, by a line that was fitted on clean read English.
    """
    if not (words := hypothesis.words):
        return hypothesis
    if lattice and lattice.calibration:
        scores = logistic(word_evidence(lattice, words), lattice.calibration.coefficients)
    else:
        odds = log_odds(np.array([word.score for word in words]))
        scores = logistic(np.column_stack([np.ones_like(odds), odds]), [_OFFSET, _SLOPE])
    pairs = zip(words, scores.clip(_MARGIN, 1 - _MARGIN).tolist(), strict=True)
    return replace(hypothesis, words=tuple(replace(word, score=score) for word, score in pairs))


def word_evidence(lattice: Lattice, words: Sequence[Interval]) -> Floats:
    """(words, 7), for words in order whose scores are their posteriors.

    The columns are 1; the posterior's log odds; the posterior; those odds times log(1 + misfit);
    the misfit; the log of the misfit a second; and the log of the mean duration of nearby words,
    which is long where noise hides the short ones, and in languages whose words are often OOV.
    """
    starts, ends, posteriors = np.array([(w.start, w.end, w.score) for w in words]).T
    misfits, durations = misfit_between(lattice)(starts, ends), np.maximum(ends - starts, _SHORTEST)
    middles, elapsed = (starts + ends) / 2, np.append(0, durations.cumsum())
    firsts, stops = middles.searchsorted([middles - _NEARBY, middles + _NEARBY])
    mean_durations = ((elapsed[stops] - elapsed[firsts]) / (stops - firsts)).clip(*_MEAN_DURATIONS)
    odds, rates = log_odds(posteriors), np.log(_MISFIT_FLOOR + misfits / durations)
    columns = odds, posteriors, odds * np.log1p(misfits), misfits, rates, np.log(mean_durations)
    return np.column_stack([np.ones_like(odds), *columns])


def misfit_between(lattice: Lattice) -> Callable[[Floats, Floats], Floats]:
    """A function from start and end times to the expected misfit between them, in nats.

    Each arc's misfit is spread evenly over its time, and weighed by its posterior.
    """
    assert lattice.calibration
    times, places = np.unique(lattice.times.round(6), return_inverse=True)
    firsts, stops = places[lattice.sources], places[lattice.targets]
    misfits = lattice.free[lattice.targets] - lattice.free[lattice.sources] - lattice.acoustic
    misfits *= arc_posteriors(lattice) / (lattice.calibration.lm_weight or 1)
    rates = misfits / np.where(stops > firsts, times[stops] - times[firsts], np.inf)
    changes = np.bincount(firsts, rates, len(times)) - np.bincount(stops, rates, len(times))
    totals = np.append(0, (changes.cumsum()[:-1] * np.diff(times)).cumsum())
    return lambda starts, ends: np.diff(np.interp([starts, ends], times, totals), axis=0)[0].clip(0)


def log_odds(probabilities: Floats) -> Floats:
    """Finite even for 0 and 1."""
    clipped = probabilities.clip(_MARGIN, 1 - _MARGIN)
    return np.log(clipped / (1 - clipped))
