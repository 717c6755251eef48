"""Folders of clips, each with the manifest that makes it a corpus."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from senone.alignment.clips import Clip, check_lengths, clips_of
from senone.corpus import Utterance, audio_info, read_audio
from senone.corpus.audio import read_channels
from senone.corpus.channels import as_floats
from senone.corpus.names import as_file_name, as_id, distinct, folded
from senone.labels import Alignment
from senone.runtime.arrays import Seconds
from senone.runtime.errors import Problem, SenoneError
from senone.runtime.files import atomic_path, read_text, remove_files, write_text
from senone.runtime.guard import peeking
from senone.runtime.progress import log

MANIFESTS = {"clips": "metadata.jsonl", "ljspeech": "metadata.csv"}
"""By the name of the format, which is also that of its folder."""

_CLIP = re.compile(r'(?:\{"id": ")?([^|"/\\]+)-(\d{4,})[|"]')
_WIDE_SAMPLES = ("PCM_24", "PCM_32", "FLOAT", "DOUBLE")


class _Manifest:
    """The lines of a folder's manifest, by the recording and then the id of their clips."""

    def __init__(self, path: Path) -> None:
        self.path, self.lines = path, defaultdict[str, dict[str, str]](dict)
        with peeking():
            lines = read_text(path).split("\n") if path.is_file() else []
        for line in filter(str.strip, lines):
            if not (clip := _CLIP.match(line)):
                raise SenoneError(f"{path} is not senone's; write the clips to another folder")
            self.lines[clip[1]][f"{clip[1]}-{clip[2]}"] = line.rstrip("\r")

    def audio(self, id: str) -> Path:
        return self.path.parent / "wavs" / f"{id}.wav"

    def replace(self, stem: str, lines: dict[str, str]) -> None:
        """The clips that an earlier run cut from this recording would be stale."""
        remove_files(*(self.audio(id) for id in self.lines[stem] if id not in lines))
        self.lines[stem] = lines

    def save(self) -> None:
        lines = (line for stem in sorted(self.lines) for line in self.lines[stem].values())
        write_text(self.path, "".join(f"{line}\n" for line in lines))


class ClipFolders:
    """`PATH/FORMAT` for the good clips in each of `formats`, and `PATH/doubtful` for the rest.

    The clips of other recordings that are there stay, and stay listed.
    """

    def __init__(
        self,
        names: Iterable[str],
        path: Path,
        formats: Iterable[str],
        lengths: tuple[Seconds, Seconds],
        check: Callable[[Path], None],
    ) -> None:
        """`names` are those of the recordings. `check` refuses a file that must not be written."""
        check_lengths(lengths)
        names, self._lengths = list(names), lengths
        stems = distinct([as_file_name(as_id(name)) for name in names], key=folded)
        self._stems = dict(zip(names, stems, strict=True))
        self._good = [_Manifest(path / format / MANIFESTS[format]) for format in formats]
        self._doubtful, ours = _Manifest(path / "doubtful" / MANIFESTS["clips"]), set(stems)
        for manifest in (*self._good, self._doubtful):
            # Only our own manifest is extended, which has that of the doubtful beside it.
            if not self._doubtful.path.exists():
                check(manifest.path)
            folder = manifest.audio("").parent
            for file in (manifest.audio(f"{stems[0]}-0001"), *folder.glob("*-*.wav")) * bool(stems):
                if file.stem.rpartition("-")[0] in ours:
                    check(file)

    def write(
        self, recordings: Mapping[str, Sequence[tuple[Utterance, Alignment]]]
    ) -> list[Problem]:
        """Write the clips of each named recording, and list those that could not be written."""
        problems, good, doubtful = [], list[Seconds](), list[Seconds]()
        for name, aligned in recordings.items():
            clips = _with_overlaps_marked(aligned, self._lengths)
            try:
                self._write(self._stems[name], name, clips)
            except SenoneError as error:
                if isinstance(error.__cause__, OSError):
                    raise
                problems.append(Problem(name, str(error)))
                continue
            good += (clip.end - clip.start for _, clip in clips if not clip.reasons)
            doubtful += (clip.end - clip.start for _, clip in clips if clip.reasons)
        for manifest in (self._doubtful, *self._good):
            manifest.save()
        log.info(f"Clips kept: {len(good):,}, of {sum(good) / 60:.1f} minutes")
        if doubtful:
            amount = f"{len(doubtful):,}, of {sum(doubtful) / 60:.1f} minutes"
            log.info(f"Clips set apart: {amount}; {self._doubtful.path} says why")
        return problems

    def _write(self, stem: str, name: str, clips: Sequence[tuple[Utterance, Clip]]) -> None:
        lines: dict[_Manifest, dict[str, str]] = {m: {} for m in (*self._good, self._doubtful)}
        for number, (utterance, clip) in enumerate(clips, 1):
            id, excerpt = f"{stem}-{number:04d}", replace(utterance, start=clip.start, end=clip.end)
            for manifest in [self._doubtful] if clip.reasons else self._good:
                is_ljspeech = manifest.path.name == MANIFESTS["ljspeech"]
                seconds = _write_audio(manifest.audio(id), excerpt, mono=is_ljspeech)
                if is_ljspeech:
                    texts = (text.replace("|", "¦") for text in (clip.text, clip.spoken))
                    lines[manifest][id] = "|".join([id, *texts])
                else:
                    record = _record(id, name, clip, seconds)
                    lines[manifest][id] = json.dumps(record, ensure_ascii=False)
        for manifest, new in lines.items():
            manifest.replace(stem, new)


