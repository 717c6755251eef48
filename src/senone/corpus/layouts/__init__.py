"""Corpora that are lists of recordings: telling their layouts and their splits apart."""

import gzip
import re
import zlib
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from senone.corpus.layouts import lhotse, librispeech, manifests, scripts, sphinx
from senone.corpus.layouts.entries import Entries, Entry, as_corpus, shared_length
from senone.corpus.listing import File, is_recording
from senone.corpus.locating import stem_of
from senone.corpus.names import LIST_EXTENSION, composed, distinct, list_extension
from senone.corpus.utterance import Corpus, Job
from senone.runtime.errors import SenoneError
from senone.runtime.files import decode_head
from senone.runtime.progress import log

Reader = Callable[[Path, Job], Entries]
Splits = Mapping[str, Callable[[Job], Entries]]
"""By the relative path of the list, or of the folder of lists."""

_HEAD_BYTES = 1 << 16
_SPLITS_SHOWN = 12
_KALDI_LISTS = ("wav.scp", "feats.scp", "cmvn.scp")
_JSON_KEY = re.compile(r'"([^"\\]{1,40})"\s*:')


def reader_of(path: Path, *, need_text: bool) -> Reader | None:
    """The reader for a file whose name and beginning are those of a list."""
    match list_extension(path.name):
        case "fileids" | "transcription":
            return sphinx.read_sphinx
        case "trans.txt":
            return lambda path, job: librispeech.read_chapters([path], job)
        case "scp" if path.name not in _KALDI_LISTS:
            return scripts.read_script
        case "csv" | "tsv" if manifests.is_table(_head(path), need_text=need_text):
            return manifests.read_table
        case "json" | "jsonl":
            keys = tuple(dict.fromkeys(_JSON_KEY.findall(_head(path))))
            if "supervisions" in keys:
                return lhotse.read_cuts
            if "recording_id" in keys and "audio" not in manifests.columns_in(keys):
                return lhotse.read_supervisions
            if {"sources", "sampling_rate"} <= set(keys):
                return lhotse.read_recordings
            if {"audio", "text" if need_text else "audio"} <= manifests.columns_in(keys).keys():
                return manifests.read_json_manifest
    return None


def read_list(path: Path, choice: str | None, job: Job) -> Corpus:
    """The utterances of one list, or of its chosen splits. If it is none, a reader says why."""
    if path.name in _KALDI_LISTS:
        raise SenoneError(f"{path} is part of a Kaldi data directory; give its folder")
    is_json = list_extension(path.name).startswith("json")
    default = manifests.read_json_manifest if is_json else manifests.read_table
    splits = _splits_of(path.name, path, reader_of(path, need_text=False) or default)
    return read_splits(path, splits, choice, (), job)


def splits_in(files: Sequence[File], candidates: Sequence[File]) -> Splits:
    """The lists among the `candidates`, which are those of a folder's `files` named like one."""
    places = {file.place for file in files if is_recording(file)}
    has_labels = any(file.extension == "mlf" for file in files)
    splits: dict[str, Callable[[Job], Entries]] = {}
    chapters: dict[str, list[Path]] = {}
    for file in (f for f in candidates if f.place not in places and f.path.is_file()):
        name, path, kind = file.folder + file.path.name, file.path, list_extension(file.path.name)
        if kind == "trans.txt":
            chapters.setdefault(librispeech.subset_of(name), []).append(path)
        elif (reader := reader_of(path, need_text=True)) and _leads(path, reader, has_labels):
            splits |= _splits_of(name, path, reader)
    return splits | {name: partial(librispeech.read_chapters, c) for name, c in chapters.items()}


def read_splits(
    folder: Path, splits: Splits, choice: str | None, files: Sequence[File], job: Job
) -> Corpus:
    """The chosen splits, or the only one. Its recordings that no list has come without text."""
    names = dict(zip(_short_names(list(splits)), splits, strict=True))
    if choice:
        chosen = [path for name in choice.split("+") for path in _named(name, names, folder)]
    elif len(chosen := list(splits)) > 1:
        if not job.all_splits:
            raise SenoneError(f"{folder} holds several splits; {_how_to_choose(folder, names)}")
        log.info("Taking all splits together. For less, %s", _how_to_choose(folder, names))
    items = [item for path in dict.fromkeys(chosen) for item in splits[path](job)]
    if choice and not items:
        raise SenoneError(f"{folder / chosen[0]} lists no recordings")
    listed = {composed(stem_of(str(e.audio))) for e in items if isinstance(e, Entry)}
    # Splits share their audio folders, unless each is a folder, as LibriSpeech's subsets are.
    subsets = tuple(f"{path}/" for path in chosen) if choice else ""
    for file in files:
        if (
            file.folder.startswith(subsets)
            and is_recording(file)
            and composed(file.stem) not in listed
        ):
            items.append(Entry(f"{file.path} is in no list", file.path.name, file.path))
    return as_corpus(items, job)


def _splits_of(name: str, path: Path, reader: Reader) -> Splits:
    """A list is one split, unless it is a manifest whose column `split` has several."""
    read = partial(reader, path)
    is_manifest = reader in (manifests.read_table, manifests.read_json_manifest)
    if not (is_manifest and "split" in _head(path).lower()):
        return {name: read}
    values = dict.fromkeys(e.split for e in read(Job(need_text=False)) if isinstance(e, Entry))

    def part(value: str, job: Job) -> Entries:
        return (e for e in read(job) if not isinstance(e, Entry) or e.split == value)

    stem = LIST_EXTENSION.sub("", name)
    parts = {f"{stem}/{value or 'unassigned'}": partial(part, value) for value in values}
    return parts if len(parts) > 1 else {name: read}


def _leads(path: Path, reader: Reader, has_labels: bool) -> bool:
    """Whether a list stands for a split. Of two that are read together, only one does."""
    if reader is scripts.read_script:
        return has_labels and scripts.is_script(_head(path))
    if reader is lhotse.read_recordings:
        return not lhotse.supervisions_of(path)
    return path.suffix != ".transcription"


def _head(path: Path) -> str:
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            return decode_head(file.read(_HEAD_BYTES))
    except (OSError, EOFError, zlib.error):
        return ""


def _short_names(paths: Sequence[str]) -> list[str]:
    """What tells the paths apart: `train` and `test` for `etc/an4_train.fileids` and its like."""
    bare = [LIST_EXTENSION.sub("", path) for path in paths]
    parts = [re.split("([/_])", path) for path in bare]
    first = shared_length(parts)
    last = shared_length([part[::-1] for part in parts])
    short = ("".join(part[first : len(part) - last]).strip("/_") for part in parts)
    return distinct([name or whole for name, whole in zip(short, bare, strict=True)], paths)


def _named(name: str, names: Mapping[str, str], folder: Path) -> list[str]:
    """The split of that name, or the only one that has it as a part of its path."""
    name = name.replace("\\", "/")
    if name in names or name == "all":
        return [names[name]] if name in names else list(names.values())
    part = re.compile(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", re.IGNORECASE)
    if len(matches := list(filter(part.search, names.values()))) != 1:
        count = "several splits" if matches else "no split"
        raise SenoneError(f"{folder} has {count} called {name}; {_how_to_choose(folder, names)}")
    return matches


def _how_to_choose(folder: Path, names: Mapping[str, str]) -> str:
    shown = ", ".join([*names][:_SPLITS_SHOWN]) + (", ..." if len(names) > _SPLITS_SHOWN else "")
    example = next((name for name in names if "train" in name), next(iter(names)))
    return f"choose from {shown}, as in {folder}:{example} (join several with +)"
