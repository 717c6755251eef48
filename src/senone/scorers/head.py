"""The scorer of a network whose bottleneck is the model's features: only its last layer is left."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from senone.acoustic import AcousticModel, Posteriors
from senone.features import Frames, Layer
from senone.runtime.arrays import Floats, Ints
from senone.runtime.errors import SenoneError
from senone.runtime.settings import check_range, saved_as
from senone.scorers.gaussians import GaussianScorer, ScorerModel, chunk_slices
from senone.scorers.scorer import AcousticScorer, SpeakerScores, Supervision

_BATCH, _EPOCHS, _MOST_STEPS, _RATE = 512, 4, 1500, 5e-3


@saved_as("head_model", ScorerModel)
@dataclass(frozen=True, eq=False)
class HeadModel(ScorerModel):
    """A softmax layer over the senones, which scores in place of the Gaussians."""

    classes: Layer
    """To each senone's log posterior less its log prior, up to a term for the frame."""
    scale: float
    """Kaldi's acoustic scale, as in `AcousticScorer`."""
    state_bonus: float
    """For each HMM state of speech that a path leaves. It offsets what the LM charges a phone."""

    def __post_init__(self) -> None:
        check_range("scale", self.scale, 0.01, 100)
        check_range("state_bonus", self.state_bonus, -100, 100)

    def scorer(self, gaussians: GaussianScorer) -> AcousticScorer:
        transitions = gaussians.acoustic.transitions.copy()
        transitions[gaussians.acoustic.speech_senones, 1:] += self.state_bonus
        acoustic = replace(gaussians.acoustic, transitions=transitions)
        return HeadScorer(acoustic, gaussians, self.classes, self.scale)

    def select(self, senones: Ints) -> Self:
        classes = Layer(self.classes.weights[senones], self.classes.offset[senones])
        return replace(self, classes=classes)

    def fine_tuned(self, frames: Frames, labels: Posteriors) -> Self:
        """With an affine map of the frames that lowers the cross entropy, folded into `classes`.

        A linear hidden network (Gemello and others, 2007), trained by Adam from the identity.
        """
        weights, senones = self.classes.weights[:, 0], labels.senones
        mean, deviation = frames.values.mean(0), frames.values.std(0) + 1e-3
        # What the layer lacks of a posterior; an estimate from these frames must do.
        counts = np.diff(labels.offsets) + 1
        offset = self.classes.offset + np.log(counts / counts.sum(), dtype=np.float32)
        change = np.zeros((weights.shape[1], weights.shape[1] + 1), np.float32)
        momentum, power, random = change.copy(), change.copy(), np.random.default_rng(0)
        steps = min(_EPOCHS * len(senones) // _BATCH, _MOST_STEPS)
        for step in range(steps):
            batch = random.integers(len(senones), size=_BATCH)
            values = frames.values[labels.rows[batch]]
            inputs = np.c_[(values - mean) / deviation, np.ones(_BATCH, np.float32)]
            logits = (values + inputs @ change.T) @ weights.T + offset
            errors = np.exp(logits - logits.max(1, keepdims=True))
            errors /= errors.sum(1, keepdims=True)
            errors[np.arange(_BATCH), senones[batch]] -= 1
            gradient = (errors @ weights).T @ inputs
            momentum += 0.1 * (gradient - momentum)
            power += (gradient**2 - power) / min(step + 1, 100)
            change -= _RATE * (1 - step / steps) * momentum / (np.sqrt(power) + 1e-8)
        turn = weights @ (change[:, :-1] / deviation)
        shift = weights @ change[:, -1] - turn @ mean
        return replace(self, classes=Layer((weights + turn)[:, None], self.classes.offset + shift))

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
    classes: Layer
    scale: float

    def log_likelihoods(self, frames: Floats) -> Floats:
        return self.classes(frames)

    def adapt(self, frames: Frames, supervision: Supervision | None = None) -> SpeakerScores:
        return _Scores(self.acoustic, frames, self)

    def for_alignment(self) -> AcousticScorer:
        return self.gaussians.for_alignment()


class _Scores(SpeakerScores):
    def chunks(self, utterance: int) -> Iterator[Floats]:
        frames = self.frames[utterance]
        return (self.scorer.scaled(frames[rows]) for rows in chunk_slices(len(frames)))
