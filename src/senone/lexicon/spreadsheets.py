"""Dictionaries and rules that a spreadsheet saved: quoted cells, and columns of remarks."""

import csv
import re
from itertools import dropwhile, takewhile

from senone.corpus.spelling import without_controls
from senone.runtime.errors import SenoneError
from senone.runtime.files import PathLike
from senone.runtime.progress import log

# Not `csv`: X-SAMPA's stress mark opens a quotation that never closes.
_QUOTED_CELL = re.compile(r'(?<![^\t\n\r])"((?:[^"]|""){0,2000}+)"(?![^\t\n\r])')
_NUMBER_OR_OUTPUT = re.compile(r"[-+.,\deE]*\d|\[.*\]")
_INNER_TEXT_CELL = re.compile(r"\t(?![\d.]++\t)[^\t\n]*+\t")
_SEPARATOR = re.compile(r"[^\s,;|]+([,;|])|.*([,;])$")
_WORD_HEADERS = ("word", "words", "headword", "orthography", "spelling", "grapheme", "graphemes")
_SAMPLE_ROWS = 2000


def tab_separated(text: str, path: PathLike) -> str:
    """A table with tabs in place of the commas, semicolons or pipes that end most of its words."""
    lines = text.splitlines()
    sample = [line for line in lines[:: len(lines) // 100 + 1] if line.strip()]
    separators = [m[1] or m[2] for m in map(_SEPARATOR.match, sample) if m]
    separator = max(",;|", key=separators.count)
    if 2 * separators.count(separator) <= len(sample):
        return text
    rows = csv.reader(
        text.splitlines(True), delimiter=separator, skipinitialspace=True, strict=True
    )
    try:
        return "\n".join("\t".join(" ".join(cell.split()) for cell in row).rstrip() for row in rows)
    except csv.Error as error:
        raise SenoneError(f"{path}, line {rows.line_num}: {error}; save it with tabs") from error


def unquoted(text: str) -> str:
    """Tab-separated text without quotation marks around whole cells, or control codes."""
    text = without_controls(text)

    def content(cell: re.Match[str]) -> str:
        # Two of X-SAMPA's marks, or entries for the word `"`, may look like one cell.
        return (
            cell[0]
            if "\t" in cell[1] or cell[1][-1:] in ("\n", "\r")
            else " ".join(cell[1].replace('""', '"').split())
        )

    return _QUOTED_CELL.sub(content, text) if '"' in text else text


def entry_columns(text: str, path: PathLike) -> str:
    """A table without its columns of glosses and remarks. Any other text is returned as it is.

    The pronunciations are the column of the shortest items, best if its cells mostly have spaces.
    """
    if "\t" not in text:
        return text
    lines = text.splitlines()
    if start := _word_column(lines[:3]):
        rows = (line.split("\t") for line in lines)
        lines = ["\t".join(cells[start:] + cells[:start]) for cells in rows]
        text = "\n".join(lines)
    sample = [_cells(line) for line in lines[:: len(lines) // _SAMPLE_ROWS + 1] if line.strip()]
    column = _phone_column(sample)
    if column == 0 and 2 * sum(len(cells) > 1 for cells in sample) > len(sample):
        raise SenoneError(f"{path} has the phones in its first column; put the words there")
    if not (column and _INNER_TEXT_CELL.search(text)):
        return text
    phones = {phone for cells in sample for phone in "".join(cells[column : column + 1]).split()}
    kept, remarks = [], []
    for number, line in enumerate(lines, 1):
        cells = _cells(line) if line.count("\t") > 1 else []
        if others := [cell for n, cell in enumerate(cells) if n not in (0, column) and cell]:
            remarks += [(number, cell) for cell in others]
            word, *rest = line.strip().split("\t")
            numbers = takewhile(_NUMBER_OR_OUTPUT.fullmatch, rest)
            line = "\t".join([word, *numbers, *cells[column : column + 1]])
        kept.append(line)
    variants = [n for n, cell in remarks if phones.issuperset(cell.split())]
    if 2 * len(variants) > len(remarks):
        raise SenoneError(
            f"{path}, line {variants[0]}: two columns hold phones; "
            "give each pronunciation one cell, on a line of its own, and remove other columns"
        )
    if remarks:
        log.info("%s: other columns are taken for remarks, such as %r", path, remarks[-1][1][:40])
    return "\n".join(kept)


def _word_column(top: list[str]) -> int:
    """The first, unless a header names another: `id`, `word`, `phones`."""
    for line in top:
        cells = [cell.strip().lower() for cell in line.split("\t")]
        named = [n for n, cell in enumerate(cells) if cell in _WORD_HEADERS]
        if named and any(re.match("phon|pron|ipa|(x-?)?sampa|arpa|transcr", c) for c in cells):
            return named[0]
    return 0


def _cells(line: str) -> list[str]:
    """The word, and the cells after its probabilities or its HTK output symbol."""
    word, *rest = map(str.strip, line.strip().split("\t"))
    return [word, *([*dropwhile(_NUMBER_OR_OUTPUT.fullmatch, rest)] or rest[-1:])]


def _phone_column(rows: list[list[str]]) -> int | None:
    """None if each phone may have a cell of its own."""
    ranks, has_text = {}, False
    for column in range(min(max(map(len, rows), default=0), 20)):
        cells = [cells[column] for cells in rows if len(cells) > column and cells[column]]
        is_spaced = 2 * sum(" " in cell for cell in cells) > len(rows)
        if column:  # The first cell may be a header.
            has_text |= any(" " in cell or is_too_long_for_a_phone(cell) for cell in cells[1:])
        if is_spaced or (column and 2 * len(cells) > len(rows)):
            items = " ".join(cells).split()
            others = sum(item.isdigit() or is_too_long_for_a_phone(item) for item in items)
            ranks[column] = (
                2 * others > len(items),
                not is_spaced,
                sum(map(len, items)) / len(items),
            )
            has_text |= is_spaced
    return min(ranks, key=ranks.__getitem__, default=None) if has_text else None


def is_too_long_for_a_phone(item: str) -> bool:
    """Whether it is rather a word of a header or a remark."""
    return item.isascii() and (item.lower() in ("ipa", "pron") or sum(map(str.isalpha, item)) > 4)
