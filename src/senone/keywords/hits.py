"""The results of a keyword search, and their table."""

import csv
import io
from collections.abc import Iterator
from dataclasses import dataclass, field

from senone.corpus import Utterance
from senone.labels.records import as_text
from senone.runtime.arrays import Seconds
from senone.runtime.errors import Problem
from senone.runtime.files import PathLike, write_text


@dataclass(frozen=True)
class Hit:
    """A place where a term may be spoken. Its `score` is the probability that it is."""

    term: str
    recording: str
    speaker: str
    start: Seconds
    end: Seconds
    score: float
    utterance: Utterance = field(repr=False, compare=False)
    """The one of the corpus in which it lies."""


@dataclass(frozen=True)
class Hits:
    """The hits of each term in turn, the likeliest first; and what could not be searched.

    Examples
    --------
    >>> hits = model.search("new", ["green box", "window"])
    >>> hits.terms, hits.problems
    (('green box', 'window'), ())
    >>> hits.write("hits.csv")
    """

    hits: tuple[Hit, ...]
    terms: tuple[str, ...]
    """All that were sought, with hits or without."""
    problems: tuple[Problem, ...] = ()

    def __iter__(self) -> Iterator[Hit]:
        return iter(self.hits)

    def __len__(self) -> int:
        return len(self.hits)

    def as_csv(self) -> str:
        """With the columns term, recording, speaker, start, end and score."""
        writer = csv.writer(table := io.StringIO(), lineterminator="\n")
        writer.writerow(["term", "recording", "speaker", "start", "end", "score"])
        for hit in self.hits:
            names = map(as_text, (hit.term, hit.recording, hit.speaker))
            writer.writerow([*names, *(f"{x:.3f}" for x in (hit.start, hit.end, hit.score))])
        return table.getvalue()

    def write(self, path: PathLike) -> None:
        """Write `as_csv` to a file."""
        write_text(path, self.as_csv())
