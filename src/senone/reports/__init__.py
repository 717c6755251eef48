"""HTML pages that need no network, and plots for papers."""

from senone.reports.markup import Html, details, facts, row, section, table, tag, write_page
from senone.reports.plots import Bars, Curve, Curves, HeatMap, Plot, figure, save_plot

__all__ = [
    "Bars",
    "Curve",
    "Curves",
    "HeatMap",
    "Html",
    "Plot",
    "details",
    "facts",
    "figure",
    "row",
    "save_plot",
    "section",
    "table",
    "tag",
    "write_page",
]
