"""The page of a sweep's results."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from senone.experiments.experiment import Comparison, Experiment
from senone.experiments.plots import plots_of
from senone.experiments.results import Result, Results
from senone.experiments.system import plain
from senone.experiments.tables import DETAILS, Table, summary_of, table_of
from senone.reports import Html, details, facts, figure, row, section, table, tag, write_page
from senone.reports.markup import left_out


def write_results_page(folder: Path, results: Results, format: str) -> None:
    """Write index.html, with a section for each comparison, and its plots as files in `format`."""
    experiment = results.experiment
    score = next(result.score for result in results if result.score)
    sizes = {"Points": len(results), "Test utterances": score.utterances}
    sizes |= {"Test speakers": len(score.speakers), "Test " + _unit(score.phones): score.words}
    write_page(
        folder / "index.html",
        experiment.title,
        tag("p", _speech(experiment)),
        experiment.note and tag("p", experiment.note),
        facts(sizes),
        (
            section(
                comparison.title or name,
                _comparison(comparison, results.of(name), folder / "plots", format),
            )
            for name, comparison in experiment.comparisons.items()
        ),
        left_out(results.problems),
        section(
            "Method",
            tag(
                "p",
                f"Intervals are of a bootstrap over {experiment.resample}s. p is that of an exact "
                "paired randomisation test against the first system at the best of its weights, "
                "with no correction for the number of tests. Likelihoods are for a frame in a "
                "forced alignment, and compare only between models of the same features. Training "
                "times count shared stages in full.",
            ),
        ),
    )


def _unit(phones: bool) -> str:
    return "phones" if phones else "words"


def _speech(experiment: Experiment) -> str:
    corpus, split = experiment.corpus, experiment.split
    if not corpus:
        return f"Tested on {experiment.test}."
    if experiment.test:
        return f"Trained on {corpus}, and tested on {experiment.test}."
    if split.folds:
        return f"A round robin over {split.folds} folds of {corpus}, by {split.by}."
    return f"Tested on {split.share:.0%} of the {split.by}s of {corpus}, and trained on the rest."


def _comparison(
    comparison: Comparison, results: Sequence[Result], folder: Path, format: str
) -> Iterator[Html]:
    if comparison.note:
        yield tag("p", comparison.note)
    summary, notes = summary_of(comparison, results), []
    if len(summary.rows) < len(results):
        notes.append("Each row has the best of the weights tried, chosen on the test speech.")
    if any(result.score and not result.decoded for result in results):
        notes.append("Weights were swept on the lattices of one decode.")
    yield _table(summary, " ".join(notes))
    yield row(
        figure(plot, caption or None, folder / f"{results[0].point.comparison}-{n}.{format}")
        for n, (plot, caption) in enumerate(plots_of(comparison, results), 1)
    )
    yield details("All points and measures", _table(table_of(results, DETAILS)))
    settings = json.dumps(plain(results[0].point.system), ensure_ascii=False, indent=2)
    yield details("The settings of point 1, but for defaults", tag("pre", settings))


def _table(cells: Table, caption: str = "") -> Html:
    # A long name of a setting may break at its dots.
    header = [Html(tag("span", name).markup.replace(".", ".<wbr>")) for name in cells.header]
    return table(header, cells.rows, caption or None, marked=cells.best)
