"""From the results of a comparison to curves and heat maps."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from typing import Literal

import numpy as np

from senone.experiments.experiment import SYSTEM, Comparison, Label, Plot, caption, text_of
from senone.experiments.measures import decimals_of, heading
from senone.experiments.results import Result, grouped
from senone.reports import Curve, Curves, HeatMap
from senone.runtime.arrays import Floats

_USUAL = {
    ("wer",): "",
    ("correct", "accuracy"): "%",
    ("insertions", "deletions"): "Errors",
    ("train_likelihood", "test_likelihood"): "Log likelihood a frame",
    ("senones",): "",
    ("parameters",): "",
    ("train_seconds", "decode_seconds"): "CPU seconds",
}
_BEST: dict[str, Literal["least", "most"]] = {
    **dict.fromkeys(["wer", "ser", "ler", "perplexity"], "least"),
    **dict.fromkeys(["correct", "accuracy", "sentence_accuracy", "test_likelihood"], "most"),
}
_MOST_MAPS = 12  # for one measure; more would take long to draw, and say less than curves
_MOST_BANDS = 3


def plots_of(
    comparison: Comparison, results: Sequence[Result]
) -> Iterator[tuple[Curves | HeatMap, str]]:
    """Those that it asks for, or else of each usual measure that varies; with their captions."""
    results = [result for result in results if not result.failure]
    axes = {name: list(labels) for name, labels in comparison.axes.items() if len(labels) > 1}
    if not axes or not results:
        return
    usual = (Plot(names) for names in _USUAL if any(varies(name, results) for name in names))
    for plot in usual if comparison.plots is None else comparison.plots:
        *others, last = axes
        is_plane = others and all(_are_numbers(axes[name]) for name in (others[-1], last))
        maps = grouped(results, others[:-1])
        if plot.x or not is_plane or len(maps) > _MOST_MAPS:
            yield _curves(plot, list(axes), results), ""
            continue
        for name, group in product(plot.measures, maps):
            # A map of accuracy is that of the error rate in other colours.
            if varies(name, group) and (comparison.plots or name != "accuracy"):
                place = caption({axis: group[0].point.labels[axis] for axis in others[:-1]})
                yield (
                    _heat_map(name, group, {axis: axes[axis] for axis in (others[-1], last)}),
                    place,
                )


def varies(measure: str, results: Iterable[Result]) -> bool:
    """Whether it has two values among `results`."""
    return len({result.figures.get(measure) for result in results} - {None}) > 1


def are_of_phones(results: Iterable[Result]) -> bool:
    """Whether all of them count phones."""
    return all(result.point.system.recipe.phones for result in results)


def _curves(plot: Plot, axes: list[str], results: Sequence[Result]) -> Curves:
    """Against a measure, a curve runs along the last axis."""
    x, phones = plot.x or axes[-1], are_of_phones(results)
    is_axis = x in results[0].point.labels
    others = [axis for axis in axes if axis != x] if is_axis else axes[:-1]
    if not is_axis and axes == [SYSTEM]:
        others = axes
    xs = {id(r): r.point.labels[x] if is_axis else r.figures.get(x) for r in results}
    known = [result for result in results if xs[id(result)] is not None]
    numeric, groups, curves = _are_numbers(xs[id(r)] for r in known), grouped(known, others), []
    for group, (n, name) in product(groups, enumerate(plot.measures)):
        group = sorted(group, key=lambda result: xs[id(result)] or 0) if numeric else group
        parts = [caption({axis: group[0].point.labels[axis] for axis in others})]
        parts += [heading(name, phones).split(",")[0]] * (len(plot.measures) > 1)
        places = [
            xs[id(result)] if numeric else text_of(result.point.labels[x]) for result in group
        ]
        bounds = _bounds(name, group) if len(groups) <= _MOST_BANDS or not numeric else (None, None)
        label = ": ".join(filter(None, parts))
        curves.append(Curve(label, places, _values(name, group), *bounds, dashed=n % 2 == 1))
    y_label = _USUAL.get(plot.measures) or "; ".join(heading(y, phones) for y in plot.measures)
    x_label = "" if x == SYSTEM else heading(x, phones)
    return Curves(curves, x_label, y_label, log_x=numeric and _is_geometric([*xs.values()]))


def _heat_map(name: str, results: Sequence[Result], axes: dict[str, list[Label]]) -> HeatMap:
    (y, rows), (x, columns) = axes.items()
    cells = {(r.point.labels[y], r.point.labels[x]): r.figures.get(name) for r in results}
    values = np.array([[cells.get((row, column)) for column in columns] for row in rows], float)
    x, y, label = (heading(measure, are_of_phones(results)) for measure in (x, y, name))
    decimals = 0 if all(isinstance(cell, int) for cell in cells.values()) else decimals_of(name)
    return HeatMap(values, columns, rows, x, y, label, _BEST.get(name), decimals)


def _values(name: str, results: Sequence[Result]) -> Floats:
    return np.array([result.figures.get(name) for result in results], float)


def _bounds(name: str, results: Sequence[Result]) -> tuple[Floats | None, Floats | None]:
    low, high = _values("wer_low", results), _values("wer_high", results)
    return {"wer": (low, high), "accuracy": (100 - high, 100 - low)}.get(name, (None, None))


def _are_numbers(values: Iterable[object]) -> bool:
    return not any(isinstance(value, str | bool) for value in values)


def _is_geometric(values: Sequence[Label | None]) -> bool:
    """Whether they span a wide range, and crowd at its low end."""
    xs = np.unique([value for value in values if value is not None])
    return len(xs) > 2 and xs[0] > 0 and xs[-1] >= 8 * xs[0] and np.median(xs) < 0.4 * xs[-1]
