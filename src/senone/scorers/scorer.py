"""The interface between an acoustic model and everything that searches."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from senone.acoustic import AcousticModel, Posteriors
from senone.features import Frames
from senone.runtime.arrays import Floats, Ints, Seconds
from senone.runtime.parallel import map_shards
from senone.search.graph import Graph
from senone.search.viterbi import BEAM, Paths, best_paths
from senone.transforms.fmllr import LEAST_FRAMES


@dataclass(frozen=True)
class Supervision:
    """Where speaker adaptation gets its senone labels, and how far it may trust them."""

    label: Callable[["SpeakerScores", Ints], Posteriors]
    """Aligns some utterances under the scores so far: with a transcript, or with a first pass."""
    passes: tuple[Seconds, ...] = (math.inf,)
    """How much of each speaker's speech is labelled, in each round of adaptation."""
    full_transform_frames: float = LEAST_FRAMES
    """A speaker with fewer labelled frames gets a diagonal fMLLR transform."""
    mllr: bool = False
    """Whether the means move too, after the features."""
    final_search: Callable[["SpeakerScores", Ints], Posteriors] | None = None
    """Searches some utterances for good, and labels them. Gaussians then adapt in rounds, and the
    scores that they return are for the utterances that it has not been given."""


class AcousticScorer(ABC):
    """Scores frames by senone, for decoding, streaming, alignment and tuning.

    A subclass sets `acoustic` and defines `log_likelihoods`. One that adapts to speakers also
    overrides `adapt` and `online`. So must one that looks at neighbouring frames override `online`,
    as a stream scores a few frames at a time.

    Examples
    --------
    >>> frames = np.zeros((5, model.front_end.dimensions), np.float32)
    >>> model.scorer.log_likelihoods(frames).shape == (5, len(model.acoustic.transitions))
    True
    """

    acoustic: AcousticModel
    """The HMMs whose senones it scores."""
    scale: float = 1.0
    """Kaldi's acoustic scale: the factor that makes its scores spread as those of Gaussians on
    MFCCs do. Searches apply it first, so their beams, weights and thresholds suit any scorer."""

    @abstractmethod
    def log_likelihoods(self, frames: Floats) -> Floats:
        """(frames, senones), for (frames, dimensions) of one utterance by an unknown speaker."""

    def adapt(self, frames: Frames, supervision: Supervision | None = None) -> "SpeakerScores":
        """The scores of `frames`; with `supervision`, adapted to each of their speakers."""
        return SpeakerScores(self.acoustic, frames, self)

    def online(self, *, adapt: bool = True) -> "OnlineAdaptation":
        """The scores of one live speaker."""
        return OnlineAdaptation(self)

    def choose(self, frames: Frames) -> Sequence["AcousticScorer"]:
        """The scorer for each utterance, where this is a set of them for kinds of speaker."""
        return [self] * len(frames)

    def for_alignment(self) -> "AcousticScorer":
        """The scorer with which a model aligns. Knowing the words, a cheaper one may do."""
        return self

    def scaled(self, frames: Floats) -> Floats:
        """`log_likelihoods` times `scale`, as the searches take them."""
        return np.ascontiguousarray(self.scale * self.log_likelihoods(frames), np.float32)


@dataclass(frozen=True, eq=False)
class SpeakerScores:
    """The scaled scores of some utterances, under all that is known of their speakers."""

    acoustic: AcousticModel
    frames: Frames
    scorer: AcousticScorer

    def chunks(self, utterance: int) -> Iterator[Floats]:
        """An utterance's (frames, senones) scores, a few seconds at a time or all at once."""
        yield self.scorer.scaled(self.frames[utterance])

    def merged_chunks(
        self, utterance: int, change: float | None = 0
    ) -> Iterator[tuple[Floats, Ints]]:
        """As `chunks`, each with how many frames its rows stand for.

        Frames of a pause may share a row, and so may those of speech that differ by less than
        `change`: see `merged_frames`. With None, none do.
        """
        return ((chunk, np.ones(len(chunk), np.int64)) for chunk in self.chunks(utterance))

    def best_paths(self, graph: Graph, utterances: Ints | None = None, beam: float = BEAM) -> Paths:
        """The Viterbi alignment of `utterances`, by default all, with those of `graph`."""
        return best_paths(graph, self.acoustic, self.frames, utterances, beam, scores=self._whole)

    def garbage_scores(self, utterances: Ints) -> Floats:
        """(frames of `utterances`,): under the garbage model, which stands for any speech."""
        garbage = self.acoustic.garbage_senone
        columns = map_shards(lambda n: self._whole(n)[:, garbage].copy(), utterances)
        return np.concatenate([np.zeros(0, np.float32), *columns])

    def _whole(self, utterance: int) -> Floats:
        return np.concatenate([*self.chunks(utterance)])


class OnlineAdaptation:
    """The scaled scores of live speech. This base class learns nothing about the speaker."""

    longest_replay: Seconds = 6.4
    """The longest utterance that can be scored again without holding up a result."""

    def __init__(self, scorer: AcousticScorer) -> None:
        self.scorer = scorer

    def start_utterance(self) -> None:
        """Drop any frames that were kept as context."""

    def scores(self, frames: Frames, *, last: bool) -> Floats:
        """(frames, senones). Frames that lack context may wait for more, or for the `last`."""
        if not len(frames.values):
            return np.zeros((0, len(self.scorer.acoustic.transitions)), np.float32)
        return self.scorer.scaled(frames.values)

    def learn(
        self, frames: Frames, label: Callable[[SpeakerScores], Posteriors], *, final: bool
    ) -> bool:
        """Adapt to one utterance, which `label` aligns. Return False if it is another speaker's.

        Unless the labels are `final`, the next call replaces what this one adds.
        """
        return True


def by_scorer(
    scorers: Sequence[AcousticScorer], frames: Frames
) -> Iterator[tuple[AcousticScorer, Ints, Frames]]:
    """Each scorer that `choose` chose, with the numbers and the frames of its utterances."""
    for scorer in {id(scorer): scorer for scorer in scorers}.values():
        utterances = np.flatnonzero([chosen is scorer for chosen in scorers])
        is_all = len(utterances) == len(frames)
        yield scorer, utterances, frames if is_all else frames.select(utterances)
