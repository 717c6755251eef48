"""Checks on a language model of the user's own making."""

import numpy as np

from senone.lm.protocol import LanguageModel
from senone.runtime.arrays import Floats, Ints
from senone.runtime.errors import SenoneError

_MEMBERS = ("words", "start", "end", "unknown", "score")


def check_model(lm: LanguageModel) -> None:
    """Refuse an object, perhaps of the user's own class, that is no `LanguageModel`."""
    if lacking := [name for name in _MEMBERS if not hasattr(lm, name)]:
        raise SenoneError(
            f"{type(lm).__name__} is no language model: it lacks {', '.join(lacking)}"
        )
    if not 0 <= lm.end < len(lm.words):
        raise SenoneError("`end` of the language model must be an index into its `words`")


def checked_score(lm: LanguageModel, states: Ints, symbols: Ints) -> tuple[Floats, Ints]:
    """`lm.score`, whose answer may be any two sequences."""
    answer = lm.score(states, symbols)
    log_probs, after = np.asarray(answer[0], np.float64), np.asarray(answer[1])
    if not (
        log_probs.shape == after.shape == states.shape
        and (log_probs < np.inf).all()
        and np.array_equal(after, narrow := after.astype(np.int32))
    ):
        raise SenoneError(
            f"{type(lm).__name__}.score must give a log probability that is no NaN, "
            "and a state that fits 32 bits, for each symbol that it is asked about"
        )
    return log_probs, narrow
