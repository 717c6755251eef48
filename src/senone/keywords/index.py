"""The keyword index: terms in, hits with their probabilities out."""

import os
from collections.abc import Iterable, Sequence

import numpy as np

from senone.corpus import Utterance, split_words
from senone.keywords.hits import Hit, Hits
from senone.keywords.indexing import Entry
from senone.keywords.matching import Block, Query, confusions
from senone.keywords.postings import BOUNDARY, units_of, word_number
from senone.keywords.scoring import COEFFICIENTS, match_evidence
from senone.recognition import System
from senone.runtime.arrays import Records
from senone.runtime.errors import Problem, SenoneError
from senone.runtime.files import PathLike, numbered_lines, read_text
from senone.runtime.parallel import map_shards, split_evenly
from senone.runtime.settings import check_range
from senone.search.lattice.calibration import logistic

Terms = PathLike | Iterable[str]

_BLOCK = 10_000  # slots, whose scores stay in the cache


def read_terms(terms: Terms) -> list[str]:
    """The distinct terms of a list, or of a file that has one on each line."""
    source = "the list of terms"
    if isinstance(terms, str | os.PathLike):
        source, terms = str(terms), [line for _, line in numbered_lines(read_text(terms), "#")]
    if not (distinct := [*dict.fromkeys(" ".join(term.split()) for term in terms if term.strip())]):
        raise SenoneError(f"{source} is empty; give a word or a phrase on each line")
    return distinct


def check_terms(terms: Terms, threshold: float, system: System) -> list[str]:
    """The terms. A search that could find nothing is refused, before any audio is decoded."""
    check_range("the threshold", threshold, 0, 1)
    queries, problems = queries_of(terms := read_terms(terms), system)
    if not queries:
        raise SenoneError("\n  ".join(["no term can be sought", *map(str, problems)]))
    return terms


def queries_of(terms: Sequence[str], system: System) -> tuple[dict[str, Query], list[Problem]]:
    """The query for each term that the model can say, and a problem for each other."""
    phrases = {term: split_words(term, system.lexicon) for term in terms}
    units = units_of(system, sorted({word for words in phrases.values() for word in words}))
    queries, problems = {}, []
    for term, words in phrases.items():
        if not words or (unknown := [word for word in words if word not in units]):
            reason = f"the model cannot pronounce {unknown[0]}" if words else "it has no words"
            problems.append(Problem(term, f"{reason}; write it as it is said, or give --lexicon"))
        else:
            spelled = [BOUNDARY, *(unit for word in words for unit in (*units[word], BOUNDARY))]
            numbers = [word_number(system.lexicon.key(word)) for word in words]
            queries[term] = Query(spelled, numbers, any(w not in system.lexicon for w in words))
    return queries, problems


class KeywordIndex:
    """Recordings that are ready to be searched, from `Model.index`.

    Examples
    --------
    >>> index = model.index("new")
    >>> len(index.search(["window"], threshold=0.1)) >= len(index.search(["window"]))
    True
    """

    def __init__(
        self,
        system: System,
        entries: Sequence[tuple[Utterance, Entry]],
        problems: Sequence[Problem],
    ) -> None:
        self._system, self.problems = system, tuple(problems)
        self.owners = [
            (utterance, utterance.id + suffix if suffix else utterance.speaker)
            for utterance, entry in entries
            for suffix, _ in entry.parts
        ]
        parts = [postings for _, entry in entries for _, postings in entry.parts]
        runs = split_evenly([len(part.slots) for part in parts], _BLOCK)
        self._blocks = [Block(parts[run.start : run.stop], run.start) for run in runs]
        self.size = sum(block.size for block in self._blocks)

    def search(self, terms: Terms, *, threshold: float = 0.5) -> Hits:
        """The hits of `terms`, a list or a file, whose probability is at least `threshold`."""
        check_range("the threshold", threshold, 0, 1)
        queries, problems = queries_of(read_terms(terms), self._system)
        names, hits = tuple(queries), []
        if queries and self._blocks:
            matches = self.matches([*queries.values()])
            scores = logistic(match_evidence(matches, self.size), COEFFICIENTS)
            order = np.lexsort((-scores, matches["term"]))
            order = order[scores[order] >= threshold]
            rows = matches[["term", "part", "start", "end"]][order].tolist()
            for (term, part, start, end), score in zip(rows, scores[order].tolist(), strict=True):
                utterance, speaker = self.owners[part]
                hits.append(
                    Hit(names[term], utterance.recording, speaker, start, end, score, utterance)
                )
        return Hits(tuple(hits), names, (*problems, *self.problems))

    def matches(self, queries: Sequence[Query]) -> Records:
        """Each `MATCH`, however poor. Its `part` is a place in `owners`."""
        wanted = np.unique([unit for query in queries for unit in query.units])
        confusion = confusions(self._system.scorer.acoustic, wanted)
        parts = map_shards(lambda block: block.matches(queries, wanted, confusion), self._blocks)
        return np.concatenate([*parts])
