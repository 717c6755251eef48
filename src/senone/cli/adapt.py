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
@click.argument("corpus", type=PATH)
@click.option("-m", "--model", type=PATH, help="[default: the built-in English model]")
@click.option("-o", "--output", metavar="MODEL2", type=OUTPUT, required=True, help="The new model.")
@click.option("--lexicon", type=PATH, help="Pronunciations to add to the model's.")
@corpus_options
@jobs_option
@overwrite_option
def command(
    corpus: Path,
    model: Path | None,
    output: Path,
    lexicon: Path | None,
    reading: Reading,
    overwrite: bool,
) -> None:
    """Adapt a model to a new voice or domain.

    CORPUS is transcribed speech of that kind, from a minute up.
    """
    check_output(output, overwrite=overwrite)

    from senone.corpus import read_corpus
    from senone.interop import load
    from senone.model import Model
    from senone.training import adapt

    speech = read_corpus(corpus, **reading)
    if model:
        adapted = adapt(load(model, lexicon=lexicon), speech)
    else:
        adapted = adapt(Model.english(), speech, lexicon=lexicon)
    adapted.save(output)
    log.info("Wrote %s", output)
    finish(adapted.history.left_out)
