"""What a model can be given to work on, and what it gives back for many utterances."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np

from senone.corpus import Corpus, Utterance, audio_info, read_corpus, utterance_from_samples
from senone.features import Analysed, FrontEnd
from senone.labels import Alignment
from senone.runtime.arrays import Records, Seconds
from senone.runtime.errors import Problem, SenoneError
from senone.runtime.files import PathLike
from senone.runtime.parallel import split_evenly, using_jobs
from senone.runtime.progress import Advance, progress

Audio = PathLike | tuple[Records, int] | Utterance
"""An audio file, or samples and their rate."""
Result = TypeVar("Result", bound=Alignment)

_BATCH: Seconds = 3600.0


@dataclass(frozen=True)
class Results(Generic[Result]):
    """A result for each usable utterance, in the corpus's order, and why others have none."""

    utterances: tuple[Result, ...]
    problems: tuple[Problem, ...] = ()
    unknown_words: dict[str, int] = field(default_factory=dict)
    """Of an alignment: the words that the lexicon does not list, with their counts."""

    def __iter__(self) -> Iterator[Result]:
        return iter(self.utterances)

    def __len__(self) -> int:
        return len(self.utterances)

    def only(self) -> Result:
        """The result for a single utterance, whose problem is an error."""
        if not self.utterances:
            raise SenoneError(str(self.problems[0]))
        return self.utterances[0]


def as_corpus(source: PathLike | Corpus, *, need_text: bool) -> Corpus:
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
    elif Path(audio).is_dir():
        raise SenoneError(f"{audio} is a folder; use transcribe_corpus or align_corpus")
    else:
        found = read_corpus(audio, need_text=need_text and text is None).utterances
        if not need_text or text is not None:
            utterance = replace(found[0], id=found[0].recording, start=0.0, end=None)
        elif len(found) > 1:
            raise SenoneError(f"{audio} has a TextGrid of several utterances; use align_corpus")
        else:
            utterance = found[0]
    return Corpus((utterance if text is None else replace(utterance, text=text),))


def work_through(
    corpus: Corpus,
    front_end: FrontEnd,
    task: str,
    work: Callable[[Analysed, Advance], Iterator[Result | Problem]],
) -> Results[Result]:
    """Analyse whole speakers an hour at a time, which bounds the memory, and `work` on each batch.

    `work` reports its progress in seconds of audio.
    """
    by_speaker: dict[str, list[Utterance]] = defaultdict(list)
    for utterance in corpus.utterances:
        by_speaker[utterance.speaker].append(utterance)
    groups = list(by_speaker.values())
    lengths = [sum(map(duration_of, group)) for group in groups]
    done, problems = [], list(corpus.problems)
    with using_jobs(None), progress(task, sum(lengths)) as advance:
        for batch in split_evenly(lengths, _BATCH):
            analysed = front_end.analyse([each for n in batch for each in groups[n]])
            problems += analysed.problems
            for result in work(analysed, advance) if analysed.utterances else ():
                if isinstance(result, Problem):
                    problems.append(result)
                else:
                    done.append(result)
    order = {utterance.id: n for n, utterance in enumerate(corpus.utterances)}
    return Results(tuple(sorted(done, key=lambda result: order[result.id])), tuple(problems))


def duration_of(utterance: Utterance) -> Seconds:
    """From the header; 0 if that cannot be read, which the analysis will report."""
    try:
        return audio_info(utterance).duration
    except SenoneError:
        return 0.0


def nothing_done(problems: Sequence[Problem]) -> SenoneError:
    """The error for a job in which every utterance had a problem."""
    return SenoneError("\n  ".join(["no utterance can be used", *map(str, problems)]))


def unusable(analysed: Analysed, n: int, least_frames: int) -> Problem | None:
    """Why utterance `n` cannot hold a transcript that takes `least_frames` frames, if it cannot."""
    utterance, frames = analysed.utterances[n], analysed.frames
    start, stop = frames.offsets[n : n + 2]
    if not least_frames:
        return Problem(utterance.id, f"the transcript of {utterance.audio} is empty")
    if stop - start < least_frames:
        reason = f"{analysed.durations[n]:.2f} s is too short for the phones of its transcript"
        return Problem(utterance.id, f"{utterance.audio}: {reason}")
    if not frames.speech[start:stop].any():
        return Problem(utterance.id, f"{utterance.audio} is silent, or is steady noise")
    return None
