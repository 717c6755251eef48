"""Messages and progress. The library only reports; the command line chooses how to show it."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

log = logging.getLogger("senone")

Advance = Callable[[float], None]
Display = Callable[[str, float], AbstractContextManager[Advance]]

_display: ContextVar[Display | None] = ContextVar("display", default=None)


def progress(description: str, total: float) -> AbstractContextManager[Advance]:
    """A task of `total` steps. Call the value with the number of steps just done."""
    display = _display.get()
    return display(description, total) if display else nullcontext(lambda steps: None)


@contextmanager
def showing_progress(display: Display) -> Iterator[None]:
    """Show the tasks that this thread starts inside the block on `display`."""
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)
