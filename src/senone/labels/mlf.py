"""HTK's master label files: many label files in one, each under a pattern for its name."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import Path, PurePosixPath

from senone.labels import htk
from senone.labels.fields import LineError, spanning
from senone.labels.intervals import Alignment, Interval
from senone.runtime.errors import SenoneError
from senone.runtime.files import PathLike, numbered_lines, read_text

HEADER = "#!MLF!#"
_EXTENSIONS = (".lab", ".rec")


@dataclass(frozen=True)
class Entry:
    """The labels of all files that match a pattern, or the folder that holds their label files."""

    line: int
    pattern: str
    """`*` stands for any text and `?` for any one character."""
    alternatives: Sequence[htk.Labels] = ()
    folder: str | None = None
    deep: bool = False
    """Whether the folder repeats the subfolders of the recordings: `=>` and not `->`."""

    @property
    def id(self) -> str:
        """The name without its extension. Below a leading wildcard, folders are part of it."""
        path = PurePosixPath(self.pattern.removeprefix("*/"))
        return str(path.parent / path.stem) if self.pattern.startswith("*/") else path.stem

    def matches(self, path: str) -> bool:
        """Whether this entry is for a recording, given without its extension."""
        pattern = self.pattern.replace("[", "[[]")
        extensions = {*_EXTENSIONS, PurePosixPath(self.pattern).suffix} - {".*"}
        starts = ("", "/") if pattern.startswith("*/") else ("",)
        return any(fnmatchcase(a + path + z, pattern) for a in starts for z in extensions)


class MasterLabels:
    """A master label file, in which a recording finds its labels as it does in HTK."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        try:
            self.entries = list(_entries(read_text(path)))
        except LineError as error:
            raise SenoneError(f"{path}, {error}") from error
        self._by_name: dict[str, list[Entry]] = {}
        # By the end of the path that has no wildcard, read backwards: speakers may share names.
        self._by_ending: dict[tuple[str, ...], list[Entry]] = {}
        for entry in self.entries:
            name = PurePosixPath(entry.pattern).stem
            self._by_name.setdefault(name, []).append(entry)
            ending = takewhile({"*", "?"}.isdisjoint, _backwards(entry.pattern, name))
            self._by_ending.setdefault(tuple(ending), []).append(entry)

    def find(self, recording: PathLike) -> htk.Labels | None:
        """The best transcription in the first entry for an audio or feature file, if it has one.

        Data move, so an entry for a folder that is gone serves if no other has that file name.
        """
        path = Path(recording)
        named = self._by_name.get(path.stem, [])
        spellings = [os.path.splitext(p.as_posix())[0] for p in (path, path.absolute())]  # noqa: PTH122
        places = [_backwards(spelling, path.stem) for spelling in spellings]
        endings = {place[:length] for place in places for length in range(len(place) + 1)}
        fitting = (entry for ending in endings for entry in self._by_ending.get(ending, ()))
        for entry in sorted(fitting, key=lambda entry: entry.line):
            if any(map(entry.matches, spellings)):
                if entry.folder is None:
                    return entry.alternatives[0]
                if file := next(filter(os.path.isfile, self._label_files(entry, path)), None):
                    return htk.read_labels(file)[0]
        if len(named) == 1 and named[0].folder is None and "*" not in named[0].pattern:
            folder = Path(named[0].pattern).parent
            if not folder.parts or not os.path.isdir(folder):  # noqa: PTH112
                return named[0].alternatives[0]
        return None

    def _label_files(self, entry: Entry, recording: Path) -> Iterator[Path]:
        folders = recording.absolute().parent.parts[1:] if entry.deep else ()
        for root in (self.path.parent, Path()):
            for first in range(len(folders), -1, -1):
                yield root.joinpath(entry.folder or "", *folders[first:], f"{recording.stem}.lab")


def _backwards(path: str, name: str) -> tuple[str, ...]:
    """A file's name, and then its folders from the innermost."""
    return name, *reversed(path.split("/")[:-1])


def format_mlf(alignments: Sequence[Alignment], levels: int = 1, extension: str = "rec") -> str:
    """Words, or with 2 `levels` phones and words. Times count from the start of each utterance."""
    entries = (
        f"{htk.quote(f'*/{a.id}.{extension}')}\n{htk.format_labels(a.words, a.start, levels)}.\n"
        for a in alignments
    )
    return f"{HEADER}\n{''.join(entries)}"


def format_aligned(alignments: Sequence[Alignment]) -> str:
    """Phones and words as HERest trains on them: `sp` ends each word, and `sil` is around all."""

    def with_pauses(alignment: Alignment) -> Alignment:
        def silence(word: str, start: float, end: float) -> Interval:
            return Interval(word, start, end, parts=(Interval("sil", start, end),))

        words = alignment.words
        paused = [silence("<s>", alignment.start, words[0].start)]
        for word, end in zip(words, [*(w.start for w in words[1:]), words[-1].end], strict=True):
            paused.append(replace(word, parts=(*word.parts, Interval("sp", word.end, end))))
        return replace(alignment, words=(*paused, silence("</s>", words[-1].end, alignment.end)))

    return format_mlf([with_pauses(alignment) for alignment in alignments], 2, "lab")


def parse_mlf(text: str) -> Iterator[tuple[int, Alignment]]:
    """Each utterance, as HResults takes it: the lowest level of its first alternative."""
    for entry in _entries(text):
        if entry.folder is not None:
            raise LineError(entry.line, 'expected a file name such as "*/ID.lab", then its labels')
        labels = htk.lowest_level(entry.alternatives[0])
        yield entry.line, spanning(entry.id, (replace(label, score=None) for label in labels))


def _entries(text: str) -> Iterator[Entry]:
    lines = numbered_lines(text)
    number, header = next(lines, (1, ""))
    if header != HEADER:
        raise LineError(number, f"expected {HEADER}")
    for first, line in lines:
        if line == HEADER:  # of another file, which was joined to this one
            continue
        match htk.strings(first, line):
            case [pattern, "->" | "=>" as mode, folder]:
                yield Entry(first, pattern, folder=folder, deep=mode == "=>")
            case [pattern]:
                yield Entry(first, pattern, htk.parse_labels(_until_dot(lines, first, pattern)))
            case _:
                raise LineError(first, 'expected a file name such as "*/ID.lab", then its labels')


def _until_dot(lines: Iterator[tuple[int, str]], first: int, name: str) -> list[tuple[int, str]]:
    taken: list[tuple[int, str]] = []
    for number, line in lines:
        if line == ".":
            return taken
        if line.startswith('"') and line.endswith(('.lab"', '.rec"')):
            break
        taken.append((number, line))
    raise LineError(first, f"the labels of {name} do not end with a line holding a dot")
