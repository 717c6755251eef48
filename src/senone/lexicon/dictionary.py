"""Pronunciation dictionaries as CMUdict, Sphinx, Kaldi, MFA, HTK and TIMIT write them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from operator import add
from typing import BinaryIO

from senone.corpus.text import is_tag
from senone.labels.htk import unescape
from senone.lexicon.letters import Letters
from senone.lexicon.lexicon import Lexicon
from senone.lexicon.pronunciation import GARBAGE, PAUSE
from senone.lexicon.rules import read_rules
from senone.lexicon.spreadsheets import (
    entry_columns,
    is_too_long_for_a_phone,
    tab_separated,
    unquoted,
)
from senone.runtime.compression import read_unpacked
from senone.runtime.errors import SenoneError
from senone.runtime.files import PathLike, as_path, decode_text
from senone.runtime.progress import log

_VARIANT_NUMBER = re.compile(r"(?<=.)\(\d+\)$")
_QUOTED = re.compile(r'"(\S[^"]*)" (.*)')
_SLASHED = re.compile(r"([^\s~]+)(?:~\S*)?\s+/([^/]*)/")
_OUTPUT = re.compile(r"\[[^\]]*\] ")
_ESCAPE = re.compile(rb"\\([0-3][0-7][0-7]|['\"\\])")
_OCTAL = re.compile(r"(?:\\[23][0-7][0-7])+")
_NUMBER = re.compile(r"-?(?:[0-9]++[.,]?[0-9]*+|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_LEAST_PROBABILITY = 1e-6
_MOST_HEADINGS = 3
_MOST_WHOLE_WORD_UNITS = 2000

_PAUSES = {"sil", "sp", "pau", "silence", "h#"}
_SURE_MARKERS = {"sil", "sp", "spn", "nsn"}


@dataclass
class _Rows:
    """The entries of a file as columns, which each step of reading refines."""

    path: PathLike
    numbers: list[int] = field(default_factory=list)
    words: list[str] = field(default_factory=list)
    phones: list[str] = field(default_factory=list)
    """All that follows the word, with single spaces."""
    columns: dict[int, tuple[float, ...]] = field(default_factory=dict)
    """Of the rows that have four numbers."""

    def remove(self, rows: set[int]) -> None:
        kept = [row for row in range(len(self.words)) if row not in rows]
        self.numbers = [self.numbers[row] for row in kept]
        self.words = [self.words[row] for row in kept]
        self.phones = [self.phones[row] for row in kept]

    def error(self, row: int, reason: str) -> SenoneError:
        return SenoneError(f"{self.path}, line {self.numbers[row]}: {reason}")


def load_lexicon(
    lexicon: PathLike | BinaryIO | Collection[str] | Lexicon | None = None,
    rules: PathLike | None = None,
) -> Lexicon:
    """Load the lexicon that a dictionary, rules, or both describe.

    Parameters
    ----------
    lexicon
        A pronunciation dictionary, or a plain list of words.
    rules
        A file of letter-to-phone rules, or the name of built-in ones. With no rules and no
        pronunciations, words are spelled by their graphemes.

    Examples
    --------
    >>> load_lexicon().pronounce("Café")[0].phones
    ('c', 'a', 'f', 'é')
    """
    listed = (
        lexicon
        if isinstance(lexicon, Lexicon)
        else Lexicon()
        if lexicon is None
        else read_lexicon(lexicon)
    )
    if rules is not None:
        return listed.with_speller(read_rules(rules))
    has_no_phones = lexicon is None or (listed.word_list and not (len(listed) or listed.speller))
    return listed.with_speller(Letters()) if has_no_phones else listed


def read_lexicon(path: PathLike | BinaryIO | Collection[str]) -> Lexicon:
    """Read a dictionary with a word and its phones on each line, or a list of words alone.

    Examples
    --------
    >>> lexicon = read_lexicon("lexicon.txt")
    >>> all(lexicon.pronounce(word) for word in lexicon.spellings)
    True
    """
    if isinstance(path, Mapping):
        raise SenoneError("give pronunciations as Lexicon({word: [Pronunciation(phones)]})")
    if isinstance(path, Collection) and not isinstance(path, str):
        if not all(isinstance(word, str) and len(word.split()) == 1 for word in path):
            raise SenoneError("a list that serves as a lexicon holds single words, as strings")
        return Lexicon().with_word_list(dict.fromkeys(word.strip() for word in path))
    with as_path(path) as file:
        return read_with_pauses(file)[0]


def read_with_pauses(path: PathLike) -> tuple[Lexicon, list[tuple[str, tuple[float, ...]]]]:
    """The dictionary, and the word and numbers of each line that has MFA's four columns."""
    text = decode_text(bytes(read_unpacked(path)), path)
    text = entry_columns(tab_separated(unquoted(text), path), path)
    rows = _split(_without_timit_marks(text) if " /" in text or "\t/" in text else text, path)
    if "#" in text:
        _drop_comments(rows)
    _drop_headings(rows)
    if not rows.words:
        raise SenoneError(f"{path} has no entries; each line needs a word and its phones")
    if not any(rows.phones):
        return Lexicon().with_word_list(dict.fromkeys(rows.words)), []
    if "" in rows.phones:
        row = rows.phones.index("")
        remedy = "give them for all words, or list words alone, one on each line"
        raise rows.error(row, f"{rows.words[row]} has no phones; {remedy}")
    has_outputs = "[" in text and _drop_outputs(rows)
    weights = _take_probabilities(rows)
    is_htk = _drop_short_pauses(rows, has_outputs) or has_outputs
    _clean_words(rows, is_htk)
    if is_htk and "\\" in text:
        _unescape_phones(rows)
    if not all(map(str.isascii, rows.phones)):
        rows.phones = unicodedata.normalize("NFC", "\n".join(rows.phones)).split("\n")
    _mark_non_speech(rows)
    for row, weight in weights.items():
        rows.phones[row] += f"\t{weight!r}"
    columns = [(rows.words[row], numbers) for row, numbers in rows.columns.items()]
    return Lexicon.from_entries(rows.words, rows.phones), columns


