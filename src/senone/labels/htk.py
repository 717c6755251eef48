"""HTK's strings, and its label files: `[START [END]] NAME [SCORE] {NAME [SCORE]}` on each line."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from senone.labels.fields import LineError, one_field
from senone.labels.intervals import Interval
from senone.runtime.arrays import Seconds
from senone.runtime.errors import SenoneError
from senone.runtime.files import PathLike, numbered_lines, read_text

UNITS = 10_000_000
"""HTK's units of time in a second."""

Labels = tuple[Interval, ...]
"""One transcription: its highest level, such as words, with the lower ones as their parts."""

STRING = r""""((?:\\.|[^"\\\n])*)"|'((?:\\.|[^'\\\n])*)'(?!\S)"""
"""A pattern for quoted strings. HTK fails on the open quote of 'EM; here that is a word."""

_FIELD = re.compile(rf"{STRING}|((?:\\.|\S)+)")
_SPECIAL = re.compile(rb"""^['"]|\\|[^!-~]""")
_ESCAPE = re.compile(rb"\\([0-3][0-7][0-7]|.)")
_TIME = re.compile(r"\d{1,18}(\.\d*)?", re.ASCII)
_SCORE = re.compile(r"[-+]?\d+\.\d*(e[-+]?\d\d?)?|-\d+", re.ASCII | re.IGNORECASE)
_NUMERIC = re.compile(r"[-+.]?\d")
_MOST_LEVELS = 100


def escape(string: str) -> str:
    """One field of an HTK file, with octal codes for all bytes that are special there."""
    return _SPECIAL.sub(lambda byte: b"\\%03o" % ord(byte[0]), string.encode()).decode()


def quote(string: str) -> str:
    """A string in double quotes, as HTK writes the names of files and macros."""
    return '"' + escape(string).replace('"', r"\042") + '"'


def unescape(number: int, string: str) -> str:
    """A string of line `number` without its backslashes and octal codes."""

    def plain(match: re.Match[bytes]) -> bytes:
        return bytes([int(match[1], 8)]) if len(match[1]) == 3 else match[1]

    try:
        return _ESCAPE.sub(plain, string.encode()).decode()
    except UnicodeDecodeError as error:
        raise LineError(number, "the octal codes are not UTF-8; save the file as UTF-8") from error


def strings(number: int, line: str) -> list[str]:
    """The fields of line `number` of an HTK file, without their quotes and escapes."""
    if not any(mark in line for mark in "\\'\""):
        return line.split()
    return [unescape(number, "".join(groups)) for groups in _FIELD.findall(line)]


def read_labels(path: PathLike) -> list[Labels]:
    """The alternative transcriptions in a label file, best first. There is at least one."""
    try:
        return parse_labels(numbered_lines(read_text(path)))
    except LineError as error:
        raise SenoneError(f"{path}, {error}") from error


def parse_labels(lines: Iterable[tuple[int, str]]) -> list[Labels]:
    """The alternatives, which `///` divides, of numbered lines."""
    alternatives: list[list[list[Interval]]] = [[]]
    for number, line in lines:
        if line == "///":
            alternatives.append([])
        else:
            alternatives[-1].append(_levels(number, line))
    return list(map(_nested, alternatives))


def lowest_level(labels: Labels) -> Labels:
    """The labels that have lines of their own."""
    return tuple(low for label in labels for low in lowest_level(label.parts) or (label,))


def format_labels(labels: Iterable[Interval], origin: Seconds = 0.0, levels: int = 1) -> str:
    """Lines with times from `origin`. With more `levels`, parts of labels have the lines."""

    def lines(label: Interval, above: list[str], depth: int) -> Iterator[str]:
        # After another name, a bare number would be taken for that one's score.
        write = quote if depth > 1 and _NUMERIC.match(label.label) else escape
        names = [write(one_field(label.label)), *above]
        if depth > 1 and label.parts:
            for place, part in enumerate(label.parts):
                yield from lines(part, [] if place else names, depth - 1)
        else:
            start, end = (round(max(t - origin, 0) * UNITS) for t in (label.start, label.end))
            yield f"{start} {end} {' '.join(names)}\n"

    return "".join(line for label in labels for line in lines(label, [], levels))


def _levels(number: int, line: str) -> list[Interval]:
    """The labels that start on one line, lowest first. A name too may be a number."""
    fields = strings(number, line)
    if len(fields) > _MOST_LEVELS:
        raise LineError(number, "expected [START [END]] NAME [SCORE], with one label on each line")
    times: list[float] = []
    while len(times) < 2 and len(fields) > 1 and _TIME.fullmatch(fields[0]):
        times.append(float(fields.pop(0)) / UNITS)
    levels: list[Interval] = []
    for field in fields:
        if (
            levels
            and levels[-1].score is None
            and _SCORE.fullmatch(field)
            and field in line.split()
        ):
            levels[-1] = replace(levels[-1], score=float(field))
        else:
            levels.append(Interval(field, min(times, default=0.0), max(times, default=0.0)))
    return levels


def _nested(lines: list[list[Interval]]) -> Labels:
    """A label of a higher level lasts until the next one of that level."""
    while any(len(levels) > 1 for levels in lines):
        runs: list[list[list[Interval]]] = []
        for levels in lines:
            if len(levels) > 1 or not runs or len(runs[-1][0]) == 1:
                runs.append([])
            runs[-1].append(levels)
        lines = list(map(_joined, runs))
    return tuple(levels[0] for levels in lines)


def _joined(run: list[list[Interval]]) -> list[Interval]:
    if len(run[0]) == 1:
        return run[0]
    parts = tuple(levels[0] for levels in run)
    return [
        replace(run[0][1], end=parts[-1].end, parts=parts, is_phone=len(run[0]) > 2),
        *run[0][2:],
    ]
