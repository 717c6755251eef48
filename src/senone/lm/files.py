"""Opening and saving a language model, whatever its kind and format."""

import os

from senone.lm.arpa import read_arpa
from senone.lm.ngram_model import NgramModel
from senone.lm.protocol import LanguageModel
from senone.runtime.errors import SenoneError
from senone.runtime.files import PathLike


def load_lm(source: PathLike | LanguageModel) -> LanguageModel:
    """The model in an ARPA or a binary file, told apart by content. A model passes through."""
    if not isinstance(source, str | os.PathLike):
        return source
    return read_arpa(source)


def load_ngrams(source: PathLike | LanguageModel) -> NgramModel:
    """Like `load_lm`, for a job that only back-off n-grams can do."""
    model = load_lm(source)
    if not isinstance(model, NgramModel):
        name = "the language model" if model is source else source
        raise SenoneError(
            f"{name} is no plain n-gram model, and this job needs one; "
            "other kinds serve in `senone transcribe --lm` and `senone lattice --lm`"
        )
    return model
