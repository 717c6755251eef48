"""The passes of recognition: quick ones to adapt to each speaker, then the search in earnest."""

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from senone.acoustic import Posteriors, Scorer, accumulate, score_frames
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
from senone.transforms import RegressionTree, mllr

_CHUNK = 256  # frames scored at a time
ROUNDS = [(6000, 600), (20000, 600)]
MLLR = dict(on=True, least_frames=200, prior_frames=500, variances=False, classes=16)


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
        scorers = {}
        if self.adapt and self.parts.unadapted is not None:
            for most_frames, tokens in ROUNDS:
                speech = self._recognised_speech(
                    voices, sample_of_each_speaker(frames, most_frames), tokens
                )
                voices = voices.adapted(speech)
            if MLLR["on"]:
                ac = voices.acoustic
                tree = RegressionTree.of(ac.mixtures, ac.speech_senones, MLLR["classes"])
                who = frames.speakers.repeat(frames.lengths)[speech.rows]
                for s in np.unique(who):
                    st = accumulate(
                        ac.mixtures.scorer, voices.frames.values, speech.where(who == s)
                    )
                    scorers[s] = mllr(
                        ac.mixtures,
                        st,
                        tree,
                        MLLR["least_frames"],
                        MLLR["prior_frames"],
                        variances=MLLR["variances"],
                    ).scorer
        decode, scorer = self._decoding(self.beams), voices.acoustic.mixtures.scorer
        return map_shards(
            lambda n: decode(scorers.get(frames.speakers[n], scorer), voices.frames[n], starts[n]),
            range(len(frames)) if chosen is None else chosen,
        )

    def _recognised_speech(self, voices: Voices, utterances: Ints, tokens: int) -> Posteriors:
        """The phones that a narrow search hears in some utterances, aligned with their frames."""
        beams = replace(self.beams, lattice=0.0, most_tokens=min(tokens, self.beams.most_tokens))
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
        return paths.speech_posteriors(voices.acoustic)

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
