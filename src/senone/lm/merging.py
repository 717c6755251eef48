"""A mixture of n-gram models as one back-off model, which fits in an ARPA file."""

from itertools import zip_longest

import numpy as np

from senone.lm.estimation.backoff import renormalised, with_suffixes
from senone.lm.mixture import Mixture
from senone.lm.ngram_model import NgramModel
from senone.lm.ngrams import NEVER, Ngrams
from senone.lm.protocol import NO_SYMBOL
from senone.runtime.arrays import Ints


def merge(mixture: Mixture) -> NgramModel:
    """Every n-gram of any of the models, with the probability that the mixture gives it.

    Other words back off in the merged model, which comes close to the mixture but is not equal.
    """
    models = [model for model in mixture.models if isinstance(model, NgramModel)]
    if len(models) < len(mixture.models):
        raise TypeError("only n-gram models can be merged")
    ngrams = with_suffixes(_union([model.ngrams for model in models], mixture.own_symbols))
    probs = np.zeros(len(ngrams.symbols))
    for model, weight, own in zip(models, mixture.weights, mixture.own_symbols, strict=True):
        stand_in = NO_SYMBOL if model.unknown is None else model.unknown
        # The state after each n-gram. The last entry, at the index -1, is the empty history.
        states = np.zeros(len(probs) + 1, np.int32)
        for span in ngrams.spans():
            symbols = own[ngrams.symbols[span]]
            known = symbols != NO_SYMBOL
            log_probs, states[span] = model.score(
                states[ngrams.histories[span]], np.where(known, symbols, stand_in)
            )
            probs[span] += weight * known * np.exp(log_probs, dtype=np.float64)
    ngrams.log_probs[:] = np.log(np.maximum(probs, np.exp(NEVER)))
    return NgramModel(mixture.words, renormalised(ngrams))


def _union(parts: list[Ngrams], own_symbols: Ints) -> Ngrams:
    """The n-grams that any part has, over the joint vocabulary, with no weights yet."""
    size = own_symbols.shape[1]
    # For each part, the index of each of its n-grams among those of that order in the union.
    places = [np.empty(len(part.symbols), np.int64) for part in parts]
    for place, own in zip(places, own_symbols, strict=True):
        place[own[own != NO_SYMBOL]] = np.flatnonzero(own != NO_SYMBOL)
    levels = [np.arange(size)]
    for spans in zip_longest(*(part.spans()[1:] for part in parts), fillvalue=slice(0)):
        keys = [
            place[part.histories[span]] * size + place[part.symbols[span]]
            for part, place, span in zip(parts, places, spans, strict=True)
        ]
        joined = np.sort(np.concatenate(keys))
        levels.append(joined[np.diff(joined, prepend=-1) > 0])
        for place, span, own_keys in zip(places, spans, keys, strict=True):
            place[span] = np.searchsorted(levels[-1], own_keys)
    return Ngrams.from_levels([(keys, np.zeros(len(keys)), np.zeros(len(keys))) for keys in levels])
