"""Counting the parameters of an acoustic model."""

from typing import NamedTuple

import numpy as np

from senone.acoustic.model import AcousticModel


class ParameterCount(NamedTuple):
    """What is shared counts once. Probabilities that must add up to one all count."""

    means: int
    variances: int
    weights: int
    transitions: int

    @property
    def total(self) -> int:
        """Of all four kinds."""
        return sum(self)


def parameter_count(model: AcousticModel) -> ParameterCount:
    """The parameters of `model`. Only the arcs that its topologies have count as transitions."""
    mixtures, shapes = model.mixtures, model.inventory.topologies
    arcs = np.zeros(len(mixtures.sizes), int)
    for unit, state, senone in zip(*model.tree.uses(model.inventory), strict=True):
        arcs[senone] = max(arcs[senone], len(shapes[unit].successors[state]))
    return ParameterCount(
        means=mixtures.means.size,
        variances=np.unique(mixtures.variances, axis=0).size,
        weights=mixtures.weights.size,
        transitions=int(arcs.sum()),
    )
