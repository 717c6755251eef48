"""The record of how a model was made."""

from dataclasses import dataclass, field
from typing import Any

from senone.runtime.errors import Problem, SenoneError
from senone.runtime.settings import saved_as


@saved_as("history")
@dataclass(frozen=True)
class History:
    """How a model was made."""

    recipe: dict[str, Any] = field(default_factory=dict)
    language: str = ""
    """Given for a model that is published, so that it can refuse text in another."""
    hours: float = 0.0
    speakers: int = 0
    likelihoods: tuple[tuple[str, float], ...] = ()
    """The stage and the log likelihood a frame of each training pass."""
    left_out: tuple[Problem, ...] = ()
    """The inputs that training could not use. They name the user's files, so they are not saved."""
    seconds: float = field(default=0.0, compare=False)
    """The CPU time of training. It is not saved, so that equal models make equal files."""

    def __post_init__(self) -> None:
        stages = self.recipe.get("stages", [])
        if not isinstance(stages, list) or not all(
            isinstance(stage, dict) and isinstance(stage.get("type"), str) for stage in stages
        ):
            raise SenoneError("the stages of a recipe must be a list of tables, each with a type")
