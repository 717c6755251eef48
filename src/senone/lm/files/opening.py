"""Opening and saving a language model, whatever its kind and format."""

import os
from pathlib import Path

from senone.lm.files.arpa import read_arpa, write_arpa
from senone.lm.ngram_model import NgramModel
from senone.lm.protocol import LanguageModel
from senone.runtime.errors import SenoneError
from senone.runtime.files import PathLike, explained

BINARY_SUFFIX = ".bin"


def load_lm(source: PathLike | LanguageModel) -> LanguageModel:
    """Read an ARPA file, compressed or not, or a binary one. A model passes through.

    Examples
    --------
    >>> from senone.lm import estimate
    >>> lm = estimate([["a", "b"], ["b", "b"]], order=2)
    >>> save_lm(lm, "lm.arpa.gz")
    >>> load_lm("lm.arpa.gz").order
    2
    """
    if not isinstance(source, str | os.PathLike):
        return source
    if not _is_binary(source):
        return read_arpa(source)
    from senone.lm.files.binary import read_binary

    return read_binary(source)


def save_lm(model: LanguageModel, path: PathLike) -> None:
    """Write an ARPA file, or the binary form if the name ends in .bin. See `load_lm`."""
    check_lm_name(path, is_ngram=isinstance(model, NgramModel))
    if isinstance(model, NgramModel) and Path(path).suffix.lower() != BINARY_SUFFIX:
        write_arpa(model, path)
    else:
        from senone.lm.files.binary import write_binary

        write_binary(model, path)


def check_lm_name(path: PathLike, *, is_ngram: bool) -> None:
    """Refuse the name of an ARPA file for a model that the format cannot hold."""
    if not is_ngram and Path(path).suffix.lower() != BINARY_SUFFIX:
        raise SenoneError(
            f"only plain n-grams fit in an ARPA file; give {path} the extension {BINARY_SUFFIX}"
        )


def _is_binary(path: PathLike) -> bool:
    """Safetensors start with a small 64-bit number and JSON. A pipe must stay unread."""
    if not Path(path).is_file():
        return False
    with explained("read", path), Path(path).open("rb") as file:
        return file.read(9)[4:] == b"\0\0\0\0{"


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
