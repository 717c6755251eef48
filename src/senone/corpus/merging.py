"""One corpus from a list of recordings and corpora."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from senone.corpus.audio import path_of
from senone.corpus.listing import listing_folders_once
from senone.corpus.names import distinct
from senone.corpus.utterance import Corpus, Utterance
from senone.runtime.errors import Problem, SenoneError, nothing_done


@listing_folders_once()
def merged(
    sources: list[Any], read: Callable[[Any], Corpus], is_corpus: Callable[[Path], bool]
) -> Corpus:
    """Audio files have the speakers and names that they would have in their common folder."""
    if not sources:
        raise SenoneError("the list of recordings is empty")
    paths = [path and Path(os.path.abspath(path)) for path in map(path_of, sources)]  # noqa: PTH100
    folders = [path.parent if path and not is_corpus(path) else None for path in paths]
    parents = [folder.parts for folder in folders if folder]
    shared_depth = len(os.path.commonprefix(parents))  # noqa: RUF071
    utterances: list[Utterance] = []
    problems: list[Problem] = []
    taken: set[object] = set()
    speakers: list[tuple[str, int | None]] = []  # With the source that alone knows the name.
    for number, (source, folder) in enumerate(zip(sources, folders, strict=True)):
        try:
            corpus = read(source)
        except SenoneError as error:
            problems.append(Problem(str(paths[number] or f"item {number + 1}"), str(error)))
            continue
        problems += corpus.problems
        subfolder = "/".join(folder.parts[shared_depth:]) if folder else ""
        # Corpora may overlap, as a folder and its subfolder do.
        is_whole_corpus = bool(paths[number]) and not folder
        keys = [_speech_of(u) if is_whole_corpus else None for u in corpus.utterances]
        new = [u for u, key in zip(corpus.utterances, keys, strict=True) if key not in taken]
        taken.update(filter(None, keys))
        for utterance in new:
            is_unnamed = utterance.speaker == utterance.id
            if subfolder and is_unnamed:
                speakers.append((subfolder, None))
            else:
                is_given = (isinstance(source, Utterance) or bool(folder)) and not is_unnamed
                speakers.append((utterance.speaker, None if is_given else number))
            name = f"{subfolder}/{utterance.name}" if subfolder else utterance.name
            utterances.append(replace(utterance, name=name))
    if not utterances:
        raise nothing_done(problems)
    unique = dict.fromkeys(speakers)
    labels = dict(zip(unique, distinct([speaker for speaker, _ in unique]), strict=True))
    renamed = (replace(u, speaker=labels[key]) for u, key in zip(utterances, speakers, strict=True))
    return Corpus(tuple(renamed), tuple(problems))


def _speech_of(utterance: Utterance) -> tuple[object, ...]:
    audio = utterance.audio.resolve() if isinstance(utterance.audio, Path) else utterance.audio
    return audio, utterance.start, utterance.end, utterance.channel, utterance.text
