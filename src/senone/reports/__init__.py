"""HTML pages that need no network, and plots for papers."""

from senone.reports.alignments import alignment_report
from senone.reports.hits import hit_report
from senone.reports.markup import Html, details, facts, row, section, table, tag, write_page
from senone.reports.models import model_report
from senone.reports.plots import Bars, Curve, Curves, HeatMap, Plot, figure, save_plot
from senone.reports.scores import score_report

__all__ = [
    "Bars",
    "Curve",
    "Curves",
    "HeatMap",
    "Html",
    "Plot",
    "alignment_report",
    "details",
    "facts",
    "figure",
    "hit_report",
    "model_report",
    "row",
    "save_plot",
    "score_report",
    "section",
    "table",
    "tag",
    "write_page",
]