def _with_overlaps_marked(
    aligned: Sequence[tuple[Utterance, Alignment]], lengths: tuple[Seconds, Seconds]
) -> list[tuple[Utterance, Clip]]:
    """The clips of one recording in order. Its utterances may overlap, where it has tiers."""
    clips = [(utterance, clip) for utterance, a in aligned for clip in clips_of(a, lengths)]
    clips.sort(key=lambda pair: pair[1].start)
    latest: dict[int | None, int] = {}  # by channel: the clip that ends last so far
    for n, (utterance, clip) in enumerate(clips):
        k = latest.setdefault(utterance.channel, n)
        if k != n and clips[k][1].end > clip.start + 0.001:
            for m in (k, n):
                reasons = tuple(dict.fromkeys([*clips[m][1].reasons, "overlaps other speech"]))
                clips[m] = clips[m][0], clips[m][1]._replace(reasons=reasons)
        latest[utterance.channel] = n if clip.end > clips[k][1].end else k
    return clips


def _record(id: str, source: str, clip: Clip, seconds: Seconds) -> dict[str, Any]:
    """Hugging Face's `audiofolder` reads `file_name`, and NeMo `audio_filepath`."""
    return {
        "id": id,
        **dict.fromkeys(("file_name", "audio_filepath"), f"wavs/{id}.wav"),
        "duration": round(seconds, 4),
        "text": clip.text,
        "normalized_text": clip.spoken,
        "speaker": clip.speaker,
        "source": os.fsencode(source).decode(errors="replace"),
        "source_start": round(clip.start, 3),
        "source_end": round(clip.end, 3),
    } | ({"reason": "; ".join(clip.reasons)} if clip.reasons else {})


def _write_audio(path: Path, excerpt: Utterance, *, mono: bool) -> Seconds:
    """At the source's rate, in 16 bits unless the source has more."""
    import soundfile

    rate, subtype = audio_info(excerpt).rate, "PCM_16"
    samples = read_audio(excerpt, rate) if mono else as_floats(read_channels(excerpt))
    try:
        if isinstance(excerpt.audio, Path):
            subtype = soundfile.info(excerpt.audio).subtype
    except soundfile.SoundFileError:  # Only FFmpeg reads it.
        pass
    subtype = subtype if subtype in _WIDE_SAMPLES else "PCM_16"
    if subtype.startswith("PCM"):  # A lossy codec may overshoot full scale.
        samples = samples / max(np.abs(samples).max(), 1)
    with atomic_path(path) as partial, partial.open("wb") as file:
        soundfile.write(file, samples, rate, subtype, format="WAV")
    return len(samples) / rate
