"""Features and Gaussians that are adapted to the speakers at hand, step by step."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from senone.acoustic import AcousticModel, Mixtures, Posteriors, accumulate
from senone.acoustic.inventory import GENDER
from senone.features import Frames
from senone.model.parts import Parts
from senone.runtime.arrays import Floats, Ints
from senone.runtime.parallel import map_shards
from senone.transforms import RegressionTree, adapt_speakers, apply_speaker_transforms, mllr
from senone.transforms.fmllr import LEAST_FRAMES

_MLLR_FRAMES = 5_000
_SPEAKER_FRAMES = 15_000  # enough for one speaker's transform


@dataclass(frozen=True, eq=False)
class Voices:
    """`frames` and `acoustic` belong together at every step."""

    target: AcousticModel
    """The model of adapted frames."""
    unadapted: Frames
    frames: Frames
    acoustic: AcousticModel
    transforms: Floats | None = None

    @classmethod
    def of(cls, model: AcousticModel, frames: Frames) -> Self:
        """For a model that has no other Gaussians for new speakers."""
        return cls(model, frames, frames, model)

    @classmethod
    def unknown(cls, parts: Parts, frames: Frames) -> Self:
        """Before anything is known of the speakers."""
        mixtures = parts.unadapted or parts.acoustic.mixtures
        return cls(parts.acoustic, frames, frames, parts.acoustic.with_mixtures(mixtures))

    def genders(self) -> Ints | None:
        """(utterances,): each speaker's likelier gender, if the model depends on it."""
        if not self.acoustic.tree.asks(GENDER):
            return None
        from senone.model.genders import likeliest_genders

        return likeliest_genders(self.acoustic, self.frames)

    def adapted(self, speech: Posteriors, least_frames: float = LEAST_FRAMES) -> Self:
        """With the fMLLR transforms of the speakers in `speech` estimated, or improved, on it.

        A speaker with under `least_frames` gets a diagonal one.
        """
        acoustic, frames, transforms = self.target, self.frames, self.transforms
        speech = acoustic.for_adaptation(speech)
        heard = np.unique(np.arange(len(frames)).repeat(frames.lengths)[speech.rows])
        # The second round shares the frames among the Gaussians better than the first could.
        out = np.empty_like(frames.values)
        for utterances in heard, None:
            transforms = adapt_speakers(
                acoustic.mixtures,
                self.unadapted,
                speech,
                adapted=frames,
                start=transforms,
                least_frames=least_frames,
            )
            frames = apply_speaker_transforms(self.unadapted, transforms, out, utterances)
        return replace(self, frames=frames, acoustic=acoustic, transforms=transforms)

    def own_mixtures(self, speech: Posteriors) -> dict[int, Mixtures]:
        """Gaussians moved by MLLR, for each speaker who has enough of `speech` to gain by it."""
        mixtures, frames = self.acoustic.mixtures, self.frames
        speech = self.acoustic.for_adaptation(speech)
        speakers = frames.speakers.repeat(frames.lengths)[speech.rows]
        chosen = np.flatnonzero(np.bincount(speakers, speech.weights) >= _MLLR_FRAMES).tolist()
        if not chosen:
            return {}
        tree = RegressionTree.of(mixtures, self.acoustic.speech_senones)

        def moved(speaker: int) -> Mixtures:
            own = accumulate(mixtures.scorer, frames.values, speech.where(speakers == speaker))
            return mllr(mixtures, own, tree)

        return dict(zip(chosen, map_shards(moved, chosen), strict=True))


def evenly_sampled(speech: Posteriors, frames: Frames) -> Posteriors:
    """As many of each speaker's entries as their transform needs."""
    speakers = frames.speakers.repeat(frames.lengths)[speech.rows]
    strides = -(-np.bincount(speakers) // _SPEAKER_FRAMES)
    return speech.where(speech.rows % strides[speakers] == 0)


def sample_of_each_speaker(frames: Frames, most_frames: float, among: Ints | None = None) -> Ints:
    """Utterances that give each speaker about `most_frames`, spread over all that they said."""
    among = np.arange(len(frames)) if among is None else among
    shuffled = np.random.default_rng(0).permutation(among)
    order = shuffled[np.argsort(frames.speakers[shuffled], kind="stable")]
    speakers, lengths = frames.speakers[order], frames.lengths[order]
    before = np.cumsum(lengths) - lengths
    return np.sort(order[before - before[np.searchsorted(speakers, speakers)] < most_frames])
