"""Synthetic speech with known times, to try and to test the toolkit offline."""

from senone.demo.speech import (
    TEST_VOICES,
    TRAIN_VOICES,
    Speech,
    Voice,
    make_corpus,
    sentences,
    speak,
)

__all__ = ["TEST_VOICES", "TRAIN_VOICES", "Speech", "Voice", "make_corpus", "sentences", "speak"]
