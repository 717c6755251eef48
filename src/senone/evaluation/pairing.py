"""Reading references and hypotheses, and finding which words belong to which utterance."""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, filterfalse
from operator import attrgetter, itemgetter
from pathlib import Path
from typing import Any, NamedTuple

from senone.corpus import Corpus, is_corpus, normalise, read_transcripts
from senone.corpus.names import with_split
from senone.evaluation.timing import channels_apart, share_by_time
from senone.labels import Alignment, Interval, read_alignments
from senone.labels.fields import one_field, spanning, untimed
from senone.labels.formats import read_with_format
from senone.labels.sets import alignment_files, read_alignment_set
from senone.labels.stm import is_ignored
from senone.labels.timeline import is_eaf
from senone.runtime.errors import Problem
from senone.runtime.files import PathLike

Transcripts = PathLike | Corpus | Mapping[str, str] | Iterable[Alignment] | Iterable[PathLike]
Pairs = list[tuple[Alignment, Sequence[Interval]]]

_NIST_FORMATS = ("trn", "stm", "ctm")
_TURN_ID = re.compile(r"(.+)@(\d+\.\d\d)")


class Paired(NamedTuple):
    """Each reference utterance with the words recognised in it, and what could not be paired."""

    utterances: Pairs
    problems: list[Problem]
    is_nist: bool
    """Whether the reference is in one of sclite's formats, whose conventions then hold."""


class _Side(NamedTuple):
    utterances: list[Alignment]
    problems: Sequence[Problem] = ()
    format: str = ""


def pair_utterances(reference: Transcripts, hypothesis: Transcripts) -> Paired:
    """Read both. The spans that an STM reference ignores are left out, with their words."""
    timed = are_alignments(hypothesis)
    ref, hyp = _read(reference, timed and are_alignments(reference)), _read(hypothesis, timed)
    references, hypotheses = channels_apart(ref.utterances, _without_turns(hyp, ref))
    if hyp.format == "stm":  # Its words have no times but those of their segments.
        hypotheses = [
            replace(h, words=tuple(Interval(word.label, h.start, h.end) for word in h.words))
            for h in hypotheses
            if not is_ignored(h)
        ]
    if hyp.format == "tiers":
        hypotheses = _joined_if_cut_otherwise(hypotheses, references)
    references = _whole_recordings(references, hypotheses)
    assigned, strays = _assign(references, hypotheses, ref.format, hyp.format)
    problems = [*ref.problems, *hyp.problems]
    problems += [Problem(id, "not in the reference; not scored") for id in strays]
    scored = list(filterfalse(is_ignored, references))
    missing = (utterance.id for utterance in scored if utterance.id not in assigned)
    problems += [Problem(id, "no hypothesis; its words count as deleted") for id in missing]
    pairs: Pairs = [(utterance, assigned.get(utterance.id, ())) for utterance in scored]
    return Paired(pairs, problems, ref.format in _NIST_FORMATS)


def _without_turns(hypothesis: _Side, reference: _Side) -> list[Alignment]:
    """The turns `X@1.25` that `transcribe` finds are X again, unless the reference has such ids."""
    ids = {utterance.id for utterance in reference.utterances}
    cut = {match[1] for id in ids if (match := _TURN_ID.fullmatch(id))}
    kept, turns = [], dict[str, list[tuple[float, Alignment]]]()
    for utterance in hypothesis.utterances:
        if (match := _TURN_ID.fullmatch(utterance.id)) and match[1] not in cut:
            turns.setdefault(match[1], []).append((float(match[2]), utterance))
        else:
            kept.append(utterance)
    for id, timed in turns.items():
        parts = [part for _, part in sorted(timed, key=itemgetter(0))]
        words = tuple(word for part in parts for word in part.words)
        kept.append(replace(parts[0], id=id, words=words, end=parts[-1].end))
    return kept


def _joined_if_cut_otherwise(
    annotations: Sequence[Alignment], references: Sequence[Alignment]
) -> list[Alignment]:
    """Ids only count annotations. Where they lead to other speech, a recording is scored whole."""
    by_id = {reference.id: reference for reference in references}
    words: dict[str, list[Interval]] = {
        a.recording: []
        for a in annotations
        if (r := by_id.get(a.id)) and r.recording == a.recording
        if 2 * (min(a.end, r.end) - max(a.start, r.start)) < max(a.end - a.start, r.end - r.start)
    }
    for annotation in sorted(annotations, key=attrgetter("start")):
        words.get(annotation.recording, []).extend(annotation.words)
    wholes = (Alignment(name, tuple(spoken), 0.0, 0.0) for name, spoken in words.items())
    return [*(a for a in annotations if a.recording not in words), *wholes]


