"""Unigram approximations, for a first decoding pass with a model that has no automaton."""

from collections.abc import Sequence

import numpy as np

from senone.lm.ngram_model import NgramModel
from senone.lm.ngrams import Ngrams
from senone.lm.protocol import END, LanguageModel, checked_score, fresh
from senone.runtime.arrays import Floats
from senone.runtime.errors import SenoneError

_PAIRS = 500_000  # of a state and a symbol, that drawing a unigram may ask about
_FEWEST_STATES, _MOST_STATES = 30, 1000
_LONGEST_SENTENCE = 15
_EVEN_SHARE = 0.1  # for the words that no sampled history happens to predict


def unigram(words: Sequence[str], end: int, probabilities: Floats) -> NgramModel:
    """A unigram model of `probabilities`, in which symbol `end` ends a sentence."""
    level = (np.arange(len(words)), np.log(probabilities), np.zeros(len(words)))
    return NgramModel((*words[:end], END, *words[end + 1 :]), Ngrams.from_levels([level]))


def sampled_unigram(lm: LanguageModel) -> NgramModel:
    """Approximate `lm` by a unigram: the mean of its distributions along sampled sentences."""
    random, size = np.random.default_rng(0), len(lm.words)
    symbols, total = np.arange(size, dtype=np.int32), np.zeros(size)
    length = 0
    for _ in range(np.clip(_PAIRS // size, _FEWEST_STATES, _MOST_STATES)):
        if not length:
            model = fresh(lm)
            state = model.start
        log_probs, after = checked_score(model, np.full(size, state, np.int32), symbols)
        if (top := log_probs.max()) == -np.inf:
            length = 0
            continue
        chances = np.exp(log_probs - top)
        chances /= chances.sum()
        total += chances
        symbol = random.choice(size, p=chances)
        state, length = after[symbol], 0 if symbol == lm.end else (length + 1) % _LONGEST_SENTENCE
    if not total.any():
        raise SenoneError("the language model lets no word start a sentence")
    return unigram(lm.words, lm.end, (1 - _EVEN_SHARE) * total / total.sum() + _EVEN_SHARE / size)
