"""Transcribing: a model bound to a language model and to the settings of the search."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice, pairwise
from typing import TYPE_CHECKING

from senone.corpus import Corpus
from senone.corpus.inputs import Audio, as_corpus, as_single_corpus
from senone.features import Analysed
from senone.labels import Alignment, Interval
from senone.lexicon import Lexicon
from senone.lm import LanguageModel, load_lm
from senone.model.parts import Parts
from senone.model.pieces import Pieces
from senone.model.sources import Results, work_through
from senone.model.vocabulary import extended_lexicon, is_of_phones
from senone.runtime.errors import SenoneError
from senone.runtime.files import PathLike
from senone.runtime.progress import Advance, log
from senone.runtime.settings import check_choice
from senone.search.decoding import Beams
from senone.search.lattice import Lattice, concatenate
from senone.search.weights import Weights

if TYPE_CHECKING:
    from senone.lm.grammar import Grammar
    from senone.model.streaming import Stream

_TURN = 15_000  # frames of a long recording that are adapted to together
_HYBRID_CARE = 1.17  # its scores are worth a wider search, which then adds little to their time
_LEAST_PAUSE = 0.025  # seconds: its HMM takes three frames


@dataclass(frozen=True)
class Transcript(Alignment):
    """Recognised words. The score of each is the probability that it is right."""

    lattice: Lattice | None = field(default=None, repr=False, compare=False)
    """The alternatives, if they were asked for."""


class Recogniser:
    """Made once by `Model.recogniser`, it serves any number of calls, from any thread."""

    def __init__(
        self,
        parts: Parts,
        lm: PathLike | LanguageModel | None = None,
        lexicon: PathLike | Lexicon | None = None,
        lm_weight: float | None = None,
        word_penalty: float | None = None,
        beam: float | None = None,
        adapt: bool = True,
        lattices: bool = False,
        grammar: "PathLike | Grammar | None" = None,
        decoder: str = "tree",
    ) -> None:
        check_choice("decoder", decoder, ("tree", "stack"))
        if lm is not None and grammar is not None:
            raise SenoneError("give a language model or a grammar, not both")
        weights = Weights(
            parts.weights.lm if lm_weight is None else lm_weight,
            parts.weights.penalty if word_penalty is None else word_penalty,
        )
        beams = Beams.suiting(weights, beam, _HYBRID_CARE if parts.hybrid else 1.0)
        words = extended_lexicon(parts, lexicon)
        # Aligning imports this module too, and needs none of the searches.
        from senone.model.searches import SearchSettings, search_for

        inventory, self._pause_label = parts.acoustic.inventory, ""
        if inventory.pause_label and grammar is None:
            lm = None if lm is None else load_lm(lm)
            if is_of_phones(parts.lm if lm is None else lm, inventory):
                self._pause_label = inventory.pause_label
        settings = SearchSettings(parts, words, weights, beams, adapt, decoder == "stack")
        self._search = search_for(settings, lm, grammar)
        self._settings = settings, self._search.lm, self._pause_label, lattices
        self._front_end, self._keeps_lattices = parts.front_end, lattices
        self._can_stream = decoder == "tree"

    def transcribe(self, audio: Audio) -> Transcript:
        """The words of one recording, of any length."""
        return self.transcribe_corpus(as_single_corpus(audio)).only()

    def transcribe_corpus(
        self, corpus: PathLike | Corpus, *, work: PathLike | None = None
    ) -> Results[Transcript]:
        """The words of each utterance. All that a speaker says helps to adapt to them.

        A call that is cut short leaves its results in the folder `work`, where the next goes on.
        """
        corpus = as_corpus(corpus, need_text=False)
        return work_through(
            corpus, self._front_end, "Transcribing", self._transcribe, work, self._settings
        )

    def stream(self, rate: int | None = None, *, pause: float | None = None) -> "Stream":
        """For live audio at `rate` Hz, by default the model's. `pause` seconds end an utterance."""
        from senone.model.streaming import Stream

        if not self._can_stream:
            raise SenoneError("the stack decoder cannot take live audio; use the tree decoder")
        return Stream(self._search, rate, pause, self._pause_label, self._keeps_lattices)

    def _transcribe(self, analysed: Analysed, advance: Advance) -> Iterator[Transcript]:
        pieces = Pieces.at_pauses(analysed.frames)
        frames = self._front_end.apply(pieces.of(analysed.frames, _TURN))
        lattices = self._search.lattices(frames, pieces, analysed.frames.speakers)
        for n, own in enumerate(self._search.sentences(pieces).by_utterance()):
            utterance, duration = analysed.utterances[n], float(analysed.durations[n])
            words: list[Interval] = []
            kept, score = [], 0.0
            # Loud steady noise, which no pause in training was like, is no word either.
            has_speech = frames.speech[slice(*analysed.frames.offsets[n : n + 2])].any()
            for lattice in islice(lattices, len(own)):
                lattice = replace(lattice, times=utterance.start + lattice.times.clip(0, duration))
                if (hypothesis := self._search.words(lattice)) is None:
                    log.warning(
                        "%s: no sentence of the grammar fits; it has no words", utterance.id
                    )
                else:
                    words += hypothesis.words if has_speech else ()
                    score += hypothesis.score
                    kept += [lattice] * self._keeps_lattices
                advance(duration / len(own))
            span = (utterance.start, utterance.start + duration)
            words = [*with_pauses(words, self._pause_label, *span)] if self._pause_label else words
            whole = concatenate(kept) if kept else None
            names = (utterance.recording, utterance.speaker)
            yield Transcript(
                utterance.id,
                tuple(words),
                *span,
                *names,
                score,
                lattice=whole,
                channel=utterance.channel_name,
            )


def with_pauses(phones: list[Interval], label: str, start: float, end: float) -> Iterator[Interval]:
    """The phones, and each gap with a label and the lesser confidence of its neighbours."""
    for before, after in pairwise([None, *phones, None]):
        first, last = before.end if before else start, after.start if after else end
        if last - first > _LEAST_PAUSE:
            scores = [each.score or 0.0 for each in (before, after) if each]
            yield Interval(label, first, last, min(scores, default=1.0))
        if after:
            yield after
