"""Steps from frames to frames. None looks past the edge of an utterance: edge frames repeat."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from senone.features.normalise import Normalise
from senone.features.source import Source, Step
from senone.runtime.arrays import Floats, Ints
from senone.runtime.errors import SenoneError
from senone.runtime.jit import jit
from senone.runtime.settings import check_range, saved_as

MAX_DIMENSIONS = 8192
_MAX_STEPS = 32
_MOST_WAYS = 256


@saved_as("deltas", Step)
@dataclass(frozen=True)
class Deltas:
    """Append delta (regression) coefficients, then delta-deltas, up to `order`.

    Examples
    --------
    >>> Deltas(order=2).dimensions(13)
    39
    """

    order: int = 2
    """1 for deltas, 2 for delta-deltas too. Each is the slope of the one before, as in HTK."""
    window: int = 2
    """The frames on each side that the regression line is fitted to."""

    def __post_init__(self) -> None:
        check_range("order", self.order, 0, 3)
        check_range("window (in frames)", self.window, 1, 20)

    def dimensions(self, inputs: int) -> int:
        return inputs * (self.order + 1)

    def after(self, source: Source) -> Source:
        reach, width = self.order * self.window, source.dimensions

        def fill(start: int, out: Floats) -> None:
            values, offsets, first = source.read_around(start, start + len(out), reach, reach)
            for order in range(self.order + 1):
                if order:
                    values, lower = np.zeros(values.shape, np.float32), values
                    add_slopes(lower.ravel(), offsets, width, self.window, values.ravel())
                out[:, order * width : (order + 1) * width] = values[first : first + len(out)]

        return source.then(self.dimensions(width), fill)


@saved_as("stack", Step)
@dataclass(frozen=True)
class Stack:
    """Splicing: put each frame beside `left` frames before it and `right` after, oldest first."""

    left: int = 4
    """Earlier frames."""
    right: int = 4
    """Later frames."""

    def __post_init__(self) -> None:
        check_range("left (in frames)", self.left, 0, 50)
        check_range("right (in frames)", self.right, 0, 50)

    def dimensions(self, inputs: int) -> int:
        return inputs * (self.left + 1 + self.right)

    def after(self, source: Source) -> Source:
        def fill(start: int, out: Floats) -> None:
            stop = start + len(out)
            values, offsets, first = source.read_around(start, stop, self.left, self.right)
            _stack(values.ravel(), offsets, source.dimensions, first, self.left, out)

        return source.then(self.dimensions(source.dimensions), fill)


@saved_as("project", Step)
@dataclass(frozen=True, eq=False)
class Project:
    """A linear transform such as LDA or MLLT: each frame x becomes `matrix @ x + offset`."""

    matrix: Floats
    """(outputs, inputs)"""
    offset: Floats | None = None
    """(outputs,)"""

    def __post_init__(self) -> None:
        for name in ("matrix", "offset"):
            if (array := getattr(self, name)) is not None:
                if not (np.abs(array) < 1e6).all():
                    raise SenoneError(f"{name} must hold finite numbers, under a million in size")
                object.__setattr__(self, name, np.ascontiguousarray(array, np.float32))
        if self.matrix.ndim != 2:
            raise SenoneError(f"matrix must have rows and columns, not shape {self.matrix.shape}")
        if self.offset is not None and self.offset.shape != (len(self.matrix),):
            raise SenoneError(f"offset must have {len(self.matrix)} numbers, one a row of matrix")

    def dimensions(self, inputs: int) -> int:
        if self.matrix.shape[1] != inputs:
            raise SenoneError(f"project takes {self.matrix.shape[1]} dimensions, not {inputs}")
        return len(self.matrix)

    def after(self, source: Source) -> Source:
        columns = np.ascontiguousarray(self.matrix.T)

        def fill(start: int, out: Floats) -> None:
            np.matmul(source.read(start, start + len(out)), columns, out=out)
            if self.offset is not None:
                out += self.offset

        return source.then(len(self.matrix), fill)


@saved_as("select", Step)
@dataclass(frozen=True)
class Select:
    """Keep the dimensions from `start` up to but not including `stop`, counted from 0."""

    start: int = 0
    """The first dimension that is kept."""
    stop: int | None = None
    """The first that is dropped after it."""

    def dimensions(self, inputs: int) -> int:
        stop = inputs if self.stop is None else self.stop
        if not 0 <= self.start < stop <= inputs:
            raise SenoneError(f"cannot select from {self.start} to {stop} of {inputs} dimensions")
        return stop - self.start

    def after(self, source: Source) -> Source:
        def fill(start: int, out: Floats) -> None:
            out[:] = source.read(start, start + len(out))[:, self.start : self.stop]

        return source.then(self.dimensions(source.dimensions), fill)


@saved_as("branches", Step)
@dataclass(frozen=True)
class Branches:
    """Run several chains of steps on the same frames, and put their outputs side by side."""

    chains: tuple[tuple[Step, ...], ...]
    """Lists of steps."""

    def __post_init__(self) -> None:
        check_range("the number of chains", len(self.chains), 1, 16)

    def dimensions(self, inputs: int) -> int:
        return sum(chain_dimensions(chain, inputs) for chain in self.chains)

    def after(self, source: Source) -> Source:
        branches = [run_chain(chain, source) for chain in self.chains]

        def fill(start: int, out: Floats) -> None:
            np.concatenate([part.read(start, start + len(out)) for part in branches], 1, out=out)

        return source.then(self.dimensions(source.dimensions), fill)


def chain_dimensions(steps: Sequence[Step], dimensions: int) -> int:
    """The length of a chain's vectors. A SenoneError says which step does not fit."""
    check_range("the number of steps", len(steps), 0, _MAX_STEPS)
    for step in steps:
        dimensions = step.dimensions(dimensions)
        check_range("the number of dimensions", dimensions, 1, MAX_DIMENSIONS)
    check_range("the number of ways through the branches", _ways(steps), 1, _MOST_WAYS)
    return dimensions


