"""An alignment of the training speech, hard or soft, and what the estimators take from it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from senone.acoustic import AcousticModel, Posteriors, accumulate
from senone.acoustic.estimation import TRANSITION_FLOOR, estimate_transitions
from senone.acoustic.scoring import Scorer
from senone.runtime.arrays import Floats, Ints
from senone.search.forward_backward import Occupancies
from senone.search.viterbi import STEP, Paths

_GARBAGE_STRIDE = 37  # the garbage model also learns from one in so many frames of speech


@dataclass(frozen=True, eq=False)
class Aligned:
    """The best paths through the graph, as the senones of one tree."""

    paths: Paths
    model: AcousticModel
    transition_floor: float = TRANSITION_FLOOR

    @classmethod
    def nothing(cls, model: AcousticModel) -> Self:
        """Before the first alignment."""
        none = np.zeros(0, int)
        return cls(Paths(none, np.zeros(1, int), none, np.zeros(0, STEP), np.zeros(0)), model)

    def by_class(self, classes: Ints, count: int) -> Posteriors:
        """The frames of each of `count` classes, given the class of each state of the graph."""
        return Posteriors.of(self.paths.rows, classes[self.paths.steps["state"]], count)

    def under(self, model: AcousticModel, senones: Ints) -> Self:
        """The same alignment for another tree, given its senone for each state of the graph."""
        steps = self.paths.steps.copy()
        steps["senone"] = senones[steps["state"]]
        return replace(self, paths=replace(self.paths, steps=steps), model=model)

    @cached_property
    def posteriors(self) -> Posteriors:
        """Of all frames. A sample of the speech also counts as garbage."""
        sample, garbage = self._garbage()
        rows = np.concatenate([self.paths.rows, sample])
        senones = np.concatenate([self.paths.steps["senone"], garbage])
        return Posteriors.of(rows, senones, len(self.model.transitions))

    @cached_property
    def speech(self) -> Posteriors:
        """Of the frames of phones."""
        everything = self.posteriors
        return everything.where(self.model.speech_senones.repeat(np.diff(everything.offsets)))

    @cached_property
    def transitions(self) -> Floats:
        """Their log probabilities, by how often they are taken."""
        return estimate_transitions(self._transition_counts(), self.transition_floor)

    def frame_score(self, total: float, scorer: Scorer, frames: Floats) -> float:
        """The log likelihood a frame, from the `total` of `posteriors` under `scorer`."""
        return total / len(self.posteriors)

    def _transition_counts(self) -> Floats | Ints:
        steps, shape = self.paths.steps, self.model.transitions.shape
        counts = np.bincount(steps["senone"] * shape[1] + steps["choice"], minlength=np.prod(shape))
        return counts.reshape(shape)

    def _garbage(self) -> tuple[Ints, Ints]:
        """The rows of the sample of speech, and the garbage model's senone for each."""
        rows, senones = self.paths.rows, self.paths.steps["senone"]
        sample = rows[::_GARBAGE_STRIDE][self.model.speech_senones[senones[::_GARBAGE_STRIDE]]]
        return sample, np.full(len(sample), self.model.garbage_senone, np.int32)


@dataclass(frozen=True, eq=False, kw_only=True)
class SoftlyAligned(Aligned):
    """All paths, each by its probability. The best serve only where one answer is needed."""

    occupancies: Occupancies
    senones: Ints
    """(states of the graph,)"""

    def by_class(self, classes: Ints, count: int) -> Posteriors:
        entries = self.occupancies.entries
        return Posteriors.of(entries["row"], classes[entries["state"]], count, entries["weight"])

    def under(self, model: AcousticModel, senones: Ints) -> Self:
        return replace(super().under(model, senones), senones=senones)

    @cached_property
    def posteriors(self) -> Posteriors:
        entries, (sample, garbage) = self.occupancies.entries, self._garbage()
        rows = np.concatenate([entries["row"], sample])
        senones = np.concatenate([self.senones[entries["state"]], garbage])
        weights = np.concatenate([entries["weight"], np.ones(len(sample), np.float32)])
        return Posteriors.of(rows, senones, len(self.model.transitions), weights)

    def frame_score(self, total: float, scorer: Scorer, frames: Floats) -> float:
        """That of all paths, with their transitions; EM's lower bound if the model has changed."""
        garbage = Posteriors.of(*self._garbage(), len(self.model.transitions))
        total -= accumulate(scorer, frames, garbage).log_likelihood
        total += self.occupancies.scores.sum() - self.occupancies.emission_score
        return float(total / len(self.paths.rows))

    def _transition_counts(self) -> Floats:
        count = len(self.model.transitions)
        choices = self.occupancies.choices.T
        return np.column_stack([np.bincount(self.senones, each, count) for each in choices])
