"""Feature extraction with VAD, for one extractor or several side by side, whole or in pieces."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from senone.corpus.audio import full_scale
from senone.features.extractor import Batch, FeatureExtractor, computer_for
from senone.features.vad import speech_levels
from senone.features.vad_network import speech_probability
from senone.runtime.arrays import Bools, Floats, Ints, Records, Seconds, offsets_of
from senone.runtime.errors import SenoneError
from senone.runtime.parallel import run_shards
from senone.runtime.settings import check_range, saved_as

BLOCK = 8192  # frames that pass through the cache together


@saved_as("streams", FeatureExtractor)
@dataclass(frozen=True)
class Streams:
    """Several extractors of one hop side by side. Shorter windows are centred in the longest.

    Examples
    --------
    >>> from senone.features import Mfcc, Plp, Streams
    >>> Streams((Mfcc(), Plp(window=0.04))).dimensions
    26
    """

    analyses: tuple[FeatureExtractor, ...]
    """The extractors, in the order of their columns."""

    def __post_init__(self) -> None:
        parts = parts_of(self)
        check_range("the number of analyses", len(parts), 1, 16)
        if len({(part.hop, getattr(part, "centred", False)) for part in parts}) > 1:
            raise SenoneError("joined analyses must have the same hop, and be centred alike")

    @property
    def dimensions(self) -> int:
        return sum(part.dimensions for part in self.analyses)

    @property
    def hop(self) -> Seconds:
        return self.analyses[0].hop

    @property
    def window(self) -> Seconds:
        return max(part.window for part in self.analyses)

    def extract(self, samples: Floats, rate: int) -> Floats:
        return analyser_for(self, rate).analyse(samples)[0]


def parts_of(extractor: FeatureExtractor) -> tuple[FeatureExtractor, ...]:
    """The single extractors that make up `extractor`."""
    if isinstance(extractor, Streams):
        return tuple(part for inner in extractor.analyses for part in parts_of(inner))
    return (extractor,)


class UtteranceFrames(NamedTuple):
    """The arrays of `Frames` for one utterance."""

    values: Floats
    speech: Bools
    vad: Floats


class Analyser:
    """Runs an extractor and the VAD at one sampling rate. Its lengths are in samples.

    Long or live audio goes through `filter` piece by piece, and then through `finish` or `fill`.
    """

    def __init__(self, extractor: FeatureExtractor, rate: int) -> None:
        parts = parts_of(extractor)
        self.extractor, self.rate, self.dimensions = extractor, rate, extractor.dimensions
        self.computers = [computer_for(part, rate) for part in parts]
        self.computers[0].feeds_vad = True
        edges = accumulate((part.dimensions for part in parts), initial=0)
        self._columns = [slice(*pair) for pair in pairwise(edges)]
        self.window = window = max(computer.window for computer in self.computers)
        self.context = max(computer.context for computer in self.computers)
        self.lookahead = max(computer.lookahead for computer in self.computers)
        self.hop = hop = self.computers[0].hop
        self.margins = 0, 0
        """How many mirrored samples go before the audio and after it."""
        if getattr(parts[0], "centred", False) and window >= hop:
            before = window // 2 - hop // 2
            self.margins = before, window - hop + hop // 2 - before

    def analyse(self, samples: Floats) -> UtteranceFrames:
        """The (frames, dimensions) of a whole utterance, and which frames are speech."""
        return self.finish([self.filter(self.padded(samples))])

    def analyse_batch(
        self, utterances: Sequence[Records], vad: Callable[[Ints], Floats] | None = None
    ) -> tuple[UtteranceFrames, Ints]:
        """What `analyse` gives for each, end to end, and the lengths. Each must hold a window.

        Samples may be 16-bit integers.
        Where it is known which frames are speech, `vad` gives their probabilities for the lengths.
        """
        utterances = [*map(self.padded, utterances)]
        sizes = np.array([*map(len, utterances)])
        edges = offsets_of(sizes + -sizes % self.hop)
        begins, samples = edges[:-1], np.empty(edges[-1], np.float32)
        for one, (begin, stop) in zip(utterances, pairwise(edges.tolist()), strict=True):
            full_scale(one, samples[begin : begin + len(one)])
            samples[begin + len(one) : stop] = 0
        batch = Batch(samples, begins, begins + sizes, (sizes - self.window) // self.hop + 1)
        outputs = [c.batch_outputs(batch, (self.window - c.window) // 2) for c in self.computers]
        return self.finish(
            [outputs], batch.counts, vad(batch.counts) if vad else None
        ), batch.counts

    def padded(self, samples: Floats) -> Floats:
        """The samples with the margins that centred frames reach into."""
        is_needed = any(self.margins) and len(samples)
        return np.pad(samples, self.margins, "symmetric") if is_needed else samples

    def filter(self, samples: Floats, start: int = 0, stop: int | None = None) -> list[Floats]:
        """Each computer's `outputs` for all whole windows in `samples[start:stop]`."""
        count = max(0, (len(samples[start:stop]) - self.window) // self.hop + 1)
        return [
            computer.outputs(samples, start + (self.window - computer.window) // 2, count)
            for computer in self.computers
        ]

    def finish(
        self, pieces: Sequence[list[Floats]], lengths: Ints | None = None, vad: Floats | None = None
    ) -> UtteranceFrames:
        """The vectors and VAD flags, from what `filter` gave for consecutive pieces.

        They are those of one utterance, or of several that have `lengths` frames.
        """
        powers = np.concatenate([self.powers(piece) for piece in pieces])
        values = np.empty((len(powers), self.dimensions), np.float32)
        if not len(powers):
            return UtteranceFrames(values, np.zeros(0, bool), powers)
        lengths = np.array([len(powers)]) if lengths is None else lengths
        hop, offsets = self.hop / self.rate, offsets_of(lengths)
        if vad is None:
            vad = speech_probability(np.concatenate([*map(self.bands, pieces)]), hop, offsets)
        levels, speech = speech_levels(powers, vad, hop, offsets)
        # Counted from the loudest frame of speech, a noise floor meets it alike after any lead-in.
        anchors = _first_peaks(powers * speech, offsets)
        levels, times = levels.repeat(lengths), np.arange(len(powers)) - anchors.repeat(lengths)
        blocks, start = [], 0
        for piece in pieces:
            for first in range(0, piece[0].shape[1], BLOCK):
                outputs = [part[:, first : first + BLOCK] for part in piece]
                rows = slice(start, start := start + outputs[0].shape[1])
                blocks.append((outputs, levels[rows], times[rows], values[rows]))
        run_shards(lambda block: self.fill(*block), blocks)
        for computer, columns in zip(self.computers, self._columns, strict=True):
            for start, stop in pairwise(offsets if computer.needs_whole_utterance else ()):
                computer.normalise(values[start:stop, columns])
        return UtteranceFrames(values, speech, vad)

    def powers(self, outputs: list[Floats]) -> Floats:
        """(frames,): how loud each frame of `filter` is, for the VAD."""
        return self.computers[0].powers(outputs[0])

    def bands(self, outputs: list[Floats]) -> Floats:
        """(frames, bands): the spectrum of each frame of `filter`, for the VAD."""
        return self.computers[0].bands(outputs[0])

    def fill(self, outputs: list[Floats], levels: Floats, times: Ints, values: Floats) -> None:
        """Write the `FeatureComputer.vectors` of some frames of `filter` to `values`."""
        for computer, part, columns in zip(self.computers, outputs, self._columns, strict=True):
            values[:, columns] = computer.vectors(part, levels, times).T


def _first_peaks(values: Floats, offsets: Ints) -> Ints:
    """Where each run of `values` first reaches its maximum."""
    peaks = np.maximum.reduceat(values, offsets[:-1]).repeat(np.diff(offsets))
    places = np.flatnonzero(~(values < peaks))
    return places[places.searchsorted(offsets[:-1])]


analyser_for: Callable[..., Analyser] = lru_cache(maxsize=32)(Analyser)
