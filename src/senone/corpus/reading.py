"""Reading an input of any layout, and setting aside what cannot be used."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, groupby
from pathlib import Path
from typing import Any, cast, get_args

import numpy as np

from senone.corpus.audio import AudioLike, as_utterance, info_from, is_samples_and_rate, path_of
from senone.corpus.folders import Channel, is_transcribed, read_folder
from senone.corpus.genders import with_genders
from senone.corpus.kaldi import is_kaldi_directory, read_kaldi, read_kaldi_text
from senone.corpus.listing import File, is_recording, list_folder
from senone.corpus.merging import merged
from senone.corpus.names import Split, list_extension, with_split
from senone.corpus.pairing import with_chosen_transcripts, with_named_speakers
from senone.corpus.sources import AudioError, source_of
from senone.corpus.spelling import GIVEN_PHONES
from senone.corpus.text import split_words
from senone.corpus.utterance import Command, Corpus, Job, SoundJudge, Utterance
from senone.runtime.errors import Problem, SenoneError
from senone.runtime.files import PathLike, explained
from senone.runtime.guard import declare_inputs
from senone.runtime.parallel import map_shards

CorpusLike = PathLike | Corpus | AudioLike | Iterable[AudioLike | Corpus]
"""A corpus, a path to any layout of one, a recording, or a list of any of these."""

_PROBLEMS_SHOWN = 10


def read_corpus(
    path: CorpusLike,
    *,
    need_text: bool = True,
    channel: Channel = None,
    run_commands: bool = False,
    tiers: Sequence[str] = (),
    allow_empty: bool = False,
    all_splits: bool = False,
    transcript_extension: str = "",
    transcript_folder: PathLike | None = None,
    speaker_pattern: str = "",
    exclude: PathLike | Sequence[PathLike] = (),
    to_fill: bool = False,
    judge: SoundJudge | None = None,
) -> Corpus:
    """Read the utterances of a corpus, and check the header of each audio file.

    Parameters
    ----------
    path
        A folder in any layout, a list of recordings, an audio file, an ELAN file or a TextGrid.
        `FOLDER:train` names a split: one of the folder's lists, or of TIMIT's standard sets.
        Also an open file, (samples, rate), or a Python list of any of these.
    need_text
        Whether an utterance without a transcript is left out.
    channel
        From 0. "speaker" gives the n-th tier the n-th channel, and "mix" mixes all. So does None,
        unless the speakers of the tiers have a microphone each.
    run_commands
        Whether the shell commands that a list holds may run.
    tiers
        Names or patterns, such as `tx@*`, of the tiers that hold the utterances. By default the
        transcripts are found; but without `need_text`, a file beside the audio does not divide it.
    allow_empty
        Whether a corpus may hold nothing but problems.
    all_splits
        Whether a folder's lists are taken together when none is named.
    transcript_extension, transcript_folder
        Where the transcripts of a folder are, if not in .lab or .txt files beside the audio.
    speaker_pattern
        A regular expression for the speaker in the name of an audio file.
    exclude
        One or more files of the ids of utterances or recordings to leave out.
    to_fill
        Whether empty annotations are sought everywhere: in all the ELAN files and TextGrids of a
        folder, and in each empty interval that holds speech.
    judge
        What tells transcripts from other tiers, and turns from pauses, by the sound. That of
        `senone.read_corpus` is the model for all languages. With none, structure alone decides.

    Returns
    -------
    Corpus
        What is unusable is listed in its `problems`.

    Examples
    --------
    >>> [utterance.id for utterance in read_corpus("talk.wav").utterances]
    ['talk']
    """
    job = Job(
        need_text,
        None if isinstance(channel, str) else channel,
        run_commands,
        all_splits,
        channel if isinstance(channel, str) else None,
        [tiers] if isinstance(tiers, str) else tiers,
        to_fill,
        transcript_extension,
        transcript_folder,
        speaker_pattern,
        judge,
    )
    return _less(_read(path, job, allow_empty), exclude)


def _less(corpus: Corpus, exclude: PathLike | Sequence[PathLike]) -> Corpus:
    for path in [exclude] if isinstance(exclude, str | os.PathLike) else exclude:
        from senone.corpus.exclusions import without_listed

        rest = without_listed(corpus, path)
        if corpus.utterances and not rest.utterances:
            raise SenoneError("\n  ".join([f"{path} leaves nothing", *map(str, rest.problems)]))
        corpus = rest
    return corpus


def _read(path: CorpusLike, job: Job, allow_empty: bool) -> Corpus:
    if isinstance(path, Corpus):
        return path
    need_text, channel, run_commands = job.need_text, job.channel, job.run_commands
    if not (named := path_of(path)):
        read = partial(_read, job=job, allow_empty=allow_empty)
        is_one = hasattr(path, "read") or isinstance(path, np.ndarray | bytes)
        if isinstance(path, Iterable) and not (is_one or is_samples_and_rate(path)):
            return merged(list(path), read, is_corpus)
        utterance = as_utterance(path)  # type: ignore[arg-type]
        if need_text and utterance.text is None:
            raise SenoneError("no transcript; give utterance_from_samples(samples, rate, text)")
        picked = channel if isinstance(channel, int) else utterance.channel
        return Corpus((replace(utterance, channel=picked),))
    path, split = with_split(named)
    with explained("read", path):
        path.stat()
        if not split and is_kaldi_directory(path, need_audio=True):
            listed = read_kaldi(path, job.channel, need_text=need_text, run_commands=run_commands)
        else:
            listed = _read_layout(path, split, job, need_audio=True)
        listed = with_genders(_with_speakers(listed, job), path)
    declare_corpus(listed)
    utterances, problems = [], list(listed.problems)
    groups = [list(group) for _, group in groupby(listed.utterances, lambda u: u.audio)]
    # Threads pay only where files may have to be decoded for their length.
    in_turn = all(str(group[0].audio).lower().endswith(".wav") for group in groups)
    mapped = map if in_turn else map_shards
    for item in chain.from_iterable(mapped(lambda g: list(_checked(g, need_text)), groups)):
        if isinstance(item, Problem):
            problems.append(item)
        else:
            utterances.append(item)
    if not utterances and not (allow_empty and problems):
        raise _nothing_usable(path, problems)
    return Corpus(tuple(utterances), tuple(problems))


def read_transcripts(
    path: PathLike, exclude: PathLike | Sequence[PathLike] = (), **reading: Any
) -> Corpus:
    """The ids, speakers and texts of a corpus, empty texts included. It needs no audio.

    The other arguments are those of `read_corpus` that are about transcripts.
    """
    job = Job(run_commands=True, **reading)
    path, split = with_split(Path(path))
    with explained("read", path):
        path.stat()
        if not split and is_kaldi_directory(path, need_audio=False):
            corpus = read_kaldi_text(path)
        else:
            # An utterance whose audio is a command has its text too, but must not keep the command.
            corpus = _read_layout(path, split, job, need_audio=False)
            safe = (
                replace(u, audio=path) if isinstance(u.audio, Command) else u
                for u in corpus.utterances
            )
            corpus = replace(corpus, utterances=tuple(safe))
    if not corpus.utterances:
        raise _nothing_usable(path, list(corpus.problems))
    return _less(_with_speakers(corpus, job), exclude)


def _with_speakers(corpus: Corpus, job: Job) -> Corpus:
    """Tiers name their own."""
    if not job.speaker_pattern:
        return corpus
    plain = [u for u in corpus.utterances if u.tier is None]
    named = {u.id: u for u in with_named_speakers(plain, job.speaker_pattern)}
    return Corpus(tuple(named.get(u.id, u) for u in corpus.utterances), corpus.problems)


def declare_corpus(corpus: Corpus) -> None:
    """Declare the files that its utterances come from as inputs, which no output may replace."""
    for source in {source for u in corpus.utterances for source in (u.audio, u.transcript)}:
        if isinstance(source, Path | Command):
            declare_inputs(*(source.files_read() if isinstance(source, Command) else [source]))


def is_corpus(path: PathLike) -> bool:
    """Whether `path` is a folder, a split or a list of recordings, and not a file of texts."""
    path = with_split(Path(path))[0]
    if not list_extension(path.name) or path.is_dir():
        return path.is_dir()
    from senone.corpus.layouts import reader_of

    return reader_of(path, need_text=True) is not None


def _read_layout(path: Path, split: str | None, job: Job, *, need_audio: bool) -> Corpus:
    """Transcripts beside the recordings come first, then lists, then a master label file."""
    read = partial(read_folder, path, job=job, need_audio=need_audio)
    if not path.is_dir():
        if not list_extension(path.name):
            return read(None)
        from senone.corpus.layouts import read_list

        return read_list(path, split, job)
    folder = list_folder(path)
    folder = folder._replace(files=with_chosen_transcripts(path, folder.files, job))
    lists = [file for file in folder.files if list_extension(file.path.name)]
    labels = [file.path for file in folder.files if file.extension == "mlf" and job.need_text]
    timit = split in get_args(Split) and any(file.in_timit for file in folder.files)
    if (lists or labels) and not timit and (split or not is_transcribed(folder.files)):
        from senone.corpus.layouts import read_splits, scripts, splits_in

        if splits := splits_in(folder.files, lists):
            corpus = read_splits(path, splits, split, folder.files, job)
            return replace(corpus, problems=(*folder.problems, *corpus.problems))
        if not split and (labels := [file for file in labels if not scripts.is_result(file)]):
            recordings = read(folder, job=replace(job, need_text=False))
            return scripts.with_master_labels(recordings, path, labels)
    _refuse_data_directories(path, folder.files)
    if split and split not in get_args(Split):
        raise SenoneError(f"{path} has no split `{split}`: it holds no lists of recordings")
    return read(folder, split=cast(Split | None, split))


def _refuse_data_directories(path: Path, files: Sequence[File]) -> None:
    """Kaldi's `data` is no corpus itself."""
    inner = [str(file.path.parent) for file in files if file.path.name == "wav.scp"]
    if inner and not any(map(is_recording, files)):
        shown = ", ".join(inner[:_PROBLEMS_SHOWN])
        raise SenoneError(f"{path} holds Kaldi data directories; name one of them: {shown}")


