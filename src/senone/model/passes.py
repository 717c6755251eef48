"""The passes of recognition: quick ones to adapt to each speaker, then the search in earnest."""

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from senone.acoustic import Posteriors, Scorer, score_frames
from senone.acoustic.inventory import GENDERS
from senone.features import Frames
from senone.model.parts import Parts
from senone.model.voices import Voices, sample_of_each_speaker
from senone.runtime.arrays import Floats, Ints
from senone.runtime.parallel import map_shards
from senone.search.decoding import Beams, Decoder, SearchSpace
from senone.search.lattice import Lattice, best_labels
from senone.search.transcripts import Transcripts
from senone.search.viterbi import best_paths
from senone.search.weights import Weights

_CHUNK = 256  # frames scored at a time
_QUICK_TOKENS = 300  # in a pass that only serves adaptation, which a few more errors do not harm
_FIRST_FRAMES, _SECOND_FRAMES = 3_000, 60_000  # of each speaker, in the two such passes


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
        voices = Voices.unknown(self.parts, frames)
        if (genders := voices.genders()) is not None:
            return self._lattices_by_gender(frames, starts, chosen, genders)
        scorers: dict[int, Scorer] = {}
        if self.adapt and self.parts.unadapted is not None:
            first = sample_of_each_speaker(frames, _FIRST_FRAMES)
            voices = voices.adapted(self._recognised_speech(voices, first))
            # A speaker who said more than that is heard again, now with fewer errors.
            talkative = np.isin(frames.speakers, np.delete(frames.speakers, first))
            if talkative.any():
                second = sample_of_each_speaker(frames, _SECOND_FRAMES, np.flatnonzero(talkative))
                speech = self._recognised_speech(voices, second)
                voices = voices.adapted(speech)
                scorers = voices.own_scorers(speech)
        decode, common = self._decoding(self.beams), voices.acoustic.mixtures.scorer
        return map_shards(
            lambda n: decode(scorers.get(frames.speakers[n], common), voices.frames[n], starts[n]),
            range(len(frames)) if chosen is None else chosen,
        )

    def _lattices_by_gender(
        self, frames: Frames, starts: Ints, chosen: Ints | None, genders: Ints
    ) -> Iterator[Lattice]:
        chosen = np.arange(len(frames)) if chosen is None else chosen
        found: dict[int, Lattice] = {}
        for gender in np.unique(genders[chosen]).tolist():
            own = chosen[genders[chosen] == gender]
            lattices = self._of_genders[gender].lattices(frames.select(own), starts[own])
            found.update(zip(own.tolist(), lattices, strict=True))
        return (found.pop(n) for n in chosen.tolist())

    @cached_property
    def _of_genders(self) -> list["Passes"]:
        from senone.model.genders import for_gender

        halves = [for_gender(self.parts, gender) for gender in range(len(GENDERS))]
        return [replace(self, parts=half, space=self.space.under(half.acoustic)) for half in halves]

    def _recognised_speech(self, voices: Voices, utterances: Ints) -> Posteriors:
        """The phones that a narrow search hears in some utterances, aligned with their frames."""
        beams = replace(self.beams, lattice=0.0, most_tokens=_QUICK_TOKENS)
        decode, scorer = self._decoding(beams), voices.acoustic.mixtures.scorer
        table = self.space.table

        def words_of(n: int) -> Ints:
            lattice = decode(scorer, voices.frames[n], 0)
            return np.array(
                [table.rows[lattice.words[label]] for label in best_labels(lattice)], int
            )

        heard = dict(zip(utterances.tolist(), map_shards(words_of, utterances), strict=True))
        rows = [heard.get(n, np.zeros(0, int)) for n in range(len(voices.frames))]
        graph = Transcripts(table, rows, voices.acoustic.inventory).graph()
        paths = best_paths(graph, voices.acoustic, voices.frames, utterances)
        return paths.posteriors(voices.acoustic)

    def _decoding(self, beams: Beams) -> Callable[[Scorer, Floats, int], Lattice]:
        """A function that decodes one utterance, with a decoder for each thread that calls it."""
        threads = threading.local()

        def decode(scorer: Scorer, frames: Floats, start: int) -> Lattice:
            if not hasattr(threads, "decoder"):
                threads.decoder = Decoder(self.space, self.weights, beams)
            for first in range(0, len(frames), _CHUNK):
                threads.decoder.advance(score_frames(scorer, frames[first : first + _CHUNK]))
            return threads.decoder.finish(
                lambda at: self.parts.front_end.boundary_times(start + at)
            )

        return decode
