"""Entropy pruning of back-off n-grams (Stolcke, 1998)."""

from dataclasses import replace

import numpy as np

from senone.lm.estimation.backoff import find_suffixes, renormalised, selected, with_suffixes
from senone.lm.ngram_model import NgramModel
from senone.lm.ngrams import Ngrams
from senone.lm.protocol import BEGIN, find_marker
from senone.runtime.arrays import Floats, Ints
from senone.runtime.progress import log
from senone.runtime.settings import check_range

_LEAST_MASS = 1e-10
_MOST_MASS = 1.05


def prune(model: NgramModel, threshold: float = 0.0, *, size: int | None = None) -> NgramModel:
    """Prune n-grams by relative entropy.

    With `size`, at most that many n-grams stay, of which the unigrams always do. So do the
    history and the suffix of any that stays, which decoders and other toolkits count on.

    Parameters
    ----------
    threshold
        An n-gram goes if it lowers the model's perplexity by less than this fraction.

    Examples
    --------
    >>> from senone.lm import estimate
    >>> lm = estimate([["a", "b"], ["b", "b"]], order=2)
    >>> print(prune(lm, size=7))
    5 1-grams, 2 2-grams
    """
    check_range("the pruning threshold", threshold, 0, 1)
    check_range("the number of n-grams, which includes the unigrams,", size, len(model.words), 1e12)
    ngrams = with_suffixes(model.ngrams)
    if ngrams is not model.ngrams:
        filled = NgramModel(model.words, ngrams).exact_automaton.log_probs
        ngrams = replace(ngrams, log_probs=filled)
    suffixes = find_suffixes(ngrams)
    ngrams = _within_one(ngrams, suffixes)
    worth = np.expm1(_entropy_rises(ngrams, suffixes, find_marker(model.words, BEGIN), model.end))
    for span in ngrams.spans()[:0:-1]:
        np.maximum.at(worth, ngrams.histories[span], worth[span].copy())
        np.maximum.at(worth, suffixes[span], worth[span].copy())
    keep = worth >= threshold
    if size is not None and size < keep.sum():
        # Among equals the shorter come first, so none stays without its parts.
        keep[np.argsort(-worth, kind="stable")[size:]] = False
    return NgramModel(model.words, renormalised(selected(ngrams, keep)))


def _within_one(ngrams: Ngrams, suffixes: Ints) -> Ngrams:
    """Scale down distributions that sum to over one, or nothing would be left for backing off."""
    longer, probs = slice(ngrams.counts[0], None), np.exp(ngrams.log_probs, dtype=np.float64)
    histories = ngrams.histories[longer]
    rest = 1 - np.bincount(histories, probs[suffixes[longer]])[histories]
    listed = np.bincount(histories, probs[longer])[histories]
    sums = listed + np.exp(ngrams.backoffs[histories]) * rest
    if (sums < _MOST_MASS).all():
        return ngrams
    log.warning("Some of the model's distributions sum to over one; they are scaled down")
    log_probs = ngrams.log_probs.copy()
    log_probs[longer] -= np.log(np.maximum(sums, 1))
    return replace(ngrams, log_probs=log_probs)


def _entropy_rises(ngrams: Ngrams, suffixes: Ints, begin: int | None, end: int) -> Floats:
    """The relative entropy between the model and itself without each one n-gram, in nats."""
    log_probs = ngrams.log_probs.astype(np.float64)
    probs, rises = np.exp(log_probs), np.full(len(log_probs), np.inf)
    joint = probs.copy()  # of each whole n-gram, by the chain rule
    if begin is not None:
        joint[begin] = probs[end]
    for span in ngrams.spans()[1:]:
        histories, explicit, lower = ngrams.histories[span], probs[span], probs[suffixes[span]]
        joint[span] *= joint[histories]
        left = np.maximum(1 - np.bincount(histories, explicit)[histories], _LEAST_MASS)
        rest = np.maximum(1 - np.bincount(histories, lower)[histories], _LEAST_MASS)
        new_weight = np.log((left + explicit) / (rest + lower))
        ngram_loss = explicit * (log_probs[span] - log_probs[suffixes[span]] - new_weight)
        others_loss = left * (np.log(left / rest) - new_weight)
        rises[span] = np.maximum(joint[histories] * (ngram_loss + others_loss), 0)
    return rises
