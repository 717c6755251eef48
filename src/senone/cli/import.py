"""`senone import`"""

from pathlib import Path

import click

from senone.cli.common import OUTPUT, PATH, jobs_option, overwrite_option
from senone.runtime.files import check_output
from senone.runtime.progress import log


@click.command("import")
@click.argument("path", type=PATH)
@click.option(
    "-o", "--output", metavar="MODEL", type=OUTPUT, required=True, help="The file to write."
)
@click.option("--lexicon", type=PATH, help="Pronunciation dictionary, in the model's phones.")
@click.option(
    "--lm",
    metavar="ARPA",
    type=PATH,
    help="The language model to keep.  [default: all words are equally likely]",
)
@click.option(
    "--with",
    "files",
    metavar="FILE",
    type=PATH,
    multiple=True,
    help="A configuration, list of HMMs, trees or macros of an HTK model; may be repeated.  "
    "[default: those that fit it, in its folder or the one above]",
)
@jobs_option
@overwrite_option
def command(
    path: Path,
    output: Path,
    lexicon: Path | None,
    lm: Path | None,
    files: tuple[Path, ...],
    overwrite: bool,
) -> None:
    """Convert a model of Kaldi, Montreal Forced Aligner or HTK.

    PATH is a Kaldi experiment folder such as exp/tri3; an MFA model's archive, folder or Hugging
    Face name, such as english_mfa; HTK's model definitions; or a Prosodylab-Aligner archive.
    """
    check_output(output, overwrite=overwrite)

    from senone.interop import import_model

    model = import_model(path, lexicon=lexicon, lm=lm, files=files)
    model.save(output)
    if not len(model.lexicon):
        log.warning("The model has no words: give --lexicon here, or whenever you use it.")
    log.info("Wrote %s", output)
