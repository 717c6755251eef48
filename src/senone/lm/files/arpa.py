"""Reading and writing back-off n-gram models in the ARPA format."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice, pairwise

import numpy as np

from senone.lm.files.arpa_lines import PADDING, Fault, Rows, WordTable, format_lines, parse_lines
from senone.lm.ngram_model import NgramModel
from senone.lm.ngrams import MAX_ORDER, Level, Ngrams
from senone.lm.protocol import END, find_marker
from senone.runtime.arrays import Ints, offsets_of
from senone.runtime.compression import compress_for, read_unpacked
from senone.runtime.errors import SenoneError
from senone.runtime.files import PathLike, atomic_path, decode_text
from senone.runtime.jit import jit
from senone.runtime.parallel import map_shards, run_shards
from senone.runtime.progress import log

# Prose before the header may quote its marks, but not with numbers for the counts.
_HEADER = re.compile(rb"\\data\\((?:\s+ngram\s+\d{1,9}\s*=\s*\d{1,18})++)\s+(?=\\1-grams:)")
_IRSTLM_KIND = re.compile(rb"(?:\xef\xbb\xbf)?\s*(i?q?)ARPA\s")
_COUNT = re.compile(rb"(\d+)\s*=\s*(\d+)")
_MARK = re.compile(rb"\\(?:(\d{1,9})-grams:|end\\)[ \t\r]*$", re.MULTILINE)
_LINE = re.compile(rb"[^\x00-\x20].*")
_SHARD_BYTES = 1 << 21
_SHARD_ROWS = 1 << 16
_NEAR = 8  # keys
_CAUSES = {
    Fault.PROBABILITY: "does not start with a log probability",
    Fault.TOO_FEW_WORDS: "has too few words for a {order}-gram",
    Fault.NO_UNIGRAM: "has a word that is not among the 1-grams",
    Fault.TRAILING: "has more than a {order}-gram and its back-off weight",
    Fault.REPEATED: "repeats an earlier {order}-gram",
}


def read_arpa(path: PathLike) -> NgramModel:
    """Read a back-off n-gram model from an ARPA file, which may be compressed (.gz, .xz, .bz2)."""
    file = _ArpaFile(path)
    words = file.words()
    if find_marker(words, END) is None:
        raise SenoneError(f"{path}: no sentence can end, as {END} is not among the 1-grams; add it")
    model = NgramModel(words, Ngrams.from_levels(list(file.levels())))
    if (model.ngrams.log_probs > 1e-3).any():
        log.warning("%s has probabilities above one; they are used as they are", path)
    if file.is_interpolated:
        return _backing_off(model)
    if np.isnan(model.ngrams.log_probs).any():
        return NgramModel(words, replace(model.ngrams, log_probs=model.exact_automaton.log_probs))
    return model


def _backing_off(model: NgramModel) -> NgramModel:
    """IRSTLM's iARPA leaves out of each probability the share that comes from the order below."""
    ngrams = replace(model.ngrams, log_probs=np.nan_to_num(model.ngrams.log_probs, nan=-np.inf))
    for order, span in enumerate(ngrams.spans()[1:], 2):
        indices, so_far = np.arange(span.start, span.stop), NgramModel(model.words, ngrams)
        states: Ints = np.zeros(len(indices), np.int32)
        for symbols in ngrams.spelled_out(indices, order).T[1:]:
            below, states = so_far.score(states, np.ascontiguousarray(symbols))
        share = ngrams.backoffs[ngrams.histories[span]] + below
        ngrams.log_probs[span] = np.logaddexp(ngrams.log_probs[span], share)
    return NgramModel(model.words, ngrams)


