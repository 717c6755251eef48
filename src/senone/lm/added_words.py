"""Adding OOV words to a language model, with the probability that it gives unseen words."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from senone.lm.ngram_model import NgramModel, first_pass_of
from senone.lm.ngrams import NEVER, Ngrams
from senone.lm.protocol import (
    NO_SYMBOL,
    LanguageModel,
    can_focus,
    checked_score,
    focused,
    fresh,
    match_words,
)
from senone.lm.subword_marks import has_subwords
from senone.runtime.arrays import Floats, Ints

_MOST_MASS = 0.1  # of all added words together
_LIKELIEST = 1e-4  # for one of them, unless all the model's words are likelier


def with_words(lm: LanguageModel, words: Sequence[str]) -> LanguageModel:
    """`lm`, with a unigram for each of `words` that it lacks. Its other scores do not change."""
    if not words:
        return lm
    words = list(dict.fromkeys(words))
    new = [word for word, symbol in zip(words, match_words(lm, words), strict=True) if symbol < 0]
    # A model of subwords can spell any word already, and must not turn into one of whole words.
    if not new or has_subwords(lm.words) != has_subwords([*lm.words, *new]):
        return lm
    log_prob = _unseen_log_prob(first_pass_of(lm) or lm, len(new))
    if isinstance(lm, NgramModel):
        return _with_unigrams(lm, new, log_prob)
    first_pass = first_pass_of(lm)
    first_pass = first_pass and _with_unigrams(first_pass, new, log_prob)
    return WithAddedWords(lm, (*lm.words, *new), log_prob, first_pass)


def _unseen_log_prob(lm: LanguageModel, count: int) -> float:
    """An equal share of <unk>'s probability, and no less than that of the rarest word."""
    if isinstance(lm, NgramModel):
        log_probs = lm.ngrams.log_probs[: len(lm.words)]
    else:
        model, symbols = fresh(lm), np.arange(len(lm.words), dtype=np.int32)
        log_probs = checked_score(model, np.full_like(symbols, model.start), symbols)[0]
    rarest = float(log_probs[log_probs > NEVER / 2].min(initial=0))
    share = -math.inf if lm.unknown is None else float(log_probs[lm.unknown]) - math.log(count)
    return min(max(rarest, min(share, math.log(_LIKELIEST))), math.log(_MOST_MASS / count))


def _with_unigrams(lm: NgramModel, words: Sequence[str], log_prob: float) -> NgramModel:
    old, size, count = lm.ngrams, len(lm.words), len(words)
    histories = np.where(old.histories < size, old.histories, old.histories + count)
    places = np.full(count, size)
    ngrams = Ngrams(
        (size + count, *old.counts[1:]),
        np.insert(histories, places, -1),
        np.insert(old.symbols, places, np.arange(size, size + count)),
        np.insert(old.log_probs, places, log_prob),
        np.insert(old.backoffs, places, 0),
    )
    return NgramModel((*lm.words, *words), ngrams)


@dataclass(frozen=True, eq=False, repr=False)
class WithAddedWords:
    """Any other `LanguageModel`. An added word has one probability, and leaves <unk>'s state."""

    base: LanguageModel
    words: Sequence[str]
    log_prob: float
    first_pass: NgramModel | None

    @property
    def start(self) -> int:
        return self.base.start

    @property
    def end(self) -> int:
        return self.base.end

    @property
    def unknown(self) -> int | None:
        return self.base.unknown

    @property
    def focuses(self) -> bool:
        return can_focus(self.base)

    def score(self, states: Ints, symbols: Ints) -> tuple[Floats, Ints]:
        is_added = symbols >= len(self.base.words)
        stand_in = np.int32(NO_SYMBOL if self.unknown is None else self.unknown)
        log_probs, after = checked_score(self.base, states, np.where(is_added, stand_in, symbols))
        return np.where(is_added, self.log_prob, log_probs), after

    def fresh(self) -> LanguageModel:
        return replace(self, base=fresh(self.base))

    def focused(self, sentences: Sequence[Sequence[str]]) -> LanguageModel:
        return replace(self, base=focused(self.base, sentences))
