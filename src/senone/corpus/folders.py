"""Folders of recordings, each with its transcript beside it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from senone.corpus.listing import (
    FEATURE_EXTENSIONS,
    LIBRITTS_TEXTS,
    SUBTITLES,
    File,
    Folder,
    files_beside,
    is_recording,
    recordings_in,
)
from senone.corpus.names import Split, as_id, distinct, folded
from senone.corpus.sources import AudioError, source_of
from senone.corpus.tiers import read_turns
from senone.corpus.utterance import Corpus, Utterance
from senone.runtime.errors import Problem, SenoneError
from senone.runtime.files import read_text
from senone.runtime.guard import declare_inputs, peeking

if TYPE_CHECKING:
    from senone.corpus.timit import Sentence

Channel = int | Literal["speaker"] | None

_TRANSCRIPTS = ("lab", "txt", *LIBRITTS_TEXTS, "textgrid")  # In order of preference.
_DOCUMENT = re.compile(r"readme|licen[cs]e|lexicon|dict(ionary)?$", re.IGNORECASE)
_TIMED_LINE = re.compile(r"\s*(\d{1,18})\s+(\d{1,18})\s+(.*)")
_TIMIT_RATE, _HTK_RATE = 16_000, 10_000_000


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
    """The utterances of a folder, of a split of TIMIT, or of one audio file or TextGrid.

    A TextGrid divides its recording only if its text is needed or it is asked for: by `tiers`, by
    `channel`, or as the `path`.
    """
    is_grid = not folder and path.suffix.lower() == ".textgrid"
    is_subtitles = not folder and path.suffix[1:].lower() in SUBTITLES
    wants_grids = is_grid or bool(tiers)
    by_speaker = channel == "speaker"
    problems = list(folder.problems) if folder else []
    if folder:
        files = _timit_files(folder.files, split)
        if split and not files:
            raise SenoneError(f"{path} has no sentence of TIMIT's split `{split}`")
        recordings = recordings_in(files)
        recordings = recordings or [file for file in files if file.extension in FEATURE_EXTENSIONS]
    else:
        files = files_beside(path)
        recordings = recordings_in(files) if is_grid or is_subtitles else files[:1]
        if need_audio and len(recordings) != 1:
            raise SenoneError(f"{path} needs one recording beside it, of the same name")
    texts = {f.place: f for kind in _TRANSCRIPTS[::-1] for f in files if f.extension == kind}
    # TIMIT's .wrd files have the words as they were said. A .lab file is the user's own, and wins.
    labelled = {place for place, file in texts.items() if file.extension == "lab"}
    timit = {f.place: s for f in files if f.place not in labelled and (s := f.in_timit)}
    texts |= {f.place: f for f in files if f.extension == "wrd" and f.place in timit}
    if wants_grids:
        texts |= {f.place: f for f in files[::-1] if f.extension == "textgrid"}
    elif not (need_text or by_speaker):
        texts = {place: file for place, file in texts.items() if file.extension != "textgrid"}
    subtitles = _subtitles(files) if need_text and not wants_grids else {}
    if is_subtitles:
        texts, subtitles = {}, {files[0].place: files[:1]} if need_text else {}
    if not recordings and not need_audio:
        recordings = [file for file in texts.values() if not _DOCUMENT.match(file.stem)]

    utterances: list[Utterance] = []
    for file, whole in zip(recordings, _whole_recordings(recordings, timit), strict=True):
        whole = whole if channel in (None, "speaker") else replace(whole, channel=int(channel))
        text, transcribed = texts.get(file.place), [whole]
        try:
            text = text or _only(subtitles.get(file.place, []))
            transcribed = _transcribed(whole, text, by_speaker, tiers)
        except SenoneError as error:
            if need_text or (text and text.extension == "textgrid"):
                problems.append(Problem(str(file.path), str(error)))
                transcribed = []
        utterances += transcribed
        # `transcribe a.wav -o a.txt` leaves a file that begins with the id.
        is_hypothesis = not need_text and any(
            (u.text or "").split()[:1] == [u.id] for u in transcribed
        )
        declare_inputs(file.path, *([text.path] if text and not is_hypothesis else []))
    if need_text:
        problems += _without_audio(texts, recordings)
    ids = distinct([utterance.id for utterance in utterances])
    unique = (u if u.id == id else replace(u, id=id) for u, id in zip(utterances, ids, strict=True))
    return Corpus(tuple(unique), tuple(problems))


def _subtitles(files: list[File]) -> dict[str, list[File]]:
    """By place, the preferred format first. They count only where there is no other transcript."""
    subtitles: dict[str, list[File]] = {}
    for file in (file for kind in SUBTITLES for file in files if file.extension == kind):
        subtitles.setdefault(file.place, []).append(file)
    return subtitles


def _only(subtitles: list[File]) -> File | None:
    """`X.srt`, or else `X.en.srt` if no other language is there."""
    subtitles = [file for file in subtitles if file.path.stem == file.stem] or subtitles
    if len({file.path.stem for file in subtitles}) > 1:
        names = ", ".join(file.path.name for file in subtitles)
        raise SenoneError(f"subtitles in several languages ({names}); give one as the input")
    return next(iter(subtitles), None)


def _timit_files(files: list[File], split: Split | None) -> list[File]:
    """Those of a split; or all, but for the documents that come with TIMIT."""
    if split:
        return [f for f in files if (sentence := f.in_timit) and sentence.is_in(split)]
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
        f"{sentence.speaker}_{sentence.name}"
        if sentence and not sentence.is_sample
        else as_id(file.stem)
        for file, sentence in zip(files, sentences, strict=True)
    ]
    ids = distinct(stems, [as_id(name.replace("/", "_")) for name in names])
    folders = {file.folder for file in files}
    for file, name, id, sentence in zip(files, names, ids, sentences, strict=True):
        speaker = file.folder[:-1] or (file.path.name if f"{id}/" in folders else id)
        speaker = sentence.speaker if sentence else speaker.encode(errors="replace").decode()
        gender = sentence.gender if sentence else None
        yield Utterance(id, speaker, file.path, id, name=name, gender=gender)


@peeking()
def _transcribed(
    whole: Utterance, text: File | None, by_speaker: bool, tiers: Sequence[str]
) -> list[Utterance]:
    """The utterances that a transcript makes of a recording."""
    if text is None:
        raise SenoneError("no transcript; put a .lab, .txt or .srt file of the same name beside it")
    if not text.path.is_file():
        raise SenoneError(f"{text.path} is not a plain file")
    if text.extension == "wrd":
        from senone.labels.sets import read_samples

        return [replace(whole, text=" ".join(word.label for word in read_samples(text.path)))]
    if text.extension in SUBTITLES:
        from senone.labels.subtitles import Subtitles

        return [
            replace(whole, transcript=text.path).with_text(Subtitles.read(text.path).transcript)
        ]
    if text.extension != "textgrid":
        return [whole.with_text(_plain_text(text.path, whole))]
    if not (turns := read_turns(text.path, tiers)):
        wanted = " or ".join(tiers) or "for a speaker; `--tier` chooses others"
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


def _plain_text(path: Path, whole: Utterance) -> str:
    text = re.sub("\r+\n?", "\n", read_text(path)).rstrip()
    lines = [line for line in text.splitlines() if line.strip()]
    timed = [match for match in map(_TIMED_LINE.match, lines) if match]
    spans = [(int(match[1]), int(match[2])) for match in timed]
    if lines and len(timed) == len(lines) and _are_times(spans, whole):
        return " ".join(" ".join(match[3] for match in timed).split())
    return text


def _are_times(spans: list[tuple[int, int]], whole: Utterance) -> bool:
    """Whether the two numbers before each line are TIMIT's or HTK's times, and not spoken ones.

    Times run forward and fit the recording. Those of one line cover it.
    """
    (first, _), (_, last) = spans[0], spans[-1]
    if any(start > end for start, end in spans) or any(a >= b for a, b in pairwise(spans)):
        return False
    try:
        rate, _, frames, *_ = source_of(whole.audio)
    except AudioError:  # A reference may come without its audio. No sentence is that short.
        return last - first > 0.6 * _TIMIT_RATE and (first == 0 or len(spans) > 1)
    seconds, least = frames / max(rate, 1), 0.9 if len(spans) == 1 else 0.1
    most = {rate: 1.1, _TIMIT_RATE: 2.0, _HTK_RATE: 2.0}  # by the unit; audio gets trimmed
    return any(least * seconds <= (last - first) / unit <= most[unit] * seconds for unit in most)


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
