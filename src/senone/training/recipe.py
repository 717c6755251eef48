"""A recipe is data: a front end and a list of stages, the same from TOML and from Python."""

import tomllib
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import get_args

from senone.acoustic.topology import MOST_STATES
from senone.corpus.names import Split
from senone.features import FrontEnd
from senone.runtime.errors import SenoneError
from senone.runtime.files import PathLike, read_text
from senone.runtime.settings import check_choice, check_range, from_data
from senone.training.boundaries import Boundaries
from senone.training.discriminative import Mmi
from senone.training.genders import Genders
from senone.training.monophones import Monophones
from senone.training.networks import Hybrid, Mlp
from senone.training.phones import PhoneSource
from senone.training.pronunciations import Pronunciations
from senone.training.reestimation import Reestimate
from senone.training.transform_stages import Hlda, Ica, Lda, Mllt, Pca, Sat
from senone.training.triphones import Triphones
from senone.training.tuning import Tune
from senone.training.units import Units

Stage = (
    Monophones
    | Triphones
    | Genders
    | Reestimate
    | Lda
    | Hlda
    | Pca
    | Ica
    | Mllt
    | Mlp
    | Hybrid
    | Sat
    | Mmi
    | Pronunciations
    | Tune
    | Boundaries
)

_LAST_STAGES = {Hybrid, Mmi, Pronunciations, Tune, Boundaries}
_BUILT_IN = files("senone.training") / "recipes"


@dataclass(frozen=True)
class Recipe:
    """How to train."""

    stages: tuple[Stage, ...]
    front_end: FrontEnd = field(default_factory=FrontEnd)
    states: int = 3
    """Of each phone's HMM."""
    lm_order: int = 3
    """Of the language model that is estimated from the transcripts."""
    units: Units = field(default_factory=Units)
    phones: PhoneSource | None = None
    """Recognise phones and not words: the lexicon's, the label files', or TIMIT's 48."""
    split: Split | None = None
    """Of TIMIT's sentences, use only these."""

    def __post_init__(self) -> None:
        check_range("states", self.states, 1, MOST_STATES)
        check_range("lm_order", self.lm_order, 1, 10)
        for name, value, choices in (
            ("phones", self.phones, PhoneSource),
            ("split", self.split, Split),
        ):
            if value is not None:
                check_choice(name, value, get_args(choices))
        if self.phones and (self.units.whole_words or self.units.function_words):
            raise SenoneError("a recogniser of phones has no whole_words or function_words")
        if not self.stages or not isinstance(self.stages[0], Monophones):
            raise SenoneError("the first stage must be `monophones`")
        kinds = [type(stage) for stage in self.stages]
        if Sat in kinds and {Lda, Hlda, Pca, Ica, Mllt, Mlp} & set(kinds[kinds.index(Sat) :]):
            raise SenoneError("stages that transform the features must come before `sat`")
        if Hybrid in kinds and {*kinds[kinds.index(Hybrid) :]} - _LAST_STAGES - {Reestimate}:
            raise SenoneError("`hybrid` must follow all stages that change features or senones")
        if Mmi in kinds and {*kinds[kinds.index(Mmi) :]} - _LAST_STAGES:
            raise SenoneError(
                "only `hybrid`, `tune`, `pronunciations` and `boundaries` may follow `mmi`: other "
                "stages estimate the Gaussians anew, which would undo it"
            )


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
        return from_data(Recipe, tomllib.loads(text))
    except (tomllib.TOMLDecodeError, SenoneError) as error:
        raise SenoneError(f"{recipe}: {error}") from error
