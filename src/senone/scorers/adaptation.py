"""Speaker adaptation of a GMM-HMM: fMLLR of the features, then MLLR of the means."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import compress
from typing import Self

import numpy as np

from senone.acoustic import AcousticModel, Mixtures, Posteriors, accumulate
from senone.features import Frames
from senone.runtime.arrays import Floats, Ints, Seconds
from senone.runtime.parallel import map_shards
from senone.transforms import RegressionTree, adapt_speakers, apply_speaker_transforms, mllr
from senone.transforms.fmllr import LEAST_FRAMES

_MLLR_SPEECH: Seconds = 50.0  # below which a speaker gains nothing by it
_FOLD: Seconds = 5.0  # stretches go to two folds in turn
_FOLD_PRIOR = 2000.0  # frames; more than usual, as a fold has half the speech
_FMLLR_SPEECH: Seconds = 150.0  # enough for one speaker's transform


@dataclass(frozen=True, eq=False)
class SpeakerAdaptation:
    """What has been estimated for each speaker of some utterances."""

    model: AcousticModel
    """The model of adapted frames."""
    original: Frames
    """Before fMLLR."""
    transforms: Floats | None = None
    """(speakers, D, D + 1): fMLLR."""
    adapted: Frames | None = None
    speaker_mixtures: Mapping[int, Mixtures] = field(default_factory=dict)
    """Of the speakers who have had MLLR."""

    @property
    def frames(self) -> Frames:
        """After the transforms, if there are any."""
        return self.adapted or self.original

    def with_fmllr(self, labels: Posteriors, full_transform_frames: float = LEAST_FRAMES) -> Self:
        """With the transforms of the speakers in `labels` estimated, or improved, on them."""
        frames, transforms, labels = self.frames, self.transforms, self.model.for_adaptation(labels)
        labelled = np.unique(np.arange(len(frames)).repeat(frames.lengths)[labels.rows])
        # A first transform shares the frames among the Gaussians better than none could.
        out = np.empty_like(frames.values)
        for utterances in [labelled, None] if transforms is None else [None]:
            transforms = adapt_speakers(
                self.model.mixtures,
                self.original,
                labels,
                adapted=frames,
                start=transforms,
                least_frames=full_transform_frames,
            )
            frames = apply_speaker_transforms(self.original, transforms, out, utterances)
        return replace(self, transforms=transforms, adapted=frames)

    def with_mllr(self, labels: Posteriors) -> Self:
        """With the means moved for each speaker who is `gaining_by_mllr`."""
        mixtures, frames = self.model.mixtures, self.frames
        labels = self.model.for_adaptation(labels)
        speakers = frames.speakers.repeat(frames.lengths)[labels.rows]

        def moved(speaker: int) -> Mixtures:
            sums = accumulate(mixtures.scorer, frames.values, labels.where(speakers == speaker))
            return mllr(mixtures, sums, regression_tree(self.model))

        chosen = self.gaining_by_mllr(labels)
        return replace(
            self, speaker_mixtures=dict(zip(chosen, map_shards(moved, chosen), strict=True))
        )

    def gaining_by_mllr(self, labels: Posteriors) -> list[int]:
        """The speakers whom cross-validation on `labels`, those for adaptation, shows to gain.

        For a speaker whom the model knows, MLLR would only learn the errors in `labels`.
        """
        mixtures, frames = self.model.mixtures, self.frames
        speakers = frames.speakers.repeat(frames.lengths)[labels.rows]
        is_enough = np.bincount(speakers, labels.weights) >= frames.count(_MLLR_SPEECH)
        is_odd = labels.rows // frames.count(_FOLD) % 2 == 1

        def gains(speaker: int) -> bool:
            train, test = (
                accumulate(
                    mixtures.scorer, frames.values, labels.where(fold & (speakers == speaker))
                )
                for fold in (~is_odd, is_odd)
            )
            moved = mllr(mixtures, train, regression_tree(self.model), prior_frames=_FOLD_PRIOR)
            shifts = moved.means - mixtures.means
            residuals = test.sums - test.counts[:, None] * (mixtures.means + shifts / 2)
            return bool((residuals * shifts / mixtures.variances).sum() > 0)  # in log likelihood

        chosen = np.flatnonzero(is_enough).tolist()
        return [*compress(chosen, map_shards(gains, chosen))]


@lru_cache(maxsize=2)
def regression_tree(model: AcousticModel) -> RegressionTree:
    """The classes of a model's Gaussians, which all speakers share."""
    return RegressionTree.of(model.mixtures, model.speech_senones)


def evenly_sampled(labels: Posteriors, frames: Frames) -> Posteriors:
    """As many of each speaker's entries as their fMLLR transform needs."""
    speakers = frames.speakers.repeat(frames.lengths)[labels.rows]
    strides = -(-np.bincount(speakers) // frames.count(_FMLLR_SPEECH))
    return labels.where(labels.rows % strides[speakers] == 0)


def sample_of_each_speaker(frames: Frames, seconds: Seconds, among: Ints | None = None) -> Ints:
    """Utterances that give each speaker about so many `seconds`, spread over all that they said."""
    among = np.arange(len(frames)) if among is None else among
    return np.sort(among[frames_before(frames, among) < round(seconds / frames.hop, 6)])


def frames_before(frames: Frames, among: Ints | None = None) -> Ints:
    """For each of `among`: the frames of its speaker that come before it, in a random order."""
    among = np.arange(len(frames)) if among is None else among
    shuffled = np.random.default_rng(0).permutation(len(among))
    order = shuffled[np.argsort(frames.speakers[among[shuffled]], kind="stable")]
    speakers, lengths = frames.speakers[among[order]], frames.lengths[among[order]]
    before = np.cumsum(lengths) - lengths
    return (before - before[np.searchsorted(speakers, speakers)])[np.argsort(order)]
