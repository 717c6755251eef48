"""Boundary errors of word and phone alignments against a reference."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np

from senone.corpus.names import with_split
from senone.evaluation.edits import COSTS, GAP, match_labels
from senone.evaluation.pairing import match_names
from senone.evaluation.phones import PAUSES, fold_timit, is_timit, plain_phones
from senone.evaluation.words import Keyed, WordKeys, check_length
from senone.labels import Alignment, Interval
from senone.labels.sets import Tiers, read_alignment_set, tiers_of
from senone.runtime.errors import Problem, SenoneError
from senone.runtime.files import PathLike

TOLERANCES = (10, 20, 25, 50)
"""In milliseconds."""

Alignments = PathLike | Iterable[Alignment]


@dataclass(frozen=True)
class BoundaryErrors:
    """The errors at the starts and ends of the reference's words, or of its phones."""

    labels: int
    found: int
    """The labels with a counterpart in the hypothesis."""
    within: Mapping[int, float]
    """The percentage of all boundaries within each tolerance. Those not found are outside."""
    mean_error: float | None
    """In milliseconds, over the labels found."""

    def to_json(self) -> dict[str, Any]:
        """The figures, with their units in their names."""
        within = {f"within_{ms}ms": share for ms, share in self.within.items()}
        return {"labels": self.labels, "found": self.found, **within, "mean_ms": self.mean_error}


@dataclass(frozen=True)
class BoundaryScore:
    """The errors of each level, or None for a level that either side lacks."""

    words: BoundaryErrors | None
    phones: BoundaryErrors | None
    recordings: int
    problems: tuple[Problem, ...] = ()

    def to_json(self) -> dict[str, Any]:
        """The figures of both levels."""
        levels = {"words": self.words, "phones": self.phones}
        figures = {name: errors and errors.to_json() for name, errors in levels.items()}
        return {"recordings": self.recordings, **figures}


def score_boundaries(reference: Alignments, hypothesis: Alignments) -> BoundaryScore:
    """Compare the times of words and phones. Each side is a file, a folder or alignments.

    Labels are paired by edit distance. A word must pair with the same word; a phone may pair with
    another phone, since transcribers and lexicons often name one sound differently.

    Examples
    --------
    >>> aligned = model.align_corpus("new")
    >>> score_boundaries(aligned, aligned).words.mean_error
    0.0
    """
    (references, problems), (hypotheses, unreadable) = _read(reference), _read(hypothesis)
    names = match_names(references, hypotheses)
    if len(references) == len(hypotheses) == 1:
        names = dict(zip(references, hypotheses, strict=True))
    if not names:
        raise SenoneError(
            f"no recording is on both sides: one has {next(iter(references), 'none')}, the other "
            f"{next(iter(hypotheses), 'none')}; give folders with the same layout"
        )
    problems += unreadable
    lost = "no hypothesis; its boundaries count as wrong"
    problems += [Problem(name, lost) for name in references if name not in names]
    strays = sorted(hypotheses.keys() - names.values())
    problems += [Problem(name, "not in the reference; not scored") for name in strays]
    pairs = {
        name: (tiers, hypotheses[names[name]] if name in names else {})
        for name, tiers in references.items()
    }
    words, phones = _score_level("words", pairs), _score_level("phones", pairs)
    if not words and not phones:
        raise SenoneError("nothing to compare: both sides need words, or both need phones")
    return BoundaryScore(words, phones, len(references), tuple(problems))


def _read(source: Alignments) -> tuple[dict[str, Tiers], list[Problem]]:
    if isinstance(source, str) or not isinstance(source, Iterable):
        path, split = with_split(Path(source))
        recordings, problems = read_alignment_set(path)
        if split:
            from senone.corpus.timit import sentence_of

            names = {name: sentence_of(path / name) for name in recordings}
            recordings = {n: recordings[n] for n, s in names.items() if s and s.is_in(split)}
        return recordings, problems
    return tiers_of(source), []


def _score_level(level: str, pairs: Mapping[str, tuple[Tiers, Tiers]]) -> BoundaryErrors | None:
    tracks = [
        (name, ref, hyp)
        for name, (reference, hypothesis) in pairs.items()
        for ref, hyp in _tracks(reference.get(level, {}), hypothesis.get(level, {}))
    ]
    keyed_words = WordKeys(true for _, true, _ in tracks)
    labels, offered, errors = 0, 0, []
    for name, *sides in tracks:
        ordered = (sorted(side, key=attrgetter("start")) for side in sides)
        ref, hyp = (_keyed(level, side, keyed_words) for side in ordered)
        check_length(name, max(len(ref), len(hyp)))
        labels, offered = labels + len(ref), offered + len(hyp)
        keys = [label.key for label in ref], [label.key for label in hyp]
        for i, j in match_labels(*keys, COSTS["sclite"]):  # these costs favour true matches
            if GAP not in (i, j) and (level == "phones" or ref[i].key == hyp[j].key):
                true, placed = ref[i].interval, hyp[j].interval
                errors += [placed.start - true.start, placed.end - true.end]
    if not labels or not offered:
        return None
    # Rounded, so that an error of exactly 20 ms is within 20 ms whatever the floats make of it.
    milliseconds = np.round(1000 * np.abs(errors), 3)
    within = {ms: 100 * int((milliseconds <= ms).sum()) / (2 * labels) for ms in TOLERANCES}
    mean = float(milliseconds.mean()) if errors else None
    return BoundaryErrors(labels, len(errors) // 2, within, mean)


def _tracks(
    reference: Mapping[str, list[Interval]], hypothesis: Mapping[str, list[Interval]]
) -> Iterator[tuple[list[Interval], list[Interval]]]:
    """Speakers are compared one by one if both sides name them alike, and otherwise as one."""
    if hypothesis.keys() <= reference.keys():
        yield from ((labels, hypothesis.get(speaker, [])) for speaker, labels in reference.items())
    else:
        yield list(chain(*reference.values())), list(chain(*hypothesis.values()))


def _keyed(level: str, labels: Sequence[Interval], keyed_words: WordKeys) -> list[Keyed]:
    if level == "words":
        return keyed_words([word for word in labels if word.label.lower() not in PAUSES])
    phones = plain_phones(labels)
    phones = fold_timit(phones) if is_timit(phones) else phones
    return [Keyed(phone.label, phone.label, phone) for phone in phones if phone.label not in PAUSES]
