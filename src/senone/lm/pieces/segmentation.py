"""Subword segmentation from the user's list."""

import re
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise

from senone.corpus import Vocabulary, normalise
from senone.lm.pieces.scripts import letters
from senone.lm.subword_marks import MARK, Subword
from senone.runtime.errors import SenoneError
from senone.runtime.files import PathLike, read_text
from senone.runtime.progress import log

_COUNTED = re.compile(r"\d+\s+\S+(\s+\+\s+\S+)*")


class Segmentation:
    """Words that are cut as listed. Others stay whole."""

    def __init__(self, words: Iterable[Sequence[str]]) -> None:
        """Each of `words` is its pieces, without marks. Of two cuts of a word, the first counts."""
        self._pieces = [_checked(pieces) for pieces in words]
        self._words = Vocabulary(map("".join, self._pieces))

    def cut(self, words: Sequence[str]) -> list[list[str]]:
        """The pieces of each word."""
        indices = [self._words.find(word) for word in words]
        if (unlisted := indices.count(None)) == len(words):
            raise SenoneError("the segmentation lists no word of the text")
        if unlisted:
            log.info(f"{unlisted:,} of {len(words):,} words are not listed, and stay whole")
        return [
            [word] if n is None else _cut_like(word, self._pieces[n])
            for word, n in zip(words, indices, strict=True)
        ]


def read_segmentation(path: PathLike) -> Segmentation:
    """A file with a line for each word: its pieces, with spaces between them.

    The word itself may come first, and pieces may have join marks. Morfessor's model files, with
    lines of `COUNT piece + piece`, are read as well.
    """
    words = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if not line.strip() or line.startswith("#"):
            continue
        try:
            words.append(_checked(_pieces_in(line.strip())))
        except SenoneError as error:
            raise SenoneError(f"{path}, line {number}: {error}") from error
    if not words:
        raise SenoneError(f"{path} has no words; give a line of pieces for each word")
    return Segmentation(words)


def _pieces_in(line: str) -> list[str]:
    if _COUNTED.fullmatch(line):
        return line.split()[1::2]
    pieces = [Subword.of(field).body for field in line.split() if field != MARK]
    word, has_tab = "".join(pieces[:1]), line.count("\t") == 1
    if (has_tab or len(pieces) > 2) and normalise(word) == normalise("".join(pieces[1:])):
        return pieces[1:]
    if has_tab and len(pieces) > 2:
        raise SenoneError(f"the pieces after the tab do not spell {word}")
    return pieces


def _checked(pieces: Sequence[str]) -> Sequence[str]:
    for piece in pieces[1:]:
        if letters("x" + piece)[0] != "x":
            raise SenoneError(f"{piece} starts with a combining mark; cut before its letter")
    return pieces


def _cut_like(word: str, pieces: Sequence[str]) -> list[str]:
    """`word` may be another spelling than that of `pieces`, so its letters are counted off."""
    graphemes = letters(word)
    sizes = (len(letters(normalise(piece))) for piece in pieces[:-1])
    cuts = pairwise([*accumulate(sizes, initial=0), len(graphemes)])
    return [piece for first, stop in cuts if (piece := "".join(graphemes[first:stop]))]
