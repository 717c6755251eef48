"""senone.json: the settings of an exported model that HTK cannot express. Its tools ignore it."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from senone.features import FrontEnd
from senone.interop.htk.mmf import HmmSet
from senone.runtime.errors import SenoneError
from senone.runtime.files import read_text
from senone.runtime.settings import from_data, parse_with, saved_as, to_data
from senone.search.weights import Weights
from senone.search.word_table import Pauses

EXTRAS = "senone.json"
EXPORTED_LM = "lm.arpa"


@saved_as("extras")
@dataclass(frozen=True)
class Extras:
    weights: Weights
    pauses: Pauses
    front_end: FrontEnd | None = None
    """If it is not HTK's."""
    scaled: tuple[tuple[tuple[float, ...], float], ...] = ()
    """The rows of transitions that had to be scaled to add up to 1, with their sums before."""

    def unscale(self, hmm_set: HmmSet) -> None:
        """Restore those rows. After training by HTK none is left, and nothing changes."""
        sums = dict(self.scaled)
        for matrix in hmm_set.macros.get("~t", {}).values() if sums else ():
            for row in matrix[1:-1]:
                row *= sums.get(tuple(row.tolist()), 1)


def format_extras(extras: Extras) -> str:
    arrays: dict[str, np.ndarray] = {}
    data = to_data(extras, arrays)
    lists = {name: array.tolist() for name, array in arrays.items()}
    return json.dumps({"settings": data, "arrays": lists}, ensure_ascii=False) + "\n"


def read_extras(path: Path) -> Extras:
    text, faults = read_text(path), (AttributeError, LookupError, TypeError)
    try:
        data = parse_with(json.loads, text)
        arrays = {name: np.array(rows, float) for name, rows in data["arrays"].items()}
        return from_data(Extras, data["settings"], arrays)
    except (SenoneError, ValueError, *faults) as error:
        raise SenoneError(f"{path} is damaged ({error}); export the model again") from error
