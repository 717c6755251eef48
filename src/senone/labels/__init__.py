"""Timed labels and their files."""

from senone.labels.formats import (
    RECORDING_EXTENSIONS,
    check_format,
    format_alignments,
    format_of,
    read_alignments,
    read_hypotheses,
    write_alignments,
    write_recording,
)
from senone.labels.intervals import Alignment, Doubt, DoubtKind, Interval, Sentence
from senone.labels.textgrid import read_textgrid

__all__ = [
    "RECORDING_EXTENSIONS",
    "Alignment",
    "Doubt",
    "DoubtKind",
    "Interval",
    "Sentence",
    "check_format",
    "format_alignments",
    "format_of",
    "read_alignments",
    "read_hypotheses",
    "read_textgrid",
    "write_alignments",
    "write_recording",
]
