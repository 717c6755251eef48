"""The GMM scorer, and the interface of trained parts that build another scorer on it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from senone.acoustic import AcousticModel, Mixtures, Posteriors, score_frames
from senone.acoustic.merging import allowed_changes, merged_frames
from senone.acoustic.quantised import quantised_scores
from senone.features import Frames
from senone.runtime.arrays import Floats, Ints
from senone.runtime.errors import SenoneError
from senone.runtime.parallel import map_shards
from senone.scorers.adaptation import SpeakerAdaptation, sample_of_each_speaker
from senone.scorers.online import OnlineFmllr
from senone.scorers.rounds import adapted_in_rounds
from senone.scorers.scorer import AcousticScorer, OnlineAdaptation, SpeakerScores, Supervision
from senone.search.graph import Graph
from senone.search.viterbi import BEAM, Paths, best_paths

_CHUNK = 256


def chunk_slices(count: int) -> Iterator[slice]:
    """Of so many rows, few at a time: their scores stay in the cache until they are searched."""
    return (slice(at, at + _CHUNK) for at in range(0, count, _CHUNK))


@dataclass(frozen=True, eq=False)
class GaussianScorer(AcousticScorer):
    """A Gaussian mixture for each senone, which may be speaker-adaptively trained (SAT).

    Searches use its Gaussians directly. To change its scores, wrap it in another `AcousticScorer`.
    """

    acoustic: AcousticModel
    unadapted: Mixtures | None = None
    """After SAT: the speaker-independent Gaussians, for frames that have had no fMLLR."""
    adapts_to_align: bool = True

    @property
    def speaker_independent(self) -> AcousticModel:
        """The model for a speaker of whom nothing is known."""
        return self.acoustic.with_mixtures(self.unadapted or self.acoustic.mixtures)

    def log_likelihoods(self, frames: Floats) -> Floats:
        return score_frames(self.speaker_independent.mixtures.scorer, frames)

    def adapt(self, frames: Frames, supervision: Supervision | None = None) -> "GaussianScores":
        speakers = SpeakerAdaptation(self.acoustic, frames)
        scores = GaussianScores(self.speaker_independent, frames, self, speakers)
        if supervision is None or self.unadapted is None:
            return scores
        is_pending, labels = np.ones(len(frames), bool), None
        for seconds in supervision.passes:
            sample = sample_of_each_speaker(frames, seconds, np.flatnonzero(is_pending))
            new = supervision.label(scores, sample)
            speakers = speakers.with_fmllr(new, supervision.full_transform_frames)
            is_kept = ~is_pending.repeat(frames.lengths)
            labels = new if labels is None else labels.where(is_kept[labels.rows]) + new
            scores = GaussianScores(self.acoustic, speakers.frames, self, speakers, labels)
            # A speaker who said more than that is labelled again, now with fewer errors.
            is_pending[sample] = False
            if not (is_pending := np.isin(frames.speakers, frames.speakers[is_pending])).any():
                break
        if labels is not None and (search := supervision.final_search):
            speakers = adapted_in_rounds(
                speakers, labels, lambda now, chosen: search(replace(scores, speakers=now), chosen)
            )
        elif labels is not None and supervision.mllr:
            speakers = speakers.with_mllr(labels)
        return GaussianScores(self.acoustic, speakers.frames, self, speakers, labels)

    def online(self, *, adapt: bool = True) -> "OnlineGaussians":
        return OnlineGaussians(self, adapt)

    def for_alignment(self) -> AcousticScorer:
        return self if self.adapts_to_align else GaussianScorer(self.speaker_independent)


@dataclass(frozen=True, eq=False)
class GaussianScores(SpeakerScores):
    """`frames` have had their speakers' fMLLR, if any, and `acoustic` is the model of them."""

    speakers: SpeakerAdaptation
    labels: Posteriors | None = None
    """What the speakers were adapted to."""

    def chunks(self, utterance: int) -> Iterator[Floats]:
        return (scores for scores, _ in self.merged_chunks(utterance, None))

    def merged_chunks(
        self, utterance: int, change: float | None = 0
    ) -> Iterator[tuple[Floats, Ints]]:
        (means, durations), mixtures = self.merged(utterance, change), self.mixtures(utterance)
        for rows in chunk_slices(len(means)):
            yield quantised_scores(mixtures, means[rows]), durations[rows]

    def merged(self, utterance: int, change: float | None) -> tuple[Floats, Ints]:
        """The mean frame of each row of `merged_chunks`, and how many frames it stands for."""
        frames = self.frames
        if change is None:
            return frames[utterance], np.ones(len(frames[utterance]), np.int64)
        speech = frames.speech if frames.vad is None else frames.vad
        rows = slice(*frames.offsets[utterance : utterance + 2])
        changes = allowed_changes(speech[rows], frames.hop, change)
        return merged_frames(self.acoustic.mixtures, frames[utterance], frames.hop, changes)

    def best_paths(self, graph: Graph, utterances: Ints | None = None, beam: float = BEAM) -> Paths:
        """The kernel scores only the senones near its path. It does without MLLR."""
        return best_paths(graph, self.acoustic, self.frames, utterances, beam)

    def garbage_scores(self, utterances: Ints) -> Floats:
        table, values = self.acoustic.mixtures.scorer, self.frames.values
        table, rows = table.only([self.acoustic.garbage_senone]), self.frames.rows(utterances)
        blocks = np.array_split(rows, 1 + len(rows) // 20_000)
        return np.concatenate(
            [*map_shards(lambda at: score_frames(table, values[at])[:, 0], blocks)]
        )

    def mixtures(self, utterance: int) -> Mixtures:
        """The Gaussians of its speaker."""
        speaker = self.frames.speakers[utterance]
        return self.speakers.speaker_mixtures.get(speaker, self.acoustic.mixtures)


class OnlineGaussians(OnlineAdaptation):
    """Live speech under an fMLLR transform that each utterance improves."""

    def __init__(self, gaussians: GaussianScorer, adapt: bool) -> None:
        super().__init__(gaussians)
        self._gaussians, self._adapts = gaussians, adapt and gaussians.unadapted is not None
        self.fmllr = OnlineFmllr(gaussians.acoustic.mixtures)

    @property
    def acoustic(self) -> AcousticModel:
        """The model of the frames that `fmllr` now gives."""
        is_new = self.fmllr.transform is None
        return self._gaussians.speaker_independent if is_new else self._gaussians.acoustic

    def scores(self, frames: Frames, *, last: bool) -> Floats:
        return quantised_scores(self.acoustic.mixtures, self.fmllr(frames).values)

    def learn(
        self, frames: Frames, label: Callable[[SpeakerScores], Posteriors], *, final: bool
    ) -> bool:
        if not self._adapts:
            return True
        acoustic, unadapted = self.acoustic, self._gaussians.speaker_independent.mixtures
        labels = acoustic.for_adaptation(label(GaussianScorer(acoustic).adapt(self.fmllr(frames))))
        if final and len(labels) and self.fmllr.is_other_speaker(frames, labels, unadapted):
            return False
        if len(labels):
            self._update(frames, labels, final)
        return True

    def _update(self, frames: Frames, labels: Posteriors, final: bool) -> None:
        self.fmllr.update(frames, labels, final)


class ScorerModel(ABC):
    """Trained parameters, such as a network's, that score in place of the Gaussians or with them.

    A stage puts one in its state's `scorer_model`. To be saved with the model, it is a frozen
    dataclass under `@saved_as(NAME, ScorerModel)`.
    """

    @abstractmethod
    def scorer(self, gaussians: GaussianScorer) -> AcousticScorer:
        """The scorer of the model that has these Gaussians."""

    def check(self, acoustic: AcousticModel, dimensions: int) -> None:  # noqa: B027
        """Refuse parameters that do not fit the model and its features."""

    def select(self, senones: Ints) -> Self:
        """With only some senones, numbered anew, as gender-dependent models need."""
        raise SenoneError(f"{type(self).__name__} cannot score senones that depend on gender")

    def reestimated(self, frames: Frames, update: Callable[[Mixtures, Frames], Mixtures]) -> Self:
        """After `senone.adapt`, which can `update` any Gaussians on features of these frames."""
        return self

    def fine_tuned(self, frames: Frames, labels: Posteriors) -> Self:
        """After `senone.adapt`, for parameters that learn from the aligned senones themselves."""
        return self

    def sizes(self) -> dict[str, int]:
        """Counts of what it is made of, by name."""
        return {}
