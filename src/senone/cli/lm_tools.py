"""The commands of `senone lm` that work on finished models."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from senone.cli.common import OUTPUT, PATH, finish, jobs_option, overwrite_option
from senone.runtime.errors import Problem, SenoneError
from senone.runtime.files import check_output
from senone.runtime.progress import log

if TYPE_CHECKING:
    from senone.lm import LanguageModel

output_option = click.option(
    "-o",
    "--output",
    type=OUTPUT,
    required=True,
    help="The ARPA file to write, or with the extension .bin a binary one.",
)
held_out_option = click.option(
    "--held-out", type=PATH, metavar="TEXT", help="Fit the weights of the mixture on this text."
)


def save(model: "LanguageModel", output: Path) -> None:
    """Write the model, and say what it is."""
    from senone import lm

    lm.save_lm(model, output)
    log.info("Wrote %s: %s", output, model)


@click.command()
@click.argument("models", metavar="LM...", type=PATH, nargs=-1, required=True)
@output_option
@held_out_option
@click.option("--weight", "weights", type=float, multiple=True, help="Give one for each LM.")
@jobs_option
@overwrite_option
def mix(
    models: tuple[Path, ...],
    output: Path,
    held_out: Path | None,
    weights: tuple[float, ...],
    overwrite: bool,
) -> None:
    """Interpolate models. N-gram models are merged into one."""
    if bool(held_out) == bool(weights):
        raise click.UsageError("give either --held-out, or one --weight for each LM")
    from senone import lm
    from senone.lm.files import check_lm_name

    check_output(output, overwrite=overwrite)
    mixture = lm.Mixture.of([lm.load_lm(path) for path in models], weights or None)
    is_ngram = all(isinstance(model, lm.NgramModel) for model in mixture.models)
    check_lm_name(output, is_ngram=is_ngram)
    problems: list[Problem] = []
    if held_out:
        mixture = mixture.fitted(lm.read_sentences(held_out, mixture.words, problems))
    save(lm.merge(mixture) if is_ngram else mixture, output)
    for weight, path in zip(mixture.weights, models, strict=True):
        click.echo(f"{weight:.4f}  {path}")
    finish(problems)


@click.command()
@click.argument("model", metavar="LM", type=PATH)
@output_option
@click.option(
    "--threshold", type=float, help="The least relative gain in perplexity, such as 1e-7."
)
@click.option("--size", type=int, help="The most n-grams to keep.")
@jobs_option
@overwrite_option
def prune(
    model: Path, output: Path, threshold: float | None, size: int | None, overwrite: bool
) -> None:
    """Remove the n-grams that matter least."""
    if threshold is None and size is None:
        raise click.UsageError("give --threshold or --size")
    from senone import lm

    check_output(output, overwrite=overwrite)
    save(lm.prune(lm.load_ngrams(model), threshold or 0.0, size=size), output)


@click.command()
@click.argument("model", metavar="LM", type=PATH)
@output_option
@jobs_option
@overwrite_option
def convert(model: Path, output: Path, overwrite: bool) -> None:
    """Turn ARPA into a binary file that opens at once, or back."""
    from senone import lm

    check_output(output, overwrite=overwrite)
    save(lm.load_lm(model), output)


@click.command()
@click.argument("model", metavar="LM", type=PATH)
def topics(model: Path) -> None:
    """List the regions of a topic model's map.

    Each line has a row, a column and the most telling words.
    """
    from senone import lm
    from senone.lm.topics import TopicModel

    whole = lm.load_lm(model)
    parts = whole.models if isinstance(whole, lm.Mixture) else [whole]
    maps = [part for part in parts if isinstance(part, TopicModel)]
    if not maps:
        raise SenoneError(f"{model} has no topics; `senone lm train --topics` makes them")
    for part in maps:
        for region in part.regions:
            click.echo(f"{region.row}\t{region.column}\t{' '.join(part.telling_words(region))}")
