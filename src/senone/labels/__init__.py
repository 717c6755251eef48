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
from senone.labels.ipa import in_ipa
from senone.labels.syllables import with_syllables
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
    "in_ipa",
    "read_alignments",
    "read_hypotheses",
    "read_textgrid",
    "with_syllables",
    "write_alignments",
    "write_recording",
]
