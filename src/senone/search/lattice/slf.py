"""HTK's Standard Lattice Format, as the HTK Book defines it."""

import io
import math
import re
from array import array
from pathlib import Path, PurePosixPath

import numpy as np

from senone.corpus.names import as_id
from senone.labels import htk
from senone.labels.fields import LineError, finite
from senone.runtime.arrays import Bools, Floats, Ints
from senone.runtime.compression import compress_for, read_unpacked
from senone.runtime.errors import SenoneError
from senone.runtime.files import PathLike, atomic_path, decode_text
from senone.search.lattice.lattice import NO_WORD, Lattice
from senone.search.weights import Weights

Fields = dict[str, str]

EXTENSION = re.compile(r"\.(slf|lat)(\.gz|\.xz|\.bz2)?$", re.IGNORECASE)
_NO_WORDS = {"!NULL", "<eps>", "<sil>", "<s>", "</s>", "!ENTER", "!EXIT"}
_NO_WORDS |= {"!SENT_START", "!SENT_END", "SENT-START", "SENT-END"}
_NO_WORDS |= {word.upper() for word in _NO_WORDS}
_SHORT_NAMES = {"UTTERANCE": "U", "SUBLAT": "S", "NODES": "N", "LINKS": "L", "START": "S"}
_SHORT_NAMES |= {"END": "E", "WORD": "W", "time": "t", "acoustic": "a", "language": "l"}
_SHORT_NAMES |= {"ngram": "n"}
_SCALES = {"base": math.e, "tscale": 1.0, "acscale": 1.0, "lmscale": 1.0, "prscale": 1.0}
_FIELD = re.compile(
    r"""(?:(\w++)=|(?=\S))
    ( "(?:\\.|[^"\\])*+" | '(?:\\.|[^'\\])*+'(?!\S) | [^\s\\]*+(?:\\.?[^\s\\]*+)*+ )""",
    re.ASCII | re.VERBOSE,
)
_UNLABELLED = NO_WORD - 1
_LINES_IN_BLOCK = 1 << 16


def read_slf(path: PathLike) -> Lattice:
    """The lattice in an SLF file, which may be compressed (.gz, .xz, .bz2).

    Examples
    --------
    >>> lattice = model.recogniser(lattices=True).transcribe("talk.wav").lattice
    >>> write_slf(lattice, "talk.slf.gz")
    >>> read_slf("talk.slf.gz").arcs == lattice.arcs
    True
    """
    return read_named_slf(path)[1]


def read_named_slf(path: PathLike) -> tuple[str, Lattice]:
    """The utterance id of an SLF file, or else the file's bare name, and its lattice."""
    text = decode_text(bytes(read_unpacked(path)), path)
    try:
        file = _SlfFile(text)
        with np.errstate(all="ignore"):  # The lattice refuses what overflows.
            return file.name(_bare_name(path)), file.lattice()
    except LineError as error:
        raise SenoneError(f"{path}, {error}") from error
    except SenoneError as error:
        raise SenoneError(f"{path}: {error}") from error


def write_slf(lattice: Lattice, path: PathLike, utterance_id: str | None = None) -> None:
    """Write `lattice` with words on its links and exact scores, compressed as the name says."""
    lattice = lattice.trimmed()  # HTK allows one first node and one last
    lm, penalty = float(lattice.weights.lm), float(lattice.weights.penalty)
    name = _bare_name(path) if utterance_id is None else utterance_id
    head = [
        f"VERSION=1.0\nUTTERANCE={htk.escape(name)}\n",
        f"lmscale={lm} wdpenalty={penalty} prscale={lm} acscale=1.0\n",
        f"N={lattice.nodes} L={lattice.arcs}\n",
        *(f"I={node} t={time}\n" for node, time in enumerate(lattice.times.round(9).tolist())),
    ]
    words = {label: _spelled(word) for label, word in lattice.used_words().items()}
    words[NO_WORD] = "!NULL"
    columns = [np.arange(lattice.arcs), lattice.sources, lattice.targets, lattice.labels]
    scores = [lattice.acoustic, lattice.language, lattice.lexical]
    with atomic_path(path) as partial, partial.open("wb") as file:
        file.write(compress_for(path, "".join(head).encode()))
        for first in range(0, lattice.arcs, _LINES_IN_BLOCK):
            block = (c[first : first + _LINES_IN_BLOCK].tolist() for c in (*columns, *scores))
            lines = (
                f"J={arc} S={source} E={target} W={words[label]} a={a} l={language} r={r}\n"
                for arc, source, target, label, a, language, r in zip(*block, strict=True)
            )
            file.write(compress_for(path, "".join(lines).encode()))


