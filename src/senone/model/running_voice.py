"""The voice in a stream: adapting to it utterance by utterance, and noticing when it changes."""

from functools import partial

import numpy as np

from senone.acoustic import AcousticModel, Mixtures, Posteriors, accumulate, score_frames
from senone.features import Frames
from senone.features.running import RunningChain
from senone.model.passes import Passes
from senone.runtime.arrays import Floats
from senone.search.viterbi import best_paths
from senone.transforms import apply_speaker_transforms
from senone.transforms.fmllr import PRIOR_FRAMES, FmllrStatistics, estimate_fmllr, model_frame

_MEMORY = 20_000.0  # frames of speech
_PRIOR_FRAMES = 500.0  # more than in a batch, for a transform of speech that is yet to come
_SURE = 500.0  # log likelihood by which an utterance must show another voice
_GENDER_FRAMES = 1000


class _Fmllr:
    """A transform from statistics that add up and slowly fade."""

    def __init__(self, mixtures: Mixtures) -> None:
        self._one_frame = model_frame(mixtures)
        self.earlier: FmllrStatistics | None = None
        self.transform: Floats | None = None

    def __call__(self, frames: Frames) -> Frames:
        if self.transform is None or not len(frames.values):
            return frames
        return apply_speaker_transforms(frames, self.transform[None])

    def learn(self, mixtures: Mixtures, frames: Frames, speech: Posteriors, final: bool) -> None:
        prior = self._one_frame * (_PRIOR_FRAMES if final else PRIOR_FRAMES)
        # A first transform shares the frames among the Gaussians better than none could.
        for _ in range(2 if self.transform is None else 1):
            total = FmllrStatistics.of(mixtures.scorer, self(frames).values, speech, frames.values)
            if self.earlier is not None:
                total += self.earlier * float(np.exp(-total.count / _MEMORY))
            self.transform = estimate_fmllr(total, self.transform, prior=prior).matrix
        self.earlier = total if final else self.earlier


class RunningVoice:
    """Scores frames under all that is known of the speaker so far."""

    def __init__(self, passes: Passes) -> None:
        parts, hybrid = passes.parts, passes.parts.hybrid
        self._all = self.passes = passes
        self._adapts = passes.adapt and parts.unadapted is not None
        self._network = RunningChain([hybrid.step] if hybrid else [], parts.front_end.dimensions)
        self._fmllr = _Fmllr(parts.acoustic.mixtures)
        self._bottleneck_fmllr = _Fmllr(hybrid.mixtures) if hybrid else self._fmllr
        self.forget()

    def forget(self) -> None:
        """Take the speaker for a stranger."""
        for each in (self._fmllr, self._bottleneck_fmllr):
            each.earlier = each.transform = None
        self._recent = np.zeros((0, self._all.parts.front_end.dimensions), np.float32)

    def restart(self) -> None:
        """Begin an utterance."""
        self._network.restart(None)

    def scores(self, frames: Frames, *, last: bool) -> Floats:
        """(frames, senones). A network holds some frames back until more come, or the `last`."""
        own, adapted = partial(score_frames, self._acoustic.mixtures.scorer), self._fmllr(frames)
        if (hybrid := self.passes.parts.hybrid) is None:
            return own(adapted.values)
        if (transform := self._bottleneck_fmllr.transform) is not None:
            hybrid = hybrid.for_speaker(transform, None)
        widened = self._network.push(adapted, last=last).values
        return hybrid.scores(own, widened) if len(widened) else own(adapted.values[:0])

    def learn(self, frames: Frames, words: list[str], *, final: bool) -> bool:
        """Adapt to one utterance. If it is clearly another voice's, return False instead.

        Unless the `words` are `final`, the next call replaces what this one adds.
        """
        if self._adapts and words and len(speech := self._aligned(frames, words)):
            if final and self._fits_worse(frames, speech):
                return False
            parts = self.passes.parts
            self._fmllr.learn(parts.acoustic.mixtures, frames, speech, final)
            if (hybrid := parts.hybrid) and final:
                features = hybrid.features(hybrid.widened(self._fmllr(frames)))
                self._bottleneck_fmllr.learn(hybrid.mixtures, features, speech, final)
        recent = np.vstack([self._recent, frames.values[frames.speech]])[-_GENDER_FRAMES:]
        genders = self._all.genders(Frames.single(recent, np.ones(len(recent), bool)))
        self.passes = self._all.of_gender(genders, 0)
        self._recent = recent if final else self._recent
        return True

    @property
    def _acoustic(self) -> AcousticModel:
        parts = self.passes.parts
        if self._fmllr.transform is None and parts.unadapted is not None:
            return parts.acoustic.with_mixtures(parts.unadapted)
        return parts.acoustic

    def _aligned(self, frames: Frames, words: list[str]) -> Posteriors:
        graph, acoustic = self.passes.transcripts([words]).graph(), self._acoustic
        paths = best_paths(graph, acoustic, self._fmllr(frames))
        return acoustic.for_adaptation(paths.posteriors(acoustic))

    def _fits_worse(self, frames: Frames, speech: Posteriors) -> bool:
        """Whether an utterance is much likelier with no adaptation than with that so far."""
        parts, fmllr = self.passes.parts, self._fmllr
        if fmllr.earlier is None or fmllr.transform is None or parts.unadapted is None:
            return False
        own = accumulate(parts.acoustic.mixtures.scorer, fmllr(frames).values, speech)
        jacobian = speech.weights.sum() * np.linalg.slogdet(fmllr.transform[:, :-1]).logabsdet
        anyone = accumulate(parts.unadapted.scorer, frames.values, speech)
        return bool(anyone.log_likelihood > own.log_likelihood + jacobian + _SURE)