def _without_timit_marks(text: str) -> str:
    """TIMIT's dictionary has `live~v  /l ih1 v/`, and comments after one semicolon."""
    lines = ["" if line.startswith(";") else line for line in text.splitlines()]
    entries = [_SLASHED.fullmatch(line.strip()) for line in lines]
    if 2 * sum(map(bool, entries)) <= sum(bool(line.strip()) for line in lines):
        return text
    pairs = zip(entries, lines, strict=True)
    return "\n".join(f"{entry[1]} {entry[2]}" if entry else line for entry, line in pairs)


def _split(text: str, path: PathLike) -> _Rows:
    rows = _Rows(path)
    lines = text.splitlines()
    # Where a tab follows the word and spaces part the phones, a space before it is in a phrase.
    tabbed = "\t" in text and 2 * len(re.findall(r"(?m)^\S+\t.* ", text)) > len(lines)
    for number, line in enumerate(lines, 1):
        if tabbed and "\t" in line.strip() and not line.startswith(("#", ";;")):
            phrase, _, rest = line.strip().partition("\t")
            line = f"{'_'.join(phrase.split())} {rest}"
        line = " ".join(line.split())
        word, _, phones = line.partition(" ")
        if word.startswith(('"', ";;")):
            if word[0] == ";":
                continue
            if quoted := _QUOTED.fullmatch(line):
                word, phones = quoted[1].replace(" ", "_"), quoted[2]
        if word:
            rows.numbers.append(number)
            rows.words.append(word)
            rows.phones.append(phones)
    return rows


def _drop_comments(rows: _Rows) -> None:
    """A `#` begins a comment, unless phones follow it: it is a legal word and a legal phone."""
    marked = [n for n, line in enumerate(map(add, rows.words, rows.phones)) if "#" in line]
    plain = rows.phones.copy()
    for row in marked:
        plain[row] = ""
    phones = set(" ".join(plain).split(" "))

    def is_prose(text: str) -> bool:
        fields = [field for field in text.split() if field != "#" and not _NUMBER.fullmatch(field)]
        return 2 * sum(field in phones for field in fields) <= len(fields)

    comments = {n for n in marked if rows.words[n][0] == "#" and is_prose(rows.phones[n])}
    for row in marked:
        before, _, after = rows.phones[row].partition(" #")
        if after and (after[0] == " " or after[0].isalpha()) and is_prose(after):
            rows.phones[row] = before
    if comments:
        rows.remove(comments)


