"""The search of one live utterance after another, with all that it learns of the speaker."""

from collections.abc import Callable

import numpy as np

from senone.features import Frames
from senone.features.running import RunningChain, Tape
from senone.model.passes import Passes
from senone.model.running_voice import RunningVoice
from senone.runtime.arrays import Floats, Ints
from senone.search.decoding import Beams, Decoder
from senone.search.lattice import Lattice, best_labels

_MEAN_MEMORY = 6000  # frames of speech
_FIRST_SPEECH = 300  # frames, after which an utterance is first heard again
_LONGEST_REPLAY = 640  # frames, or half with a network: more would hold up a result
_SETTLED = 1.5  # times the earlier speech, beyond which it is also heard again at its end
_LEVEL_DRIFT = 2.0  # 3 dB


class Listener:
    """Searches what is on a tape.

    The first seconds of a voice are searched with poor statistics. So whenever there is twice as
    much speech to go by, or the level has moved, an utterance that is still short is heard again.
    """

    _taken: int
    """The frames of the tape that the search has."""
    _level: float
    _speech_at_start: int

    def __init__(self, passes: Passes, tape: Tape, seconds: Callable[[Ints], Floats]) -> None:
        """`seconds` gives the times of boundaries before frames of the utterance."""
        front_end = passes.parts.front_end
        self._tape, self._seconds, self._voice = tape, seconds, RunningVoice(passes)
        self._chain = RunningChain(front_end.steps, front_end.analysis.dimensions)
        self._passes, self.decoder = passes, Decoder(passes.space, passes.weights, passes.beams)
        self._lesson: tuple[Frames, list[str]] | None = None
        self._earlier_speech = 0
        self._begin(None)

    def catch_up(self, *, last: bool = False) -> None:
        """Search the frames that are new on the tape."""
        tape = self._tape
        if self._lesson:
            # It has waited until now, so as not to hold up the result of its utterance.
            self._learn(*self._lesson)
            self._lesson = None
        if tape.has_other_level():
            tape.forget()
            self._forget()
        elif self._taken and self._is_short and not last:
            if not 1 / _LEVEL_DRIFT < tape.level / self._level < _LEVEL_DRIFT:
                self._begin(None)
            elif self._speech >= max(_FIRST_SPEECH, 2 * self._speech_at_start):
                self._rewind()
        self._play(last)

    def settle(self, *, last: bool) -> None:
        """Hear an utterance that has ended once more, if it tells much about the voice."""
        if self._is_short and self._speech > _SETTLED * self._earlier_speech:
            self._rewind()
            self._play(last)

    def again(self, beams: Beams, count: int) -> Lattice:
        """Another search of the first `count` frames."""
        decoder = Decoder(self._passes.space, self._passes.weights, beams)
        self._voice.restart()
        decoder.advance(self._voice.scores(self._whole(self._tape.frames(0, count)), last=True))
        return decoder.finish(self._seconds)

    def move_on(self, count: int, lattice: Lattice | None) -> None:
        """Begin the next utterance after `count` frames. `lattice` has their words, if any."""
        self._lesson = None if lattice is None else self._heard(lattice)
        self._tape.cut(count, spoken=lattice is not None)
        self._begin(None)

    @property
    def _is_short(self) -> bool:
        return len(self._tape) <= _LONGEST_REPLAY // (2 if self._passes.parts.hybrid else 1)

    @property
    def _speech(self) -> int:
        return self._earlier_speech + int(self._tape.speech.sum())

    def _begin(self, memory: float | None) -> None:
        """Go back to the start of the tape. `memory` is that of `RunningChain.restart`."""
        self._chain.restart(memory)
        self._voice.restart()
        if (passes := self._voice.passes) is not self._passes:
            self._passes, self.decoder = passes, Decoder(passes.space, passes.weights, passes.beams)
        self.decoder.restart()
        self._taken, self._level, self._speech_at_start = 0, self._tape.level, self._speech

    def _play(self, last: bool) -> None:
        frames = self._chain.push(self._tape.frames(self._taken, len(self._tape)), last=last)
        self._taken = len(self._tape)
        self.decoder.advance(self._voice.scores(frames, last=last))

    def _rewind(self) -> None:
        """Adapt to the words so far, and go back."""
        analysed, words = self._heard(self.decoder.partial(self._seconds))
        self._voice.learn(self._whole(analysed), words, final=False)
        self._begin(None)

    def _learn(self, analysed: Frames, words: list[str]) -> None:
        if not self._voice.learn(self._whole(analysed), words, final=True):
            self._forget()
            self._voice.learn(self._whole(analysed), words, final=True)
        self._earlier_speech += int(analysed.speech.sum())
        self._begin(_MEAN_MEMORY)

    def _forget(self) -> None:
        self._voice.forget()
        self._earlier_speech = 0
        self._begin(0)

    def _heard(self, lattice: Lattice) -> tuple[Frames, list[str]]:
        """The analysis of the frames that `lattice` spans, and its best words."""
        count = self._seconds(np.arange(len(self._tape))).searchsorted(lattice.times[-1])
        return self._tape.frames(0, int(count)), [lattice.words[n] for n in best_labels(lattice)]

    def _whole(self, analysed: Frames) -> Frames:
        """An utterance through the steps in one go, so that all its frames have the same mean."""
        self._chain.restart(None)
        return self._chain.push(analysed, last=True)
