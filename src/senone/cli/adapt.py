"""`senone adapt`"""

from pathlib import Path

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
from senone.runtime.files import check_output
from senone.runtime.progress import log


@click.command("adapt")
@click.argument("corpora", metavar="CORPUS...", type=PATH, nargs=-1, required=True)
@click.option("-m", "--model", type=PATH, help="The model to adapt.  [default: the English one]")
@click.option("-o", "--output", metavar="MODEL2", type=OUTPUT, required=True, help="The new model.")
@click.option("--lexicon", type=PATH, help="Pronunciations to add to the model's.")
@click.option("--keep-lm", is_flag=True, help="Leave the language model as it is.")
@corpus_options
@jobs_option
@overwrite_option
def command(
    corpora: tuple[Path, ...],
    model: Path | None,
    output: Path,
    lexicon: Path | None,
    keep_lm: bool,
    reading: Reading,
    overwrite: bool,
) -> None:
    """Adapt a model to a new voice or domain.

    Each CORPUS is transcribed speech of that kind, from a minute up. The model learns its sound,
    and its words and text too.
    """
    check_output(output, overwrite=overwrite)

    from senone.interop import load
    from senone.model import Model
    from senone.reading import read_corpus
    from senone.training import adapt

    speech = read_corpus(list(corpora) if len(corpora) > 1 else corpora[0], **reading)
    if model:
        adapted = adapt(load(model, lexicon=lexicon), speech, keep_lm=keep_lm)
    else:
        adapted = adapt(Model.english(), speech, lexicon=lexicon, keep_lm=keep_lm)
    adapted.save(output)
    log.info("Wrote %s", output)
    finish(adapted.history.left_out)
