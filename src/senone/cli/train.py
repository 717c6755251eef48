"""`senone train`"""

from pathlib import Path

import click

from senone.cli.common import (
    OUTPUT,
    PATH,
    Reading,
    corpus_options,
    encoder_option,
    finish,
    jobs_option,
    lexicon_options,
    overwrite_option,
    scheduler_option,
    work_option,
)
from senone.jobs.claims import claimed
from senone.runtime.files import check_output
from senone.runtime.progress import log

_LITTLE_SPEECH = 300.0  # seconds


@click.command("train")
@click.argument("corpora", metavar="CORPUS...", type=PATH, nargs=-1, required=True)
@click.option(
    "-o", "--output", metavar="MODEL", type=OUTPUT, required=True, help="The file to write."
)
@lexicon_options
@click.option(
    "--lm",
    metavar="ARPA",
    type=PATH,
    help="The language model to keep.  [default: an n-gram of the transcripts]",
)
@click.option("--text", metavar="FILE", type=PATH, help="More text for the model's own LM.")
@click.option(
    "--recipe",
    metavar="NAME|FILE.toml",
    default="standard",
    show_default=True,
    help="`fast`, `standard`, `best`, `pretrained`, `align`, `whole-words`, `timit`, `timit-flat` "
    "or your own.",
)
@encoder_option
@click.option("--dev", metavar="CORPUS", type=PATH, help="Tune the decoding weights on this.")
@click.option(
    "--seed", metavar="N", type=click.IntRange(min=0), default=0, help="Seeds the random choices."
)
@work_option
@corpus_options
@jobs_option
@scheduler_option
@overwrite_option
def command(
    corpora: tuple[Path, ...],
    output: Path,
    lexicon: Path | None,
    rules: str | None,
    lm: Path | None,
    text: Path | None,
    recipe: str,
    encoder: str | None,
    dev: Path | None,
    seed: int,
    work: Path | None,
    reading: Reading,
    overwrite: bool,
) -> None:
    """Train a model on recordings and their transcripts.

    CORPUS is a folder in which X.lab or X.txt is the transcript of X.wav, with a subfolder for
    each speaker; or a Kaldi data directory, a manifest or another list of recordings. With no
    lexicon, words are spelled by their letters. If training is cut short, the same command goes on
    from where it was.
    """
    check_output(output, overwrite=overwrite)

    from senone.jobs.work import Disposable
    from senone.reading import read_corpus
    from senone.training import load_recipe, train

    # A large corpus takes a while to read.
    plan = load_recipe(recipe).with_encoder(encoder)
    plan.check_dependencies()
    with claimed(output, overwrite=overwrite, keep=work) as default_work:
        speech = read_corpus(list(corpora) if len(corpora) > 1 else corpora[0], **reading)
        tuning = read_corpus(dev, **reading) if dev else None
        model = train(
            speech,
            lexicon=lexicon,
            rules=rules,
            lm=lm,
            text=text,
            recipe=plan,
            dev=tuning,
            seed=seed,
            work=work or Disposable(default_work),
        )
        model.save(output)
    if (seconds := model.history.hours * 3600) < _LITTLE_SPEECH:
        log.warning(
            f"{seconds:.0f} s of speech teach a recogniser only a few words; "
            "for a language, give an hour or more"
        )
    log.info("Wrote %s", output)
    finish(model.history.left_out)
