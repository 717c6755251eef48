"""The search under a grammar, whose result is a sentence of the grammar or nothing."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Self

import numpy as np

from senone.acoustic.inventory import FIRST_PHONE
from senone.features import Frames
from senone.lexicon import Lexicon
from senone.lm.grammar import Grammar, read_grammar
from senone.lm.stand_ins import unigram
from senone.model.parts import Parts
from senone.model.passes import Passes, Searcher
from senone.model.pieces import Pieces
from senone.model.searches import Search, SearchSettings
from senone.runtime.arrays import Ints
from senone.runtime.errors import SenoneError, examples
from senone.runtime.files import PathLike
from senone.runtime.parallel import map_shards
from senone.runtime.progress import log
from senone.search.decoding import Beams, Decoder
from senone.search.lattice import (
    Hypothesis,
    Lattice,
    best_path,
    calibrated,
    minimum_risk,
    with_confidences,
)
from senone.search.word_table import FIRST_WORD, WordTable

_NOTHING = math.log(1e-3)  # or silence would be forced to be a sentence


@dataclass(frozen=True)
class GrammarSearch(Search):
    """A recording is one sentence however long it is, so its pieces are searched in one go."""

    grammar: Grammar
    """As the user gave it. `lm` also allows that nothing is said."""
    any_order: Passes
    """The same words with no grammar, for adapting to pieces of a sentence."""
    stack: bool

    @classmethod
    def of(cls, source: PathLike | Grammar, settings: SearchSettings) -> Self:
        lexicon = settings.lexicon
        grammar = source if isinstance(source, Grammar) else read_grammar(source, lexicon)
        _check_words(grammar, settings.parts, lexicon)
        lm, size = grammar.or_nothing(_NOTHING), len(grammar.words)
        strict = settings.passes(lm)
        free = settings.passes(unigram(grammar.words, grammar.end, np.full(size, 1 / size)))
        return cls(strict, lm, grammar, free, settings.stack)

    def sentences(self, pieces: Pieces) -> Pieces:
        return Pieces.at(pieces.utterance_offsets, pieces.utterance_offsets)

    def lattices(self, frames: Frames, pieces: Pieces, speakers: Ints) -> Iterator[Lattice]:
        if (genders := self.passes.genders(frames)) is not None:
            genders = genders[np.searchsorted(pieces.utterances, pieces.utterances)]
        scores = (self.any_order if pieces.starts.any() else self.passes).scores(frames, genders)

        def search(own: range) -> Lattice:
            for beams in self.stack_tries if self.stack else self.tries:
                whole = chain.from_iterable(map(scores, own))
                decoder = self._decoder(beams, genders, own.start)
                lattice = self.passes.decode(decoder, whole, 0)
                # A stack decoder that is caught in a forbidden word calls all the rest a pause.
                if getattr(decoder, "was_complete", True) and self._allows(best_path(lattice)):
                    break
            return lattice

        return map_shards(search, pieces.by_utterance())

    def _best(self, lattice: Lattice) -> Hypothesis | None:
        if not self._allows(best := best_path(lattice)):
            return None
        # Words of minimum risk are chosen one by one, so together they may be no sentence.
        if self._allows(safest := minimum_risk(lattice)):
            return calibrated(safest)
        return calibrated(with_confidences(lattice, best))

    def _allows(self, hypothesis: Hypothesis) -> bool:
        return self.grammar.allows([word.label for word in hypothesis.words])

    def _decoder(self, beams: Beams, genders: Ints | None, n: int) -> Searcher:
        weights = self.passes.weights
        if not self.stack:
            return Decoder(self.passes.of_gender(genders, n).space, weights, beams)
        from senone.search.stack import StackDecoder, variant_symbols

        space = self.any_order.of_gender(genders, n).space
        return StackDecoder(space, self.lm, variant_symbols(space.table, self.lm), weights, beams)


def _check_words(grammar: Grammar, parts: Parts, lexicon: Lexicon) -> None:
    """A word that cannot be said would take sentences out of the grammar."""
    words = lexicon.look_up(grammar.words[: grammar.end])
    table = WordTable.of(words, parts.acoustic.inventory, parts.pauses)
    spoken = np.minimum.reduceat(table.units, table.first_units[:-1]) >= FIRST_PHONE
    rows = np.setdiff1d(np.arange(FIRST_WORD, len(table.words)), table.variant_words[spoken])
    if unsaid := [table.words[row].label for row in rows]:
        raise SenoneError(
            f"{grammar.name}: the model cannot pronounce {examples(unsaid)}. "
            "Spell them as they are said, or give their pronunciations with --lexicon"
        )
    if lexicon.is_dictionary and (new := [w.label for w in words if w.label not in lexicon]):
        log.warning(f"{grammar.name}: the pronunciation is a guess for {examples(new)}")
