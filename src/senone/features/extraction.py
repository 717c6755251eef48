"""Feature extraction for many utterances: reading and analysing their audio on all cores."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from senone.corpus.audio import AudioInfo, audio_info, info_from, read_audio, samples_from
from senone.corpus.sources import source_of
from senone.corpus.utterance import Command, Utterance
from senone.features.analyser import Analyser, UtteranceFrames
from senone.features.frames import Frames
from senone.jobs.scratch import Rows
from senone.runtime.arrays import Floats, Records, offsets_of
from senone.runtime.errors import Problem, SenoneError
from senone.runtime.parallel import map_shards, on_cluster
from senone.runtime.progress import Advance, log, progress

MIN_RATE = 4_000
_WIDE_BAND = 16_000
_RATE_SAMPLE = 64  # headers
_BATCH = 60  # seconds of short utterances that are analysed in one go
_SHARD = 120  # seconds
_LEAST_SHARDS = 32
_LENGTH_SAMPLE = 16  # headers
_MOST_TASKS = 10_000  # on a cluster, whose scheduler spends a millisecond on each
_LONG = 300  # seconds: longer utterances are read in pieces
_PIECE = 60  # seconds; whole ones, as those start on a sample at every rate
_MARGIN = 1  # seconds read beside a piece, for its last window and for the resampler to settle


@dataclass(frozen=True, eq=False)
class Analysed:
    """The frames of the utterances that could be read, and why the others could not."""

    frames: Frames
    utterances: tuple[Utterance, ...]
    problems: tuple[Problem, ...]
    durations: Floats
    """(utterances,), in seconds."""


class _Unanalysed(NamedTuple):
    utterance: Utterance
    info: AudioInfo
    samples: Records | None = None
    """None if it is long."""


class _Done(NamedTuple):
    """Consecutive utterances."""

    utterances: Sequence[Utterance]
    infos: Sequence[AudioInfo]
    frames: UtteranceFrames
    lengths: Sequence[int]


def choose_rate(utterances: Sequence[Utterance]) -> int:
    """The sampling rate that most of the audio has, by a sample of headers, up to 16,000 Hz."""
    milliseconds: Counter[int] = Counter()
    for info in _some_headers(utterances, _RATE_SAMPLE):
        milliseconds[min(max(info.rate, MIN_RATE), _WIDE_BAND)] += round(1000 * info.duration)
    return max(milliseconds, key=lambda rate: (milliseconds[rate], rate), default=_WIDE_BAND)


def _some_headers(utterances: Sequence[Utterance], count: int) -> Iterator[AudioInfo]:
    for n in np.linspace(0, len(utterances) - 1, min(len(utterances), count)):
        with suppress(SenoneError):  # The analysis lists it.
            yield audio_info(utterances[round(n)])


def analyse_utterances(
    analyser: Analyser, utterances: Sequence[Utterance], centres: bool = False, quiet: bool = False
) -> Analysed:
    """Read and analyse short utterances in batches, and long ones on all threads.

    If the caller `centres` the frames, files of features that lack their mean will do.
    """
    size = _shard_size(utterances)
    shards = [utterances[first : first + size] for first in range(0, len(utterances), size)]
    values, speech, vad = Rows(np.float32, analyser.dimensions), Rows(bool), Rows(np.float32)
    done: list[tuple[Utterance, AudioInfo, int]] = []
    problems = []
    with progress("Computing features", len(utterances)) as advance:
        tried = map_shards(lambda shard: [*_batches(analyser, shard, centres)], shards, far=True)
        for result in chain.from_iterable(tried):
            if isinstance(result, _Unanalysed):
                result = _in_pieces(analyser, result.utterance, result.info, advance)
            else:
                advance(1 if isinstance(result, Problem) else len(result.infos))
            if isinstance(result, Problem):
                problems.append(result)
                continue
            values.append(result.frames.values)
            speech.append(result.frames.speech)
            vad.append(result.frames.vad)
            done += zip(result.utterances, result.infos, result.lengths, strict=True)
    kept, infos, lengths = zip(*done, strict=True) if done else ((), (), ())
    if not quiet:
        warn_of_narrow_band([info.rate for info in infos], analyser.rate)
    numbers: dict[str, int] = {}
    speakers = np.array([numbers.setdefault(u.speaker, len(numbers)) for u in kept], np.int64)
    hop = analyser.hop / analyser.rate
    frames = Frames(values.array(), offsets_of(lengths), speakers, speech.array(), hop, vad.array())
    return Analysed(frames, kept, tuple(problems), np.array([i.duration for i in infos]))


def _shard_size(utterances: Sequence[Utterance]) -> int:
    """In utterances. It depends on the data alone."""
    if (size := 1 + len(utterances) // _LEAST_SHARDS) > 1:
        files = [u for u in utterances if not isinstance(u.audio, Command)]  # Those would run.
        durations = [info.duration for info in _some_headers(files, _LENGTH_SAMPLE)]
        size = min(size, math.ceil(_SHARD / np.mean(durations or [_SHARD / 16])))
    return max(size, len(utterances) // _MOST_TASKS) if on_cluster() else size


def _batches(
    analyser: Analyser, utterances: Sequence[Utterance], centres: bool
) -> Iterator[_Done | Problem | _Unanalysed]:
    """The results for the short utterances, and only the headers of the long ones."""
    batch: list[_Unanalysed] = []

    def analysed() -> Iterator[_Done]:
        if batch:
            members, infos, samples = zip(*batch, strict=True)
            frames, lengths = analyser.analyse_batch(samples)
            batch.clear()
            yield _Done(members, infos, frames, lengths.tolist())

    seconds = 0.0
    for utterance in utterances:
        item = _read(analyser, utterance, centres)
        if isinstance(item, _Unanalysed) and item.samples is not None:
            seconds = item.info.duration + (seconds if batch else 0)
            batch.append(item)
            if seconds >= _BATCH:
                yield from analysed()
        else:
            yield from analysed()
            yield item
    yield from analysed()


def _read(analyser: Analyser, utterance: Utterance, centres: bool) -> _Done | Problem | _Unanalysed:
    try:
        source = source_of(utterance.audio)
        info = info_from(utterance, source)
        if info.features:
            from senone.features.stored import stored_analysis

            frames = stored_analysis(analyser, utterance, info.features, centres=centres)
            overhang = (analyser.window - analyser.hop) / analyser.rate * (utterance.end is None)
            info = AudioInfo(analyser.rate, 1, info.duration + overhang)
            return _Done([utterance], [info], frames, [len(frames.values)])
        if info.duration > _LONG:
            return _Unanalysed(utterance, info)
        samples = samples_from(utterance, source, analyser.rate)
    except SenoneError as error:
        return Problem(utterance.id, str(error))
    if len(samples) < analyser.window:
        lasts, window = 1000 * info.duration, 1000 * analyser.window / analyser.rate
        return Problem(utterance.id, f"lasts {lasts:.0f} ms, under one window of {window:.0f} ms")
    return _Unanalysed(utterance, info, samples)


def _in_pieces(
    analyser: Analyser, whole: Utterance, info: AudioInfo, advance: Advance
) -> _Done | Problem:
    """The result for a long utterance, of whose samples each thread holds only a piece."""
    rate, hop = analyser.rate, analyser.hop
    margin = _MARGIN + math.ceil(analyser.context / rate)
    starts = range(0, math.floor(info.duration) - _MARGIN, _PIECE)

    def filter_piece(start: int) -> list[Floats]:
        """The outputs of the frames that start in a piece."""
        early, is_last = max(0, start - margin), start == starts[-1]
        late = start + _PIECE + margin
        end = whole.end if is_last or late >= info.duration else whole.start + late
        samples = read_audio(replace(whole, start=whole.start + early, end=end), rate)
        first, last = -(-start * rate // hop), ((start + _PIECE) * rate - 1) // hop
        stop = None if is_last else last * hop + analyser.window - early * rate
        return analyser.filter(analyser.padded(samples), first * hop - early * rate, stop)

    pieces = []
    try:
        for outputs in map_shards(filter_piece, starts):
            pieces.append(outputs)
            advance(1 / len(starts))
    except SenoneError as error:
        return Problem(whole.id, str(error))
    frames = analyser.finish(pieces)
    return _Done([whole], [info], frames, [len(frames.values)])


def warn_of_narrow_band(rates: list[int], wanted: int) -> None:
    """Say how many of the sampling `rates` are below the `wanted` one."""
    if narrow := [rate for rate in rates if rate < wanted]:
        log.warning(
            f"{len(narrow)} of {len(rates)} utterances are sampled at less than the front end's "
            f"{wanted} Hz. At {min(narrow)} Hz they hold nothing above {min(narrow) // 2} Hz, "
            "where sounds such as s and f differ, so results will be worse. A model trained at "
            "their own rate suits them better."
        )
