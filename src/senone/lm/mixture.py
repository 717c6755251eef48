"""Linear interpolation of any language models, with weights fitted on held-out text."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import zip_longest
from typing import Self

import numpy as np

from senone.corpus.text import Vocabulary
from senone.lm.estimation.backoff import renormalised, with_suffixes
from senone.lm.ngram_model import NgramModel, first_pass_of
from senone.lm.ngrams import NEVER, Ngrams
from senone.lm.protocol import NO_SYMBOL, LanguageModel, can_focus, focused, fresh
from senone.lm.states import StateTable
from senone.lm.subword_marks import has_subwords
from senone.lm.text_scores import score_text
from senone.lm.unigrams import sampled_unigram
from senone.runtime.arrays import Floats, Ints
from senone.runtime.errors import SenoneError


@dataclass(frozen=True, eq=False, repr=False)
class Mixture:
    """A linear interpolation of language models. Its state is one state of each.

    It has the words of them all. A model gives nothing to a word that it lacks, and goes on as it
    would after <unk>.
    """

    words: tuple[str, ...]
    models: tuple[LanguageModel, ...]
    weights: Floats
    symbol_maps: Ints
    """Each model's symbol for each of `words`, or `NO_SYMBOL`; shape (models, words)."""

    @classmethod
    def of(cls, models: Sequence[LanguageModel], weights: Sequence[float] | None = None) -> Self:
        """Interpolate language models of any kinds.

        Parameters
        ----------
        models
            Their vocabularies may differ.
        weights
            Scaled to sum to one; equal by default. `fitted` estimates them from text.

        Examples
        --------
        >>> from senone.lm import estimate
        >>> models = [estimate([[word]]) for word in ("yes", "no")]
        >>> Mixture.of(models, [3, 1]).weights.tolist()
        [0.75, 0.25]
        """
        shares = np.array([1.0] * len(models) if weights is None else weights, np.float64)
        if not models or shares.shape != (len(models),) or not (shares > 0).all():
            raise SenoneError("a mixture needs one weight above zero for each of its models")
        if not np.isfinite(shares.sum()):
            raise SenoneError("the weights of a mixture must be finite")
        words, symbol_maps = _joint_vocabulary(models)
        return cls(words, tuple(models), shares / shares.sum(), symbol_maps)

    def fitted(self, sentences: Iterable[Sequence[str]]) -> Self:
        """The mixture whose weights, by EM, best predict the in-vocabulary words of `sentences`."""
        sentences = list(sentences)
        if has_subwords(self.words):
            from senone.lm.pieces.scoring import cut_for

            sentences = cut_for(self, sentences)
        columns = []
        for model, symbol_map in zip(self.models, self.symbol_maps, strict=True):
            alone = replace(self, models=(model,), weights=np.ones(1), symbol_maps=symbol_map[None])
            columns.append(score_text(alone, sentences))
        known = np.all([column.known for column in columns], axis=0)
        probs = np.exp(np.column_stack([column.log_probs[known] for column in columns]))
        return replace(self, weights=fit_weights(probs))

    def __str__(self) -> str:
        parts = zip(self.weights, self.models, strict=True)
        return " + ".join(f"{weight:.2f} ({model})" for weight, model in parts)

    @property
    def start(self) -> int:
        return 0

    @cached_property
    def end(self) -> int:
        return self._joint(0, self.models[0].end)

    @cached_property
    def unknown(self) -> int | None:
        having = ((n, model.unknown) for n, model in enumerate(self.models))
        return next((self._joint(n, symbol) for n, symbol in having if symbol is not None), None)

    def _joint(self, model: int, symbol: int) -> int:
        return int(np.argmax(self.symbol_maps[model] == symbol))

    @cached_property
    def first_pass(self) -> NgramModel | None:
        """The n-grams inside, merged. A unigram stands in for a model with words that they lack."""
        inside = [first_pass_of(model) for model in self.models]
        has_word = self.symbol_maps != NO_SYMBOL
        covered = has_word[[ngrams is not None for ngrams in inside]].any(axis=0)
        if not covered.any():
            return None
        for n in np.flatnonzero((has_word & ~covered).any(axis=1)):
            inside[n] = sampled_unigram(self.models[n])
        models = [model for model in inside if model is not None]
        if len(models) == 1:
            return models[0]
        return merge(Mixture.of(models, self.weights[[m is not None for m in inside]].tolist()))

    def fresh(self) -> Self:
        return replace(self, models=tuple(map(fresh, self.models)))

    @property
    def focuses(self) -> bool:
        return any(map(can_focus, self.models))

    def focused(self, sentences: Sequence[Sequence[str]]) -> Self:
        return replace(self, models=tuple(focused(model, sentences) for model in self.models))

    @cached_property
    def _states(self) -> StateTable:
        return StateTable(np.array([model.start for model in self.models]))

    def score(self, states: Ints, symbols: Ints) -> tuple[Floats, Ints]:
        """The natural log probability of each symbol in its state, and the state after it."""
        rows = self._states[states]
        mapped = np.where(symbols == NO_SYMBOL, NO_SYMBOL, self.symbol_maps[:, symbols])
        lacking, log_probs = mapped == NO_SYMBOL, np.empty(mapped.shape)
        for n, model in enumerate(self.models):
            if model.unknown is not None:
                mapped[n, lacking[n] & (symbols != NO_SYMBOL)] = model.unknown
            log_probs[n], rows[:, n] = model.score(rows[:, n].copy(), mapped[n])
        log_probs[lacking] = -np.inf
        log_probs += np.log(self.weights)[:, None]
        return np.logaddexp.reduce(log_probs), self._states.number(rows)


