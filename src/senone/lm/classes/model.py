"""Class n-grams: P(word | history) = P(class | the classes before) P(word | class)."""

from dataclasses import dataclass, replace

import numpy as np

from senone.lm.classes.clustering import cluster_words
from senone.lm.estimation import NgramSettings
from senone.lm.ngram_model import NgramModel
from senone.lm.protocol import MARKERS, NO_SYMBOL
from senone.lm.text import MarkersFirst, Text
from senone.runtime.arrays import Floats, Ints
from senone.runtime.settings import check_range, saved_as


@dataclass(frozen=True, eq=False, repr=False)
class ClassModel(MarkersFirst):
    """A `LanguageModel` whose states are those of its n-grams over classes."""

    words: tuple[str, ...]
    classes: Ints
    """The class of each word, which is a symbol of `ngrams`."""
    log_shares: Floats
    """The log probability of each word within its class."""
    ngrams: NgramModel

    def __str__(self) -> str:
        return f"{self.ngrams.order}-grams of {len(self.ngrams.words) - len(MARKERS):,} classes"

    @property
    def start(self) -> int:
        return self.ngrams.start

    def score(self, states: Ints, symbols: Ints) -> tuple[Floats, Ints]:
        """The natural log probability of each symbol in its state, and the state after it."""
        classes = np.where(symbols == NO_SYMBOL, NO_SYMBOL, self.classes[symbols])
        log_probs, after = self.ngrams.score(states, classes)
        return log_probs + self.log_shares[symbols], after


@saved_as("classes")
@dataclass(frozen=True)
class Classes:
    """The settings of a class-based n-gram model."""

    count: int = 200
    """The number of word classes, which the exchange algorithm finds."""
    order: int = 3
    """The order of the n-grams over classes."""
    passes: int = 8
    """The most passes of the exchange algorithm."""

    def __post_init__(self) -> None:
        check_range("the number of classes", self.count, 2, 4000)
        check_range("the number of passes", self.passes, 1, 1000)
        NgramSettings(self.order)

    def estimate(self, text: Text) -> ClassModel:
        """Cluster the words of `text`, and count n-grams of their classes."""
        classes = cluster_words(text, self.count, self.passes)
        names = (*MARKERS, *map(str, range(len(MARKERS), classes.max() + 1)))
        of_classes = replace(text, words=names, symbols=classes[text.symbols])
        counts = np.maximum(np.bincount(text.symbols, minlength=len(classes)), 1)
        log_shares = np.log(counts / np.bincount(classes, counts)[classes]).astype(np.float32)
        ngrams = NgramSettings(self.order).estimate(of_classes)
        return ClassModel(text.words, classes, log_shares, ngrams)
