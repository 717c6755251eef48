"""How many numbers an acoustic model has had to learn."""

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
    mixtures, tree = model.mixtures, model.tree
    arcs = np.zeros(len(tree.questions), int)
    for roots, topology in zip(tree.roots, model.inventory.topologies, strict=True):
        np.maximum.at(arcs, roots[: topology.states], list(map(len, topology.successors)))
    return ParameterCount(
        means=mixtures.means.size,
        variances=np.unique(mixtures.variances, axis=0).size,
        weights=mixtures.weights.size,
        transitions=int(arcs[tree.senone_roots()].sum()),
    )
