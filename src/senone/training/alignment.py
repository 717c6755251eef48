"""Viterbi and Baum-Welch alignments of the training data, as senone posteriors."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from senone.acoustic import AcousticModel, Posteriors, accumulate
from senone.acoustic.scoring import Scorer
from senone.runtime.arrays import Floats, Ints
from senone.search.forward_backward import Occupancies
from senone.search.viterbi import STEP, Paths

_GARBAGE_STRIDE = 37  # the garbage model also learns from one in so many frames of speech


def _kept(compute: Callable[[Any], Posteriors]) -> Any:
    """Like `cached_property`, which before Python 3.12 lets only one shard compute at a time."""

    def get(self: Any) -> Posteriors:
        if compute.__name__ not in vars(self):
            vars(self)[compute.__name__] = compute(self)
        return vars(self)[compute.__name__]

    return property(get, doc=compute.__doc__)


@dataclass(frozen=True, eq=False)
class ViterbiAlignment:
    """The best paths through the graph, as the senones of one tree."""

    paths: Paths
    model: AcousticModel
    """Its tree and the shape of its transitions. The Gaussians are dropped."""

    def __post_init__(self) -> None:
        bare = self.model.with_mixtures(self.model.mixtures.select(np.zeros(0, int)))
        object.__setattr__(self, "model", bare)

    def __getstate__(self) -> dict[str, Any]:
        """Without the posteriors, which are quicker to sort again than to write."""
        return {setting.name: getattr(self, setting.name) for setting in fields(self)}

    @classmethod
    def nothing(cls, model: AcousticModel) -> Self:
        """Before the first alignment."""
        none = np.zeros(0, int)
        return cls(Paths(none, np.zeros(1, int), none, np.zeros(0, STEP), np.zeros(0)), model)

    def by_class(self, classes: Ints, count: int) -> Posteriors:
        """The frames of each of `count` classes, given the class of each state of the graph."""
        return Posteriors.of(self.paths.rows, classes[self.paths.steps["state"]], count)

    def relabelled(self, model: AcousticModel, senones: Ints) -> Self:
        """The same alignment for another tree, given its senone for each state of the graph."""
        steps = self.paths.steps.copy()
        steps["senone"] = senones[steps["state"]]
        return replace(self, paths=replace(self.paths, steps=steps), model=model)

    @_kept
    def posteriors(self) -> Posteriors:
        """Of all frames. A sample of the speech also counts as garbage."""
        sample, garbage = self._garbage()
        rows = np.concatenate([self.paths.rows, sample])
        senones = np.concatenate([self.paths.steps["senone"], garbage])
        return Posteriors.of(rows, senones, len(self.model.transitions))

    @property
    def speech(self) -> Posteriors:
        """Of the frames of phones."""
        return self.posteriors.of_senones(self.model.speech_senones)

    def score_terms(self, scorer: Scorer, frames: Floats) -> tuple[float, int]:
        """What to add to the log likelihood of `posteriors`, and divide by, for that of a frame."""
        return 0.0, len(self.posteriors)

    def transition_counts(self) -> Floats | Ints:
        """(senones, most choices): how often each is taken."""
        steps, shape = self.paths.steps, self.model.transitions.shape
        counts = np.bincount(steps["senone"] * shape[1] + steps["choice"], minlength=np.prod(shape))
        return counts.reshape(shape)

    def _garbage(self) -> tuple[Ints, Ints]:
        return garbage_sample(self.paths.rows, self.paths.steps["senone"], self.model)


def garbage_sample(rows: Ints, senones: Ints, model: AcousticModel) -> tuple[Ints, Ints]:
    """A sample of those rows that hold speech, and the garbage model's senone for each."""
    sample = rows[::_GARBAGE_STRIDE][model.speech_senones[senones[::_GARBAGE_STRIDE]]]
    return sample, np.full(len(sample), model.garbage_senone, np.int32)


@dataclass(frozen=True, eq=False, kw_only=True)
class SoftAlignment(ViterbiAlignment):
    """All paths, each by its probability. The best serve only where one answer is needed."""

    occupancies: Occupancies
    senones: Ints
    """(states of the graph,)"""

    def by_class(self, classes: Ints, count: int) -> Posteriors:
        entries = self.occupancies.entries
        return Posteriors.of(entries["row"], classes[entries["state"]], count, entries["weight"])

    def relabelled(self, model: AcousticModel, senones: Ints) -> Self:
        return replace(super().relabelled(model, senones), senones=senones)

    @_kept
    def posteriors(self) -> Posteriors:
        entries, (sample, garbage) = self.occupancies.entries, self._garbage()
        rows = np.concatenate([entries["row"], sample])
        senones = np.concatenate([self.senones[entries["state"]], garbage])
        weights = np.concatenate([entries["weight"], np.ones(len(sample), np.float32)])
        return Posteriors.of(rows, senones, len(self.model.transitions), weights)

    def score_terms(self, scorer: Scorer, frames: Floats) -> tuple[float, int]:
        """For all paths, with their transitions; EM's lower bound if the model has changed."""
        garbage = Posteriors.of(*self._garbage(), len(self.model.transitions))
        rest = self.occupancies.scores.sum() - self.occupancies.emission_score
        rest -= accumulate(scorer, frames, garbage).log_likelihood
        return float(rest), len(self.paths.rows)

    def transition_counts(self) -> Floats:
        count = len(self.model.transitions)
        choices = self.occupancies.choices.T
        return np.column_stack([np.bincount(self.senones, counts, count) for counts in choices])
