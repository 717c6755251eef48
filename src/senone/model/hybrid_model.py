"""A network on the adapted frames, with Gaussians of its own, that joins the final search.

Three experts score each senone: the model's Gaussians, Gaussians of the network's bottleneck
(Grézl, Karafiát, Kontár and Černocký, 2007), and the network's posteriors over the priors
(Bourlard and Morgan, 1994). Their errors differ, so a weighted sum is better than any of them.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from senone.acoustic import AcousticModel, Mixtures, score_frames
from senone.features import Branches, Frames, Layer, Network, Select, Step
from senone.features.source import Source
from senone.features.steps import run_chain
from senone.runtime.arrays import Floats, Ints
from senone.runtime.errors import SenoneError
from senone.runtime.settings import check_range


@dataclass(frozen=True)
class Shares:
    """The weight of each expert's log likelihood."""

    gaussians: float = 0.17
    bottleneck: float = 0.17
    posteriors: float = 0.7

    def __post_init__(self) -> None:
        for name, share in vars(self).items():
            check_range(name, share, 0, 10)
        if not any(vars(self).values()):
            raise SenoneError("at least one share must be greater than 0")


@dataclass(frozen=True, eq=False)
class HybridModel:
    """It has the same senones as the model's own Gaussians."""

    network: Network
    """From adapted frames to the bottleneck."""
    classes: Layer
    """From there to each senone's log posterior less its log prior, up to a term for the frame."""
    projection: Layer
    """From there to the features of `mixtures`."""
    mixtures: Mixtures
    shares: Shares

    @property
    def step(self) -> Step:
        """It widens each adapted frame by the bottleneck."""
        return Branches(((), (self.network,)))

    def widened(self, adapted: Frames) -> Frames:
        """After `step`."""
        return adapted.with_values(self.step.after(Source.of(adapted)).read_all())

    def features(self, widened: Frames) -> Frames:
        """What `mixtures` model."""
        steps = Select(self._adapted_size), Network((self.projection,))
        return widened.with_values(run_chain(steps, Source.of(widened)).read_all())

    def scores(self, own: Callable[[Floats], Floats], widened: Floats) -> Floats:
        """(frames, senones), given how the model's `own` Gaussians score adapted frames."""
        adapted, bottleneck = np.hsplit(widened, [self._adapted_size])
        total = self.shares.gaussians * own(np.ascontiguousarray(adapted))
        features = self.projection(bottleneck)
        total += self.shares.bottleneck * score_frames(self.mixtures.scorer, features)
        total += self.shares.posteriors * self.classes(bottleneck)
        return total

    def for_speaker(self, transform: Floats, mixtures: Mixtures | None) -> Self:
        """With an fMLLR `transform` after the projection, and perhaps other Gaussians."""
        matrix, old = transform[:, :-1], self.projection
        offset = matrix @ old.offset + transform[:, -1]
        projection = Layer((matrix @ old.weights[:, 0])[:, None], offset)
        return replace(self, projection=projection, mixtures=mixtures or self.mixtures)

    def select(self, senones: Ints) -> Self:
        """With only some senones, numbered anew."""
        classes = Layer(self.classes.weights[senones], self.classes.offset[senones])
        return replace(self, classes=classes, mixtures=self.mixtures.select(senones))

    def check(self, acoustic: AcousticModel, dimensions: int) -> None:
        """Refuse layers and Gaussians that do not fit each other, or the model."""
        width = self.network.dimensions(dimensions)
        acoustic.with_mixtures(self.mixtures).check(self.projection.dimensions(width))
        if self.classes.dimensions(width) != len(acoustic.transitions):
            raise SenoneError("the network must have one output for each senone")
        if self.classes.reach or self.projection.reach:
            raise SenoneError("the layers above the bottleneck must see one frame")

    @property
    def _adapted_size(self) -> int:
        return self.network.layers[0].weights.shape[2]
