"""Finding the files that a list names. One base folder serves the whole list."""

import os
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from senone.corpus.listing import AUDIO_EXTENSION, FEATURE_EXTENSIONS
from senone.corpus.names import composed
from senone.runtime.errors import SenoneError
from senone.runtime.guard import declare_inputs
from senone.runtime.progress import log


class Finder:
    """Finds the `names` in the file `listing`, with or without their extensions.

    Relative paths start at the list's folder or one of the layout's `usual` folders, whichever has
    the most of the files. Only if these have none do they start at one of the two folders above,
    or at the working directory, as in Kaldi's recipes.
    """

    def __init__(self, listing: Path, names: Iterable[str], *usual: str | Path) -> None:
        self._contents: dict[tuple[Path, str], tuple[Path, dict[str, str]]] = {}
        self._names: dict[str, set[str]] = defaultdict(set)
        """The relative ones, by folder."""
        for name in names:
            folder, slash, file = name.replace("\\", "/").rpartition("/")
            self._names[folder + slash].add(composed(file))
        self._names = {f: files for f, files in self._names.items() if not Path(f).anchor}
        self._base = self._choose_base(listing, usual)

    def __call__(self, name: str) -> Path:
        """The file, or where it should be. It is declared as an input."""
        folder, slash, file = name.replace("\\", "/").rpartition("/")
        place, files = self._files_in(self._base, folder + slash)
        path = place / match if (match := files.get(composed(file))) else self._base / name
        declare_inputs(path)
        return path

    def _choose_base(self, listing: Path, usual: Iterable[str | Path]) -> Path:
        near = [listing.parent, *(listing.parent / name for name in usual)]
        # A bare name that is missing here may well be another recording's in a folder above.
        are_bare = self._names.keys() == {""}
        above = () if are_bare else Path(os.path.abspath(listing)).parents[1:3]  # noqa: PTH100
        far = [Path(), *above]
        bases = {os.path.realpath(base): base for base in (*near, *far)[::-1]}.values()
        held = {b: files for b in (*near, *far) if b in bases and (files := self._held_by(b))}
        choices = [base for base in near if base in held] or list(held)
        base = max(choices, key=lambda base: len(held[base]), default=listing.parent)
        rivals = (b for b in held if len(held[b]) >= len(held[base]) and b != base)
        rival = next((b for b in rivals if _real(held[b]) != _real(held[base])), None)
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

    def _held_by(self, base: Path) -> list[tuple[Path, str]]:
        """The folder and name of the file that each relative name would stand for."""
        held = []
        for folder, names in self._names.items():
            place, files = self._files_in(base, folder)
            held += [(place, files[name]) for name in names & files.keys()]
        return held

    def _files_in(self, base: Path, folder: str) -> tuple[Path, dict[str, str]]:
        """The folder's path, and its files by their names with and without extensions."""
        if not (contents := self._contents.get((base, folder))):
            try:
                with os.scandir(base / folder) as listing:
                    names = sorted(e.name for e in listing if e.is_symlink() or not e.is_dir())
            except (OSError, ValueError):
                names = []
            # Where files share a stem the last one wins, and that should be audio.
            names.sort(key=lambda name: _rank(name.rpartition(".")[2]))
            files = {composed(form(name)): name for form in (stem_of, str) for name in names}
            contents = self._contents[base, folder] = base / folder, files
        return contents


def _real(files: list[tuple[Path, str]]) -> set[str]:
    return {os.path.realpath(folder / name) for folder, name in files}


@lru_cache
def _rank(extension: str) -> int:
    """2 for audio, 1 for features or raw samples, and 0 for any other."""
    extension = extension.lower()
    return 2 if AUDIO_EXTENSION.fullmatch(extension) else extension in (*FEATURE_EXTENSIONS, "raw")


def stem_of(name: str) -> str:
    """The last part of a path from any system, without the extension of an audio file."""
    name = name.replace("\\", "/").rpartition("/")[2]
    stem, _, extension = name.rpartition(".")
    return stem if stem and _rank(extension) else name
