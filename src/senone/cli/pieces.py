"""The options of `senone lm` that cut words into pieces."""

from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from senone.lm import Perplexity
    from senone.lm.pieces import Units


def unit_options(function: Callable[..., None]) -> Callable[..., None]:
    """Passes `units`, which is None for words."""

    @click.option(
        "--units",
        metavar="word|letter|syllable|morph|FILE",
        default="word",
        show_default=True,
        help="Pieces can spell words that the text lacks. FILE has a line of pieces for each word.",
    )
    @click.option(
        "--syllables",
        type=click.Choice(["finnish", "turkish", "indic"]),
        help="Whose rules to follow.  [default: told from the letters]",
    )
    @click.option("--morph-weight", type=float, help="Higher for longer morphs.  [default: 1]")
    @wraps(function)
    def command(units: str, syllables: str | None, morph_weight: float | None, **rest: Any) -> None:
        if syllables and units != "syllable":
            raise click.UsageError("--syllables goes with --units syllable")
        if morph_weight is not None and units != "morph":
            raise click.UsageError("--morph-weight goes with --units morph")
        if units == "word":
            return function(units=None, **rest)
        from senone.lm.pieces import Morphs, Syllables, units_named

        if morph_weight is not None:
            return function(units=Morphs(morph_weight), **rest)
        return function(units=Syllables(syllables) if syllables else units_named(units), **rest)

    return command


def cut_text(
    sentences: Iterable[Sequence[str]], units: "Units | None"
) -> tuple[Iterable[Sequence[str]], Sequence[str]]:
    """The sentences and the further vocabulary to estimate from."""
    if units is None:
        return sentences, ()
    from senone.lm.pieces import in_pieces

    return in_pieces(sentences, units)


def describe_pieces(result: "Perplexity") -> str:
    """More lines about a model of pieces."""
    from senone.lm.pieces.scoring import SubwordPerplexity

    if not isinstance(result, SubwordPerplexity):
        return ""
    per_piece = "" if result.perplexity_a_piece is None else f"{result.perplexity_a_piece:.2f}"
    return (
        f"\nPieces         {result.pieces:,.0f} ({result.pieces / result.words:.2f} a word)"
        + f"\n  perplexity a piece     {per_piece}" * bool(per_piece)
    )
