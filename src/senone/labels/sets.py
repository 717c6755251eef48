"""Finished alignments, from any tool: TextGrids, our JSON, and TIMIT's .wrd and .phn files."""

import re
from collections.abc import Iterable
from pathlib import Path

from senone.labels.fields import LineError, expecting
from senone.labels.formats import read_alignments
from senone.labels.intervals import Alignment, Interval
from senone.labels.textgrid import SPEAKER_MARK, read_textgrid
from senone.runtime.errors import Problem, SenoneError
from senone.runtime.files import PathLike, numbered_lines, read_text

Tiers = dict[str, dict[str, list[Interval]]]
"""The labels of one recording, by level (`words` or `phones`) and then by speaker."""

_TIMIT_LEVELS = {".wrd": "words", ".phn": "phones"}
_TIMIT_RATE = 16000
# Where a recording has files of several kinds, the first kind is read.
_EXTENSIONS = (*_TIMIT_LEVELS, ".textgrid", ".json")
_TIER_NAME = re.compile(rf"(?:(.*){SPEAKER_MARK})?(word|phone)s?(?: \d+)?", re.IGNORECASE)


def alignment_files(path: PathLike) -> dict[str, Path]:
    """The alignment files at or below `path`, by relative path without the extension."""
    path = Path(path)
    root, files = (path, path.rglob("*")) if path.is_dir() else (path.parent, iter([path]))
    kept = [f for f in files if f.suffix.lower() in _EXTENSIONS and not f.name.startswith(".")]
    kept.sort(key=lambda file: -_EXTENSIONS.index(file.suffix.lower()))
    return dict(sorted({f.relative_to(root).with_suffix("").as_posix(): f for f in kept}.items()))


def read_alignment_set(path: PathLike) -> tuple[dict[str, Tiers], list[Problem]]:
    """The recordings of a file or folder, and the folder's files that could not be read."""
    recordings: dict[str, Tiers] = {}
    problems = []
    for name, file in alignment_files(path).items():
        try:
            recordings |= _read_file(name, file)
        except SenoneError as error:
            problems.append(Problem(name, str(error)))
    if not recordings:
        lack = f"{path} has no alignments; give TextGrid, JSON, .wrd or .phn files"
        raise SenoneError(problems[0].reason if problems else lack)
    return recordings, problems


def tiers_beside(audio: Path) -> Tiers:
    """The labels in the .phn and .wrd files, or else the TextGrid, named as `audio` is."""
    if file := _beside(audio, ".phn") or _beside(audio, ".wrd"):
        is_audio = audio.suffix.lower() not in (".lab", ".txt", *_EXTENSIONS) and audio.is_file()
        return _read_timit(file, audio if is_audio else None)
    file = _beside(audio, ".TextGrid")
    return _read_tiers(file) if file else {}


def _read_file(name: str, file: Path) -> dict[str, Tiers]:
    if file.suffix.lower() == ".json":
        recordings = tiers_of(read_alignments(file))
        return recordings if len(recordings) > 1 else {name: next(iter(recordings.values()), {})}
    return {name: _read_timit(file) if file.suffix.lower() in _TIMIT_LEVELS else _read_tiers(file)}


def tiers_of(alignments: Iterable[Alignment]) -> dict[str, Tiers]:
    """The words and phones of utterances, by recording."""
    recordings: dict[str, Tiers] = {}
    for a in alignments:
        tiers = recordings.setdefault(a.recording or a.id, {"words": {}, "phones": {}})
        for level, speakers in tiers.items():
            speakers.setdefault(a.speaker, []).extend(getattr(a, level))
    return recordings


def _read_tiers(file: Path) -> Tiers:
    tiers: Tiers = {}
    for name, intervals in read_textgrid(file).items():
        if match := _TIER_NAME.fullmatch(name):
            speakers = tiers.setdefault(match[2].lower() + "s", {})
            speakers.setdefault(match[1] or "", []).extend(intervals)
    if not tiers:
        raise SenoneError(f"{file} has no tier called words or phones; rename the tiers to compare")
    return tiers


def _read_timit(file: Path, audio: Path | None = None) -> Tiers:
    """Both levels, whichever is named. Times are in samples of the audio beside them."""
    rate = _sample_rate(audio) if (audio := audio or _beside(file, ".wav")) else _TIMIT_RATE
    files = {level: _beside(file, extension) for extension, level in _TIMIT_LEVELS.items()}
    return {level: {"": read_samples(path, rate)} for level, path in files.items() if path}


def _beside(file: Path, extension: str) -> Path | None:
    spellings = map(file.with_suffix, (extension, extension.upper(), extension.lower()))
    existing = next(filter(Path.is_file, spellings), None)
    return file if file.suffix.lower() == extension.lower() else existing


def _sample_rate(audio: Path) -> int:
    import soundfile

    try:
        return soundfile.info(audio).samplerate
    except soundfile.SoundFileError as error:
        raise SenoneError(f"cannot read the sample rate of {audio}: {error}") from error


def read_samples(file: Path, rate: int = _TIMIT_RATE) -> list[Interval]:
    """The labels of a .phn or .wrd file."""
    intervals = []
    try:
        for number, line in numbered_lines(read_text(file)):
            with expecting(number, "START END LABEL, with times in samples"):
                start, end, label = line.split(maxsplit=2)
                intervals.append(Interval(label, int(start) / rate, int(end) / rate))
    except LineError as error:
        raise SenoneError(f"{file}, {error}") from error
    return intervals
