"""Transcripts that are not named as their recordings are, or lie elsewhere; speakers in names."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from senone.corpus.listing import SUBTITLES, File, is_recording, list_folder
from senone.corpus.names import composed
from senone.corpus.utterance import Job, Utterance
from senone.runtime.errors import Problem, SenoneError, examples
from senone.runtime.guard import peeking
from senone.runtime.progress import log

_FORMATS = ("txt", "eaf", "textgrid", *SUBTITLES)


def with_chosen_transcripts(path: Path, files: list[File], job: Job) -> list[File]:
    """The recordings, and the transcripts that `job` names as though they lay beside them.

    Where it names none, as in one of several corpora, the `files` of `path` stay as they are.
    """
    if not (job.transcript_extension or job.transcript_folder):
        return files
    ending, texts = f".{job.transcript_extension.lstrip('.*')}", files
    if job.transcript_folder:
        folders = (Path(job.transcript_folder), path / job.transcript_folder)
        if not (folder := next(filter(Path.is_dir, folders), None)):
            raise SenoneError(f"there is no folder of transcripts {job.transcript_folder}")
        texts = list_folder(folder).files
    elif not path.is_dir() and (beside := path.with_name(files[0].stem + ending)).exists():
        texts = [files[0]._replace(path=beside)]
    if job.transcript_extension:
        kind = kind if (kind := ending.rpartition(".")[2].lower()) in _FORMATS else "lab"
        named = (file for file in texts if file.path.name.lower().endswith(ending.lower()))
        texts = [File(f.folder, f.path.name[: -len(ending)], kind, f.path) for f in named]
    recordings = [file for file in files if is_recording(file)]
    texts = _beside(recordings, [file for file in texts if not is_recording(file)])
    places = {file.place for file in recordings}
    if not any(file.place in places or not places for file in texts):
        log.warning("No transcript of the given folder or extension belongs to %s", path)
        return files
    return [*recordings, *(file for file in texts if file.place in places or path.is_dir())]


def _beside(recordings: list[File], texts: list[File]) -> list[File]:
    """Each text in the place of the one recording whose path ends with its own, or the reverse."""
    exact, by_end = {file.place: file for file in recordings}, defaultdict(list)
    for place, file in exact.items():
        for end in _ends(place):
            by_end[end].append(file)
    taken = {text.place for text in texts}
    claims: dict[File, set[str]] = defaultdict(set)
    for text in (text for text in texts if text.place not in exact):
        matches = by_end[text.place] or [exact[end] for end in _ends(text.place) if end in exact]
        if len(matches) == 1 and matches[0].place not in taken:
            claims[matches[0]].add(text.place)
    owners = {places.pop(): file for file, places in claims.items() if len(places) == 1}
    return [t._replace(folder=owners[t.place].folder) if t.place in owners else t for t in texts]


def _ends(place: str) -> list[str]:
    """The path without one or more of its first folders."""
    return [place[slash.end() :] for slash in re.finditer("/", place)]


@peeking()
def with_linked_media(
    recordings: list[File], files: list[File]
) -> tuple[list[File], dict[str, File], list[Problem]]:
    """The recordings, and by place their ELAN files; and the ELAN files that cannot be used.

    A file goes with the recording of its name, as links grow stale; or else with what it links.
    Its other media, such as a second camera, are no recordings of their own.
    """
    eafs = [file for file in files if file.extension == "eaf"]
    if not eafs:
        return recordings, {}, []
    from senone.labels.elan import AUTHOR, Eaf

    at_place, known = defaultdict[str, list[File]](list), dict[str, File]()
    for file in recordings:
        at_place[file.place].append(file)
        known[os.path.realpath(file.path)] = file
    texts, problems, spare, paired = dict[str, File](), list[Problem](), set[File](), set[File]()
    transcribed = {file.place for file in files if file.extension in ("lab", *_FORMATS)}
    for eaf in sorted(eafs, key=lambda file: file.place not in at_place):
        namesakes = at_place.get(eaf.place, [])
        try:
            document = Eaf(eaf.path) if eaf.path.is_file() else Eaf()
        except SenoneError as error:
            if not namesakes:
                problems.append(Problem(str(eaf.path), str(error)))
                continue
            document = Eaf()  # It is reported when its tiers are read.
        media = []
        for path in document.media():
            outside = File(eaf.folder, path.stem, "", path)
            if outside.place in at_place or outside.place in texts:  # Another has its name.
                outside = outside._replace(stem=eaf.stem)
            media.append(known.setdefault(os.path.realpath(path), outside))
        if not (choices := [file for file in media if file in namesakes] or namesakes or media):
            texts.setdefault(eaf.place, eaf)
            continue
        recording = choices[0]
        if media and recording.stem not in (file.stem for file in media):
            log.warning("%s links %s, but is taken for %s", eaf.path, media[0].path, recording.path)
        if earlier := texts.get(recording.place):
            if not any(tier.kind == f"{AUTHOR} alignment" for tier in document.tiers()):
                reason = f"{earlier.path} is the transcript of {recording.path.name}; keep one here"
                problems.append(Problem(str(eaf.path), reason))
            continue
        # A draft of ours comes after any other transcript, which is the user's.
        texts[recording.place] = eaf._replace(is_draft=document.is_draft)
        paired.add(recording)
        spare.update(namesakes, (file for file in media if file.place not in transcribed))
    kept = [file for file in recordings if file not in spare or file in paired]
    return [*kept, *sorted(paired - {*kept})], texts, problems


def with_named_speakers(utterances: Sequence[Utterance], pattern: str) -> list[Utterance]:
    """Whose speaker is what `pattern`, or its first group, matches in the name of the audio."""
    if not pattern:
        return list(utterances)
    try:
        search = re.compile(pattern).search
    except re.error as error:
        raise SenoneError(f"the speaker pattern is no regular expression: {error}") from error
    named, unmatched = [], dict[str, None]()
    for u in utterances:
        name = composed(u.audio.stem if isinstance(u.audio, Path) else u.recording)
        if (match := search(name)) and (speaker := match[min(match.re.groups, 1)]):
            u = replace(u, speaker=speaker.encode(errors="replace").decode())
        else:
            unmatched[name] = None
        named.append(u)
    if unmatched:
        log.warning("The speaker pattern matches nothing in %s", examples([*unmatched]))
    return named
