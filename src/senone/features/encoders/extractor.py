"""The feature extractor on a pretrained encoder."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from senone.features.encoders.transformer import Transformer
from senone.features.encoders.whisper import RATE, WINDOW
from senone.features.extractor import FeatureExtractor, frame_samples
from senone.features.network import Tdnn
from senone.runtime.arrays import Floats
from senone.runtime.errors import SenoneError
from senone.runtime.settings import saved_as

PHASES = 2  # frames of features to each of the transformer's
_FAINTEST, _LOUDEST = 1e-3, 4.0  # peaks of audio that an encoder takes as it is


@saved_as("encoder", FeatureExtractor)
@dataclass(frozen=True, eq=False)
class Encoder:
    """A transformer's hidden states, made short by a network that the stages learn."""

    transformer: Transformer
    network: Tdnn
    """From the states at 20 ms to two frames of features side by side."""

    hop = 0.01
    window = 0.025
    context = 2.0
    lookahead = 0.48
    _keeps = True

    def __post_init__(self) -> None:
        outputs = self.network.dimensions(self.transformer.dimensions)
        first, *rest = self.network.layers
        if outputs % PHASES or first.reach or (rest and rest[0].function == "bypassed"):
            raise SenoneError("an encoder's network must begin with one frame, and end with two")

    @property
    def dimensions(self) -> int:
        return len(self.network.layers[-1].offset) // PHASES

    @cached_property
    def live(self) -> "Encoder":
        """For a stream, whose audio will not come again."""
        return _LiveEncoder(self.transformer, self.network)

    def extract(self, samples: Floats, rate: int) -> Floats:
        first, reach = self.network.layers[0], self.network.reach
        values = self.transformer.states(encoder_input(samples, rate), first, keep=self._keeps)
        values = np.pad(values, ((reach, reach), (0, 0)), "edge")
        values = self.network(values, start=1)
        window, hop = frame_samples(self, rate)
        return values.reshape(-1, self.dimensions)[: (len(samples) - window) // hop + 1]


class _LiveEncoder(Encoder):
    _keeps = False


def encoder_input(samples: Floats, rate: int) -> Floats:
    """The samples at 16 kHz and at a usual level, with as many whole windows as they had."""
    # Whisper depends on the level, and files of floats may have any, such as that of 16-bit counts.
    if (peak := float(np.abs(samples).max())) and not _FAINTEST <= peak <= _LOUDEST:
        samples = samples / peak * (_FAINTEST if peak < _FAINTEST else 0.5)
    if rate != RATE:
        import soxr

        window, hop = frame_samples(Encoder, rate)  # type: ignore[arg-type]
        size = (len(samples) - window) // hop * (RATE // 100) + WINDOW
        # A hop of whole samples may be a little under 10 ms, and must become exactly that.
        samples = soxr.resample(samples, 100 * hop, RATE)[:size]
        samples = np.pad(samples, (0, size - len(samples)))
    return np.ascontiguousarray(samples, np.float32)
