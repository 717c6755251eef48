"""Reading an input of any layout, and setting aside what cannot be used."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from senone.corpus.audio import frame_span
from senone.corpus.folders import Channel, read_folder
from senone.corpus.genders import with_genders
from senone.corpus.kaldi import is_kaldi_directory, read_kaldi, read_kaldi_text
from senone.corpus.names import with_split
from senone.corpus.sources import AudioError, open_source
from senone.corpus.text import split_words
from senone.corpus.utterance import Command, Corpus, Utterance
from senone.runtime.errors import Problem, SenoneError
from senone.runtime.files import PathLike, explained

_PROBLEMS_SHOWN = 10
_TABLES = (".csv", ".tsv")


def read_corpus(
    path: PathLike,
    *,
    need_text: bool = True,
    channel: Channel = None,
    run_commands: bool = False,
    tiers: Sequence[str] = (),
    allow_empty: bool = False,
) -> Corpus:
    """The utterances of a folder, a Kaldi data directory or one audio file.

    `TIMIT:train`, `:dev`, `:core` and `:test` name the standard splits of the folder TIMIT.
    The header of each audio file is checked, and what is unusable is listed in `problems`.
    `channel` counts from 0; "speaker" gives the n-th tier of a TextGrid the n-th channel.
    `tiers` names those that are transcripts. If nothing is usable that is an error, unless
    `allow_empty` is set and there are problems to show.
    """
    path, split = with_split(Path(path))
    with explained("read", path):
        path.stat()
        if not split and is_kaldi_directory(path, need_audio=True):
            fixed = None if channel == "speaker" else channel
            listed = read_kaldi(path, fixed, need_text=need_text, run_commands=run_commands)
        else:
            listed = read_folder(
                path, channel, need_text=need_text, need_audio=True, tiers=tiers, split=split
            )
        listed = with_genders(listed, path)
    utterances, problems = [], list(listed.problems)
    for _, group in groupby(listed.utterances, lambda utterance: utterance.audio):
        for item in _checked(list(group), need_text):
            if isinstance(item, Problem):
                problems.append(item)
            else:
                utterances.append(item)
    if not utterances and not (allow_empty and problems):
        raise _nothing_usable(path, problems)
    return Corpus(tuple(utterances), tuple(problems))


def read_transcripts(path: PathLike) -> Corpus:
    """The ids, speakers and texts of a corpus, empty texts included. No audio is opened."""
    path, split = with_split(Path(path))
    with explained("read", path):
        path.stat()
        if not split and is_kaldi_directory(path, need_audio=False):
            corpus = read_kaldi_text(path)
        else:
            corpus = read_folder(path, None, need_text=True, need_audio=False, split=split)
    if not corpus.utterances:
        raise _nothing_usable(path, list(corpus.problems))
    return corpus


def _checked(utterances: list[Utterance], need_text: bool) -> Iterator[Utterance | Problem]:
    """Each utterance of one recording, or what is wrong with it."""
    audio = utterances[0].audio
    if need_text:
        for utterance in (u for u in utterances if not split_words(u.text or "")):
            yield Problem(utterance.id, f"the transcript of {audio} is empty")
        utterances = [u for u in utterances if split_words(u.text or "")]
    if isinstance(audio, Command) or not utterances:  # A command runs when its samples are needed.
        yield from utterances
        return
    try:
        with open_source(audio) as source:
            length = source.frames / max(source.rate, 1)
            for utterance in utterances:
                try:
                    frame_span(utterance, source)
                except AudioError as error:
                    yield Problem(utterance.id, str(error))
                else:
                    overshoots = utterance.end is not None and utterance.end > length
                    yield replace(utterance, end=length) if overshoots else utterance
    except AudioError as error:
        yield from (Problem(utterance.id, str(error)) for utterance in utterances)


def _nothing_usable(path: Path, problems: list[Problem]) -> SenoneError:
    lines = [f"nothing in {path} can be used" if problems else f"{path} holds no recordings"]
    lines += [f"  {problem}" for problem in problems[:_PROBLEMS_SHOWN]]
    if len(problems) > _PROBLEMS_SHOWN:
        lines.append(f"  and {len(problems) - _PROBLEMS_SHOWN} more; `senone check` lists them all")
    if table := next((p for p in (path, *path.glob("*.[ct]sv")) if p.suffix in _TABLES), None):
        lines.append(f"Tables such as {table.name} are not read: give each recording a .txt file.")
    return SenoneError("\n".join(lines))
