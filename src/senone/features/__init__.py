"""Samples to frames: an analysis of the spectrum, then a chain of steps."""

from senone.features.analysis import Analysis, Fbank, Mfcc, Plp, Streams
from senone.features.extraction import Analysed, choose_rate
from senone.features.frames import Frames
from senone.features.front_end import FrontEnd
from senone.features.network import Layer, Network
from senone.features.normalise import Normalise
from senone.features.steps import Branches, Deltas, Project, Select, Stack, Step

__all__ = [
    "Analysed",
    "Analysis",
    "Branches",
    "Deltas",
    "Fbank",
    "Frames",
    "FrontEnd",
    "Layer",
    "Mfcc",
    "Network",
    "Normalise",
    "Plp",
    "Project",
    "Select",
    "Stack",
    "Step",
    "Streams",
    "choose_rate",
]
