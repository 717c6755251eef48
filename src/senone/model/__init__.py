"""The saved whole that users hold, and its file."""

from senone.alignment import doubtful
from senone.model.history import History
from senone.model.model import Model

__all__ = ["History", "Model", "doubtful"]
