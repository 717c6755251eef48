"""The options of `senone lm train` that say which models to estimate."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from senone.cli.common import PATH

if TYPE_CHECKING:
    from senone.lm import LmSettings

_OPTIONS: dict[str, dict[str, Any]] = {
    "order": {
        "type": click.IntRange(min=1),
        "metavar": "N",
        "help": "Words in the longest n-grams.  [default: 3]",
    },
    "smoothing": {
        "type": click.Choice(["kneser-ney", "witten-bell", "katz"]),
        "help": "[default: kneser-ney]",
    },
    "min_count": {
        "type": click.IntRange(min=1),
        "metavar": "N",
        "multiple": True,
        "help": "Drop rarer bigrams and longer n-grams. Repeat it to set trigrams and so on apart.",
    },
    "prune": {"type": float, "metavar": "THRESHOLD", "help": "Prune by entropy, such as at 1e-7."},
    "topics": {"is_flag": True, "help": "Follow the topic. Empty lines part the documents."},
    "classes": {"type": int, "metavar": "COUNT", "help": "Mix in n-grams of so many word classes."},
    "state_space": {
        "type": int,
        "metavar": "DIMENSION",
        "help": "Mix in a state-space model, such as of dimension 64.",
    },
    "alone": {"is_flag": True, "help": "Leave the word n-grams out of the mixture."},
}


def settings_options(function: Callable[..., None]) -> Callable[..., None]:
    """Pass `settings`, an `LmSettings`, from the options or from a file."""

    @wraps(function)
    def with_settings(settings: Path | None, **arguments: Any) -> None:
        values = {name: arguments.pop(name) for name in _OPTIONS}
        given = {name: v for name, v in values.items() if v is not False and v not in (None, ())}
        if settings and given:
            name = next(iter(given)).replace("_", "-")
            raise click.UsageError(f"give --settings or --{name}, not both")
        from senone import lm

        function(settings=lm.read_lm_settings(settings) if settings else _of(**given), **arguments)

    command = click.option(
        "--settings", type=PATH, metavar="FILE.toml", help="All of the above, and finer settings."
    )(with_settings)
    for name, details in reversed(_OPTIONS.items()):
        command = click.option(f"--{name.replace('_', '-')}", **details)(command)
    return command


def _of(
    order: int = 3,
    topics: bool = False,
    classes: int | None = None,
    state_space: int | None = None,
    alone: bool = False,
    **ngrams: Any,
) -> "LmSettings":
    from senone import lm

    if alone and ngrams:
        raise click.UsageError("--alone leaves no word n-grams to smooth, cut off or prune")
    min_counts = ngrams.pop("min_count", ())
    return lm.LmSettings(
        None if alone else lm.NgramSettings(order, min_counts=min_counts, **ngrams),
        lm.Topics() if topics else None,
        None if classes is None else lm.Classes(classes, order),
        None if state_space is None else lm.StateSpace(state_space),
    )
