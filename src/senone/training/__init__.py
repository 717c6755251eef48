"""The trainer, its stages, and the recipes that are made of them."""

from senone.runtime.settings import saved_as
from senone.training.adaptation import adapt
from senone.training.estimation import Estimation
from senone.training.recipe import Recipe, load_recipe
from senone.training.stage import Changes, Inputs, Stage
from senone.training.stages.boundaries import Boundaries
from senone.training.stages.encoder import Encode
from senone.training.stages.genders import Genders
from senone.training.stages.head import Head
from senone.training.stages.labelled_start import Labels
from senone.training.stages.mmi import Mmi
from senone.training.stages.monophones import Monophones
from senone.training.stages.networks import Hybrid, Mlp
from senone.training.stages.pitch import AddPitch
from senone.training.stages.pronunciations import Pronunciations
from senone.training.stages.reestimation import Reestimate
from senone.training.stages.transforms import Hlda, Ica, Lda, Mllt, Pca, Sat
from senone.training.stages.triphones import Triphones
from senone.training.stages.tuning import Tune
from senone.training.state import State
from senone.training.trainer import train
from senone.training.units import Units

__all__ = [
    "AddPitch",
    "Boundaries",
    "Changes",
    "Encode",
    "Estimation",
    "Genders",
    "Head",
    "Hlda",
    "Hybrid",
    "Ica",
    "Inputs",
    "Labels",
    "Lda",
    "Mllt",
    "Mlp",
    "Mmi",
    "Monophones",
    "Pca",
    "Pronunciations",
    "Recipe",
    "Reestimate",
    "Sat",
    "Stage",
    "State",
    "Triphones",
    "Tune",
    "Units",
    "adapt",
    "load_recipe",
    "saved_as",
    "train",
]
