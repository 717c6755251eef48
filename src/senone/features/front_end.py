"""The front end: all that happens between the audio and the acoustic model."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from senone.corpus.utterance import Utterance
from senone.features.analyser import Analyser, analyser_for, parts_of
from senone.features.analysis import MAX_RATE, Mfcc
from senone.features.extraction import MIN_RATE, Analysed, analyse_utterances, choose_rate
from senone.features.extractor import FeatureExtractor
from senone.features.frames import Frames
from senone.features.normalise import Normalise
from senone.features.source import Source, Step
from senone.features.steps import Deltas, centres, chain_dimensions, fit_chain, run_chain
from senone.runtime.arrays import Floats, Ints, Seconds
from senone.runtime.settings import check_range, saved_as


@saved_as("front_end")
@dataclass(frozen=True)
class FrontEnd:
    """A feature extractor, and a chain of steps (CMVN, deltas, splicing, LDA) on its frames.

    Parameters
    ----------
    analysis : FeatureExtractor
        What turns samples into frames.
    steps : tuple of Step
        What is done to those frames, in order.
    rate : int, optional
        All audio is resampled to it. Training chooses it from the corpus if it is None.

    Examples
    --------
    >>> front_end = FrontEnd(rate=16000)
    >>> analysed = front_end.analyse(senone.read_corpus("new").utterances)
    >>> front_end.apply(analysed.frames)[0].shape[1]
    39
    """

    analysis: FeatureExtractor = field(default_factory=Mfcc)
    steps: tuple[Step, ...] = (Normalise(), Deltas())
    rate: int | None = None

    def __post_init__(self) -> None:
        chain_dimensions(self.steps, self.analysis.dimensions)
        check_range("rate (in Hz)", self.rate, MIN_RATE, MAX_RATE)
        if self.rate is not None:
            analyser_for(self.analysis, self.rate)  # refuses settings that do not fit the rate

    @property
    def analyser(self) -> Analyser:
        """The extractor at this front end's rate."""
        if self.rate is None:
            raise ValueError("this front end has no sampling rate yet")
        return analyser_for(self.analysis, self.rate)

    @property
    def dimensions(self) -> int:
        """The length of the vectors after the last step."""
        return chain_dimensions(self.steps, self.analysis.dimensions)

    @property
    def hop(self) -> Seconds:
        """The true time between frames, which is a whole number of samples."""
        return self.analyser.hop / self.analyser.rate

    def boundary_times(self, frame_indices: ArrayLike) -> Floats:
        """The seconds from an utterance's start to midway between frames t - 1 and t's centres."""
        analyser, hop = self.analyser, self.hop
        first = (analyser.window / analyser.rate - hop) / 2 - analyser.margins[0] / analyser.rate
        return np.asarray(frame_indices) * hop + first

    def analyse(self, utterances: Sequence[Utterance], *, quiet: bool = False) -> Analysed:
        """Read and analyse the utterances. The frames have not been through the steps."""
        rate = self.rate or choose_rate(utterances)
        return analyse_utterances(
            analyser_for(self.analysis, rate), utterances, centres(self.steps), quiet
        )

    def fitted(self, frames: Frames) -> Self:
        """This front end with the statistics of the analysed training `frames` in its steps."""
        levelled = all(getattr(part, "levelled", False) for part in parts_of(self.analysis))
        return replace(self, steps=fit_chain(self.steps, self._source(frames), levelled=levelled))

    def apply(self, frames: Frames, out: Floats | None = None) -> Frames:
        """Analysed frames after all steps; their values are written to `out` if that is given."""
        return frames.with_values(run_chain(self.steps, self._source(frames)).read_all(out))

    def sample(self, frames: Frames, rows: Ints) -> Floats:
        """`apply(frames).values[rows]` for sorted `rows`, without holding the other rows."""
        return run_chain(self.steps, self._source(frames)).read_rows(np.asarray(rows))

    def _source(self, frames: Frames) -> Source:
        rows = int(frames.offsets[-1])
        if frames.values.shape != (rows, self.analysis.dimensions) or len(frames.speech) != rows:
            raise ValueError(f"frames of shape {frames.values.shape} are not from this analysis")
        return Source.of(frames)
