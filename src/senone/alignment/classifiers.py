"""The four small classifiers that judge alignments. models/confidence.py fits them."""

import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from senone.runtime.arrays import Floats

FILE = Path(__file__).with_suffix(".json")


class Classifier(NamedTuple):
    """A perceptron with one hidden layer. Inputs beyond the range of its training are clipped."""

    lowest: Floats
    highest: Floats
    hidden: Floats
    """(inputs + 1, units): the last row holds the biases."""
    output: Floats
    """(units + 1,)"""

    def log_odds(self, features: Floats) -> Floats:
        """(rows,), for (rows, inputs)."""
        inputs = features.clip(self.lowest, self.highest)
        units = np.maximum(inputs @ self.hidden[:-1] + self.hidden[-1], 0)
        return units @ self.output[:-1] + self.output[-1]


class Classifiers(NamedTuple):
    """By what each gives the odds of."""

    right_word: Classifier
    untranscribed_speech: Classifier
    unspoken_word: Classifier
    right_segment: Classifier


@cache
def classifiers() -> Classifiers:
    """The built-in ones, which serve every acoustic model."""
    stored = json.loads(FILE.read_text("utf-8"))
    return Classifiers(*(Classifier(*map(np.array, stored[name])) for name in Classifiers._fields))


def probability(log_odds: Floats) -> Floats:
    """The logistic function."""
    return 0.5 + 0.5 * np.tanh(log_odds / 2)
