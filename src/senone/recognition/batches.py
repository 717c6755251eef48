"""Running recognition or alignment over a corpus, a batch of whole speakers at a time."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import Generic, Self, TypeVar

from senone.corpus import Corpus, Utterance, audio_info
from senone.corpus.audio import AudioInfo
from senone.features import Analysed, FrontEnd
from senone.features.extraction import warn_of_narrow_band
from senone.jobs.resume import cached_map
from senone.jobs.work import WorkFolder
from senone.labels import Alignment
from senone.runtime.arrays import Seconds
from senone.runtime.errors import Problem, SenoneError
from senone.runtime.files import PathLike
from senone.runtime.parallel import job_count, on_cluster, split_evenly, using_jobs
from senone.runtime.progress import Advance, progress

Result = TypeVar("Result", bound=Alignment)

BATCH: Seconds = 600.0
_LONGEST_BATCH: Seconds = 3600.0
_MOST_BYTES = 256 << 20  # of the features of the batches at hand, unless two need more


@dataclass(frozen=True)
class Results(Generic[Result]):
    """A result for each usable utterance, in the corpus's order, and why others have none.

    Examples
    --------
    >>> results = model.transcribe_corpus("talk.wav")
    >>> [transcript.id for transcript in results], results.problems
    (['talk'], ())
    """

    utterances: tuple[Result, ...]
    problems: tuple[Problem, ...] = ()
    unknown_words: dict[str, int] = field(default_factory=dict)
    """Of an alignment: the OOV words, which the lexicon does not list, with their counts."""
    notes: dict[str, int] = field(default_factory=dict)
    """Of an alignment: the notes and lone symbols that were given no time, with their counts."""

    def __iter__(self) -> Iterator[Result]:
        return iter(self.utterances)

    def __len__(self) -> int:
        return len(self.utterances)

    def in_turns(self) -> Self:
        """With each long recording as its `Transcript.turns`, as `senone transcribe` writes it."""
        turns = (getattr(result, "turns", ()) or [result] for result in self.utterances)
        return replace(self, utterances=tuple(chain(*turns)))

    def only(self) -> Result:
        """The result for a single utterance, whose problem is an error."""
        if not self.utterances:
            raise SenoneError(str(self.problems[0]))
        return self.utterances[0]


def in_batches(
    corpus: Corpus,
    front_end: FrontEnd,
    task: str,
    process: Callable[[Analysed, Advance], Iterator[Result | Problem]],
    work: PathLike | None = None,
    settings: object = None,
    on_batch: Callable[[list[Result]], object] | None = None,
) -> Results[Result]:
    """Analyse a few whole speakers at a time, which bounds the memory, and `process` each batch.

    `process` reports its progress in seconds of audio. Its results are kept in the folder `work`,
    where a later call finds them if the batch and the `settings` are the same. `on_batch` gets
    them on the calling thread, while others work on the next batches.
    """
    infos = {utterance.id: _header(utterance) for utterance in corpus.utterances}
    warn_of_narrow_band([info.rate for info in infos.values() if info], front_end.rate or 0)
    durations = {id: info.duration if info else 0.0 for id, info in infos.items()}
    batches = _batches(corpus.utterances, durations)
    lengths = [sum(durations[utterance.id] for utterance in batch) for batch in batches]
    # A frame is held as float32: before the steps, after them, and after fMLLR.
    frame_bytes = 4 * (front_end.analysis.dimensions + 2 * front_end.dimensions)
    batch_bytes = frame_bytes * max([BATCH, *lengths]) / front_end.analysis.hop
    at_once = max(2, min(job_count(), int(_MOST_BYTES / batch_bytes)))
    outcomes: list[Result | Problem] = [*corpus.problems]
    with (
        using_jobs(None),
        progress(task, sum(lengths)) as advance,
        WorkFolder(work if len(batches) > 1 else None) as kept,
    ):
        is_remote = on_cluster()
        do = partial(_batch, front_end, process, None if is_remote else advance)
        done = cached_map(kept, do, batches, (task, settings), at_once=at_once)
        for seconds, (batch, was_kept) in zip(lengths, done, strict=True):
            advance(seconds * (is_remote or was_kept))
            outcomes += batch
            if on_batch:
                on_batch([outcome for outcome in batch if not isinstance(outcome, Problem)])
    order = {utterance.id: n for n, utterance in enumerate(corpus.utterances)}
    results = [outcome for outcome in outcomes if not isinstance(outcome, Problem)]
    problems = tuple(outcome for outcome in outcomes if isinstance(outcome, Problem))
    return Results(tuple(sorted(results, key=lambda result: order[result.id])), problems)


def _batches(utterances: Sequence[Utterance], seconds: dict[str, Seconds]) -> list[list[Utterance]]:
    """Whole speakers; but one who says more than adaptation has any use for is taken in parts."""
    groups, lengths = [], []
    for spoken in by_speaker(utterances):
        durations = [seconds[utterance.id] for utterance in spoken]
        size = (sum(durations) + 1) / (1 + sum(durations) // _LONGEST_BATCH)
        for part in split_evenly(durations, size):
            groups.append(spoken[part.start : part.stop])
            lengths.append(sum(durations[part.start : part.stop]))
    return [[*chain(*groups[run.start : run.stop])] for run in split_evenly(lengths, BATCH)]


def _batch(
    front_end: FrontEnd,
    process: Callable[[Analysed, Advance], Iterator[Result | Problem]],
    advance: Advance | None,
    utterances: Sequence[Utterance],
) -> list[Result | Problem]:
    analysed = front_end.analyse(utterances, quiet=True)
    results = process(analysed, advance or (lambda seconds: None)) if analysed.utterances else ()
    return [*analysed.problems, *results]


def by_speaker(utterances: Iterable[Utterance]) -> list[list[Utterance]]:
    """Each speaker's, in the order in which they come."""
    groups: dict[str, list[Utterance]] = defaultdict(list)
    for utterance in utterances:
        groups[utterance.speaker].append(utterance)
    return list(groups.values())


def duration_of(utterance: Utterance) -> Seconds:
    """From the header; 0 if that cannot be read, which the analysis will report."""
    info = _header(utterance)
    return info.duration if info else 0.0


def _header(utterance: Utterance) -> AudioInfo | None:
    try:
        return audio_info(utterance)
    except SenoneError:
        return None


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
        return Problem(utterance.id, f"{utterance.audio} has no speech: silence, noise or music")
    return None
