"""Users' questions about context: lines of `NAME: PHONE ...`, or the `QS` commands of HTK.

The patterns of one `QS` must be about the same side. `sil`, `sp`, `pau`, `epi` and `h#` include the
pause. Stress digits are ignored, and phones that the model lacks are passed over.
"""

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from senone.acoustic.inventory import FIRST_PHONE, LEFT, PAUSE_UNIT, RIGHT, UNIT
from senone.acoustic.phonetics import SILENCES
from senone.lexicon import unit_of
from senone.runtime.errors import SenoneError
from senone.runtime.files import PathLike, read_text

_MOST_QUESTIONS = 10_000
_CLASS = re.compile(r"([^:]+):\s+(\S.*)")
_QS = re.compile(r"^[ \t]*QS\s", re.MULTILINE)
_QS_BODY = re.compile(r"""\s*("[^"\n]*"|'[^'\n]*'|[^\s{]+)\s*\{([^{}]*)\}""")
_PATTERN = re.compile(r"(?:([^+]+)-)?([^-+]+)(?:\+(.+))?")


class WrittenQuestion(NamedTuple):
    """A question as a file has it."""

    name: str
    column: int | None
    """None for a class, which may be asked of any unit of a context."""
    phones: tuple[str, ...]
    """For a question with a column, they may have the wildcards * and ?."""


def read_questions(path: PathLike) -> list[WrittenQuestion]:
    """The questions of a file. Of an HHEd script, the other commands are passed over."""
    text = "\n".join(read_text(path).splitlines())
    try:
        questions = list(_commands(text) if _QS.search(text) else _classes(text))
    except SenoneError as error:
        raise SenoneError(f"{path}, {error}") from None
    if not 0 < len(questions) <= _MOST_QUESTIONS:
        raise SenoneError(f"{path} must have from 1 to {_MOST_QUESTIONS:,} questions")
    return questions


def matching_units(phone: str, units: Sequence[str], *, wildcards: bool) -> set[int]:
    """The units that a question means by `phone`. Case matters only if it tells two apart."""
    names = list(units[FIRST_PHONE:])
    if len({name.lower() for name in names}) == len(set(names)):
        names, phone = [name.lower() for name in names], phone.lower()
    hits = [n for n, name in enumerate(names) if name == unit_of(phone)]
    if wildcards and not hits:
        hits = [n for n, name in enumerate(names) if fnmatchcase(name, phone.replace("[", "[[]"))]
    return {FIRST_PHONE + n for n in hits} | ({PAUSE_UNIT} if phone.lower() in SILENCES else set())


def _classes(text: str) -> Iterator[WrittenQuestion]:
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if line and not line.startswith("#"):
            if not (match := _CLASS.fullmatch(line)):
                raise SenoneError(f"line {number}: expected a name and phones, as in `Nasal: m n`")
            phones = tuple(phone.removesuffix(",") or phone for phone in match[2].split())
            yield WrittenQuestion(match[1].strip(), None, phones)


def _commands(text: str) -> Iterator[WrittenQuestion]:
    for command in _QS.finditer(text):
        try:
            if not (match := _QS_BODY.match(text, command.end())):
                raise SenoneError('expected QS "NAME" { PATTERN,PATTERN }')
            fields = match[2].replace(",", " ").split()
            patterns = [parse_pattern(field.strip("\"'")) for field in fields]
            if len({column for column, _ in patterns}) != 1:
                raise SenoneError("a question needs patterns, all about the same side; split it")
        except SenoneError as error:
            number = text.count("\n", 0, command.start()) + 1
            raise SenoneError(f"line {number}: {error}") from None
        phones = tuple(phone for _, phone in patterns)
        yield WrittenQuestion(match[1].strip("\"'"), patterns[0][0], phones)


def parse_pattern(pattern: str) -> tuple[int, str]:
    """The side that a pattern is about, and its phone. `*+*` asks for any phone on the right."""
    match = _PATTERN.fullmatch(pattern)
    parts = list(zip((LEFT, UNIT, RIGHT), match.groups(), strict=True)) if match else []
    named = [part for part in parts if part[1] not in (None, "*")]
    named = named or [part for part in parts if part[1] and part[0] != UNIT]
    if len(named) != 1:
        raise SenoneError(f"{pattern} must name one phone, as in a-*, *+a or *-a+*")
    return named[0]
