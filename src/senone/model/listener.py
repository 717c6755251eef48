"""The search of one live utterance after another, with all that it learns of the speaker."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from senone.features import Frames
from senone.features.running import RunningChain, Tape
from senone.model.passes import Passes
from senone.model.running_voice import RunningVoice
from senone.runtime.arrays import Floats, Ints
from senone.search.decoding import Beams, Decoder
from senone.search.lattice import Lattice, best_labels

_MEAN_MEMORY = 6000  # frames of speech
_FIRST_SPEECH = 100  # frames, after which an utterance is first heard again
_LONGEST_REPLAY = 640  # frames: searching them again must not hold up a result
_LEVEL_DRIFT = 2.0  # 3 dB


class _Lesson(NamedTuple):
    """An utterance to adapt to."""

    analysed: Frames
    frames: Frames
    words: list[str]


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
        self._lesson: _Lesson | None = None
        self._earlier_speech = 0
        self._begin(None)

    def catch_up(self, *, last: bool = False) -> None:
        """Search the frames that are new on the tape."""
        tape = self._tape
        if self._lesson:
            # It has waited until now, so as not to hold up the result of its utterance.
            self._learn(*self._lesson)
            self._lesson = None
            self._begin(None)
        if tape.has_other_level():
            tape.forget()
            self._forget()
        elif self._taken and len(tape) <= _LONGEST_REPLAY:
            if not 1 / _LEVEL_DRIFT < tape.level / self._level < _LEVEL_DRIFT:
                self._begin(None)
            elif self._speech >= max(_FIRST_SPEECH, 2 * self._speech_at_start):
                _, frames, words = self._heard(self.decoder.partial(self._seconds))
                self._voice.learn(frames, words, final=False)
                self._begin(None)
        frames, self._taken = self._chain.push(tape.frames(self._taken), last=last), len(tape)
        self._values.append(frames.values)
        self._search(self.decoder, frames)

    def again(self, beams: Beams, count: int) -> Lattice:
        """Another search of the first `count` frames."""
        decoder = Decoder(self._passes.space, self._passes.weights, beams)
        self._search(decoder, self._first(np.vstack(self._values), count))
        return decoder.finish(self._seconds)

    def move_on(self, count: int, lattice: Lattice | None) -> None:
        """Begin the next utterance after `count` frames. `lattice` has their words, if any."""
        if lattice is not None:
            self._lesson = self._heard(lattice)
        self._tape.cut(count, spoken=lattice is not None)
        self._begin(None if lattice is None else _MEAN_MEMORY)

    def _learn(self, analysed: Frames, frames: Frames, words: list[str]) -> None:
        if not self._voice.learn(frames, words, final=True):
            self._forget()
            self._voice.learn(self._chain.push(analysed, last=True), words, final=True)
            self._chain.restart(_MEAN_MEMORY)
        self._earlier_speech += int(frames.speech.sum())

    def _forget(self) -> None:
        self._voice.forget()
        self._earlier_speech = 0
        self._begin(0)

    @property
    def _speech(self) -> int:
        return self._earlier_speech + int(self._tape.speech.sum())

    def _begin(self, memory: float | None) -> None:
        """Go back to the start of the tape. `memory` is that of `RunningChain.restart`."""
        self._chain.restart(memory)
        if (passes := self._voice.passes) is not self._passes:
            self._passes, self.decoder = passes, Decoder(passes.space, passes.weights, passes.beams)
        self.decoder.restart()
        self._values: list[Floats] = []
        self._taken, self._level, self._speech_at_start = 0, self._tape.level, self._speech

    def _heard(self, lattice: Lattice) -> _Lesson:
        """The frames that `lattice` spans, and its best words."""
        values = np.vstack(self._values)
        count = int(self._seconds(np.arange(len(values))).searchsorted(lattice.times[-1]))
        words = [lattice.words[label] for label in best_labels(lattice)]
        analysed = self._first(self._tape.frames(0).values, count)
        return _Lesson(analysed, self._first(values, count), words)

    def _first(self, values: Floats, count: int) -> Frames:
        return Frames.single(values[:count], self._tape.speech[:count])

    def _search(self, decoder: Decoder, frames: Frames) -> None:
        if len(frames.values):
            decoder.advance(self._voice.scores(self._voice.adapted(frames).values))
