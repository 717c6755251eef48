"""Manifests: tables with a header, as Common Voice's are, LJSpeech's pipes, and JSON lines."""

import csv
import io
import json
import os
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

from senone.corpus.genders import gender_of
from senone.corpus.layouts.entries import Entries, Entry
from senone.corpus.listing import AUDIO_EXTENSION
from senone.corpus.locating import Finder
from senone.corpus.text import split_words
from senone.corpus.utterance import Job
from senone.labels.fields import finite
from senone.runtime.compression import read_unpacked
from senone.runtime.errors import Problem, SenoneError
from senone.runtime.files import decode_text, numbered_lines

# The names of each column, in order of preference, without case, spaces and underscores.
_COLUMNS = {
    "audio": "audiofilepath audiopath audiofile audiofilename audio wavfilename wavpath wavfile "
    "wav path filepath filename file",
    "text": "normalizedtext normalizedtranscription text sentence transcript transcription wrd",
    "id": "utteranceid uttid id key",
    "speaker": "speaker speakerid speakername spk spkid clientid",
    "gender": "gender sex",
    "start": "start starttime begin offset",
    "end": "end endtime stop",
    "duration": "duration",
    "split": "split",
}
_AUDIO_FOLDERS = ("clips", "wavs", "wav", "audio", "audios")
_LINES_ABOVE_HEADER = 20
_SPREADSHEET_ERROR = re.compile(r"#(?:NAME\?|N/A|(?:VALUE|REF|NUM|NULL|DIV/0|ERROR)!)|Err:5\d\d")
_AUDIO_FILE = re.compile(rf"\.(?:{AUDIO_EXTENSION.pattern})\b", re.IGNORECASE)
_BETWEEN_RECORDS = re.compile(r"[\s,]*")
_NO_HEADER = "expected a header that names the columns, such as audio,text,speaker"


@lru_cache(maxsize=64)
def columns_in(names: tuple[str, ...]) -> dict[str, int]:
    """Which of `names` holds the audio, the text and so on."""
    keys = [re.sub(r"[\W_]", "", name.lower()) for name in names]
    pairs = ((role, name) for role, known in _COLUMNS.items() for name in known.split()[::-1])
    return {role: keys.index(name) for role, name in pairs if name in keys}


def is_table(head: str, *, need_text: bool) -> bool:
    """Whether the beginning of a file is that of a manifest table."""
    header = _header(head)
    return "text" in columns_in(header[2]) or not need_text if header else _has_pipes(head)


def read_table(path: Path, job: Job) -> Entries:
    """The rows of a table whose cells are divided by commas, semicolons, tabs or pipes."""
    items = list(_table(path, job))
    # A table of texts alone may well have an empty one.
    has_audio = any(isinstance(item, Entry) and _exists(item) for item in items)
    for item in items:
        if has_audio and isinstance(item, Entry) and _is_remark(item):
            reason = "is no recording and has no text; remove the row if it is a title or a total"
            yield Problem(item.place, f"`{item.name}` {reason}")
        else:
            yield item


def _exists(entry: Entry) -> bool:
    return isinstance(entry.audio, Path) and os.path.lexists(entry.audio)


def _is_remark(entry: Entry) -> bool:
    return not (entry.text or _AUDIO_FILE.search(entry.name) or _exists(entry))


def _table(path: Path, job: Job) -> Entries:
    text = decode_text(bytes(read_unpacked(path)), path)
    if not (header := _header(text)):
        if not _has_pipes(text):
            raise SenoneError(f"{path}, line 1: {_NO_HEADER}")
        yield from _read_ljspeech(path, text)
        return
    line, separator, names = header
    columns = columns_in(names)
    if job.need_text and "text" not in columns:
        raise SenoneError(f"{path}, line {line}: no column holds transcripts; call it `text`")
    if twice := [names[n] for n in columns.values() if names.count(names[n]) > 1]:
        raise SenoneError(f"{path}, line {line}: two columns are called {twice[0]}; rename one")
    records = []
    for place, row in _rows(path, text, line, separator):
        if any(row[len(names) :]):
            remedy = "put text that holds the separator in double quotes"
            yield Problem(place, f"{len(row)} cells under a header of {len(names)}; {remedy}")
        elif tuple(row) != names:
            records.append((place, {role: row[n] for role, n in columns.items() if n < len(row)}))
    yield from _entries(path, records, decimal="," if separator == ";" else ".")


def read_json_manifest(path: Path, job: Job) -> Entries:
    """Objects whose keys are the columns of a table, as in NeMo's manifests."""
    records = []
    for place, record in json_records(path):
        values = list(record.values())
        cells = {role: values[n] for role, n in columns_in(tuple(record)).items()}
        if isinstance(cells.get("audio"), dict):
            cells["audio"] = cells["audio"].get("path")
        if nested := [role for role, value in cells.items() if isinstance(value, dict | list)]:
            yield Problem(place, f"the {nested[0]} must be one string or number")
        else:
            records.append((place, {r: as_text(v) for r, v in cells.items() if v is not None}))
    yield from _entries(path, records)


