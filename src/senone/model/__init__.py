"""A usable whole: the passes of transcribing and aligning, and the model file."""

from senone.model.aligning import doubtful
from senone.model.model import Model
from senone.model.recogniser import Recogniser, Transcript
from senone.model.sources import Results

__all__ = ["Model", "Recogniser", "Results", "Transcript", "doubtful"]
