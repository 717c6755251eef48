"""Stochastic gradient descent for a TDNN. Only this module and its optimiser use PyTorch."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise, starmap
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch.nn import functional

from senone.features.network import Layer, Tdnn
from senone.runtime.arrays import Bools, Floats, Ints, expand_ranges, offsets_of
from senone.runtime.errors import SenoneError
from senone.runtime.parallel import map_shards
from senone.runtime.progress import log, progress
from senone.training.nnet.lf_mmi import DenominatorGraph
from senone.training.nnet.optimiser import Optimiser
from senone.training.nnet.speed_perturbation import LabelledFrames

UNLABELLED = -100

_CHUNK = 32  # consecutive outputs, which share the work of the lower layers
_SHARD, _MOST_SHARDS = 24, 4  # chunks; the shards of a step are fixed, so threads change nothing
_ENOUGH_STEPS, _WARM_STEPS, _COOLING = 1000, 30, 0.7
_DIVERGED = 1000.0  # cross entropy a frame; a blind guess has under 12
# How strongly each chunk is disturbed, for inputs of variance 1.
_TURN, _SHIFT, _MASKED, _DROPOUT = 0.3, 0.2, 0.05, 0.3
# In sequence training: the scale of a frame's log likelihood, and the weight of its cross entropy.
_ACOUSTIC_SCALE, _SMOOTHING = 1 / 6, 0.125
_NEIGHBOURS = np.array([0, -1, 1])  # the frames whose senones count as right


@dataclass(frozen=True, eq=False)
class Examples:
    """Utterances one after another, each with the margins that the network uses up."""

    values: Floats
    """(frames, dimensions), of mean 0 and variance 1."""
    targets: Ints
    """(frames,): the class of each, and `UNLABELLED` in the margins."""

    phases: ClassVar[int] = 1
    """The targets of a frame. With more, each takes its own part of the network's bottleneck."""
    rate: ClassVar[float] = 1.0
    """Scales the optimiser's steps."""

    @classmethod
    def of(
        cls, speech: Sequence[LabelledFrames], margin: int, mean: Floats, deviation: Floats
    ) -> Self:
        """A margin repeats the frame at the edge, as `Tdnn` does."""
        sizes = [len(copy.senones) + 2 * margin * len(copy.frames) for copy in speech]
        values = np.empty((sum(sizes), len(mean)), np.float16)
        targets = np.empty(len(values), np.int32)
        for copy, span in zip(speech, starmap(slice, pairwise(offsets_of(sizes))), strict=True):
            starts, ends = copy.frames.offsets[:-1], copy.frames.offsets[1:]
            owners, rows = expand_ranges(starts - margin, ends + margin)
            inside = rows.clip(starts[owners], ends[owners] - 1)
            values[span] = (copy.frames.values[inside] - mean.astype("f4")) / deviation.astype("f4")
            targets[span] = np.where(rows == inside, copy.senones[inside], UNLABELLED)
        return cls(values, targets)

    def disturbed(
        self, rows: Ints, noise: float, random: np.random.Generator, like: torch.Tensor
    ) -> torch.Tensor:
        """The inputs of `chunk_rows`, with each chunk turned and shifted as by a new speaker."""
        frames = torch.from_numpy(self.values.take(rows, axis=0, mode="clip")).to(like)
        chunks, width = frames.shape[1], frames.shape[-1]

        def normal(deviation: float, *shape: int) -> Floats:
            return noise * deviation * random.standard_normal((chunks, *shape), np.float32)

        turns = np.eye(width, dtype=np.float32) + normal(_TURN / width**0.5, width, width)
        turned = torch.einsum("tcsd,cde->tcse", frames, torch.from_numpy(turns).to(like))
        return turned + torch.from_numpy(normal(_SHIFT, 1, width)).to(like)


