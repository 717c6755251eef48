"""What a model consists of."""

from dataclasses import dataclass, field
from typing import Any

from senone.acoustic import AcousticModel, Mixtures
from senone.features import FrontEnd
from senone.lexicon import Lexicon
from senone.lm import NgramModel
from senone.model.boundary_model import BoundaryModel
from senone.model.hybrid_model import HybridModel
from senone.runtime.errors import Problem, SenoneError
from senone.search.weights import Weights
from senone.search.word_table import Pauses


@dataclass(frozen=True)
class History:
    """How a model was made."""

    recipe: dict[str, Any] = field(default_factory=dict)
    language: str = ""
    """Given for a model that is published, so that it can refuse text in another."""
    hours: float = 0.0
    speakers: int = 0
    likelihoods: tuple[tuple[str, float], ...] = ()
    """The stage and the log likelihood a frame of each training pass."""
    left_out: tuple[Problem, ...] = ()
    """The inputs that training could not use. They name the user's files, so they are not saved."""
    seconds: float = field(default=0.0, compare=False)
    """The CPU time of training. It is not saved, so that equal models make equal files."""

    def __post_init__(self) -> None:
        stages = self.recipe.get("stages", [])
        if not isinstance(stages, list) or not all(
            isinstance(stage, dict) and isinstance(stage.get("type"), str) for stage in stages
        ):
            raise SenoneError("the stages of a recipe must be a list of tables, each with a type")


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
    boundaries: BoundaryModel | None = None
    """Without it, an alignment's boundaries stay on the frames of `front_end`."""
    history: History = field(default_factory=History)
    outputs: dict[str, str] = field(default_factory=dict)
    """By a word's key: what a transcript shows in its place, which may be nothing."""
    hybrid: HybridModel | None = None
    """Its scores join those of `acoustic` in the last pass of recognition."""
    adapts_to_align: bool = True
    """If not, alignment uses `unadapted` alone, and only recognition adapts."""

    def check(self) -> None:
        """Refuse parts that do not fit together, or that hold a NaN."""
        if self.front_end.rate is None:
            raise SenoneError("the front end has no sampling rate")
        self.acoustic.check(self.front_end.dimensions)
        if self.unadapted is not None:
            self.acoustic.with_mixtures(self.unadapted).check(self.front_end.dimensions)
        if self.hybrid is not None:
            self.hybrid.check(self.acoustic, self.front_end.dimensions)
        if self.boundaries is not None:
            self.boundaries.check(len(self.acoustic.inventory))