def _spelled(word: str) -> str:
    """A word that looks like a marker gets an escape, so that it is read back as a word."""
    return f"\\{ord(word[0]):03o}{word[1:]}" if word in _NO_WORDS else htk.escape(word)


class _SlfFile:
    """The lines of a file as tables, in which every node number is in range."""

    def __init__(self, text: str) -> None:
        self.header: dict[str, float] = {**_SCALES, "wdpenalty": 0.0}
        self.utterance = ""
        self.words: dict[str, int] = {}
        self.labels: dict[str | None, int] = {None: _UNLABELLED}
        """By the field as it is written."""
        self.certain = 0.0
        """The score that a line means by giving none."""
        # Rows of: line, I, label, t, a; and of: line, J, S, E, label, a, l, r.
        nodes, links = array("d"), array("d")
        for number, line in enumerate(io.StringIO(text, newline=None), 1):
            if not (fields := _fields(number, line)):
                continue
            get, certain = fields.get, self.certain
            try:
                if "J" in fields:
                    ends = int(fields["S"]), int(fields["E"])
                    links.extend((number, int(fields["J"]), *ends, self._label(number, get("W"))))
                    language = float(get("l", get("n", certain)))
                    links.extend((float(get("a", certain)), language, float(get("r", certain))))
                elif "I" in fields and "L" not in fields:
                    nodes.extend((number, int(fields["I"]), self._label(number, get("W"))))
                    time = finite(fields["t"]) if "t" in fields else math.nan
                    nodes.extend((time, float(get("a", certain))))
                else:
                    self._read_header(number, fields)
            except LineError:
                raise
            except (KeyError, ValueError, OverflowError) as error:
                cause = "lacks S= or E=" if isinstance(error, KeyError) else "has a bad number"
                raise LineError(number, f"{_quoted(line)} {cause}; mend the line") from error
        self.nodes = np.array(nodes).reshape(-1, 5)
        self.links = np.array(links).reshape(-1, 8)
        self._check_numbers()

    def name(self, file_name: str) -> str:
        """HTK gives the path of the feature file as the id, and names the lattice after it."""
        path = PurePosixPath(self.utterance)
        is_feature_file = path.stem == file_name and path.suffix[1:].isalpha()
        return file_name if is_feature_file or not self.utterance else self.utterance

    def lattice(self) -> Lattice:
        """The word and the acoustic score of a node belong to the links that end there."""
        header, count = self.header, int(self.header["N"])
        nodes = np.tile([0, 0, NO_WORD, np.nan, self.certain], (count, 1))
        nodes[self.nodes[:, 1].astype(np.int64)] = self.nodes
        node_labels, times = np.maximum(nodes[:, 2], NO_WORD), nodes[:, 3] * header["tscale"]
        sources, targets = self.links[:, 2:4].astype(np.int64).T
        start, end = self._only("start", sources, targets), self._only("end", targets, sources)
        links = self.links[:, 4:]
        if node_labels[start] != NO_WORD:  # no link ends there to take its word
            sources, targets = np.append(sources, count), np.append(targets, start)
            links = np.vstack([links, [_UNLABELLED, *[self.certain] * 3]])
            times, start = np.append(times, 0.0), count
        labels = np.where(links[:, 0] == _UNLABELLED, node_labels[targets], links[:, 0])
        acoustic, language, lexical = self._natural_logs(links[:, 1:]).T
        acoustic = acoustic + self._natural_logs(nodes[targets, 4])
        scores = self._weighed(acoustic, language, lexical)
        return Lattice.build(
            tuple(self.words), times, sources, targets, labels, *scores, start, end
        )

    def _label(self, number: int, field: str | None) -> int:
        if field not in self.labels and field is not None:
            word = "" if field.strip("\"'") in _NO_WORDS else _string(number, field)
            self.labels[field] = self.words.setdefault(word, len(self.words)) if word else NO_WORD
        return self.labels[field]

    def _read_header(self, number: int, fields: Fields) -> None:
        if "I" in fields or "S" in fields:
            raise LineError(number, "expected a link with J=, and no sub-lattice; expand those")
        if fields.get("dir", "f")[:1] != "f":
            raise LineError(number, "the lattice runs backwards; write it forwards")
        if "N" in fields and "N" in self.header:
            raise LineError(number, "a second lattice starts; keep each in a file of its own")
        if "U" in fields:
            self.utterance = _string(number, fields["U"])
        for name, value in fields.items():
            if name in ("N", "L", "start", "end"):
                self.header[name] = int(value)
            elif name in self.header:
                self.header[name] = finite(value)
            if name != "wdpenalty" and self.header.get(name, 0) < 0:
                raise LineError(number, f"{name} cannot be negative; mend the line")
        self.certain = 1.0 if self.header["base"] == 0 else 0.0

    def _check_numbers(self) -> None:
        if not {"N", "L"} <= self.header.keys():
            raise SenoneError("no line gives N= and L=, so this is no HTK lattice")
        nodes, links = self.header["N"], self.header["L"]
        bare = not len(self.nodes) and nodes <= links + 1  # node lines are optional
        if links != len(self.links) or not (nodes == len(self.nodes) or bare):
            raise SenoneError(
                f"it declares {nodes} nodes and {links} links but has {len(self.nodes)} and "
                f"{len(self.links)}, so it is cut short or damaged; write or copy it again"
            )
        for table, kind, count in ((self.nodes, "node", nodes), (self.links, "link", links)):
            repeated = np.ones(len(table), bool)
            repeated[np.unique(table[:, 1], return_index=True)[1]] = False
            _refuse(table, repeated, f"an earlier {kind} has this number")
            _refuse(table, (table[:, 1] < 0) | (table[:, 1] >= count), f"there is no such {kind}")
        ends, scores = self.links[:, 2:4], self.links[:, 5:]
        _refuse(self.links, ((ends < 0) | (ends >= nodes)).any(axis=1), "there is no such node")
        _refuse(self.links, ~(scores < np.inf).all(axis=1), "a score is infinite or no number")
        if self.header["base"] == 0:
            _refuse(self.links, (scores < 0).any(axis=1), "with base=0, no score can be negative")

    def _only(self, side: str, here: Ints, there: Ints) -> int:
        """The first or last node: as the header says, or the one that links only leave or enter."""
        if side in self.header:
            if self.header[side] >= self.header["N"]:
                raise SenoneError(f"{side}={self.header[side]} is not among the nodes; mend it")
            return int(self.header[side])
        nodes = np.setdiff1d(here, there) if len(here) else np.arange(self.header["N"])
        if len(nodes) != 1:
            cause = f"has {len(nodes)} {side} nodes" if len(nodes) else "has a cycle, or no nodes"
            raise SenoneError(f"the lattice {cause}; it needs one {side}, or a line {side}=NODE")
        return int(nodes[0])

    def _natural_logs(self, scores: Floats) -> Floats:
        base = self.header["base"]
        # HTK takes base=1 for natural logarithms.
        return np.log(scores) if base == 0 else scores * (math.log(base) or 1.0)

    def _weighed(
        self, acoustic: Floats, language: Floats, lexical: Floats
    ) -> tuple[Floats, Floats, Floats, Weights]:
        """HTK's four scales as our two, which rank and weigh all paths the same."""
        unit = self.header["acscale"] or 1.0
        lm, pronunciation, penalty = (
            self.header[name] / unit for name in ("lmscale", "prscale", "wdpenalty")
        )
        if not self.header["acscale"]:
            acoustic = np.zeros_like(acoustic)
        if lm:
            lexical = lexical * (pronunciation / lm)
        elif pronunciation:
            acoustic, lexical = acoustic + pronunciation * lexical, np.zeros_like(lexical)
        return acoustic, language, lexical, Weights(lm, penalty)


