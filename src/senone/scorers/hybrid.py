"""The hybrid scorer: a TDNN on the fMLLR features, beside the Gaussians.

Three experts score each senone: the model's Gaussians, Gaussians of the network's bottleneck
(Grézl, Karafiát, Kontár and Černocký, 2007), and the network's posteriors over the priors
(Bourlard and Morgan, 1994). Their errors differ, so a weighted sum is better than any of them.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from senone.acoustic import AcousticModel, Mixtures, Posteriors
from senone.acoustic.quantised import quantised_scores
from senone.features import Branches, Frames, Layer, Select, Step, Tdnn
from senone.features.online import OnlineChain
from senone.features.source import Source
from senone.features.steps import run_chain
from senone.runtime.arrays import Floats, Ints, offsets_of
from senone.runtime.errors import SenoneError
from senone.runtime.settings import check_range, saved_as
from senone.scorers.adaptation import SpeakerAdaptation
from senone.scorers.gaussians import (
    GaussianScorer,
    GaussianScores,
    OnlineGaussians,
    ScorerModel,
    chunk_slices,
)
from senone.scorers.online import OnlineFmllr
from senone.scorers.scorer import AcousticScorer, OnlineAdaptation, SpeakerScores, Supervision


@saved_as("shares")
@dataclass(frozen=True)
class Shares:
    """The weight of each expert's log likelihood."""

    gaussians: float = 0.17
    """The model's own Gaussians."""
    bottleneck: float = 0.17
    """Gaussians on the network's bottleneck."""
    posteriors: float = 0.7
    """The network's posteriors over their priors."""

    def __post_init__(self) -> None:
        for name, share in vars(self).items():
            check_range(name, share, 0, 10)
        if not any(vars(self).values()):
            raise SenoneError("at least one share must be greater than 0")


@saved_as("hybrid_model", ScorerModel)
@dataclass(frozen=True, eq=False)
class HybridModel(ScorerModel):
    """The network and its tandem Gaussians, for the same senones as the model's Gaussians."""

    network: Tdnn
    """From adapted frames to the bottleneck."""
    classes: Layer
    """From there to each senone's log posterior less its log prior, up to a term for the frame."""
    projection: Layer
    """From there to the tandem features, which `mixtures` model."""
    mixtures: Mixtures
    shares: Shares

    def scorer(self, gaussians: GaussianScorer) -> AcousticScorer:
        return HybridScorer(gaussians.acoustic, gaussians, self)

    @property
    def step(self) -> Step:
        """It appends the bottleneck to each adapted frame."""
        return Branches(((), (self.network,)))

    def with_bottleneck(self, adapted: Frames) -> Frames:
        """The frames after `step`."""
        return adapted.with_values(self.step.after(Source.of(adapted)).read_all())

    def tandem_features(self, augmented: Frames) -> Frames:
        """What `mixtures` model, from frames `with_bottleneck`."""
        steps = Select(self.input_size), Tdnn((self.projection,))
        return augmented.with_values(run_chain(steps, Source.of(augmented)).read_all())

    def scores(self, gaussians: Mixtures, augmented: Floats) -> Floats:
        """(frames, senones): the three experts' sum, for frames `with_bottleneck`."""
        adapted, bottleneck = np.hsplit(augmented, [self.input_size])
        total = self.shares.gaussians * quantised_scores(gaussians, np.ascontiguousarray(adapted))
        features = self.projection(bottleneck)
        total += self.shares.bottleneck * quantised_scores(self.mixtures, features)
        total += self.shares.posteriors * self.classes(bottleneck)
        return total

    def for_speaker(self, transform: Floats | None, mixtures: Mixtures | None = None) -> Self:
        """With an fMLLR `transform` of the tandem features, and perhaps Gaussians after MLLR."""
        if transform is None:
            return self
        matrix, old = transform[:, :-1], self.projection
        offset = matrix @ old.offset + transform[:, -1]
        projection = Layer((matrix @ old.weights[:, 0])[:, None], offset)
        return replace(self, projection=projection, mixtures=mixtures or self.mixtures)

    def select(self, senones: Ints) -> Self:
        classes = Layer(self.classes.weights[senones], self.classes.offset[senones])
        return replace(self, classes=classes, mixtures=self.mixtures.select(senones))

    def reestimated(self, frames: Frames, update: Callable[[Mixtures, Frames], Mixtures]) -> Self:
        features = self.tandem_features(self.with_bottleneck(frames))
        return replace(self, mixtures=update(self.mixtures, features))

    def check(self, acoustic: AcousticModel, dimensions: int) -> None:
        width = self.network.dimensions(dimensions)
        acoustic.with_mixtures(self.mixtures).check(self.projection.dimensions(width))
        if self.classes.dimensions(width) != len(acoustic.transitions):
            raise SenoneError("the network must have one output for each senone")
        if self.classes.reach or self.projection.reach:
            raise SenoneError("the layers above the bottleneck must see one frame")

    def sizes(self) -> dict[str, int]:
        layers = (*self.network.layers, self.classes)
        weights = sum(layer.weights.size + layer.offset.size for layer in layers)
        return {"layers": len(layers), "weights": weights, "gaussians": len(self.mixtures.weights)}

    @property
    def input_size(self) -> int:
        """The dimensions of an adapted frame."""
        return self.network.layers[0].weights.shape[2]


