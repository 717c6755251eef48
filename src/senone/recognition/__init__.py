"""Transcribing: the decoding passes over batches of utterances, and over live audio."""

from senone.recognition.batches import Results
from senone.recognition.recogniser import Recogniser
from senone.recognition.system import System
from senone.recognition.transcript import Transcript