def _whole_recordings(
    references: Sequence[Alignment], hypotheses: Sequence[Alignment]
) -> list[Alignment]:
    """The references, with a recording's segments joined where its hypothesis has no times."""
    ids = {hypothesis.id for hypothesis in hypotheses}
    segments: dict[str, list[Alignment]] = {}
    for utterance in sorted(references, key=attrgetter("start")):
        if utterance.recording not in ("", utterance.id):
            segments.setdefault(utterance.recording, []).append(utterance)
    untimed_ids = [h.id for h in hypotheses if not h.recording]
    spare = {name for name, parts in segments.items() if ids.isdisjoint(u.id for u in parts)}
    wholes = {}
    for name in match_names(untimed_ids, spare).values() if spare else ():
        first, last = segments[name][0], segments[name][-1]
        words = tuple(word for u in segments[name] if not is_ignored(u) for word in u.words)
        wholes[name] = replace(first, id=name, words=words, end=last.end)
    return [*(u for u in references if u.recording not in wholes), *wholes.values()]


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
            return not is_corpus(path) and any(
                alignment.phones for alignment in read_alignments(path)
            )
        return bool(alignment_files(path))

    return all(
        isinstance(s, str | os.PathLike) and holds_alignments(with_split(Path(s))[0])
        for s in sources
    )


def _read(source: Transcripts, timed: bool) -> _Side:
    """A folder is read for its alignment files if `timed`, and otherwise as a corpus."""
    if isinstance(source, Mapping):
        return _Side([Alignment(id, untimed(t.split()), 0.0, 0.0) for id, t in source.items()])
    if isinstance(source, Corpus):
        has_tiers = any(utterance.tier is not None for utterance in source.utterances)
        return _Side(list(_transcribed(source)), source.problems, "tiers" * has_tiers)
    if not isinstance(source, str | os.PathLike):
        items: list[Any] = list(source)
        if all(isinstance(item, Alignment) for item in items):
            return _Side(items)
        from senone.corpus.reading import read_corpus

        return _read(read_corpus(items, need_text=True), timed)
    path = Path(source)
    if is_eaf(path) or (is_corpus(path) and not (timed and path.is_dir())):
        return _read(read_transcripts(path), timed)
    if path.is_dir() or (path.suffix.lower() != ".json" and alignment_files(path)):
        recordings, problems = read_alignment_set(path)
        tiers = {
            name: t.get("words", t.get("phones", {})).values() for name, t in recordings.items()
        }
        words = {name: sorted(chain(*t), key=attrgetter("start")) for name, t in tiers.items()}
        return _Side([spanning(name, labels, name) for name, labels in words.items()], problems)
    alignments, format = read_with_format(path)
    named = [a if a.id else replace(a, id=path.stem, recording=path.stem) for a in alignments]
    return _Side(named, format=format)


def _transcribed(corpus: Corpus) -> Iterator[Alignment]:
    for u in corpus.utterances:
        if u.text is not None:
            end = float("inf") if u.end is None else u.end
            words, names = untimed(u.text.split()), (u.recording, u.speaker)
            yield Alignment(u.id, words, u.start, end, *names, channel=u.channel_name)


def _assign(
    references: Sequence[Alignment], hypotheses: Sequence[Alignment], *formats: str
) -> tuple[dict[str, list[Interval]], list[str]]:
    """The recognised words by reference id, and the ids of hypotheses that belong to none.

    They pair by id, or by time where one side has whole recordings, as CTM does, or is STM.
    """
    segments: dict[str, list[Alignment]] = {}
    for utterance in references:
        segments.setdefault(utterance.recording or utterance.id, []).append(utterance)
    is_stm = "stm" in formats
    ids = match_names([h.id for h in hypotheses], {r.id for r in references})
    recordings = match_names({h.recording for h in hypotheses if h.recording}, segments)
    if len(segments) == len(hypotheses) == 1 and hypotheses[0].recording and not ids:
        recordings = {hypotheses[0].recording: next(iter(segments))}  # names need not agree
    if is_stm:
        ids = _match_segments(hypotheses, segments, recordings, ids)
    assigned: dict[str, list[Interval]] = {}
    strays = []
    for h in sorted(hypotheses, key=attrgetter("start")):
        utterances = segments[recordings[h.recording]] if h.recording in recordings else []
        if h.id == h.recording:
            by_time = len(utterances) > 1 or h.id not in ids
        else:  # a segment, which belongs to a reference of its whole recording
            by_time = h.id not in ids and (is_stm or all(u.id == u.recording for u in utterances))
        if utterances and by_time:
            shared = share_by_time(h.words, utterances, as_sclite=formats[0] == "stm")
            for id, words in shared.items():
                assigned.setdefault(id, []).extend(words)
        elif h.id in ids:
            assigned.setdefault(ids[h.id], []).extend(h.words)
        else:
            strays.append(h.id)
    return assigned, strays


def _match_segments(
    hypotheses: Sequence[Alignment],
    segments: Mapping[str, Sequence[Alignment]],
    recordings: Mapping[str, str],
    ids: Mapping[str, str],
) -> dict[str, str]:
    """STM's ids are made up, so a segment's counterpart is the one with its speaker and times.

    A hypothesis that has only an id may also be named as a recording of one segment is.
    """

    def key(recording: str | None, a: Alignment) -> tuple[object, ...]:
        return recording, one_field(a.speaker), f"{a.start:.3f} {a.end:.3f}"

    spans = {key(name, part): part.id for name, parts in segments.items() for part in parts}
    bare = [h.id for h in hypotheses if not h.recording]
    named = match_names(bare, {name for name, parts in segments.items() if len(parts) == 1})
    matches = {id: ids[id] for id in bare if id in ids}
    matches |= {id: segments[name][0].id for id, name in named.items()}
    keys = ((h.id, key(recordings.get(h.recording), h)) for h in hypotheses)
    return matches | {id: spans[span] for id, span in keys if span in spans}
