"""A time-delay neural network (TDNN) as a step of the front end, on our own matrix products.

A layer may see several frames of the one below, which makes the perceptron a time-delay network
(Waibel, Hanazawa, Hinton, Shikano and Lang, 1989).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

import numpy as np

from senone.features.source import Source, Step
from senone.runtime import simd
from senone.runtime.arrays import Floats, expand_ranges
from senone.runtime.errors import SenoneError
from senone.runtime.jit import jit
from senone.runtime.settings import check_choice, check_range, saved_as

Function = Literal["linear", "rectified", "residual", "log-softmax"]

MOST_LAYERS, MOST_UNITS = 32, 60_000
_MOST_REACH = 200  # frames
_ROWS = 4  # that `simd.four_products` takes at a time


@saved_as("layer")
@dataclass(frozen=True, eq=False)
class Layer:
    """Weighted sums over a frame and its neighbours, and then a function of them."""

    weights: Floats
    """(outputs, frames, inputs), for an odd number of frames, the oldest first."""
    offset: Floats
    """(outputs,)"""
    function: Function = "linear"
    """`residual` is `rectified` plus the layer's input."""
    spacing: int = 1
    """From one of those frames to the next."""

    def __post_init__(self) -> None:
        check_choice("function", self.function, get_args(Function))
        check_range("spacing (in frames)", self.spacing, 1, _MOST_REACH)
        shape = self.weights.shape
        if len(shape) != 3 or shape[1] % 2 == 0 or self.offset.shape != shape[:1]:
            raise SenoneError(f"a layer has weights {shape} and offsets {self.offset.shape}")
        check_range("the number of outputs", shape[0], 1, MOST_UNITS)
        if self.function == "residual" and shape[0] != shape[2]:
            raise SenoneError("a residual layer must have as many outputs as inputs")
        if not all((np.abs(array) < 1e4).all() for array in (self.weights, self.offset)):
            raise SenoneError("a layer's weights must be numbers between -10,000 and 10,000")

    @property
    def reach(self) -> int:
        """The frames that it needs on each side."""
        return self.weights.shape[1] // 2 * self.spacing

    def dimensions(self, inputs: int) -> int:
        if self.weights.shape[2] != inputs:
            raise SenoneError(f"a layer takes {self.weights.shape[2]} dimensions, not {inputs}")
        return len(self.weights)

    def __call__(self, frames: Floats) -> Floats:
        """(frames - 2 · reach, outputs), for those of (frames, inputs) that have all neighbours."""
        outputs, count = self.dimensions(frames.shape[1]), len(frames) - 2 * self.reach
        padded = np.zeros((len(frames) + _ROWS, frames.shape[1]), np.float32)
        padded[: len(frames)] = frames
        sums = simd.aligned_zeros(count + -count % _ROWS, outputs)
        _add_products(padded, self.weights.shape[1], self.spacing, self._panels, sums)
        values = sums[:count, :outputs] + self.offset.astype(np.float32)
        if self.function == "log-softmax":
            values -= values.max(axis=1, keepdims=True)
            values -= np.log(np.exp(values).sum(axis=1, keepdims=True))
        elif self.function != "linear":
            np.maximum(values, 0, out=values)
        if self.function == "residual":
            values += frames[self.reach : self.reach + count]
        return values

    @cached_property
    def _panels(self) -> Floats:
        """(outputs / LANES · frames · inputs, LANES): the weights, one panel below the other."""
        rows = self.weights.reshape(len(self.weights), -1)
        rows = np.pad(rows, ((0, -len(rows) % simd.LANES), (0, 0)))
        panels = simd.aligned_zeros(rows.size // simd.LANES, simd.LANES)
        panels[:] = rows.reshape(-1, simd.LANES, rows.shape[1]).swapaxes(1, 2).reshape(panels.shape)
        return panels


@saved_as("network", Step)
@dataclass(frozen=True)
class Tdnn:
    """A TDNN: pass the frames through each layer in turn."""

    layers: tuple[Layer, ...]

    def __post_init__(self) -> None:
        check_range("the number of layers", len(self.layers), 1, MOST_LAYERS)
        check_range("a network's reach (in frames)", self.reach, 0, _MOST_REACH)

    @property
    def reach(self) -> int:
        """The frames that it needs on each side."""
        return sum(layer.reach for layer in self.layers)

    def dimensions(self, inputs: int) -> int:
        for layer in self.layers:
            inputs = layer.dimensions(inputs)
        return inputs

    def after(self, source: Source) -> Source:
        reach = self.reach

        def fill(start: int, out: Floats) -> None:
            values, offsets, first = source.read_around(start, start + len(out), reach, reach)
            edges = offsets.clip(first, first + len(out))
            wanted = np.flatnonzero(np.diff(edges))
            # Each utterance gets margins of its own, which the layers use up.
            owners, rows = expand_ranges(edges[wanted] - reach, edges[wanted + 1] + reach)
            owners = wanted[owners]
            values = values[rows.clip(offsets[owners], offsets[owners + 1] - 1)]
            for layer in self.layers:
                values = layer(values)
            is_inside = (rows >= edges[owners]) & (rows < edges[owners + 1])
            out[:] = values[np.flatnonzero(is_inside) - reach]

        return source.then(self.dimensions(source.dimensions), fill)


@jit
def _add_products(frames: Floats, taps: int, spacing: int, panels: Floats, sums: Floats) -> None:
    """Add to each row of `sums` the weights times `taps` rows of `frames`, from the same row on."""
    inputs, outputs = frames.shape[1], sums.shape[1]
    for column in range(0, outputs, simd.LANES):
        # One tap's part of a panel stays in the nearest cache while all frames pass by.
        for tap in range(taps):
            panel = (column * taps + tap * simd.LANES) * inputs
            for row in range(0, len(sums), _ROWS):
                at = (row + tap * spacing) * inputs
                products = simd.four_products(frames, at, inputs, 1, panels, panel, inputs)
                for n in range(_ROWS):
                    at = (row + n) * outputs + column
                    simd.store(sums, at, simd.load(sums, at) + products[n])
