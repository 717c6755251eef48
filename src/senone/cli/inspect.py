"""`senone inspect`"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from senone.cli.common import OUTPUT, PATH, overwrite_option, report_option
from senone.cli.score import table
from senone.runtime.files import check_output, write_text
from senone.runtime.progress import log


@click.command("inspect")
@click.argument("model", type=PATH)
@click.option("--units", is_flag=True, help="Add a row for each unit.")
@click.option("--tree", metavar="UNIT", help="Show the decision trees of a phone or other unit.")
@click.option(
    "--state", metavar="N", type=click.IntRange(min=1), help="Of one state alone; the first is 1."
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option("-o", "--output", type=OUTPUT, help="Write to a file. With .svg, trees are drawn.")
@report_option
@overwrite_option
def command(
    model: Path,
    units: bool,
    tree: str | None,
    state: int | None,
    as_json: bool,
    output: Path | None,
    report: Path | None,
    overwrite: bool,
) -> None:
    """Show a model's parts, its training or its decision trees."""
    draws = output is not None and output.suffix.lower() == ".svg"
    if tree is None and (state or draws):
        raise click.UsageError("--state and a picture need --tree UNIT; --units lists the units")
    if draws and as_json:
        raise click.UsageError("choose --json or a picture")
    if report and output == report:
        raise click.UsageError("--output and --report need a file stage")
    for path in filter(None, (output, report)):
        check_output(path, overwrite=overwrite)

    from senone.acoustic.drawing import as_svg, as_text, trees_of
    from senone.interop import load
    from senone.model.summary import summary

    loaded = load(model)
    if tree is None:
        data = summary(loaded)
        text = "\n".join(_report(data, units)) + "\n"
    else:
        trees = trees_of(loaded.acoustic, tree, state)
        data = {title: [node._asdict() for node in nodes] for title, nodes in trees.items()}
        text = as_svg(trees) if draws else as_text(trees)
    text = json.dumps(data, ensure_ascii=False) + "\n" if as_json else text
    if report:
        from senone.reports import model_report

        model_report(loaded, report, str(model))
        log.info("The report is in %s", report)
    if output:
        write_text(output, text)
    else:
        click.echo(text, nl=False)


def _report(data: dict[str, Any], units: bool) -> Iterator[str]:
    from senone.model.summary import description

    yield from table(list(description(data).items()), figures=False)
    if data["likelihoods"]:
        yield from ("", "Log likelihood a frame, before each pass")
        lines = [
            [
                stage["stage"] * (first == 0),
                *(f"{x:.2f}" for x in stage["passes"][first : first + 8]),
            ]
            for stage in data["likelihoods"]
            for first in range(0, len(stage["passes"]), 8)
        ]
        yield from table([line + [""] * (9 - len(line)) for line in lines])
    if units:
        header = ["Unit", "States", "Senones", "Gaussians"]
        yield from ("", *table([header, *([*map(str, unit.values())] for unit in data["units"])]))
