"""Forced alignment: of any length, in spite of faults in the transcript, to exact boundaries."""

from senone.alignment.aligner import Aligner, doubtful

__all__ = ["Aligner", "doubtful"]
