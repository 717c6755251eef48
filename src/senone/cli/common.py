"""Options that several commands share, under one name everywhere, and their common ending."""

from collections.abc import Callable, Sequence
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

import click

from senone.runtime.errors import Problem
from senone.runtime.guard import declare_inputs

if TYPE_CHECKING:
    from senone.corpus import Corpus

Command = TypeVar("Command", bound=Callable[..., Any])
Reading = dict[str, Any]
"""Arguments of `read_corpus`, from `corpus_options`."""

DONE_IN_PART = 3


class _Input(click.Path):
    def convert(self, value: Any, *arguments: Any) -> Any:
        declare_inputs(0 if value == "-" else value)
        return super().convert(value, *arguments)


PATH = _Input(path_type=Path)
"""An input, which no output may replace."""
OUTPUT = click.Path(path_type=Path)


def _use_jobs(context: click.Context, _: click.Parameter, jobs: int | None) -> None:
    if jobs is not None:
        from senone.runtime.parallel import using_jobs

        context.with_resource(using_jobs(jobs))


def _use_scheduler(context: click.Context, _: click.Parameter, address: str | None) -> None:
    if address is not None:
        from senone.jobs.cluster import using_scheduler

        context.with_resource(using_scheduler(address))


scheduler_option = click.option(
    "--scheduler",
    metavar="ADDRESS",
    expose_value=False,
    callback=_use_scheduler,
    help="Work on the Dask cluster of this address, or scheduler file.",
)
jobs_option = click.option(
    "-j",
    "--jobs",
    metavar="N",
    type=click.IntRange(min=1),
    expose_value=False,
    callback=_use_jobs,
    help="Threads to use.  [default: all cores]",
)
overwrite_option = click.option("--overwrite", is_flag=True, help="Replace existing output.")
work_option = click.option(
    "--work",
    metavar="DIR",
    type=OUTPUT,
    help="Keep the work in this folder, for other runs to build on.  "
    "[default: beside the output, until that is written]",
)


def _page(_: click.Context, __: click.Parameter, path: Path | None) -> Path | None:
    if path and path.suffix.lower() not in (".html", ".htm"):
        raise click.BadParameter(f"name a page to write, such as report.html, not {path}")
    return path


report_option = click.option(
    "--report",
    metavar="FILE.html",
    type=OUTPUT,
    callback=_page,
    help="Also write a page to browse.",
)


def words_file(_: click.Context, __: click.Parameter, path: Path | None) -> Path | None:
    """Any unknown extension gets lines of words, but these promise what would not be there."""
    if path and path.suffix.lower() in (".textgrid", ".eaf"):
        raise click.BadParameter(
            f"words cannot be written as {path.suffix}; for times name a .ctm, .json, .csv or .srt"
        )
    return path


def lexicon_options(command: Command) -> Command:
    """Add `lexicon` and `rules`."""
    lexicon = click.option("--lexicon", type=PATH, help="Pronunciation dictionary.")
    rules = click.option(
        "--rules", metavar="FILE|NAME", help="Letter-to-phone rules: a file, or `malayalam`."
    )
    return lexicon(rules(command))


def _channel(_: click.Context, __: click.Parameter, text: str | None) -> int | str | None:
    """Users count channels from 1, and the library from 0."""
    if text is None or text in ("speaker", "mix"):
        return text
    if not (text.isdecimal() and int(text[:9]) > 0):
        raise click.BadParameter("give a number from 1, `speaker` or `mix`")
    return int(text[:9]) - 1


_TRANSCRIPT_OPTIONS = {
    "tiers": partial(
        click.option,
        "--tier",
        metavar="PATTERN",
        multiple=True,
        help="The tiers of ELAN files or TextGrids to use, such as 'tx@*'; may be repeated.  "
        "[default: the transcripts, as far as they can be told]",
    ),
    "transcript_extension": partial(
        click.option,
        "--transcript-extension",
        metavar="EXT",
        help="X.EXT is the transcript of X.wav.",
    ),
    "transcript_folder": partial(
        click.option,
        "--transcript-folder",
        metavar="DIR",
        type=PATH,
        help="The transcripts are here, and not beside the audio.",
    ),
    "speaker_pattern": partial(
        click.option,
        "--speaker-pattern",
        metavar="REGEX",
        help="The speaker is what this matches in the file's name, such as '[^_]+'.",
    ),
    "exclude": partial(
        click.option,
        "--exclude",
        metavar="FILE",
        type=PATH,
        multiple=True,
        help="Leave out the utterances or recordings whose ids this lists; may be repeated.",
    ),
}
_AUDIO_OPTIONS = {
    "channel": partial(
        click.option,
        "--channel",
        metavar="N|speaker|mix",
        callback=_channel,
        help="Use this channel alone; the first is 1. With `speaker`, the n-th tier has the n-th.  "
        "[default: mix all, unless the speakers have a microphone each]",
    ),
    "run_commands": partial(
        click.option,
        "--run-commands",
        is_flag=True,
        help="Run the shell commands that a corpus lists.",
    ),
}


def _as_reading(options: dict[str, Any], command: Command) -> Command:
    """Add `options`, and hand those that are given to the command as one argument, `reading`."""

    @wraps(command)
    def gathered(**arguments: Any) -> Any:
        values = {name: arguments.pop(name) for name in options}
        reading = {name: value for name, value in values.items() if value not in (None, ())}
        return command(**arguments, reading=reading)

    for name, option in reversed(options.items()):
        gathered = option(name)(gathered)
    return cast(Command, gathered)


corpus_options = partial(_as_reading, _TRANSCRIPT_OPTIONS | _AUDIO_OPTIONS)
"""Add `reading`: arguments of `read_corpus`."""
transcript_options = partial(_as_reading, _TRANSCRIPT_OPTIONS)
"""Add `reading`: arguments of `read_transcripts`."""


def transcripts_of(path: Path, reading: Reading) -> "Path | Corpus":
    """The corpus, if it has tiers to judge or options to read it by; or else `path` itself."""
    from senone.labels.timeline import is_eaf, is_tiered
    from senone.reading import read_transcripts

    has_tiers = is_eaf(path) or (path.is_dir() and any(map(is_tiered, path.rglob("*"))))
    return read_transcripts(path, **reading) if reading or has_tiers else path


def finish(problems: Sequence[Problem]) -> None:
    """List the inputs that were left out, and exit with status 3 if there are any."""
    if problems:
        click.echo(f"Left out ({len(problems)}):", err=True)
        click.echo("\n".join(f"  {problem}" for problem in problems), err=True)
        raise click.exceptions.Exit(DONE_IN_PART)


encoder_option = click.option(
    "--encoder",
    metavar="NAME|FOLDER",
    help="For `--recipe pretrained`: a Whisper or wav2vec2.  [default: openai/whisper-small]",
)
