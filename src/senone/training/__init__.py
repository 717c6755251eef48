"""Stages, and the recipes that are made of them."""

from senone.training.adaptation import adapt
from senone.training.boundaries import Boundaries
from senone.training.discriminative import Mmi
from senone.training.genders import Genders
from senone.training.labelled_start import Labels
from senone.training.monophones import Monophones
from senone.training.networks import Hybrid, Mlp
from senone.training.pronunciations import Pronunciations
from senone.training.recipe import Recipe, Stage, load_recipe
from senone.training.reestimation import Reestimate
from senone.training.schedule import Estimation
from senone.training.trainer import train
from senone.training.transform_stages import Hlda, Ica, Lda, Mllt, Pca, Sat
from senone.training.triphones import Triphones
from senone.training.tuning import Tune
from senone.training.units import Units

__all__ = [
    "Boundaries",
    "Estimation",
    "Genders",
    "Hlda",
    "Hybrid",
    "Ica",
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
    "Triphones",
    "Tune",
    "Units",
    "adapt",
    "load_recipe",
    "train",
]
