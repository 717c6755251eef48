"""Putting labels in a row, for the formats that allow neither overlaps nor empty spans."""

from collections.abc import Iterable, Sequence

from senone.labels.intervals import Alignment
from senone.runtime.arrays import Seconds

Span = tuple[float, float, str]
"""Start, end and label."""

_SLIGHT_OVERLAP: Seconds = 0.02


def fill(spans: Iterable[Span], length: float, least: float) -> tuple[list[float], list[str]]:
    """The n + 1 boundaries, from 0 to `length`, and the n labels of `spans` and their pauses.

    Pauses are labelled "". A span that overlaps the one before, leaves the range or is shorter
    than `least` is moved or stretched, never dropped. Shorter pauses are closed.
    """
    boundaries, labels = [0.0], []
    time = 0.0
    for start, end, label in spans:
        if start - time >= least and time < length:
            time = start
            boundaries.append(time)
            labels.append("")
        time = end if end - time >= least else time + least
        boundaries.append(time)
        labels.append(label)
    if length - time >= least or not labels:
        boundaries.append(length)
        labels.append("")
    boundaries[-1] = length
    for i in range(len(labels) - 1, 0, -1):
        if boundaries[i] <= boundaries[i + 1] - least:
            break
        boundaries[i] = max(boundaries[i + 1] - least, 0.0)
    return boundaries, labels


def lanes(alignments: Iterable[Alignment]) -> Sequence[Sequence[Alignment]]:
    """The utterances in order of time, in as few rows as keep their words from overlapping."""
    rows: list[list[Alignment]] = [[]]
    ends = [-float("inf")]
    for alignment in sorted((a for a in alignments if a.words), key=lambda a: a.words[0].start):
        start = alignment.words[0].start + _SLIGHT_OVERLAP
        row = next((i for i, end in enumerate(ends) if end <= start), len(rows))
        if row == len(rows):
            rows.append([])
            ends.append(0.0)
        rows[row].append(alignment)
        ends[row] = alignment.words[-1].end
    return rows
