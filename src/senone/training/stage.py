"""What a recipe asks of its stages."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from enum import Flag, auto
from functools import partial, reduce
from typing import Any, NamedTuple, Protocol, cast

from senone.acoustic import Inventory
from senone.corpus import Utterance
from senone.lexicon import Lexicon
from senone.runtime.arrays import Ints, Seconds
from senone.runtime.errors import SenoneError
from senone.training.state import State

Step = Callable[[State], State]


class Changes(Flag):
    """The parts of a model that a stage replaces."""

    NOTHING = 0
    FRONT_END = auto()
    ANALYSIS = auto()
    """The whole front end, which leaves nothing of earlier features and speakers' transforms."""
    SPEAKER_TRANSFORMS = auto()
    SENONES = auto()
    GAUSSIANS = auto()
    """Estimated anew, which undoes discriminative training."""


class Inputs(NamedTuple):
    """What a stage uses beside its settings and the state. A checkpoint depends on it all."""

    files: Sequence[str] = ()
    labels: bool = False
    """Whether it reads the time-aligned label files beside the audio."""
    held_out: Callable[[State], Ints] | None = None
    """Chooses the utterances that earlier stages must not see, if there is no `dev` corpus."""
    follows: type | None = None
    """A kind of stage that must come earlier in the recipe, as it uses what that makes."""


class Stage(Protocol):
    """One step of a recipe: a frozen dataclass of settings, with a method `run`.

    The other methods are optional. The checks are called before any training, and raise
    `SenoneError`. Decorate the class with ``saved_as(name, Stage)`` to use it in TOML and sweeps.
    Its checkpoint depends on its settings and on the file that defines it, but on no other module.

    Examples
    --------
    >>> from dataclasses import dataclass
    >>> from senone.training import Monophones, Recipe
    >>> @dataclass(frozen=True)
    ... class Polish:
    ...     def run(self, state):
    ...         return state.realigned().reestimated()
    >>> recipe = Recipe((Monophones(passes=3), Polish()))
    >>> senone.train("recordings", recipe=recipe).history.likelihoods[-1][0]
    'polish'
    """

    @abstractmethod
    def run(self, state: State) -> State:
        """The state after this stage."""

    def split_into_steps(self) -> Sequence[Step]:
        """`run` in parts, between any two of which a checkpoint may fall."""
        return [self.run]

    def declare_inputs(self) -> Inputs:
        """The files, labels and held-out speech that it uses."""
        return Inputs()

    def declare_changes(self) -> Changes:
        """What it replaces, for the `check_place` of earlier stages."""
        return Changes.NOTHING

    def declare_bytes(self, speech: Seconds) -> float:
        """The size of the scratch arrays that it adds to the features of so much speech."""
        return 0.0

    def check_place(self, is_first: bool, later: Changes) -> None:
        """Refuse a place in a recipe, given what the `later` stages change."""
        if is_first:
            raise SenoneError("the first stage must be `monophones`")

    def check_dependencies(self) -> None:
        """Refuse to run without a package that it needs."""
        return

    def check_corpus(self, utterances: Sequence[Utterance], lexicon: Lexicon) -> None:
        """Refuse a corpus or lexicon that it cannot use."""
        return

    def check_units(self, inventory: Inventory) -> None:
        """Refuse a set of HMMs that its settings do not suit."""
        return


class Stepwise(Stage):
    """A long stage that defines `split_into_steps` in place of `run`."""

    def run(self, state: State) -> State:
        return reduce(lambda state, step: step(state), self.split_into_steps(), state)


def with_defaults(stage: Stage) -> Stage:
    """`stage` with all of the protocol's methods, whether or not its class inherits them."""

    class Completed:
        def __getattr__(self, name: str) -> Any:
            return getattr(stage, name, None) or partial(getattr(Stage, name), stage)

    return cast(Stage, Completed())
