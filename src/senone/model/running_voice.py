"""The voice in a stream: adapting to it utterance by utterance, and noticing when it changes."""

import numpy as np

from senone.acoustic import AcousticModel, Posteriors, accumulate, score_frames
from senone.features import Frames
from senone.model.passes import Passes
from senone.runtime.arrays import Floats
from senone.search.viterbi import best_paths
from senone.transforms import apply_speaker_transforms
from senone.transforms.fmllr import PRIOR_FRAMES, FmllrStatistics, estimate_fmllr, model_frame

_MEMORY = 20_000.0  # frames of speech
_PRIOR_FRAMES = 500.0  # more than in a batch, as the transform is for speech yet to come
_SURE = 500.0  # log likelihood by which an utterance must show another voice
_GENDER_FRAMES = 1000


class RunningVoice:
    """An fMLLR transform, from statistics that add up and slowly fade."""

    def __init__(self, passes: Passes) -> None:
        self._all = self.passes = passes
        self._adapts = passes.adapt and passes.parts.unadapted is not None
        self._prior = model_frame(passes.parts.acoustic.mixtures) if self._adapts else None
        self.forget()

    def forget(self) -> None:
        """Take the speaker for a stranger."""
        self._earlier: FmllrStatistics | None = None
        self._transform: Floats | None = None
        self._recent = np.zeros((0, self._all.parts.front_end.dimensions), np.float32)

    def adapted(self, frames: Frames) -> Frames:
        """The frames after the speaker's transform."""
        if self._transform is None or not len(frames.values):
            return frames
        return apply_speaker_transforms(frames, self._transform[None])

    def scores(self, frames: Frames) -> Floats:
        """(frames, senones), of frames that have not been adapted."""
        return score_frames(self._acoustic.mixtures.scorer, self.adapted(frames).values)

    def learn(self, frames: Frames, words: list[str], *, final: bool) -> bool:
        """Adapt to one utterance. If it is clearly another voice's, return False instead.

        Unless the `words` are `final`, the next call replaces what this one adds.
        """
        if self._prior is not None and words:
            graph = self.passes.transcripts([words]).graph()
            paths = best_paths(graph, self._acoustic, self.adapted(frames))
            if len(paths.rows):
                speech = self._acoustic.for_adaptation(paths.posteriors(self._acoustic))
                if final and self._fits_worse(frames, speech):
                    return False
                self._estimate(frames, speech, self._prior, final)
        recent = np.vstack([self._recent, frames.values[frames.speech]])[-_GENDER_FRAMES:]
        genders = self._all.genders(Frames.single(recent, np.ones(len(recent), bool)))
        self.passes = self._all.of_gender(genders, 0)
        self._recent = recent if final else self._recent
        return True

    @property
    def _acoustic(self) -> AcousticModel:
        parts = self.passes.parts
        if self._transform is None and parts.unadapted is not None:
            return parts.acoustic.with_mixtures(parts.unadapted)
        return parts.acoustic

    def _fits_worse(self, frames: Frames, speech: Posteriors) -> bool:
        """Whether an utterance is much likelier with no adaptation than with that so far."""
        parts = self.passes.parts
        if self._earlier is None or self._transform is None or parts.unadapted is None:
            return False
        own = accumulate(parts.acoustic.mixtures.scorer, self.adapted(frames).values, speech)
        jacobian = speech.weights.sum() * np.linalg.slogdet(self._transform[:, :-1]).logabsdet
        anyone = accumulate(parts.unadapted.scorer, frames.values, speech)
        return bool(anyone.log_likelihood > own.log_likelihood + jacobian + _SURE)

    def _estimate(
        self, frames: Frames, speech: Posteriors, prior: FmllrStatistics, final: bool
    ) -> None:
        scorer = self.passes.parts.acoustic.mixtures.scorer
        prior *= _PRIOR_FRAMES if final else PRIOR_FRAMES
        # A first transform shares the frames among the Gaussians better than none could.
        for _ in range(2 if self._transform is None else 1):
            total = FmllrStatistics.of(scorer, self.adapted(frames).values, speech, frames.values)
            if self._earlier is not None:
                total += self._earlier * float(np.exp(-total.count / _MEMORY))
            self._transform = estimate_fmllr(total, self._transform, prior=prior).matrix
        self._earlier = total if final else self._earlier
