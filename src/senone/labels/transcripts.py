"""Transcripts by utterance: Kaldi's `text` and sclite's trn."""

import re
from collections.abc import Iterator, Sequence

from senone.labels.fields import LineError, untimed
from senone.labels.intervals import Alignment
from senone.runtime.files import numbered_lines

_TRN_LINE = re.compile(r"(.*)\(((?:[^()\s]|\([^()\s]*\))+)\)")  # an id may itself hold brackets
_TRN_TAGS = re.compile(r"(?<!\\);\S*")


def format_text(alignments: Sequence[Alignment]) -> str:
    """`ID WORD WORD ...`, one line an utterance."""
    return "".join(" ".join([a.id, *a.text.split()]) + "\n" for a in alignments)


def parse_text(text: str) -> Iterator[tuple[int, Alignment]]:
    """Each utterance of a Kaldi `text` file, with the number of its line."""
    for number, line in numbered_lines(text):
        id, *words = line.split()
        yield number, Alignment(id, untimed(words), 0.0, 0.0)


def format_trn(alignments: Sequence[Alignment]) -> str:
    """`WORD WORD ... (ID)`, one line an utterance."""
    return "".join(" ".join([*format_words(a), f"({a.id})\n"]) for a in alignments)


def format_words(alignment: Alignment) -> list[str]:
    """The words as trn and STM hold them."""
    return alignment.text.replace(";", r"\;").split()


def without_tags(text: str) -> str:
    """In all of sclite's formats, an unescaped `;` ends a word and begins its tags."""
    return _TRN_TAGS.sub("", text).replace(r"\;", ";") if ";" in text else text


def parse_words(text: str) -> list[str]:
    """Those of trn or STM without their `;tags`, and without `@` unless it is an alternative."""
    words = without_tags(text).split()
    return [word for word in words if word != "@"] if "@" in text and "{" not in text else words


def is_trn(text: str) -> bool:
    """Whether every line ends in an id in brackets. Such files are often named .ref and .hyp."""
    lines = [line for _, line in numbered_lines(text, ";;")]
    return bool(lines) and all(map(_TRN_LINE.fullmatch, lines))


def parse_trn(text: str) -> Iterator[tuple[int, Alignment]]:
    """Each utterance of a trn file."""
    for number, line in numbered_lines(text, ";;"):
        if not (match := _TRN_LINE.fullmatch(line)):
            raise LineError(number, "expected WORD WORD ... (ID)")
        yield number, Alignment(match[2], untimed(parse_words(match[1])), 0.0, 0.0)
