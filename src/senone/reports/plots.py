"""Curves, bars and heat maps as plain records, drawn by matplotlib into a page or a file."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from io import BytesIO
from itertools import cycle
from pathlib import Path
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import ArrayLike

from senone.reports.markup import Html, printable, tag
from senone.runtime.files import PathLike, atomic_path
from senone.runtime.progress import log
from senone.runtime.settings import check_choice

# Okabe and Ito's colours, which stay apart for the colour-blind; markers do the same in print.
_COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"]
_MARKERS = "osD^vP"
_MOST_MARKERS, _MOST_TICKS, _MOST_WRITTEN_CELLS, _LONGEST_LABEL = 40, 12, 200, 48
_FONT = "DejaVu Sans"
_STYLE = {
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "senone",
    "pdf.fonttype": 42,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
}
_UNDATED = {
    "svg": dict.fromkeys(["Date", "Creator", "Format", "Type"]),
    "pdf": {"CreationDate": None},
}


class Plot(Protocol):
    """What can draw itself on matplotlib's axes."""

    def draw(self, axes: Any) -> None: ...


@dataclass(frozen=True)
class Curve:
    """Values against numbers or names, with an interval around each. NaN leaves a gap."""

    label: str
    x: Sequence[Any] | np.ndarray
    y: ArrayLike
    low: ArrayLike | None = None
    high: ArrayLike | None = None
    dashed: bool = False


@dataclass(frozen=True)
class Curves:
    """Curves on common axes. Where any x is a name, they are points side by side."""

    curves: Sequence[Curve]
    x_label: str
    y_label: str
    log_x: bool = False
    log_y: bool = False

    def draw(self, axes: Any) -> None:
        """Intervals are bands around lines, and bars through points."""
        xs = list(dict.fromkeys(x for curve in self.curves for x in curve.x))
        named = any(x is None or isinstance(x, str | bool) for x in xs)
        lines = []
        styles = zip(self.curves, cycle(_COLOURS), cycle(_MARKERS))
        for n, (curve, colour, marker) in enumerate(styles):
            y, low, high = (np.array(v, float) for v in (curve.y, curve.low, curve.high))
            x, stroke = np.array([xs.index(x) for x in curve.x] if named else curve.x, float), "-"
            if named:
                x, stroke = x + 0.5 * ((n + 0.5) / len(self.curves) - 0.5), ""
            elif curve.dashed:
                stroke = "--"
            marker *= named or len(x) <= _MOST_MARKERS
            lines += axes.plot(x, y, color=colour, marker=marker, ms=4, linestyle=stroke)
            if low.ndim and (named or len(x) == 1):
                axes.vlines(x, low, high, color=colour)
            elif low.ndim:
                axes.fill_between(x, low, high, color=colour, alpha=0.15, linewidth=0)
        if named:
            _name_ticks(axes.xaxis, xs)
            axes.set_xlim(-0.5, len(xs) - 0.5)
        elif self.log_x and min(xs, default=0) > 0:
            axes.set_xscale("log")
            _plain_ticks(axes.xaxis, xs if len(xs) <= _MOST_TICKS else None)
        elif all(float(x).is_integer() for x in xs):
            axes.locator_params(axis="x", integer=True)
        if self.log_y:
            axes.set_yscale("log")
            _plain_ticks(axes.yaxis)
        axes.grid(axis="y" if named else "both")
        axes.set(xlabel=printable(self.x_label), ylabel=printable(self.y_label))
        _legend(axes, lines, [curve.label for curve in self.curves])


@dataclass(frozen=True)
class Bars:
    """A bar for each name, from the top down, made of the `parts` end to end."""

    names: Sequence[object]
    parts: dict[str, ArrayLike]
    label: str

    def draw(self, axes: Any) -> None:
        """The plot is as tall as its names need."""
        places, bars = np.arange(len(self.names)), []
        ends = np.zeros(len(places))
        for part, colour in zip(self.parts.values(), cycle(_COLOURS)):
            bars.append(axes.barh(places, part, 0.7, ends, color=colour))
            ends = ends + np.asarray(part)
        axes.set_yticks(places, map(_label, self.names))
        axes.set(xlabel=printable(self.label), ylim=(len(places) - 0.4, -0.6), xlim=(0, None))
        axes.grid(axis="x")
        axes.figure.set_figheight(1.1 + 0.19 * len(places))
        _legend(axes, bars, list(self.parts))


