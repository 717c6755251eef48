"""The two ways in which input can be wrong: it stops the job, or it spoils one item."""

from dataclasses import dataclass


class SenoneError(Exception):
    """A fault that the user can mend. The message names the place, the cause and the remedy."""


@dataclass(frozen=True)
class Problem:
    """An input that was left out of a job that went on without it."""

    subject: str
    reason: str

    def __str__(self) -> str:
        return f"{self.subject}: {self.reason}"
