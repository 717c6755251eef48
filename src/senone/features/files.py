"""Writing features as NumPy files."""

import re
import zipfile
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

import numpy as np

from senone.features.frames import Frames
from senone.runtime.errors import SenoneError
from senone.runtime.files import atomic_path, check_output


def check_features_output(path: Path, ids: Sequence[str], *, overwrite: bool) -> None:
    """Refuse, before any work is done, a place where `write_features` cannot or must not write."""
    if not _is_folder(path) and path.suffix.lower() != ".npz":
        if path.suffix.lower() != ".npy":
            raise SenoneError(f"cannot write features to {path}; name a .npz, a .npy or a folder")
        if len(ids) > 1:
            raise SenoneError(
                f"{path} can hold one utterance, and there are {len(ids)}; name a .npz or a folder"
            )
    for file in _files(path, ids):
        check_output(file, overwrite=overwrite)


def write_features(path: Path, ids: Sequence[str], frames: Frames) -> None:
    """Write a .npz with an array an id, the .npy of one utterance, or a folder of ID.npy."""
    if not _is_folder(path) and path.suffix.lower() == ".npz":
        # np.savez takes the names as keywords, and would mistake the id "file" for its own.
        with atomic_path(path) as partial, zipfile.ZipFile(partial, "w") as archive:
            for n, name in enumerate(ids):
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, frames[n])
    else:
        for n, file in enumerate(_files(path, ids)):
            with atomic_path(file) as partial, partial.open("wb") as stream:
                np.save(stream, frames[n])


def _is_folder(path: Path) -> bool:
    return path.is_dir() or not path.suffix


def _files(path: Path, ids: Sequence[str]) -> list[Path]:
    if not _is_folder(path):
        return [path]
    names = (re.sub(r"[%/\\:\0]", lambda match: quote(match[0], safe=""), name) for name in ids)
    return [path / f"{name}.npy" for name in names]
