"""`senone features`"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from senone.cli.common import PATH, Channel, corpus_options, finish, jobs_option, overwrite_option
from senone.cli.display import counted
from senone.runtime.errors import SenoneError
from senone.runtime.progress import log

if TYPE_CHECKING:
    from senone.features import FrontEnd


@click.command("features")
@click.argument("source", metavar="INPUT", type=PATH)
@click.option(
    "-o",
    "--output",
    type=PATH,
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
    channel: Channel,
    run_commands: bool,
    overwrite: bool,
) -> None:
    """Compute the features of recordings.

    By default: 13 MFCCs every 10 ms, less each speaker's mean, with deltas and delta-deltas.
    INPUT is a corpus, a folder of audio or one file. If it is Kaldi's .ark or .scp of features,
    they are copied to the format of the output.
    """
    if config and (model or recipe):
        raise click.UsageError("--config takes the place of --model and --recipe")

    from senone.corpus import read_corpus
    from senone.features.ark import holds_kaldi_features, read_kaldi_features
    from senone.features.files import (
        HTK_EXTENSIONS,
        check_features_output,
        htk_files,
        write_features,
    )

    if holds_kaldi_features(source):
        if model or recipe or config or format:
            raise click.UsageError("INPUT holds features, and a front end needs the audio")
        if not (stored := read_kaldi_features(source)):
            raise SenoneError(f"{source} is empty")
        check_features_output(output, list(stored), overwrite=overwrite)
        write_features(output, list(stored), list(stored.values()))
        log.info("Copied the features of %s to %s", counted(len(stored), "utterance"), output)
        return
    if config:
        from senone.interop.htk.config import front_end_of, read_config

        front_end = front_end_of(read_config(config))
    else:
        front_end = chosen_front_end(model, recipe)
    corpus = read_corpus(source, need_text=False, channel=channel, run_commands=run_commands)
    ids = [each.id for each in corpus.utterances]
    is_htk = format or (output.suffix.lower() in HTK_EXTENSIONS.values() and not output.is_dir())
    if is_htk:
        from senone.features.htk import as_stored, kind_of, write_htk_features

        front_end = as_stored(front_end)
        files = htk_files(output, ids, kind_of(front_end).base, overwrite=overwrite)
    else:
        check_features_output(output, ids, overwrite=overwrite)
    analysed = front_end.analyse(corpus.utterances)
    problems = corpus.problems + analysed.problems
    if not analysed.utterances:
        raise SenoneError("\n  ".join([f"no audio in {source} can be used", *map(str, problems)]))
    frames = front_end.apply(analysed.frames)
    if is_htk:
        compress = format == "htk-compressed"
        for n, each in enumerate(analysed.utterances):
            write_htk_features(files[each.id], frames[n], front_end, compress=compress)
    else:
        write_features(output, [each.id for each in analysed.utterances], frames)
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
