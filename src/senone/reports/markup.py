"""HTML from nested calls. Whatever is not already `Html` is escaped, so text stays text."""

import json
import re
from base64 import b64encode
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256
from html import escape
from importlib.resources import files
from numbers import Integral, Real

from senone.runtime.errors import Problem
from senone.runtime.files import PathLike, write_text

_VOID = {"br", "input", "meta"}
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")
_FIGURE = re.compile(r"(<[^>]*>)*[-+−<]?\d|–$")


@dataclass(frozen=True, slots=True)
class Html:
    """Markup that is safe as it stands."""

    markup: str


def printable(text: object) -> str:
    """With U+FFFD for what neither XML nor UTF-8 can hold."""
    return _UNPRINTABLE.sub("\ufffd", str(text))


def tag(name: str, /, *content: object, **attributes: object) -> Html:
    """An element. `content` is text, `Html`, None, or collections of those.

    `class_="a", data_id=1, hidden=True` become `class="a" data-id="1" hidden`.
    """
    start = name + "".join(
        " " + key.rstrip("_").replace("_", "-") + ("" if value is True else f'="{_escaped(value)}"')
        for key, value in attributes.items()
        if value is not None and value is not False
    )
    return Html(f"<{start}>" if name in _VOID else f"<{start}>{_markup(content)}</{name}>")


def section(title: str, *content: object) -> Html:
    """A part of a page, under a heading."""
    return tag("section", tag("h2", title), content)


def details(summary: str, *content: object) -> Html:
    """Content that is folded away until its summary is clicked."""
    return tag("details", tag("summary", summary), content)


def row(*content: object) -> Html:
    """Figures or tables side by side, as far as the window is wide."""
    return tag("div", content, class_="row")


def facts(named: Mapping[str, object]) -> Html:
    """The few figures that head a page."""
    pairs = (tag("div", tag("dt", name), tag("dd", _shown(x, 2))) for name, x in named.items())
    return tag("dl", pairs, class_="facts")


def table(
    header: Sequence[str | Html],
    rows: Iterable[Sequence[object]],
    caption: str | None = None,
    *,
    decimals: int = 2,
    marked: Collection[int] = (),
) -> Html:
    """A table that sorts on a click. None and NaN are dashes; the `marked` rows stand out.

    Examples
    --------
    >>> "a &lt; b" in table(["System", "WER"], [["a < b", 12.5]]).markup
    True
    """
    cells = [[_shown(cell, decimals) for cell in values] for values in rows]
    kinds = [
        "figure" if all(_FIGURE.match(_markup(values[n])) for values in cells) else None
        for n in range(len(header))
    ]

    def line(name: str, values: Sequence[object]) -> Iterable[Html]:
        return (tag(name, value, class_=kind) for value, kind in zip(values, kinds, strict=True))

    body = (
        tag("tr", line("td", values), class_="marked" if n in marked else None)
        for n, values in enumerate(cells)
    )
    whole = tag("table", tag("thead", tag("tr", line("th", header))), tag("tbody", body))
    above = caption and tag("figcaption", caption)
    return tag("figure", above, tag("div", whole, class_="scrolls"), class_="table")


def left_out(problems: Sequence[Problem]) -> Html | None:
    """The section on inputs that could not be used, if there are any."""
    rows = [[problem.subject, problem.reason] for problem in problems]
    return section(f"Left out ({len(rows):,})", table(["Input", "Reason"], rows)) if rows else None


def searchable(hint: str, orders: Sequence[str]) -> tuple[Html, Html]:
    """A search box, a menu of orders, and a list that a script fills with `searchableList`."""
    controls = (
        tag("input", type="search", id="find", placeholder=hint, aria_label=hint),
        tag("select", (tag("option", order) for order in orders), id="order", aria_label="Order"),
        tag("span", id="found", class_="note"),
    )
    return tag("div", controls, class_="controls"), tag("div", id="rows")


def data(name: str, value: object) -> Html:
    """JSON that a page's script reads with `data(name)`."""
    text = json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")
    return tag("script", Html(text), type="application/json", id=name)


def write_page(path: PathLike, title: str, *content: object, script: str | None = None) -> None:
    """Write a page that holds its own style and scripts. `script` names files in assets/.

    Its policy tells the browser to fetch nothing from any network, and to run no other script.

    Examples
    --------
    >>> write_page("page.html", "Mixtures", section("Results", table(["WER"], [[30.1]])))
    """
    code = "\n".join(_asset(name) for name in ("page.js", *(script or "").split()))
    digest = b64encode(sha256(code.encode()).digest()).decode()
    policy = (
        "default-src 'none'; style-src 'unsafe-inline'; img-src data:; media-src blob:; "
        f"script-src 'sha256-{digest}' 'strict-dynamic'"
    )
    head = (
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=policy),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        Html('<link rel="icon" href="data:,">'),
        tag("title", title),
        tag("style", Html(_asset("page.css"))),
    )
    body = tag("body", tag("main", tag("h1", title), content), tag("script", Html(code)))
    write_text(path, f"<!DOCTYPE html>\n{tag('html', tag('head', head), body, lang='en').markup}\n")


def _asset(name: str) -> str:
    return (files("senone.reports") / "assets" / name).read_text("utf-8")


def _escaped(text: object) -> str:
    return escape(printable(text))


def _markup(content: object) -> str:
    if isinstance(content, Html):
        return content.markup
    if isinstance(content, Iterable) and not isinstance(content, str):
        return "".join(map(_markup, content))
    return "" if content is None else _escaped(content)


def _shown(value: object, decimals: int) -> object:
    if value is None or value != value:
        return "–"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, Integral):
        return f"{value:,}"
    return f"{value:z,.{decimals}f}" if isinstance(value, Real) else value
