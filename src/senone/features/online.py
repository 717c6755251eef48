"""The online front end, where the level and the means are those of the speech so far."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from senone.features.analyser import Analyser, analyser_for
from senone.features.frames import Frames
from senone.features.normalise import Normalise, OnlineCmvn
from senone.features.source import Source, Step
from senone.features.steps import Branches, chain_dimensions, run_chain
from senone.features.vad import NOMINAL_LEVEL, speech_level
from senone.features.vad_network import REACH, speech_probability
from senone.runtime.arrays import Bools, Floats, Seconds
from senone.runtime.errors import SenoneError

_LEVEL_MEMORY: Seconds = 15.0
_CLEAR_SPAN: Seconds = 1.0  # of speech, to judge its level by
_OTHER_LEVEL = 16.0  # 12 dB
_PROBE = 1 << 16  # frames, far more than any chain reaches


class FrameBuffer:
    """The frames of the current utterance, kept so that they can be redone at a better level."""

    def __init__(self, analyser: Analyser) -> None:
        if any(computer.needs_whole_utterance for computer in analyser.computers):
            raise SenoneError("this model normalises energy (ENORMALISE), so it needs whole files")
        analyser = analyser_for(
            getattr(analyser.extractor, "live", analyser.extractor), analyser.rate
        )
        self._analyser, self._hop = analyser, analyser.hop / analyser.rate
        self._context = np.zeros(0, np.float32)
        self._outputs = analyser.filter(self._context)
        self._bands = analyser.bands(self._outputs)  # of the last seconds
        # Rows of the power and the probability of speech, in the utterance and in earlier speech.
        self._activity = self._spoken = np.zeros((2, 0), np.float32)
        self._spoken_level = self.level = NOMINAL_LEVEL
        self.speech: Bools = np.zeros(0, bool)
        self.start = 0
        """The number of frames before the utterance."""

    def __len__(self) -> int:
        return self._activity.shape[1]

    def record(self, samples: Floats, lookahead: int = 0) -> None:
        """Add a frame for each whole window before the last `lookahead` samples.

        The next call's samples start at the next frame.
        The VAD waits for no look-ahead: it revises the last frames when more have come.
        """
        analyser, start = self._analyser, len(self._context)
        samples = np.concatenate([self._context, samples])
        new = analyser.filter(samples, start, len(samples) - lookahead)
        stop = start + new[0].shape[1] * analyser.hop
        self._context = samples[max(0, stop - analyser.context) : stop]
        self._outputs = [np.hstack(pair) for pair in zip(self._outputs, new, strict=True)]
        powers, reach = analyser.powers(new), round(REACH / self._hop)
        self._activity = np.hstack([self._activity, [powers, powers]], dtype=np.float32)
        self._bands = np.vstack([self._bands[-2 * reach :], analyser.bands(new)])
        if revised := min(len(self), len(powers) + reach):
            self._activity[1, -revised:] = speech_probability(self._bands, self._hop)[-revised:]
        self._find_level()

    def frames(self, first: int, stop: int) -> Frames:
        """The analysis of some frames, at the present level."""
        values = np.empty((stop - first, self._analyser.dimensions), np.float32)
        outputs, times = [part[:, first:stop] for part in self._outputs], np.arange(first, stop)
        self._analyser.fill(outputs, np.array([self.level]), self.start + times, values)
        return Frames.single(values, self.speech[first:stop], self._hop)

    @property
    def speech_probability(self) -> Floats:
        """(frames,): as in `Frames`."""
        return self._activity[1]

    def has_other_level(self) -> bool:
        """Whether there is clearly speech, and it is far louder or softer than that before."""
        if not self._spoken.size or self.speech_probability.sum() * self._hop < _CLEAR_SPAN:
            return False
        level, speech = speech_level(self._activity[0], self._activity[1], self._hop)
        is_same = 1 / _OTHER_LEVEL < level / self._spoken_level < _OTHER_LEVEL
        return not is_same and bool(speech.sum() * self._hop >= _CLEAR_SPAN)

    def cut(self, count: int, *, spoken: bool) -> None:
        """Drop the first frames. If words were `spoken` in them, they go on to set the level."""
        dropped, self._activity = self._activity[:, :count], self._activity[:, count:]
        self._outputs = [part[:, count:] for part in self._outputs]
        self.speech, self.start = self.speech[count:], self.start + count
        if spoken:
            memory = round(_LEVEL_MEMORY / self._hop)
            self._spoken = np.hstack([self._spoken, dropped])[:, -memory:]
            self._spoken_level = self.level

    def forget(self) -> None:
        """Let the utterance at hand set the level alone."""
        self._spoken = self._spoken[:, :0]
        self._find_level()

    def _find_level(self) -> None:
        if len(self):
            powers, probability = np.hstack([self._spoken, self._activity])
            self.level, speech = speech_level(powers, probability, self._hop)
            self.speech = speech[-len(self) :]


class OnlineChain:
    """Any chain of steps online, on an utterance that comes a few frames at a time."""

    _values: Floats
    _speech: Bools
    _given: int
    """Of the frames that are held, those that only serve as context."""

    def __init__(self, steps: Sequence[Step], dimensions: int) -> None:
        self._normalisers: list[OnlineCmvn] = []
        self._steps, self._dimensions = self._running(steps), dimensions
        self._outputs = chain_dimensions(steps, dimensions)
        self._left, self._right = self._reach()
        self.restart(None)

    def push(self, frames: Frames, *, last: bool = False) -> Frames:
        """Take the next frames, and give those whose context is now known."""
        values = np.vstack([self._values, frames.values])
        held = Frames.single(values, np.append(self._speech, frames.speech), frames.hop)
        first = self._given
        stop = max(first, len(held.values) - (0 if last else self._right))
        out = np.zeros((0, self._outputs), np.float32)
        if first < stop:
            out = self._read(Source.of(held), first, stop)
        unneeded = max(0, stop - self._left)
        self._values, self._speech = held.values[unneeded:], held.speech[unneeded:]
        self._given = stop - unneeded
        return Frames.single(out, held.speech[first:stop], frames.hop)

    def restart(self, memory: float | None) -> None:
        """Begin an utterance. Means keep `memory` frames of speech; None undoes the last one."""
        self._values = np.zeros((0, self._dimensions), np.float32)
        self._speech = np.zeros(0, bool)
        self._given = 0
        for normaliser in self._normalisers:
            normaliser.restart(memory)

    def _running(self, steps: Sequence[Step]) -> tuple[Step, ...]:
        running = list(steps)
        for n, step in enumerate(steps):
            if isinstance(step, Branches):
                running[n] = replace(step, chains=tuple(map(self._running, step.chains)))
            elif isinstance(step, Normalise) and not (step.by == "corpus" and step.training):
                running[n] = normaliser = OnlineCmvn(step)
                self._normalisers.append(normaliser)
        return tuple(running)

    def _read(self, source: Source, first: int, stop: int) -> Floats:
        for normaliser in self._normalisers:
            normaliser.new = first, stop
        return run_chain(self._steps, source).read(first, stop)

    def _reach(self) -> tuple[int, int]:
        """How many frames to the left and to the right the steps ask for, to give one."""
        middle, asked = _PROBE // 2, []

        def fill(start: int, out: Floats) -> None:
            out[:] = 0
            asked.extend([start, start + len(out) - 1])

        frames = Frames.single(np.zeros((_PROBE, 0), np.float32), np.zeros(_PROBE, bool))
        self._read(Source(frames, self._dimensions, fill), middle, middle + 1)
        return middle - min(asked), max(asked) - middle