def trained(
    network: Tdnn,
    examples: Examples,
    frames: float,
    noise: float,
    seed: int,
    sequences: float = 0.0,
) -> Tdnn:
    """`network` after it has seen so many frames. Its last layer gives each class's logit.

    It learns single frames, and then, in the last share of its steps, `sequences` of them.
    """
    device, precision = _hardware()
    weights = [tensor.to(device) for tensor in tensors_of(network)]
    chunks = max(1, round(frames / _CHUNK))
    shards = int(np.clip(chunks // (_SHARD * _ENOUGH_STEPS), 2, _MOST_SHARDS))
    size = int(np.clip(chunks // (shards * _ENOUGH_STEPS), _SHARD // 6, _SHARD))
    steps = -(-chunks // (shards * size))
    if device != "cpu":
        shards, size = 1, shards * size
    starts = _starts(network, len(examples.values), steps * shards * size, seed)
    senones = len(network.layers[-1].offset)
    apart = _stride(network) * examples.phases
    bigram = DenominatorGraph.of(examples.targets, apart, senones) if sequences else None
    optimiser, losses = Optimiser(weights), []
    with _one_thread_each(), progress("Training the network", steps) as advance:
        for step, batch in enumerate(starts.reshape(steps, shards, size)):
            rounded = [weight.detach().to(precision).requires_grad_() for weight in weights]
            denominator = bigram if step >= (1 - sequences) * steps else None
            of_shard = partial(
                _gradients, network, rounded, examples, denominator, noise, seed + step
            )
            loss, *gradients = zip(*map_shards(of_shard, batch), strict=True)
            losses.append(np.mean(loss, axis=0))
            if not (entropy := losses[-1][0]) < _DIVERGED:
                raise SenoneError(
                    f"the network diverged: its cross entropy is {entropy:.3g} a frame at step "
                    f"{step + 1:,}. Lower `noise` or `layers`, or normalise the features"
                )
            share = min((step + 1) / _WARM_STEPS, (1 - step / steps) / _COOLING, 1)
            optimiser.step(gradients, examples.rate * share)
            if (step + 1) % -(-steps // 5) == 0 or step + 1 == steps:
                log.info(f"network: {_summary(np.array(losses))}")
                losses.clear()
            advance(1)
    arrays = [weight.cpu().numpy() for weight in weights]
    return Tdnn(
        tuple(
            replace(layer, weights=matrix.reshape(layer.weights.shape), offset=offset)
            for layer, matrix, offset in zip(network.layers, arrays[::2], arrays[1::2], strict=True)
        )
    )


def tensors_of(network: Tdnn) -> list[torch.Tensor]:
    """Each layer's matrix and offset in turn."""
    pairs = (
        (layer.weights.reshape(len(layer.offset), -1), layer.offset) for layer in network.layers
    )
    return [torch.tensor(array, dtype=torch.float32) for pair in pairs for array in pair]


def chunk_rows(network: Tdnn, starts: Ints) -> tuple[Ints, Ints]:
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
    """(outputs, chunks, classes), from the frames of `chunk_rows`. `gains` scale hidden units.

    Where a layer takes only one phase of the one below, the chunks take the phases in turn.
    """
    values = stacks.flatten(2)
    for n, layer in enumerate(layers):
        if n and (phases := values.shape[2] // layer.weights.shape[2]) > 1:
            chunks = torch.arange(values.shape[1])
            values = values.unflatten(2, (phases, -1))[:, chunks, chunks % phases]
        side = layer.weights.shape[1] // 2 if n else 0
        taps = [values[tap : len(values) - 2 * side + tap] for tap in range(2 * side + 1)]
        values = functional.linear(torch.cat(taps, 2) if side else values, *weights[2 * n :][:2])
        if layer.function != "linear":
            values = values.relu() * gains[n] if gains else values.relu()
        if layer.function == "residual":
            values = values + taps[side]
    return values


def _gradients(
    network: Tdnn,
    weights: list[torch.Tensor],
    examples: Examples,
    denominator: DenominatorGraph | None,
    noise: float,
    seed: int,
    starts: Ints,
) -> tuple[Any, ...]:
    """Some chunks' losses a frame, by frames and by sequences; then a gradient for each weight."""
    inputs, outputs = chunk_rows(network, starts)
    outputs = outputs * examples.phases + np.arange(len(starts)) % examples.phases
    random = np.random.default_rng([seed, starts[0]])
    stacks = examples.disturbed(inputs, noise, random, weights[0])
    logits = _disturbed_logits(network, weights, stacks, noise, random)
    targets = examples.targets.take(outputs.ravel(), mode="clip").astype(np.int64)
    labels, count = torch.from_numpy(targets), max(1, int((targets != UNLABELLED).sum()))
    losses = functional.cross_entropy(
        logits.flatten(0, 1), labels.to(logits.device), ignore_index=UNLABELLED, reduction="none"
    )
    entropy = losses.float().sum() / count
    if denominator is None:
        return (entropy.item(), 0.0), *torch.autograd.grad(entropy, weights)
    ratios = logits.detach().float() - torch.from_numpy(np.log(denominator.priors)).to(
        logits.device
    )
    likelihoods = (
        ratios.mul_(_ACOUSTIC_SCALE * _stride(network) * examples.phases).softmax(-1).cpu().numpy()
    )
    right = examples.targets.take(outputs[:, :, None] + _NEIGHBOURS, mode="clip")
    loss, slopes = denominator.loss_and_gradient(likelihoods, right)
    # Left unscaled, these are differences of probabilities, as the cross entropy's slopes are.
    slopes = torch.from_numpy(slopes).div_(count).to(logits)
    gradients = torch.autograd.grad([_SMOOTHING * entropy, logits], weights, [None, slopes])
    return (entropy.item(), loss / count), *gradients


def _disturbed_logits(
    network: Tdnn,
    weights: list[torch.Tensor],
    stacks: torch.Tensor,
    noise: float,
    random: np.random.Generator,
) -> torch.Tensor:
    """`forward`, less some frames, and with each chunk's hidden units scaled at random."""
    chunks = stacks.shape[1]

    def tensor(array: Floats | Bools) -> torch.Tensor:
        return torch.from_numpy(array).to(weights[0])

    stacks *= tensor(random.random((*stacks.shape[:2], 1, 1)) >= noise * _MASKED)
    gains = [
        tensor(1 + noise * _DROPOUT * random.uniform(-1, 1, (chunks, len(layer.offset))))
        for layer in network.layers
        if layer.function != "linear"
    ]
    return forward(network.layers, weights, stacks, gains)


def _summary(losses: Floats) -> str:
    """Of some steps, (steps, 2)."""
    by_frames, by_sequences = losses[:, 0], losses[losses[:, 1] > 0, 1]
    mmi = f" and MMI {-by_sequences.mean():.3f}" if len(by_sequences) else ""
    return f"cross entropy {by_frames.mean():.3f}{mmi} a frame"


def _stride(network: Tdnn) -> int:
    return max(layer.spacing for layer in network.layers)


def _starts(network: Tdnn, rows: int, count: int, seed: int) -> Ints:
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
