"""`senone dimension`"""

import json
from pathlib import Path

import click

from senone.cli.common import (
    PATH,
    Reading,
    corpus_options,
    finish,
    jobs_option,
    overwrite_option,
    report_option,
)
from senone.cli.features import chosen_front_end
from senone.cli.score import table
from senone.runtime.files import check_output
from senone.runtime.progress import log


@click.command("dimension")
@click.argument("source", metavar="INPUT", type=PATH)
@click.option("-m", "--model", type=PATH, help="Use this model's front end.")
@click.option("--recipe", metavar="NAME|FILE.toml", help="Use this recipe's front end.")
@click.option("--points", default=5000, show_default=True, help="The most frames to use.")
@click.option(
    "--seed", metavar="N", type=click.IntRange(min=0), default=0, help="Chooses the frames."
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@report_option
@corpus_options
@jobs_option
@overwrite_option
def command(
    source: Path,
    model: Path | None,
    recipe: str | None,
    points: int,
    seed: int,
    as_json: bool,
    report: Path | None,
    reading: Reading,
    overwrite: bool,
) -> None:
    """Estimate the intrinsic dimension of speech features.

    INPUT is a corpus, a folder of audio or one file. The methods are the correlation dimension,
    multidimensional scaling and self-organising maps.
    """
    if report:
        check_output(report, overwrite=overwrite)
    front_end = chosen_front_end(model, recipe)

    from senone.experiments.dimension import dimension_report, speech_dimension
    from senone.reading import read_corpus

    corpus = read_corpus(source, need_text=False, **reading)
    result = speech_dimension(corpus, front_end, points=points, seed=seed)
    if report:
        dimension_report(result, report, str(source))
        log.info("The report is in %s", report)
    if as_json:
        click.echo(json.dumps(result.to_json(), ensure_ascii=False))
    else:
        click.echo(f"{result.points:,} frames of {result.columns} features")
        click.echo("\n".join(table([*result.in_words().items()])))
    finish(result.problems)
