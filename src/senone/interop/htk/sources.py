"""Finding the files of a model. HTK has no fixed names, so they are known by their content."""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from senone.interop.htk.config import DEFAULTS, Config, is_prosodylab, read_config, target_kind
from senone.interop.htk.contexts import Trees, leaves_of, read_hmm_list, read_trees, split_name
from senone.interop.htk.mmf import Hmm, HmmSet, read_mmf
from senone.runtime.errors import SenoneError
from senone.runtime.files import decode_head, explained
from senone.runtime.progress import log

_HEAD = 1 << 14  # bytes
_ROLES = {
    "definitions": re.compile(r"\A\s*(~[a-z][\s\"<:]|<BEGINHMM>)", re.I | re.A),
    "config": re.compile(r"^[ \t]*(\w+[ \t]*:[ \t]*)?\w+[ \t]*=|^#include", re.M | re.A),
    "trees": re.compile(r"\A\s*(QS\s|\S+\[\d+\]\s)"),
}
_DICTIONARIES = ("dict", "dict.txt", "dictionary")


def role_of(path: Path) -> str:
    """One of `_ROLES`, or else "list"."""
    head = _head(path)
    if is_prosodylab(path):
        return "config"
    return next((role for role, mark in _ROLES.items() if mark.search(head)), "list")


def definition_files(path: Path) -> list[Path]:
    """The files of HMMs that `path` stands for, those with shared macros first."""
    folder = path if path.is_dir() else path.parent
    if path.is_dir() and not (folder / "hmmdefs").is_file():
        files = _files_in(folder)
    else:
        files = [folder / "macros", folder / "hmmdefs" if path.is_dir() else path]
    definitions = {f: None for f in files if f.is_file() and role_of(f) == "definitions"}
    if not (path.is_dir() or path in definitions):
        return []
    return sorted(definitions, key=lambda file: file.name not in ("macros", "vFloors"))


@dataclass
class Sources:
    """A model's files: those that are given, or else those in its folder or the one above."""

    path: Path
    given: Sequence[Path]
    used: list[Path] = field(default_factory=list)

    def __post_init__(self) -> None:
        folder = self.path if self.path.is_dir() else self.path.parent
        above = (
            Path(os.path.realpath(folder)).parent if folder.name in ("", "..") else folder.parent
        )
        self._given = {file: role_of(file) for file in self.given}
        self._near: dict[Path, dict[Path, str]] = {folder: {}, above: {}}
        for place, roles in self._near.items():
            for file in _files_in(place):
                with suppress(SenoneError):
                    roles[file] = role_of(file)

    def hmm_set(self) -> HmmSet:
        files = _having(self._given, "definitions") + definition_files(self.path)
        files = list({os.path.realpath(file): file for file in files}.values())
        self.used += files
        if not (hmm_set := read_mmf(files)).hmms:
            raise SenoneError(f"{self.path} defines no HMM; name hmmdefs, or its folder")
        return hmm_set

    def config(self, hmm_set: HmmSet) -> Config:
        """The merged configurations for the model's parameter kind; HCopy's and HERest's differ."""
        if named := _having(self._given, "config"):
            self.used += named
            return {name: value for file in named for name, value in read_config(file).items()}
        merged: Config = {}
        for roles in self._near.values():
            for file in filter(_is_about_features, _having(roles, "config")):
                if (
                    kind := target_kind(config := read_config(file))
                ) and kind.base == hmm_set.kind.base:
                    self.used.append(file)
                    _merge(merged, config)
            if "TARGETRATE" in merged:
                break
        return merged

    def logical(self, hmm_set: HmmSet) -> dict[str, Hmm]:
        """The HMM of each name: by the longest list that fits the definitions, and by those."""

        def read(file: Path) -> dict[str, str]:
            first = _head(file).strip().partition("\n")[0].split()
            if not (file in self.given or _is_tying(file) or hmm_set.hmms.keys() & first):
                return {}
            if lacking := set((names := read_hmm_list(file)).values()) - hmm_set.hmms.keys():
                raise SenoneError(f"{file} lists {min(lacking)}, which {self.path} does not define")
            return names

        names = self._longest("list", read, hmm_set)
        return hmm_set.hmms | {name: hmm_set.hmms[physical] for name, physical in names.items()}

    def trees(self, hmm_set: HmmSet) -> Trees:
        """The decision trees whose leaves are the model's states."""

        def read(file: Path) -> Trees:
            if lacking := leaves_of(trees := read_trees(file)) - hmm_set.states.keys():
                raise SenoneError(f"{file} has the state {min(lacking)}, which {self.path} lacks")
            return trees

        return self._longest("trees", read, hmm_set)

    def beside(self, *names: str) -> Path | None:
        """The nearest file with one of the names."""
        files = (folder / name for folder in self._near for name in names)
        if file := next(filter(Path.is_file, files), None):
            self.used.append(file)
        return file

    def dictionary(self) -> Path | None:
        return self.beside(*_DICTIONARIES)

    def _longest(self, role: str, read: Callable[[Path], dict], hmm_set: HmmSet) -> dict:
        """A file that is not given and does not fit is taken to be for another step of training."""
        readings = {file: read(file) for file in _having(self._given, role)}
        has_contexts = any(split_name(name)[1] != name for name in hmm_set.hmms)
        for roles in self._near.values():
            for file in () if any(readings.values()) else _having(roles, role):
                try:
                    readings[file] = read(file)
                except SenoneError as error:
                    if has_contexts and _is_tying(file):
                        log.warning("Going on without a file of the tying: %s", error)
        if not any(readings.values()):
            return {}
        self.used.append(best := max(readings, key=lambda file: len(readings[file])))
        return readings[best]


def _having(roles: dict[Path, str], role: str) -> list[Path]:
    return [file for file, its_role in roles.items() if its_role == role]


def _is_tying(path: Path) -> bool:
    return path.name.lower().startswith(("tiedlist", "trees"))


def _is_about_features(config: Path) -> bool:
    """Scripts have lines of NAME=VALUE too, but few."""
    if is_prosodylab(config):
        return "HCopy" in _head(config)
    lines = [line for line in _head(config).upper().splitlines() if line.split("#")[0].strip()]
    settings = [line for line in lines if _ROLES["config"].match(line)]
    return 2 * len(settings) > len(lines) and any("TARGETKIND" in line for line in settings)


def _merge(merged: Config, config: Config) -> None:
    for name, setting in config.items():
        if merged.setdefault(name, setting).value != setting.value and name in DEFAULTS:
            raise SenoneError(
                f"{name} differs between {merged[name].place} and {setting.place}; "
                "give the configuration that HCopy used, with --with"
            )


def _files_in(folder: Path) -> list[Path]:
    with suppress(OSError):
        return sorted(f for f in folder.iterdir() if not f.name.startswith(".") and f.is_file())
    return []


def _head(path: Path) -> str:
    with explained("read", path), path.open("rb") as file:
        return decode_head(file.read(_HEAD))
