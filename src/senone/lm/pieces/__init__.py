"""Subwords as the units of a language model: letters, syllables, morphs or the user's own."""

from senone.lm.pieces.morphs import Morphs
from senone.lm.pieces.segmentation import Segmentation, read_segmentation
from senone.lm.pieces.units import (
    UNITS,
    Letters,
    SubwordText,
    Syllables,
    Units,
    in_pieces,
    units_named,
)

__all__ = [
    "UNITS",
    "Letters",
    "Morphs",
    "Segmentation",
    "SubwordText",
    "Syllables",
    "Units",
    "in_pieces",
    "read_segmentation",
    "units_named",
]
