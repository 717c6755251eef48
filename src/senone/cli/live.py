"""`senone transcribe -`: audio from standard input, and each result as it comes."""

import errno
import shutil
import signal
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import click

from senone.cli.common import Channel
from senone.cli.display import counted, drop_printing
from senone.corpus.live import Pipe
from senone.labels import format_alignments, write_alignments
from senone.recognition import Recogniser, Transcript
from senone.runtime.arrays import Floats
from senone.runtime.errors import SenoneError
from senone.runtime.progress import log
from senone.search.lattice import lattice_path, write_slf


def transcribe_input(
    recogniser: Recogniser,
    rate: int | None,
    pause: float | None,
    channel: Channel,
    output: Path | None,
    lattices: Path | None,
) -> None:
    """Print each utterance when it ends. Ctrl-C ends the audio, and loses no words."""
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
                write_slf(result.lattice, lattice_path(lattices, result.id), result.id)
            if output:
                kept.append(replace(result, lattice=None))

    if status.is_shown:
        log.info("Listening; Ctrl-C stops")
    for chunk in _until_interrupted(iter(pipe)):
        report(stream.feed(chunk))
        if status.is_shown:
            status.show(stream.partial.text)
    report(stream.finish())
    status.show("")
    if output:
        write_alignments(output, kept)
        log.info("Wrote the words of %s to %s", counted(len(kept), "utterance"), output)
    pipe.check_rest()


def _print(result: Transcript, *, must: bool) -> None:
    """Unless we `must` print, a reader that has gone does not cost the files."""
    try:
        click.echo(format_alignments([result]), nl=False)
    except OSError as error:
        if must or error.errno not in (errno.EPIPE, errno.EINVAL):  # The second is Windows's.
            raise
        drop_printing()


def _until_interrupted(chunks: Iterator[Floats]) -> Iterator[Floats]:
    """The first Ctrl-C breaks off a read, but never the work on a chunk."""
    working = stopped = False

    def stop(*_: object) -> None:
        nonlocal stopped
        again, stopped = stopped, True
        if again or not working:
            raise KeyboardInterrupt

    usual = signal.signal(signal.SIGINT, stop)
    try:
        with suppress(KeyboardInterrupt):
            for chunk in chunks:
                working = True
                yield chunk
                working = False
                if stopped:
                    break
    finally:
        signal.signal(signal.SIGINT, usual)


class _StatusLine:
    """The end of some text, on a line of the terminal that is written over and over."""

    def __init__(self) -> None:
        self.is_shown, self._text = sys.stderr.isatty(), ""

    def show(self, text: str) -> None:
        # Some scripts take two columns a letter, and a line that wraps cannot be cleared.
        text = text[-shutil.get_terminal_size().columns // (1 if text.isascii() else 2) + 1 :]
        if self.is_shown and text != self._text:
            click.echo(f"\r\x1b[K{text}", err=True, nl=False)
            self._text = text
