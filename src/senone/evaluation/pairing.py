"""Reading references and hypotheses, and finding which words belong to which utterance."""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, pairwise
from operator import attrgetter
from pathlib import Path

import numpy as np

from senone.corpus import Corpus, normalise, read_transcripts
from senone.corpus.names import with_split
from senone.labels import Alignment, Interval, read_alignments
from senone.labels.fields import one_field, spanning, untimed
from senone.labels.sets import alignment_files, read_alignment_set
from senone.runtime.errors import Problem, SenoneError
from senone.runtime.files import PathLike
from senone.runtime.progress import log

Transcripts = PathLike | Corpus | Mapping[str, str] | Iterable[Alignment]
Pairs = list[tuple[Alignment, Sequence[Interval]]]

_ALTERNATION = re.compile(r"\{[^{}/]*/[^{}]*\}")


def pair_utterances(reference: Transcripts, hypothesis: Transcripts) -> tuple[Pairs, list[Problem]]:
    """Each reference utterance with the words recognised in it, and what could not be paired."""
    timed = are_alignments(hypothesis)
    references, problems = _read(reference, timed and are_alignments(reference))
    hypotheses, unreadable = _read(hypothesis, timed)
    heard, strays = _assign(references, hypotheses)
    problems += unreadable
    problems += [Problem(id, "not in the reference; not scored") for id in strays]
    pairs: Pairs = []
    for utterance in references:
        words = heard.get(utterance.id, ())
        if any(map(_ALTERNATION.search, (utterance.text, " ".join(w.label for w in words)))):
            problems.append(Problem(utterance.id, "has { alternative / words }; not scored"))
            continue
        if utterance.id not in heard:
            problems.append(Problem(utterance.id, "no hypothesis; its words count as deleted"))
        pairs.append((utterance, words))
    return pairs, problems


def match_names(names: Collection[str], known: Collection[str]) -> dict[str, str]:
    """The one of `known` that each name stands for, where there is one.

    Names match as written, or else without regard to case, as sclite's do. If none match that
    way, their folders are ignored too. A loose match must be the only one on both sides.
    """
    matches = {name: name for name in names if name in known}

    def match_by(keys: Mapping[str, str]) -> None:
        spare_names, spare_known = (
            _unique({name: keys[name] for name in side if name not in matches})
            for side in (names, known)
        )
        matches.update(
            {n: spare_known[key] for key, n in spare_names.items() if key in spare_known}
        )

    if len(matches) < len(names):
        keys = {name: normalise(one_field(name)) for name in chain(names, known)}
        match_by(keys)
        if not matches:
            match_by({name: key.rpartition("/")[2] for name, key in keys.items()})
    return matches


def _unique(keys: Mapping[str, str]) -> dict[str, str]:
    counts = Counter(keys.values())
    return {key: name for name, key in keys.items() if counts[key] == 1}


def are_alignments(*sources: Transcripts) -> bool:
    """Whether all are paths that hold alignments. JSON without phones is a recogniser's output."""

    def holds_alignments(path: Path) -> bool:
        if path.suffix.lower() == ".json" and path.is_file():
            return any(alignment.phones for alignment in read_alignments(path))
        return bool(alignment_files(path))

    return all(
        isinstance(s, str | os.PathLike) and holds_alignments(with_split(Path(s))[0])
        for s in sources
    )


def _read(source: Transcripts, timed: bool) -> tuple[list[Alignment], list[Problem]]:
    """A folder is read for its alignment files if `timed`, and otherwise as a corpus."""
    if isinstance(source, Mapping):
        return [spanning(id, untimed(text.split())) for id, text in source.items()], []
    if isinstance(source, Corpus):
        return list(_transcribed(source)), list(source.problems)
    if not isinstance(source, str | os.PathLike):
        return list(source), []
    path = Path(source)
    if (path.is_dir() and not timed) or with_split(path)[1]:
        return _read(read_transcripts(path), timed)
    if path.is_dir() or (path.suffix.lower() != ".json" and alignment_files(path)):
        recordings, problems = read_alignment_set(path)
        tiers = {
            name: t.get("words", t.get("phones", {})).values() for name, t in recordings.items()
        }
        words = {name: sorted(chain(*t), key=attrgetter("start")) for name, t in tiers.items()}
        return [spanning(name, labels, name) for name, labels in words.items()], problems
    alignments = read_alignments(path)
    return [a if a.id else replace(a, id=path.stem, recording=path.stem) for a in alignments], []


def _transcribed(corpus: Corpus) -> Iterator[Alignment]:
    for u in corpus.utterances:
        if u.text is not None:
            end = float("inf") if u.end is None else u.end
            yield Alignment(u.id, untimed(u.text.split()), u.start, end, u.recording, u.speaker)


def _assign(
    references: Sequence[Alignment], hypotheses: Sequence[Alignment]
) -> tuple[dict[str, list[Interval]], list[str]]:
    """The recognised words by reference id, and the ids of hypotheses that belong to none.

    They pair by id, or by time where one side has whole recordings, as CTM does.
    """
    segments: dict[str, list[Alignment]] = {}
    for utterance in references:
        segments.setdefault(utterance.recording or utterance.id, []).append(utterance)
    ids = match_names([h.id for h in hypotheses], {r.id for r in references})
    recordings = match_names({h.recording for h in hypotheses if h.recording}, segments)
    if len(segments) == len(hypotheses) == 1 and hypotheses[0].recording and not ids:
        recordings = {hypotheses[0].recording: next(iter(segments))}  # names need not agree
    heard: dict[str, list[Interval]] = {}
    strays = []
    for h in sorted(hypotheses, key=attrgetter("start")):
        utterances = segments[recordings[h.recording]] if h.recording in recordings else []
        if h.id == h.recording:
            by_time = len(utterances) > 1 or h.id not in ids
        else:  # a segment, which belongs to a reference of its whole recording
            by_time = h.id not in ids and all(u.id == u.recording for u in utterances)
        if utterances and by_time:
            for id, words in _share_by_time(h.words, utterances).items():
                heard.setdefault(id, []).extend(words)
        elif h.id in ids:
            heard.setdefault(ids[h.id], []).extend(h.words)
        else:
            strays.append(h.id)
    return heard, strays


def _share_by_time(
    words: Sequence[Interval], segments: Sequence[Alignment]
) -> dict[str, list[Interval]]:
    """Give each word to the segment that holds its middle, or else to the nearest one."""
    segments = sorted(segments, key=attrgetter("start"))
    if len(segments) > 1 and len({(s.start, s.end) for s in segments}) == 1:
        raise SenoneError(
            f"the reference gives no times for the segments of {segments[0].recording}; "
            "score a hypothesis with utterance ids, such as JSON or text"
        )
    if any(later.start < earlier.end - 0.05 for earlier, later in pairwise(segments)):
        log.warning(
            "segments of %s overlap, so times cannot tell whose a word is; score JSON or text",
            segments[0].recording,
        )
    starts, ends = np.array([(s.start, s.end) for s in segments]).T
    shared: dict[str, list[Interval]] = {segment.id: [] for segment in segments}
    for word in words:
        middle = (word.start + word.end) / 2
        shared[segments[np.maximum(starts - middle, middle - ends).argmin()].id].append(word)
    return shared
