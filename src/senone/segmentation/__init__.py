"""Cutting long recordings into segments, and telling their speakers apart."""

from senone.segmentation.diarisation import diarise, segment
from senone.segmentation.segmenter import Segmenter
from senone.segmentation.segments import FrameSegments, Segment

__all__ = ["FrameSegments", "Segment", "Segmenter", "diarise", "segment"]
