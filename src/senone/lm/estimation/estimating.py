"""Estimating back-off n-gram models from text."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import get_args

import numpy as np

from senone.lm.estimation.counting import count_ngrams
from senone.lm.estimation.pruning import prune
from senone.lm.estimation.smoothing import Smoothing, smooth
from senone.lm.ngram_model import NgramModel
from senone.lm.ngrams import MAX_ORDER
from senone.lm.protocol import BEGIN, END, find_marker
from senone.lm.text import Text
from senone.runtime.arrays import Ints
from senone.runtime.errors import SenoneError
from senone.runtime.settings import check_choice, check_range, saved_as


@saved_as("ngram_settings")
@dataclass(frozen=True)
class NgramSettings:
    """The order, smoothing, count cut-offs and pruning of an n-gram model."""

    order: int = 3
    """3 for a trigram. It is lowered to the length of the longest sentence."""
    smoothing: Smoothing = "kneser-ney"
    """Interpolated modified Kneser-Ney, Witten-Bell, or Katz's back-off with Good-Turing discounts.
    """
    min_counts: tuple[int, ...] = ()
    """How often a bigram, a trigram and so on must occur. The last also serves higher orders."""
    prune: float = 0.0
    """The threshold of entropy pruning, such as 1e-7."""

    def __post_init__(self) -> None:
        if not 1 <= self.order <= MAX_ORDER:
            raise SenoneError(
                f"the order of an n-gram model is from 1 to {MAX_ORDER}, not {self.order}"
            )
        check_choice("smoothing", self.smoothing, get_args(Smoothing))
        check_range("the pruning threshold", self.prune, 0, 1)
        if sorted([1, *self.min_counts]) != [1, *self.min_counts]:
            raise SenoneError(
                f"least counts are 1 or more, and do not fall with the order: not {self.min_counts}"
            )
        if len(self.min_counts) >= self.order:
            raise SenoneError(
                f"least counts start at the bigrams, so order {self.order} takes at most "
                f"{self.order - 1}, not {len(self.min_counts)}"
            )

    def estimate(self, text: Text, *, discount_scale: float = 1) -> NgramModel:
        """A model of `text`, whose order is lower than asked if no sentence is that long."""
        if not len(text.lengths):
            raise SenoneError("there are no words to estimate a language model from")
        tables = list(count_ngrams(text.stream(), len(text.words), text.begin, self.order))
        ngrams = smooth(tables, text.begin, self.smoothing, self.min_counts, discount_scale)
        model = NgramModel(text.words, ngrams)
        return prune(model, self.prune) if self.prune else model


def estimate(
    sentences: Iterable[Sequence[str]],
    order: int | NgramSettings = 3,
    vocabulary: Iterable[str] = (),
) -> NgramModel:
    """Estimate a back-off n-gram model from text.

    Spellings with one key are one word, under the commonest of them. Words that only
    `vocabulary` has get, like <unk>, an even share of what the unigrams' discounts set aside.

    Parameters
    ----------
    sentences
        Each is a sequence of words.
    order
        A number gives modified Kneser-Ney smoothing; `NgramSettings` choose more.

    Examples
    --------
    >>> print(estimate([["a", "b"], ["b", "b"]], order=2))
    5 1-grams, 5 2-grams
    """
    settings = order if isinstance(order, NgramSettings) else NgramSettings(order)
    return settings.estimate(Text.of(sentences, vocabulary))


def estimate_from_symbols(
    words: Sequence[str], symbols: Ints, lengths: Ints, order: int = 3, *, discount_scale: float = 1
) -> NgramModel:
    """A Kneser-Ney model of sentences of `lengths` symbols, which lie end to end in `symbols`.

    Symbols index `words`, which has <s> and </s>; the sentences hold neither. A `discount_scale`
    above 1 smooths more.
    """
    begin, end = find_marker(words, BEGIN), find_marker(words, END)
    if begin is None or end is None or np.isin(symbols, [begin, end]).any():
        raise ValueError(f"{BEGIN} and {END} must be among the words, and in no sentence")
    if ((symbols < 0) | (symbols >= len(words))).any() or np.sum(lengths) != len(symbols):
        raise ValueError("the symbols do not fit the words or the lengths")
    text = Text(tuple(words), symbols, np.asarray(lengths), np.zeros(len(lengths), np.int64))
    return NgramSettings(order).estimate(text, discount_scale=discount_scale)
