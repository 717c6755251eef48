"""Kaldi's GMM models, as its recipes leave them in a folder such as exp/tri3."""

from pathlib import Path

from senone.interop.assembly import assembled
from senone.interop.dictionary import dictionary_of
from senone.interop.kaldi.files import File, read_model, read_symbols, read_tree
from senone.interop.kaldi.front_end import Options, PitchOptions, front_end
from senone.interop.kaldi.hmms import convert
from senone.lexicon import Lexicon
from senone.model import Model
from senone.runtime.errors import SenoneError
from senone.runtime.files import PathLike, read_bytes
from senone.runtime.progress import log

_MODEL = "final.mdl"
_PHONES = ("phones.txt", "graph*/phones.txt", "../lang/phones.txt", "../../data/lang/phones.txt")
_CONF_FOLDERS = ("", "conf/", "../conf/", "../../conf/", "../../../conf/")
_CONFIGURATIONS = [f"{folder}{kind}.conf" for folder in _CONF_FOLDERS for kind in ("mfcc", "plp")]
_REFUSED = {
    "final.fmpe": "fMMI features",
    "final.lvtln": "linear VTLN",
    "raw_trans.1": "fMLLR on raw features",
    "online_cmvn": "online CMVN",
}


def recognises(path: Path) -> bool:
    """Whether it is a model file, the folder of one, or a folder of such folders."""
    if path.is_dir():
        return bool(_find(path, _MODEL) or _stages(path))
    with path.open("rb") as file:
        return b"<TransitionModel>" in file.read(64).replace(b"\0", b"")  # also in UTF-16


def read(path: Path, lexicon: PathLike | Lexicon | None) -> Model:
    """The model of a folder, or a model file with what lies beside it."""
    folder = path if path.is_dir() else path.parent
    if not (model_file := _find(folder, _MODEL) if path.is_dir() else path):
        raise SenoneError(f"{path} has its models in subfolders; name {' or '.join(_stages(path))}")
    for name, method in _REFUSED.items():
        if (folder / name).exists():
            raise SenoneError(
                f"{folder / name}: the model needs {method}, which cannot be reproduced"
            )
    model = read_model(_file(model_file))
    unadapted = _find(folder, "final.alimdl")
    first_pass = read_model(_file(unadapted)) if unadapted else None
    if not unadapted and (folder / "trans.1").exists():
        first_pass = model
    names = read_symbols(_needed(folder, *_PHONES))
    # Kaldi's scripts number the silences first, and most recipes call the optional one so.
    pause = next((name for name in names.values() if name.lower() == "sil"), names.get(1, ""))
    tree = read_tree(_needed(folder, "tree"))
    acoustic, mixtures = convert(model, first_pass, tree, names, pause)

    lda = _find(folder, "final.mat")
    options, plp = _analysis_options(folder)
    for name in ("cmvn_opts", "delta_opts", "splice_opts"):
        if (folder / name).is_file():
            options = options.with_file(_file(folder / name))
    dimensions = model.mixtures.means.shape[1]
    features = front_end(
        options, _file(lda) if lda else None, dimensions, model.name, plp, _pitch(folder)
    )
    words, pauses = dictionary_of([] if lexicon is None else [lexicon])
    return assembled("Kaldi", features, acoustic, words, pauses=pauses, unadapted=mixtures)


def _analysis_options(folder: Path) -> tuple[Options, bool]:
    """The options in the nearest mfcc.conf or plp.conf, and whether they are of PLP."""
    if file := _find(folder, *_CONFIGURATIONS):
        log.info("The features are those of %s", file)
        return Options().with_file(_file(file)), file.stem == "plp"
    log.warning(
        f"There is no mfcc.conf in or above {folder}, so the usual features are assumed: "
        "--use-energy=false at 16,000 Hz. If it was trained on others, put its mfcc.conf there."
    )
    return Options({"use-energy": False}), False


def _pitch(folder: Path) -> PitchOptions | None:
    """By the nearest pitch.conf. A recipe may have one, and models that do without pitch."""
    if not (file := _find(folder, *(f"{place}pitch.conf" for place in _CONF_FOLDERS))):
        return None
    return PitchOptions(_file(file), ((), ("voicing", "normalised", "delta")), has_cmvn=True)


def _stages(folder: Path) -> list[str]:
    return sorted(str(file.parent) for file in folder.glob(f"*/{_MODEL}"))


def _find(folder: Path, *patterns: str) -> Path | None:
    """The first file that one of `patterns` names. A broken link counts, so that it is reported."""
    for pattern in patterns:
        for path in sorted(folder.glob(pattern)) if "*" in pattern else [folder / pattern]:
            if path.is_file() or (path.is_symlink() and not path.exists()):
                return path
    return None


def _needed(folder: Path, *patterns: str) -> File:
    if not (file := _find(folder, *patterns)):
        raise SenoneError(f"{folder} has no {patterns[0]}; copy the model's own there")
    return _file(file)


def _file(path: Path) -> File:
    return File(str(path), read_bytes(path))
