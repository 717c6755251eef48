"""Cutting long recordings into segments, and telling their speakers apart."""

from senone.segmentation.diarisation import diarise, is_raw, main_speakers, segment
from senone.segmentation.segmenter import Segmenter
from senone.segmentation.segments import FrameSegments, Segment

__all__ = ["FrameSegments", "Segment", "Segmenter", "diarise", "is_raw", "main_speakers", "segment"]
