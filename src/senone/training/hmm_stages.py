"""The stages that build and re-estimate HMMs."""

from dataclasses import dataclass, replace

import numpy as np

from senone.acoustic import AcousticModel, Posteriors, class_moments
from senone.acoustic.estimation import single_gaussians
from senone.acoustic.tying import grow_tree
from senone.runtime.settings import check_range
from senone.training.flat_start import flat_start
from senone.training.state import Aligned, State

_MOST_PASSES, _MOST_GAUSSIANS, _MOST_HOURS = 1000, 2_000_000, 1e6
_HOUR = 3600.0
_GAIN = 13.0  # the log likelihood that a split must gain for each dimension
_LEAST_FRAMES = 20


@dataclass(frozen=True)
class Monophones:
    """Train phones without context from a flat start, realigning on every pass."""

    passes: int = 20
    gaussians: int = 800
    hours: float | None = 0.6
    """Use this much of the speech, the short utterances first; None for all."""

    def __post_init__(self) -> None:
        _check(self.passes, self.gaussians, self.hours)

    def run(self, state: State) -> State:
        utterances = state.subset(self.hours and self.hours * _HOUR)
        state = replace(state, acoustic=flat_start(state.transcripts, state.frames, utterances))
        first = len(state.acoustic.mixtures.weights)
        for size in _growth(first, self.gaussians, self.passes, start=self.passes // 4):
            state = state.realigned(utterances).reestimated(size)
        return state


@dataclass(frozen=True)
class Triphones:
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
        _check(self.passes, self.gaussians, self.hours)
        check_range("senones", self.senones, 1, 60_000)
        check_range("size", self.size, 0.01, 100)
        check_range("realign_every", self.realign_every, 1, _MOST_PASSES)

    def run(self, state: State) -> State:
        state = state.realigned_on(state.subset(self.hours and self.hours * _HOUR))
        hours = len(state.aligned.paths.rows) * state.front_end.hop / _HOUR
        senones = self.senones or round(100 + 1000 * self.size**0.5 * hours**0.42)
        gaussians = self.gaussians or round(5500 * self.size * hours**0.7)
        least_gain = 0 if self.senones else _GAIN * state.frames.values.shape[1] / self.size**0.5
        state = _tied(state, senones, least_gain)
        first = len(state.acoustic.mixtures.weights)
        for done, size in enumerate(_growth(first, gaussians, self.passes)):
            if done and done % self.realign_every == 0:
                state = state.realigned()
            state = state.reestimated(size)
        return state


@dataclass(frozen=True)
class Reestimate:
    """Realign all speech that is not held out, and re-estimate the Gaussians."""

    passes: int = 2

    def __post_init__(self) -> None:
        _check(self.passes, None, None)

    def run(self, state: State) -> State:
        state = state.realigned_on(state.usable)
        for _ in range(self.passes):
            state = state.reestimated()
        return state


def _check(passes: int, gaussians: int | None, hours: float | None) -> None:
    check_range("passes", passes, 1, _MOST_PASSES)
    check_range("gaussians", gaussians, 1, _MOST_GAUSSIANS)
    check_range("hours", hours, 0.001, _MOST_HOURS)


def _growth(first: int, last: int, passes: int, start: int = 0) -> list[int]:
    """The number of Gaussians to split towards after each pass. The last passes only settle."""
    stop = max(start + 1, passes * 2 // 3)
    sizes = np.geomspace(first, max(first, last), stop - start + 1)[1:]
    return [*[0] * start, *sizes.round().astype(int).tolist(), *[0] * (passes - stop)]


def _tied(state: State, senones: int, least_gain: float) -> State:
    """A new tree with a Gaussian for each leaf. The alignment stays, under its new senones."""
    graph, paths, old = state.graph, state.aligned.paths, state.acoustic
    contexts = graph.state_contexts[paths.steps["state"]]
    by_context = Posteriors.of(paths.rows, contexts, len(graph.contexts))
    seen = np.flatnonzero(np.diff(by_context.offsets))
    by_context = replace(by_context, offsets=np.append(by_context.offsets[seen], len(by_context)))
    moments = class_moments(state.frames.values, by_context)
    tree = grow_tree(
        old.inventory, graph.contexts[seen], moments, senones, _LEAST_FRAMES, least_gain
    )

    leaves = tree.senones(graph.contexts)
    totals = np.zeros((tree.senone_count, moments.shape[1]))
    np.add.at(totals, leaves[seen], moments)
    steps = paths.steps.copy()
    steps["senone"] = leaves[contexts]
    blank = np.zeros((tree.senone_count, old.transitions.shape[1]), np.float32)
    model = AcousticModel(old.inventory, tree, single_gaussians(totals), blank)
    aligned = Aligned(replace(paths, steps=steps), model)
    return replace(state, acoustic=replace(model, transitions=aligned.transitions), aligned=aligned)
