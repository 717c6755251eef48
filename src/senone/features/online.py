"""The online front end, where the level and the means are those of the speech so far."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from senone.features.analyser import BLOCK, Analyser
from senone.features.frames import Frames
from senone.features.normalise import Normalise, OnlineCmvn
from senone.features.source import Source, Step
from senone.features.steps import Branches, chain_dimensions, run_chain
from senone.features.vad import NOMINAL_LEVEL, energy_vad
from senone.runtime.arrays import Bools, Floats, Seconds
from senone.runtime.errors import SenoneError

_LEVEL_MEMORY: Seconds = 15.0
_NOISE_SPAN: Seconds = 2.5  # over which steady noise is told from speech
_CLEAR, _CLEAR_SPAN = 30.0, 1.0  # so far above the background, for so many seconds, is no breath
_OTHER_LEVEL = 16.0  # 12 dB
_PROBE = 1 << 16  # frames, far more than any chain reaches


class FrameBuffer:
    """The frames of the current utterance, kept so that they can be redone at a better level."""

    def __init__(self, analyser: Analyser) -> None:
        if any(computer.needs_whole_utterance for computer in analyser.computers):
            raise SenoneError("this model normalises energy (ENORMALISE), so it needs whole files")
        self._analyser, self._hop = analyser, analyser.hop / analyser.rate
        self._context = np.zeros(0, np.float32)
        self._outputs = analyser.filter(self._context)
        # The powers of the utterance, of the last seconds, and of earlier speech.
        self._powers = self._recent = self._spoken = np.zeros(0, np.float32)
        self._spoken_level = self.level = NOMINAL_LEVEL
        self.speech: Bools = np.zeros(0, bool)
        self.start = 0
        """The number of frames before the utterance."""

    def __len__(self) -> int:
        return len(self._powers)

    def record(self, samples: Floats) -> None:
        """Add a frame for each whole window. The next call's samples start at the next frame."""
        analyser, start = self._analyser, len(self._context)
        new = analyser.filter(samples := np.concatenate([self._context, samples]), start)
        stop = start + new[0].shape[1] * analyser.hop
        self._context = samples[max(0, stop - analyser.context) : stop]
        self._outputs = [np.hstack(pair) for pair in zip(self._outputs, new, strict=True)]
        powers, span = analyser.powers(new), round(_NOISE_SPAN / self._hop)
        self._powers = np.append(self._powers, powers)
        self._recent = np.append(self._recent, powers)[-span:]
        if len(powers) and not energy_vad(self._recent, self._hop).speech.any():
            self._powers[-span:] = 0
        self._find_level()

    def frames(self, first: int, stop: int) -> Frames:
        """The analysis of some frames, at the present level."""
        values = np.empty((stop - first, self._analyser.dimensions), np.float32)
        for at in range(first, stop, BLOCK):
            outputs = [part[:, at : min(at + BLOCK, stop)] for part in self._outputs]
            self._analyser.fill(outputs, self.level, self.start + at, values[at - first :])
        return Frames.single(values, self.speech[first:stop], self._hop)

    @property
    def sounding(self) -> Bools:
        """(frames,): false in silence, and in long steady noise however loud."""
        return self._powers > 0

    def has_other_level(self) -> bool:
        """Whether there is clearly speech, and it is far louder or softer than that before."""
        if not len(self._spoken) or len(self) * self._hop < _CLEAR_SPAN:
            return False
        level, speech = energy_vad(self._powers, self._hop)
        if 1 / _OTHER_LEVEL < level / self._spoken_level < _OTHER_LEVEL:
            return False
        clear = speech & (self._powers > _CLEAR * np.quantile(self._recent, 0.1))
        return bool(clear.sum() * self._hop >= _CLEAR_SPAN)

    def cut(self, count: int, *, spoken: bool) -> None:
        """Drop the first frames. If words were `spoken` in them, they go on to set the level."""
        dropped, self._powers = self._powers[:count], self._powers[count:]
        self._outputs = [part[:, count:] for part in self._outputs]
        self.speech, self.start = self.speech[count:], self.start + count
        if spoken:
            self._spoken = np.append(self._spoken, dropped)[-round(_LEVEL_MEMORY / self._hop) :]
            self._spoken_level = self.level

    def forget(self) -> None:
        """Let the utterance at hand set the level alone."""
        self._spoken = self._spoken[:0]
        self._find_level()

    def _find_level(self) -> None:
        if len(self):
            self.level, speech = energy_vad(np.append(self._spoken, self._powers), self._hop)
            self.speech = speech[len(self._spoken) :]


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