def _drop_headings(rows: _Rows) -> None:
    """Remove a title or a header at the top: its "phones" are long, and no entry has them."""
    body = rows.phones[_MOST_HEADINGS :: len(rows.phones) // 20_000 + 1] or rows.phones[-1:]
    phones = Counter(" ".join(body).split())
    long = sum(count for phone, count in phones.items() if is_too_long_for_a_phone(phone))
    if not phones or 10 * long > phones.total():
        return
    headings = [
        row
        for row, text in enumerate(rows.phones[: min(_MOST_HEADINGS, len(rows.phones) - 1)])
        if any(map(is_too_long_for_a_phone, fields := text.split()))
        and 2 * sum(field in phones for field in fields) < len(fields)
        and not (
            is_tag(rows.words[row])
            or text.lower() in (*_PAUSES, rows.words[row].lower())
            or text[0] == "["
        )
    ]
    if headings:
        log.info("%s: the entries start after line %d", rows.path, rows.numbers[headings[-1]])
        rows.remove({*headings, *(row for row in range(headings[-1]) if not rows.phones[row])})


def _drop_outputs(rows: _Rows) -> bool:
    """Remove HTK's column of output symbols, and tell whether there was one."""
    outputs = [(row, match) for row, p in enumerate(rows.phones) if (match := _OUTPUT.match(p))]
    for row, match in outputs:
        rows.phones[row] = match.string[match.end() :]
    return bool(outputs)


def _take_probabilities(rows: _Rows) -> dict[int, float]:
    """Remove Kaldi's column of probabilities or MFA's four; return the rows' that are not 1.

    Digits are phones in SAMPA, so a bare 1 is a probability only in a file that has the column.
    """
    columns: dict[int, list[str]] = {}
    for row in [row for row, phones in enumerate(rows.phones) if phones[0] in "0123456789.-"]:
        fields = rows.phones[row].split(" ", 4)[:4]
        count = next((n for n, f in enumerate(fields) if not _NUMBER.fullmatch(f)), len(fields))
        is_mfa = count == 4 and not "".join(fields[1:]).isdigit()
        if count:
            columns[row] = fields if is_mfa else fields[:1]
    sure = {row for row, fields in columns.items() if not "".join(fields).isdigit()}
    ones = {row for row, fields in columns.items() if fields == ["1"] and " " in rows.phones[row]}
    weights = {}
    for row in sorted(sure | ones if sure or len(ones) == len(rows.words) else sure):
        fields = columns[row]
        if "," in fields[0] or not 0 <= float(fields[0]) <= 1:
            raise rows.error(row, f"{fields[0]} is no probability; write one like 0.25, up to 1")
        rows.phones[row] = rows.phones[row][len(" ".join(fields)) + 1 :]
        if not rows.phones[row]:
            raise rows.error(row, f"{rows.words[row]} has a probability but no phones")
        if fields[1:]:
            rows.columns[row] = tuple(float(text.replace(",", ".")) for text in fields)
        if float(fields[0]) < 1:
            weights[row] = max(float(fields[0]), _LEAST_PROBABILITY)
    return weights


def _drop_short_pauses(rows: _Rows, has_outputs: bool) -> bool:
    """Remove the pause that ends every word of an HTK dictionary, and tell whether there was one.

    Where only some words end in `sp`, it is a phone.
    """
    endings = (" sp", " sil", " SP", " SIL")
    ending = [row for row, phones in enumerate(rows.phones) if phones.endswith(endings)]
    if not ending:
        return False
    longer = sum(" " in phones for phones in rows.phones)
    if not has_outputs and len(ending) < max(0.8 * longer, 2):
        return False
    for row in ending:
        rows.phones[row] = rows.phones[row].rpartition(" ")[0]
    return True


def _clean_words(rows: _Rows, is_htk: bool) -> None:
    """Remove the numbers of variants, and HTK's quotes and escapes."""
    for row, word in enumerate(rows.words):
        if word[-1] == ")":
            word = rows.words[row] = _VARIANT_NUMBER.sub("", word)
        elif is_htk and len(word) > 2 and word[0] == word[-1] == "'":
            word = rows.words[row] = word[1:-1]
        if "\\" in word:
            raw = _ESCAPE.sub(lambda m: bytes([int(m[1], 8)]) if m[1][1:] else m[1], word.encode())
            try:
                rows.words[row] = "_".join(raw.decode().split()) or word
            except UnicodeDecodeError as error:
                raise rows.error(
                    row, f"the escapes in {word} are not UTF-8; type it out"
                ) from error


def _unescape_phones(rows: _Rows) -> None:
    """HDMan writes phones that are not ASCII in octal. Other backslashes are X-SAMPA's."""
    for row, phones in enumerate(rows.phones):
        try:
            rows.phones[row] = _OCTAL.sub(lambda codes: unescape(0, codes[0]), phones)
        except ValueError as error:
            raise rows.error(
                row, "the escapes in the phones are not UTF-8; type them out"
            ) from error


def _mark_non_speech(rows: _Rows) -> None:
    """Give PAUSE or GARBAGE to the entries that other toolkits use for silence and noise.

    Such an entry has one phone. Either that has a well-known name or the word is a tag, and no
    word of several phones uses it, unless both are so.
    """
    single = [row for row, phones in enumerate(rows.phones) if " " not in phones]
    if len({rows.phones[row] for row in single}) > _MOST_WHOLE_WORD_UNITS:
        raise rows.error(single[0], "put spaces between the phones of each word")
    speech: set[str] | None = None
    for row in single:
        word, phone = rows.words[row], rows.phones[row]
        name = phone.lower().strip("<>[]+")
        tagged, named = is_tag(word) or word.upper().startswith("!S"), name in _SURE_MARKERS
        if tagged != named and speech is None:
            speech = set(" ".join(phones for phones in rows.phones if " " in phones).split(" "))
        if (tagged and named) or (tagged != named and phone not in (speech or ())):
            rows.phones[row] = PAUSE if name in _PAUSES else GARBAGE
