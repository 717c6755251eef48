"""Transcripts by utterance: Kaldi's `text`, sclite's trn and HTK's master label files."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from senone.labels.fields import LineError, numbered_lines, one_field, spanning, untimed
from senone.labels.intervals import Alignment, Interval

_TRN_LINE = re.compile(r"(.*)\(((?:[^()\s]|\([^()\s]*\))+)\)")  # an id may itself hold brackets
_TRN_TAGS = re.compile(r"(?<!\\);\S*")
_MLF_HEADER = "#!MLF!#"
_HTK_UNITS = 10_000_000  # in a second
_HTK_STRING = re.compile(r""""((?:\\.|[^"\\])*)"|'((?:\\.|[^'\\])*)'(?!\S)|(\S+)""")
_HTK_SPECIAL = re.compile(rb"""^['"]|\\|[^!-~]""")
_HTK_ESCAPE = re.compile(rb"\\([0-3][0-7][0-7]|.)")


def format_text(alignments: Sequence[Alignment]) -> str:
    """`ID WORD WORD ...`, one line an utterance."""
    return "".join(" ".join([a.id, *a.text.split()]) + "\n" for a in alignments)


def parse_text(text: str) -> Iterator[tuple[int, Alignment]]:
    """Each utterance of a Kaldi `text` file, with the number of its line."""
    for number, line in numbered_lines(text):
        id, *words = line.split()
        yield number, spanning(id, untimed(words))


def format_trn(alignments: Sequence[Alignment]) -> str:
    """`WORD WORD ... (ID)`, one line an utterance."""
    lines = (" ".join([*a.text.replace(";", r"\;").split(), f"({a.id})"]) for a in alignments)
    return "".join(line + "\n" for line in lines)


def is_trn(text: str) -> bool:
    """Whether every line ends in an id in brackets. Such files are often named .ref and .hyp."""
    lines = [line for _, line in numbered_lines(text, ";;")]
    return bool(lines) and all(map(_TRN_LINE.fullmatch, lines))


def parse_trn(text: str) -> Iterator[tuple[int, Alignment]]:
    """Each utterance of a trn file, without the null word `@` and the `;tags` of words."""
    for number, line in numbered_lines(text, ";;"):
        if not (match := _TRN_LINE.fullmatch(line)):
            raise LineError(number, "expected WORD WORD ... (ID)")
        words = _TRN_TAGS.sub("", match[1]).replace(r"\;", ";").split()
        yield number, spanning(match[2], untimed(word for word in words if word != "@"))


def format_mlf(alignments: Sequence[Alignment]) -> str:
    """A master label file. Times count from the start of each utterance, as HTK's do."""
    lines = [_MLF_HEADER]
    for alignment in alignments:
        name = escape_htk(f"*/{alignment.id}.rec").replace('"', r"\042")
        lines.append(f'"{name}"')
        for word in alignment.words:
            times = (max(time - alignment.start, 0) for time in (word.start, word.end))
            start, end = (round(time * _HTK_UNITS) for time in times)
            lines.append(f"{start} {end} {escape_htk(one_field(word.label))}")
        lines.append(".")
    return "\n".join(lines) + "\n"


def parse_mlf(text: str) -> Iterator[tuple[int, Alignment]]:
    """Each utterance of a master label file: the first level of its first alternative."""
    lines = numbered_lines(text)
    number, header = next(lines, (1, ""))
    if header != _MLF_HEADER:
        raise LineError(number, f"expected {_MLF_HEADER}")
    for first, pattern in lines:
        name, *search = htk_strings(first, pattern)
        if search:
            raise LineError(first, 'expected a file name such as "*/ID.lab", then its labels')
        words, chosen = [], True
        for number, line in lines:
            if line == ".":
                break
            chosen &= line != "///"
            if chosen:
                words.append(_htk_label(htk_strings(number, line)))
        else:
            raise LineError(first, f"the labels of {name} do not end with a line holding a dot")
        # Below the wildcard, a path is part of the id.
        path = PurePosixPath(name.removeprefix("*/"))
        id = str(path.parent / path.stem) if name.startswith("*/") else path.stem
        yield first, spanning(id, words)


def _htk_label(fields: list[str]) -> Interval:
    """`[START [END]] NAME [SCORE] ...`, where a name too may be a number."""
    times: list[float] = []
    while len(times) < 2 and len(fields) > 1 and fields[0].isdecimal():
        times.append(int(fields.pop(0)) / _HTK_UNITS)
    return Interval(fields[0], min(times, default=0.0), max(times, default=0.0))


def escape_htk(string: str) -> str:
    """One field of an HTK file, with octal codes for all bytes that are special there."""
    return _HTK_SPECIAL.sub(lambda byte: b"\\%03o" % ord(byte[0]), string.encode()).decode()


def htk_strings(number: int, line: str) -> list[str]:
    """The fields of line `number` of an HTK file, without their quotes and escapes."""

    def unescape(match: re.Match[bytes]) -> bytes:
        return bytes([int(match[1], 8)]) if len(match[1]) == 3 else match[1]

    strings = ("".join(groups).encode() for groups in _HTK_STRING.findall(line))
    try:
        return [_HTK_ESCAPE.sub(unescape, string).decode() for string in strings]
    except UnicodeDecodeError as error:
        raise LineError(
            number, "the octal codes are not UTF-8; save the labels as UTF-8"
        ) from error
