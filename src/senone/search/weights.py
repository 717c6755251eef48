"""How the language model counts against the sound."""

import math
from dataclasses import dataclass

from senone.runtime.errors import SenoneError


@dataclass(frozen=True)
class Weights:
    """As in HTK: score = log p(sound | words) + lm · log P(words) + penalty · number of words."""

    lm: float = 17.0
    penalty: float = 0.0

    def __post_init__(self) -> None:
        if not (0 <= self.lm < math.inf and math.isfinite(self.penalty)):
            raise SenoneError("the LM weight must be 0 or more, and the word penalty a number")
