"""The LM weight (grammar scale factor) and the word insertion penalty.

Where Kaldi decodes with an acoustic scale, the LM weight is its inverse.
"""

from dataclasses import dataclass

from senone.runtime.errors import SenoneError
from senone.runtime.settings import saved_as

_LARGEST = 1e9


@saved_as("weights")
@dataclass(frozen=True)
class Weights:
    """As in HTK: score = log p(sound | words) + lm · log P(words) + penalty · number of words."""

    lm: float = 17.0
    penalty: float = 0.0

    def __post_init__(self) -> None:
        if not (0 <= self.lm <= _LARGEST and abs(self.penalty) <= _LARGEST):
            raise SenoneError(
                "the LM weight must be 0 or more, and the word penalty a number; "
                f"neither can be over {_LARGEST:g} in size"
            )
