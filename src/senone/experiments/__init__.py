"""Sweeps over settings, with cross-validation, statistics and a report."""

from senone.experiments.experiment import Comparison, Experiment, Plot, load_experiment
from senone.experiments.results import Result, Results
from senone.experiments.splits import Split
from senone.experiments.sweeping import sweep
from senone.experiments.system import Lm

__all__ = [
    "Comparison",
    "Experiment",
    "Lm",
    "Plot",
    "Result",
    "Results",
    "Split",
    "load_experiment",
    "sweep",
]
