"""`senone transcribe -`: audio from standard input, and each result as it comes."""

import errno
import shutil
import signal
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Self

import click

from senone.cli.common import Channel
from senone.cli.display import counted, drop_printing
from senone.corpus.live import Pipe
from senone.labels import format_alignments, write_alignments
from senone.recognition import Recogniser, Transcript
from senone.runtime.arrays import Floats
from senone.runtime.errors import SenoneError
from senone.runtime.progress import log
from senone.search.lattice import LatticeFolder

_STOP_SIGNALS = "SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"


def transcribe_input(
    recogniser: Recogniser,
    rate: int | None,
    pause: float | None,
    channel: Channel,
    output: Path | None,
    lattices: LatticeFolder | None,
) -> None:
    """Print each utterance when it ends. A signal to stop ends the audio, and loses no words."""
    if channel == "speaker":
        raise click.UsageError("give --channel a number for standard input")
    if sys.stdin is None or sys.stdin.isatty():
        raise SenoneError("pipe audio into standard input: arecord -f S16_LE -r 16000 | senone ...")
    pipe = Pipe(sys.stdin.buffer, rate, channel, "standard input")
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
    with _Stopper() as stopper:
        try:
            for chunk in stopper.until_stopped(iter(pipe)):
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


class _Stopper:
    """Ctrl-C, `kill` or a closed terminal ends the audio. Only a second Ctrl-C ends the work."""

    def __enter__(self) -> Self:
        self._is_reading = self._is_stopped = False
        numbers = [getattr(signal, name) for name in _STOP_SIGNALS if hasattr(signal, name)]
        self._handlers = {
            number: signal.signal(number, self._stop)
            for number in numbers
            if number == signal.SIGINT or signal.getsignal(number) != signal.SIG_IGN  # by nohup
        }
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)

    def until_stopped(self, chunks: Iterator[Floats]) -> Iterator[Floats]:
        """A signal breaks off a read, but never the work on a chunk."""
        with suppress(KeyboardInterrupt, StopIteration):
            while True:
                try:
                    self._is_reading = True
                    if self._is_stopped:
                        return
                    chunk = next(chunks)
                finally:
                    self._is_reading = False
                yield chunk

    def _stop(self, number: int, _: object) -> None:
        interrupts = self._is_reading or (self._is_stopped and number == signal.SIGINT)
        self._is_reading, self._is_stopped = False, True
        if interrupts:
            raise KeyboardInterrupt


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
