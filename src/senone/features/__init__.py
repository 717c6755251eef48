"""Samples to frames: a feature extractor, then a chain of steps."""

from senone.features import mel_computer as mel_computer  # registers itself
from senone.features.analyser import Streams
from senone.features.analysis import Fbank, Mfcc, Plp
from senone.features.extraction import Analysed, choose_rate
from senone.features.extractor import FeatureExtractor
from senone.features.frames import Frames
from senone.features.front_end import FrontEnd
from senone.features.network import Layer, Tdnn
from senone.features.normalise import Normalise
from senone.features.pitch import Pitch
from senone.features.source import Source, Step
from senone.features.steps import Branches, Deltas, Project, Select, Stack
from senone.runtime.settings import saved_as

__all__ = [
    "Analysed",
    "Branches",
    "Deltas",
    "Fbank",
    "FeatureExtractor",
    "Frames",
    "FrontEnd",
    "Layer",
    "Mfcc",
    "Normalise",
    "Pitch",
    "Plp",
    "Project",
    "Select",
    "Source",
    "Stack",
    "Step",
    "Streams",
    "Tdnn",
    "choose_rate",
    "saved_as",
]
