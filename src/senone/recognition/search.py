"""The final decoding pass, with adapted scores and full beams: frames in, lattices out."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, Protocol

import numpy as np

from senone.acoustic import AcousticModel, Posteriors
from senone.features import Frames
from senone.lm import LanguageModel
from senone.recognition.first_pass import ThreadDecoders, first_pass
from senone.recognition.labelling import Sentence, best_sentence, weighted_labels
from senone.recognition.rejection import Verifier
from senone.recognition.rescoring import Rescorer
from senone.recognition.system import System
from senone.runtime.arrays import Bools, Floats, Ints, Seconds
from senone.runtime.parallel import map_shards
from senone.scorers import AcousticScorer, GaussianScorer, SpeakerScores
from senone.scorers.scorer import by_scorer
from senone.search.decoding import Beams, SearchSpace
from senone.search.lattice import Calibration, Hypothesis, Lattice, confident_words
from senone.search.weights import Weights
from senone.segmentation import FrameSegments

_WIDER = 8  # times the beams, for a second try
_BEFORE_ROUNDS: Seconds = 150.0  # of a speaker in the first pass, if the final one goes on adapting
_NO_FRAMES = np.zeros(0, bool)


class AnyDecoder(Protocol):
    """The prefix-tree decoder or the stack decoder."""

    def advance(self, scores: Floats, durations: Ints | None = None) -> None: ...

    def finish(self, seconds: Callable[[Ints], Floats]) -> Lattice: ...


class Scored(NamedTuple):
    """A segment that is ready to be decoded."""

    scorer: AcousticScorer
    scores: SpeakerScores
    place: int
    """Among the utterances of `scores`."""

    def chunks(self, *, merged: bool = True) -> Iterator[tuple[Floats, Ints]]:
        """Scores, and how many frames each of their rows stands for."""
        return self.scores.merged_chunks(self.place, 0 if merged else None)


@dataclass(frozen=True, eq=False)
class Search:
    """Decoding with the prefix tree. Subclasses decode under a grammar, or with a stack."""

    system: System
    space: SearchSpace
    weights: Weights
    beams: Beams
    adapt: bool = True
    lm: LanguageModel | None = None
    """If it is not the one in `space`, which only stands in for it, it rescores the lattices."""
    reject: bool = False
    """Whether `space` is a grammar's, and speech that fits it badly is to be left out."""

    def lattices(
        self, frames: Frames, segments: FrameSegments, speakers: Ints
    ) -> Iterator[Lattice]:
        """One for each of `sentences(segments)`. `speakers` are those of the whole utterances."""
        lattices = self.decode_all(frames, segments.starts)
        return map(self.rescorer().rescored, lattices, speakers[segments.utterances])

    def sentences(self, segments: FrameSegments) -> FrameSegments:
        """What gets a lattice each: the segments, or under a grammar the whole utterances."""
        return segments

    def words(self, lattice: Lattice, speech: Bools = _NO_FRAMES) -> Hypothesis | None:
        """The minimum-Bayes-risk (MBR) words, with confidences; None if a grammar has none.

        Only a grammar needs `speech`: the VAD's mask, from the first frame of the utterance on.
        """
        outputs, best = self.system.outputs, self._best(lattice, speech)
        if best is None or not outputs:
            return best
        labels = (outputs.get(self.system.lexicon.key(w.label), w.label) for w in best.words)
        pairs = zip(best.words, labels, strict=True)
        return replace(best, words=tuple(replace(w, label=label) for w, label in pairs if label))

    def decode_all(
        self, frames: Frames, starts: Ints, chosen: Ints | None = None
    ) -> Iterator[Lattice]:
        """The lattice of each segment, or each chosen one, whose first frames are `starts`."""
        decoders, early = ThreadDecoders(self.weights, self.beams), dict[int, Lattice]()

        def decode(scored: Scored, start: int) -> Lattice:
            decoder = decoders.of(self.space_for(scored.scorer))
            return self.decode(decoder, scored.chunks(), start)

        def final_search(segments: Ints, scores: SpeakerScores, places: Ints) -> Posteriors:
            def label(place: int) -> Sentence:
                start, length = starts[segment := segments[place]], scores.frames.lengths[place]
                early[segment] = decode(Scored(scores.scorer, scores, place), start)
                times = self.system.front_end.boundary_times(start + np.arange(length))
                return best_sentence(early[segment].with_weights(self.system.weights), times)

            space, sentences = self.space_for(scores.scorer), map_shards(label, places)
            return weighted_labels(self.system, space, [*sentences], scores, places)

        scored = self.scored(frames, final_search=final_search if chosen is None else None)
        return map_shards(
            lambda n: early.pop(n, None) or decode(scored[n], starts[n]),
            range(len(frames)) if chosen is None else chosen,
        )

    def scored(
        self,
        frames: Frames,
        scorers: Sequence[AcousticScorer] | None = None,
        final_search: Callable[[Ints, SpeakerScores, Ints], Posteriors] | None = None,
    ) -> dict[int, Scored]:
        """The scores of each segment, adapted to its speaker on a first pass.

        `final_search` is that of `Supervision`, which first takes the segments of a scorer.
        """
        scored = {}
        for scorer, segments, part in by_scorer(
            scorers or self.system.scorer.choose(frames), frames
        ):
            space = self.space_for(scorer)
            supervision = first_pass(self.system, space, self.weights, self.beams, self.reject)
            if final_search and isinstance(scorer, GaussianScorer):
                passes = tuple(min(seconds, _BEFORE_ROUNDS) for seconds in supervision.passes)
                search = partial(final_search, segments)
                supervision = replace(supervision, passes=passes, final_search=search)
            scores = scorer.adapt(part, supervision if self.adapt else None)
            for place, segment in enumerate(segments.tolist()):
                scored[segment] = Scored(scorer, scores, place)
        return scored

    def decode(
        self, decoder: AnyDecoder, chunks: Iterable[tuple[Floats, Ints]], start: int
    ) -> Lattice:
        """The lattice of one segment, whose times begin at frame `start`."""
        for chunk in chunks:
            decoder.advance(*chunk)
        boundary_times = self.system.front_end.boundary_times
        return self.with_calibration(decoder.finish(lambda at: boundary_times(start + at)))

    def with_calibration(self, lattice: Lattice) -> Lattice:
        """A decoder's lattice, with all that its confidences need."""
        calibration = self.system.calibration or Calibration(self.system.weights.lm)
        return replace(lattice, calibration=calibration)

    def is_outside(self, lattice: Lattice, speech: Bools) -> bool:
        """Whether some of the speech is sure to be rejected."""
        verifier = Verifier(self.with_calibration(lattice), speech, self.space.hop)
        return self.reject and bool(verifier.outside_spans())

    def has_sentence(self, lattice: Lattice) -> bool:
        """Whether the speech so far has words, and could end here."""
        return bool((sentence := self.words(lattice)) and sentence.words)

    def space_for(self, scorer: AcousticScorer) -> SearchSpace:
        """The search space in the senones of a scorer that the system's has chosen."""
        if (acoustic := scorer.acoustic) is self.system.scorer.acoustic:
            return self.space
        if (space := self._spaces.get(acoustic)) is None:
            space = self._spaces[acoustic] = self.space.under(acoustic)
        return space

    def rescorer(self) -> Rescorer:
        """A lattice rescorer that has seen no speaker's topic yet."""
        return Rescorer(None if self.lm is self.space.lm else self.lm)

    def beams_to_try(self, *, stack: bool = False) -> tuple[Beams, Beams]:
        """The usual beams, and the retry beams for when the LM forbids all that those have kept.

        A `stack` decoder matches a word before it asks the LM, so a forbidden one may lead by far.
        """
        usual = self.beams
        states = math.inf if stack else _WIDER * usual.states
        tokens = _WIDER // 2 * usual.most_tokens
        return usual, replace(usual, states=states, words=_WIDER * usual.words, most_tokens=tokens)

    def _best(self, lattice: Lattice, speech: Bools) -> Hypothesis | None:
        return confident_words(lattice)

    @cached_property
    def _spaces(self) -> dict[AcousticModel, SearchSpace]:
        return {}
