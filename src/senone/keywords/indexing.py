"""Decoding recordings for a keyword index, and keeping the result for later searches."""

import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from senone.corpus import Corpus, Utterance
from senone.jobs.claims import ORIGIN, SAVED
from senone.jobs.fingerprint import fingerprint
from senone.jobs.work import WorkFolder
from senone.keywords.postings import Postings, postings_of, units_of
from senone.recognition import Recogniser, System, Transcript
from senone.recognition.batches import by_speaker, duration_of
from senone.runtime.arrays import Seconds
from senone.runtime.caches import cache_folder
from senone.runtime.errors import Problem, SenoneError, nothing_done
from senone.runtime.files import PathLike, remove_files
from senone.runtime.parallel import map_shards, split_evenly
from senone.runtime.progress import log

_SHARD: Seconds = 3600.0  # of audio whose lattices are in memory at once
_LIFE: Seconds = (
    90 * 24 * 3600.0
)  # of an index in the cache, or of a shard, that no search has used


class Entry(NamedTuple):
    """What is kept of one utterance."""

    parts: list[tuple[str, Postings]]
    """Each with what its speaker's name adds to the utterance's id, if diarisation found several.
    The same audio has other ids and speakers in another corpus."""
    problems: list[str]


def index_entries(
    corpus: Corpus,
    system: System,
    recogniser: Callable[[], Recogniser],
    settings: object,
    work: PathLike | None,
) -> tuple[list[tuple[Utterance, Entry]], list[Problem]]:
    """The entry of each usable utterance, decoded unless it is kept for the same `settings`.

    A catalogue tells which shard holds each stretch of audio, so a new recording is decoded alone.
    """
    name, recogniser = fingerprint(system, settings), cache(recogniser)
    keys = {utterance.id: _sound_key(utterance) for utterance in corpus.utterances}
    entries: dict[str, Entry] = {}
    problems = [*corpus.problems]
    with WorkFolder(work) if work else _in_cache(name) as folder:
        catalogue = folder.load(name) or {}
        shards = {catalogue[key] for key in keys.values() if key in catalogue}
        if not work:
            folder.expire(_LIFE, in_use=[name, *shards])
        for shard in shards:
            kept = folder.load(shard) or {}
            entries |= {key: entry for key, entry in kept.items() if catalogue.get(key) == shard}
        missing = (u for u in corpus.utterances if keys[u.id] not in entries)
        new = [utterance for spoken in by_speaker(missing) for utterance in spoken]
        if new and folder.path:
            log.info(f"The index is kept in {folder.path}")
        for run in split_evenly([*map(duration_of, new)], _SHARD):
            decoded, failures = _decoded(new[run.start : run.stop], system, recogniser())
            entries |= (fresh := {keys[id]: entry for id, entry in decoded.items()})
            problems += failures
            folder.save(shard := fingerprint(name, *fresh), fresh)
            latest = folder.load(name) or {}  # Another search may have added to it.
            live = {*filter(folder.__contains__, {*latest.values()})}
            latest = {key: holder for key, holder in latest.items() if holder in live}
            folder.save(name, latest | dict.fromkeys(fresh, shard))
    indexed = [(u, entries[keys[u.id]]) for u in corpus.utterances if keys[u.id] in entries]
    if not indexed:
        raise nothing_done(problems)
    problems += [Problem(u.id, reason) for u, entry in indexed for reason in entry.problems]
    return indexed, problems


def _sound_key(utterance: Utterance) -> str:
    audio = Path(os.path.realpath(a)) if isinstance(a := utterance.audio, Path) else a
    return fingerprint(audio, utterance.start, utterance.end, utterance.channel)


def _decoded(
    utterances: Sequence[Utterance], system: System, recogniser: Recogniser
) -> tuple[dict[str, Entry], list[Problem]]:
    """The entries by id, and the problems of the utterances that have none."""
    results = recogniser.transcribe_corpus(Corpus(tuple(utterances)))
    words = {word for result in results if result.lattice for word in result.lattice.words}
    units = units_of(system, sorted(words))

    def entry(result: Transcript) -> Entry:
        parts = [
            (turn.speaker.removeprefix(result.id) * (turn.speaker != result.speaker), postings)
            for turn in result.turns or [result]
            if turn.lattice
            for postings in postings_of(turn.lattice, turn.words, units, system)
        ]
        return Entry(parts, [p.reason for p in results.problems if p.subject == result.id])

    ids = [result.id for result in results]
    entries = dict(zip(ids, map_shards(entry, results.utterances), strict=True))
    return entries, [problem for problem in results.problems if problem.subject not in entries]


def _in_cache(name: str) -> WorkFolder:
    """The folder of one model's index. Those of others go once they have lain unused for long."""
    try:
        folder = WorkFolder(cache_folder("search") / name)
    except (OSError, SenoneError) as error:
        log.warning(f"The index cannot be kept ({error}); name a folder for it with --work")
        return WorkFolder(None)
    assert folder.path
    with suppress(OSError):
        folder.path.touch()
        for other in folder.path.parent.iterdir():
            if (other / ORIGIN).exists() and other.stat().st_mtime < time.time() - _LIFE:
                remove_files(*other.glob(SAVED), other / ORIGIN)
                other.rmdir()
    return folder
