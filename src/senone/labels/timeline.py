"""Tiers: labels in a row, for the formats that allow neither overlaps nor empty spans."""

from collections.abc import Container, Iterable, Sequence
from itertools import count
from pathlib import Path
from typing import NamedTuple

from senone.labels.intervals import Alignment
from senone.runtime.arrays import Seconds
from senone.runtime.files import PathLike

Span = tuple[float, float, str]
"""Start, end and label."""

PLACEHOLDER = "[speech]"
"""The label of an utterance that is yet to be written, in a TextGrid, where none means a pause."""
_SLIGHT_OVERLAP: Seconds = 0.02


class Tier(NamedTuple):
    """Intervals with or without labels; or points, which start where they end."""

    name: str
    spans: list[Span]
    has_points: bool = False
    domain: tuple[Seconds, Seconds] | None = None
    """Its start and end, if it is from a TextGrid. The other fields are ELAN's."""
    participant: str = ""
    parent: str = ""
    kind: str = ""
    """The name of its linguistic type."""
    has_vocabulary: bool = False
    is_subdivision: bool = False


def is_eaf(path: PathLike | None) -> bool:
    """Whether it is named as an ELAN file."""
    return path is not None and Path(path).suffix.lower() == ".eaf"


def is_tiered(path: PathLike | None) -> bool:
    """Whether it is named as an ELAN file or a TextGrid."""
    return Path(path or "").suffix.lower() in (".eaf", ".textgrid")


def unused(name: str, taken: Container[str]) -> str:
    """`name`, or else `NAME 2`, `NAME 3` and so on."""
    if name not in taken:
        return name
    return next(numbered for n in count(2) if (numbered := f"{name} {n}") not in taken)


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


def lanes(alignments: Iterable[Alignment], by_words: bool = True) -> Sequence[Sequence[Alignment]]:
    """The utterances in order of time, in as few rows as keep them, or their words, apart."""
    rows: list[list[Alignment]] = [[]]
    ends = [-float("inf")]
    spans = [
        (a.words[0].start, a.words[-1].end, a) if by_words else (a.start, a.end, a)
        for a in alignments
        if a.words or not by_words
    ]
    for start, end, alignment in sorted(spans, key=lambda span: span[0]):
        row = next((i for i, last in enumerate(ends) if last <= start + _SLIGHT_OVERLAP), len(rows))
        if row == len(rows):
            rows.append([])
            ends.append(0.0)
        rows[row].append(alignment)
        ends[row] = end
    return rows
