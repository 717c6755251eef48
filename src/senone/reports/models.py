"""The page of a model: what it is made of, its learning curves and its decision trees."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from senone.reports.markup import Html, details, facts, row, section, table, tag, write_page
from senone.reports.plots import Curve, Curves, figure
from senone.runtime.errors import SenoneError
from senone.runtime.files import PathLike

if TYPE_CHECKING:
    from senone.acoustic import AcousticModel
    from senone.model import Model

_MOST_NODES, _MOST_QUESTIONS = 30_000, 20
_LEAP = 10.0  # in log likelihood a frame


def model_report(model: "Model", path: PathLike, subtitle: str = "") -> None:
    """Write an HTML page of a model's parts, learning curves and decision trees.

    Examples
    --------
    >>> model_report(model, "model.html")
    """
    from senone.model.summary import description, summary

    data = summary(model)
    headline = {
        "Units": len(data["units"]),
        "Senones": data["senones"],
        "Gaussians": data["gaussians"],
        "Parameters": data["parameters"]["total"],
    }
    lines = ((tag("dt", name), tag("dd", text)) for name, text in description(data).items())
    names = [unit["name"] for unit in data["units"]]
    units = table(
        ["Unit", "States", "Senones", "Gaussians"], ([*u.values()] for u in data["units"])
    )
    write_page(
        path,
        "Model",
        tag("p", subtitle),
        facts(headline),
        tag("dl", lines, class_="description"),
        details(
            "The recipe in full",
            tag("pre", json.dumps(data["recipe"], indent=2, ensure_ascii=False)),
        ),
        section("Learning curves", _learning(data["likelihoods"])) if data["likelihoods"] else None,
        section("Decision trees", _trees(model.acoustic, names)),
        section("Units", units),
    )


def _learning(stages: list[dict[str, Any]]) -> Iterator[Html]:
    """New features move the likelihood more than training does, so they start a new plot."""
    plots: list[list[Curve]] = []
    rows: list[list[Any]] = []
    for stage in stages:
        name, passes, done = stage["stage"], stage["passes"], sum(earlier[1] for earlier in rows)
        if not rows or abs(passes[0] - rows[-1][-1]) > _LEAP:
            plots.append([])
        plots[-1].append(Curve(name, range(done + 1, done + len(passes) + 1), passes))
        rows.append([name, len(passes), passes[0], passes[-1]])
    about = "On the training data, before each pass. Values for different features do not compare."
    yield tag("p", about, class_="note")
    yield row(
        (figure(Curves(curves, "Pass", "Log likelihood a frame")) for curves in plots),
        table(["Stage", "Passes", "First", "Last"], rows),
    )


def _trees(model: "AcousticModel", names: list[str]) -> Iterator[Html]:
    """Units with the same roots, as all are under a global tree, share one drawing."""
    from senone.acoustic.drawing import as_svg, trees_of

    sharing: dict[bytes, list[str]] = {}
    for name, roots, count in zip(
        names, model.tree.roots, model.inventory.state_counts, strict=True
    ):
        sharing.setdefault(roots[:count].tobytes(), []).append(name)
    panels, asked, nodes_left = {}, Counter[str](), _MOST_NODES
    for first, *others in sharing.values():
        try:
            trees = trees_of(model, first)
        except SenoneError as error:
            panels[first] = tag("p", str(error))
            continue
        nodes = [node for tree in trees.values() for node in tree]
        asked.update(node.label for node in nodes if node.senone is None)
        title = first + f" and {len(others)} more" * bool(others)
        if len(nodes) > max(nodes_left, len(trees)):
            panels[title] = tag("p", f"Too large for this page. See senone inspect --tree {first}")
        elif len(nodes) > len(trees):
            panels[title], nodes_left = Html(as_svg(trees)), nodes_left - len(nodes)
    if not panels:
        yield tag("p", "No state depends on its context, so there are no trees.")
        return
    yield tag(
        "label", "Unit ", tag("select", (tag("option", n) for n in panels), data_shows="trees")
    )
    shown = (tag("div", panel, hidden=n > 0) for n, panel in enumerate(panels.values()))
    yield tag("div", shown, id="trees", class_="scrolls")
    yield table(["Question", "Times"], asked.most_common(_MOST_QUESTIONS), "Asked most often")
