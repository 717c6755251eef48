"""A TDNN before and after its training: its first weights, and the scaling of its inputs."""

import re
from dataclasses import replace
from importlib import metadata
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np

from senone.features.network import Function, Layer, Tdnn
from senone.runtime.arrays import Floats
from senone.runtime.errors import SenoneError

_OLDEST_TORCH = 2, 13  # as the extra `mlp` asks
_EASY_DEPTH = 4  # residual layers; more start smaller, or their sum would grow without bound


class Sizes(NamedTuple):
    """Of a network whose rectified `layers` lead to a linear bottleneck, then to the senones."""

    inputs: int
    hidden: int
    layers: int
    bottleneck: int
    senones: int
    phases: int = 1
    """The frames of the bottleneck that it gives side by side."""
    rank: int = 0
    """Of the factorised layers above the first; with 0 they are whole."""


def require_torch(extra: str) -> None:
    """Refuse to go on without a PyTorch that can train a network."""
    versions = [package.version for package in metadata.distributions(name="torch")][:1]
    is_old = any(tuple(map(int, re.findall(r"\d+", text))) < _OLDEST_TORCH for text in versions)
    if is_old or find_spec("torch") is None:
        reason = f"a newer PyTorch than {versions[0]}" if is_old else "PyTorch"
        raise SenoneError(f'training a network needs {reason}: pip install "senone[{extra}]"')


def untrained(sizes: Sizes, stack: int, delay: int, seed: int) -> Tdnn:
    """The first layer sees `stack` frames on each side, and later ones a frame `delay` away.

    A factorised layer is a narrow linear one and a wide one, as in TDNN-F (Povey and others, 2018).
    """
    random, hidden, narrow = np.random.default_rng(seed), sizes.hidden, sizes.bottleneck

    def layer(*shape: int, gain: float = 1.0) -> Layer:
        weights = gain * random.uniform(-1, 1, shape) / np.sqrt(shape[1] * shape[2])
        return Layer(weights.astype(np.float32), np.zeros(shape[0], np.float32))

    first = replace(layer(hidden, 2 * stack + 1, sizes.inputs), function="rectified")
    taps, gain = 3 if delay else 1, _EASY_DEPTH / max(sizes.layers - 1, _EASY_DEPTH)
    inner = []
    for _ in range(sizes.layers - 1):
        if sizes.rank:
            inner.append(layer(sizes.rank, 1, hidden, gain=3**0.5))  # That keeps the variance.
        wide = layer(hidden, taps, sizes.rank or hidden, gain=gain)
        function: Function = "bypassed" if sizes.rank else "residual"
        inner.append(replace(wide, function=function, spacing=delay or 1))
    return Tdnn(
        (first, *inner, layer(sizes.phases * narrow, 1, hidden), layer(sizes.senones, 1, narrow))
    )


def standardisation(sample: Floats) -> tuple[Floats, Floats]:
    """The mean and the deviation of each column."""
    mean = sample.mean(0, "f8")
    # An input that hardly varies must not be magnified until its mean swamps the offsets.
    return mean, np.maximum(sample.std(0, "f8"), 1e-3 + np.abs(mean) / 50)


def for_raw_inputs(network: Tdnn, mean: Floats, deviation: Floats) -> Tdnn:
    """A network that gives of x what this one gives of (x - mean) / deviation."""
    first, *rest = network.layers
    weights = first.weights / deviation
    offset = first.offset - weights.sum(1) @ mean
    return Tdnn((replace(first, weights=weights.astype("f4"), offset=offset.astype("f4")), *rest))
