"""`senone lattice`: words from saved lattices, under another language model or other weights."""

from itertools import chain
from pathlib import Path
from typing import Any

import click

from senone.cli.common import OUTPUT, PATH, finish, overwrite_option, words_file
from senone.cli.display import counted
from senone.runtime.files import check_output
from senone.runtime.progress import log

_NOT_NEGATIVE = click.FloatRange(min=0)


@click.command("lattice")
@click.argument("source", metavar="INPUT", type=PATH)
@click.option(
    "-o",
    "--output",
    metavar="HYP",
    type=OUTPUT,
    required=True,
    callback=words_file,
    help="The words. Its extension chooses the format; .ctm and .json have confidences.",
)
@click.option("--lm", metavar="ARPA", type=PATH, help="Rescore with this language model.")
@click.option(
    "--lm-weight",
    metavar="W",
    type=_NOT_NEGATIVE,
    help="How much the LM counts.  [default: that of each lattice]",
)
@click.option(
    "--word-penalty",
    metavar="P",
    type=float,
    help="Negative for fewer words.  [default: that of each lattice]",
)
@click.option(
    "--beam",
    metavar="B",
    type=_NOT_NEGATIVE,
    help="First drop what scores this far below the best.",
)
@click.option(
    "--nbest",
    metavar="N",
    type=click.IntRange(1, 100_000),
    help="Write the N best word sequences, as ID-1, ID-2 and so on.",
)
@click.option("--best-path", is_flag=True, help="The best path, not the words of minimum risk.")
@click.option("--lattices", metavar="DIR", type=OUTPUT, help="Write the resulting lattices here.")
@click.option("--oracle", metavar="REF", type=PATH, help="Print the least WER that paths allow.")
@overwrite_option
def command(source: Path, output: Path, overwrite: bool, **options: Any) -> None:
    """Prune, rescore and decode lattices.

    INPUT is a file in HTK's SLF, or a folder of .slf or .lat files, which may be compressed.
    """
    if options["nbest"] and options["best_path"]:
        raise click.UsageError("give --nbest or --best-path, not both")
    check_output(output, overwrite=overwrite)

    from senone.labels import check_format, format_of, write_alignments
    from senone.search.lattice import decode_lattices, lattice_files

    count = max(len(lattice_files(source)), options["nbest"] or 1)
    check_format(format_of(output), map(str, range(count)))
    decoded = decode_lattices(source, overwrite=overwrite, **options)
    write_alignments(output, chain(*decoded.hypotheses.values()))
    log.info("Wrote the words of %s to %s", counted(len(decoded.hypotheses), "lattice"), output)
    if words := decoded.reference_words:
        errors = decoded.oracle_errors
        click.echo(f"Oracle WER {100 * errors / words:.2f}%  ({errors} of {words} words)")
    finish(decoded.problems)
