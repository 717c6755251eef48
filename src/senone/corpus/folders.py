"""Folders of recordings, each with its transcript beside it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from senone.corpus.listing import (
    FEATURE_EXTENSIONS,
    LIBRITTS_TEXTS,
    File,
    Folder,
    files_beside,
    is_recording,
)
from senone.corpus.names import Split, as_id, distinct, folded
from senone.corpus.tiers import read_turns
from senone.corpus.utterance import Corpus, Utterance
from senone.runtime.errors import Problem, SenoneError
from senone.runtime.files import read_text

if TYPE_CHECKING:
    from senone.corpus.timit import Sentence

Channel = int | Literal["speaker"] | None

_TRANSCRIPTS = ("lab", "txt", *LIBRITTS_TEXTS, "textgrid")  # In order of preference.
_DOCUMENT = re.compile(r"readme|licen[cs]e|lexicon|dict(ionary)?$", re.IGNORECASE)
_TIMED_LINE = re.compile(r"\s*\d+\s+\d{4,}\s+(.*)")


def is_transcribed(files: Sequence[File]) -> bool:
    """Whether at least half of the recordings have a transcript beside them."""
    places = {file.place for file in files if is_recording(file)}
    beside = (f for f in files if f.extension in (*_TRANSCRIPTS, "wrd") and f.place in places)
    return 2 * len({file.place for file in beside if _is_transcript(file)}) >= len(places) > 0


def _is_transcript(file: File) -> bool:
    try:
        return file.extension != "textgrid" or (file.path.is_file() and bool(read_turns(file.path)))
    except SenoneError:
        return True


def read_folder(
    path: Path,
    folder: Folder | None,
    channel: Channel,
    *,
    need_text: bool,
    need_audio: bool,
    tiers: Sequence[str] = (),
    split: Split | None = None,
) -> Corpus:
    """The utterances of a folder, of a split of TIMIT or of one audio file. No audio is opened."""
    problems = list(folder.problems) if folder else []
    if folder:
        files = _timit_files(folder.files, split)
        if split and not files:
            raise SenoneError(f"{path} has no sentence of TIMIT's split `{split}`")
        recordings = list(filter(is_recording, files))
        recordings = recordings or [file for file in files if file.extension in FEATURE_EXTENSIONS]
    else:
        files = files_beside(path)
        recordings = files[:1]
    texts = {f.place: f for kind in _TRANSCRIPTS[::-1] for f in files if f.extension == kind}
    # TIMIT's .wrd files have the words as they were said. A .lab file is the user's own, and wins.
    own = {place for place, file in texts.items() if file.extension == "lab"}
    timit = {f.place: s for f in files if f.place not in own and (s := f.in_timit)}
    texts |= {f.place: f for f in files if f.extension == "wrd" and f.place in timit}
    if not recordings and not need_audio:
        recordings = [file for file in texts.values() if not _DOCUMENT.match(file.stem)]

    utterances: list[Utterance] = []
    for file, whole in zip(recordings, _whole_recordings(recordings, timit), strict=True):
        whole = whole if channel in (None, "speaker") else replace(whole, channel=int(channel))
        try:
            utterances += _transcribed(whole, texts.get(file.place), channel == "speaker", tiers)
        except SenoneError as error:
            if need_text:
                problems.append(Problem(str(file.path), str(error)))
            else:
                utterances.append(whole)
    if need_text:
        problems += _without_audio(texts, recordings)
    ids = distinct([utterance.id for utterance in utterances])
    unique = (u if u.id == id else replace(u, id=id) for u, id in zip(utterances, ids, strict=True))
    return Corpus(tuple(unique), tuple(problems))


def _timit_files(files: list[File], split: Split | None) -> list[File]:
    """Those of a split; or all, but for the documents that come with TIMIT."""
    if split:
        return [f for f in files if (found := f.in_timit) and found.is_in(split)]
    documents = {f for f in files if f.folder.lower().endswith("doc/") and f.extension == "txt"}
    if documents and any(file.in_timit for file in files):
        return [file for file in files if file not in documents]
    return files


def _whole_recordings(files: list[File], timit: "dict[str, Sentence]") -> Iterator[Utterance]:
    """An utterance for each file, with its id, name and speaker.

    Each folder that holds audio is a speaker. To take one voice for two costs little, and to take
    two for one spoils normalisation and adaptation, so nothing is merged on a guess.
    """
    paths = [file.folder + file.path.name for file in files]
    # Results for `a.wav` and `A.flac` need two names, unless the system evidently keeps case.
    key = folded if len(set(map(folded, paths))) == len(paths) else str
    names = distinct([file.folder + file.stem for file in files], paths, key=key)
    sentences = [timit.get(file.place) for file in files] if timit else [None] * len(files)
    # Ids in LDC's layout do not depend on which part of the corpus is given.
    stems = [
        f"{found.speaker}_{found.name}" if found and not found.is_sample else as_id(file.stem)
        for file, found in zip(files, sentences, strict=True)
    ]
    ids = distinct(stems, [as_id(name.replace("/", "_")) for name in names])
    folders = {file.folder for file in files}
    for file, name, id, found in zip(files, names, ids, sentences, strict=True):
        speaker = file.folder[:-1] or (file.path.name if f"{id}/" in folders else id)
        speaker = found.speaker if found else speaker.encode(errors="replace").decode()
        gender = found.gender if found else None
        yield Utterance(id, speaker, file.path, id, name=name, gender=gender)


def _transcribed(
    whole: Utterance, text: File | None, by_speaker: bool, tiers: Sequence[str]
) -> list[Utterance]:
    """The utterances that a transcript makes of a recording."""
    if text is None:
        raise SenoneError("no transcript; put a .lab or .txt file of the same name beside it")
    if not text.path.is_file():
        raise SenoneError(f"{text.path} is not a plain file")
    if text.extension == "wrd":
        from senone.labels.sets import read_samples

        return [replace(whole, text=" ".join(word.label for word in read_samples(text.path)))]
    if text.extension != "textgrid":
        return [replace(whole, text=_plain_text(text.path))]
    if not (turns := read_turns(text.path, tiers)):
        wanted = " or ".join(tiers) or "for a speaker; `align --tier` chooses others"
        raise SenoneError(
            f"no transcript: {text.path.name} has no text in any tier that is named {wanted}"
        )
    return [
        replace(
            whole,
            id=f"{whole.id}-{number:04d}",
            speaker=speaker or whole.speaker,
            text=" ".join(label.split()),
            start=max(start, 0.0),
            end=end,
            channel=tier if by_speaker else whole.channel,
            transcript=text.path,
        )
        for number, (start, end, tier, speaker, label) in enumerate(turns, 1)
    ]


def _plain_text(path: Path) -> str:
    lines = [line for line in read_text(path).splitlines() if line.strip()]
    # TIMIT's transcripts and HTK's label files put two sample counts before the text.
    timed = [found[1] for found in map(_TIMED_LINE.match, lines) if found]
    if timed and len(timed) == len(lines) and lines[0].split()[0] == "0":
        lines = timed
    return " ".join(" ".join(lines).split())


def _without_audio(texts: dict[str, File], recordings: list[File]) -> Iterator[Problem]:
    """Transcripts that lack their recording. Documents and our own output are no transcripts."""
    places = {file.place for file in recordings}
    audio_at_top = any(not file.folder for file in recordings)
    for place, file in sorted(texts.items()):
        if place in places:
            continue
        if file.extension == "txt" and (
            _DOCUMENT.match(file.stem) or not (file.folder or audio_at_top)
        ):
            continue
        try:
            if file.extension != "textgrid" or (file.path.is_file() and read_turns(file.path)):
                yield Problem(str(file.path), "no audio file of the same name")
        except SenoneError as error:
            yield Problem(str(file.path), f"no audio file of the same name, and {error}")
