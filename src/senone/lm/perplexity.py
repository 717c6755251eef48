"""How well a language model predicts a text."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from senone.lm.protocol import NO_SYMBOL, LanguageModel, fresh, match_words
from senone.lm.text import number_words
from senone.runtime.arrays import Floats, Ints, offsets_of
from senone.runtime.errors import SenoneError


@dataclass(frozen=True)
class Perplexity:
    """Perplexities count each word and each end of a sentence, as KenLM's do."""

    sentences: int
    words: int
    unknown_words: int
    perplexity: float | None
    """With unknown words scored as <unk>. None if there are some and the model has no <unk>."""
    perplexity_without_unknown: float


def perplexity(model: LanguageModel, sentences: Iterable[Sequence[str]]) -> Perplexity:
    """The perplexity of `model` on `sentences`, each a sequence of words."""
    spellings, tokens, lengths = number_words(sentences)
    if not len(lengths):
        raise SenoneError("there are no words to measure a perplexity on")
    unknown = NO_SYMBOL if model.unknown is None else model.unknown
    matched = match_words(model, spellings)
    matched[matched == NO_SYMBOL] = unknown
    symbols = np.insert(matched[tokens], np.cumsum(lengths), model.end)
    log_probs = _score_sentences(fresh(model), symbols, lengths + 1)
    known = symbols != unknown
    return Perplexity(
        sentences=len(lengths),
        words=len(tokens),
        unknown_words=int((~known).sum()),
        perplexity=None if (symbols == NO_SYMBOL).any() else float(np.exp(-log_probs.mean())),
        perplexity_without_unknown=float(np.exp(-log_probs[known].mean())),
    )


def _score_sentences(model: LanguageModel, symbols: Ints, lengths: Ints) -> Floats:
    """The log probability of each symbol. All sentences advance together, as one batch."""
    longest_first = np.argsort(-lengths)
    starts = offsets_of(lengths)[longest_first]
    states: Ints = np.full(len(lengths), model.start, np.int32)
    log_probs = np.empty(len(symbols))
    unfinished = len(lengths) - np.cumsum(np.bincount(lengths))[:-1]
    for position, count in enumerate(unfinished.tolist()):
        at = starts[:count] + position
        log_probs[at], states = model.score(states[:count], symbols[at])
    return log_probs
