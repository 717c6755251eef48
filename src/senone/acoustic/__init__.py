"""Topologies, context trees, Gaussian mixtures, their statistics and their updates."""

from senone.acoustic.inventory import Inventory
from senone.acoustic.mixtures import Mixtures
from senone.acoustic.model import AcousticModel
from senone.acoustic.parameters import ParameterCount, parameter_count
from senone.acoustic.posteriors import Posteriors
from senone.acoustic.scoring import Scorer, score_frames
from senone.acoustic.statistics import Statistics, accumulate, class_moments, expected_parameters
from senone.acoustic.topology import Topology
from senone.acoustic.tree import ContextTree

__all__ = [
    "AcousticModel",
    "ContextTree",
    "Inventory",
    "Mixtures",
    "ParameterCount",
    "Posteriors",
    "Scorer",
    "Statistics",
    "Topology",
    "accumulate",
    "class_moments",
    "expected_parameters",
    "parameter_count",
    "score_frames",
]
