"""Online fMLLR: one speaker's transform, improved utterance by utterance."""

import numpy as np

from senone.acoustic import Mixtures, Posteriors, accumulate
from senone.features import Frames
from senone.runtime.arrays import Floats, Seconds
from senone.transforms import apply_speaker_transforms
from senone.transforms.fmllr import PRIOR_FRAMES, FmllrStatistics, estimate_fmllr, model_frame

_MEMORY: Seconds = 200.0  # of speech
_PRIOR_FRAMES = 500.0  # more than in a batch, for a transform of speech that is yet to come
_OTHER_SPEAKER = 500.0  # the log likelihood ratio that shows a speaker change


class OnlineFmllr:
    """A transform from statistics that add up and slowly fade. Calling it transforms frames."""

    def __init__(self, mixtures: Mixtures) -> None:
        self._mixtures, self._one_frame = mixtures, model_frame(mixtures)
        self._earlier: FmllrStatistics | None = None
        self.transform: Floats | None = None

    def __call__(self, frames: Frames) -> Frames:
        if self.transform is None or not len(frames.values):
            return frames
        return apply_speaker_transforms(frames, self.transform[None])

    def update(self, frames: Frames, labels: Posteriors, final: bool) -> None:
        """Estimate it anew with one more utterance, whose statistics are kept if `final`."""
        prior = self._one_frame * (_PRIOR_FRAMES if final else PRIOR_FRAMES)
        # A first transform shares the frames among the Gaussians better than none could.
        for _ in range(2 if self.transform is None else 1):
            adapted = self(frames).values
            total = FmllrStatistics.of(self._mixtures.scorer, adapted, labels, frames.values)
            if self._earlier is not None:
                total += self._earlier * float(np.exp(-total.count / frames.count(_MEMORY)))
            self.transform = estimate_fmllr(total, self.transform, prior=prior).matrix
        self._earlier = total if final else self._earlier

    def is_other_speaker(self, frames: Frames, labels: Posteriors, unadapted: Mixtures) -> bool:
        """Whether an utterance is much likelier with no adaptation than with that so far."""
        if self._earlier is None or self.transform is None:
            return False
        adapted = accumulate(self._mixtures.scorer, self(frames).values, labels).log_likelihood
        jacobian = labels.weights.sum() * np.linalg.slogdet(self.transform[:, :-1]).logabsdet
        independent = accumulate(unadapted.scorer, frames.values, labels).log_likelihood
        return bool(independent > adapted + jacobian + _OTHER_SPEAKER)
