"""A recipe is data: a front end and a list of stages, the same from TOML and from Python."""

from dataclasses import dataclass, field, is_dataclass, replace
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Self

from senone.acoustic.topology import MOST_STATES
from senone.corpus.names import Split
from senone.features import FrontEnd
from senone.runtime.errors import SenoneError
from senone.runtime.files import PathLike, read_text
from senone.runtime.settings import (
    Between,
    Checked,
    check_choice,
    from_data,
    parse_toml,
    saved_as,
    type_name,
)
from senone.training.phones import PhoneSource
from senone.training.stage import Changes, Inputs, Stage, with_defaults
from senone.training.stages.encoder import Encode
from senone.training.units import Units

_BUILT_IN = files("senone.training") / "recipes"


@saved_as("recipe")
@dataclass(frozen=True)
class Recipe(Checked):
    """How to train: a front end, a set of HMMs, and the stages to run.

    Parameters
    ----------
    stages : tuple of Stage
        In order, beginning with `Monophones`.
    front_end : FrontEnd
        By default, MFCCs with mean normalisation and deltas.
    states : int
        The emitting states of each phone's HMM.
    lm_order : int
        The order of the n-gram that is estimated from the transcripts.
    units : Units
        Whole-word HMMs, function-word phones and other topologies.
    phones : {"lexicon", "labels", "timit"}, optional
        Recognise phones and not words: the lexicon's, the label files', or TIMIT's 48.
    split : str, optional
        Of TIMIT's sentences, use only this set.

    Examples
    --------
    >>> from senone.training import Lda, Monophones, Recipe, Triphones
    >>> Recipe((Monophones(), Lda(dimensions=30), Triphones())).stages[1]
    Lda(dimensions=30, stack=3)
    """

    stages: tuple[Stage, ...]
    front_end: FrontEnd = field(default_factory=FrontEnd)
    states: Annotated[int, Between(1, MOST_STATES)] = 3
    lm_order: Annotated[int, Between(1, 10)] = 3
    units: Units = field(default_factory=Units)
    phones: PhoneSource | None = None
    split: Split | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.phones and (self.units.whole_words or self.units.function_words):
            raise SenoneError("a recogniser of phones has no whole_words or function_words")
        if not self.stages:
            raise SenoneError("the first stage must be `monophones`")
        later = Changes.NOTHING
        for n, stage in reversed([*enumerate(self.stages)]):
            if not (is_dataclass(type(stage)) and hasattr(stage, "run")):
                raise SenoneError(f"stage {n + 1} must be an instance of a dataclass with `run`")
            needed = with_defaults(stage).declare_inputs().follows
            if needed and not any(isinstance(earlier, needed) for earlier in self.stages[:n]):
                names = type_name(type(stage)), type_name(needed)
                raise SenoneError("`{}` must follow the stage `{}`".format(*names))
            with_defaults(stage).check_place(n == 0, later)
            later |= with_defaults(stage).declare_changes()

    @property
    def inputs(self) -> list[Inputs]:
        """What each stage declares."""
        return [with_defaults(stage).declare_inputs() for stage in self.stages]

    def with_encoder(self, name: PathLike | None) -> Self:
        """With another pretrained encoder, if one is named: a folder, or a name on Hugging Face."""
        if name is None:
            return self
        if not any(isinstance(stage, Encode) for stage in self.stages):
            raise SenoneError("the recipe has no stage `encoder`; choose the recipe `pretrained`")
        stages = (replace(s, name=str(name)) if isinstance(s, Encode) else s for s in self.stages)
        return replace(self, stages=tuple(stages))

    def check_dependencies(self) -> None:
        """Refuse stages whose packages are not installed."""
        for stage in self.stages:
            with_defaults(stage).check_dependencies()


def load_recipe(recipe: PathLike | Recipe) -> Recipe:
    """A built-in recipe by its name, or the one in a TOML file."""
    if isinstance(recipe, Recipe):
        return recipe
    names = sorted(file.name.removesuffix(".toml") for file in _BUILT_IN.iterdir())
    if recipe not in names and (Path(recipe).suffix or Path(recipe).is_file()):
        text = read_text(recipe)
    else:
        check_choice("recipe", str(recipe), names)
        text = (_BUILT_IN / f"{recipe}.toml").read_text("utf-8")
    try:
        return from_data(Recipe, parse_toml(text))
    except SenoneError as error:
        raise SenoneError(f"{recipe}: {error}") from error
