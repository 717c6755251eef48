"""The acoustic model: units, their tying, their Gaussians and their transitions."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from senone.acoustic.inventory import COLUMNS, GARBAGE_UNIT, PAUSE_UNIT, Inventory
from senone.acoustic.mixtures import Mixtures
from senone.acoustic.posteriors import Posteriors
from senone.acoustic.tree import LEAF, ContextTree, value_count
from senone.runtime.arrays import Bools, Floats
from senone.runtime.errors import SenoneError
from senone.runtime.settings import saved_as

_PAUSE_WEIGHT = 0.05
_LARGEST = 1e9


def can_be_scored(means: Floats, variances: Floats) -> bool:
    """Whether the log densities of Gaussians stay far within the range of single precision."""
    is_sound = (variances > 1 / _LARGEST) & (variances < _LARGEST**2)
    return bool(is_sound.all() and (np.abs(means) < _LARGEST).all())


@saved_as("acoustic_model")
@dataclass(frozen=True, eq=False)
class AcousticModel:
    """HMMs whose states are tied into senones."""

    inventory: Inventory
    tree: ContextTree
    mixtures: Mixtures
    transitions: Floats
    """(senones, most choices), float32: the log probability of each arc out of a state."""

    def with_mixtures(self, mixtures: Mixtures) -> Self:
        """The same HMMs with other Gaussians."""
        return replace(self, mixtures=mixtures)

    @property
    def garbage_senone(self) -> int:
        """The one senone of the garbage model."""
        return int(self.tree.senones_of_unit(GARBAGE_UNIT)[0])

    @property
    def speech_senones(self) -> Bools:
        """(senones,): false for those of the pause and of the garbage model."""
        speech = np.ones(len(self.transitions), bool)
        speech[self.tree.senones_of_unit(PAUSE_UNIT)] = speech[self.garbage_senone] = False
        return speech

    def for_adaptation(self, posteriors: Posteriors) -> Posteriors:
        """Silence weighting: little weight on pauses, which say nothing of a voice.

        With none, a transform can carry a speaker's pauses so far off that they sound like words.
        """
        is_speech = self.speech_senones.repeat(np.diff(posteriors.offsets))
        weights = np.where(is_speech, posteriors.weights, _PAUSE_WEIGHT * posteriors.weights)
        return replace(posteriors, weights=weights)

    def check(self, dimensions: int) -> None:
        """Refuse arrays that would send a kernel out of bounds. For models read from files."""
        tree, mixtures = self.tree, self.mixtures
        nodes, gaussians = tree.questions.size, mixtures.weights.size
        senones, questions = mixtures.offsets.size - 1, tree.columns.size
        layout = [
            (tree.roots, "i", (len(self.inventory), self.inventory.state_counts.max())),
            (tree.questions, "i", (nodes,)),
            (tree.children, "i", (nodes,)),
            (tree.columns, "i", (questions,)),
            (tree.members, "b", (questions, value_count(self.inventory))),
            (mixtures.offsets, "i", (senones + 1,)),
            (mixtures.weights, "f", (gaussians,)),
            (mixtures.means, "f", (gaussians, dimensions)),
            (mixtures.variances, "f", (gaussians, dimensions)),
            (self.transitions, "f", (senones, self.inventory.most_choices)),
        ]
        if not all(
            array.dtype.kind == kind and array.shape == shape and np.isfinite(array).all()
            for array, kind, shape in layout
        ):
            raise SenoneError("an array of the acoustic model has the wrong shape or a NaN")
        leaf = tree.questions == LEAF
        in_range = [
            (tree.roots >= 0) & (tree.roots < nodes),
            leaf[tree.roots[[PAUSE_UNIT, GARBAGE_UNIT]].clip(0, nodes - 1)],
            (tree.questions >= LEAF) & (tree.questions < questions),
            (tree.columns >= 0) & (tree.columns < COLUMNS),
            np.isin(len(tree.names), [0, questions]),
            tree.children > np.where(leaf, -1, np.arange(nodes)),
            tree.children < np.where(leaf, senones, nodes - 1),
            mixtures.offsets[[0, -1]] == [0, gaussians],
            mixtures.sizes > 0,
            (mixtures.weights > 0) & (mixtures.weights < _LARGEST),
            np.abs(self.transitions) < _LARGEST,
        ]
        if not (
            all(holds.all() for holds in in_range)
            and can_be_scored(mixtures.means, mixtures.variances)
        ):
            raise SenoneError("a value of the acoustic model is out of range")
