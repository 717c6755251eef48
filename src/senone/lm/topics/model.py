"""Topic focusing, after Kurimo and Lagus (2002).

A self-organising map orders the documents, and each region of it gets an n-gram model. The words
so far tell how much each region is the topic. The focused model mixes the best regions' n-grams
with the general ones, in which the topic's words are made likelier.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from senone.corpus.text import Vocabulary
from senone.lm.estimation import NgramSettings
from senone.lm.mixture import Mixture
from senone.lm.ngram_model import NgramModel
from senone.lm.protocol import MARKERS, NO_SYMBOL, LanguageModel
from senone.lm.text import Text
from senone.lm.topics.document_map import document_vectors, map_documents
from senone.lm.topics.rescaling import LikeFirstPass, Rescaled, excesses_of
from senone.runtime.arrays import Floats, Ints, offsets_of
from senone.runtime.errors import SenoneError
from senone.runtime.parallel import map_shards
from senone.runtime.settings import check_range, saved_as

_PASSAGE = 2500  # words; a longer document is put on the map in parts
_PASSAGES_A_REGION = 2
_MEMORY = 2000  # the latest words, which tell the topic
_REGION_SHARE = 0.7  # of a region's word frequencies; the rest is the whole text's
_PRIOR_WORDS = 20  # the evidence for no topic at all, as a number of words
_CACHE_WORDS = 100  # words of history that give the cache half of its weight
_ITERATIONS = 10


class Region(NamedTuple):
    """The topic model of one cell of the map of documents."""

    row: int
    column: int
    ngrams: NgramModel
    """Over the words that occur in the region, and the markers."""
    symbols: Ints
    """The general model's symbol for each of those words."""
    counts: Ints
    """How often each occurs."""


@saved_as("topics")
@dataclass(frozen=True)
class Topics:
    """The settings of topic adaptation: the map of documents, and how strongly it counts."""

    side: int = 8
    """The map has `side` by `side` regions, or fewer for a small text."""
    best: int = 4
    """How many regions' n-grams are mixed in."""
    share: float = 0.3
    """Their weight together."""
    strength: float = 0.7
    """The power of a word's frequency in the topic, over that in general, that scales it."""
    cache: float = 0.2
    """The weight, within the topic's word frequencies, of a unigram cache of the history."""

    def __post_init__(self) -> None:
        check_range("the side of the map", self.side, 2, 32)
        check_range("the number of regions mixed in", self.best, 1, 1024)
        check_range("the share of the regions", self.share, 0.001, 0.999)
        check_range("the strength of focusing", self.strength, 0, 1)
        check_range("the weight of the cache", self.cache, 0, 0.99)

    def estimate(self, text: Text, ngrams: NgramSettings) -> "TopicModel":
        """Map the documents of `text`, and estimate n-grams for all of it and for each region."""
        passages = _passages(text)
        if passages.max(initial=0) == 0:
            raise SenoneError(
                f"topics need several documents, or over {_PASSAGE:,} words; "
                "put an empty line between documents"
            )
        side = int(np.clip(np.sqrt((passages.max() + 1) / _PASSAGES_A_REGION), 2, self.side))
        vectors = document_vectors(text.symbols, np.repeat(passages, text.lengths))
        cells = map_documents(vectors, side)[passages]

        def region(cell: int) -> Region:
            part = text.part(cells == cell)
            counts = np.bincount(part.symbols, minlength=len(text.words)).astype(np.int32)
            symbols = np.union1d(np.arange(len(MARKERS)), np.flatnonzero(counts)).astype(np.int32)
            words = tuple(map(text.words.__getitem__, symbols.tolist()))
            part = replace(part, words=words, symbols=np.searchsorted(symbols, part.symbols))
            return Region(*divmod(cell, side), ngrams.estimate(part), symbols, counts[symbols])

        regions = tuple(map_shards(region, np.unique(cells).tolist()))
        return TopicModel(ngrams.estimate(text), regions, self)


