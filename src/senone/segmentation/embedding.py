"""Speaker embeddings: a small MLP on each frame, whose mean output tells voices apart.

They are d-vectors (Variani et al., 2014), to be compared by their cosine. models/speakers.py
trains the network, and embedding.md has its credits.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.numpy

from senone.features import Frames, FrontEnd, Mfcc
from senone.runtime.arrays import Floats, Ints, Seconds
from senone.runtime.parallel import map_shards

RATE = 16_000
ANALYSIS = Mfcc(filters=48, cepstra=48, lifter=0, high=7600, window=0.032, hop=0.02)
"""With so many cepstra, the frames keep the harmonics of the voice."""
BLOCK_STEPS = 5  # of the network, which takes a step of two frames
BLOCK: Seconds = 2 * BLOCK_STEPS * ANALYSIS.hop
LIKELY_SPEECH = 0.5

_SHARD = 1000  # blocks


class Blocks(NamedTuple):
    """The blocks of a recording that hold speech. The embedding of any run of them is their sum."""

    numbers: Ints
    """(blocks,): each starts at its number times `BLOCK`."""
    sums: Floats
    """(blocks, dimensions): the network's outputs, integrated over the seconds of speech."""
    seconds: Floats
    """(blocks,): of speech."""


@cache
def front_end() -> FrontEnd:
    """Its own, as a model's frames may have been made to hide the speaker."""
    return FrontEnd(ANALYSIS, (), RATE)


def network_inputs(cepstra: Floats) -> Floats:
    """(frames // 2, 47): the mean of each two frames, without C0, so that gain says nothing."""
    return (cepstra[:-1:2, 1:] + cepstra[1::2, 1:]) / 2


def embed(frames: Frames) -> Blocks:
    """The blocks of one recording, from its frames under `front_end`."""
    size = 2 * BLOCK_STEPS
    count = len(frames.values) // size
    is_speech = frames.speech_probability[1 : count * size : 2] > LIKELY_SPEECH
    weights = is_speech.reshape(count, BLOCK_STEPS) * np.float32(BLOCK / BLOCK_STEPS)
    numbers = np.flatnonzero(weights.any(axis=1))
    cepstra = frames.values[: count * size].reshape(count, size, ANALYSIS.cepstra)
    *hidden, (matrix, offset) = _layers()

    def integrated(shard: Ints) -> Floats:
        values = network_inputs(cepstra[shard].reshape(-1, ANALYSIS.cepstra))
        for layer, bias in hidden:
            values = np.maximum(values @ layer + bias, 0)
        outputs = (values @ matrix + offset).reshape(len(shard), BLOCK_STEPS, len(offset))
        return (outputs * weights[shard, :, None]).sum(axis=1)

    shards = np.array_split(numbers, 1 + len(numbers) // _SHARD)
    sums = np.concatenate([*map_shards(integrated, shards)])
    return Blocks(numbers, sums, weights[numbers].sum(axis=1))


@cache
def _layers() -> list[tuple[Floats, Floats]]:
    arrays = safetensors.numpy.load_file(Path(__file__).with_name("embedding.safetensors"))
    return [(arrays[f"weights.{n}"], arrays[f"offsets.{n}"]) for n in range(len(arrays) // 2)]
