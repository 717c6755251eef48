"""What every estimator of a feature transform returns."""

from dataclasses import dataclass

from senone.runtime.arrays import Floats


@dataclass(frozen=True, eq=False)
class Transform:
    """A matrix that takes a frame, as a column, to its new features."""

    matrix: Floats
    """(new dimensions, dimensions), float64. An affine one has its bias in one more column."""
    objectives: tuple[float, ...] = ()
    """Of an iterative method: its objective per frame at the start and after each iteration."""