@dataclass(frozen=True, eq=False, repr=False)
class TopicModel(LikeFirstPass):
    """A `LanguageModel` that is its general n-grams, `first_pass`, until it is `focused`."""

    first_pass: NgramModel
    regions: tuple[Region, ...]
    settings: Topics

    def __str__(self) -> str:
        return f"{self.first_pass}, and {len(self.regions)} topics"

    def score(self, states: Ints, symbols: Ints) -> tuple[Floats, Ints]:
        """The natural log probability of each symbol in its state, and the state after it."""
        return self.first_pass.score(states, symbols)

    def focused(self, sentences: Sequence[Sequence[str]]) -> LanguageModel:
        """The model for what follows `sentences`. Words that this model lacks tell nothing."""
        history, settings = self._latest_symbols(sentences), self.settings
        if not len(history):
            return self.first_pass
        weights = self._weights(history)
        cached = settings.cache * len(history) / (len(history) + _CACHE_WORDS)
        ratios = self._ratios @ (weights * (1 - cached))
        np.add.at(ratios, history, cached / len(history) / self._frequencies[history])
        ratios[: len(MARKERS)] = 1
        general = Rescaled(self.first_pass, self._excesses, ratios**settings.strength)
        best = np.argsort(-weights[:-1], kind="stable")[: settings.best]
        symbol_maps = np.full((1 + len(best), len(ratios)), NO_SYMBOL, np.int32)
        symbol_maps[0] = np.arange(len(ratios))
        for symbol_map, n in zip(symbol_maps[1:], best, strict=True):
            symbol_map[self.regions[n].symbols] = np.arange(len(self.regions[n].symbols))
        shares = np.r_[1 - settings.share, settings.share * weights[best] / weights[best].sum()]
        models = (general, *(self.regions[n].ngrams for n in best))
        return Mixture(self.words, models, shares, symbol_maps)

    def telling_words(self, region: Region, count: int = 8) -> list[str]:
        """The keywords of a region: those that most set it apart from the whole text."""
        frequencies = region.counts.clip(1) / region.counts.sum()
        # Damping the counts keeps the commonest words from heading every list.
        surprise = np.sqrt(region.counts) * np.log(frequencies / self._frequencies[region.symbols])
        return [region.ngrams.words[n] for n in np.argsort(-surprise)[:count] if surprise[n] > 0]

    def _latest_symbols(self, sentences: Sequence[Sequence[str]]) -> Ints:
        latest = islice(chain.from_iterable(map(reversed, reversed(sentences))), _MEMORY)
        symbols = np.array([self._vocabulary.find(word) or 0 for word in latest], np.int32)
        return symbols[symbols >= len(MARKERS)]

    def _weights(self, history: Ints) -> Floats:
        """The mixture of the columns of `_ratios` that fits `history`, by EM with a prior."""
        regions, ratios = len(self.regions), self._ratios[history]
        weights = prior = np.r_[np.full(regions, 0.5 / regions), 0.5].astype(np.float32)
        for _ in range(_ITERATIONS):
            weights = weights * (1 / (ratios @ weights) @ ratios) + _PRIOR_WORDS * prior
            weights /= weights.sum()
        return weights

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary(self.words)

    @cached_property
    def _excesses(self) -> Floats:
        return excesses_of(self.first_pass)

    @cached_property
    def _frequencies(self) -> Floats:
        counts = np.zeros(len(self.words), np.float32)
        for region in self.regions:
            counts[region.symbols] += region.counts
        return counts.clip(1) / counts.sum()

    @cached_property
    def _ratios(self) -> Floats:
        """Each word's frequency in each region, over that in general. A last column is all ones."""
        ratios = np.full((len(self.words), len(self.regions) + 1), 1 - _REGION_SHARE, np.float32)
        for column, (*_, symbols, counts) in zip(ratios.T, self.regions, strict=False):
            column[symbols] += _REGION_SHARE * counts / counts.sum() / self._frequencies[symbols]
        ratios[:, -1] = 1
        return ratios


def _passages(text: Text) -> Ints:
    """The passage of each sentence, counted from 0."""
    starts = offsets_of(text.lengths)[:-1]
    parts = (starts - starts[np.searchsorted(text.documents, text.documents)]) // _PASSAGE
    return np.cumsum(np.diff([text.documents, parts], prepend=-1).any(axis=0)) - 1
