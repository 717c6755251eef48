"""The stage that ties units in context."""

from dataclasses import dataclass, replace

import numpy as np

from senone.acoustic import AcousticModel, class_moments
from senone.acoustic.estimation import single_gaussians
from senone.acoustic.tying import grow_tree
from senone.runtime.settings import check_range
from senone.training.schedule import HOUR, MOST_PASSES, Estimation, check_schedule
from senone.training.state import State

_GAIN = 13.0  # the log likelihood that a split must gain for each dimension
_LEAST_FRAMES = 20


@dataclass(frozen=True)
class Triphones(Estimation):
    """Tie cross-word triphones by decision trees, and grow new mixtures for them."""

    senones: int | None = None
    """If this is not given, the trees grow while a split is worth its parameters."""
    gaussians: int | None = None
    """If this is not given, it follows the amount of speech."""
    size: float = 1.0
    """Scales the two numbers where they are not given."""
    passes: int = 12
    realign_every: int = 5
    hours: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_schedule(self.passes, self.gaussians, self.hours)
        check_range("senones", self.senones, 1, 60_000)
        check_range("size", self.size, 0.01, 100)
        check_range("realign_every", self.realign_every, 1, MOST_PASSES)

    def run(self, state: State) -> State:
        state = state.using(self).realigned_on(state.subset(self.hours and self.hours * HOUR))
        hours = len(state.aligned.paths.rows) * state.front_end.hop / HOUR
        senones = self.senones or round(100 + 1000 * self.size**0.5 * hours**0.42)
        gaussians = self.gaussians or round(5500 * self.size * hours**0.7)
        least_gain = 0 if self.senones else _GAIN * state.frames.values.shape[1] / self.size**0.5
        state = _tied(state, senones, least_gain)
        for done, size in enumerate(self.growth(state.acoustic.mixtures, gaussians, self.passes)):
            if done and done % self.realign_every == 0:
                state = state.realigned()
            state = state.reestimated(size)
        return state


def _tied(state: State, senones: int, least_gain: float) -> State:
    """A new tree with a Gaussian for each leaf. The alignment stays, under its new senones."""
    graph, old = state.graph, state.acoustic
    by_context = state.aligned.by_class(graph.state_contexts, len(graph.contexts))
    seen = np.flatnonzero(np.diff(by_context.offsets))
    by_context = replace(by_context, offsets=np.append(by_context.offsets[seen], len(by_context)))
    moments = class_moments(state.frames.values, by_context)
    tree = grow_tree(
        old.inventory, graph.contexts[seen], moments, senones, _LEAST_FRAMES, least_gain
    )

    leaves = tree.senones(graph.contexts)
    totals = np.zeros((tree.senone_count, moments.shape[1]))
    np.add.at(totals, leaves[seen], moments)
    blank = np.zeros((tree.senone_count, old.transitions.shape[1]), np.float32)
    model = AcousticModel(old.inventory, tree, single_gaussians(totals), blank)
    aligned = state.aligned.under(model, leaves[graph.state_contexts])
    return replace(state, acoustic=replace(model, transitions=aligned.transitions), aligned=aligned)
