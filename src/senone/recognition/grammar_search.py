"""Decoding under a grammar, whose result is a sentence of the grammar or nothing."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, compress
from typing import Self

import numpy as np

from senone.acoustic.inventory import FIRST_PHONE
from senone.features import Frames
from senone.lm.grammar import Grammar
from senone.lm.unigrams import unigram
from senone.recognition.rejection import Verifier, phrases_of
from senone.recognition.search import AnyDecoder, Search
from senone.recognition.system import System
from senone.recognition.vocabulary import is_of_phones, search_space
from senone.runtime.arrays import Bools, Ints
from senone.runtime.errors import SenoneError, examples
from senone.runtime.parallel import map_shards
from senone.runtime.progress import log
from senone.scorers import AcousticScorer
from senone.search.decoding import Beams, Decoder
from senone.search.lattice import (
    Hypothesis,
    Lattice,
    best_path,
    calibrated,
    minimum_risk,
    with_confidences,
)
from senone.search.weights import Weights
from senone.search.word_table import FIRST_WORD, WordTable
from senone.segmentation import FrameSegments

_EMPTY_LOG_PROB = math.log(1e-3)  # or silence would be forced to be a sentence


@dataclass(frozen=True, eq=False, kw_only=True)
class GrammarSearch(Search):
    """A recording is one sentence however long it is, so its segments are decoded in one go."""

    grammar: Grammar
    """As the user gave it. `lm` also allows that nothing is said."""
    word_loop: Search
    """The same words with no grammar, for adapting to segments of a sentence."""
    stack: bool

    @classmethod
    def of(
        cls,
        grammar: Grammar,
        system: System,
        weights: Weights,
        beams: Beams,
        adapt: bool,
        stack: bool,
        reject: bool,
    ) -> Self:
        if not is_of_phones(grammar, system.inventory):
            _check_words(grammar, system)
        lm, size = grammar.or_nothing(_EMPTY_LOG_PROB), len(grammar.words)
        loop = unigram(grammar.words, grammar.end, np.full(size, 1 / size))
        word_loop = Search(system, search_space(system, loop), weights, beams, adapt, None, reject)
        common = system, search_space(system, lm), weights, beams, adapt, lm, reject
        return cls(*common, grammar=grammar, word_loop=word_loop, stack=stack)

    def sentences(self, segments: FrameSegments) -> FrameSegments:
        return FrameSegments.at(segments.utterance_offsets, segments.utterance_offsets)

    def lattices(
        self, frames: Frames, segments: FrameSegments, speakers: Ints
    ) -> Iterator[Lattice]:
        # One decoder takes all segments of a sentence, so they share the scorer of the first.
        chosen = self.system.scorer.choose(frames)
        firsts = segments.utterances.searchsorted(segments.utterances)
        first_pass = self.word_loop if segments.starts.any() else self
        scored = first_pass.scored(frames, [chosen[first] for first in firsts])

        def decode(sentence: range) -> Lattice:
            speech = frames.speech[slice(*frames.offsets[[sentence.start, sentence.stop]])]
            for beams in self.beams_to_try(stack=self.stack):
                decoder = self._decoder(beams, scored[sentence.start].scorer)
                chunks = chain.from_iterable(scored[n].chunks(merged=False) for n in sentence)
                lattice = self.decode(decoder, chunks, 0)
                # A stack decoder that is caught in a forbidden word calls all the rest a pause.
                if getattr(decoder, "was_complete", True) and self._verified(lattice, speech)[0]:
                    break
            return lattice

        return map_shards(decode, segments.by_utterance())

    def has_sentence(self, lattice: Lattice) -> bool:
        return bool((best := best_path(lattice)).words) and self._allows(best)

    def _best(self, lattice: Lattice, speech: Bools) -> Hypothesis | None:
        sentence, rejected = self._verified(lattice, speech)
        if rejected:
            log.warning(f"Speech outside the grammar is left out at {examples(rejected)}")
        return sentence

    def _verified(self, lattice: Lattice, speech: Bools) -> tuple[Hypothesis | None, list[str]]:
        """The sentence, and the times of the phrases that it lacks because they were rejected."""
        if not self._allows(best := best_path(lattice)):
            return None, []
        # Words of minimum risk are chosen one by one, so together they may be no sentence.
        safest = minimum_risk(lattice)
        whole = calibrated(safest if self._allows(safest) else with_confidences(lattice, best))
        if not (words := whole.words):
            return whole, []
        phrases, singles = phrases_of(words), [range(n, n + 1) for n in range(len(words))]
        runs = [*singles, *phrases, range(len(words))]
        chances = Verifier(lattice, speech, self.space.hop).in_grammar(words, runs)
        of_words, of_phrases = np.split(chances[:-1], [len(words)])
        by_phrase = of_phrases.repeat([*map(len, phrases)])
        pairs = zip(words, np.minimum(of_words, by_phrase).tolist(), strict=True)
        words = tuple(replace(word, score=(word.score or 0) * chance) for word, chance in pairs)
        whole = replace(whole, words=words)
        if not self.reject or by_phrase.min() >= 0.5:
            return whole, []
        rest = replace(whole, words=tuple(compress(words, by_phrase >= 0.5)))
        if rest.words and self._allows(rest):
            rejected = compress(phrases, of_phrases < 0.5)
            return rest, [f"{words[run.start].start:.1f} s" for run in rejected]
        return whole if chances[-1] >= 0.5 else None, []

    def _allows(self, hypothesis: Hypothesis) -> bool:
        return self.grammar.allows([word.label for word in hypothesis.words])

    def _decoder(self, beams: Beams, scorer: AcousticScorer) -> AnyDecoder:
        if not self.stack:
            return Decoder(self.space_for(scorer), self.weights, beams)
        from senone.search.stack import StackDecoder, variant_symbols

        space, lm = self.word_loop.space_for(scorer), self.lm or self.grammar
        return StackDecoder(space, lm, variant_symbols(space.table, lm), self.weights, beams)


def _check_words(grammar: Grammar, system: System) -> None:
    """A word that cannot be said would take sentences out of the grammar."""
    lexicon = system.lexicon
    words = lexicon.look_up(grammar.words[: grammar.end])
    table = WordTable.of(words, system.inventory, system.pauses)
    spoken = np.minimum.reduceat(table.units, table.first_units[:-1]) >= FIRST_PHONE
    rows = np.setdiff1d(np.arange(FIRST_WORD, len(table.words)), table.variant_words[spoken])
    if unsaid := [table.words[row].label for row in rows]:
        raise SenoneError(
            f"{grammar.name}: the model cannot pronounce {examples(unsaid)}. "
            "Spell them as they are said, or give their pronunciations with --lexicon"
        )
    if lexicon.is_dictionary and (new := [w.label for w in words if w.label not in lexicon]):
        log.warning(f"{grammar.name}: the pronunciation is a guess for {examples(new)}")
