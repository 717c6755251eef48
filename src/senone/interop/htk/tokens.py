"""A tokeniser for HTK's HMM definition language, in its text form and its binary one."""

import re
import unicodedata
from functools import lru_cache
from pathlib import Path

import numpy as np

from senone.corpus.parameter_files import Kind
from senone.labels import htk
from senone.labels.fields import LineError
from senone.runtime.arrays import Floats
from senone.runtime.compression import read_unpacked
from senone.runtime.errors import SenoneError

END = "the end of the file"

# In a binary file, a keyword is a colon and its number.
_KEYWORDS = """BEGINHMM USE ENDHMM NUMMIXES NUMSTATES STREAMINFO VECSIZE NULLD POISSOND GAMMAD RELD
GEND DIAGC FULLC XFORMC STATE TMIX MIXTURE STREAM SWEIGHTS MEAN VARIANCE INVCOVAR XFORM GCONST
DURATION INVDIAGC TRANSP DPROB LLTC LLTCOVAR""".split()  # noqa: SIM905
_CODES = dict(enumerate(_KEYWORDS)) | {110: "RCLASS", 119: "HMMSETID"}
_SYMBOL = re.compile(rb"\s*(?:<\s*(\w+)\s*>|(~[A-Za-z])|:(.)|(\S{1,20}))?", re.DOTALL)
_STRING = re.compile(rb"\s*(?:" + htk.STRING.encode() + rb"|([^\s<]+))")
_NUMBERS = re.compile(rb"[^<~:]*")
_DIGITS = re.compile(rb"\s*(\d{1,5})(?![^\s<~])")
_NUMBER = re.compile(rb"\s*([^\s<~]+)")


class Tokens:
    """A cursor in a file. `symbol` is the next keyword or macro type: "<MEAN>" or "~s"."""

    def __init__(self, path: Path) -> None:
        self._content = bytes(read_unpacked(path))
        self.path, self._at, self._is_binary = path, 0, False
        self._peeked_at, self._peeked = -1, (END, 0, False)

    def error(self, reason: str) -> SenoneError:
        """A fault at the cursor."""
        place = f"byte {self._at}" if self._is_binary else f"line {self._line()}"
        return SenoneError(f"{self.path}, {place}: {reason}")

    @property
    def symbol(self) -> str:
        return self._peek()[0]

    def take(self) -> str:
        """Pass the next symbol, and give it."""
        symbol, self._at, self._is_binary = self._peek()
        return symbol

    def accept(self, symbol: str) -> bool:
        """Pass `symbol` if it is next."""
        return self._peek()[0] == symbol and bool(self.take())

    def accept_kind(self) -> Kind | None:
        """Pass a parameter kind if one is next."""
        if kind := self.symbol.startswith("<") and Kind.parse(self.symbol[1:-1]):
            self.take()
        return kind or None

    def string(self) -> str:
        if not (match := _STRING.match(self._content, self._at)):
            raise self.error("expected a name")
        self._at = match.end()
        try:
            text = htk.unescape(0, b"".join(match.groups(b"")).decode())
        except (UnicodeDecodeError, LineError) as error:
            raise self.error("the name is not UTF-8; save the file as UTF-8") from error
        return unicodedata.normalize("NFC", text)

    def count(self, least: int = 1, most: int = 32767) -> int:
        """A whole number in a range."""
        digits = None if self._is_binary else _DIGITS.match(self._content, self._at)
        if digits:
            value, self._at = int(digits[1]), digits.end()
        else:
            value = self._read(1, ">i2", _NUMBER)[0]
        if value != int(value) or not least <= value <= most:
            raise self.error(f"expected a whole number from {least} to {most}, not {value:g}")
        return int(value)

    def floats(self, count: int) -> Floats:
        """The numbers up to the next symbol, which must be so many."""
        return self._read(count, ">f4", _NUMBERS)

    def _read(self, count: int, binary_type: str, text: re.Pattern[bytes]) -> Floats:
        try:
            if self._is_binary:
                values = np.frombuffer(self._content, binary_type, count, self._at)
                stop = self._at + values.nbytes
            else:
                match = text.match(self._content, self._at)
                fields, stop = (match[0].split(), match.end()) if match else ([], self._at)
                values = np.array(fields, float)
            if len(values) == count and np.abs(values).max() < 1e30:
                self._at = stop
                return values.astype(np.float32)
        except ValueError:
            pass
        raise self.error(f"expected {count} finite numbers" if count > 1 else "expected a number")

    def _peek(self) -> tuple[str, int, bool]:
        """The next symbol, where it ends, and whether it is binary."""
        if self._peeked_at != self._at:
            match = _SYMBOL.match(self._content, self._at)
            assert match
            self._peeked_at = self._at
            self._peeked = _symbol_of(*match.groups()), match.end(), bool(match[3])
        return self._peeked

    def _line(self) -> int:
        return self._content.count(b"\n", 0, self._at) + 1


@lru_cache
def _symbol_of(keyword: bytes, macro: bytes, code: bytes, other: bytes) -> str:
    if code:
        return f"<{_CODES.get(ord(code), f'keyword {ord(code)}')}>"
    symbol = b"<%s>" % keyword.upper() if keyword else macro.lower() if macro else other
    return symbol.decode(errors="replace") if symbol else END
