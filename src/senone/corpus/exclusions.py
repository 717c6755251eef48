"""Lists of utterances to leave out, such as the page of alignments saves."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from senone.corpus.names import composed
from senone.corpus.text import split_words
from senone.corpus.utterance import Corpus, Utterance
from senone.labels import Alignment
from senone.runtime.arrays import Seconds
from senone.runtime.errors import Problem, examples
from senone.runtime.files import PathLike, numbered_lines, read_text
from senone.runtime.progress import log

_TIME, _COUNT = r"(\d{1,9}(?:\.\d+)?)", r"(\d{1,12})"
_PART = re.compile(rf"\s{_TIME}-{_TIME} s, characters {_COUNT}-{_COUNT} of {_COUNT}")
_PLACE = re.compile(rf"\s(\S+ at {_TIME}-{_TIME} s)")
_SHORTEST: Seconds = 0.01


class _Part(NamedTuple):
    start: Seconds
    end: Seconds
    first: int
    last: int
    length: int
    """Of the transcript, when it was aligned."""


def _place(annotation: Utterance) -> str:
    """Its id only counts the annotations before it, so it shifts when one is added in ELAN."""
    return composed(f"{annotation.recording} at {annotation.start:.3f}-{annotation.end or 0:.3f} s")


def exclusion_lines(
    utterance: Utterance, whole: Alignment, parts: Sequence[Alignment]
) -> list[str]:
    """The line that leaves out each of the consecutive `parts` of an utterance."""
    words, length = whole.all_words, len(whole.transcript)
    name = whole.id if utterance.tier is None else f"{whole.id}\t{_place(utterance)}"
    if len(parts) == 1 or not length:
        return [name] * len(parts)
    starts = [word.start for word in words]
    places = [*((word.span or (length,))[0] for word in words), length]
    cuts = [0, *(places[bisect_left(starts, part.start)] for part in parts[1:]), length]
    return [
        f"{name}\t{part.start:.3f}-{part.end:.3f} s, characters {first}-{last} of {length}"
        for part, (first, last) in zip(parts, pairwise(cuts), strict=True)
    ]


def without_listed(corpus: Corpus, path: PathLike) -> Corpus:
    """Less the utterances and recordings whose ids start the lines of the file `path`.

    A line that goes on `40.2-71.9 s, characters 120-245 of 5300` is of that part of an utterance.
    One that goes on `talk at 3.670-6.150 s` is of the annotation there, whatever its id is now.
    """
    places = defaultdict(list)
    for annotation in (u for u in corpus.utterances if u.tier is not None):
        places[_place(annotation)].append(composed(annotation.id))
    listed: dict[str, list[_Part | None]] = defaultdict(list)
    for _, line in numbered_lines(read_text(path), "# "):
        part, place = _PART.search(line), _PLACE.search(line := composed(line))
        named = line.split()[0]
        there = places.get(place[1], [place[1]]) if place else [named]
        for id in [named] if named in there else there:
            listed[id].append(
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
        elif all(part.length == len(utterance.full_text) for part in parts):
            utterances += _around(utterance, parts)
        else:
            reason = f"its transcript has changed since parts of it were listed in {path}"
            problems.append(Problem(utterance.id, f"{reason}; align it and mark them again"))
    log.info("Excluding %d of the %d ids in %s", len(used), len(listed), path)
    if unknown := [id for id in listed if id not in used]:
        log.warning("%s lists ids that this corpus lacks: %s", path, examples(unknown))
    return Corpus(tuple(utterances), (*corpus.problems, *problems))


def _around(whole: Utterance, parts: Sequence[_Part]) -> Iterator[Utterance]:
    """The stretches between the parts, each with its own words."""
    starts = [(whole.start, 0), *((part.end, part.last) for part in parts)]
    ends = [*((part.start, part.first) for part in parts), (whole.end, None)]
    for (start, first), (end, last) in zip(starts, ends, strict=True):
        text = whole.full_text[first:last].strip()
        if split_words(text) and (end is None or end - start > _SHORTEST):
            # Subtitles cannot be retimed by a part of their text.
            source = None if whole.tier is None else whole.transcript
            id = f"{whole.id}@{start:.2f}"
            yield replace(whole, id=id, start=start, end=end, transcript=source).with_text(text)
