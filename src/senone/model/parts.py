"""What a model consists of."""

from dataclasses import dataclass, field
from typing import Any

from senone.acoustic import AcousticModel, Mixtures
from senone.features import FrontEnd
from senone.lexicon import Lexicon
from senone.lm import NgramModel
from senone.search.weights import Weights
from senone.search.word_table import Pauses


@dataclass(frozen=True)
class History:
    """How a model was made."""

    recipe: dict[str, Any] = field(default_factory=dict)
    hours: float = 0.0
    speakers: int = 0
    likelihoods: tuple[tuple[str, float], ...] = ()
    """The stage and the log likelihood a frame of each training pass."""


@dataclass(frozen=True, eq=False, repr=False)
class Parts:
    """All that is needed to transcribe and to align."""

    front_end: FrontEnd
    acoustic: AcousticModel
    lexicon: Lexicon
    lm: NgramModel
    weights: Weights = field(default_factory=Weights)
    pauses: Pauses = field(default_factory=Pauses)
    unadapted: Mixtures | None = None
    """If `acoustic` models features that are adapted to each speaker: Gaussians for a new one."""
    history: History = field(default_factory=History)
