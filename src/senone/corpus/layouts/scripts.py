"""HTK's script files, which list audio or feature files, with the words in a master label file."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath

from senone.corpus.layouts.entries import MARKS, Entries, Entry
from senone.corpus.locating import Finder
from senone.corpus.sources import source_of
from senone.corpus.utterance import Corpus, Job
from senone.labels import htk
from senone.labels.fields import LineError
from senone.labels.mlf import MasterLabels
from senone.runtime.errors import Problem, SenoneError
from senone.runtime.files import numbered_lines, read_text
from senone.runtime.guard import peeking

_ITEM = re.compile(r"(?:([^=]+)=)?(.+?)(?:\[(\d{1,12}),(\d{1,12})\])?")
_TWO_FILES = re.compile(r"(\S+\.\w+)\s+\S+\.\w+")


def is_script(head: str) -> bool:
    """Whether a .scp file begins with one file alone, unlike HCopy's and Kaldi's."""
    line = next(numbered_lines(head), (0, ""))[1]
    return bool(line) and not _TWO_FILES.fullmatch(line)


def read_script(path: Path, job: Job) -> Entries:
    """Lines of `FILE` or `NAME=FILE[FIRST,LAST]`. Of HCopy's `SOURCE TARGET` the source counts."""
    items = list(_items(path))
    entries = [item for item in items if isinstance(item, tuple)]
    yield from (item for item in items if isinstance(item, Problem))
    texts: Sequence[str | None] = [None] * len(entries)
    if job.need_text:
        folder = path.absolute().parent
        near = (_label_files(f, depth) for f in (folder, folder.parent) for depth in ("*", "*/*"))
        texts = _transcripts([label for label, _ in entries], next(filter(None, near), []), path)
    yield from (entry._replace(text=text) for (_, entry), text in zip(entries, texts, strict=True))


@peeking()
def is_result(path: Path) -> bool:
    """Whether a master label file holds a recogniser's output, which is no transcript."""
    return '.rec"' in read_text(path)[:1000]


def with_master_labels(corpus: Corpus, folder: Path, files: Sequence[Path]) -> Corpus:
    """The recordings of a folder, with their texts from one of the master label `files`."""
    texts = _transcripts([str(u.audio) for u in corpus.utterances], files, folder)
    pairs = list(zip(corpus.utterances, texts, strict=True))
    lacking = (Problem(u.id, f"no labels for {u.audio}") for u, text in pairs if text is None)
    labelled = (replace(u, text=text) for u, text in pairs if text is not None)
    return Corpus(tuple(labelled), (*corpus.problems, *lacking))


def _label_files(folder: Path, pattern: str) -> list[Path]:
    files = sorted(folder.glob(pattern + ".[mM][lL][fF]"))
    return [file for file in files if not file.name.startswith(".") and not is_result(file)]


def _items(path: Path) -> Iterator[tuple[str, Entry] | Problem]:
    """Each entry, after the name under which HTK looks for its labels."""
    items = {}
    for number, line in numbered_lines(read_text(path)):
        try:
            items[f"{path}, line {number}"] = _fields(number, line)
        except (SenoneError, LineError) as error:
            yield Problem(f"{path}, line {number}", str(error))
    find = Finder(path, (fields[1] for fields in items.values()))
    for place, (logical, name, first, last) in items.items():
        entry = Entry(place, name, find(name), id=PureWindowsPath(logical).stem)
        try:
            if first:
                period = _period(find(name))
                entry = entry._replace(start=int(first) * period, end=(int(last) + 1) * period)
        except SenoneError as error:
            yield Problem(place, str(error))
        else:
            yield (logical or name).replace("\\", "/"), entry


def _fields(number: int, line: str) -> tuple[str, ...]:
    """The logical name, the file, and the first and last frames. Those not given are empty."""
    # Without quotes, a backslash is far more often Windows's than an escape.
    if line[0] in "\"'" or re.search(r"\\[23][0-7][0-7]\\[23]", line):
        line = htk.strings(number, line)[0]
    elif two := _TWO_FILES.fullmatch(line):
        line = two[1]
    if not (item := _ITEM.fullmatch(line)):
        raise SenoneError("names no file")
    return item.groups("")


def _period(path: Path) -> float:
    """Of the frames of a feature file, or the samples of a recording."""
    source = source_of(path)
    return source.features.period if source.features else 1 / source.rate


def _transcripts(names: Sequence[str], files: Sequence[Path], owner: Path) -> list[str | None]:
    """From the file that is named as `owner` is, or else the one that has words for `names`."""
    named = [file for file in files if file.stem == owner.stem]
    worded = [file for file in files if "word" in file.stem.lower()]
    fitting = {}
    for file in named or worded or files:
        master = MasterLabels(file)
        labels = [master.find(name) for name in names]
        if any(labels):
            fitting[file] = labels
    if len(fitting) != 1:
        listed = ", ".join(file.name for file in fitting)
        cause = f"{listed} all have" if fitting else "no .mlf file near has"
        raise SenoneError(f"{cause} labels for {owner}; put the words in {owner.stem}.mlf")
    return [
        None
        if labels is None
        else " ".join(w.label for w in labels if w.label.lower() not in MARKS)
        for labels in fitting.popitem()[1]
    ]