@dataclass(frozen=True)
class HeatMap:
    """`values` of shape (rows, columns), with the first row at the top. NaN is blank."""

    values: ArrayLike
    columns: Sequence[object]
    rows: Sequence[object]
    x_label: str
    y_label: str
    label: str
    best: Literal["least", "most"] | None = None
    """Which cell to frame."""
    decimals: int = 1

    def draw(self, axes: Any) -> None:
        """Cells show their values while there is room, and otherwise a bar explains the colours."""
        values = np.ma.masked_invalid(np.array(self.values, float))
        height, width = values.shape
        axes.figure.set_size_inches(max(5.2, 1.8 + 0.15 * width), max(3.4, 1.0 + 0.15 * height))
        mesh = axes.pcolormesh(np.arange(width), np.arange(height), values, cmap="YlGnBu")
        _name_ticks(axes.xaxis, self.columns)
        axes.set_yticks(range(height), map(_label, self.rows))
        axes.set(xlabel=printable(self.x_label), ylabel=printable(self.y_label))
        axes.invert_yaxis()
        if values.size <= _MOST_WRITTEN_CELLS and width <= 14:
            axes.set_title(printable(self.label), size=9, y=1)
            for (y, x), value in np.ma.ndenumerate(values):
                colour = "white" if mesh.norm(value) > 0.55 else "black"
                text = f"{value:z.{self.decimals}f}"
                axes.text(
                    x, y, text, ha="center", va="center", size=7, color=colour, in_layout=False
                )
        else:
            bar = axes.figure.colorbar(mesh, label=printable(self.label), aspect=30)
            bar.outline.set_visible(False)
        if self.best and values.count():
            y, x = divmod(values.argmin() if self.best == "least" else values.argmax(), width)
            axes.bar(x, 1, 1, y - 0.5, fill=False, edgecolor=_COLOURS[1], lw=2, clip_on=False)


def figure(plot: Plot, caption: str | None = None, file: Path | None = None) -> Html:
    """The plot as part of a page, and also in `file`. Its labels stay text.

    Examples
    --------
    >>> plot = Curves([Curve("Mine", [1, 2], [30.1, 26.4])], "Gaussians a state", "WER (%)")
    >>> "Gaussians a state" in figure(plot).markup
    True
    """
    if file:
        save_plot(plot, file)
    svg = (file.read_bytes() if file and file.suffix == ".svg" else _rendered(plot, "svg")).decode()
    # The names of groups would be the same in each figure of a page.
    svg = re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])
    return tag("figure", Html(svg), caption and tag("figcaption", caption), class_="plot")


def save_plot(plot: Plot, path: PathLike) -> None:
    """Write a .svg, .pdf or .png file. The same plot gives the same bytes.

    Examples
    --------
    >>> curve = Curve("GMM", [1, 2, 4], [30.1, 26.4, 24.9])
    >>> save_plot(Curves([curve], "Gaussians a state", "WER (%)"), "wer.svg")
    """
    format = Path(path).suffix.lower().removeprefix(".")
    check_choice("format of picture", format, ["svg", "pdf", "png"])
    content = _rendered(plot, format)
    with atomic_path(path) as partial:
        partial.write_bytes(content)


def _rendered(plot: Plot, format: str) -> bytes:
    from matplotlib import get_cachedir, style
    from matplotlib.figure import Figure
    from matplotlib.text import Text

    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        drawing = Figure((5.2, 3.4), layout="constrained")
        plot.draw(drawing.add_subplot())
        texts = drawing.findobj(Text)
        fonts, lacking = _fonts_for({c for text in texts for c in text.get_text() if c.isalpha()})
        if lacking and format != "svg":
            remedy = f"use SVG, or install one and delete the list of fonts in {get_cachedir()}"
            log.warning("matplotlib knows no font with %s; %s", min(lacking), remedy)
        for text in texts:
            text.set_fontfamily([*fonts, "sans-serif"])
        file = BytesIO()
        drawing.savefig(file, format=format, dpi=200, metadata=_UNDATED.get(format))
    return file.getvalue()


def _fonts_for(letters: set[str]) -> tuple[list[str], set[str]]:
    """Installed fonts that have the letters between them, and the letters that none has."""
    from matplotlib.font_manager import fontManager, get_font

    fonts: list[str] = []
    for font in sorted(fontManager.ttflist, key=lambda font: (font.name != _FONT, font.name)):
        if not letters or not Path(font.fname).exists() or font.name.startswith("Last Resort"):
            continue
        if has := {c for c in letters if get_font(font.fname).get_char_index(ord(c))}:
            fonts, letters = [*fonts, font.name], letters - has
    return fonts, letters


def _label(name: object) -> str:
    text = f"{name:g}" if isinstance(name, float) else printable(name)
    return text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"


def _name_ticks(axis: Any, names: Sequence[object]) -> None:
    labels = [*map(_label, names)]
    turned = {"rotation": 90 if len(labels) > _MOST_TICKS else 35, "rotation_mode": "anchor"}
    turned |= {"ha": "right", "va": "center"}
    is_crowded = len(labels) * max(map(len, labels), default=0) > 50
    axis.set_ticks(range(len(labels)), labels, **(turned if is_crowded else {}))


def _plain_ticks(axis: Any, places: Sequence[float] | None = None) -> None:
    """Matplotlib writes a logarithmic axis in mathematical text, which is turned off."""
    if places:
        axis.set_ticks(places)
        axis.set_ticks([], minor=True)
    low, high = axis.get_view_interval()
    axis.set_major_formatter(lambda x, _: f"{x:,.0f}" if 1000 <= x < 1e9 else f"{x:g}")
    axis.set_minor_formatter(lambda x, _: f"{x:g}" * bool(high < 12 * low))


def _legend(axes: Any, handles: list[Any], labels: list[str]) -> None:
    if any(labels):
        labels = [*map(_label, labels)]
        columns = max(1, 62 // (7 + max(map(len, labels))))
        rows = -(-len(labels) // columns)
        axes.figure.set_figheight(axes.figure.get_figheight() + 0.18 * (rows - 1))
        axes.figure.legend(handles, labels, loc="outside upper center", ncols=columns)
