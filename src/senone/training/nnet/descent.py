"""Stochastic gradient descent for a TDNN."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import torch

from senone.features.network import Tdnn
from senone.runtime.arrays import Bools, Floats, Ints, expand_ranges, offsets_of
from senone.runtime.errors import SenoneError
from senone.runtime.parallel import keeping_threads, map_shards, run_shards
from senone.runtime.progress import log, progress
from senone.training.nnet.lf_mmi import DenominatorGraph
from senone.training.nnet.losses import losses_to_gradient
from senone.training.nnet.optimiser import Optimiser
from senone.training.nnet.propagation import (
    CHUNK,
    Propagation,
    chunk_rows,
    stacked,
    stride_of,
    tensors_of,
)
from senone.training.nnet.speed_perturbation import LabelledFrames

UNLABELLED = -100

_SHARD, _MOST_SHARDS = 24, 4  # chunks; the shards of a step are fixed, so threads change nothing
_ENOUGH_STEPS, _WARM_STEPS, _COOLING = 1000, 30, 0.7
_LEAST_DECAY = 2e-4  # of the weights in a step
_DIVERGED = 1000.0  # cross entropy a frame; a blind guess has under 12
# How strongly each chunk is disturbed, for inputs of variance 1.
_TURN, _SHIFT, _MASKED, _DROPOUT = 0.3, 0.2, 0.05, 0.3
_ACOUSTIC_SCALE = 1 / 6  # of a frame's log likelihood, in sequence training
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
    decay: ClassVar[float] = 2.0
    """The weight decay of all steps together. Without it, a short training overfits too."""

    @classmethod
    def of(
        cls, speech: Sequence[LabelledFrames], margin: int, mean: Floats, deviation: Floats
    ) -> Self:
        """A margin repeats the frame at the edge, as `Tdnn` does."""
        sizes = [len(copy.senones) + 2 * margin * len(copy.frames) for copy in speech]
        values = np.empty((sum(sizes), len(mean)), np.float16)
        targets = np.empty(len(values), np.int32)
        offsets = offsets_of(sizes)

        def fill(n: int) -> None:
            copy, span = speech[n], slice(*offsets[n : n + 2])
            starts, ends = copy.frames.offsets[:-1], copy.frames.offsets[1:]
            owners, rows = expand_ranges(starts - margin, ends + margin)
            inside = rows.clip(starts[owners], ends[owners] - 1)
            values[span] = (copy.frames.values[inside] - mean.astype("f4")) / deviation.astype("f4")
            targets[span] = np.where(rows == inside, copy.senones[inside], UNLABELLED)

        run_shards(fill, range(len(speech)))
        return cls(values, targets)

    def disturbed(
        self, rows: Ints, noise: float, random: np.random.Generator, like: torch.Tensor
    ) -> torch.Tensor:
        """The inputs of `chunk_rows`, with each chunk turned and shifted as by a new speaker."""
        frames = torch.from_numpy(self.values.take(rows, axis=0, mode="clip")).to(like)
        chunks, _, width = frames.shape
        # Uniform numbers are the quickest to draw, and their sums are nearly normal.
        turns = (random.random((chunks, width, width), np.float32) - 0.5) * (12 / width) ** 0.5
        turns = np.eye(width, dtype=np.float32) + noise * _TURN * turns
        shifts = noise * _SHIFT * random.standard_normal((chunks, 1, width), np.float32)
        return (frames @ torch.from_numpy(turns).to(like)).add_(torch.from_numpy(shifts).to(like))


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
    chunks = max(1, round(frames / CHUNK))
    shards = int(np.clip(chunks // (_SHARD * _ENOUGH_STEPS), 2, _MOST_SHARDS))
    size = int(np.clip(chunks // (shards * _ENOUGH_STEPS), _SHARD // 6, _SHARD))
    steps = -(-chunks // (shards * size))
    if device != "cpu":
        shards, size = 1, shards * size
    decay = max(_LEAST_DECAY, examples.decay / max(steps, _ENOUGH_STEPS))
    optimiser = Optimiser([tensor.to(device) for tensor in tensors_of(network)], precision, decay)
    starts = _starts(network, len(examples.values), steps * shards * size, seed)
    senones = len(network.layers[-1].offset)
    apart = stride_of(network) * examples.phases
    bigram, losses = DenominatorGraph.of(examples.targets, apart, senones), []
    with _one_thread_each(), keeping_threads(), progress("Training the network", steps) as advance:
        for step, batch in enumerate(starts.reshape(steps, shards, size)):
            scale = _ACOUSTIC_SCALE * apart * (step >= (1 - sequences) * steps)
            of_shard = partial(
                _gradients, network, optimiser.rounded, examples, bigram, scale, noise, seed + step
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
    arrays = [weight.cpu().numpy().T.copy() for weight in optimiser.weights]
    return Tdnn(
        tuple(
            replace(layer, weights=matrix.reshape(layer.weights.shape), offset=offset)
            for layer, matrix, offset in zip(network.layers, arrays[::2], arrays[1::2], strict=True)
        )
    )


def _gradients(
    network: Tdnn,
    weights: list[torch.Tensor],
    examples: Examples,
    bigram: DenominatorGraph,
    scale: float,
    noise: float,
    seed: int,
    starts: Ints,
) -> tuple[Any, ...]:
    """Some chunks' losses a frame, by frames and by sequences; then a gradient for each weight."""
    inputs, outputs = chunk_rows(network, starts)
    outputs = outputs * examples.phases + np.arange(len(starts)) % examples.phases
    random = np.random.default_rng([seed, starts[0]])

    def tensor(array: Floats | Bools) -> torch.Tensor:
        return torch.from_numpy(array).to(weights[0])

    # Some frames are masked, and each chunk's hidden units are scaled at random.
    stacks = stacked(network, examples.disturbed(inputs, noise, random, weights[0]))
    stacks *= tensor(random.random((*stacks.shape[:2], 1)) >= noise * _MASKED)
    gains = {
        n: tensor(1 + noise * _DROPOUT * random.uniform(-1, 1, (len(starts), len(layer.offset))))
        for n, layer in enumerate(network.layers)
        if layer.function != "linear"
    }
    propagation = Propagation(network.layers, weights, gains)
    logits = propagation.forward(stacks).to("cpu", torch.bfloat16)
    allowed = examples.targets.take(outputs[:, :, None] + _NEIGHBOURS, mode="clip")
    losses = losses_to_gradient(logits.view(torch.uint16).numpy(), allowed, bigram, scale)
    return losses, *propagation.backward(logits.to(weights[0]))


def _summary(losses: Floats) -> str:
    """Of some steps, (steps, 2)."""
    by_frames, by_sequences = losses[:, 0], losses[losses[:, 1] > 0, 1]
    mmi = f" and MMI {-by_sequences.mean():.3f}" if len(by_sequences) else ""
    return f"cross entropy {by_frames.mean():.3f}{mmi} a frame"


def _starts(network: Tdnn, rows: int, count: int, seed: int) -> Ints:
    """Of `count` chunks in random order, which cover every row once before any row twice."""
    random, stride = np.random.default_rng(seed), stride_of(network)
    tiles = (np.arange(0, rows, stride * CHUNK)[:, None] + np.arange(stride)).ravel()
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
