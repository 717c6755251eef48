"""The optimiser: Muon and AdamW.

Inner layers take orthogonalised steps (Muon: Jordan and others, 2024), which learn as much in one
pass as Adam does in three. The rest follow Adam.
"""

from collections.abc import Sequence

import torch

from senone.runtime.parallel import run_shards

_RATE, _DECAY, _MOMENTUM = 4e-3, 0.05, 0.95
_NEWTON_SCHULZ = 3.4445, -4.775, 2.0315


class Optimiser:
    """Of the matrix and the offset of each layer in turn."""

    def __init__(self, weights: list[torch.Tensor]) -> None:
        self._weights = weights
        self._momenta = {n: torch.zeros_like(weights[n]) for n in range(0, len(weights) - 2, 2)}
        rest = [weight for n, weight in enumerate(weights) if n not in self._momenta]
        self._adam = torch.optim.AdamW(rest, _RATE, (0.9, 0.98), weight_decay=_DECAY, fused=True)

    def step(self, gradients: Sequence[Sequence[torch.Tensor]], share: float) -> None:
        """Take a `share` of the full step, given each weight's gradient from each shard."""
        rate = self._adam.param_groups[0]["lr"] = _RATE * share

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
