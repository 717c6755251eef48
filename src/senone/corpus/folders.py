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
from senone.corpus.pairing import with_chosen_transcripts, with_linked_media, with_named_speakers
from senone.corpus.sources import AudioError, source_of
from senone.corpus.utterance import Corpus, Job, Utterance
from senone.runtime.errors import Problem, SenoneError
from senone.runtime.files import read_text
from senone.runtime.guard import declare_inputs, peeking

if TYPE_CHECKING:
    from senone.corpus.timit import Sentence

Channel = int | Literal["speaker", "mix"] | None

_TIERED = ("eaf", "textgrid")
_TRANSCRIPTS = ("lab", "txt", *LIBRITTS_TEXTS, *_TIERED)  # In order of preference.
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
        return file.extension not in _TIERED or _has_turns(file)
    except SenoneError:
        return True


def _has_turns(file: File) -> bool:
    from senone.corpus.tiers import candidates_of

    whole = Utterance("", "", file.path, "", transcript=file.path)
    return file.path.is_file() and any(tier.written for tier in candidates_of(whole)[0])


def read_folder(
    path: Path, folder: Folder | None, job: Job, *, need_audio: bool, split: Split | None = None
) -> Corpus:
    """The utterances of a folder, of a split of TIMIT, or of one recording or file of tiers.

    An ELAN file or a TextGrid divides its recording only if its text is needed or it is asked for:
    by an option of the `job`, or as the `path`.
    """
    need_text, kind = job.need_text, path.suffix[1:].lower()
    is_grid, is_subtitles = (not folder and kind in kinds for kinds in (_TIERED, SUBTITLES))
    names_grids = job.transcript_extension.lower().endswith(_TIERED)
    wants_grids = is_grid or names_grids or bool(job.tiers or (folder and job.to_fill))
    may_divide = wants_grids or need_text or job.microphones == "speaker"
    problems = list(folder.problems) if folder else []
    if folder:
        files = _timit_files(folder.files, split)
        if split and not files:
            raise SenoneError(f"{path} has no sentence of TIMIT's split `{split}`")
        recordings = recordings_in(files)
        recordings = recordings or [file for file in files if file.extension in FEATURE_EXTENSIONS]
    else:
        files = [*dict.fromkeys(files_beside(path))]
        recordings = recordings_in(files) if is_grid or is_subtitles else files[:1]
        files = [files[0], *recordings] if is_grid else with_chosen_transcripts(path, files, job)
    files = [file for file in files if may_divide or file.extension not in _TIERED]
    linked, eafs, unusable = with_linked_media(recordings, files)
    recordings, problems = linked if folder or is_grid else recordings, problems + unusable
    if is_grid and unusable:
        raise SenoneError(unusable[0].reason)
    if need_audio and not folder and len(recordings) != 1:
        links = ", or one that it links" * (kind == "eaf")
        remedy = f"or give the recording, with --transcript-folder {path.parent}"
        raise SenoneError(
            f"{path} needs one recording beside it, of the same name{links}; {remedy}"
        )
    texts = _preferred(files, eafs)
    # TIMIT's .wrd files have the words as they were said. A .lab file is the user's own, and wins.
    labelled = {place for place, file in texts.items() if file.extension == "lab"}
    timit = {f.place: s for f in files if f.place not in labelled and (s := f.in_timit)}
    texts |= {f.place: f for f in files if f.extension == "wrd" and f.place in timit}
    if wants_grids:
        texts |= {f.place: f for f in files[::-1] if f.extension == "textgrid"} | eafs
    subtitles = _subtitles(files) if need_text and not wants_grids else {}
    if is_subtitles:
        texts, subtitles = {}, {files[0].place: files[:1]} if need_text else {}
    if not recordings and not need_audio:
        recordings = [file for file in texts.values() if not _DOCUMENT.match(file.stem)]

    wholes = [*_whole_recordings(recordings, timit)]
    wholes = wholes if job.channel is None else [replace(u, channel=job.channel) for u in wholes]
    divisions = _divided(wholes, [texts.get(file.place) for file in recordings], job)
    utterances: list[Utterance] = []
    for file, whole in zip(recordings, wholes, strict=True):
        text, transcribed = texts.get(file.place), [whole]
        try:
            text = text or _only(subtitles.get(file.place, []))
            if division := divisions.get(whole.id):
                transcribed = [*division.utterances]
                problems += division.problems
            else:
                transcribed = _transcribed(whole, text)
        except SenoneError as error:
            if need_text:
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


def _preferred(files: list[File], eafs: dict[str, File]) -> dict[str, File]:
    """Each place's transcript. Beside the user's ELAN file, `X.txt` is most often its export."""
    kinds = [kind for kind in _TRANSCRIPTS[::-1] if kind != "eaf"]
    texts = {file.place: file for kind in kinds for file in files if file.extension == kind}
    for place, eaf in eafs.items():
        if texts.setdefault(place, eaf).extension != "lab" and not eaf.is_draft:
            texts[place] = eaf
    return texts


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


def _divided(wholes: list[Utterance], texts: list[File | None], job: Job) -> dict[str, Corpus]:
    """By id, the utterances of those recordings whose transcripts have tiers."""
    tiered = [
        replace(whole, transcript=text.path)
        for whole, text in zip(wholes, texts, strict=True)
        if text and text.extension in _TIERED and text.path.is_file()
    ]
    if not tiered:
        return {}
    from senone.corpus.turns import divided

    divisions = divided(with_named_speakers(tiered, job.speaker_pattern), job)
    return {whole.id: division for whole, division in zip(tiered, divisions, strict=True)}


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
def _transcribed(whole: Utterance, text: File | None) -> list[Utterance]:
    """The utterances that a transcript makes of a recording."""
    if text is None:
        raise SenoneError(
            "no transcript; put a .lab, .txt or .srt file of the same name beside it, "
            "or give --transcript-extension or --transcript-folder"
        )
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
    return [whole.with_text(_plain_text(text.path, whole))]


def _plain_text(path: Path, whole: Utterance) -> str:
    text = re.sub(r"\r\r?\n|\r", "\n", read_text(path)).rstrip()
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
            if file.extension not in _TIERED or _has_turns(file):
                yield Problem(str(file.path), "no audio file of the same name")
        except SenoneError as error:
            yield Problem(str(file.path), f"no audio file of the same name, and {error}")
