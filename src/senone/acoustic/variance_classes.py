"""Tied variances, up to the grand variance: which senones share theirs."""

from typing import Literal

import numpy as np

from senone.acoustic.inventory import GARBAGE_UNIT
from senone.acoustic.model import AcousticModel
from senone.acoustic.phonetics import VOWEL, phonetic_classes
from senone.runtime.arrays import Ints

Variances = Literal["gaussian", "mixture", "unit", "broad", "grand"]

_BROAD = ("Silence", VOWEL, "Stop", "Fricative", "Nasal", "Approximant")


def variance_classes(model: AcousticModel, variances: Variances) -> Ints | None:
    """(senones,): a class for each, or None if every Gaussian has variances of its own.

    A senone that serves several units goes with the first. Units that are in no broad class, such
    as whole words, form one together.
    """
    senones = np.arange(len(model.transitions))
    if variances == "gaussian":
        return None
    if variances in ("mixture", "grand"):
        return senones if variances == "mixture" else np.zeros_like(senones)
    users, _, used = model.tree.uses(model.inventory)
    units = np.full_like(senones, len(model.inventory) - 1)
    np.minimum.at(units, used, users)
    if variances == "unit":
        return units
    members = phonetic_classes(model.inventory.phones)
    broad = np.full(len(model.inventory), len(_BROAD))
    for number, name in enumerate(_BROAD):
        broad[list(members.get(name, ()))] = number
    broad[GARBAGE_UNIT] = len(_BROAD) + 1
    return broad[units]
