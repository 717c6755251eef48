"""The results of a comparison as a table of text, for a page or a terminal."""

from collections.abc import Sequence
from typing import NamedTuple

from senone.experiments.experiment import SYSTEM, WEIGHTS, Comparison, text_of
from senone.experiments.measures import decimals_of, heading
from senone.experiments.plots import are_of_phones, varies
from senone.experiments.results import Result, at_best_weights

_SIZES = ("dimensions", "senones", "gaussians", "parameters", "perplexity", "unknown_words")
_FEW = 12
DETAILS = (
    *("correct", "accuracy", "sentence_accuracy", "ler", "substitutions", "deletions"),
    *("insertions", "train_likelihood", "test_likelihood", *_SIZES, *WEIGHTS),
    *("train_seconds", "decode_seconds"),
)


class Table(NamedTuple):
    """Cells of text."""

    header: list[str]
    rows: list[list[str]]
    best: list[int]
    """The rows of the least error rate."""


def table_of(results: Sequence[Result], measures: Sequence[str]) -> Table:
    """Each point's number, its place, its error rate with the statistics, and `measures`."""
    axes, phones = list(results[0].point.labels), are_of_phones(results)
    measures = [name for name in measures if name not in axes]
    measures = [n for n in measures if any(result.figures.get(n) is not None for result in results)]
    header = ["", *("System" if axis == SYSTEM else axis for axis in axes)]
    header += [heading("wer", phones), "95% interval", "p", *(heading(n, phones) for n in measures)]
    rows = [
        [
            str(result.point.number),
            *map(text_of, result.point.labels.values()),
            *_statistics(result),
            *(_figure(result.figures.get(name), decimals_of(name)) for name in measures),
        ]
        for result in results
    ]
    least = min((result.score.wer for result in results if result.score), default=None)
    best = [n for n, result in enumerate(results) if result.score and result.score.wer == least]
    return Table(header, rows, best if len(best) < len(rows) else [])


def summary_of(comparison: Comparison, results: Sequence[Result]) -> Table:
    """With the plotted measures and the sizes that vary; of many points, at the best weights."""
    plotted = [name for plot in comparison.plots or () for name in (*plot.measures, plot.x)]
    chosen = [n for n in DETAILS if n in plotted or (n in _SIZES and varies(n, results))]
    return table_of(results if len(results) <= _FEW else at_best_weights(results), chosen)


def _statistics(result: Result) -> list[str]:
    if result.failure:
        return ["failed", "–", "–"]
    wer, low, high, p = map(result.figures.get, ("wer", "wer_low", "wer_high", "p"))
    interval = "–" if low is None else f"{low:.1f} to {high:.1f}"
    return [_figure(wer, 1), interval, _figure(p, 3) if p is None or p >= 0.001 else "<0.001"]


def _figure(value: float | None, decimals: int) -> str:
    if value is None:
        return "–"
    return f"{value:,}" if isinstance(value, int) else f"{value:z,.{decimals}f}"
