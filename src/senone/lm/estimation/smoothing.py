"""Kneser-Ney, Witten-Bell and Katz smoothing, as Chen and Goodman (1998) describe them."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from senone.lm.estimation.backoff import renormalised, selected
from senone.lm.estimation.counting import Counts
from senone.lm.ngrams import NEVER, Ngrams
from senone.runtime.arrays import Floats, Ints

Smoothing = Literal["kneser-ney", "witten-bell", "katz"]

# What is taken from counts of 0, 1, 2 and more where a text is too small or too odd to tell.
_FALLBACK_DISCOUNTS = np.array([0.0, 0.5, 1.0, 1.5])
_LEAST_DISCOUNT = 0.1
_KATZ_TRUSTS_ABOVE = 7


def smooth(
    tables: Sequence[Counts],
    begin: int,
    method: Smoothing,
    min_counts: Sequence[int] = (),
    discount_scale: float = 1,
) -> Ngrams:
    """Turn the counts of each order into probabilities and back-off weights.

    `min_counts` ascend, one for each order from 2 on; the last also serves higher orders. A rarer
    n-gram is left out, and its whole count goes to the order below.
    """
    size = len(tables[0].keys)
    least = [0, *min_counts] + [max(min_counts, default=0)] * len(tables)
    lower = np.array([1 / (size - 1)])  # below the unigrams, all symbols but <s> are alike
    log_probs, backoffs, frequent = [], [], []
    for order, (keys, counts, suffixes) in enumerate(tables, 1):
        frequent.append(counts >= least[order - 1])
        if method == "kneser-ney" and order < len(tables):
            # Count the symbols seen before an n-gram. One that starts with <s> keeps its count.
            preceding = np.bincount(tables[order].suffixes, minlength=len(keys))
            counts = np.where(preceding > 0, preceding, counts)
        if order == 1:
            counts = np.where(keys == begin, 0, counts)
        histories = keys // size
        kept, given = _divide(counts, method, discount_scale)
        if min_counts:
            kept, given = kept * frequent[-1], given + kept * ~frequent[-1]
        reserved = np.bincount(histories, given, len(lower))
        if method == "katz":
            reserved[reserved == 0] = 1  # as if one more word had followed, so that any word can
        totals = reserved + np.bincount(histories, kept, len(lower))
        if method != "katz" or order == 1:
            kept = kept + reserved[histories] * lower[suffixes]
        lower = kept / totals[histories]
        with np.errstate(divide="ignore"):
            log_probs.append(np.log(lower, dtype=np.float32))
        shares = np.divide(reserved, totals, out=np.ones_like(totals), where=totals > 0)
        backoffs.append(np.log(shares, dtype=np.float32))
    log_probs[0][begin] = NEVER
    backoffs = [*backoffs[1:], np.zeros_like(log_probs[-1])]
    levels = zip((table.keys for table in tables), log_probs, backoffs, strict=True)
    ngrams = Ngrams.from_levels(list(levels))
    if min_counts:
        ngrams = selected(ngrams, np.concatenate(frequent))
    return renormalised(ngrams) if method == "katz" else ngrams


def _divide(counts: Ints, method: Smoothing, discount_scale: float) -> tuple[Floats, Floats]:
    """Discount counts: the weight that each n-gram keeps, and what it gives to the order below."""
    if method == "witten-bell":
        return counts.astype(np.float64), (counts > 0).astype(np.float64)
    if method == "katz":
        discounts = _good_turing_discounts(counts)
    else:
        discounts = np.minimum(discount_scale * _kneser_ney_discounts(counts), np.arange(4))
    taken = discounts[np.minimum(counts, len(discounts) - 1)]
    return counts - taken, taken


def _kneser_ney_discounts(counts: Ints) -> Floats:
    """What to take from counts of 0, 1, 2 and more: equation 26 of Chen and Goodman."""
    having = np.bincount(np.minimum(counts, 5), minlength=6)[1:5]
    if not having.all():
        return _FALLBACK_DISCOUNTS
    k = np.arange(1, 4)
    discounts = k - (k + 1) * having[0] / (having[0] + 2 * having[1]) * having[1:] / having[:-1]
    return np.append(0.0, discounts) if discounts.min() >= _LEAST_DISCOUNT else _FALLBACK_DISCOUNTS


def _good_turing_discounts(counts: Ints) -> Floats:
    """What to take from counts of 0, 1, ... k and more, for the largest k that gives sound ones."""
    having = np.bincount(counts, minlength=_KATZ_TRUSTS_ABOVE + 2)
    for k in range(_KATZ_TRUSTS_ABOVE, 1, -1):
        r = np.arange(1, k + 1)
        if having[1 : k + 2].all() and (trusted := (k + 1) * having[k + 1] / having[1]) < 1:
            ratios = ((r + 1) * having[r + 1] / (r * having[r]) - trusted) / (1 - trusted)
            if ((ratios > 0) & (ratios < 1)).all():
                return np.r_[0.0, r * (1 - ratios), 0.0]
    return _FALLBACK_DISCOUNTS
