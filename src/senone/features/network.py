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

Function = Literal["linear", "rectified", "residual", "bypassed", "log-softmax"]

MOST_LAYERS, MOST_UNITS = 64, 60_000
_MOST_REACH = 200  # frames
_ROWS = 4  # that `simd.four_products` takes at a time
_TILE = 64  # frames


@saved_as("layer")
@dataclass(frozen=True, eq=False)
class Layer:
    """Weighted sums over a frame and its neighbours, and then a function of them."""

    weights: Floats
    """(outputs, frames, inputs), for an odd number of frames, the oldest first."""
    offset: Floats
    """(outputs,)"""
    function: Function = "linear"
    """`residual` is `rectified` plus its input; `bypassed` adds that of the layer below."""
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

    @property
    def skips(self) -> int:
        """The layers, from this one down, whose input is added to its output."""
        return {"residual": 1, "bypassed": 2}.get(self.function, 0)

    def dimensions(self, inputs: int) -> int:
        if self.weights.shape[2] != inputs:
            raise SenoneError(f"a layer takes {self.weights.shape[2]} dimensions, not {inputs}")
        return len(self.weights)

    def __call__(self, frames: Floats) -> Floats:
        """(frames - 2 · reach, outputs), for those of (frames, inputs) that have all neighbours."""
        outputs, count = self.dimensions(frames.shape[1]), len(frames) - 2 * self.reach
        if count < _ROWS:
            return self(np.pad(frames, ((0, _ROWS - count), (0, 0))))[:count]
        frames, (panels, offset) = np.ascontiguousarray(frames, np.float32), self._panels
        sums = np.empty((count, len(offset)), np.float32)
        floor = -np.inf if self.function in ("linear", "log-softmax") else 0.0
        _products(frames, self.weights.shape[1], self.spacing, panels, offset, floor, sums)
        values = np.ascontiguousarray(sums[:, :outputs])
        if self.function == "log-softmax":
            values -= values.max(axis=1, keepdims=True)
            values -= np.log(np.exp(values).sum(axis=1, keepdims=True))
        if self.function == "residual":
            values += frames[self.reach : self.reach + count]
        return values

    @cached_property
    def _panels(self) -> tuple[Floats, Floats]:
        """The weights as (outputs / LANES · frames · inputs, LANES), and the offset; padded."""
        rows, spare = self.weights.reshape(len(self.weights), -1), -len(self.offset) % simd.LANES
        rows = np.pad(rows, ((0, spare), (0, 0)))
        panels = simd.aligned_zeros(rows.size // simd.LANES, simd.LANES)
        panels[:] = rows.reshape(-1, simd.LANES, rows.shape[1]).swapaxes(1, 2).reshape(panels.shape)
        return panels, np.pad(self.offset, (0, spare)).astype(np.float32)


@saved_as("network", Step)
@dataclass(frozen=True)
class Tdnn:
    """A TDNN: pass the frames through each layer in turn."""

    layers: tuple[Layer, ...]

    def __post_init__(self) -> None:
        check_range("the number of layers", len(self.layers), 1, MOST_LAYERS)
        check_range("a network's reach (in frames)", self.reach, 0, _MOST_REACH)
        for below, layer in zip((None, *self.layers), self.layers, strict=False):
            if layer.skips == 2 and not (below and below.weights.shape[2] == len(layer.offset)):
                raise SenoneError(
                    "a bypassed layer must give as many values as the one below takes"
                )

    @property
    def reach(self) -> int:
        """The frames that it needs on each side."""
        return sum(layer.reach for layer in self.layers)

    def dimensions(self, inputs: int) -> int:
        for layer in self.layers:
            inputs = layer.dimensions(inputs)
        return inputs

    def __call__(self, frames: Floats, start: int = 0) -> Floats:
        """The layers from `start` on, for those of (frames, inputs) that have all neighbours."""
        below = frames
        for layer in self.layers[start:]:
            values = layer(frames)
            if layer.function == "bypassed":
                values += below[(len(below) - len(values)) // 2 :][: len(values)]
            below, frames = frames, values
        return frames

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
            is_inside = (rows >= edges[owners]) & (rows < edges[owners + 1])
            out[:] = self(values)[np.flatnonzero(is_inside) - reach]

        return source.then(self.dimensions(source.dimensions), fill)


@jit
def _products(
    frames: Floats,
    taps: int,
    spacing: int,
    panels: Floats,
    offset: Floats,
    floor: float,
    sums: Floats,
) -> None:
    """Each row of `sums`: the layer's outputs, at least `floor`, of `frames` from that row on."""
    inputs, (count, outputs) = frames.shape[1], sums.shape
    # A tile of frames and a panel stay in the nearest caches while they meet.
    for tile in range(0, count, _TILE):
        for column in range(0, outputs, simd.LANES):
            for start in range(tile, min(tile + _TILE, count), _ROWS):
                row = min(start, count - _ROWS)  # The last rows overlap those before.
                a = b = c = d = simd.load(offset, column)
                for tap in range(taps):
                    at = (row + tap * spacing) * inputs
                    panel = (column * taps + tap * simd.LANES) * inputs
                    more = simd.four_products(frames, at, inputs, 1, panels, panel, inputs)
                    a, b, c, d = a + more[0], b + more[1], c + more[2], d + more[3]
                for n, lanes in enumerate((a, b, c, d)):
                    at = (row + n) * outputs + column
                    simd.store(sums, at, simd.maximum(simd.splat(floor), lanes))
