"""`senone sweep`"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from senone.cli.common import (
    OUTPUT,
    PATH,
    corpus_options,
    finish,
    jobs_option,
    lexicon_options,
    overwrite_option,
    scheduler_option,
)
from senone.cli.score import table
from senone.runtime.errors import SenoneError
from senone.runtime.progress import log


def _settings(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> dict[str, Any]:
    """A value is TOML, or else plain text, so that a name needs no quotes."""
    from senone.runtime.settings import parse_toml

    settings = {}
    for name, sign, value in (text.partition("=") for text in texts):
        if not sign:
            raise click.BadParameter("give NAME=VALUE, such as triphones.senones=500")
        try:
            settings[name.strip()] = parse_toml(f"value = {value}")["value"]
        except SenoneError:
            settings[name.strip()] = value.strip()
    return settings


@click.command("sweep")
@click.argument("file", metavar="EXPERIMENT.toml", type=PATH)
@click.option("-o", "--output", metavar="DIR", type=OUTPUT, required=True, help="For the results.")
@click.option("--corpus", type=PATH, help="The speech to train on.")
@click.option("--test", type=PATH, help="The speech to test on.  [default: held out]")
@click.option("--folds", type=click.IntRange(min=2), help="Test by a round robin over the corpus.")
@click.option("--dev", type=PATH, help="The corpus that a `tune` stage tunes on.")
@click.option("-m", "--model", type=PATH, help="Test this model, and train none.")
@lexicon_options
@click.option(
    "--lm", type=PATH, help="The language model.  [default: an n-gram of the transcripts]"
)
@click.option("--text", type=PATH, help="More text to estimate language models from.")
@click.option(
    "--set",
    "settings",
    metavar="NAME=VALUE",
    multiple=True,
    callback=_settings,
    help="Change a setting that all comparisons start from.",
)
@click.option("--only", metavar="NAME", multiple=True, help="Run this comparison alone.")
@click.option("--work", metavar="DIR", type=OUTPUT, help="For finished work.  [default: DIR/work]")
@click.option("--pdf", is_flag=True, help="Write the plots as PDF, and not as SVG.")
@click.option("--models", is_flag=True, help="Also write each trained model.")
@corpus_options
@jobs_option
@scheduler_option
@overwrite_option
def command(
    file: Path, output: Path, folds: int | None, settings: dict[str, Any], **options: Any
) -> None:
    """Train and test each system that an experiment file describes, and report the results.

    DIR gets index.html, results.csv, results.json, and folders of plots and of hypotheses.
    Options take the place of the file's settings. The same command goes on where it stopped.
    """
    if folds and options["test"]:
        raise click.UsageError("give --test or --folds, not both")
    from senone.experiments import load_experiment, sweep
    from senone.experiments.tables import summary_of

    experiment = load_experiment(file)
    files = {name: options.pop(name) for name in ("model", "lexicon", "rules", "lm", "text")}
    settings = {name: path for name, path in files.items() if path} | settings
    split = replace(experiment.split, folds=folds) if folds else None
    options |= options.pop("reading")
    results = sweep(experiment, output, split=split, settings=settings, **options)
    for name, comparison in results.experiment.comparisons.items():
        header, rows, _ = summary_of(comparison, results.of(name))
        click.echo("\n".join([comparison.title or name, *table([header, *rows]), ""]))
    log.info("Wrote %s", output / "index.html")
    finish(results.problems)
