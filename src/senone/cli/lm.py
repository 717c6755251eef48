"""`senone lm`: estimate n-gram language models and measure them."""

import json
from dataclasses import asdict
from pathlib import Path

import click

from senone.cli.common import PATH, finish, jobs_option, overwrite_option
from senone.runtime.errors import Problem
from senone.runtime.files import check_output
from senone.runtime.progress import log


@click.group("lm")
def command() -> None:
    """Estimate n-gram language models and measure them.

    TEXT is a file with one sentence a line, or a corpus folder. Files may be compressed: name
    them .gz, .xz or .bz2.
    """


@command.command()
@click.argument("text", type=PATH)
@click.option("-o", "--output", type=PATH, required=True, help="The ARPA file to write.")
@click.option(
    "--order",
    type=click.IntRange(min=1),
    default=3,
    show_default=True,
    help="Words in the longest n-grams.",
)
@jobs_option
@overwrite_option
def train(text: Path, output: Path, order: int, overwrite: bool) -> None:
    """Estimate a Kneser-Ney n-gram model from TEXT."""
    from senone import lm

    if output.resolve() == text.resolve():
        raise click.UsageError("the output would replace TEXT; choose another name")
    check_output(output, overwrite=overwrite)
    problems: list[Problem] = []
    model = lm.estimate(lm.read_sentences(text, problems=problems), order)
    lm.write_arpa(model, output)
    counts = (f"{count:,} {n}-grams" for n, count in enumerate(model.ngrams.counts, 1))
    log.info("Wrote %s: %s", output, ", ".join(counts))
    finish(problems)


@command.command()
@click.argument("arpa", type=PATH)
@click.argument("text", type=PATH)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@jobs_option
def perplexity(arpa: Path, text: Path, as_json: bool) -> None:
    """Measure how well the model in ARPA predicts TEXT."""
    from senone import lm

    problems: list[Problem] = []
    model = lm.load_lm(arpa)
    result = lm.perplexity(model, lm.read_sentences(text, model.words, problems))
    if as_json:
        click.echo(json.dumps(asdict(result)))
    else:
        whole = (
            "none: the model has no <unk>"
            if result.perplexity is None
            else f"{result.perplexity:.2f}"
        )
        click.echo(
            f"Sentences      {result.sentences:,}\n"
            f"Words          {result.words:,}\n"
            f"Unknown words  {result.unknown_words:,} ({result.unknown_words / result.words:.2%})\n"
            f"Perplexity     {whole}\n"
            f"  without unknown words  {result.perplexity_without_unknown:.2f}"
        )
    finish(problems)
