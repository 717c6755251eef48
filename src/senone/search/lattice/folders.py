"""A folder with a lattice file for each utterance."""

import hashlib
import re
from collections.abc import Container
from pathlib import Path

from senone.corpus.names import as_file_name, as_id, folded
from senone.runtime.files import PathLike, check_output, explained

_EXTENSION = re.compile(r"\.(slf|lat)(\.gz|\.xz|\.bz2)?$", re.IGNORECASE)


def lattice_path(folder: PathLike, utterance_id: str, used: set[str] | None = None) -> Path:
    """`folder/ID.slf.gz`. An id that is no safe file name is made one, and kept apart by a hash.

    So is one that differs only in case from another, given one set `used` for the whole folder.
    """
    name, used = as_file_name(as_id(utterance_id)), set() if used is None else used
    if name != utterance_id or not name or folded(name) in used:
        name += "~" + hashlib.sha256(utterance_id.encode(errors="surrogatepass")).hexdigest()[:12]
    used.add(folded(name))
    return Path(folder) / f"{name}.slf.gz"


def lattice_files(folder: PathLike) -> list[Path]:
    """The .slf and .lat files in and below `folder`, compressed or not, sorted."""
    with explained("read", folder):
        files = [file for file in Path(folder).rglob("*") if _EXTENSION.search(file.name)]
        return sorted(file for file in files if not (file.name.startswith(".") or file.is_dir()))


def check_lattice_folder(folder: PathLike, *, overwrite: bool, ours: Container[Path] = ()) -> None:
    """Refuse, before any work is done, a folder that cannot take lattices or has some already.

    Those whose real paths are in `ours` do not count.
    """
    others = (file for file in lattice_files(folder) if file.resolve() not in ours)
    check_output(next(others, lattice_path(folder, "")), overwrite=overwrite)


def bare_name(path: PathLike) -> str:
    """The name of a lattice file without its extensions."""
    name, removed = _EXTENSION.subn("", Path(path).name)
    return as_id(name if removed else Path(path).stem)
