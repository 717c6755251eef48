"""`senone demo`"""

import shlex
from itertools import count
from pathlib import Path

import click

from senone.cli.common import OUTPUT, jobs_option
from senone.runtime.files import check_output, explained
from senone.runtime.progress import log


@click.command("demo")
@click.option(
    "-o",
    "--output",
    metavar="DIR",
    type=OUTPUT,
    default="senone-demo",
    show_default=True,
    help="Where to work. If it is not empty, a new folder is made inside it.",
)
@jobs_option
@click.pass_context
def command(context: click.Context, output: Path) -> None:
    """Train, transcribe and align on synthetic speech, offline.

    Each step prints its command, which works the same on your own recordings.
    """
    folder = _unused_folder(output)
    model, words, grids = folder / "demo.senone", folder / "words.txt", folder / "aligned"
    check_output(model, overwrite=False)

    from senone.demo import make_corpus

    log.info("Synthesising a small corpus in %s", folder)
    make_corpus(folder)
    _run(context, "train", folder / "train", "--lexicon", folder / "lexicon.txt", "-o", model)
    _run(context, "transcribe", folder / "test", "-m", model, "-o", words)
    errors, times = folder / "errors.html", folder / "report.html"
    _run(context, "score", folder / "test", words, "--report", errors)
    _run(context, "align", folder / "test", "-m", model, "-o", grids, "--report", times)
    _show_words(min(grids.rglob("*.TextGrid")))
    click.echo("\nTo see the errors, and to see and hear the alignments, open these in a browser:")
    click.echo("\n".join(page.absolute().as_uri() for page in (errors, times)))


def _unused_folder(output: Path) -> Path:
    """`output` itself if it holds nothing, and otherwise a new name inside it."""
    with explained("write", output):
        if not output.exists() or not any(output.iterdir()):
            return output
        taken = {path.name for path in output.iterdir()}
    return output / next(name for n in count(2) if (name := f"run-{n}") not in taken)


def _run(context: click.Context, name: str, *arguments: str | Path) -> None:
    """Print a command, and run that very command."""
    from senone.cli import main

    words = [Path(argument).as_posix() for argument in arguments]  # Every shell takes slashes.
    click.secho(f"\n$ senone {name} {shlex.join(words)}", bold=True)
    step = main.get_command(context, name)
    assert step is not None
    with step.make_context(name, words, context.parent) as inner:
        step.invoke(inner)


def _show_words(grid: Path) -> None:
    from senone.labels import read_textgrid

    tiers = read_textgrid(grid)
    click.echo(f"\n{grid} opens in Praat. Its words, in seconds:")
    for word in tiers["words"]:
        phones = (phone.label for phone in tiers["phones"] if word.start <= phone.start < word.end)
        click.echo(f"{word.start:6.2f} {word.end:6.2f}  {word.label:8} {' '.join(phones)}")
