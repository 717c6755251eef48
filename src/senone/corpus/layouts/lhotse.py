"""Lhotse's manifests: recordings with their supervisions, or cuts, which hold both."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from senone.corpus.genders import gender_of
from senone.corpus.layouts.entries import Entries, Entry
from senone.corpus.layouts.manifests import as_text, json_records
from senone.corpus.locating import Finder
from senone.corpus.pipes import decoded_file, piped_audio
from senone.corpus.utterance import Command, Job
from senone.labels.fields import finite
from senone.runtime.errors import Problem, SenoneError

Record = dict[str, Any]

# Durations are rounded; a segment this close to the end of its recording runs to the end.
_ROUNDING = 0.001


def read_supervisions(path: Path, job: Job) -> Entries:
    """Segments, with the audio of the manifest that has `recordings` for `supervisions`."""
    if not (partner := _beside(path, "supervisions", "recordings")):
        raise SenoneError(
            f"{path} names no audio; keep its recordings beside it, under the same name with "
            "`recordings` for `supervisions`"
        )
    recordings = {as_text(r.get("id")): (place, r) for place, r in json_records(partner)}
    unused, find = dict(recordings), Finder(partner, _files(r for _, r in recordings.values()))
    for place, segment in json_records(path):
        unused.pop(name := as_text(segment.get("recording_id")), None)
        if name in recordings:
            yield _entry(place, segment, recordings[name][1], find, job)
        else:
            yield Problem(place, f"the recording {name} is not in {partner.name}")
    for place, recording in unused.values():
        yield _entry(place, {}, recording, find, job)


def read_recordings(path: Path, job: Job) -> Entries:
    """The segments of the supervisions beside them, or else whole recordings."""
    if partner := supervisions_of(path):
        return read_supervisions(partner, job)
    recordings = list(json_records(path))
    find = Finder(path, _files(recording for _, recording in recordings))
    return (_entry(place, {}, recording, find, job) for place, recording in recordings)


def supervisions_of(recordings: Path) -> Path | None:
    """The manifest of the same name, but for that word."""
    return _beside(recordings, "recordings", "supervisions")


def read_cuts(path: Path, job: Job) -> Entries:
    """The segments in each cut, whose times count from the start of the cut."""
    cuts = list(json_records(path))
    find = Finder(path, _files(cut.get("recording", {}) for _, cut in cuts))
    for place, cut in cuts:
        segments = cut.get("supervisions")
        if "recording" not in cut or not isinstance(segments, list):
            yield Problem(place, "a cut without one recording, as mixed ones are; save it as audio")
            continue
        for segment in segments or [cut | {"start": 0}]:
            yield _entry(place, segment, cut["recording"], find, job, cut.get("start", 0))


def _files(recordings: Iterable[Record]) -> Iterator[str]:
    for recording in recordings:
        with suppress(KeyError, TypeError):  # `_entry` names the fault.
            for source in recording["sources"]:
                name = as_text(source["source"])
                is_command = source["type"] == "command"
                yield from (
                    (decoded_file(name.removesuffix("|")) or ())[:1] if is_command else [name]
                )


def _beside(path: Path, kind: str, other: str) -> Path | None:
    name = path.name.partition(".json")[0].replace(kind, other)
    files = (path.with_name(name + end) for end in (".jsonl.gz", ".jsonl", ".json.gz", ".json"))
    return next(filter(Path.is_file, files), None) if kind in path.name else None


def _entry(
    place: str, segment: Record, recording: Record, find: Finder, job: Job, offset: float = 0
) -> Entry | Problem:
    """The entry of a supervision; that of the whole recording if `segment` is empty."""
    try:
        name, audio, channel = _audio(recording, segment.get("channel"), find, job)
        start, end = 0.0, None
        if segment:
            start = round(finite(offset) + finite(segment["start"]), 6)
            end = round(start + finite(segment["duration"]), 6)
            end = None if abs(end - finite(recording["duration"])) < _ROUNDING else end
        whole = as_text(recording["id"])
    except SenoneError as error:
        return Problem(place, str(error))
    except KeyError as error:
        return Problem(place, f"it or its recording lacks the field {error}")
    except (TypeError, ValueError, AttributeError, OverflowError) as error:
        return Problem(place, f"a field is not as Lhotse writes it ({error})")
    text = None if segment.get("text") is None else as_text(segment["text"])
    id, speaker, gender = (as_text(segment.get(key)) for key in ("id", "speaker", "gender"))
    span = start, end, channel
    return Entry(place, name, audio, text, id, speaker, whole, *span, gender_of(gender))


def _audio(
    recording: Record, channels: int | list[int] | None, find: Finder, job: Job
) -> tuple[str, Path | Command, int | None]:
    """The name of the source that has the `channels`, its audio, and the channel to take of it."""
    if changes := {step["name"] for step in recording.get("transforms") or ()} - {"Resample"}:
        raise SenoneError(f"the recording is changed by {min(changes)}; save it as audio")
    wanted = [] if channels is None else channels if isinstance(channels, list) else [channels]
    source = next((s for s in recording["sources"] if set(wanted) <= set(s["channels"])), None)
    if source is None:
        raise SenoneError(f"no one source of the recording has the channels {wanted}")
    present, name = source["channels"], as_text(source["source"])
    channel = present.index(wanted[0]) if len(wanted) == 1 < len(present) else None
    if source["type"] == "file":
        return name, find(name), channel
    if source["type"] != "command":
        raise SenoneError(f"the audio is a source of type `{source['type']}`; save it as a file")
    audio, piped = piped_audio(name.removesuffix("|"), find, job.run_commands)
    return "", audio, channel if piped is None else piped
