"""The log probability of each word of a text, and the perplexities made of those."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from senone.lm.protocol import (
    NO_SYMBOL,
    LanguageModel,
    can_focus,
    checked_score,
    focused,
    fresh,
    match_words,
)
from senone.lm.text import number_documents
from senone.runtime.arrays import Bools, Float, Floats, Ints, offsets_of
from senone.runtime.errors import SenoneError
from senone.runtime.parallel import split_evenly

_BATCH = 100_000  # words whose states a model may have to keep at one time


@dataclass(frozen=True)
class Perplexity:
    """Perplexity and OOV count. Each word and each end of a sentence counts, as in KenLM."""

    sentences: int
    words: int
    unknown_words: int
    perplexity: float | None
    """With OOV words scored as <unk>. None if there are some and the model has no <unk>."""
    perplexity_without_unknown: float


class TextScores(NamedTuple):
    """The log probability of each word and </s> of a text, and whether it is in the vocabulary."""

    log_probs: Floats
    known: Bools
    sentences: int


def from_log_prob(mean: Float) -> float:
    """The perplexity for a mean log probability. It is infinite where that is far too small."""
    with np.errstate(over="ignore"):
        return float(np.exp(-mean))


def score_text(
    model: LanguageModel, sentences: Iterable[Sequence[str]], *, focus: bool = True
) -> TextScores:
    """Score each word and each end of a sentence. OOV words are scored as <unk>."""
    spellings, tokens, lengths, documents = number_documents(sentences)
    if not len(lengths):
        raise SenoneError("there are no words to measure a perplexity on")
    unknown = NO_SYMBOL if model.unknown is None else model.unknown
    matched = match_words(model, spellings)
    matched[matched == NO_SYMBOL] = unknown
    symbols = np.insert(matched[tokens], np.cumsum(lengths), model.end)
    starts, log_probs = offsets_of(lengths + 1), np.empty(len(symbols))
    focus = focus and can_focus(model)
    history: list[list[str]] = []
    for batch in split_evenly(lengths, 1 if focus else _BATCH):
        first, span = batch.start, slice(starts[batch.start], starts[batch.stop])
        if documents[first] != documents[first - 1]:
            history = []
        scorer = fresh(focused(model, history) if focus else model)
        log_probs[span] = _score_sentences(scorer, symbols[span], lengths[batch] + 1)
        if focus:
            history.append([spellings[t] for t in tokens[span.start - first :][: lengths[first]]])
    return TextScores(log_probs, symbols != unknown, len(lengths))


def _score_sentences(model: LanguageModel, symbols: Ints, lengths: Ints) -> Floats:
    """The log probability of each symbol. All sentences advance together, as one batch."""
    longest_first = np.argsort(-lengths)
    starts = offsets_of(lengths)[longest_first]
    states: Ints = np.full(len(lengths), model.start, np.int32)
    log_probs = np.empty(len(symbols))
    unfinished = len(lengths) - np.cumsum(np.bincount(lengths))[:-1]
    for position, count in enumerate(unfinished.tolist()):
        at = starts[:count] + position
        log_probs[at], states = checked_score(model, states[:count], symbols[at])
    return log_probs
