"""Writing features as NumPy's, Kaldi's or HTK's files."""

import re
import sys
import zipfile
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

import numpy as np

from senone.corpus.names import folded
from senone.features.ark import ark_of, write_kaldi_features
from senone.features.frames import Frames
from senone.runtime.arrays import Floats
from senone.runtime.errors import SenoneError
from senone.runtime.files import atomic_path, check_output

HTK_EXTENSIONS = {"MFCC": ".mfc", "FBANK": ".fbk", "PLP": ".plp", "USER": ".htk"}
_KALDI = (".ark", ".scp")
_UNSAFE = r'[%/\\:\0*?"<>|]' if sys.platform == "win32" else r"[%/\\:\0]"


def check_features_output(path: Path, ids: Sequence[str], *, overwrite: bool) -> None:
    """Refuse, before any work is done, a place where `write_features` cannot or must not write."""
    if not _is_folder(path) and path.suffix.lower() not in (".npz", *_KALDI):
        if path.suffix.lower() != ".npy":
            raise SenoneError(
                f"cannot write features to {path}; name a .npz, .npy, .ark or .scp, or a folder"
            )
        if len(ids) > 1:
            raise SenoneError(
                f"{path} can hold one utterance, and there are {len(ids)}; name a .npz or a folder"
            )
    for file in _files(path, ids):
        check_output(file, overwrite=overwrite)


def write_features(path: Path, ids: Sequence[str], frames: Frames | Sequence[Floats]) -> None:
    """Write a .npz with an array an id, the .npy of one utterance, or a folder of ID.npy.

    An .ark is Kaldi's archive, and an .scp is that archive with its list.
    """
    if not _is_folder(path) and path.suffix.lower() in _KALDI:
        write_kaldi_features(path, ((name, frames[n]) for n, name in enumerate(ids)))
    elif not _is_folder(path) and path.suffix.lower() == ".npz":
        # np.savez takes the names as keywords, and would mistake the id "file" for its own.
        with atomic_path(path) as partial, zipfile.ZipFile(partial, "w") as archive:
            for n, name in enumerate(ids):
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, frames[n])
    else:
        for n, file in enumerate(_files(path, ids)):
            with atomic_path(file) as partial, partial.open("wb") as stream:
                np.save(stream, frames[n])


def htk_files(path: Path, ids: Sequence[str], base: str, *, overwrite: bool) -> dict[str, Path]:
    """A checked place for each utterance's features of a `base` kind: `path`, or a file in it."""
    if not _is_folder(path) and (len(ids) > 1 or path.suffix.lower() in (".npy", ".npz", *_KALDI)):
        raise SenoneError(f"HTK's features take a file for each utterance; {path} is no folder")
    files = dict(zip(ids, _files(path, ids, HTK_EXTENSIONS[base]), strict=True))
    for file in files.values():
        check_output(file, overwrite=overwrite)
    return files


def _is_folder(path: Path) -> bool:
    return path.is_dir() or not path.suffix


def _files(path: Path, ids: Sequence[str], extension: str = ".npy") -> list[Path]:
    if not _is_folder(path):
        return list(dict.fromkeys([path, ark_of(path)]))
    if sys.platform != "linux" and len(set(map(folded, ids))) < len(ids):
        raise SenoneError("some ids differ only in case, and would share a file; name a .npz")
    names = (re.sub(_UNSAFE, lambda match: quote(match[0], safe=""), name) for name in ids)
    return [path / f"{name}{extension}" for name in names]
