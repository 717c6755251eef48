"""A folder with a lattice file for each utterance."""

import gzip
import os
import re
import stat
import zlib
from collections.abc import Container
from contextlib import suppress
from pathlib import Path

from senone.corpus.names import hashed_file_name
from senone.runtime.errors import SenoneError
from senone.runtime.files import PathLike, check_output, explained
from senone.search.lattice.lattice import Lattice
from senone.search.lattice.slf import EXTENSION, write_slf

_OUR_HEADER = re.compile(rb"VERSION=1.0\nUTTERANCE=.*\nlmscale=(\S+) wdpenalty=\S+ prscale=\1 acs")


class LatticeFolder:
    """Takes the lattices of one run, in place of all that earlier runs wrote there.

    Making one refuses, before any work is done, a folder that has lattices already; with
    `overwrite`, only one that has other programs' or has any in its subfolders. The real paths
    `left_overs` are those of a run that was cut short, and need no `overwrite`.
    """

    def __init__(
        self, path: PathLike, *, overwrite: bool = False, left_overs: Container[Path] = ()
    ) -> None:
        self.path, self._old, self._used = Path(path), lattice_files(path), set[str]()
        self._modes: dict[Path, int] = {}
        check_output(lattice_path(path, ""), overwrite=True)
        for file in self._old:
            check_output(file, overwrite=overwrite or Path(os.path.realpath(file)) in left_overs)
            if not (file.parent == self.path and _is_ours(file)):
                raise SenoneError(f"{file} would be mixed with new lattices; name another folder")

    def clear(self) -> None:
        """Remove the old lattices."""
        with explained("write in", self.path):
            while self._old:
                file = self._old.pop()
                self._modes[file] = stat.S_IMODE(file.stat().st_mode)
                file.unlink()

    def write(self, utterance_id: str, lattice: Lattice) -> None:
        """Write one lattice. The first call removes the old ones."""
        path = lattice_path(self.path, utterance_id, self._used)
        self.clear()
        write_slf(lattice, path, utterance_id)
        with suppress(KeyError, OSError):
            path.chmod(self._modes[path])


def _is_ours(path: Path) -> bool:
    try:
        with gzip.open(path) as file:
            return path.name.endswith(".slf.gz") and bool(_OUR_HEADER.match(file.read(1 << 14)))
    except (OSError, EOFError, zlib.error):
        return False


def lattice_path(folder: PathLike, utterance_id: str, used: set[str] | None = None) -> Path:
    """`folder/ID.slf.gz`. An id that is no safe file name is made one, and kept apart by a hash.

    So is one that differs only in case from another, given one set `used` for the whole folder.
    """
    return (
        Path(folder) / f"{hashed_file_name(utterance_id, set() if used is None else used)}.slf.gz"
    )


def lattice_files(folder: PathLike) -> list[Path]:
    """The .slf and .lat files in and below `folder`, compressed or not, sorted."""
    with explained("read", folder):
        files = [file for file in Path(folder).rglob("*") if EXTENSION.search(file.name)]
        return sorted(file for file in files if not (file.name.startswith(".") or file.is_dir()))
