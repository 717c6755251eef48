"""`senone features`"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from senone.cli.common import (
    OUTPUT,
    PATH,
    Reading,
    corpus_options,
    finish,
    jobs_option,
    overwrite_option,
)
from senone.cli.display import counted
from senone.runtime.progress import log

if TYPE_CHECKING:
    from senone.features import FrontEnd


@click.command("features")
@click.argument("source", metavar="INPUT", type=PATH)
@click.option(
    "-o",
    "--output",
    type=OUTPUT,
    required=True,
    help="A .npz file with an array for each utterance, a .npy file for a single one, a folder, "
    "Kaldi's .ark, or its .scp with the .ark beside it.",
)
@click.option("-m", "--model", type=PATH, help="Use this model's front end.")
@click.option("--recipe", metavar="NAME|FILE.toml", help="Use this recipe's front end.")
@click.option("--config", type=PATH, help="Use the front end of this HTK configuration.")
@click.option(
    "--format",
    type=click.Choice(["htk", "htk-compressed"], case_sensitive=False),
    help="Write HTK's parameter files to a folder.  [default: by the extension of the output]",
)
@corpus_options
@jobs_option
@overwrite_option
def command(
    source: Path,
    output: Path,
    model: Path | None,
    recipe: str | None,
    config: Path | None,
    format: str | None,
    reading: Reading,
    overwrite: bool,
) -> None:
    """Compute the features of recordings.

    By default: 13 MFCCs every 10 ms, less each speaker's mean, with deltas and delta-deltas.
    INPUT is a corpus, a folder of audio or one file. If it is Kaldi's .ark or .scp of features,
    they are copied to the format of the output.
    """
    if config and (model or recipe):
        raise click.UsageError("--config takes the place of --model and --recipe")

    from senone.features.ark import holds_kaldi_features
    from senone.features.files import copy_features, extract_features
    from senone.reading import read_corpus

    if holds_kaldi_features(source):
        if model or recipe or config or format:
            raise click.UsageError("INPUT holds features, and a front end needs the audio")
        count = copy_features(source, output, overwrite=overwrite)
        log.info("Copied the features of %s to %s", counted(count, "utterance"), output)
        return
    if config:
        from senone.interop.htk.config import front_end_of, read_config

        front_end = front_end_of(read_config(config))
    else:
        front_end = chosen_front_end(model, recipe)
    corpus = read_corpus(source, need_text=False, **reading)
    frames, problems = extract_features(
        corpus, front_end, output, format=format, overwrite=overwrite
    )
    log.info("Wrote %d frames of %d dimensions to %s", *frames.values.shape, output)
    finish(problems)


def chosen_front_end(model: Path | None, recipe: str | None) -> "FrontEnd":
    """That of `--model` or of `--recipe`, or else the default one."""
    if model and recipe:
        raise click.UsageError("give --model or --recipe, not both")
    if model:
        from senone.interop import load

        return load(model).front_end
    if recipe:
        from senone.training import load_recipe

        return load_recipe(recipe).front_end
    from senone.features import FrontEnd

    return FrontEnd()