def _fields(number: int, line: str) -> Fields:
    """The values of a line as they are written, by their short names."""
    line = line.strip(" \t\n")
    fields = {} if line.startswith("#") else dict(_FIELD.findall(line))
    if "" in fields:
        raise LineError(number, f"expected NAME=VALUE, not {_quoted(fields[''])}; is this SLF?")
    if _SHORT_NAMES.keys().isdisjoint(fields):
        return fields
    return {_SHORT_NAMES.get(name, name): value for name, value in fields.items()}


def _string(number: int, field: str) -> str:
    # Spaces that are escaped, or are not ASCII, belong to the value.
    whole = re.sub(r"\\?(\s)", lambda m: "".join(f"\\{b:03o}" for b in m[1].encode()), field)
    return "".join(htk.strings(number, whole))


def _quoted(text: str) -> str:
    return repr(" ".join(text[:80].split()))


def _refuse(table: Floats, faulty: Bools | np.bool_, cause: str) -> None:
    if faulty.any():
        raise LineError(int(table[faulty.argmax(), 0]), f"{cause}; mend the line")


def _bare_name(path: PathLike) -> str:
    """The name of a lattice file without its extensions."""
    name, removed = EXTENSION.subn("", Path(path).name)
    return as_id(name if removed else Path(path).stem)
