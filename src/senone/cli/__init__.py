"""The `senone` command. Each subcommand is a module here that imports the library when it runs."""

import errno
import os
import sys
import threading
from importlib import import_module
from typing import Any

import click

from senone.cli.display import drop_printing, reporting
from senone.runtime.errors import SenoneError
from senone.runtime.guard import guarding_inputs

_COMMANDS = [
    "demo",
    "download",
    "check",
    "train",
    "transcribe",
    "align",
    "segment",
    "search",
    "adapt",
    "lattice",
    "score",
    "lm",
    "pronounce",
    "features",
    "dimension",
    "sweep",
    "inspect",
    "import",
    "export",
]


class _Commands(click.Group):
    def list_commands(self, context: click.Context) -> list[str]:
        return _COMMANDS

    def get_command(self, context: click.Context, name: str) -> click.Command | None:
        return import_module(f"senone.cli.{name}").command if name in _COMMANDS else None

    def invoke(self, context: click.Context) -> Any:
        try:
            with reporting(), guarding_inputs():
                return super().invoke(context)
        except SenoneError as error:
            raise click.ClickException(str(error)) from error
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            drop_printing()  # Files with names are explained where they are written.
            raise click.ClickException(f"cannot write the results: {error.strerror}") from error
        except KeyboardInterrupt:
            current = threading.current_thread()
            if all(thread.daemon or thread is current for thread in threading.enumerate()):
                raise
            # Python would wait for the threads, whose results nobody wants any more.
            click.echo("\nAborted!", err=True)
            sys.stdout.flush()
            os._exit(1)


# Click suggests the nearest of `commands` for a misspelt one.
@click.group(
    cls=_Commands,
    commands=dict.fromkeys(_COMMANDS),
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="senone")
def main() -> None:
    """Train speech recognisers, transcribe recordings and align them with their text.

    Exit status: 0 all done, 1 nothing done, 2 wrong usage, 3 done but for the inputs listed.
    """
