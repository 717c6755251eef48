"""What the Python API takes in place of a corpus or a recording."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from senone.corpus.audio import AudioLike, as_utterance, is_samples_and_rate, path_of
from senone.corpus.listing import listing_folders_once
from senone.corpus.names import distinct
from senone.corpus.reading import is_corpus, read_corpus
from senone.corpus.utterance import Corpus, Utterance
from senone.runtime.errors import Problem, SenoneError, nothing_done
from senone.runtime.files import PathLike
from senone.runtime.progress import log

CorpusLike = PathLike | Corpus | AudioLike | Iterable[AudioLike | Corpus]
"""A corpus, a path to any layout of one, a recording, or a list of any of these."""


def as_corpus(source: CorpusLike, *, need_text: bool) -> Corpus:
    """A corpus, read if need be. What is unusable in a list is among its problems."""
    if isinstance(source, Corpus):
        return source
    if path := path_of(source):
        return read_corpus(path, need_text=need_text)
    is_one = hasattr(source, "read") or isinstance(source, np.ndarray | bytes)
    if isinstance(source, Iterable) and not (is_one or is_samples_and_rate(source)):
        return _merged(list(source), need_text)  # type: ignore[arg-type]
    utterance = as_utterance(source)  # type: ignore[arg-type]
    if need_text and utterance.text is None:
        raise SenoneError("no transcript; give utterance_from_samples(samples, rate, text)")
    return Corpus((utterance,))


@listing_folders_once()
def _merged(sources: list[CorpusLike], need_text: bool) -> Corpus:
    """Audio files have the speakers and names that they would have in their common folder."""
    if not sources:
        raise SenoneError("the list of recordings is empty")
    paths = [path and Path(os.path.abspath(path)) for path in map(path_of, sources)]  # noqa: PTH100
    folders = [path.parent if path and not is_corpus(path) else None for path in paths]
    parents = [folder.parts for folder in folders if folder]
    shared_depth = len(os.path.commonprefix(parents))  # noqa: RUF071
    utterances: list[Utterance] = []
    problems: list[Problem] = []
    speakers: list[tuple[str, int | None]] = []  # With the source that alone knows the name.
    for number, (source, folder) in enumerate(zip(sources, folders, strict=True)):
        try:
            corpus = as_corpus(source, need_text=need_text)
        except SenoneError as error:
            problems.append(Problem(str(paths[number] or f"item {number + 1}"), str(error)))
            continue
        problems += corpus.problems
        subfolder = "/".join(folder.parts[shared_depth:]) if folder else ""
        for utterance in corpus.utterances:
            is_unnamed = utterance.speaker == utterance.id
            if subfolder and is_unnamed:
                speakers.append((subfolder, None))
            else:
                is_given = isinstance(source, Utterance) and not is_unnamed
                speakers.append((utterance.speaker, None if is_given else number))
            name = f"{subfolder}/{utterance.name}" if subfolder else utterance.name
            utterances.append(replace(utterance, name=name))
    if not utterances:
        raise nothing_done(problems)
    unique = dict.fromkeys(speakers)
    labels = dict(zip(unique, distinct([speaker for speaker, _ in unique]), strict=True))
    renamed = (replace(u, speaker=labels[key]) for u, key in zip(utterances, speakers, strict=True))
    return Corpus(tuple(renamed), tuple(problems))


def as_single_corpus(
    audio: AudioLike, text: str | None = None, *, need_text: bool = False
) -> Corpus:
    """A corpus of one utterance, with `text` if that is given."""
    if not (path := path_of(audio)):
        utterance = as_utterance(audio)
    elif is_corpus(path):
        kind = "folder" if path.is_dir() else "corpus"
        raise SenoneError(f"{path} is a {kind}; use transcribe_corpus or align_corpus")
    else:
        corpus = read_corpus(path, need_text=need_text and text is None)
        utterance, *others = corpus.utterances
        for problem in () if need_text else corpus.problems:
            log.warning(problem.reason)
        if not need_text or text is not None:
            utterance = replace(utterance, id=utterance.recording, start=0.0, end=None)
        elif others:
            raise SenoneError(f"{path} has a TextGrid of several utterances; use align_corpus")
    return Corpus((utterance if text is None else replace(utterance, text=text),))
