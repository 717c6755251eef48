"""Gender-dependent models: a scorer for each gender, and choosing a speaker's by likelihood."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from senone.acoustic import AcousticModel, score_frames
from senone.acoustic.inventory import GENDER, GENDERS
from senone.features import Frames
from senone.runtime.arrays import Floats, Ints
from senone.runtime.parallel import map_shards
from senone.scorers.gaussians import GaussianScorer, ScorerModel
from senone.scorers.scorer import AcousticScorer
from senone.search.transcripts import Transcripts

_SAMPLE_FRAMES = 1000  # of each speaker


@dataclass(frozen=True, eq=False)
class GenderScorer(AcousticScorer):
    """A set of scorers, one for each of `GENDERS`, each with only that gender's senones."""

    acoustic: AcousticModel
    """Speaker-independent, with the senones of both."""
    scorers: tuple[AcousticScorer, ...]

    @classmethod
    def of(cls, gaussians: GaussianScorer, scorer_model: ScorerModel | None) -> Self:
        """From a model whose tree asks about gender."""
        model, unadapted, scorers = gaussians.acoustic, gaussians.unadapted, []
        for gender in range(len(GENDERS)):
            tree, kept = model.tree.given(GENDER, gender).pruned()
            mixtures, transitions = model.mixtures.select(kept), model.transitions[kept]
            acoustic = replace(model, tree=tree, mixtures=mixtures, transitions=transitions)
            half = replace(
                gaussians, acoustic=acoustic, unadapted=unadapted and unadapted.select(kept)
            )
            scorers.append(scorer_model.select(kept).scorer(half) if scorer_model else half)
        return cls(gaussians.speaker_independent, tuple(scorers))

    def log_likelihoods(self, frames: Floats) -> Floats:
        return score_frames(self.acoustic.mixtures.scorer, frames)

    def choose(self, frames: Frames) -> Sequence[AcousticScorer]:
        return [self.scorers[gender] for gender in likeliest_genders(self.acoustic, frames)]

    def for_alignment(self) -> AcousticScorer:
        return replace(self, scorers=tuple(scorer.for_alignment() for scorer in self.scorers))


def with_likeliest_genders(
    transcripts: Transcripts, model: AcousticModel, frames: Frames
) -> Transcripts:
    """Tagged so as to align under all of `model`, if its tree asks about gender."""
    genders = likeliest_genders(model, frames) if model.tree.asks(GENDER) else None
    return replace(transcripts, genders=genders)


def likeliest_genders(model: AcousticModel, frames: Frames) -> Ints:
    """(utterances,): the index in `GENDERS` under which each speaker's speech is most likely.

    The words are not needed: a frame's density is the mean of those of the gender's senones.
    """
    senone_sets = [model.tree.given(GENDER, gender).pruned()[1] for gender in range(len(GENDERS))]
    senone_sets = [senones[model.speech_senones[senones]] for senones in senone_sets]
    speakers, of_utterances = np.unique(frames.speakers, return_inverse=True)

    def choose(speaker: int) -> int:
        rows = frames.rows(np.flatnonzero(frames.speakers == speaker))
        if not len(rows := rows[frames.speech[rows]]):
            return 0
        sample = frames.values[rows[:: -(-len(rows) // _SAMPLE_FRAMES)]]
        scores = score_frames(model.mixtures.scorer, sample)
        densities = np.exp(scores - scores.max(1, keepdims=True)) + np.float32(1e-30)
        return int(np.argmax([np.log(densities[:, kept].mean(1)).sum() for kept in senone_sets]))

    return np.array([*map_shards(choose, speakers)], int)[of_utterances]
