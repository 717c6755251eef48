"""Long stages, which come in steps so that a checkpoint can fall between any two."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import reduce

from senone.training.state import State

Step = Callable[[State], State]


class Stepwise(ABC):
    """All that one step leaves for the next is in the state."""

    @abstractmethod
    def steps(self) -> list[Step]: ...

    def run(self, state: State) -> State:
        return reduce(lambda state, step: step(state), self.steps(), state)
