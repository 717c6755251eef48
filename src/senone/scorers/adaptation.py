"""Speaker adaptation of a GMM-HMM: fMLLR of the features, then MLLR of the means."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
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
        # The second round shares the frames among the Gaussians better than the first could.
        out = np.empty_like(frames.values)
        for utterances in labelled, None:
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
        """With the means moved for each speaker whom cross-validation shows to gain by it.

        For a speaker whom the model knows, MLLR would only learn the errors in `labels`.
        """
        mixtures, frames = self.model.mixtures, self.frames
        labels = self.model.for_adaptation(labels)
        speakers = frames.speakers.repeat(frames.lengths)[labels.rows]
        is_enough = np.bincount(speakers, labels.weights) >= frames.count(_MLLR_SPEECH)
        if not (chosen := np.flatnonzero(is_enough).tolist()):
            return self
        tree = RegressionTree.of(mixtures, self.model.speech_senones)
        is_odd = labels.rows // frames.count(_FOLD) % 2 == 1

        def moved(speaker: int) -> Mixtures | None:
            train, test = (
                accumulate(
                    mixtures.scorer, frames.values, labels.where(fold & (speakers == speaker))
                )
                for fold in (~is_odd, is_odd)
            )
            shifts = mllr(mixtures, train, tree, prior_frames=_FOLD_PRIOR).means - mixtures.means
            residuals = test.sums - test.counts[:, None] * (mixtures.means + shifts / 2)
            gain = (residuals * shifts / mixtures.variances).sum()  # in log likelihood
            return mllr(mixtures, train + test, tree) if gain > 0 else None

        pairs = zip(chosen, map_shards(moved, chosen), strict=True)
        return replace(self, speaker_mixtures={speaker: new for speaker, new in pairs if new})


def evenly_sampled(labels: Posteriors, frames: Frames) -> Posteriors:
    """As many of each speaker's entries as their fMLLR transform needs."""
    speakers = frames.speakers.repeat(frames.lengths)[labels.rows]
    strides = -(-np.bincount(speakers) // frames.count(_FMLLR_SPEECH))
    return labels.where(labels.rows % strides[speakers] == 0)


def sample_of_each_speaker(frames: Frames, seconds: Seconds, among: Ints | None = None) -> Ints:
    """Utterances that give each speaker about so many `seconds`, spread over all that they said."""
    among = np.arange(len(frames)) if among is None else among
    shuffled = np.random.default_rng(0).permutation(among)
    order = shuffled[np.argsort(frames.speakers[shuffled], kind="stable")]
    speakers, lengths = frames.speakers[order], frames.lengths[order]
    before = np.cumsum(lengths) - lengths
    before -= before[np.searchsorted(speakers, speakers)]
    return np.sort(order[before < round(seconds / frames.hop, 6)])
