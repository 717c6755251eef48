"""Reading and analysing the audio of many utterances, on all cores."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from senone.corpus.audio import AudioInfo, audio_info, read_audio
from senone.corpus.utterance import Utterance
from senone.features.analyser import Analyser
from senone.features.frames import Frames
from senone.runtime.arrays import Bools, Floats, Seconds, offsets_of
from senone.runtime.errors import Problem, SenoneError
from senone.runtime.parallel import map_shards, split_evenly
from senone.runtime.progress import log, progress

MIN_RATE = 4_000
_WIDE_BAND = 16_000
_RATE_SAMPLE = 200  # headers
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


class _Piece(NamedTuple):
    """The frames of an utterance that start in one minute of it."""

    utterance: Utterance
    number: int
    of: int
    seconds: Seconds


class _Filtered(NamedTuple):
    outputs: list[Floats]
    end: Seconds


class _Done(NamedTuple):
    values: Floats
    speech: Bools
    duration: Seconds


def choose_rate(utterances: Sequence[Utterance]) -> int:
    """The sampling rate that most of the audio has, by a sample of headers, up to 16,000 Hz."""
    seconds: Counter[int] = Counter()
    spread = np.linspace(0, len(utterances) - 1, min(len(utterances), _RATE_SAMPLE))
    for info in (_info(utterances[round(n)]) for n in spread):
        if isinstance(info, AudioInfo):
            seconds[min(max(info.rate, MIN_RATE), _WIDE_BAND)] += math.ceil(info.duration * 1000)
    return max(seconds, key=lambda rate: (seconds[rate], rate), default=_WIDE_BAND)


def analyse_utterances(analyser: Analyser, utterances: Sequence[Utterance]) -> Analysed:
    """Read each utterance once, and analyse it."""
    infos = [_info(utterance) for utterance in utterances]
    readable = [(u, i) for u, i in zip(utterances, infos, strict=True) if isinstance(i, AudioInfo)]
    _warn_of_narrow_band([info.rate for _, info in readable], analyser.rate)
    results = iter(list(_analyse_readable(analyser, readable)))
    kept, done, problems = [], [], []
    for utterance, info in zip(utterances, infos, strict=True):
        result = info if isinstance(info, Problem) else next(results)
        if isinstance(result, Problem):
            problems.append(result)
        else:
            kept.append(utterance)
            done.append(result)
    numbers: dict[str, int] = {}
    frames = Frames(
        np.concatenate([np.empty((0, analyser.dimensions), np.float32), *(d.values for d in done)]),
        offsets_of([len(each.speech) for each in done]),
        np.array([numbers.setdefault(u.speaker, len(numbers)) for u in kept], np.int64),
        np.concatenate([np.empty(0, bool), *(each.speech for each in done)]),
    )
    return Analysed(frames, tuple(kept), tuple(problems), np.array([d.duration for d in done]))


def _info(utterance: Utterance) -> AudioInfo | Problem:
    try:
        return audio_info(utterance)
    except SenoneError as error:
        return Problem(utterance.id, str(error))


def _warn_of_narrow_band(rates: list[int], wanted: int) -> None:
    if narrow := [rate for rate in rates if rate < wanted]:
        log.warning(
            f"{len(narrow)} of {len(rates)} utterances are sampled at less than the front end's "
            f"{wanted} Hz. At {min(narrow)} Hz they hold nothing above {min(narrow) // 2} Hz, "
            "where sounds such as s and f differ, so results will be worse. A model trained at "
            "their own rate suits them better."
        )


def _analyse_readable(
    analyser: Analyser, utterances: list[tuple[Utterance, AudioInfo]]
) -> Iterator[_Done | Problem]:
    """The result of each. Long ones go to the threads in pieces, and are finished here."""
    counts = [max(1, round(info.duration / _PIECE)) for _, info in utterances]
    pieces = [
        _Piece(utterance, number, count, info.duration / count)
        for (utterance, info), count in zip(utterances, counts, strict=True)
        for number in range(count)
    ]
    seconds = [piece.seconds for piece in pieces]

    def work(piece: _Piece) -> _Filtered | _Done | Problem:
        filtered = _filter(analyser, piece)
        return filtered if piece.of > 1 else _finish(analyser, piece.utterance, [filtered])

    shards = split_evenly(seconds, _PIECE / 2)
    with progress("Computing features", sum(seconds)) as advance:

        def results() -> Iterator[list[_Filtered | _Done | Problem]]:
            mapped = map_shards(lambda shard: [work(pieces[n]) for n in shard], shards)
            for shard, result in zip(shards, mapped, strict=True):
                advance(sum(seconds[shard.start : shard.stop]))
                yield result

        stream = chain.from_iterable(results())
        for (utterance, _), count in zip(utterances, counts, strict=True):
            own = list(islice(stream, count))
            yield own[0] if count == 1 else _finish(analyser, utterance, own)


def _filter(analyser: Analyser, piece: _Piece) -> _Filtered | Problem:
    """Read a piece with its margins, and keep the frames that start inside it."""
    whole, rate, hop = piece.utterance, analyser.rate, analyser.hop
    start, is_last = piece.number * _PIECE, piece.number == piece.of - 1
    early = max(0, start - _MARGIN)
    end = whole.end if is_last else whole.start + start + _PIECE + _MARGIN
    try:
        samples = read_audio(replace(whole, start=whole.start + early, end=end), rate)
    except SenoneError as error:
        return Problem(whole.id, str(error))
    first, last = -(-start * rate // hop), ((start + _PIECE) * rate - 1) // hop
    stop = None if is_last else last * hop + analyser.window - early * rate
    outputs = analyser.filter(samples[first * hop - early * rate : stop])
    return _Filtered(outputs, early + len(samples) / rate)


def _finish(
    analyser: Analyser, utterance: Utterance, pieces: list[_Filtered | Problem]
) -> _Done | Problem:
    filtered = []
    for piece in pieces:
        if isinstance(piece, Problem):
            return piece
        if not all(np.isfinite(outputs).all() for outputs in piece.outputs):
            reason = "has samples that are not numbers or are far too large; export it again"
            return Problem(utterance.id, f"{utterance.audio} {reason}")
        filtered.append(piece)
    duration, window = filtered[-1].end, analyser.window / analyser.rate
    if not filtered[0].outputs[0].size:
        reason = f"lasts {1000 * duration:.0f} ms, less than one window of {1000 * window:.0f} ms"
        return Problem(utterance.id, reason)
    return _Done(*analyser.finish([piece.outputs for piece in filtered]), duration)
