"""A TDNN's forward and backward passes over chunks of frames, on PyTorch's matrix products.

Back-propagation is written out, as autograd makes several times as many passes over the values.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch.nn import functional

from senone.features.network import Layer, Tdnn
from senone.runtime.arrays import Ints

CHUNK = 32  # consecutive outputs, which share the work of the lower layers


def tensors_of(network: Tdnn) -> list[torch.Tensor]:
    """Each layer's matrix, (frames · inputs, outputs), and its offset in turn."""
    pairs = (
        (layer.weights.reshape(len(layer.offset), -1).T, layer.offset) for layer in network.layers
    )
    return [torch.from_numpy(array.astype("f4", order="C")) for pair in pairs for array in pair]


def stride_of(network: Tdnn) -> int:
    """The frames from one output of a chunk to the next."""
    return max(layer.spacing for layer in network.layers)


def chunk_rows(network: Tdnn, starts: Ints) -> tuple[Ints, Ints]:
    """The rows of the chunks' inputs, (chunks, frames), and outputs, (outputs, chunks).

    Above the first layer, an output needs only frames that are a `spacing` apart. So a chunk
    leaves out those between, which say little that is new.
    """
    stride, reach = stride_of(network), network.reach
    inputs = starts[:, None] + np.arange(-reach, stride * (CHUNK - 1) + reach + 1)
    return inputs, starts + stride * np.arange(CHUNK)[:, None]


def stacked(network: Tdnn, frames: torch.Tensor) -> torch.Tensor:
    """(times, chunks, stack · dimensions): what the first layer sees of the chunks' frames."""
    _, taps, inputs = network.layers[0].weights.shape
    stacks = frames.flatten(1).unfold(1, taps * inputs, stride_of(network) * inputs)
    return stacks.transpose(0, 1).contiguous()


@dataclass(eq=False)
class Propagation:
    """One pass each way. Values are (times, chunks, units), so a delay is a contiguous slice.

    Where a layer takes only one phase of the one below, the chunks take the phases in turn.
    """

    layers: Sequence[Layer]
    weights: Sequence[torch.Tensor]
    """As from `tensors_of`."""
    gains: dict[int, torch.Tensor]
    """For each rectified layer, by its number: (chunks, units) positive factors."""
    _kept: list[tuple[torch.Tensor, torch.Tensor, torch.Tensor]] = field(default_factory=list)

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        """(outputs, chunks, classes), from `stacked` frames."""
        for n, layer in enumerate(self.layers):
            spliced = self._spliced(n, values)
            sums = functional.linear(spliced, self.weights[2 * n].T, self.weights[2 * n + 1])
            self._kept.append((values, spliced, sums))
            if layer.function == "linear":
                values = sums
            elif layer.function == "rectified":
                values = sums.relu_() * self.gains[n]
            else:
                skipped = self._kept[n + 1 - layer.skips][0]
                values = _middle(skipped, len(sums)).addcmul(sums.relu_(), self.gains[n])
        return values

    def backward(self, slopes: torch.Tensor) -> list[torch.Tensor]:
        """The gradient of each weight, given that of the outputs."""
        gradients, skipping = list[torch.Tensor](), {}
        for n, layer in reversed([*enumerate(self.layers)]):
            values, spliced, sums = self._kept.pop()
            if layer.skips:
                skipping[n + 1 - layer.skips] = slopes
            if layer.function != "linear":
                slopes = torch.ops.aten.threshold_backward(slopes * self.gains[n], sums, 0)
            slopes = slopes.flatten(0, 1)
            gradients[:0] = spliced.flatten(0, 1).T @ slopes, slopes.sum(0)
            if n:
                slopes = self._unspliced((slopes @ self.weights[2 * n].T).view_as(spliced), values)
                if n in skipping:
                    _middle(slopes, len(skipping[n])).add_(skipping[n])
        return gradients

    def _spliced(self, n: int, values: torch.Tensor) -> torch.Tensor:
        """What layer `n` sees of the one below."""
        _, taps, inputs = self.layers[n].weights.shape
        if n and values.shape[2] > inputs:
            return values.unflatten(2, (-1, inputs))[_phases(values, inputs)]
        if n and taps > 1:
            return torch.cat([values[tap:][: len(values) - taps + 1] for tap in range(taps)], 2)
        return values

    @staticmethod
    def _unspliced(slopes: torch.Tensor, values: torch.Tensor) -> torch.Tensor:
        """The transpose of `_spliced`."""
        if slopes.shape == values.shape:
            return slopes
        total, inputs = torch.zeros_like(values), slopes.shape[2]
        if values.shape[2] > inputs:
            total.unflatten(2, (-1, inputs))[_phases(values, inputs)] = slopes
        else:
            for tap, part in enumerate(slopes.split(values.shape[2], 2)):
                total[tap : tap + len(part)].add_(part)
        return total


def _phases(values: torch.Tensor, inputs: int) -> tuple[slice, torch.Tensor, torch.Tensor]:
    chunks = torch.arange(values.shape[1])
    return slice(None), chunks, chunks % (values.shape[2] // inputs)


def _middle(values: torch.Tensor, count: int) -> torch.Tensor:
    return values.narrow(0, (len(values) - count) // 2, count)
