"""Kernels that turn the lines of an ARPA file into numbers, and numbers into lines."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from senone.lm.ngrams import LN_10
from senone.runtime.arrays import Floats, Ints
from senone.runtime.jit import jit, jit_inline

_TAB, _NEWLINE, _SPACE, _PLUS, _MINUS, _POINT, _ZERO, _E, _I, _N, _F = b"\t\n +-.0einf"
_LOWER_CASE = 0x20
PADDING = 8
_LOW_BITS, _TOP_BITS, _AFTER_SPACE = (np.uint64(0x0101010101010101 * n) for n in (1, 0x80, 0x21))
_MIX, _SIGN = np.uint64(0x2545F4914F6CDD1D), np.uint64(1 << 63)
_LARGEST = 9999.0
_DECIMALS = 5
_LONGEST_NUMBER = len("\t-9999.") + _DECIMALS


class Fault(IntEnum):
    NONE = 0
    PROBABILITY = 1
    TOO_FEW_WORDS = 2
    NO_UNIGRAM = 3
    TRAILING = 4
    REPEATED = 5


class WordTable(NamedTuple):
    """A hash table from the bytes of a word to its symbol."""

    slots: Ints
    """(slots, 2): the key of `_field` and the symbol, or zeros. Their number is a power of two."""
    starts: Ints
    """Where each symbol is spelled in the file."""
    ends: Ints

    @classmethod
    def with_capacity(cls, words: int) -> "WordTable":
        slots = np.zeros((2 << words.bit_length(), 2), np.int64)
        return cls(slots, np.empty(words, np.int64), np.empty(words, np.int64))


class Rows(NamedTuple):
    """N-grams of one order as a file lists them, with weights as natural logarithms."""

    symbols: Ints
    """Shape (rows, order)."""
    log_probs: Floats
    backoffs: Floats


def parse_lines(text: Ints, span: range, order: int, table: WordTable) -> tuple[Rows, Fault]:
    """The n-grams in the bytes `span` of `text`, up to the first line with a fault.

    The span ends with a newline, before `PADDING` more bytes. Unigrams fill `table`.
    """
    most = len(span) // (2 * order + 2) + 1
    rows = Rows(
        np.empty((most, order), np.int32), np.empty(most, np.float32), np.empty(most, np.float32)
    )
    count, fault = _parse(text, span.start, span.stop, table, rows)
    return Rows(rows.symbols[:count], rows.log_probs[:count], rows.backoffs[:count]), Fault(fault)


@jit
def _parse(text: Ints, at: int, stop: int, table: WordTable, rows: Rows) -> tuple[int, int]:
    order = rows.symbols.shape[1]
    row = field = 0
    while at < stop:
        if text[at] <= _SPACE:
            if text[at] == _NEWLINE and field > 0:
                if field <= order:
                    return row, Fault.TOO_FEW_WORDS.value
                row, field = row + 1, 0
            at += 1
            continue
        start = at
        at, key = _field(text, start)
        if 1 <= field <= order:
            slot = _find_slot(text, start, at, key, table)
            if order == 1:
                if table.slots[slot, 0]:
                    return row, Fault.REPEATED.value
                table.slots[slot, 0], table.slots[slot, 1] = key, row
                table.starts[row], table.ends[row] = start, at
            elif not table.slots[slot, 0]:
                return row, Fault.NO_UNIGRAM.value
            rows.symbols[row, field - 1] = table.slots[slot, 1]
        else:
            number = _number(text, start, at)
            if field > order + 1 or not number <= _LARGEST:
                return row, Fault.TRAILING.value if field else Fault.PROBABILITY.value
            weight = LN_10 * (number if number > -_LARGEST else -_LARGEST)
            if field == 0:
                rows.log_probs[row], rows.backoffs[row] = weight, 0.0
            else:
                rows.backoffs[row] = weight
        field += 1
        at += text[at] != _NEWLINE
    return row, Fault.NONE.value


@jit_inline
def _field(text: Ints, at: int) -> tuple[int, int]:
    """Where a field ends, and its key: its bytes if they are under eight, or else a negative hash.

    Eight bytes are read as one number, since a loop over a word's letters ends unpredictably.
    """
    key = np.uint64(0)
    eight, blanks = _eight_bytes(text, at)
    while not blanks:
        key, at = ((key ^ eight) * _MIX) | _SIGN, at + 8
        eight, blanks = _eight_bytes(text, at)
    mask = (blanks ^ (blanks - np.uint64(1))) >> np.uint64(8)  # of the bytes before the first
    length = ((mask & _LOW_BITS) * _LOW_BITS) >> np.uint64(56)
    return int(np.int64(length)) + at, int(np.int64(key ^ (eight & mask)))


@jit_inline
def _eight_bytes(text: Ints, at: int) -> tuple[np.uint64, np.uint64]:
    """As one number, and a number whose lowest set bit is the top one of the first blank byte."""
    eight = np.uint64(0)
    for n in range(8):  # With unsigned indices, this compiles to one load.
        eight |= np.uint64(text[np.uint64(at) + np.uint64(n)]) << np.uint64(8 * n)
    return eight, (eight - _AFTER_SPACE) & ~eight & _TOP_BITS


@jit_inline
def _find_slot(text: Ints, start: int, end: int, key: int, table: WordTable) -> int:
    """The slot that holds the word `text[start:end]`, or the empty one where it belongs."""
    slot = int(np.int64((np.uint64(key ^ (key >> 32)) * _MIX) >> np.uint64(32)))
    while True:
        slot = (slot + 1) & (len(table.slots) - 1)
        if table.slots[slot, 0] == key:
            if key > 0:
                return slot
            symbol = table.slots[slot, 1]
            shift = table.starts[symbol] - start
            if table.ends[symbol] == end + shift:
                at = start
                while at < end and text[at] == text[at + shift]:
                    at += 1
                if at == end:
                    return slot
        elif not table.slots[slot, 0]:
            return slot


@jit_inline
def _number(text: Ints, at: int, end: int) -> float:
    """The value of a field such as -1.5, 2e-05 or -inf (which counts as -99); NaN for others."""
    sign = -1.0 if text[at] == _MINUS else 1.0
    at += text[at] == _MINUS or text[at] == _PLUS
    if text[at] | _LOWER_CASE == _I:
        spelled = end - at >= 3 and text[at + 1] | _LOWER_CASE == _N
        return -99.0 if sign < 0 and spelled and text[at + 2] | _LOWER_CASE == _F else np.nan
    value, scale, digits, point = 0.0, 1.0, 0, False
    while _ZERO <= text[at] <= _ZERO + 9 or (text[at] == _POINT and not point):
        if text[at] == _POINT:
            point = True
        else:
            value = 10.0 * value + (text[at] - _ZERO)
            scale *= 10.0 if point else 1.0
            digits += 1
        at += 1
    if text[at] | _LOWER_CASE == _E:
        base = 10.0 if text[at + 1] == _MINUS else 0.1
        at += 2 if text[at + 1] == _MINUS or text[at + 1] == _PLUS else 1
        exponent = 0.0
        digits *= at < end
        while _ZERO <= text[at] <= _ZERO + 9:
            exponent = 10.0 * exponent + (text[at] - _ZERO)
            at += 1
        scale *= base**exponent
    return sign * value / scale if digits and at == end else np.nan


def format_lines(rows: Rows, spellings: Ints, offsets: Ints) -> bytes:
    """The lines of `rows`. Symbol `s` is spelled `spellings[offsets[s]:offsets[s + 1]]`."""
    log10 = np.stack([rows.log_probs, rows.backoffs], axis=1, dtype=np.float64) / LN_10
    numbers = np.rint(log10.clip(-_LARGEST, _LARGEST) * 10**_DECIMALS).astype(np.int64)
    letters = (offsets[rows.symbols + 1] - offsets[rows.symbols]).sum()
    text = np.empty(letters + rows.symbols.size + 2 * _LONGEST_NUMBER * len(numbers), np.uint8)
    return text[: _format(rows.symbols, numbers, spellings, offsets, text)].tobytes()


@jit
def _format(symbols: Ints, numbers: Ints, spellings: Ints, offsets: Ints, text: Ints) -> int:
    at = 0
    for row in range(len(symbols)):
        at = _put_number(text, at, numbers[row, 0])
        for column in range(symbols.shape[1]):
            text[at] = _SPACE if column else _TAB
            at += 1
            for letter in range(offsets[symbols[row, column]], offsets[symbols[row, column] + 1]):
                text[at] = spellings[letter]
                at += 1
        if numbers[row, 1]:
            text[at] = _TAB
            at = _put_number(text, at + 1, numbers[row, 1])
        text[at] = _NEWLINE
        at += 1
    return at


@jit_inline
def _put_number(text: Ints, at: int, number: int) -> int:
    """Write a number that comes in units of its last decimal, and return where it ends."""
    if number < 0:
        text[at] = _MINUS
        at, number = at + 1, -number
    point, whole = at + 1, number // 10**_DECIMALS
    while whole >= 10:
        point, whole = point + 1, whole // 10
    for place in range(point + _DECIMALS, at - 1, -1):
        if place == point:
            text[place] = _POINT
        else:
            text[place] = _ZERO + number % 10
            number //= 10
    return point + _DECIMALS + 1
