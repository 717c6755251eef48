"""The small model with which alignment's last pass places boundaries."""

from dataclasses import dataclass

from senone.acoustic.model import can_be_scored
from senone.features import FrontEnd
from senone.runtime.arrays import Floats
from senone.runtime.errors import SenoneError
from senone.runtime.settings import saved_as

STATES = 3
"""Of every unit."""


@saved_as("boundary_model")
@dataclass(frozen=True, eq=False)
class BoundaryModel:
    """Units without context, with one Gaussian a state, on short and closely spaced frames.

    Richer models recognise better, but place boundaries worse: they learn each phone's
    transitions, and then it matters little to them which side of a boundary those fall on.
    """

    front_end: FrontEnd
    means: Floats
    """(units · STATES, dimensions)"""
    variances: Floats
    """(dimensions,), shared by all states."""

    def check(self, units: int) -> None:
        """Refuse arrays that do not fit the front end and the units, or that hold a NaN."""
        dimensions = self.front_end.dimensions
        if not (
            self.front_end.rate
            and self.means.shape == (units * STATES, dimensions)
            and self.variances.shape == (dimensions,)
            and can_be_scored(self.means, self.variances)
        ):
            raise SenoneError("an array of the boundary model has the wrong shape or values")
