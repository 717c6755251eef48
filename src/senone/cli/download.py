"""`senone download`"""

from pathlib import Path

import click

from senone.cli.common import OUTPUT
from senone.runtime.progress import log


@click.command("download")
@click.argument("name")
@click.option("-o", "--output", metavar="DIR", type=OUTPUT, help="A new folder.  [default: NAME]")
@click.option("--mirror", metavar="URL|DIR", help="Take the same archives from here.")
def command(name: str, output: Path | None, mirror: str | None) -> None:
    """Fetch an open corpus, check its hash and unpack it.

    \b
    NAME is one of
      an4               64 MB   50 minutes of letters and numbers; splits train and test
      mini-librispeech  460 MB  7 hours of audiobooks; splits train and dev
      ljspeech          2.7 GB  24 hours of one reader
    """
    from senone.corpus.downloads import download

    folder = output or Path(name)
    download(name.lower(), folder, mirror=mirror)
    log.info("The corpus is in %s", folder)