def json_records(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """The objects of a file that has one on each line or an array of them, with their places."""
    text = decode_text(bytes(read_unpacked(path)), path).rstrip()
    if text.lstrip().startswith("[") and text.endswith("]"):
        text = text.replace("[", " ", 1)[:-1]
    decode = json.JSONDecoder().raw_decode
    line, start, end = 1, 0, 0
    while (between := _BETWEEN_RECORDS.match(text, end)) and between.end() < len(text):
        line, start = line + text.count("\n", start, between.end()), between.end()
        try:
            record, end = decode(text, start)
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            raise SenoneError(
                f"{path}, line {line}: not valid JSON, or no object; expected lines such as "
                '{"audio": "a.wav", "text": "hello"}'
            )
        yield f"{path}, line {line}", record


def as_text(value: object) -> str:
    """A value from JSON, whose strings may hold halves of characters."""
    return "" if value is None else str(value).encode(errors="replace").decode().strip()


def _entries(path: Path, records: list[tuple[str, dict[str, str]]], decimal: str = ".") -> Entries:
    names = (cells.get("audio", cells.get("id", "")) for _, cells in records)
    find = Finder(path, names, *_AUDIO_FOLDERS)
    return (_entry(place, cells, find, decimal) for place, cells in records)


def _entry(place: str, cells: Mapping[str, str], find: Finder, decimal: str) -> Entry | Problem:
    if not (name := cells.get("audio", cells.get("id"))):
        return Problem(place, "names no audio file")
    if _SPREADSHEET_ERROR.fullmatch(cells.get("text", "")):
        return Problem(place, f"a spreadsheet has put {cells['text']} for the text; type it again")
    if cells.get("end") and cells.get("start") == "":
        return Problem(place, "an end without a start; give both, or neither")
    times = {}
    # Alone, a duration only describes the whole file.
    for role in ("start", "end", "duration") if cells.get("start") else ("end",):
        try:
            if cells.get(role):
                times[role] = finite(cells[role].replace(decimal, "."))
        except ValueError:
            return Problem(place, f"the {role} is {cells[role]}; give seconds, like 1.25")
    start = times.get("start", 0.0)
    end = times.get("end", round(start + times["duration"], 6) if "duration" in times else None)
    id, speaker = cells.get("id", "") if "audio" in cells else "", cells.get("speaker", "")
    text, gender = cells.get("text"), gender_of(cells.get("gender", ""))
    entry = Entry(place, name, find(name), text, id, speaker, start=start, end=end, gender=gender)
    return entry._replace(split=cells.get("split", ""))


def _header(text: str) -> tuple[int, str, tuple[str, ...]] | None:
    """The line, the separator and the names of the first row that names the most columns."""
    best, most = None, 0
    for number, line in enumerate(islice(io.StringIO(text, None), _LINES_ABOVE_HEADER), 1):
        for separator in ",\t;|":
            cells = next(
                csv.reader([line[:10_000]], delimiter=separator, skipinitialspace=True), []
            )
            names = tuple(map(str.strip, cells))
            columns = columns_in(names).keys()
            if len(columns) > most and ("audio" in columns or {"id", "text"} <= columns):
                best, most = (number, separator, names), len(columns)
    return best


def _rows(path: Path, text: str, header: int, separator: str) -> Iterator[tuple[str, list[str]]]:
    """The rows below the line `header` that are not empty, with their places."""
    lines = io.StringIO(text, None).readlines()
    has_quoted_header = lines[max(header - 1, 0)].startswith('"')
    literal = separator in "\t|" and not (
        has_quoted_header or _is_quoted(lines[header:], separator)
    )
    quoting: Any = csv.QUOTE_NONE if literal else csv.QUOTE_MINIMAL
    reader = csv.reader(lines[header:], delimiter=separator, quoting=quoting, skipinitialspace=True)
    first = header + 1
    try:
        for row in reader:
            last = header + reader.line_num
            if last > first:  # A cell of several lines, or rows that a stray quote has swallowed.
                next(csv.reader(lines[first - 1 : last], reader.dialect, strict=True))
                if any("\n" in cell and _AUDIO_FILE.search(cell) for cell in row):
                    raise csv.Error("a cell runs on into other rows")
            if any(cells := [cell.strip() for cell in row]):
                yield f"{path}, line {first}", cells
            first = last + 1
    except csv.Error as error:
        raise SenoneError(f"{path}, line {first}: {error}; look for a stray quote") from error


def _is_quoted(lines: list[str], separator: str) -> bool:
    """Whether all quotation marks are as a spreadsheet writes them.

    Common Voice and LJSpeech leave those in their sentences as they are, unbalanced ones too.
    """
    cells = (cell for row in csv.reader(lines, delimiter=separator, strict=True) for cell in row)
    try:
        return not any("\n" in cell and separator in cell for cell in cells)
    except csv.Error:
        return False


def _has_pipes(text: str) -> bool:
    lines = [line for _, line in islice(numbered_lines(text[:100_000]), _LINES_ABOVE_HEADER)]
    return 2 * sum("|" in line for line in lines) > len(lines)


def _read_ljspeech(path: Path, text: str) -> Entries:
    """`ID|TEXT|TEXT WITH ITS NUMBERS IN WORDS`, all of one speaker."""
    rows = dict(_rows(path, text, 0, "|"))
    alike = [_share_a_word(*row[1:3]) for row in rows.values() if row[2:] and all(row[1:3])]
    if 3 * sum(alike) < len(alike):
        raise SenoneError(
            f"{path}, line 1: the second and third columns are not one text, as in LJSpeech; "
            "add a header that names the columns, such as audio|speaker|text"
        )
    speaker = as_text(Path(os.path.realpath(path)).parent.name)
    find = Finder(path, (row[0] for row in rows.values()), *_AUDIO_FOLDERS)
    for place, (name, *texts) in rows.items():
        if not name or not texts or any(texts[2:]):
            yield Problem(place, "expected ID|TEXT or ID|TEXT|NORMALISED TEXT")
        else:
            yield Entry(place, name, find(name), "".join(texts[1:]) or texts[0], speaker=speaker)


def _share_a_word(one: str, other: str) -> bool:
    return one == other or bool({*split_words(one.lower())} & {*split_words(other.lower())})
