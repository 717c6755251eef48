"""`senone transcribe -`: audio from standard input, and each result as it comes."""

import errno
import io
import shutil
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from queue import SimpleQueue
from threading import Thread
from typing import Any, BinaryIO

import click

from senone.cli.display import counted, drop_printing
from senone.corpus.folders import Channel
from senone.corpus.live import Pipe
from senone.labels import format_alignments, write_alignments
from senone.recognition import Recogniser, Transcript
from senone.runtime.errors import SenoneError
from senone.runtime.progress import log
from senone.search.lattice import LatticeFolder

_STOP_SIGNALS = "SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"
_BLOCK, _MOST_WAITING = 1 << 16, 8 << 20  # bytes


@contextmanager
def standard_input() -> Iterator[BinaryIO]:
    """Ctrl-C, `kill` or a closed terminal ends this file. Only a second Ctrl-C ends the work."""
    if sys.stdin is None or sys.stdin.isatty():
        raise SenoneError("pipe audio into standard input: arecord -f S16_LE -r 16000 | senone ...")
    # A thread that waits inside Python's own buffer would hold its lock at exit.
    source = _ReadAhead(getattr(sys.stdin.buffer, "raw", sys.stdin.buffer))

    def stop(number: int, _: object) -> None:
        if source.is_stopped and number == signal.SIGINT:
            raise KeyboardInterrupt
        source.stop()

    numbers = [getattr(signal, name) for name in _STOP_SIGNALS if hasattr(signal, name)]
    handlers = {
        number: signal.signal(number, stop)
        for number in numbers
        if number == signal.SIGINT or signal.getsignal(number) != signal.SIG_IGN  # by nohup
    }
    try:
        yield io.BufferedReader(source)
    finally:
        source.stop()
        for number, handler in handlers.items():
            signal.signal(number, handler)


class _ReadAhead(io.RawIOBase):
    """A thread reads a file from the start, so a recorder drops nothing while kernels compile."""

    def __init__(self, file: BinaryIO) -> None:
        self._blocks: SimpleQueue[bytes | OSError] = SimpleQueue()
        self._rest, self._taken = b"", 0
        self.is_stopped = self._has_ended = False
        Thread(target=self._fill, args=(file,), daemon=True).start()

    def stop(self) -> None:
        """End the file after what has come in. A signal handler may call this."""
        self.is_stopped = True
        self._blocks.put(b"")

    def _fill(self, file: BinaryIO) -> None:
        received = 0
        try:
            while not self.is_stopped and (block := file.read(_BLOCK)):
                self._blocks.put(block)
                received += len(block)
                while received - self._taken > _MOST_WAITING and not self.is_stopped:
                    time.sleep(0.1)
        except OSError as error:
            self._blocks.put(error)
        finally:
            self._blocks.put(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not (self._rest or self._has_ended):
            if isinstance(block := self._blocks.get(), OSError):
                raise block
            self._rest, self._has_ended = block, not block
        count = min(len(buffer), len(self._rest))
        buffer[:count], self._rest = self._rest[:count], self._rest[count:]
        self._taken += count
        return count


def transcribe_input(
    audio: BinaryIO,
    recogniser: Recogniser,
    rate: int | None,
    pause: float | None,
    channel: Channel,
    output: Path | None,
    lattices: LatticeFolder | None,
) -> None:
    """Print each utterance when it ends."""
    if channel == "speaker":
        raise click.UsageError("give --channel a number for standard input")
    pipe = Pipe(audio, rate, None if isinstance(channel, str) else channel, "standard input")
    stream, kept, status = recogniser.stream(pipe.rate, pause=pause), [], _StatusLine()

    def report(results: list[Transcript]) -> None:
        for result in results:
            status.show("")
            _print(result, must=not (output or lattices))
            if lattices and result.lattice:
                lattices.write(result.id, result.lattice)
            if output:
                kept.append(replace(result, lattice=None))

    def finish() -> None:
        report(stream.finish())
        status.show("")
        if output:
            write_alignments(output, kept)
            log.info("Wrote the words of %s to %s", counted(len(kept), "utterance"), output)

    if status.is_shown:
        log.info("Listening; Ctrl-C stops")
    try:
        for chunk in pipe:
            report(stream.feed(chunk))
            if status.is_shown:
                status.show(stream.partial.text)
    except (SenoneError, OSError):  # The input went wrong, but the words so far are good.
        finish()
        raise
    finish()


def _print(result: Transcript, *, must: bool) -> None:
    """Unless we `must` print, a reader or terminal that has gone does not cost the files."""
    try:
        click.echo(format_alignments([result]), nl=False)
    except OSError as error:
        # Windows has EINVAL for a closed pipe, and a closed terminal gives EIO.
        if must or error.errno not in (errno.EPIPE, errno.EINVAL, errno.EIO):
            raise
        drop_printing()


class _StatusLine:
    """The end of some text, on a line of the terminal that is written over and over."""

    def __init__(self) -> None:
        self.is_shown, self._text = sys.stderr.isatty(), ""

    def show(self, text: str) -> None:
        # Some scripts take two columns a letter, and a line that wraps cannot be cleared.
        text = text[-shutil.get_terminal_size().columns // (1 if text.isascii() else 2) + 1 :]
        if self.is_shown and text != self._text:
            with suppress(OSError):  # The terminal may have been closed.
                click.echo(f"\r\x1b[K{text}", err=True, nl=False)
            self._text = text
