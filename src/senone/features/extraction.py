"""Feature extraction for many utterances: reading and analysing their audio on all cores."""

import math
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from senone.corpus.audio import AudioInfo, audio_info, read_audio
from senone.corpus.utterance import Utterance
from senone.features.analyser import Analyser
from senone.features.frames import Frames
from senone.jobs.scratch import Rows
from senone.runtime.arrays import Bools, Floats, offsets_of
from senone.runtime.errors import Problem, SenoneError
from senone.runtime.parallel import job_count, map_shards, on_cluster
from senone.runtime.progress import Advance, log, progress

MIN_RATE = 4_000
_WIDE_BAND = 16_000
_RATE_SAMPLE = 64  # headers
_SHARD = 16  # utterances, at most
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


class _Done(NamedTuple):
    info: AudioInfo
    values: Floats
    speech: Bools
    vad: Floats


def choose_rate(utterances: Sequence[Utterance]) -> int:
    """The sampling rate that most of the audio has, by a sample of headers, up to 16,000 Hz."""
    milliseconds: Counter[int] = Counter()
    for n in np.linspace(0, len(utterances) - 1, min(len(utterances), _RATE_SAMPLE)):
        with suppress(SenoneError):  # The analysis lists it.
            info = audio_info(utterances[round(n)])
            milliseconds[min(max(info.rate, MIN_RATE), _WIDE_BAND)] += round(1000 * info.duration)
    return max(milliseconds, key=lambda rate: (milliseconds[rate], rate), default=_WIDE_BAND)


def analyse_utterances(
    analyser: Analyser, utterances: Sequence[Utterance], centres: bool = False, quiet: bool = False
) -> Analysed:
    """Read and analyse short utterances a thread each, and long ones on all threads.

    If the caller `centres` the frames, files of features that lack their mean will do.
    """
    size = min(_SHARD, 1 + len(utterances) // (8 * job_count()))
    size = max(size, len(utterances) // _MOST_TASKS) if on_cluster() else size
    shards = [utterances[first : first + size] for first in range(0, len(utterances), size)]
    values, speech, vad = Rows(np.float32, analyser.dimensions), Rows(bool), Rows(np.float32)
    kept, infos, lengths, problems = [], [], [], []
    with progress("Computing features", len(utterances)) as advance:
        tried = map_shards(
            lambda shard: [_if_short(analyser, u, centres) for u in shard], shards, far=True
        )
        for utterance, result in zip(utterances, chain.from_iterable(tried), strict=True):
            if isinstance(result, AudioInfo):
                result = _in_pieces(analyser, utterance, result, advance)
            else:
                advance(1)
            if isinstance(result, Problem):
                problems.append(result)
                continue
            values.append(result.values)
            speech.append(result.speech)
            vad.append(result.vad)
            kept.append(utterance)
            infos.append(result.info)
            lengths.append(len(result.speech))
    if not quiet:
        warn_of_narrow_band([info.rate for info in infos], analyser.rate)
    numbers: dict[str, int] = {}
    speakers = np.array([numbers.setdefault(u.speaker, len(numbers)) for u in kept], np.int64)
    hop = analyser.hop / analyser.rate
    frames = Frames(values.array(), offsets_of(lengths), speakers, speech.array(), hop, vad.array())
    return Analysed(frames, tuple(kept), tuple(problems), np.array([i.duration for i in infos]))


def _if_short(
    analyser: Analyser, utterance: Utterance, centres: bool
) -> _Done | Problem | AudioInfo:
    """The result for a short utterance, or only the header of a long one."""
    try:
        info = audio_info(utterance)
        if info.features:
            from senone.features.stored import stored_analysis

            vectors = stored_analysis(analyser, utterance, info.features, centres=centres)
            overhang = (analyser.window - analyser.hop) / analyser.rate * (utterance.end is None)
            return _Done(AudioInfo(analyser.rate, 1, info.duration + overhang), *vectors)
        if info.duration > _LONG:
            return info
        samples = read_audio(utterance, analyser.rate)
    except SenoneError as error:
        return Problem(utterance.id, str(error))
    if len(samples) < analyser.window:
        lasts, window = 1000 * info.duration, 1000 * analyser.window / analyser.rate
        return Problem(utterance.id, f"lasts {lasts:.0f} ms, under one window of {window:.0f} ms")
    return _Done(info, *analyser.analyse(samples))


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
    return _Done(info, *analyser.finish(pieces))


def warn_of_narrow_band(rates: list[int], wanted: int) -> None:
    """Say how many of the sampling `rates` are below the `wanted` one."""
    if narrow := [rate for rate in rates if rate < wanted]:
        log.warning(
            f"{len(narrow)} of {len(rates)} utterances are sampled at less than the front end's "
            f"{wanted} Hz. At {min(narrow)} Hz they hold nothing above {min(narrow) // 2} Hz, "
            "where sounds such as s and f differ, so results will be worse. A model trained at "
            "their own rate suits them better."
        )