def _ways(steps: Sequence[Step]) -> int:
    """Each chain computes its inputs anew, so the work multiplies where branches follow others."""
    return math.prod(sum(map(_ways, s.chains)) for s in steps if isinstance(s, Branches))


def without_deltas(steps: tuple[Step, ...]) -> tuple[Step, ...]:
    """Less its final deltas, whose place stacked frames take."""
    return steps[:-1] if steps and isinstance(steps[-1], Deltas) else steps


def centres(steps: Sequence[Step]) -> bool:
    """Whether a chain subtracts the mean of each speaker or utterance."""
    return any(
        (isinstance(step, Normalise) and step.by != "corpus")
        or (isinstance(step, Branches) and any(map(centres, step.chains)))
        for step in steps
    )


def run_chain(steps: Sequence[Step], source: Source) -> Source:
    """The output of the last step."""
    for step in steps:
        source = step.after(source)
    return source


def fit_chain(steps: Sequence[Step], source: Source, *, levelled: bool) -> tuple[Step, ...]:
    """The steps, with the statistics of training on `source` in those that use them.

    Unless the analysis has `levelled` the speech, a speaker's mean holds the gain of the
    recording, and must not be mixed with the training mean.
    """
    fitted: list[Step] = []
    for step in steps:
        if isinstance(step, Normalise) and (levelled or step.by == "corpus"):
            step = step.fitted(run_chain(fitted, source))
        elif isinstance(step, Branches):
            before = run_chain(fitted, source)
            step = Branches(tuple(fit_chain(c, before, levelled=levelled) for c in step.chains))
        fitted.append(step)
    return tuple(fitted)


@jit
def add_slopes(values: Floats, offsets: Ints, width: int, window: int, out: Floats) -> None:
    """Add the regression slopes of flattened rows of `width` numbers to `out`."""
    for utterance in range(len(offsets) - 1):
        start, stop = offsets[utterance], offsets[utterance + 1]
        for lag in range(1, window + 1):
            weight = np.float32(3 * lag / (window * (window + 1) * (2 * window + 1)))
            row = start
            while row < stop:
                # Away from the edges all rows go in one long loop, which vectorises.
                rows = max(1, stop - lag - row) if row - lag >= start else 1
                later = values[min(row + lag, stop - 1) * width :]
                earlier = values[max(row - lag, start) * width :]
                slopes = out[row * width :]
                for n in range(rows * width):
                    slopes[n] += weight * (later[n] - earlier[n])
                row += rows


@jit
def _stack(values: Floats, offsets: Ints, width: int, first: int, left: int, out: Floats) -> None:
    """Fill `out` with the stacks of the flattened rows from `first` on."""
    count = out.shape[1] // width
    for utterance in range(len(offsets) - 1):
        start, stop = offsets[utterance], offsets[utterance + 1]
        for row in range(max(start, first), min(stop, first + len(out))):
            # Away from the edges a stack is one run of memory.
            run = count if start <= row - left <= stop - count else 1
            for place in range(0, count, run):
                frames = values[min(max(row - left + place, start), stop - 1) * width :]
                stack = out[row - first, place * width :]
                for n in range(run * width):
                    stack[n] = frames[n]
