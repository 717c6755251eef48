"""Online decoding of one utterance after another, with all that it learns of the speaker."""

from collections.abc import Callable
from functools import partial

import numpy as np

from senone.features import Frames
from senone.features.online import FrameBuffer, OnlineChain
from senone.recognition.labelling import senone_labels
from senone.recognition.search import Search
from senone.runtime.arrays import Floats, Ints, Seconds
from senone.scorers import AcousticScorer
from senone.search.decoding import Beams, Decoder
from senone.search.lattice import Lattice, best_labels

_CMVN_MEMORY: Seconds = 60.0  # of speech
_FIRST_REPLAY: Seconds = 3.0  # of speech, after which an utterance is first decoded again
_SCORER_MEMORY: Seconds = 10.0  # of speech, by which the speaker's scorer is chosen
_SETTLED = 1.5  # times the earlier speech, beyond which it is also decoded again at its end
_LEVEL_DRIFT = 2.0  # 3 dB


class OnlineDecoder:
    """Decodes the frames in a buffer as they come.

    The first seconds of a speaker are decoded with poor statistics. So whenever there is twice as
    much speech to go by, or the level has moved, an utterance that is still short is replayed.
    """

    _taken: int
    """The frames of the buffer that the decoder has."""
    _level: float
    _recent: Floats
    _speech_at_start: Seconds

    def __init__(
        self, search: Search, buffer: FrameBuffer, seconds: Callable[[Ints], Floats]
    ) -> None:
        """`seconds` gives the times of boundaries before frames of the utterance."""
        front_end = search.system.front_end
        self._search, self._buffer, self._seconds = search, buffer, seconds
        self._hop = front_end.hop
        self._chain = OnlineChain(front_end.steps, front_end.analysis.dimensions)
        self._pending: tuple[Frames, list[str]] | None = None
        self._use(search.system.scorer)
        self._reset_speaker()

    def advance(self, *, last: bool = False) -> None:
        """Decode the frames that are new in the buffer."""
        buffer = self._buffer
        if self._pending:
            # Adaptation has waited until now, so as not to hold up the result of its utterance.
            self._learn(*self._pending)
            self._pending = None
        if buffer.has_other_level():
            buffer.forget()
            self._reset_speaker()
        elif self._taken and self._is_short and not last:
            if not 1 / _LEVEL_DRIFT < buffer.level / self._level < _LEVEL_DRIFT:
                self._begin()
            elif self._speech >= max(_FIRST_REPLAY, 2 * self._speech_at_start):
                self._rewind()
        self._decode(last)

    def final_replay(self, *, last: bool) -> None:
        """Replay an utterance that has ended, if it tells much about the speaker."""
        if self._is_short and self._speech > _SETTLED * self._earlier_speech * self._hop:
            self._rewind()
            self._decode(last)

    def decode_again(self, beams: Beams, count: int) -> Lattice:
        """Another search of the first `count` frames."""
        decoder = Decoder(self._space, self._search.weights, beams)
        self._adaptation.start_utterance()
        frames = self._whole(self._buffer.frames(0, count))
        decoder.advance(self._adaptation.scores(frames, last=True))
        return self._search.with_calibration(decoder.finish(self._seconds))

    def next_utterance(self, count: int, lattice: Lattice | None) -> None:
        """Begin the next utterance after `count` frames. `lattice` has their words, if any."""
        self._pending = None if lattice is None else self._hypothesis(lattice)
        self._buffer.cut(count, spoken=lattice is not None)
        self._begin()

    @property
    def _is_short(self) -> bool:
        return len(self._buffer) <= round(self._adaptation.longest_replay / self._hop)

    @property
    def _speech(self) -> Seconds:
        return (self._earlier_speech + int(self._buffer.speech.sum())) * self._hop

    def _use(self, scorer: AcousticScorer) -> None:
        self._space = self._search.space_for(scorer)
        self._adaptation = scorer.online(adapt=self._search.adapt)
        self.decoder = Decoder(self._space, self._search.weights, self._search.beams)

    def _begin(self, memory: Seconds | None = None) -> None:
        """Go back to the start of the buffer. `memory` is that of `OnlineChain.restart`."""
        self._chain.restart(memory and memory / self._hop)
        self._adaptation.start_utterance()
        self.decoder.restart()
        self._taken, self._level, self._speech_at_start = 0, self._buffer.level, self._speech

    def _decode(self, last: bool) -> None:
        frames = self._chain.push(self._buffer.frames(self._taken, len(self._buffer)), last=last)
        self._taken = len(self._buffer)
        self.decoder.advance(self._adaptation.scores(frames, last=last))

    def _rewind(self) -> None:
        """Adapt to the words so far, and go back."""
        self._adapt(*self._hypothesis(self.decoder.partial(self._seconds)), final=False)
        self._begin()

    def _learn(self, analysed: Frames, words: list[str]) -> None:
        if not self._adapt(analysed, words, final=True):
            self._reset_speaker()
            self._adapt(analysed, words, final=True)
        self._earlier_speech += int(analysed.speech.sum())
        self._begin(_CMVN_MEMORY)

    def _adapt(self, analysed: Frames, words: list[str], *, final: bool) -> bool:
        """As `OnlineAdaptation.learn`; then change to the scorer that suits the speaker by now."""
        frames, system = self._whole(analysed), self._search.system

        def learn() -> bool:
            label = partial(senone_labels, system, self._space, [words])
            return not words or self._adaptation.learn(frames, label, final=final)

        # Only the scorer in use knows the last speaker, and so can tell that this is another.
        if not learn():
            return False
        recent = np.vstack([self._recent, frames.values[frames.speech]])
        recent = recent[-frames.count(_SCORER_MEMORY) :]
        self._recent = recent if final else self._recent
        speech = Frames.single(recent, np.ones(len(recent), bool), self._hop)
        [scorer] = system.scorer.choose(speech)
        if scorer is not self._adaptation.scorer:
            self._use(scorer)
            learn()
        return True

    def _reset_speaker(self) -> None:
        """Drop the speaker's cepstral means, fMLLR transform and statistics."""
        self._adaptation = self._adaptation.scorer.online(adapt=self._search.adapt)
        self._recent = np.zeros((0, self._search.system.front_end.dimensions), np.float32)
        self._earlier_speech = 0  # frames
        self._begin(0)

    def _hypothesis(self, lattice: Lattice) -> tuple[Frames, list[str]]:
        """The analysis of the frames that `lattice` spans, and its best words, if it has any."""
        count = self._seconds(np.arange(len(self._buffer))).searchsorted(lattice.times[-1])
        is_outside = self._search.is_outside(lattice, self._buffer.speech)
        words = [] if is_outside else best_labels(lattice).tolist()
        return self._buffer.frames(0, int(count)), [lattice.words[n] for n in words]

    def _whole(self, analysed: Frames) -> Frames:
        """An utterance through the steps in one go, so that all its frames have the same mean."""
        self._chain.restart(None)
        return self._chain.push(analysed, last=True)