@dataclass(frozen=True, eq=False)
class HybridScorer(AcousticScorer):
    """The Gaussians find each speaker's fMLLR transform, and the network joins them after that."""

    acoustic: AcousticModel
    gaussians: GaussianScorer
    hybrid: HybridModel

    def log_likelihoods(self, frames: Floats) -> Floats:
        utterance = Frames.single(frames, np.ones(len(frames), bool))
        return np.concatenate([*self.adapt(utterance).chunks(0)])

    def adapt(self, frames: Frames, supervision: Supervision | None = None) -> SpeakerScores:
        first, hybrid = self.gaussians.adapt(frames, supervision), self.hybrid
        augmented, tandem = hybrid.with_bottleneck(first.frames), None
        if first.labels is not None:
            model = self.acoustic.with_mixtures(hybrid.mixtures)
            tandem = SpeakerAdaptation(model, hybrid.tandem_features(augmented))
            tandem = tandem.with_fmllr(first.labels).with_mllr(first.labels)
            tandem = replace(tandem, original=augmented, adapted=None)  # Frees their features.
        return HybridScores(first.acoustic, first.frames, self, augmented, hybrid, first, tandem)

    def online(self, *, adapt: bool = True) -> OnlineAdaptation:
        return OnlineHybrid(self, adapt)

    def for_alignment(self) -> AcousticScorer:
        return self.gaussians.for_alignment()


@dataclass(frozen=True, eq=False)
class HybridScores(SpeakerScores):
    """`frames` are the adapted ones, which `acoustic` models."""

    augmented: Frames
    """The same `with_bottleneck`."""
    hybrid: HybridModel
    gaussians: GaussianScores
    tandem: SpeakerAdaptation | None

    def chunks(self, utterance: int) -> Iterator[Floats]:
        return (scores for scores, _ in self.merged_chunks(utterance, None))

    def merged_chunks(
        self, utterance: int, change: float | None = 0
    ) -> Iterator[tuple[Floats, Ints]]:
        hybrid, speaker = self.hybrid, self.frames.speakers[utterance]
        if (tandem := self.tandem) and tandem.transforms is not None:
            moved = tandem.speaker_mixtures.get(speaker)
            hybrid = hybrid.for_speaker(tandem.transforms[speaker], moved)
        # The network's scores are linear in the bottleneck, so they too may be taken of a mean.
        durations = self.gaussians.merged(utterance, change)[1]
        means = np.add.reduceat(self.augmented[utterance], offsets_of(durations)[:-1])
        means /= durations[:, None]
        for rows in chunk_slices(len(means)):
            yield hybrid.scores(self.gaussians.mixtures(utterance), means[rows]), durations[rows]


class OnlineHybrid(OnlineGaussians):
    """Live speech under two fMLLR transforms: before the network, and of the tandem features."""

    longest_replay = OnlineAdaptation.longest_replay / 2

    def __init__(self, scorer: HybridScorer, adapt: bool) -> None:
        super().__init__(scorer.gaussians, adapt)
        self.scorer, self._hybrid = scorer, scorer.hybrid
        self._network = OnlineChain([scorer.hybrid.step], scorer.hybrid.input_size)
        self._tandem_fmllr = OnlineFmllr(scorer.hybrid.mixtures)

    def start_utterance(self) -> None:
        self._network.restart(None)

    def scores(self, frames: Frames, *, last: bool) -> Floats:
        if not len(augmented := self._network.push(self.fmllr(frames), last=last).values):
            return np.zeros((0, len(self.acoustic.transitions)), np.float32)
        hybrid = self._hybrid.for_speaker(self._tandem_fmllr.transform)
        return hybrid.scores(self.acoustic.mixtures, augmented)

    def _update(self, frames: Frames, labels: Posteriors, final: bool) -> None:
        super()._update(frames, labels, final)
        if final:
            augmented = self._hybrid.with_bottleneck(self.fmllr(frames))
            self._tandem_fmllr.update(self._hybrid.tandem_features(augmented), labels, final)