def fit_weights(probs: Floats, iterations: int = 200) -> Floats:
    """The mixture weights that make `probs`, of shape (words, models), most likely, by EM."""
    probs = probs[probs.any(axis=1)]
    weights = np.full(probs.shape[1], 1 / probs.shape[1])
    for _ in range(iterations if len(probs) else 0):
        # The floor keeps every model's words possible.
        weights = np.maximum(weights * (1 / (probs @ weights) @ probs) / len(probs), 1e-6)
    return weights / weights.sum()


def merge(mixture: Mixture) -> NgramModel:
    """Statically interpolate a mixture of n-gram models into one, which fits in an ARPA file.

    Unlisted n-grams back off, so the merged model comes close to the mixture but is not equal.

    Returns
    -------
    NgramModel
        Every n-gram of any of the models, with the probability that the mixture gives it.

    Examples
    --------
    >>> from senone.lm import estimate
    >>> models = [estimate([[word]], order=2) for word in ("yes", "no")]
    >>> print(merge(Mixture.of(models)))
    5 1-grams, 4 2-grams
    """
    models = [model for model in mixture.models if isinstance(model, NgramModel)]
    if len(models) < len(mixture.models):
        raise TypeError("only n-gram models can be merged")
    ngrams = with_suffixes(_union([model.ngrams for model in models], mixture.symbol_maps))
    probs = np.zeros(len(ngrams.symbols))
    for model, weight, symbol_map in zip(models, mixture.weights, mixture.symbol_maps, strict=True):
        stand_in = NO_SYMBOL if model.unknown is None else model.unknown
        # The state after each n-gram. The last entry, at the index -1, is the empty history.
        states = np.zeros(len(probs) + 1, np.int32)
        for span in ngrams.spans():
            symbols = symbol_map[ngrams.symbols[span]]
            known = symbols != NO_SYMBOL
            log_probs, states[span] = model.score(
                states[ngrams.histories[span]], np.where(known, symbols, stand_in)
            )
            probs[span] += weight * known * np.exp(log_probs, dtype=np.float64)
    ngrams.log_probs[:] = np.log(np.maximum(probs, np.exp(NEVER)))
    return NgramModel(mixture.words, renormalised(ngrams))


def _union(parts: list[Ngrams], symbol_maps: Ints) -> Ngrams:
    """The n-grams that any part has, over the joint vocabulary, with no weights yet."""
    size = symbol_maps.shape[1]
    # For each part, the index of each of its n-grams among those of that order in the union.
    places = [np.empty(len(part.symbols), np.int64) for part in parts]
    for place, symbol_map in zip(places, symbol_maps, strict=True):
        place[symbol_map[symbol_map != NO_SYMBOL]] = np.flatnonzero(symbol_map != NO_SYMBOL)
    levels = [np.arange(size)]
    for spans in zip_longest(*(part.spans()[1:] for part in parts), fillvalue=slice(0)):
        keys = [
            place[part.histories[span]] * size + place[part.symbols[span]]
            for part, place, span in zip(parts, places, spans, strict=True)
        ]
        joined = np.sort(np.concatenate(keys))
        levels.append(joined[np.diff(joined, prepend=-1) > 0])
        for place, span, part_keys in zip(places, spans, keys, strict=True):
            place[span] = np.searchsorted(levels[-1], part_keys)
    return Ngrams.from_levels([(keys, np.zeros(len(keys)), np.zeros(len(keys))) for keys in levels])


def _joint_vocabulary(models: Sequence[LanguageModel]) -> tuple[tuple[str, ...], Ints]:
    """All words, and each model's symbols for them. Words match as written, or else by key."""
    words = tuple(models[0].words)
    places = []
    for model in models:
        if tuple(model.words) == words:
            places.append(np.arange(len(words)))
            continue
        exact, by_key = {word: n for n, word in enumerate(words)}, Vocabulary(words)
        place = [exact.get(word) for word in model.words]
        place[model.end] = models[0].end
        taken, added = set(place), list[str]()
        for symbol, word in enumerate(model.words):
            if place[symbol] is None:
                if (index := by_key.find(word)) is None or index in taken:
                    index = len(words) + len(added)
                    added.append(word)
                place[symbol] = index
                taken.add(index)
        words += tuple(added)
        places.append(np.array(place))
    symbol_maps = np.full((len(models), len(words)), NO_SYMBOL, np.int32)
    for symbol_map, joint in zip(symbol_maps, places, strict=True):
        symbol_map[joint] = np.arange(len(joint))
    return words, symbol_maps
