"""The optimiser: Muon and AdamW.

Inner layers take orthogonalised steps (Muon: Jordan and others, 2024), which learn as much in one
pass as Adam does in three. The rest follow Adam.
"""

from collections.abc import Sequence
from functools import reduce

import torch

from senone.runtime.parallel import run_shards

_RATE, _MOMENTUM = 4e-3, 0.95
_BETAS = 0.9, 0.98
_NEWTON_SCHULZ, _ITERATIONS = (3.4445, -4.775, 2.0315), 3


class Optimiser:
    """Of the matrix and the offset of each layer in turn.

    `decay` is the share of each weight that a full step takes away.
    """

    def __init__(self, weights: list[torch.Tensor], precision: torch.dtype, decay: float) -> None:
        self.weights, self._decay, self._steps = weights, decay, 0
        self.rounded = [weight.to(precision) for weight in weights]
        """The weights in the precision of the products."""
        self._momenta = [torch.zeros_like(weight) for weight in weights]
        inner = range(0, len(weights) - 2, 2)
        self._powers = {n: torch.zeros_like(x) for n, x in enumerate(weights) if n not in inner}

    def step(self, gradients: Sequence[Sequence[torch.Tensor]], share: float) -> None:
        """Take a `share` of the full step, given each weight's gradient from each shard."""
        self._steps += 1

        def update(n: int) -> None:
            weight, (first, *others) = self.weights[n], gradients[n]
            gradient = reduce(torch.Tensor.add_, others, first).float()
            direction, length = (self._adam if n in self._powers else self._muon)(n, gradient)
            weight.mul_(1 - share * self._decay).sub_(direction, alpha=_RATE * share * length)
            self.rounded[n].copy_(weight)

        def of_layer(layer: int) -> None:
            update(2 * layer)
            update(2 * layer + 1)

        run_shards(of_layer, range(len(gradients) // 2))

    def _adam(self, n: int, gradient: torch.Tensor) -> tuple[torch.Tensor, float]:
        first, second = _BETAS
        momentum = self._momenta[n].lerp_(gradient, 1 - first)
        power = self._powers[n].lerp_(gradient.square_(), 1 - second)
        length = (1 - second**self._steps) ** 0.5 / (1 - first**self._steps)
        return momentum / power.sqrt().add_(1e-8), length

    def _muon(self, n: int, gradient: torch.Tensor) -> tuple[torch.Tensor, float]:
        momentum = self._momenta[n].lerp_(gradient, 1 - _MOMENTUM)
        direction = _orthogonalised(gradient.lerp_(momentum, _MOMENTUM).to(self.rounded[n].dtype))
        # At this length, its elements are about as large as those of Adam's steps.
        return direction.float(), 0.2 * max(gradient.shape) ** 0.5


def _orthogonalised(matrix: torch.Tensor) -> torch.Tensor:
    """With the singular values down to 2% of the greatest brought near 1, by Newton-Schulz."""
    first, third, fifth = _NEWTON_SCHULZ
    is_tall = matrix.shape[0] > matrix.shape[1]
    for iteration in range(_ITERATIONS):
        square = matrix.T @ matrix if is_tall else matrix @ matrix.T
        if not iteration:
            # This bounds the singular values more tightly than the matrix's own norm does.
            bound = square.norm() + 1e-14
            matrix, square = matrix / bound.sqrt(), square.div_(bound)
        terms = torch.addmm(square, square, square, beta=third, alpha=fifth)
        matrix = torch.addmm(matrix, *((matrix, terms) if is_tall else (terms, matrix)), beta=first)
    return matrix
