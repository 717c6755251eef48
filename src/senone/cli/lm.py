"""`senone lm`: estimate, combine and measure language models."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from senone.cli import lm_tools
from senone.cli.common import (
    PATH,
    Reading,
    finish,
    jobs_option,
    overwrite_option,
    transcript_options,
    transcripts_of,
)
from senone.cli.lm_settings import settings_options
from senone.cli.pieces import cut_text, describe_pieces, unit_options
from senone.runtime.errors import Problem
from senone.runtime.files import check_output

if TYPE_CHECKING:
    from senone.lm import LmSettings
    from senone.lm.pieces import Units


@click.group("lm", commands=[lm_tools.mix, lm_tools.prune, lm_tools.convert, lm_tools.topics])
def command() -> None:
    """Estimate, combine and measure language models.

    TEXT is a file with one sentence a line, or a corpus folder. LM is an ARPA or a binary file.
    Texts and ARPA files may be compressed: name them .gz, .xz or .bz2.
    """


@command.command()
@click.argument("text", type=PATH)
@lm_tools.output_option
@click.option("--lexicon", type=PATH, help="Cut scripts without spaces into its words.")
@unit_options
@settings_options
@lm_tools.held_out_option
@transcript_options
@jobs_option
@overwrite_option
def train(
    text: Path,
    output: Path,
    lexicon: Path | None,
    units: "Units | None",
    settings: "LmSettings",
    held_out: Path | None,
    reading: Reading,
    overwrite: bool,
) -> None:
    """Estimate a model from TEXT: by default, Kneser-Ney trigrams."""
    from senone import lm
    from senone.lexicon import read_lexicon
    from senone.lm.files import check_lm_name

    if held_out and not settings.is_mixture:
        raise click.UsageError("--held-out serves a mixture; add --classes or --state-space")
    check_output(output, overwrite=overwrite)
    check_lm_name(output, is_ngram=settings.is_ngram)
    problems: list[Problem] = []
    source, known = (
        transcripts_of(text, reading),
        read_lexicon(lexicon).spellings if lexicon else (),
    )
    sentences, vocabulary = cut_text(lm.read_sentences(source, known, problems), units)
    other = lm.read_sentences(held_out, known, problems) if held_out else None
    lm_tools.save(lm.train(sentences, settings, vocabulary, other), output)
    finish(problems)


@command.command()
@click.argument("path", metavar="LM", type=PATH)
@click.argument("text", type=PATH)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option(
    "--focus/--no-focus",
    default=True,
    help="Whether a topic model follows each document. Empty lines part the documents.",
)
@transcript_options
@jobs_option
def perplexity(path: Path, text: Path, as_json: bool, focus: bool, reading: Reading) -> None:
    """Measure how well LM predicts TEXT."""
    from senone import lm

    problems: list[Problem] = []
    model = lm.load_lm(path)
    sentences = lm.read_sentences(transcripts_of(text, reading), model.words, problems)
    result = lm.perplexity(model, sentences, focus=focus)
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
            f"{describe_pieces(result)}"
        )
    finish(problems)
