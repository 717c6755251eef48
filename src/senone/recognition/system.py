"""A model as recognition and alignment see it."""

from dataclasses import dataclass, field

from senone.acoustic import Inventory
from senone.features import FrontEnd
from senone.lexicon import Lexicon
from senone.scorers import AcousticScorer
from senone.search.lattice import Calibration
from senone.search.weights import Weights
from senone.search.word_table import Pauses


@dataclass(frozen=True, eq=False)
class System:
    """All that leads from samples to words, but the language model."""

    front_end: FrontEnd
    scorer: AcousticScorer
    lexicon: Lexicon
    weights: Weights = field(default_factory=Weights)
    pauses: Pauses = field(default_factory=Pauses)
    outputs: dict[str, str] = field(default_factory=dict)
    """By a word's key: what a transcript shows in its place, which may be nothing."""
    calibration: Calibration | None = None
    """Of word confidences; by default the built-in one."""

    @property
    def inventory(self) -> Inventory:
        """The units that have HMMs."""
        return self.scorer.acoustic.inventory
