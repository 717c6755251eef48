"""Finding the files that a list names. One base folder serves the whole list."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from senone.corpus.listing import AUDIO_EXTENSION, FEATURE_EXTENSIONS
from senone.corpus.names import composed
from senone.runtime.errors import SenoneError
from senone.runtime.guard import declare_inputs
from senone.runtime.progress import log

_EXTENSION = re.compile("|".join([AUDIO_EXTENSION.pattern, *FEATURE_EXTENSIONS, "raw"]), re.I)


class Finder:
    """Finds the `names` in the file `listing`, with or without their extensions.

    Relative paths start at the list's folder or one of the layout's `usual` folders, whichever has
    the most of the files. Only if these have none do they start at one of the two folders above,
    or at the working directory, as in Kaldi's recipes.
    """

    def __init__(self, listing: Path, names: Iterable[str], *usual: str | Path) -> None:
        self._contents: dict[Path, dict[str, str]] = {}
        self._names: dict[str, set[str]] = defaultdict(set)
        """The relative ones, by folder."""
        for name in names:
            folder, slash, file = name.replace("\\", "/").rpartition("/")
            if not os.path.isabs(folder + slash):  # noqa: PTH117
                self._names[folder].add(composed(file))
        self._base = self._choose_base(listing, usual)

    def __call__(self, name: str) -> Path:
        """The file, or where it should be. It is declared as an input."""
        path = self._base / name.replace("\\", "/")
        if (file := self._files_in(path.parent).get(composed(path.name))) is None:
            path = self._base / name
        elif file != path.name:
            path = path.with_name(file)
        declare_inputs(path)
        return path

    def _choose_base(self, listing: Path, usual: Iterable[str | Path]) -> Path:
        near = [listing.parent, *(listing.parent / name for name in usual)]
        far = [Path(), *Path(os.path.abspath(listing)).parents[1:3]]  # noqa: PTH100
        held = {base: files for base in (*near, *far) if (files := self._held_by(base))}
        choices = [base for base in near if base in held] or list(held)
        base = max(choices, key=lambda base: len(held[base]), default=listing.parent)
        rivals = (b for b in held if len(held[b]) >= len(held[base]) and b != base)
        rival = next((b for b in rivals if not _are_same(held[b], held[base])), None)
        if rival and base not in near:
            raise SenoneError(
                f"the paths in {listing} could start at {base.absolute()} or at "
                f"{rival.absolute()}; make them absolute, or relative to the list"
            )
        if rival:
            log.warning(
                "The paths in %s start at %s, though %s has files of these names too",
                *(listing, base.absolute(), rival.absolute()),
            )
        elif base not in near and "" in self._names:
            log.warning("The files in %s are taken from %s", listing, base.absolute())
        return base

    def _held_by(self, base: Path) -> dict[tuple[str, str], tuple[Path, str]]:
        """The folder and name of the file that each relative name would stand for."""
        held = {}
        for folder, names in self._names.items():
            files = self._files_in(place := base / folder)
            held.update({(folder, name): (place, files[name]) for name in names & files.keys()})
        return held

    def _files_in(self, folder: Path) -> dict[str, str]:
        if folder not in self._contents:
            try:
                with os.scandir(folder) as listing:
                    names = sorted(e.name for e in listing if e.is_symlink() or not e.is_dir())
            except (OSError, ValueError):
                names = []
            # Where files share a stem the last one wins, and that should be audio.
            names.sort(key=lambda n: bool(AUDIO_EXTENSION.fullmatch(n.rpartition(".")[2].lower())))
            forms = (stem_of, str)
            self._contents[folder] = {composed(form(n)): n for form in forms for n in names}
        return self._contents[folder]


def _are_same(*choices: dict[tuple[str, str], tuple[Path, str]]) -> bool:
    """Whether two base folders lead to the same files, as links and `..` make them do."""
    folders = {folder for held in choices for folder, _ in held.values()}
    real = {folder: os.path.realpath(folder) for folder in folders}
    one, other = ({(real[folder], name) for folder, name in held.values()} for held in choices)
    return one == other or _real_paths(one) == _real_paths(other)


def _real_paths(files: Iterable[tuple[str, str]]) -> set[str]:
    return {os.path.realpath(Path(*file)) for file in files}


def stem_of(name: str) -> str:
    """The last part of a path from any system, without the extension of an audio file."""
    name = name.replace("\\", "/").rpartition("/")[2]
    stem, _, extension = name.rpartition(".")
    return stem if stem and _EXTENSION.fullmatch(extension) else name
