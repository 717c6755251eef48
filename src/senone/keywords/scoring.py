"""The evidence from which a logistic regression gives each match its probability."""

import numpy as np

from senone.runtime.arrays import Floats, Records
from senone.search.lattice.confidence import log_odds

# From models/word_confidence.py
COEFFICIENTS = (
    *(-0.439, -0.348, -2.152, 0.182, -0.308, -0.297, 1.526),
    *(1.337, 0.532, -0.162, -0.249, 0.57, -2.494),
    *(0.054, 0.785, -0.06, 0.958, 0.551, 1.091),
    *(0.02, -0.02, -0.15, -0.124, 0.31, 1.153),
)
_TEN_MINUTES = 8000  # slots, about
_LONGEST = 20  # units; the fit has seen few longer terms


def match_evidence(matches: Records, slots: int, scope: int | None = None) -> Floats:
    """(matches, 25), given all the matches of their terms in an index of so many `slots`.

    A match counts for more if it is close for its length, if the recogniser had the very words or
    could not have them, and if it differs only from words that were doubtful anyway. It counts for
    less if the term has better matches elsewhere, and if it is rare. Each weight varies with the
    term's length. The prior is that most terms are spoken within `scope` slots: by default all of
    them, and at least ten minutes.
    """
    terms, probabilities, exact = matches["term"], matches["probability"], matches["exact"]
    scope, confidences = scope or max(slots, _TEN_MINUTES), matches["confidence"]
    closeness = np.log(probabilities) / np.sqrt(matches["length"])
    rivals = (np.bincount(terms, probabilities)[terms] - probabilities).clip(0, 1)
    occurrences = 1 + np.bincount(terms, exact)[terms] - exact
    rarity = np.log(scope / _TEN_MINUTES / occurrences).clip(-3, 4)
    log_lengths = np.log(np.minimum(matches["length"], _LONGEST))
    columns = np.column_stack(
        [
            np.ones(len(matches)),
            *(closeness, log_lengths),
            *(log_odds(exact), exact > 0, matches["extra_boundaries"].clip(-2, 3)),
            *(confidences, confidences * closeness),
            *(np.log(probabilities / (probabilities + rivals)), rarity),
            np.full(len(matches), min(np.log(scope / slots), 3)) * (1 - exact.clip(0, 1)),
            *(matches["is_oov"], matches["is_oov"] * (exact == 0)),
        ]
    )
    return np.hstack([columns, columns[:, 1:] * log_lengths[:, None]])
