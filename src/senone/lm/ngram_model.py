"""A back-off n-gram model: its words, its n-grams and the automaton made of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from senone.lm.automaton import Automaton, compile_automaton, step_batch
from senone.lm.ngrams import Ngrams
from senone.lm.protocol import BEGIN, END, MARKERS, UNKNOWN, LanguageModel, find_marker
from senone.runtime.arrays import Floats, Ints, Records
from senone.runtime.errors import SenoneError


@dataclass(frozen=True, eq=False, repr=False)
class NgramModel:
    """A back-off n-gram `LanguageModel`, from `read_arpa` or `estimate`."""

    words: tuple[str, ...]
    """The spelling of each symbol, those of <s>, </s> and <unk> included."""
    ngrams: Ngrams

    @classmethod
    def with_automaton(cls, words: tuple[str, ...], ngrams: Ngrams, automaton: Automaton) -> Self:
        """A model whose minimal automaton need not be compiled again."""
        model = cls(words, ngrams)
        vars(model)["automaton"] = automaton
        return model

    def __str__(self) -> str:
        return ", ".join(f"{count:,} {n}-grams" for n, count in enumerate(self.ngrams.counts, 1))

    def __repr__(self) -> str:
        return f"<NgramModel: order {self.order}, n-grams {self.ngrams.counts}>"

    @property
    def order(self) -> int:
        return len(self.ngrams.counts)

    @cached_property
    def end(self) -> int:
        """The symbol </s>."""
        symbol = find_marker(self.words, END)
        if symbol is None:
            raise SenoneError(f"the language model has no {END}")
        return symbol

    @cached_property
    def unknown(self) -> int | None:
        """The OOV symbol <unk>, if the model has it."""
        return find_marker(self.words, UNKNOWN)

    @cached_property
    def markers(self) -> frozenset[int]:
        """The symbols that are no spoken words: <s>, </s> and <unk>."""
        return frozenset(i for i, word in enumerate(self.words) if word.lower() in MARKERS)

    @cached_property
    def automaton(self) -> Automaton:
        """The minimal automaton, for search. It gives whole sentences the scores of `score`."""
        return self._compiled(minimal=True)

    @cached_property
    def exact_automaton(self) -> Automaton:
        """The automaton whose every step is a true probability. It starts in the same state."""
        ngrams = self.ngrams
        weighted = np.count_nonzero(ngrams.backoffs[ngrams.successor_counts() == 0])
        return self._compiled(minimal=False) if weighted else self.automaton

    def _compiled(self, *, minimal: bool) -> Automaton:
        begin = find_marker(self.words, BEGIN)
        return compile_automaton(self.ngrams, begin, self.end, minimal=minimal)

    @property
    def start(self) -> int:
        """The state after <s>."""
        return self.exact_automaton.start

    def score(self, states: Ints, symbols: Ints) -> tuple[Floats, Ints]:
        """The natural log probability of each symbol in its state, and the state after it."""
        return step_batch(self.exact_automaton, states, symbols)

    def to_arrays(self) -> dict[str, Records]:
        """The n-grams as named arrays, for a model file. The words are saved apart."""
        return self.ngrams.to_arrays()

    @classmethod
    def from_arrays(cls, words: Sequence[str], arrays: Mapping[str, Records]) -> Self:
        """The inverse of `to_arrays`. Raises `SenoneError` if the parts make no sound model."""
        ngrams = Ngrams.from_arrays(arrays)
        if not (
            all(isinstance(word, str) and "\n" not in word for word in words)
            and len(set(words)) == len(words) == ngrams.counts[0]
            and find_marker(words, END) is not None
        ):
            raise SenoneError("the language model is damaged: its words do not fit its n-grams")
        return cls(tuple(words), ngrams)


def first_pass_of(model: LanguageModel) -> NgramModel | None:
    """The n-grams that the prefix-tree decoder can search with before `model` rescores, if any."""
    return model if isinstance(model, NgramModel) else getattr(model, "first_pass", None)
