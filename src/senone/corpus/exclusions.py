"""Lists of utterances to leave out, such as the page of alignments saves."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from senone.corpus.names import composed
from senone.corpus.text import split_words
from senone.corpus.utterance import Corpus, Utterance
from senone.runtime.arrays import Seconds
from senone.runtime.errors import Problem, examples
from senone.runtime.files import PathLike, numbered_lines, read_text
from senone.runtime.progress import log

_PART = re.compile(r"([\d.]+)-([\d.]+) s, characters (\d+)-(\d+) of (\d+)".replace("+", "{1,15}"))
_SHORTEST: Seconds = 0.01


class _Part(NamedTuple):
    start: Seconds
    end: Seconds
    first: int
    last: int
    length: int
    """Of the transcript, when it was aligned."""


def without_listed(corpus: Corpus, path: PathLike) -> Corpus:
    """Less the utterances and recordings whose ids start the lines of the file `path`.

    A line that goes on `40.2-71.9 s, characters 120-245 of 5300` is of that part of an utterance.
    """
    listed: dict[str, list[_Part | None]] = defaultdict(list)
    for _, line in numbered_lines(read_text(path), "# "):
        part = _PART.search(line)
        listed[composed(line.split()[0])].append(
            part and _Part(float(part[1]), float(part[2]), *map(int, part.groups()[2:]))
        )
    utterances, problems, used = list[Utterance](), list[Problem](), set[str]()
    for utterance in corpus.utterances:
        ids = {composed(utterance.id), composed(utterance.recording)} & listed.keys()
        lines = [line for id in ids for line in listed[id]]
        parts = sorted(filter(None, lines))
        used |= ids
        if not lines:
            utterances.append(utterance)
        elif len(parts) < len(lines):
            continue
        elif all(part.length == len(utterance.text or "") for part in parts):
            utterances += _around(utterance, parts)
        else:
            reason = f"its transcript has changed since parts of it were listed in {path}"
            problems.append(Problem(utterance.id, f"{reason}; align it and mark them again"))
    log.info("Left out %d of the %d that %s lists", len(used), len(listed), path)
    if unknown := [id for id in listed if id not in used]:
        log.warning("%s lists ids that this corpus lacks: %s", path, examples(unknown))
    return Corpus(tuple(utterances), (*corpus.problems, *problems))


def _around(whole: Utterance, parts: Sequence[_Part]) -> Iterator[Utterance]:
    """The stretches between the parts, each with its own words."""
    starts = [(whole.start, 0), *((part.end, part.last) for part in parts)]
    ends = [*((part.start, part.first) for part in parts), (whole.end, None)]
    for (start, first), (end, last) in zip(starts, ends, strict=True):
        text = (whole.text or "")[first:last].strip()
        if split_words(text) and (end is None or end - start > _SHORTEST):
            yield replace(whole, id=f"{whole.id}@{start:.2f}", text=text, start=start, end=end)
