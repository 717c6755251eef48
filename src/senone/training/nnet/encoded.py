"""An encoder's hidden states as examples for a network. They are many, so each takes a byte."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch

from senone.features.encoders.extractor import PHASES
from senone.features.encoders.graph import quantised
from senone.jobs.scratch import Rows, lent
from senone.runtime.arrays import Floats, Ints, Records
from senone.training.nnet.descent import UNLABELLED, Examples

_DROPOUT = 0.3


class EncodedUtterance(NamedTuple):
    """Standardised states, with the margins that a network uses up, and two targets for each."""

    codes: Records
    steps: Floats
    targets: Ints

    @classmethod
    def of(cls, states: Floats, senones: Ints, margin: int) -> Self:
        """`senones` are stretched to the length of `states`, which may be of another speed."""
        codes, steps = quantised(np.pad(states, ((margin, margin), (0, 0)), "edge"), 127)
        times = (
            (np.arange(PHASES * len(states)) + 0.5) * len(senones) / (PHASES * len(states) - 0.5)
        )
        targets = senones.take(times.astype(int), mode="clip").astype(np.int32)
        return cls(codes, steps, np.pad(targets, PHASES * margin, constant_values=UNLABELLED))


@dataclass(frozen=True, eq=False)
class EncodedExamples(Examples):
    """`values` are whole numbers, which may lie in a file."""

    steps: Floats
    """(frames,): the size of a step in each row of `values`."""

    phases = PHASES
    rate = 1.5
    decay = 0.0  # A later `head` builds on what an earlier one learnt.

    @classmethod
    def joined(cls, utterances: Iterable[EncodedUtterance], dimensions: int) -> Self:
        values, steps, targets = Rows(np.int8, dimensions), [], []
        for utterance in utterances:
            values.append(utterance.codes)
            steps.append(utterance.steps)
            targets.append(utterance.targets)
        return cls(values.array(), np.concatenate(targets), np.concatenate(steps))

    def disturbed(
        self, rows: Ints, noise: float, random: np.random.Generator, like: torch.Tensor
    ) -> torch.Tensor:
        """The inputs of `chunk_rows`, with dropout."""
        rows = rows.clip(0, len(self.values) - 1)
        codes = np.empty((*rows.shape, self.values.shape[1]), np.int8)
        for chunk, frames in enumerate(rows):
            first, last = frames[0], frames[-1]
            # Mapped by itself, a part of a file leaves the memory again.
            codes[chunk] = lent(self.values[first : last + 1])()[frames - first]
        dropped = min(noise * _DROPOUT, 0.9)
        draws = random.bit_generator.random_raw(-(-codes.size // 8)).view(np.uint8)[: codes.size]
        codes *= draws.reshape(codes.shape) >= round(256 * dropped)
        steps = torch.from_numpy(self.steps[rows][..., None] / (1 - dropped)).to(like)
        return torch.from_numpy(codes).to(like).mul_(steps)
