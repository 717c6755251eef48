"""Cutting long recordings into segments."""

from senone.segmentation.segmenter import Segmenter
from senone.segmentation.segments import FrameSegments, Segment

__all__ = ["FrameSegments", "Segment", "Segmenter"]
