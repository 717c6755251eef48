"""The segmenter: one rule for where to cut, whether pauses are known from VAD or from words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from senone.corpus import Corpus, Utterance
from senone.features import Frames, FrontEnd, choose_rate
from senone.labels import Alignment
from senone.runtime.arrays import Floats, Ints, Seconds
from senone.runtime.errors import SenoneError
from senone.segmentation.segments import FrameSegments, Segment

_PAUSE: Seconds = 0.61  # over which a cut should be quiet
_MARGIN: Seconds = 0.3  # of pause that a segment keeps beside its words


@dataclass(frozen=True)
class Segmenter:
    """Cuts long utterances in their best pauses. Calling it is a step from corpus to corpus.

    Parameters
    ----------
    shortest, longest
        The limits of a segment's length, in seconds. An utterance within them stays whole.

    Examples
    --------
    >>> from senone.segmentation import Segmenter
    >>> whole = senone.read_corpus("talk.wav")
    >>> len(Segmenter(shortest=0.5, longest=1.5)(whole).utterances) > len(whole.utterances)
    True
    """

    shortest: Seconds = 15.0
    longest: Seconds = 40.0

    def __post_init__(self) -> None:
        if not 0 < self.shortest <= self.longest:
            raise SenoneError("a segmenter's times must be over 0, and shortest at most longest")

    def __call__(self, corpus: Corpus) -> Corpus:
        """The corpus with its long utterances cut by VAD. Their segments have no transcript."""
        front_end = FrontEnd(rate=choose_rate(corpus.utterances))
        utterances, problems = list[Utterance](), [*corpus.problems]
        for whole in corpus.utterances:  # One at a time, which bounds the memory.
            analysed = front_end.analyse([whole], quiet=True)
            problems += analysed.problems
            for length in analysed.durations.tolist():
                times = front_end.boundary_times(self.split(analysed.frames)[0].starts[1:])
                edges = [whole.start + time for time in (0, *times.tolist(), length)]
                parts = [Segment(*span).of(whole) for span in pairwise(edges)]
                utterances += parts if len(parts) > 1 else [whole]
        return Corpus(tuple(utterances), tuple(problems))

    def cuts(self, times: Floats, quality: Floats, start: Seconds, end: Seconds) -> Ints:
        """Choose among candidate cuts, at rising `times`, from `start` to `end`.

        Each cut is the best of those that leave a segment of the right length, or else the next.
        """
        chosen, last = [], np.searchsorted(times, end - self.shortest)
        while end - start > self.longest:
            first, stop = np.searchsorted(times, [start + self.shortest, start + self.longest])
            if first >= last:
                break
            chosen.append(first + quality[first : min(max(stop, first + 1), last)].argmax())
            start = times[chosen[-1]]
        return np.array(chosen, int)

    def split(self, frames: Frames) -> tuple[FrameSegments, Frames]:
        """Cut by VAD; and give the frames with each segment as an utterance."""
        rows, window = [frames.offsets], np.hanning(frames.count(_PAUSE))
        # `cuts` takes any unit of time, and whole frames leave no rounding.
        in_frames = Segmenter(frames.count(self.shortest), frames.count(self.longest))
        for n in np.flatnonzero(frames.lengths > in_frames.longest):
            start, stop = frames.offsets[n : n + 2]
            quietness = -np.convolve(frames.speech[start:stop], window, "same")
            rows.append(start + in_frames.cuts(np.arange(stop - start), quietness, 0, stop - start))
        segments = FrameSegments.at(frames.offsets, np.concatenate(rows))
        return segments, segments.of(frames)

    def between_words(
        self, alignment: Alignment, avoid: Sequence[Seconds] = (), changes: Sequence[Seconds] = ()
    ) -> Iterator[Segment]:
        """Segments with their words, cut in the longest pauses, and around the times to `avoid`.

        They also end at the gaps that are nearest to `changes` of speaker.
        """
        words = alignment.words
        # Gap n lies before word n.
        lows = np.array([alignment.start, *(word.end for word in words)])
        highs = np.array([*(word.start for word in words), alignment.end])
        margins, middles = np.minimum((highs - lows) / 2, _MARGIN), (lows + highs) / 2
        avoided = (np.searchsorted(lows, avoid) - 1).clip(0)
        margins[avoided] = 0
        gaps = [0]
        changed = np.searchsorted((highs[:-1] + lows[1:]) / 2, changes)
        for first, last in pairwise(np.unique([0, *avoided, *changed, len(words)]).tolist()):
            inner = slice(first + 1, last)
            cuts = self.cuts(middles[inner], highs[inner] - lows[inner], highs[first], lows[last])
            gaps += [*(first + 1 + cuts).tolist(), last]
        for first, last in pairwise(gaps):
            text = " ".join(word.label for word in words[first:last])
            start, end = highs[first] - margins[first], lows[last] + margins[last]
            yield Segment(float(start), float(end), text)
