"""The scorer of a network whose bottleneck is the model's features: only its last layer is left."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from senone.acoustic import AcousticModel, score_frames
from senone.features import Frames, Layer
from senone.runtime.arrays import Floats, Ints
from senone.runtime.errors import SenoneError
from senone.runtime.settings import check_range, saved_as
from senone.scorers.gaussians import CHUNK, GaussianScorer, ScorerModel
from senone.scorers.scorer import AcousticScorer, SpeakerScores, Supervision


@saved_as("head_model", ScorerModel)
@dataclass(frozen=True, eq=False)
class HeadModel(ScorerModel):
    """A softmax layer over the senones, and its weight beside the model's Gaussians."""

    classes: Layer
    """To each senone's log posterior less its log prior, up to a term for the frame."""
    posteriors: float
    gaussians: float
    """The weights of the two scores."""
    state_bonus: float
    """For each HMM state of speech that a path leaves. It offsets what the LM charges a phone."""

    def __post_init__(self) -> None:
        check_range("the weight of the posteriors", self.posteriors, 0.01, 100)
        check_range("the weight of the Gaussians", self.gaussians, 0, 100)
        check_range("state_bonus", self.state_bonus, -100, 100)

    def scorer(self, gaussians: GaussianScorer) -> AcousticScorer:
        transitions = gaussians.acoustic.transitions.copy()
        transitions[gaussians.acoustic.speech_senones, 1:] += self.state_bonus
        return HeadScorer(replace(gaussians.acoustic, transitions=transitions), gaussians, self)

    def select(self, senones: Ints) -> Self:
        classes = Layer(self.classes.weights[senones], self.classes.offset[senones])
        return replace(self, classes=classes)

    def check(self, acoustic: AcousticModel, dimensions: int) -> None:
        if self.classes.dimensions(dimensions) != len(acoustic.transitions) or self.classes.reach:
            raise SenoneError("the network must see one frame, and have an output for each senone")

    def sizes(self) -> dict[str, int]:
        return {"weights": self.classes.weights.size + self.classes.offset.size}


@dataclass(frozen=True, eq=False)
class HeadScorer(AcousticScorer):
    """It decodes in one pass, as an encoder's states leave little to learn of a speaker."""

    acoustic: AcousticModel
    gaussians: GaussianScorer
    head: HeadModel

    def log_likelihoods(self, frames: Floats) -> Floats:
        scores = self.head.classes(frames) * np.float32(self.head.posteriors)
        if share := self.head.gaussians:
            scores += np.float32(share) * score_frames(self.acoustic.mixtures.scorer, frames)
        return scores

    def adapt(self, frames: Frames, supervision: Supervision | None = None) -> SpeakerScores:
        return _Scores(self.acoustic, frames, self)

    def for_alignment(self) -> AcousticScorer:
        return self.gaussians.for_alignment()


class _Scores(SpeakerScores):
    def chunks(self, utterance: int) -> Iterator[Floats]:
        frames = self.frames[utterance]
        return (self.scorer.scaled(frames[at : at + CHUNK]) for at in range(0, len(frames), CHUNK))
