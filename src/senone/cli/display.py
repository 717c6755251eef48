"""Messages and progress bars on standard error."""

import io
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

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


class _Lossy(io.FileIO):
    """A file for messages, whose loss must not cost the results."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data) or len(data)
        except OSError:
            return len(data)


def prepare_streams() -> None:
    """Let a command do its work whatever has become of the standard streams of its process."""
    # A closed descriptor would go to the next file that is opened, and libraries' messages with it.
    while (null := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(null, True)
    os.close(null)
    if sys.stdout is None:
        sys.stdout = io.TextIOWrapper(io.FileIO(1, "w", closefd=False))
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Results are UTF-8, as files are. Windows would write a pipe or a file in its code page.
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    is_console = sys.platform == "win32" and sys.stderr and sys.stderr.isatty()  # It is no file.
    if sys.stderr is sys.__stderr__ and not is_console:
        messages, encoding = _Lossy(2, "w", closefd=False), getattr(sys.stderr, "encoding", None)
        sys.stderr = io.TextIOWrapper(messages, encoding, "backslashreplace", write_through=True)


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