class _ArpaFile:
    """The rows of an ARPA file, and enough of its layout to name the line of a fault."""

    def __init__(self, path: PathLike) -> None:
        self.path = path
        self.content = read_unpacked(path)
        kind = mark[1] if (mark := _IRSTLM_KIND.match(self.content)) else b""
        if b"q" in kind:
            raise SenoneError(
                f"{path} is IRSTLM's quantised qARPA; give the model that it came from"
            )
        self.is_interpolated = b"i" in kind
        header = _HEADER.search(self.content)
        if header is None:
            raise SenoneError(
                f"{path} is not an ARPA language model: it has no \\data\\ line followed "
                "by `ngram 1=COUNT` and \\1-grams:. `senone lm train` makes one from text"
            )
        self.sections = self._find_sections(header.end())
        self.content += bytes(PADDING)
        unigrams = self.sections[0]
        self.table = WordTable.with_capacity(
            min(self.content.count(b"\n", unigrams.start, unigrams.stop), len(unigrams) // 4 + 1)
        )
        self.rows = [self._parse(order) for order in range(1, len(self.sections) + 1)]
        self.rows[-1].backoffs[:] = 0.0  # no history is that long
        self._compare_counts({int(n): int(count) for n, count in _COUNT.findall(header[1])})

    def _find_sections(self, start: int) -> list[range]:
        """The bytes that hold the lines of each order."""
        marks = []
        for mark in _MARK.finditer(self.content, start):
            line = self.content.rfind(b"\n", 0, mark.start()) + 1
            if self.content[line : mark.start()].strip():
                continue
            marks.append((line, mark.end()))
            if mark[1] is None and len(marks) > 1:
                return [range(first, last) for (_, first), (last, _) in pairwise(marks)]
            if int(mark[1] or 0) != len(marks):
                raise self._error(line, f"\\{len(marks)}-grams: should come next; mend the file")
            if len(marks) > MAX_ORDER:
                raise self._error(line, f"orders above {MAX_ORDER} are not read; use a lower one")
        raise self._error(
            len(self.content) - 1, "no line reads \\end\\, so the file seems cut; copy it again"
        )

    def _parse(self, order: int) -> Rows:
        section = self.sections[order - 1]
        # Unigrams fill the table of words, so only the higher orders can be shared out.
        aims = section[_SHARD_BYTES::_SHARD_BYTES] if order > 1 else ()
        cuts = [section.start, *(self.content.find(b"\n", aim) + 1 for aim in aims), section.stop]
        text = np.frombuffer(self.content, np.uint8)
        parts = []
        for rows, fault in map_shards(
            lambda span: parse_lines(text, range(*span), order, self.table), pairwise(cuts)
        ):
            parts.append(rows)
            if fault:
                raise self._faulty_row(order, sum(len(part.symbols) for part in parts), fault)
        return Rows(*map(np.concatenate, zip(*parts, strict=True)))

    def _compare_counts(self, declared: dict[int, int]) -> None:
        # A file that has its end mark but other counts was edited, which does no harm.
        actual = {order: len(rows.symbols) for order, rows in enumerate(self.rows, 1)}
        for order in sorted(declared.keys() | actual.keys()):
            counts = declared.get(order, 0), actual.get(order, 0)
            if counts[0] != counts[1]:
                log.warning(
                    "%s declares %d %d-grams but has %d", self.path, counts[0], order, counts[1]
                )

    def words(self) -> tuple[str, ...]:
        """The spelling of each symbol."""
        size = len(self.rows[0].symbols)
        starts, ends = self.table.starts[:size].tolist(), self.table.ends[:size].tolist()
        try:
            return tuple(self.content[a:b].decode() for a, b in zip(starts, ends, strict=True))
        except UnicodeDecodeError:
            decode_text(bytes(self.content[: ends[-1]]), self.path)  # names the line
            raise

    def levels(self) -> Iterator[Level]:
        """Each order, sorted. Histories that pruning removed are added, with NaN probability."""
        unigrams = self.rows[0]
        size = len(unigrams.symbols)
        yield np.arange(size), unigrams.log_probs, unigrams.backoffs
        # The index, in the last level, of the start of each longer n-gram.
        prefixes: list[Ints] = [rows.symbols[:, 0].astype(np.int64) for rows in self.rows[1:]]
        for order in range(2, len(self.rows) + 1):
            keys, *longer = (
                prefix * size + rows.symbols[:, order - 1]
                for prefix, rows in zip(prefixes, self.rows[order - 1 :], strict=True)
            )
            _, log_probs, backoffs = self.rows[order - 1]
            level = self._sorted((keys, log_probs, backoffs), order)
            prefixes = _places(level[0], longer)
            absent = [key[at < 0] for key, at in zip(longer, prefixes, strict=True)]
            if any(map(len, absent)):
                added = np.unique(np.concatenate(absent))
                blanks = added, np.full(len(added), np.nan), np.zeros(len(added))
                level = self._sorted(tuple(map(np.append, level, blanks)), order)
                prefixes = _places(level[0], longer)
            yield level

    def _sorted(self, level: Sequence[np.ndarray], order: int) -> Level:
        keys, log_probs, backoffs = level
        if (keys[1:] > keys[:-1]).all():
            return keys, log_probs, backoffs
        ranking = np.argsort(keys, kind="stable")
        repeats = ranking[1:][np.diff(keys[ranking]) == 0]
        if len(repeats):
            raise self._faulty_row(order, int(repeats.min()), Fault.REPEATED)
        return keys[ranking], log_probs[ranking], backoffs[ranking]

    def _faulty_row(self, order: int, row: int, fault: Fault) -> SenoneError:
        line = next(islice(_LINE.finditer(self.content, self.sections[order - 1].start), row, None))
        quoted = " ".join(line[0][:200].decode(errors="replace").split())
        cause = _CAUSES[fault].format(order=order)
        return self._error(line.start(), f"{quoted!r} {cause}; mend or remove the line")

    def _error(self, position: int, message: str) -> SenoneError:
        line = self.content.count(b"\n", 0, position) + 1
        return SenoneError(f"{self.path}, line {line}: {message}")


def _places(keys: Ints, wanted: Sequence[Ints]) -> list[Ints]:
    """The index of each of `wanted` among the ascending `keys`, or -1."""
    places: list[Ints] = [np.empty_like(queries) for queries in wanted]
    run_shards(lambda pair: _find_keys(keys, *pair), zip(wanted, places, strict=True))
    return places


@jit
def _find_keys(keys: Ints, wanted: Ints, places: Ints) -> None:
    """The place of each of `wanted` among the ascending `keys`, or -1. Most come in order too."""
    at = 0
    for n in range(len(wanted)):
        key, size = wanted[n], len(keys)
        if at + _NEAR < size and keys[at] <= key < keys[at + _NEAR]:
            size = _NEAR
        else:
            at = 0
        while size > 1:
            half = size >> 1
            at += half if keys[at + half] <= key else 0
            size -= half
        places[n] = at if size and keys[at] == key else -1


def write_arpa(model: NgramModel, path: PathLike) -> None:
    """Write `model` as an ARPA file, compressed if the name ends in .gz, .xz or .bz2."""
    encoded = [word.encode() for word in model.words]
    for word in encoded:
        if min(word, default=0) <= ord(" "):
            raise SenoneError(
                f"cannot write {path}: the word {word.decode()!r} is empty, or holds a space "
                "or a control character; respell it"
            )
    spellings = np.frombuffer(b"".join(encoded), np.uint8)
    offsets = offsets_of([len(word) for word in encoded])
    ngrams = model.ngrams

    def block(part: str | tuple[int, range]) -> bytes:
        if isinstance(part, str):
            return compress_for(path, part.encode())
        order, span = part
        indices = np.arange(span.start, span.stop)
        rows = Rows(
            ngrams.spelled_out(indices, order), ngrams.log_probs[indices], ngrams.backoffs[indices]
        )
        return compress_for(path, format_lines(rows, spellings, offsets))

    with atomic_path(path) as partial, partial.open("wb") as file:
        file.writelines(map_shards(block, _parts(ngrams.counts)))


def _parts(counts: Sequence[int]) -> Iterator[str | tuple[int, range]]:
    """The layout of a file: its marks as text, between shards of the n-grams of each order."""
    yield "\\data\\\n" + "".join(f"ngram {n}={count}\n" for n, count in enumerate(counts, 1))
    for order, (first, last) in enumerate(pairwise(offsets_of(counts).tolist()), 1):
        yield f"\n\\{order}-grams:\n"
        for start in range(first, last, _SHARD_ROWS):
            yield order, range(start, min(start + _SHARD_ROWS, last))
    yield "\n\\end\\\n"
