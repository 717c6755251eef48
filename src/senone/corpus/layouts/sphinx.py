"""SphinxTrain's lists: `etc/NAME.fileids` and `etc/NAME.transcription`, with the audio in `wav`."""

import re
from collections import defaultdict, deque
from pathlib import Path

from senone.corpus.layouts.entries import MARKS, Entries, Entry
from senone.corpus.locating import Finder, stem_of
from senone.corpus.names import composed
from senone.corpus.utterance import Job
from senone.runtime.errors import Problem, SenoneError
from senone.runtime.files import numbered_lines, read_text

_FRAMES_A_SECOND = 100
_SEGMENT = re.compile(r"(\S+)\s+(\d{1,9})\s+(-1|\d{1,9})(?:\s+(\S+))?")
_TRANSCRIPT = re.compile(r"(.*)\(((?:[^()]|\([^()]*\))+)\)")
_VARIANT = re.compile(r"(?<=\S)\(\d+\)$")


def read_sphinx(path: Path, job: Job) -> Entries:
    """The recordings of either list. They pair by id, and in order where files share a name."""
    files, texts = path.with_suffix(".fileids"), path.with_suffix(".transcription")
    if job.need_text and not texts.is_file():
        raise SenoneError(f"{files} has no file {texts.name} with the transcripts beside it")
    transcripts: dict[str, deque[tuple[int, str]]] = defaultdict(deque)
    names = []
    for number, line in numbered_lines(read_text(texts) if texts.is_file() else ""):
        if match := _TRANSCRIPT.fullmatch(line):
            words = (_VARIANT.sub("", word) for word in match[1].split())
            text = " ".join(word for word in words if word.lower() not in MARKS)
            names.append((number, match[2].strip()))
            transcripts[composed(stem_of(match[2].strip()))].append((number, text))
        elif job.need_text:
            yield Problem(f"{texts}, line {number}", "expected WORD WORD ... (ID)")
    listing = files if files.is_file() or files == path else texts
    lines = numbered_lines(read_text(files)) if listing == files else names
    segments = {
        number: match.groups("") if (match := _SEGMENT.fullmatch(line)) else (line, "0", "-1", "")
        for number, line in lines
    }
    usual = (listing.absolute().parent.parent / "wav", "wav")
    find = Finder(listing, (name for name, *_ in segments.values()), *usual)
    for number, (name, first, last, id) in segments.items():
        unpaired = transcripts[composed(id or stem_of(name))]
        start, end = int(first) / _FRAMES_A_SECOND, int(last) / _FRAMES_A_SECOND
        entry = Entry(f"{listing}, line {number}", name, find(name), id=id, start=start)
        yield entry._replace(
            text=unpaired.popleft()[1] if unpaired else None, end=None if end < 0 else end
        )
    for id, left in transcripts.items() if job.need_text else ():
        yield from (Problem(id, f"{texts}, line {n}: no audio in {files.name}") for n, _ in left)
