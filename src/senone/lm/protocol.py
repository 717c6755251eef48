"""What every language model offers, and how text is matched to its words."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from senone.corpus.text import Vocabulary
from senone.runtime.arrays import Floats, Ints

UNKNOWN, BEGIN, END = MARKERS = ("<unk>", "<s>", "</s>")
NO_SYMBOL = -1


class LanguageModel(Protocol):
    """Probabilities of symbols after histories. A history is an integer of the model's choice."""

    @property
    def words(self) -> Sequence[str]:
        """The spelling of each symbol."""

    @property
    def start(self) -> int:
        """The state at the start of a sentence."""

    @property
    def end(self) -> int:
        """The symbol that ends a sentence."""

    @property
    def unknown(self) -> int | None:
        """The symbol that stands for all other words, if there is one."""

    def score(self, states: Ints, symbols: Ints) -> tuple[Floats, Ints]:
        """The natural log probability of each symbol in its state, and the state after it.

        All four arrays have shape (batch,). `NO_SYMBOL` scores log zero and clears the history.
        """


def find_marker(words: Sequence[str], marker: str) -> int | None:
    """The symbol of one of the `MARKERS`, which files write in lower or in upper case."""
    return next((words.index(form) for form in (marker, marker.upper()) if form in words), None)


def match_words(model: LanguageModel, words: Sequence[str]) -> Ints:
    """The symbol of each word, matched as written and then by its key, or `NO_SYMBOL`."""
    symbols = {word: symbol for symbol, word in enumerate(model.words)}
    if unmatched := set(words) - symbols.keys():
        vocabulary = Vocabulary(model.words)
        for word in unmatched:
            found = vocabulary.find(word)
            symbols[word] = NO_SYMBOL if found is None else found
    return np.fromiter(map(symbols.__getitem__, words), np.int32, len(words))
