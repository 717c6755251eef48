"""Transcripts by utterance: Kaldi's `text` and sclite's trn."""

import re
from collections.abc import Iterator, Sequence

from senone.labels.fields import LineError, numbered_lines, spanning, untimed
from senone.labels.intervals import Alignment

_TRN_LINE = re.compile(r"(.*)\(((?:[^()\s]|\([^()\s]*\))+)\)")  # an id may itself hold brackets
_TRN_TAGS = re.compile(r"(?<!\\);\S*")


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
