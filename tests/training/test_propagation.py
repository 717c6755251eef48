import numpy as np
import pytest
import torch

from senone.training.nnet import optimiser
from senone.training.nnet.layout import Sizes, untrained
from senone.training.nnet.propagation import Propagation, chunk_rows, stacked, tensors_of


@pytest.mark.parametrize(
    ("rank", "phases", "stack", "delay"), [(0, 1, 2, 3), (3, 1, 1, 2), (0, 2, 0, 1), (7, 2, 3, 0)]
)
def test_the_gradients_are_those_of_autograd(rank, phases, stack, delay):
    torch.manual_seed(0)
    network = untrained(Sizes(4, 7, 3, 5, 6, phases, rank), stack, delay, 0)
    weights = [weight.requires_grad_() for weight in tensors_of(network)]
    gains = {n: 0.5 + torch.rand(3, 7) for n in range(len(network.layers))}
    frames = torch.randn(*chunk_rows(network, np.arange(3))[0].shape, 4)
    propagation = Propagation(network.layers, weights, gains)
    logits = propagation.forward(stacked(network, frames))
    slopes = torch.randn_like(logits)
    with torch.no_grad():
        ours = propagation.backward(slopes)
    torch.testing.assert_close(ours, [*torch.autograd.grad(logits, weights, slopes)])


def test_the_last_layer_follows_the_adam_of_pytorch():
    torch.manual_seed(0)
    ours = optimiser.Optimiser([torch.randn(3, 4), torch.randn(4)], torch.bfloat16, 0.01)
    weights = [weight.clone() for weight in ours.weights]
    settings = {"betas": optimiser._BETAS, "weight_decay": 0.01 / optimiser._RATE}
    theirs = torch.optim.AdamW(weights, optimiser._RATE / 2, **settings)
    for _ in range(5):
        shards = [[torch.randn_like(weight) for _ in range(2)] for weight in weights]
        for weight, gradients in zip(weights, shards, strict=True):
            weight.grad = sum(gradients)
        theirs.step()
        ours.step(shards, 0.5)
    torch.testing.assert_close(ours.weights, weights)
    torch.testing.assert_close(ours.rounded, [weight.bfloat16() for weight in ours.weights])


@pytest.mark.parametrize("shape", [(12, 40), (40, 12)])
@pytest.mark.parametrize("scale", [1e-5, 10.0])
def test_an_orthogonalised_step_keeps_the_directions_and_evens_their_lengths(shape, scale):
    torch.manual_seed(0)
    left, _, right = torch.linalg.svd(torch.randn(shape), full_matrices=False)
    step = optimiser._orthogonalised(scale * left * torch.logspace(0, -1.6, 12) @ right)
    lengths = left.T @ step @ right.T
    torch.testing.assert_close(lengths, lengths.diag().diag(), atol=1e-3, rtol=0)
    assert 0.6 < lengths.diag().min() < lengths.diag().max() < 1.25
    assert not optimiser._orthogonalised(torch.zeros(shape)).any()
