"""The files under a folder, and what their names say of them."""

import os
import re
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from senone.corpus.names import composed
from senone.runtime.errors import Problem
from senone.runtime.guard import declare_inputs
from senone.runtime.progress import log

if TYPE_CHECKING:
    from senone.corpus.timit import Sentence

_VIDEO = "mp4|m4v|mov|mkv|webm|ogv|wmv|asf|3g[2p]|3gpp|avi|flv|mpe?g|m2?ts|mxf"
AUDIO_EXTENSION = re.compile(
    "wav|wave|bwf|flac|mp[23]|mpga|ogg|oga|opus|spx|sph|nist|wv[12]?|aif[fc]?|au|snd|caf|w64|rf64|"
    f"gsm|m4[ab]|aac|ac3|wma|weba|mka|amr|awb|3ga|ape|{_VIDEO}"
)
FEATURE_EXTENSIONS = ("mfc", "mfcc", "fbk", "plp", "htk")
"""HTK's. They count where there is no audio."""
LIBRITTS_TEXTS = ("normalized.txt", "original.txt")
SUBTITLES = ("srt", "vtt", "ass", "ssa")
_IN_A_LANGUAGE = re.compile(r"(.+)\.[a-z]{2,3}(?:[-_]\w{2,4})?")
_listed: ContextVar[dict[Path, list[str]]] = ContextVar("listed")


class File(NamedTuple):
    """A file that was found in the input."""

    folder: str
    """Relative to the input, ending in a slash unless it is empty."""
    stem: str
    extension: str
    path: Path
    is_draft: bool = False
    """Whether it is an ELAN file that senone made."""

    @property
    def place(self) -> str:
        """What a recording and its transcript have in common."""
        return composed(self.folder + self.stem)

    @property
    def in_timit(self) -> "Sentence | None":
        """What its path says of it, if it is named as TIMIT's files are."""
        if self.stem[:2].lower() not in ("sa", "si", "sx"):
            return None
        from senone.corpus.timit import sentence_of

        return sentence_of(self.path)


class Folder(NamedTuple):
    """The files under a folder, and its subfolders that could not be listed."""

    files: list[File]
    problems: list[Problem]


def list_folder(path: Path) -> Folder:
    """All visible files, at any depth."""
    problems: list[Problem] = []
    return Folder(_with_long_extensions(list(_walk(path, "", set(), problems))), problems)


@contextmanager
def listing_folders_once() -> Iterator[None]:
    """For reading many files one by one, each of which would list its folder anew."""
    token = _listed.set({})
    try:
        yield
    finally:
        _listed.reset(token)


def files_beside(path: Path) -> list[File]:
    """The file `path`, and then those in its folder that have its stem."""
    named = _file(path.parent, "", path.name)
    listed = _listed.get({})
    if path.parent not in listed:
        listed[path.parent] = sorted(os.listdir(path.parent), key=composed)  # noqa: PTH208
    names = listed[path.parent]
    # The names that start with the stem and a point, after which the slash sorts.
    stem = composed(_without_language(named).stem)
    first, last = (bisect_left(names, stem + mark, key=composed) for mark in "./")
    alike = _with_long_extensions([_file(path.parent, "", name) for name in names[first:last]])
    if named.extension in SUBTITLES:
        named = next((file for file in alike if file.path == path), named)
    return [named, *(file for file in alike if file.place == named.place)]


def is_recording(file: File) -> bool:
    """Whether it is named as audio is."""
    return AUDIO_EXTENSION.fullmatch(file.extension) is not None


def recordings_in(files: list[File]) -> list[File]:
    """The audio and video files. A WAV stands for the video of its name, as its extracted sound."""
    extracted = {file.place for file in files if file.extension == "wav"}
    videos = {f for f in files if re.fullmatch(_VIDEO, f.extension) and f.place in extracted}
    if videos:
        log.info("Videos such as %s are passed over for the WAVs of their names", min(videos).path)
        declare_inputs(*(video.path for video in videos))
    return [file for file in files if is_recording(file) and file not in videos]


def _file(parent: Path, folder: str, name: str) -> File:
    stem, dot, extension = name.rpartition(".")
    return File(folder, stem if dot else name, extension.lower() if dot else "", parent / name)


def _walk(path: Path, folder: str, seen: set[str], problems: list[Problem]) -> Iterator[File]:
    """The visible files under `path`, sorted. Links are followed, but to no folder twice."""
    if (real := os.path.realpath(path)) in seen:
        return
    seen.add(real)
    try:
        with os.scandir(path) as listing:
            entries = sorted((entry.name, _is_folder(entry)) for entry in listing)
    except OSError as error:
        problems.append(Problem(str(path), f"cannot be listed: {error.strerror}"))
        return
    for name, is_folder in entries:
        if name.startswith("."):
            continue
        if is_folder:
            yield from _walk(path / name, f"{folder}{name}/", seen, problems)
        else:
            yield _file(path, folder, name)


def _is_folder(entry: os.DirEntry[str]) -> bool:
    """Unlike `entry.is_dir`, this does not fail on a loop of links."""
    return os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()  # noqa: PTH112


def _with_long_extensions(files: list[File]) -> list[File]:
    """LibriTTS's `X.normalized.txt` belongs to `X.wav`, unless there is an `X.normalized.wav`.

    So do the subtitles `X.en.srt`.
    """
    recorded = {file.place for file in files if is_recording(file)}
    for n, file in enumerate(files):
        stem, _, form = file.stem.rpartition(".")
        extension = f"{form.lower()}.{file.extension}"
        if stem and extension in LIBRITTS_TEXTS and file.place not in recorded:
            files[n] = file._replace(stem=stem, extension=extension)
        elif file.place not in recorded:
            files[n] = _without_language(file)
    return files


def _without_language(file: File) -> File:
    match = file.extension in SUBTITLES and _IN_A_LANGUAGE.fullmatch(file.stem)
    return file._replace(stem=match[1]) if match else file
