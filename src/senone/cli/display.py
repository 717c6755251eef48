"""Messages and progress bars on standard error."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from senone.runtime.progress import Advance, log, showing_progress


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        # `sys.stderr` is looked up each time: a live bar redirects it to print above itself.
        print(prefix + record.getMessage(), file=sys.stderr)


class _Bars:
    """Shows the outermost task alone, and nothing where standard error is no terminal."""

    def __init__(self) -> None:
        self._free = sys.stderr.isatty()

    @contextmanager
    def __call__(self, description: str, total: float) -> Iterator[Advance]:
        if not self._free:
            yield lambda steps: None
            return
        from rich.console import Console
        from rich.progress import Progress

        self._free = False
        try:
            with Progress(console=Console(stderr=True), transient=True) as bar:
                task = bar.add_task(description, total=total)
                yield lambda steps: bar.advance(task, steps)
        finally:
            self._free = True


def counted(count: int, noun: str) -> str:
    """Such as `1 lattice` or `2 lattices`."""
    return f"{count} {noun}{'s' * (count != 1)}"


def drop_printing() -> None:
    """For a standard output that takes no more. Python would try it again at the end, and fail."""
    with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
        os.dup2(nowhere.fileno(), sys.stdout.fileno())


@contextmanager
def reporting() -> Iterator[None]:
    """Show the library's messages and progress inside the block."""
    handler = _Messages()
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        with showing_progress(_Bars()):
            yield
    finally:
        log.removeHandler(handler)
