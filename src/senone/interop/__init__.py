"""Importing and exporting HTK, Kaldi and MFA models. Each reader is imported when needed."""

from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import BinaryIO

from senone.interop.hub import hub_name
from senone.lexicon import Lexicon
from senone.lm import NgramModel, load_ngrams
from senone.model import Model
from senone.recognition.vocabulary import check_shared_words
from senone.runtime.errors import SenoneError
from senone.runtime.files import PathLike, as_path, explained
from senone.runtime.hub import fetched
from senone.runtime.settings import check_choice

__all__ = ["export_model", "import_model", "load"]

# Modules with `recognises(path)` and `read(path, lexicon)`, and what to give each of them.
_READERS = {
    "prosodylab": "an archive of Prosodylab-Aligner",
    "mfa": "an acoustic model archive or folder of Montreal Forced Aligner",
    "kaldi": "a Kaldi folder with final.mdl",
    "htk": "HTK's hmmdefs or its folder",
}


def load(path: PathLike | BinaryIO, *, lexicon: PathLike | Lexicon | None = None) -> Model:
    """Open a senone model file, or any model that `import_model` takes, such as an MFA archive.

    Parameters
    ----------
    lexicon
        Its entries replace the model's. An MFA archive has none. If an MFA folder has several
        dictionaries, this may name one.

    Examples
    --------
    >>> model.save("copy.senone")
    >>> senone.load("copy.senone").weights == model.weights
    True
    """
    with as_path(path) as file:
        if _is_foreign(local := _local(Path(file))):
            return _read(local, lexicon)
        model = Model.load(file)
    if lexicon is None:
        return model
    if "imported_from" in model.history.recipe and not len(model.lexicon):
        from senone.interop.dictionary import with_first_words

        return with_first_words(model, lexicon)
    return replace(model, lexicon=model.system(lexicon).lexicon)


def import_model(
    path: PathLike,
    *,
    lexicon: PathLike | Lexicon | None = None,
    lm: PathLike | NgramModel | None = None,
    files: Sequence[PathLike] = (),
) -> Model:
    """Convert a model of HTK, Prosodylab-Aligner, Kaldi or Montreal Forced Aligner (MFA).

    Parameters
    ----------
    path
        A file or a folder. The toolkit is recognised from what is there. Or the Hugging Face name
        of an MFA model, such as `english_mfa` or `hf://OWNER/NAME`, which is downloaded once.
    lexicon
        The dictionary. It also trains the G2P model for OOV words.
    lm
        An n-gram model or its ARPA file. Without one, all words are equally likely.
    files
        HTK's files that do not lie beside `path`: macros, HMM list, trees, configuration.

    Examples
    --------
    >>> senone.export_model(model, "htk", overwrite=True)
    >>> senone.import_model("htk").history.recipe
    {'imported_from': 'HTK'}
    """
    from senone.lexicon.g2p import with_g2p

    model = _read(_local(Path(path)), lexicon, files)
    if lm is not None:
        model = replace(model, lm=load_ngrams(lm))
        check_shared_words(model.lm, model.lexicon)
    return replace(model, lexicon=with_g2p(model.lexicon)) if len(model.lexicon) else model


def export_model(
    model: Model, path: PathLike, *, format: str = "htk", overwrite: bool = False
) -> None:
    """Write a model to the folder `path` as HTK's files, the only `format`.

    Examples
    --------
    >>> senone.export_model(model, "htk")
    >>> senone.load("htk").align("talk.wav").text == model.align("talk.wav").text
    True
    """
    check_choice("format", format, ["htk"])
    from senone.interop.htk.writing import write

    if model.lexicon.mapping:  # A dictionary of HTK's is in the model's own phones.
        words = model.lexicon.look_up([*model.lexicon.spellings, *model.lm.words])
        model = replace(model, lexicon=Lexicon({w.label: w.pronunciations for w in words}))
    write(model, Path(path), overwrite=overwrite)


def _local(path: Path) -> Path:
    if name := hub_name(path):
        return fetched(*name, _module("mfa").HUB_FILES)
    if len(path.parts) == 2 and not (path.suffix or path.parent.exists()):
        raise SenoneError(
            f"cannot read {path}: no such file; for Hugging Face's, write hf://{path}"
        )
    return path


def _is_foreign(path: Path) -> bool:
    with explained("read", path):
        if path.is_dir():
            return True
        with path.open("rb") as file:
            # Ours begin with the length of their JSON, in eight bytes.
            is_ours = file.read(9).endswith(b"\0{")
        return not is_ours and _reader_of(path) is not None


def _reader_of(path: Path) -> str | None:
    fitting = (name for name in _READERS if _module(name).recognises(path))
    return next(fitting, None)


def _module(reader: str) -> ModuleType:
    return import_module(f"senone.interop.{reader}")


def _read(path: Path, lexicon: PathLike | Lexicon | None, files: Sequence[PathLike] = ()) -> Model:
    with explained("read", path):
        path.stat()
        if name := _reader_of(path):
            if files and name != "htk":
                raise SenoneError(f"{path} is no HTK model, and takes no further files")
            return _module(name).read(path, lexicon, *files)
    raise SenoneError(
        f"{path} is no model that can be imported; name {', or '.join(_READERS.values())}"
    )