def _checked(utterances: list[Utterance], need_text: bool) -> Iterator[Utterance | Problem]:
    """Each utterance of one recording, or what is wrong with it."""
    audio = utterances[0].audio
    if need_text:
        empty = dict.fromkeys(u.id for u in utterances if not _has_words(u.text or ""))
        yield from (Problem(id, f"the transcript of {audio} is empty") for id in empty)
        utterances = [u for u in utterances if u.id not in empty]
    if isinstance(audio, Command) or not utterances:  # A command runs when its samples are needed.
        yield from utterances
        return
    try:
        source = source_of(audio)
    except AudioError as error:
        yield from (Problem(utterance.id, str(error)) for utterance in utterances)
        return
    length = source.frames / max(source.rate, 1)
    for utterance in utterances:
        try:
            info = info_from(utterance, source)
        except AudioError as error:
            yield Problem(utterance.id, str(error))
            continue
        if info.missing and not need_text:  # With a text, aligning tells what is lost.
            yield Problem(utterance.id, f"{audio}: {info.truncation}; the rest is used")
        overshoots = utterance.end is not None and utterance.end > length
        yield replace(utterance, end=length) if overshoots else utterance


def _has_words(text: str) -> bool:
    return text[:1].encode(errors="ignore").isalpha() or bool(
        split_words(text) or GIVEN_PHONES.search(text)
    )


def _nothing_usable(path: Path, problems: list[Problem]) -> SenoneError:
    lines = [f"nothing in {path} can be used" if problems else f"{path} holds no recordings"]
    lines += [f"  {problem}" for problem in problems[:_PROBLEMS_SHOWN]]
    if len(problems) > _PROBLEMS_SHOWN:
        lines.append(f"  and {len(problems) - _PROBLEMS_SHOWN} more; `senone check` lists them all")
    lists = (file for file in path.glob("*") if list_extension(file.name))
    if (table := min(lists, default=None)) and not is_corpus(table):
        lines.append(f"{table.name} was not taken for a list; `senone check {table}` tells why.")
    return SenoneError("\n".join(lines))
