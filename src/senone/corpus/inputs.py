"""What the Python API takes in place of a corpus or a recording."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from senone.corpus.reading import is_corpus, read_corpus
from senone.corpus.utterance import Corpus, Utterance, utterance_from_samples
from senone.runtime.arrays import Records
from senone.runtime.errors import SenoneError
from senone.runtime.files import PathLike

Audio = PathLike | tuple[Records, int] | Utterance
"""An audio file, or samples and their rate."""
CorpusLike = PathLike | Corpus
"""A corpus, or a path to any layout of one."""


def as_corpus(source: CorpusLike, *, need_text: bool) -> Corpus:
    """A corpus, read if need be."""
    return source if isinstance(source, Corpus) else read_corpus(source, need_text=need_text)


def as_single_corpus(audio: Audio, text: str | None = None, *, need_text: bool = False) -> Corpus:
    """A corpus of one utterance, with `text` if that is given."""
    if isinstance(audio, Utterance):
        utterance = audio
    elif isinstance(audio, tuple):
        utterance = utterance_from_samples(*audio)
    elif isinstance(audio, np.ndarray):
        raise SenoneError("give samples together with their rate: (samples, 16000)")
    elif is_corpus(audio):
        kind = "folder" if Path(audio).is_dir() else "corpus"
        raise SenoneError(f"{audio} is a {kind}; use transcribe_corpus or align_corpus")
    else:
        found = read_corpus(audio, need_text=need_text and text is None).utterances
        if not need_text or text is not None:
            utterance = replace(found[0], id=found[0].recording, start=0.0, end=None)
        elif len(found) > 1:
            raise SenoneError(f"{audio} has a TextGrid of several utterances; use align_corpus")
        else:
            utterance = found[0]
    return Corpus((utterance if text is None else replace(utterance, text=text),))
