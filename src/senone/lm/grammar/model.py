"""Grammars: language models that allow some sentences, and no others."""

import math
import re
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Self

import numpy as np

from senone.corpus import Vocabulary, split_words
from senone.lm.automaton import Automaton, step_batch
from senone.lm.grammar.determinising import determinised
from senone.lm.grammar.expansions import Expansion, Repeat, Token, any_of, in_order, word_net
from senone.lm.grammar.jsgf import parse_jsgf
from senone.lm.protocol import END, match_words
from senone.runtime.arrays import Floats, Ints
from senone.runtime.errors import SenoneError
from senone.runtime.files import PathLike, read_text

_JSGF_SUFFIXES = (".jsgf", ".gram", ".jsg")
_JSGF_SIGNS = re.compile(r"#JSGF|<[^<>\s]+>\s*=")
_NOT_IN_LISTS = re.compile(r"[|=;*()\[\]{}<>\t]|,.*,|(?<!\d),\S|,[^\s\d]")
_LONGEST_TEXT = 5_000_000  # characters


@dataclass(frozen=True, eq=False, repr=False)
class Grammar:
    """A finite-state grammar: a `LanguageModel` that allows some sentences, and no others.

    Examples
    --------
    >>> grammar = Grammar.from_jsgf("public <order> = (start | stop) [now];")
    >>> grammar.allows(["stop", "now"]), grammar.allows(["now"])
    (True, False)
    """

    words: tuple[str, ...]
    """The spelling of each symbol. The last is </s>."""
    automaton: Automaton
    name: str

    @classmethod
    def from_jsgf(cls, text: str, name: str = "the grammar", known: Container[str] = ()) -> Self:
        """Compile the public rules of a JSGF text. Only `known` words keep their punctuation."""

        @cache
        def expand(token: str) -> Expansion:
            return _phrase(split_words(token, known) or token.split())

        return cls._compiled(*parse_jsgf(text, name, expand), name)

    @classmethod
    def from_phrases(
        cls, phrases: Iterable[str], name: str = "the list", known: Container[str] = ()
    ) -> Self:
        """Compile a word loop: one or more of some words or phrases, in any order."""
        if isinstance(phrases, str):
            raise TypeError("phrases are a sequence of strings, not one string")
        distinct = dict.fromkeys(tuple(split_words(phrase, known)) for phrase in phrases)
        if not (entries := [_phrase(words) for words in distinct if words]):
            raise SenoneError(f"{name} has no words; give one word or phrase a line")
        return cls._compiled(Repeat(any_of(entries)), {}, name)

    @classmethod
    def _compiled(cls, root: Expansion, rules: Mapping[str, Expansion], name: str) -> Self:
        net = word_net(root, rules, name)
        spellings = Vocabulary(sorted({word for arcs in net.arcs for word, _, _ in arcs}))
        symbols = {
            word: spellings.firsts[key]
            for word, key in zip(spellings.words, spellings.keys, strict=True)
        }
        automaton = determinised(net, symbols, len(symbols), name)
        # Words in no sentence, and second spellings, get no symbol.
        used, numbers = np.unique(automaton.symbols, return_inverse=True)
        if len(used) == 1:
            raise SenoneError(f"{name} has no words in any of its sentences")
        automaton = automaton._replace(symbols=numbers.astype(np.int32), end=len(used) - 1)
        return cls((*(spellings.words[n] for n in used[:-1]), END), automaton, name)

    def __repr__(self) -> str:
        states = len(self.automaton.backoff_states) - 1
        return f"<Grammar: {len(self.words) - 1:,} words, {states:,} states>"

    @property
    def start(self) -> int:
        return self.automaton.start

    @property
    def end(self) -> int:
        return self.automaton.end

    @property
    def unknown(self) -> None:
        """A grammar has no OOV symbol."""
        return None

    @property
    def markers(self) -> frozenset[int]:
        """The symbols that are no spoken words."""
        return frozenset([self.end])

    def score(self, states: Ints, symbols: Ints) -> tuple[Floats, Ints]:
        """The natural log probability of each symbol in its state, and the state after it."""
        return step_batch(self.automaton, states, symbols)

    def log_probability(self, sentence: Sequence[str]) -> float:
        """The log probability of a sentence's best derivation; minus infinity if it has none."""
        total, state = 0.0, np.array([self.start])
        for symbol in [*match_words(self, sentence), self.end]:
            log_prob, state = self.score(state, np.array([symbol]))
            total += float(log_prob[0])
        return total

    def allows(self, sentence: Sequence[str]) -> bool:
        """Whether some words are one of the sentences."""
        return self.log_probability(sentence) > -math.inf

    def or_nothing(self, log_prob: float) -> Self:
        """The grammar with the empty sentence allowed. No word leads back to the start."""
        if self.allows([]):
            return self
        old, at = self.automaton, self.automaton.first_arcs[self.start + 1]
        new = old._replace(
            first_arcs=old.first_arcs + (np.arange(len(old.first_arcs)) > self.start),
            symbols=np.insert(old.symbols, at, self.end),
            log_probs=np.insert(old.log_probs, at, log_prob),
            targets=np.insert(old.targets, at, self.start),
        )
        return replace(self, automaton=new)


def read_grammar(path: PathLike, known: Container[str] = ()) -> Grammar:
    """The grammar in a JSGF file, or in a list with a word or a phrase on each line."""
    text = read_text(path)
    if len(text) > _LONGEST_TEXT:
        raise SenoneError(f"{path} is over {_LONGEST_TEXT:,} characters; use a language model")
    lines = text.splitlines()
    if Path(path).suffix.lower() in _JSGF_SUFFIXES or _JSGF_SIGNS.search(text):
        return Grammar.from_jsgf("\n".join(lines), str(path), known)
    phrases = ["" if line.lstrip().startswith("#") else line.strip() for line in lines]
    for number, phrase in enumerate(phrases, 1):
        if _NOT_IN_LISTS.search(phrase):
            raise SenoneError(
                f"{path}, line {number}: {phrase[:40]!r} is no plain word or phrase; "
                "give one a line, or write the grammar in JSGF"
            )
    return Grammar.from_phrases(phrases, str(path), known)


def _phrase(words: Sequence[str]) -> Expansion:
    return in_order([Token(word) for word in words])
