"""LibriSpeech: `SUBSET/SPEAKER/CHAPTER/` holds the audio and `SPEAKER-CHAPTER.trans.txt`."""

from collections.abc import Sequence
from pathlib import Path

from senone.corpus.genders import gender_of
from senone.corpus.layouts.entries import Entries, Entry
from senone.corpus.locating import Finder
from senone.corpus.utterance import Gender, Job
from senone.runtime.files import numbered_lines, read_text

EXTENSION = ".trans.txt"


def subset_of(chapter: str) -> str:
    """The folders above the speaker's, in the relative path of a chapter's transcripts."""
    *folders, name = chapter.split("/")
    return "/".join(folders[:-2]) if name == "-".join(folders[-2:]) + EXTENSION else ""


def read_chapters(chapters: Sequence[Path], job: Job) -> Entries:
    """Lines of `SPEAKER-CHAPTER-NUMBER WORD WORD ...`."""
    genders = _genders(chapters[0])
    for path in chapters:
        lines = [(number, line.split()) for number, line in numbered_lines(read_text(path))]
        find = Finder(path, (fields[0] for _, fields in lines))
        for number, (id, *words) in lines:
            speaker = id.partition("-")[0]
            entry = Entry(f"{path}, line {number}", id, find(id), " ".join(words), id, speaker)
            yield entry._replace(gender=genders.get(speaker))


def _genders(chapter: Path) -> dict[str, Gender | None]:
    """From the lines `ID | SEX | ...` of the file beside the subsets."""
    files = (folder / "SPEAKERS.TXT" for folder in chapter.absolute().parents[:4])
    path = next(filter(Path.is_file, files), None)
    rows = (line.split("|") for _, line in numbered_lines(read_text(path) if path else "", ";"))
    return {row[0].strip(): gender_of(row[1]) for row in rows if row[1:]}
