"""`senone export`"""

from pathlib import Path

import click

from senone.cli.common import OUTPUT, PATH, overwrite_option
from senone.runtime.progress import log


@click.command("export")
@click.argument("model", type=PATH)
@click.option(
    "--format", type=click.Choice(["htk"], case_sensitive=False), default="htk", help="The toolkit."
)
@click.option(
    "-o", "--output", metavar="DIR", type=OUTPUT, required=True, help="The folder to write."
)
@click.option("--lexicon", type=PATH, help="Pronunciations to add to the model's.")
@overwrite_option
def command(model: Path, format: str, output: Path, lexicon: Path | None, overwrite: bool) -> None:
    """Write a model as another toolkit's files.

    For HTK: macros, hmmdefs, tiedlist, trees, dict, config and lm.arpa.
    """
    from senone.interop import export_model, load

    export_model(load(model, lexicon=lexicon), output, format=format, overwrite=overwrite)
    log.info("Wrote %s", output)
