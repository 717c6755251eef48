"""The two ways in which input can be wrong: it stops the job, or it spoils one item."""

from collections.abc import Sequence
from dataclasses import dataclass

_EXAMPLES = 8


class SenoneError(Exception):
    """A fault that the user can mend. The message names the place, the cause and the remedy."""

    def __reduce__(self) -> tuple[object, ...]:
        # Unpickling would call a subclass's `__init__` with the message for its arguments.
        return Exception.__new__, (type(self), *self.args), self.__dict__


@dataclass(frozen=True)
class Problem:
    """An input that was left out of a job that went on without it."""

    subject: str
    reason: str

    def __str__(self) -> str:
        return f"{self.subject}: {self.reason}"


def examples(words: Sequence[str]) -> str:
    """The first few of `words`, for a message."""
    return ", ".join(words[:_EXAMPLES]) + (", ..." if len(words) > _EXAMPLES else "")


def nothing_done(problems: Sequence[Problem]) -> SenoneError:
    """The error for a job in which every utterance had a problem."""
    return SenoneError("\n  ".join(["no utterance can be used", *map(str, problems)]))
