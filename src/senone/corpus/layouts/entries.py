"""What all lists of recordings come down to: entries, which become the utterances of a corpus."""

import math
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from senone.corpus.listing import AUDIO_EXTENSION, FEATURE_EXTENSIONS
from senone.corpus.names import as_file_name, as_id, composed, distinct, folded
from senone.corpus.utterance import Command, Corpus, Gender, Job, Utterance
from senone.runtime.arrays import Seconds
from senone.runtime.errors import Problem

MARKS = frozenset({"<s>", "</s>", "<sil>", "!enter", "!exit", "sent-start", "sent-end"})
"""What Sphinx's and HTK's transcripts hold beside words, in lower case."""

_EXTENSION = re.compile("|".join([AUDIO_EXTENSION.pattern, *FEATURE_EXTENSIONS, "raw"]), re.I)


class Entry(NamedTuple):
    """One item of a list. What is left empty follows from `name`."""

    place: str
    """The file and line, for messages."""
    name: str
    """The audio as the list spells it. Ids come from this, so they hold without the audio too."""
    audio: Path | Command
    text: str | None = None
    id: str = ""
    speaker: str = ""
    recording: str = ""
    start: Seconds = 0.0
    end: Seconds | None = None
    channel: int | None = None
    gender: Gender | None = None


Entries = Iterator[Entry | Problem]


class Finder:
    """Finds the files that a list names, with or without their extensions."""

    def __init__(self, listing: Path, *usual: str | Path) -> None:
        """It looks beside `listing`, in `usual` folders, above it, and in the working folder."""
        folder = listing.parent
        below = filter(Path.is_dir, (folder / name for name in usual))
        self._roots = [folder, *below, *folder.absolute().parents[:2], Path()]
        self._likeliest = folder
        self._folders: dict[Path, dict[str, str]] = {}

    def __call__(self, name: str) -> Path:
        """The file, or where it should be."""
        for root in self._roots:
            path = root / name.replace("\\", "/")
            if found := self._files_in(path.parent).get(composed(path.name)):
                self._likeliest = root
                return path if found == path.name else path.with_name(found)
        return self._likeliest / name

    def _files_in(self, folder: Path) -> dict[str, str]:
        if folder not in self._folders:
            try:
                with os.scandir(folder) as listing:
                    names = sorted(entry.name for entry in listing if not entry.is_dir())
            except (OSError, ValueError):
                names = []
            # Where files share a stem the last one wins, and that should be audio.
            names.sort(key=lambda n: bool(AUDIO_EXTENSION.fullmatch(n.rpartition(".")[2].lower())))
            forms = (stem_of, str)
            self._folders[folder] = {composed(form(n)): n for form in forms for n in names}
        return self._folders[folder]


def stem_of(name: str) -> str:
    """The last part of a path from any system, without the extension of an audio file."""
    name = name.replace("\\", "/").rpartition("/")[2]
    stem, _, extension = name.rpartition(".")
    return stem if stem and _EXTENSION.fullmatch(extension) else name


def shared_length(sequences: Sequence[list[str]]) -> int:
    """How many items all `sequences` have in common at their start."""
    return len(os.path.commonprefix(sequences))  # noqa: RUF071


def as_corpus(items: Iterable[Entry | Problem], job: Job) -> Corpus:
    """The utterances of `items`, in their order. An entry that is listed twice counts once."""
    problems: list[Problem] = []
    unique: dict[tuple[object, ...], Entry] = {}
    for item in items:
        if isinstance(item, Problem):
            problems.append(item)
        else:
            unique.setdefault(item[2:], item)
    entries = list(unique.values())
    utterances = list(_named(entries))
    places: dict[str, list[str]] = {}
    for entry, utterance in zip(entries, utterances, strict=True):
        places.setdefault(utterance.id, []).append(entry.place)
    usable = []
    for entry, each in zip(entries, utterances, strict=True):
        if len(same := places[each.id]) > 1:
            reason = f"{same[same[0] == entry.place]} lists it differently; keep one of them"
        elif not 0 <= each.start < (math.inf if each.end is None else each.end):
            reason = "the start must be 0 or more, and the end after it"
        elif each.text is None and job.need_text:
            reason = "no transcript"
        else:
            keeps_channel = job.channel is None or each.channel is not None
            usable.append(each if keeps_channel else replace(each, channel=job.channel))
            continue
        problems.append(Problem(each.id, f"{entry.place}: {reason}"))
    return Corpus(tuple(usable), tuple(problems))


def _named(entries: Sequence[Entry]) -> Iterator[Utterance]:
    """Ids and speakers that are not given are those that a folder of the same files would have."""
    files = {entry.audio: entry for entry in entries}
    parents = [entry.name.replace("\\", "/").split("/")[:-1] for entry in files.values()]
    shared = shared_length(parents)
    folders = ["/".join(parts[shared:]) for parts in parents]
    stems = [as_id(entry.recording or stem_of(entry.name)) for entry in files.values()]
    paths = (f"{folder}/{stem}".lstrip("/") for folder, stem in zip(folders, stems, strict=True))
    recordings = distinct(stems, [as_id(path.replace("/", "_")) for path in paths])
    names = distinct(list(map(as_file_name, recordings)), key=folded)
    known = dict(zip(files, zip(recordings, names, folders, strict=True), strict=True))
    spans = Counter(audio for audio, *_ in {(e.audio, e.start, e.end, e.channel) for e in entries})
    numbers: Counter[str] = Counter()
    for e in entries:
        recording, name, folder = known[e.audio]
        numbers[recording] += 1
        own = recording if spans[e.audio] == 1 else f"{recording}-{numbers[recording]:04d}"
        text = None if e.text is None else " ".join(e.text.split())
        id, speaker = as_id(e.id) or own, composed(e.speaker) or folder or recording
        yield Utterance(
            id, speaker, e.audio, recording, text, e.start, e.end, e.channel, name, gender=e.gender
        )
