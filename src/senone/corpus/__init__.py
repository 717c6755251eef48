"""Recordings and their transcripts: layouts, audio, and the normalisation of text."""

from senone.corpus.audio import AudioInfo, audio_info, read_audio, recording_duration
from senone.corpus.reading import is_corpus, read_corpus, read_transcripts
from senone.corpus.text import Vocabulary, is_tag, normalise, split_words
from senone.corpus.utterance import Corpus, Utterance, utterance_from_samples

__all__ = [
    "AudioInfo",
    "Corpus",
    "Utterance",
    "Vocabulary",
    "audio_info",
    "is_corpus",
    "is_tag",
    "normalise",
    "read_audio",
    "read_corpus",
    "read_transcripts",
    "recording_duration",
    "split_words",
    "utterance_from_samples",
]
