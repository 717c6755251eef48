"""What the line-based formats share: numbered lines, numbers, and faults that name their line."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from senone.labels.intervals import Alignment, Interval


class LineError(ValueError):
    """A line that does not follow its format."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(line, cause)

    def __str__(self) -> str:
        return "line {}: {}".format(*self.args)


@contextmanager
def expecting(line: int, form: str) -> Iterator[None]:
    """Report a failure to unpack or convert fields as a line that lacks the `form`."""
    try:
        yield
    except (ValueError, OverflowError) as error:
        raise LineError(line, f"expected {form}") from error


def finite(field: str | float) -> float:
    """A time or a score. Unlike `float`, this refuses NaN and infinity."""
    if not math.isfinite(value := float(field)):
        raise ValueError(f"{field} is not a finite number")
    return value


def one_field(name: str) -> str:
    """A name as one field of a line that white space divides."""
    return "_".join(name.split())


class _Untimed(dict[str, Interval]):
    """Words without times are shared, as looking one up is ten times as fast as making it."""

    def __missing__(self, label: str) -> Interval:
        if len(self) > 1 << 18:
            self.clear()
        return self.setdefault(label, Interval(label, 0.0, 0.0))


_UNTIMED = _Untimed()


def untimed(labels: Iterable[str]) -> tuple[Interval, ...]:
    """Words from a format without times. All their times are 0."""
    return tuple(map(_UNTIMED.__getitem__, labels))


def spanning(id: str, words: Iterable[Interval], recording: str = "") -> Alignment:
    """The utterance that runs from the start of its recording to the end of its last word."""
    words = tuple(words)
    return Alignment(id, words, 0.0, max((word.end for word in words), default=0.0), recording)
