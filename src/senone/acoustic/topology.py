"""HMM topologies: the states and transitions of a unit, as data."""

import reprlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from senone.runtime.errors import SenoneError
from senone.runtime.settings import saved_as

MOST_STATES = 100


def reachable_states(successors: Sequence[Sequence[int]]) -> set[int]:
    """State 0, and all that arcs lead to from it."""
    reached, pending = {0}, [0]
    for state in pending:
        if 0 <= state < len(successors):
            pending += set(successors[state]) - reached
            reached.update(successors[state])
    return reached


@saved_as("topology")
@dataclass(frozen=True)
class Topology:
    """For each emitting state, the states that can follow it.

    A unit is entered in state 0. The number `len(successors)` stands for leaving it.
    """

    successors: tuple[tuple[int, ...], ...]

    def __post_init__(self) -> None:
        reached = reachable_states(self.successors)
        if not (
            0 < self.states <= MOST_STATES
            and reached == set(range(self.states + 1))
            and all(0 < len(row) == len(reached.intersection(row)) for row in self.successors)
        ):
            shown = reprlib.repr(self.successors)
            raise SenoneError(f"the topology {shown} does not lead through its states")

    @classmethod
    def left_to_right(cls, states: int, skips: bool = False) -> Self:
        """Each state repeats, or passes on to the next; with `skips`, also to the one after."""
        steps = (3 if skips and state + 2 < states else 2 for state in range(states))
        return cls(tuple(tuple(range(state, state + n)) for state, n in enumerate(steps)))

    @property
    def states(self) -> int:
        """The number of emitting states."""
        return len(self.successors)

    @property
    def least_frames(self) -> int:
        """The length of the shortest path through it."""
        reached, frames = {0}, 0
        while self.states not in reached:
            reached = {target for state in reached for target in self.successors[state]}
            frames += 1
        return frames

    @property
    def arcs(self) -> list[tuple[int, int, int]]:
        """(source, target, choice), where the choice counts the arcs of one source."""
        return [
            (source, target, choice)
            for source, targets in enumerate(self.successors)
            for choice, target in enumerate(targets)
        ]


# Noises come in any order, so the inner states of a pause all lead to each other.
PAUSE_TOPOLOGY = Topology(((0, 1, 2, 3), (1, 2, 3, 4), (2, 1, 3, 4), (3, 1, 2, 4), (4, 5)))
