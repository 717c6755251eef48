"""Interpolated modified Kneser-Ney estimation (Chen and Goodman, 1998), by array operations."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from senone.corpus.text import Vocabulary
from senone.lm.ngram_model import NgramModel
from senone.lm.ngrams import MAX_ORDER, NEVER, Level, Ngrams
from senone.lm.protocol import BEGIN, END, MARKERS, find_marker
from senone.lm.text import number_words
from senone.runtime.arrays import Floats, Ints, expand_ranges, offsets_of
from senone.runtime.errors import SenoneError

# What is taken from counts of 0, 1, 2 and more where a text is too small or too odd to tell.
_FALLBACK_DISCOUNTS = np.array([0.0, 0.5, 1.0, 1.5])
_LEAST_DISCOUNT = 0.1


def estimate(
    sentences: Iterable[Sequence[str]], order: int = 3, vocabulary: Iterable[str] = ()
) -> NgramModel:
    """A model of `sentences`, each a sequence of words.

    Spellings with one key are one word, under the commonest of them. Words that only
    `vocabulary` has get, like <unk>, an even share of what the unigrams' discounts set aside.
    """
    spellings, tokens, lengths = number_words(sentences)
    known = Vocabulary([*spellings, *sorted(vocabulary)])
    if len(known.keys) != len(known.words):
        raise ValueError("a word holds a line break")
    chosen = {marker: marker for marker in MARKERS}
    counts = np.bincount(tokens, minlength=len(known.words))
    for index in np.argsort(-counts, kind="stable").tolist():
        chosen.setdefault(known.keys[index], known.words[index])
    words = (*MARKERS, *sorted(list(chosen.values())[len(MARKERS) :]))
    symbol_of = {word: symbol for symbol, word in enumerate(words)}
    symbols = np.array([symbol_of[chosen[key]] for key in known.keys], np.int32)
    return estimate_from_symbols(words, symbols[tokens], lengths, order)


def estimate_from_symbols(
    words: Sequence[str], symbols: Ints, lengths: Ints, order: int = 3, *, discount_scale: float = 1
) -> NgramModel:
    """A model of sentences of `lengths` symbols each, which lie end to end in `symbols`.

    Symbols index `words`, which has <s> and </s>; the sentences hold neither. The model's order
    is lower than `order` if no sentence is that long. A `discount_scale` above 1 smooths more.
    """
    begin, end = find_marker(words, BEGIN), find_marker(words, END)
    if not 1 <= order <= MAX_ORDER:
        raise SenoneError(f"the order of an n-gram model is from 1 to {MAX_ORDER}, not {order}")
    if not len(lengths):
        raise SenoneError("there are no words to estimate a language model from")
    if begin is None or end is None or np.isin(symbols, [begin, end]).any():
        raise ValueError(f"{BEGIN} and {END} must be among the words, and in no sentence")
    if ((symbols < 0) | (symbols >= len(words))).any() or np.sum(lengths) != len(symbols):
        raise ValueError("the symbols do not fit the words or the lengths")
    starts = offsets_of(np.add(lengths, 2))
    stream = np.full(starts[-1], end, np.int64)
    stream[starts[:-1]] = begin
    stream[expand_ranges(starts[:-1] + 1, starts[1:] - 1)[1]] = symbols
    tables = list(_count(stream, len(words), begin, order))
    levels = _smooth(tables, begin, discount_scale)
    return NgramModel(tuple(words), Ngrams.from_levels(levels))


class _Counts(NamedTuple):
    """The distinct n-grams of one order."""

    keys: Ints
    """As in a `Level`."""
    counts: Ints
    suffixes: Ints
    """The index, in the order below, of the n-gram without its first symbol."""


def _count(stream: Ints, size: int, begin: int, order: int) -> Iterator[_Counts]:
    """Number the n-grams of each order in turn, as an (n-1)-gram's number and one more symbol."""
    yield _Counts(np.arange(size), np.bincount(stream, minlength=size), np.zeros(size, np.int64))
    following = np.append(stream[1:], begin)
    # The n-gram numbered `numbers[i]` ends at `stream[ends[i]]`.
    ends, numbers = np.arange(len(stream)), stream
    for _ in range(order - 1):
        symbols = following[ends]
        growing = np.flatnonzero(symbols != begin)
        if not len(growing):
            return
        keys, longer, counts = np.unique(
            numbers[growing] * size + symbols[growing], return_inverse=True, return_counts=True
        )
        suffixes = np.empty(len(keys), np.int64)
        suffixes[longer] = numbers[growing + 1]
        yield _Counts(keys, counts, suffixes)
        ends, numbers = ends[growing] + 1, longer


def _smooth(tables: Sequence[_Counts], begin: int, discount_scale: float) -> list[Level]:
    size = len(tables[0].keys)
    lower = np.array([1 / (size - 1)])  # below the unigrams, all symbols but <s> are alike
    log_probs, backoffs = [], []
    for order, (keys, counts, suffixes) in enumerate(tables, 1):
        if order < len(tables):
            # Count the symbols seen before an n-gram. One that starts with <s> keeps its count.
            preceding = np.bincount(tables[order].suffixes, minlength=len(keys))
            counts = np.where(preceding > 0, preceding, counts)
        if order == 1:
            counts = np.where(keys == begin, 0, counts)
        discounts = np.minimum(discount_scale * _discounts(counts), np.arange(4))
        taken = discounts[np.minimum(counts, 3)]
        histories = keys // size
        totals = np.bincount(histories, counts, len(lower))
        reserved = np.bincount(histories, taken, len(lower))
        lower = (counts - taken + reserved[histories] * lower[suffixes]) / totals[histories]
        log_probs.append(np.log(lower, dtype=np.float32))
        shares = np.divide(reserved, totals, out=np.ones_like(totals), where=totals > 0)
        backoffs.append(np.log(shares, dtype=np.float32))
    log_probs[0][begin] = NEVER
    backoffs = [*backoffs[1:], np.zeros_like(log_probs[-1])]
    return list(zip((table.keys for table in tables), log_probs, backoffs, strict=True))


def _discounts(counts: Ints) -> Floats:
    """What to take from counts of 0, 1, 2 and more: equation 26 of Chen and Goodman."""
    having = np.bincount(np.minimum(counts, 5), minlength=6)[1:5]
    if not having.all():
        return _FALLBACK_DISCOUNTS
    k = np.arange(1, 4)
    discounts = k - (k + 1) * having[0] / (having[0] + 2 * having[1]) * having[1:] / having[:-1]
    return np.append(0.0, discounts) if discounts.min() >= _LEAST_DISCOUNT else _FALLBACK_DISCOUNTS
