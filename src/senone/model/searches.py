"""The search in earnest, with whichever decoder suits the language model."""

import math
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from senone.features import Frames
from senone.lexicon import Lexicon
from senone.lm import LanguageModel, first_pass_of, focused, load_lm
from senone.lm.automaton import CompiledModel
from senone.lm.protocol import check_model
from senone.model.parts import Parts
from senone.model.passes import Passes
from senone.model.pieces import Pieces
from senone.model.vocabulary import check_shared_words, is_of_phones, search_space
from senone.runtime.arrays import Ints
from senone.runtime.files import PathLike
from senone.runtime.progress import log
from senone.search.decoding import Beams
from senone.search.lattice import Hypothesis, Lattice, best_labels, confident_words, rescore
from senone.search.lattice.lattice import NoPathError
from senone.search.lattice.rescoring import MOST_HISTORIES
from senone.search.weights import Weights

if TYPE_CHECKING:
    from senone.lm.grammar import Grammar

_WIDER = 8  # times the beams, for a second try
_REMEMBERED = 100  # utterances of a speaker, by which a model follows their topic


@dataclass(frozen=True)
class SearchSettings:
    """All that a search needs but its language model."""

    parts: Parts
    lexicon: Lexicon
    weights: Weights
    beams: Beams
    adapt: bool
    stack: bool

    def passes(self, lm: CompiledModel) -> Passes:
        space = search_space(self.parts, lm, self.lexicon)
        return Passes(self.parts, space, self.weights, self.beams, self.adapt)


@dataclass(frozen=True)
class Search:
    """The prefix-tree decoder. Where it cannot walk `lm` itself, `lm` rescores its lattices."""

    passes: Passes
    lm: LanguageModel

    @property
    def tries(self) -> tuple[Beams, Beams]:
        """The usual beams, and wide ones for when a model forbids all that those have kept."""
        usual = self.passes.beams
        widths = {name: _WIDER * getattr(usual, name) for name in ("states", "words")}
        return usual, replace(usual, **widths, most_tokens=_WIDER // 2 * usual.most_tokens)

    @property
    def stack_tries(self) -> tuple[Beams, Beams]:
        """A word is matched before the model is asked, so a forbidden one may lead by far."""
        usual, wide = self.tries
        return usual, replace(wide, states=math.inf)

    def sentences(self, pieces: Pieces) -> Pieces:
        """The stretches that get a lattice each."""
        return pieces

    def lattices(self, frames: Frames, pieces: Pieces, speakers: Ints) -> Iterator[Lattice]:
        """One for each of `sentences(pieces)`. `frames` are cut into `pieces`."""
        lattices = self.passes.lattices(frames, pieces.starts)
        return map(self.rescoring(), lattices, speakers[pieces.utterances])

    def rescoring(self) -> Callable[[Lattice, int], Lattice]:
        """A function that brings `lm` to bear on one lattice after another, given its speaker."""
        if self.lm is self.passes.space.lm:
            return lambda lattice, _: lattice
        focus = Focus(self.lm)
        return lambda lattice, who: focus.heard(who, _rescored(lattice, focus.model(who)))

    def words(self, lattice: Lattice) -> Hypothesis | None:
        """What was said, with confidences; None if nothing that can be said fits."""
        parts, best = self.passes.parts, self._best(lattice)
        if best is None or not parts.outputs:
            return best
        labels = (parts.outputs.get(parts.lexicon.key(w.label), w.label) for w in best.words)
        pairs = zip(best.words, labels, strict=True)
        return replace(best, words=tuple(replace(w, label=label) for w, label in pairs if label))

    def _best(self, lattice: Lattice) -> Hypothesis | None:
        return confident_words(lattice)


class Focus:
    """A model that is focused, if it can be, on what each speaker has said so far."""

    def __init__(self, lm: LanguageModel) -> None:
        self._lm = lm
        self._said: dict[int, deque[list[str]]] = defaultdict(lambda: deque(maxlen=_REMEMBERED))

    def model(self, speaker: int) -> LanguageModel:
        """For what `speaker` says next."""
        return focused(self._lm, list(said)) if (said := self._said[speaker]) else self._lm

    def heard(self, speaker: int, lattice: Lattice) -> Lattice:
        """Note the best words of `lattice`, and hand it on."""
        self._said[speaker].append([lattice.words[label] for label in best_labels(lattice)])
        return lattice


def search_for(
    settings: SearchSettings,
    lm: PathLike | LanguageModel | None,
    grammar: "PathLike | Grammar | None",
) -> Search:
    """The search under `grammar`, or `lm`, or else the model's own language model."""
    if grammar is not None:
        from senone.model.grammar_search import GrammarSearch

        return GrammarSearch.of(grammar, settings)
    check_model(model := settings.parts.lm if lm is None else load_lm(lm))
    if (ngrams := first_pass_of(model)) is None:
        from senone.lm.grammar import Grammar
        from senone.lm.stand_ins import drawn_unigram

        if isinstance(model, Grammar):
            return search_for(settings, None, model)
        ngrams = drawn_unigram(model)
    if model is not settings.parts.lm and not is_of_phones(
        model, settings.parts.acoustic.inventory
    ):
        check_shared_words(ngrams, settings.lexicon)
    passes = settings.passes(ngrams)
    if not settings.stack:
        return Search(passes, model)
    from senone.model.stack_search import StackSearch
    from senone.search.stack import variant_symbols

    return StackSearch(passes, model, variant_symbols(passes.space.table, model))


def _rescored(lattice: Lattice, lm: LanguageModel) -> Lattice:
    try:
        return rescore(lattice, lm, MOST_HISTORIES)
    except NoPathError:
        log.warning(
            "The language model forbids all that the first pass found, whose words are kept. "
            "The stack decoder suits such a model better."
        )
        return lattice
