"""The passes of recognition: quick ones to adapt to each speaker, then the search in earnest."""

import math
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from senone.acoustic import Posteriors
from senone.acoustic.inventory import GENDERS
from senone.features import Frames
from senone.model.parts import Parts
from senone.model.speaker_scores import Scores, speaker_scores
from senone.model.voices import Voices, sample_of_each_speaker
from senone.runtime.arrays import Floats, Ints
from senone.runtime.parallel import map_shards
from senone.search.decoding import Beams, Decoder, SearchSpace
from senone.search.lattice import Lattice
from senone.search.transcripts import Transcripts
from senone.search.viterbi import best_paths
from senone.search.weights import Weights

# A few more errors do little harm in a pass that only serves adaptation.
_QUICK_TOKENS, _QUICK_BEAM = 0.4, 0.85  # shares of those of the last pass
_ENOUGH_TOKENS = 1200
_FIRST_FRAMES, _SECOND_FRAMES = 3_000, 60_000  # of each speaker, in the two such passes


class Searcher(Protocol):
    """Either decoder."""

    def advance(self, scores: Floats) -> None: ...

    def finish(self, seconds: Callable[[Ints], Floats]) -> Lattice: ...


@dataclass(frozen=True)
class Passes:
    """Frames in, lattices out."""

    parts: Parts
    space: SearchSpace
    weights: Weights
    beams: Beams
    adapt: bool = True

    def lattices(
        self, frames: Frames, starts: Ints, chosen: Ints | None = None
    ) -> Iterator[Lattice]:
        """One for each utterance, or each chosen one; its times begin at the frame in `starts`."""
        genders = self.genders(frames)
        scores, decoder = self.scores(frames, genders), self._decoders(self.beams)
        return map_shards(
            lambda n: self.decode(decoder(self.of_gender(genders, n).space), scores(n), starts[n]),
            range(len(frames)) if chosen is None else chosen,
        )

    def genders(self, frames: Frames) -> Ints | None:
        """Of each utterance, if the model has HMMs for each gender."""
        return Voices.unknown(self.parts, frames).genders()

    def of_gender(self, genders: Ints | None, n: int) -> "Passes":
        """The passes with only the senones that utterance `n` may use."""
        return self if genders is None else self._of_genders[genders[n]]

    def scores(self, frames: Frames, genders: Ints | None) -> Scores:
        """Adapt to each speaker."""
        if genders is not None:
            return self._scores_by_gender(frames, genders)
        voices = Voices.unknown(self.parts, frames)
        heard = None
        if self.adapt and self.parts.unadapted is not None:
            first = sample_of_each_speaker(frames, _FIRST_FRAMES)
            voices = voices.adapted(heard := self._recognised_speech(voices, first))
            # A speaker who said more than that is heard again, now with fewer errors.
            talkative = np.isin(frames.speakers, np.delete(frames.speakers, first))
            if talkative.any():
                second = sample_of_each_speaker(frames, _SECOND_FRAMES, np.flatnonzero(talkative))
                speech = self._recognised_speech(voices, second)
                voices = voices.adapted(speech)
                heard = heard.where(~talkative.repeat(frames.lengths)[heard.rows]) + speech
        return speaker_scores(voices, heard, self.parts.hybrid)

    def decode(self, decoder: Searcher, scores: Iterable[Floats], start: int) -> Lattice:
        """The lattice of one utterance, whose times begin at frame `start`."""
        for chunk in scores:
            decoder.advance(chunk)
        return decoder.finish(lambda at: self.parts.front_end.boundary_times(start + at))

    def _scores_by_gender(self, frames: Frames, genders: Ints) -> Scores:
        own = {gender: np.flatnonzero(genders == gender) for gender in np.unique(genders)}
        scores = {g: self._of_genders[g].scores(frames.select(own[g]), None) for g in own}
        return lambda n: scores[genders[n]](int(np.searchsorted(own[genders[n]], n)))

    @cached_property
    def _of_genders(self) -> list["Passes"]:
        from senone.model.genders import for_gender

        halves = [for_gender(self.parts, gender) for gender in range(len(GENDERS))]
        return [replace(self, parts=half, space=self.space.under(half.acoustic)) for half in halves]

    def _recognised_speech(self, voices: Voices, utterances: Ints) -> Posteriors:
        """The phones that a narrow search hears in some utterances, aligned with their frames.

        It keeps to the model's own weights. Others then change only the last search, and so give
        nearly the words that they give on a lattice.
        """
        own = self.parts.weights
        share = _QUICK_BEAM * (Beams.suiting(own).states / Beams.suiting(self.weights).states)
        tokens = min(math.ceil(_QUICK_TOKENS * self.beams.most_tokens), _ENOUGH_TOKENS)
        beams = Beams(share * self.beams.states, share * self.beams.words, 0.0, tokens)
        decoders, scores = replace(self, weights=own)._decoders(beams), speaker_scores(voices)

        def words_of(n: int) -> list[str]:
            decoder = decoders(self.space)
            for chunk in scores(n):
                decoder.advance(chunk)
            return decoder.finish_words()

        heard = dict(zip(utterances.tolist(), map_shards(words_of, utterances), strict=True))
        graph = self.transcripts([heard.get(n, []) for n in range(len(voices.frames))]).graph()
        paths = best_paths(graph, voices.acoustic, voices.frames, utterances)
        return paths.posteriors(voices.acoustic)

    def transcripts(self, sentences: list[list[str]]) -> Transcripts:
        """What was heard. Pieces are joined, so that no pause or word edge comes between them."""
        table, inventory = self.space.table, self.parts.acoustic.inventory
        if not table.joins.any():
            rows = [np.array([table.rows[word] for word in each], int) for each in sentences]
            return Transcripts(table, rows, inventory)
        from senone.lexicon.pieces import join_pieces

        words = [join_pieces([table.words[table.rows[p]] for p in each]) for each in sentences]
        return Transcripts.of(words, inventory, self.parts.pauses)

    def _decoders(self, beams: Beams) -> Callable[[SearchSpace], Decoder]:
        """A function that gives each thread that calls it a decoder of its own."""
        threads = threading.local()

        def own(space: SearchSpace) -> Decoder:
            if getattr(threads, "space", None) is not space:
                threads.space, threads.decoder = space, Decoder(space, self.weights, beams)
            decoder: Decoder = threads.decoder
            return decoder

        return own
