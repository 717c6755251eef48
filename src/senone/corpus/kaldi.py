"""Kaldi data directories: wav.scp, text, and optionally segments, utt2spk and more."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from senone.corpus.locating import Finder
from senone.corpus.names import as_file_name, distinct, folded
from senone.corpus.pipes import decoded_file, piped_audio
from senone.corpus.utterance import Audio, Corpus, Utterance
from senone.runtime.errors import Problem, SenoneError
from senone.runtime.files import numbered_lines, read_text, with_offset
from senone.runtime.guard import declare_inputs


class _Table(NamedTuple):
    """A file of lines that each hold an id and a value."""

    path: Path
    values: dict[str, str]
    lines: dict[str, int]
    clashes: dict[str, int]

    def get(self, id: str) -> str | None:
        if id in self.clashes:
            raise self.error(id, f"line {self.clashes[id]} has the same id; keep one of them")
        return self.values.get(id)

    def error(self, id: str, reason: str) -> SenoneError:
        return SenoneError(f"{self.path}, line {self.lines[id]}: {reason}")


def is_kaldi_directory(path: Path, *, need_audio: bool) -> bool:
    """Whether `path` has the list that the job starts from."""
    return (path / "wav.scp").is_file() or (not need_audio and (path / "text").is_file())


def read_kaldi(folder: Path, channel: int | None, *, need_text: bool, run_commands: bool) -> Corpus:
    """The utterances of a data directory, in the order of its lists."""
    if need_text and not (folder / "text").is_file():
        raise SenoneError(f"{folder} has wav.scp but no file `text` with the transcripts")
    scp, segments, texts, speakers = (
        _read_table(folder / name) for name in ("wav.scp", "segments", "text", "utt2spk")
    )
    safe_names = distinct([as_file_name(id) for id in scp.values], key=folded)
    names = dict(zip(scp.values, safe_names, strict=True))
    find = Finder(scp.path, _files(scp))
    listing = segments if segments.values else scp
    recordings: dict[str, tuple[Audio, int | None]] = {}
    utterances, problems = [], []
    for id in listing.values:
        try:
            recording, start, end, segment_channel = (
                _segment(segments, id) if listing is segments else (id, 0.0, None, None)
            )
            if recording not in scp.values:
                raise segments.error(id, f"the recording {recording} is not in wav.scp")
            if recording not in recordings:
                recordings[recording] = _audio(scp, recording, find, run_commands)
            audio, piped_channel = recordings[recording]
            text = texts.get(id) if need_text else texts.values.get(id)
            if text is None and need_text:
                raise SenoneError(f"no transcript in {texts.path}")
            speaker = speakers.get(id) or recording
        except SenoneError as error:
            problems.append(Problem(id, str(error)))
            continue
        picked = next((c for c in (piped_channel, segment_channel, channel) if c is not None), None)
        utterances.append(
            Utterance(id, speaker, audio, recording, text, start, end, picked, names[recording])
        )
    if need_text:
        problems += _unmatched(texts, listing.values, f"no audio in {listing.path.name}")
    if listing is segments:
        declare_inputs(*map(find, _files(scp)))  # those that no segment uses, too
        used = {value.split()[0]: id for id, value in segments.values.items() if value}
        problems += _unmatched(scp, used, "no segment is cut from this recording")
    return _with_nist_names(folder, utterances, problems)


def read_kaldi_text(folder: Path) -> Corpus:
    """The transcripts, speakers and times of a data directory, which need not list any audio."""
    if not (folder / "text").is_file():
        raise SenoneError(f"{folder} has no file `text` with the transcripts")
    segments, texts, speakers = (_read_table(folder / n) for n in ("segments", "text", "utt2spk"))
    utterances, problems = [], []
    for id in texts.values:
        try:
            recording, start, end, channel = (
                _segment(segments, id) if id in segments.values else (id, 0.0, None, None)
            )
            speaker, name = speakers.get(id) or recording, as_file_name(recording)
            utterances.append(
                Utterance(id, speaker, folder, recording, texts.get(id), start, end, channel, name)
            )
        except SenoneError as error:
            problems.append(Problem(id, str(error)))
    return _with_nist_names(folder, utterances, problems)


def _with_nist_names(folder: Path, utterances: list[Utterance], problems: list[Problem]) -> Corpus:
    """`reco2file_and_channel` says what CTM and STM files call each recording."""
    table, named = _read_table(folder / "reco2file_and_channel"), []
    for u in utterances:
        try:
            if (value := table.get(u.recording)) is None:
                named.append(u)
            elif len(fields := value.split()) == 2:
                named.append(replace(u, recording=fields[0], side=fields[1]))
            else:
                raise table.error(u.recording, "expected RECORDING FILE CHANNEL, like sw1-A sw1 A")
        except SenoneError as error:
            problems.append(Problem(u.id, str(error)))
    return Corpus(tuple(named), tuple(problems))


def _read_table(path: Path) -> _Table:
    table = _Table(path, {}, {}, {})
    content = read_text(path) if path.is_file() or path.is_symlink() else ""
    for number, line in numbered_lines(content):
        id, value, *_ = *line.split(maxsplit=1), ""
        table.lines.setdefault(id, number)
        if table.values.setdefault(id, value) != value:
            table.clashes[id] = number
    return table


def _unmatched(table: _Table, wanted: dict[str, str], reason: str) -> Iterator[Problem]:
    return (Problem(id, str(table.error(id, reason))) for id in table.values if id not in wanted)


def _segment(segments: _Table, id: str) -> tuple[str, float, float | None, int | None]:
    """The recording, start, end and channel of a segment. An end of -1 is the recording's."""
    fields = (segments.get(id) or "").split()
    try:
        recording, start, end = fields[0], float(fields[1]), float(fields[2])
        channel = int(" ".join(fields[3:])) if fields[3:] else None
    except (ValueError, IndexError) as error:
        raise segments.error(id, "expected ID RECORDING START END, in seconds like 1.25") from error
    if not (0 <= start < math.inf and (end == -1 or start < end < math.inf)):
        raise segments.error(id, "the start must be 0 or more, and the end after it")
    return recording, start, None if end == -1 else end, channel


def _files(scp: _Table) -> Iterator[str]:
    for entry in scp.values.values():
        is_command = entry.endswith("|")
        yield from (decoded_file(entry[:-1]) or ())[:1] if is_command else [with_offset(entry)[0]]


def _audio(
    scp: _Table, recording: str, find: Finder, run_commands: bool
) -> tuple[Audio, int | None]:
    """Where a recording's samples come from, and the channel that its command picks."""
    entry = scp.get(recording)
    if not entry:
        raise scp.error(recording, "expected an audio file after the id")
    if not entry.endswith("|"):
        file, offset = with_offset(entry)
        return find(entry) if offset is None else Path(f"{find(file)}:{offset}"), None
    try:
        return piped_audio(entry[:-1], find, run_commands)
    except SenoneError as error:
        raise scp.error(recording, str(error)) from error
