"""What all lists of recordings come down to: entries, which become the utterances of a corpus."""

import math
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from senone.corpus.locating import stem_of
from senone.corpus.names import as_file_name, as_id, composed, distinct, folded
from senone.corpus.utterance import Command, Corpus, Gender, Job, Utterance
from senone.runtime.arrays import Seconds
from senone.runtime.errors import Problem

MARKS = frozenset({"<s>", "</s>", "<sil>", "!enter", "!exit", "sent-start", "sent-end"})
"""What Sphinx's and HTK's transcripts hold beside words, in lower case."""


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
    split: str = ""


Entries = Iterator[Entry | Problem]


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
            unique.setdefault(item[2:-1], item)
    entries = list(unique.values())
    utterances = list(_named(entries))
    places: dict[str, list[str]] = {}
    for entry, utterance in zip(entries, utterances, strict=True):
        places.setdefault(utterance.id, []).append(entry.place)
    usable = []
    for entry, utterance in zip(entries, utterances, strict=True):
        if len(same := places[utterance.id]) > 1:
            reason = f"{same[same[0] == entry.place]} lists it differently; keep one of them"
        elif not 0 <= utterance.start < (math.inf if utterance.end is None else utterance.end):
            reason = "the start must be 0 or more, and the end after it"
        elif utterance.text is None and job.need_text:
            reason = "no transcript"
        else:
            keeps_channel = job.channel is None or utterance.channel is not None
            usable.append(utterance if keeps_channel else replace(utterance, channel=job.channel))
            continue
        problems.append(Problem(utterance.id, f"{entry.place}: {reason}"))
    return Corpus(tuple(usable), tuple(dict.fromkeys(problems)))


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
        default_id = recording if spans[e.audio] == 1 else f"{recording}-{numbers[recording]:04d}"
        text = None if e.text is None else " ".join(e.text.split())
        id, speaker = as_id(e.id) or default_id, composed(e.speaker) or folder or recording
        yield Utterance(
            id, speaker, e.audio, recording, text, e.start, e.end, e.channel, name, gender=e.gender
        )
