"""What the Python API takes in place of a corpus or a recording."""

from dataclasses import replace

from senone.corpus.audio import AudioLike, as_utterance, path_of
from senone.corpus.reading import is_corpus, read_corpus
from senone.corpus.utterance import Corpus, SoundJudge
from senone.runtime.errors import SenoneError
from senone.runtime.progress import log


def as_single_corpus(
    audio: AudioLike,
    text: str | None = None,
    *,
    need_text: bool = False,
    judge: SoundJudge | None = None,
) -> Corpus:
    """A corpus of one utterance, with `text` if that is given."""
    if not (path := path_of(audio)):
        utterance = as_utterance(audio)
    elif is_corpus(path):
        kind = "folder" if path.is_dir() else "corpus"
        raise SenoneError(f"{path} is a {kind}; use transcribe_corpus or align_corpus")
    else:
        corpus = read_corpus(path, need_text=need_text and text is None, channel="mix", judge=judge)
        utterance, *others = corpus.utterances
        for problem in () if need_text else corpus.problems:
            log.warning(problem.reason)
        if not need_text or text is not None:
            utterance = replace(utterance, id=utterance.recording, start=0.0, end=None, tier=None)
        elif others:
            raise SenoneError(f"{path} has a transcript of several utterances; use align_corpus")
    return Corpus((utterance if text is None else replace(utterance, text=text),))
