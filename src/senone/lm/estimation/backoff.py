"""Removing and adding n-grams, and the back-off weights that make the rest sum to one."""

from dataclasses import replace

import numpy as np

from senone.lm.ngrams import NEVER, Ngrams
from senone.runtime.arrays import Bools, Ints, offsets_of

_LEAST_MASS = 1e-10


def find_suffixes(ngrams: Ngrams) -> Ints:
    """The index of each n-gram without its first symbol; -1 for a unigram, or if it is absent."""
    keys = _keys(ngrams, ngrams.histories, ngrams.symbols)
    suffixes = np.full(len(keys), -1)
    for order, span in enumerate(ngrams.spans()[1:], 2):
        shorter = suffixes[ngrams.histories[span]]
        wanted = _keys(ngrams, shorter, ngrams.symbols[span])
        at = np.searchsorted(keys, wanted)
        suffixes[span] = np.where((keys[at] == wanted) & ((shorter >= 0) | (order == 2)), at, -1)
    return suffixes


def with_suffixes(ngrams: Ngrams) -> Ngrams:
    """`ngrams` and any suffixes that it lacks. Their probability is NaN, which means: back off."""
    while True:
        suffixes = find_suffixes(ngrams)
        shorter = suffixes[ngrams.histories]
        lacking = (suffixes < 0) & (ngrams.histories >= 0) & (shorter >= 0)
        if not lacking.any():
            return ngrams
        added = np.unique(_keys(ngrams, shorter[lacking], ngrams.symbols[lacking]))
        at = np.searchsorted(_keys(ngrams, ngrams.histories, ngrams.symbols), added)
        histories, symbols = np.divmod(added - ngrams.counts[0], ngrams.counts[0])
        orders_below = np.searchsorted(offsets_of(ngrams.counts), histories, side="right")
        histories = np.insert(ngrams.histories, at, histories)
        ngrams = Ngrams(
            tuple(
                (np.bincount(orders_below, minlength=len(ngrams.counts)) + ngrams.counts).tolist()
            ),
            (histories + np.searchsorted(at, histories, side="right")).astype(np.int32),
            np.insert(ngrams.symbols, at, symbols),
            np.insert(ngrams.log_probs, at, np.nan),
            np.insert(ngrams.backoffs, at, 0),
        )


def selected(ngrams: Ngrams, keep: Bools) -> Ngrams:
    """The n-grams to `keep`, which include all unigrams and the history of each other one."""
    renumbered = np.append(np.cumsum(keep) - 1, -1).astype(np.int32)
    counts = (int(keep[span].sum()) for span in ngrams.spans())
    fewer = Ngrams(
        tuple(count for count in counts if count),
        renumbered[ngrams.histories[keep]],
        ngrams.symbols[keep],
        ngrams.log_probs[keep],
        ngrams.backoffs[keep],
    )
    fewer.backoffs[fewer.successor_counts() == 0] = 0
    return fewer


def renormalised(ngrams: Ngrams) -> Ngrams:
    """Recompute the back-off weights, so that distributions sum to one. Needs every suffix."""
    suffixes, successors = find_suffixes(ngrams), ngrams.successor_counts()
    log_probs, backoffs = ngrams.log_probs.astype(np.float64), np.zeros(len(suffixes))
    unigrams, *longer = spans = ngrams.spans()
    possible = (log_probs[unigrams] > NEVER / 2).sum()
    # The true sum of each distribution, since rounding errors would grow in a small remainder.
    # The last entry, at the index -1, is that of the empty history.
    sums = np.full(len(suffixes) + 1, np.exp(log_probs[unigrams]).sum())
    for below, span in zip(spans, longer, strict=False):
        owners, size = ngrams.histories[span] - below.start, below.stop - below.start
        listed = np.bincount(owners, np.exp(log_probs[span]), size)
        rest = sums[suffixes[below]] - np.bincount(owners, np.exp(log_probs[suffixes[span]]), size)
        # Where every word is listed, nothing can take what is left over, so they share it.
        full = (successors[below] >= possible) & (rest < 1e-5)
        log_probs[span] -= np.log(np.where(full, listed, 1))[owners]
        weights = np.maximum(1 - listed, _LEAST_MASS) / np.maximum(rest, _LEAST_MASS)
        weights[full | (successors[below] == 0)] = 1
        backoffs[below] = np.log(weights)
        log_probs[span] = log_probs[span].astype(np.float32)
        listed = np.bincount(owners, np.exp(log_probs[span]), size)
        sums[below] = listed + np.exp(backoffs[below].astype(np.float32), dtype=np.float64) * rest
    return replace(
        ngrams, log_probs=log_probs.astype(np.float32), backoffs=backoffs.astype(np.float32)
    )


def _keys(ngrams: Ngrams, histories: Ints, symbols: Ints) -> Ints:
    """Numbers that sort as the n-grams do."""
    return (histories.astype(np.int64) + 1) * ngrams.counts[0] + symbols
