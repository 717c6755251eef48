"""What the stages that re-estimate HMMs share: their limits, and how mixtures grow."""

import numpy as np

from senone.runtime.settings import check_range

MOST_PASSES, _MOST_GAUSSIANS, _MOST_HOURS = 1000, 2_000_000, 1e6
HOUR = 3600.0


def check_schedule(passes: int, gaussians: int | None, hours: float | None) -> None:
    check_range("passes", passes, 1, MOST_PASSES)
    check_range("gaussians", gaussians, 1, _MOST_GAUSSIANS)
    check_range("hours", hours, 0.001, _MOST_HOURS)


def growth(first: int, last: int, passes: int, start: int = 0) -> list[int]:
    """The number of Gaussians to split towards after each pass. The last passes only settle."""
    stop = max(start + 1, passes * 2 // 3)
    sizes = np.geomspace(first, max(first, last), stop - start + 1)[1:]
    return [*[0] * start, *sizes.round().astype(int).tolist(), *[0] * (passes - stop)]
