"""Training a network by gradient descent. No other module imports PyTorch.

Inner layers take orthogonalised steps (Muon: Jordan and others, 2024), which learn as much in one
pass as Adam does in three. The rest follow Adam.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise, starmap
from typing import Self

import numpy as np
import torch
from torch.nn import functional

from senone.features.network import Layer, Network
from senone.runtime.arrays import Bools, Floats, Ints, expand_ranges, offsets_of
from senone.runtime.errors import SenoneError
from senone.runtime.parallel import map_shards, run_shards
from senone.runtime.progress import log, progress
from senone.training.perturbation import Labelled

UNLABELLED = -100

_CHUNK = 32  # consecutive outputs, which share the work of the lower layers
_SHARD, _MOST_SHARDS = 24, 4  # chunks; the shards of a step are fixed, so threads change nothing
_ENOUGH_STEPS, _WARM_STEPS, _COOLING = 1000, 30, 0.7
_RATE, _DECAY, _MOMENTUM = 4e-3, 0.05, 0.95
_DIVERGED = 1000.0  # cross entropy a frame; a blind guess has under 12
_NEWTON_SCHULZ = 3.4445, -4.775, 2.0315
# How strongly each chunk is disturbed, for inputs of variance 1.
_TURN, _SHIFT, _MASKED, _DROPOUT = 0.3, 0.2, 0.05, 0.3


@dataclass(frozen=True, eq=False)
class Examples:
    """Utterances one after another, each with the margins that the network uses up."""

    values: Floats
    """(frames, dimensions), of mean 0 and variance 1."""
    targets: Ints
    """(frames,): the class of each, and `UNLABELLED` in the margins."""

    @classmethod
    def of(cls, speech: Sequence[Labelled], margin: int, mean: Floats, deviation: Floats) -> Self:
        """A margin repeats the frame at the edge, as `Network` does."""
        sizes = [len(each.senones) + 2 * margin * len(each.frames) for each in speech]
        values = np.empty((sum(sizes), len(mean)), np.float16)
        targets = np.empty(len(values), np.int32)
        for each, own in zip(speech, starmap(slice, pairwise(offsets_of(sizes))), strict=True):
            starts, ends = each.frames.offsets[:-1], each.frames.offsets[1:]
            owners, rows = expand_ranges(starts - margin, ends + margin)
            inside = rows.clip(starts[owners], ends[owners] - 1)
            values[own] = (each.frames.values[inside] - mean.astype("f4")) / deviation.astype("f4")
            targets[own] = np.where(rows == inside, each.senones[inside], UNLABELLED)
        return cls(values, targets)


def trained(
    network: Network, examples: Examples, frames: float, noise: float, seed: int
) -> Network:
    """`network` after it has seen so many frames. Its last layer gives each class's logit."""
    device, precision = _hardware()
    weights = [each.to(device) for each in tensors_of(network)]
    chunks = max(1, round(frames / _CHUNK))
    shards = int(np.clip(chunks // (_SHARD * _ENOUGH_STEPS), 2, _MOST_SHARDS))
    size = int(np.clip(chunks // (shards * _ENOUGH_STEPS), _SHARD // 6, _SHARD))
    steps = -(-chunks // (shards * size))
    if device != "cpu":
        shards, size = 1, shards * size
    starts = _starts(network, len(examples.values), steps * shards * size, seed)
    optimiser, losses = _Optimiser(weights), []
    with _one_thread_each(), progress("Training the network", steps) as advance:
        for step, batch in enumerate(starts.reshape(steps, shards, size)):
            rounded = [each.detach().to(precision).requires_grad_() for each in weights]
            of_shard = partial(_gradients, network, rounded, examples, noise, seed + step)
            loss, *gradients = zip(*map_shards(of_shard, batch), strict=True)
            losses.append(float(sum(loss)) / shards)
            if not losses[-1] < _DIVERGED:
                raise SenoneError(
                    f"the network diverged: its cross entropy is {losses[-1]:.3g} a frame at step "
                    f"{step + 1:,}. Lower `noise` or `layers`, or normalise the features"
                )
            optimiser.step(gradients, min((step + 1) / _WARM_STEPS, (1 - step / steps) / _COOLING))
            if (step + 1) % -(-steps // 5) == 0 or step + 1 == steps:
                log.info(f"mlp: cross entropy {np.mean(losses):.3f} a frame")
                losses.clear()
            advance(1)
    arrays = [each.cpu().numpy() for each in weights]
    return Network(
        tuple(
            replace(layer, weights=matrix.reshape(layer.weights.shape), offset=offset)
            for layer, matrix, offset in zip(network.layers, arrays[::2], arrays[1::2], strict=True)
        )
    )


def tensors_of(network: Network) -> list[torch.Tensor]:
    """Each layer's matrix and offset in turn."""
    pairs = ((each.weights.reshape(len(each.offset), -1), each.offset) for each in network.layers)
    return [torch.tensor(array, dtype=torch.float32) for pair in pairs for array in pair]


def chunk_rows(network: Network, starts: Ints) -> tuple[Ints, Ints]:
    """The rows of the chunks' inputs, (times, chunks, stack), and outputs, (outputs, chunks).

    Above the first layer, an output needs only frames that are a `spacing` apart. So a chunk
    leaves out those between, which say little that is new.
    """
    first, stride = network.layers[0], _stride(network)
    margin = (network.reach - first.reach) // stride
    times = starts + stride * np.arange(-margin, _CHUNK + margin)[:, None]
    stack = np.arange(-first.reach, first.reach + 1, first.spacing)
    return times[:, :, None] + stack, times[margin : margin + _CHUNK]


def forward(
    layers: Sequence[Layer],
    weights: Sequence[torch.Tensor],
    stacks: torch.Tensor,
    gains: Sequence[torch.Tensor] = (),
) -> torch.Tensor:
    """(outputs, chunks, classes), from the frames of `chunk_rows`. `gains` scale hidden units."""
    values = stacks.flatten(2)
    for n, layer in enumerate(layers):
        side = layer.weights.shape[1] // 2 if n else 0
        taps = [values[tap : len(values) - 2 * side + tap] for tap in range(2 * side + 1)]
        values = functional.linear(torch.cat(taps, 2) if side else values, *weights[2 * n :][:2])
        if layer.function != "linear":
            values = values.relu() * gains[n] if gains else values.relu()
        if layer.function == "residual":
            values = values + taps[side]
    return values


def _gradients(
    network: Network,
    weights: list[torch.Tensor],
    examples: Examples,
    noise: float,
    seed: int,
    starts: Ints,
) -> tuple[torch.Tensor, ...]:
    """The cross entropy a frame of some chunks, and then its gradient for each of `weights`."""
    random = np.random.default_rng([seed, starts[0]])
    inputs, outputs = chunk_rows(network, starts)
    targets = examples.targets.take(outputs.ravel(), mode="clip").astype(np.int64)

    def tensor(array: Floats | Bools) -> torch.Tensor:
        return torch.from_numpy(array).to(weights[0])

    def normal(deviation: float, *shape: int) -> Floats:
        return noise * deviation * random.standard_normal((len(starts), *shape), np.float32)

    # Each chunk is turned and shifted as if by a new speaker, and loses a few frames.
    stacks = tensor(examples.values.take(inputs, axis=0, mode="clip"))
    width = stacks.shape[-1]
    turns = tensor(np.eye(width, dtype=np.float32) + normal(_TURN / width**0.5, width, width))
    stacks = torch.einsum("tcsd,cde->tcse", stacks, turns) + tensor(normal(_SHIFT, 1, width))
    stacks *= tensor(random.random((*stacks.shape[:2], 1, 1)) >= noise * _MASKED)
    gains = [
        tensor(1 + noise * _DROPOUT * random.uniform(-1, 1, (len(starts), len(layer.offset))))
        for layer in network.layers
        if layer.function != "linear"
    ]
    logits = forward(network.layers, weights, stacks, gains).flatten(0, 1)
    labels = torch.from_numpy(targets).to(logits.device)
    total = functional.cross_entropy(logits, labels, ignore_index=UNLABELLED, reduction="none")
    loss = total.float().sum() / max(1, np.count_nonzero(targets != UNLABELLED))
    return loss.detach(), *torch.autograd.grad(loss, weights)


class _Optimiser:
    def __init__(self, weights: list[torch.Tensor]) -> None:
        self._weights = weights
        self._momenta = {n: torch.zeros_like(weights[n]) for n in range(0, len(weights) - 2, 2)}
        rest = [each for n, each in enumerate(weights) if n not in self._momenta]
        self._adam = torch.optim.AdamW(rest, _RATE, (0.9, 0.98), weight_decay=_DECAY, fused=True)

    def step(self, gradients: Sequence[Sequence[torch.Tensor]], share: float) -> None:
        """Take a `share` of the full step, given each weight's gradient from each shard."""
        rate = self._adam.param_groups[0]["lr"] = _RATE * min(share, 1)

        def update(n: int) -> None:
            weight, (first, *others) = self._weights[n], gradients[n]
            gradient = sum(others, first.float())
            if n not in self._momenta:
                weight.grad = gradient
                return
            momentum = self._momenta[n].lerp_(gradient, 1 - _MOMENTUM)
            direction = _orthogonalised(gradient.lerp(momentum, _MOMENTUM).to(first.dtype))
            # At this length, its elements are about as large as those of Adam's steps.
            length = 0.2 * max(weight.shape) ** 0.5
            weight.mul_(1 - rate * _DECAY).sub_(direction, alpha=rate * length)

        run_shards(update, range(len(gradients)))
        self._adam.step()


def _orthogonalised(matrix: torch.Tensor) -> torch.Tensor:
    """With all singular values brought near 1, by five Newton-Schulz iterations."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    first, third, fifth = _NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(5):
        square = matrix @ matrix.T
        terms = torch.addmm(square, square, square, beta=third, alpha=fifth)
        matrix = torch.addmm(matrix, terms, matrix, beta=first)
    return matrix


def _stride(network: Network) -> int:
    return max(layer.spacing for layer in network.layers)


def _starts(network: Network, rows: int, count: int, seed: int) -> Ints:
    """Of `count` chunks in random order, which cover every row once before any row twice."""
    random, stride = np.random.default_rng(seed), _stride(network)
    tiles = (np.arange(0, rows, stride * _CHUNK)[:, None] + np.arange(stride)).ravel()
    passes = range(-(-count // len(tiles)))
    shifted = [(random.permutation(tiles) + random.integers(rows)) % rows for _ in passes]
    return np.concatenate(shifted)[:count]


def _hardware() -> tuple[str, torch.dtype]:
    """The device, and the numbers that it multiplies fastest."""
    if torch.cuda.is_available():
        is_quick = torch.cuda.is_bf16_supported(including_emulation=False)
        return "cuda", torch.bfloat16 if is_quick else torch.float32
    features = torch.cpu.get_capabilities()
    is_quick = features.get("avx512_bf16") or features.get("amx_bf16")
    return "cpu", torch.bfloat16 if is_quick else torch.float32


@contextmanager
def _one_thread_each() -> Iterator[None]:
    """Our shards are the threads. PyTorch's own would make the sums depend on their number."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
