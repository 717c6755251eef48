"""`senone pronounce`"""

from pathlib import Path

import click

from senone.cli.common import PATH, finish
from senone.runtime.errors import Problem, SenoneError


@click.command("pronounce")
@click.argument("words", metavar="WORD...", nargs=-1, required=True)
@click.option("-m", "--model", type=PATH, help="The model to ask.  [default: the English one]")
def command(words: tuple[str, ...], model: Path | None) -> None:
    """Print how a model says words, as lines of a lexicon.

    A word that its lexicon lacks is guessed from the spelling.
    """
    from senone.interop import load
    from senone.model import Model

    text = " ".join(words)
    lexicon = (load(model) if model else Model.english(text)).lexicon
    entries = lexicon.words_of(text)
    if not any(word.pronunciations for word in entries):
        raise SenoneError(f"the model cannot pronounce {', '.join(words)}")
    problems = []
    for word in entries:
        for way in sorted(word.pronunciations, key=lambda way: -way.probability):
            click.echo(f"{word.label}\t{' '.join(way.phones)}")
        if not word.pronunciations:
            problems.append(Problem(word.label, "it cannot be pronounced"))
        elif unseen := lexicon.unseen_letters(word):
            problems.append(
                Problem(word.label, f"read with stand-ins for unseen letters: {unseen}")
            )
    finish(problems)
