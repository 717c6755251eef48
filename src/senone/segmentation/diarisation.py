"""Speaker diarisation: a recording as utterances of one speaker each."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, pairwise

import numpy as np

from senone.corpus import Corpus, Utterance, audio_info
from senone.corpus.microphones import on_own_microphones
from senone.corpus.names import distinct
from senone.corpus.reading import CorpusLike, read_corpus
from senone.features import Frames
from senone.features.vad import likely_speech
from senone.runtime.arrays import Floats, Ints, Seconds
from senone.runtime.errors import Problem, SenoneError, nothing_done
from senone.runtime.parallel import map_shards, using_jobs
from senone.runtime.progress import progress
from senone.runtime.settings import check_range
from senone.segmentation.clustering import MOST_SPEAKERS, cluster
from senone.segmentation.embedding import BLOCK, embed, front_end
from senone.segmentation.segmenter import Segmenter
from senone.segmentation.segments import Segment

_PAUSE: Seconds = 0.6  # ends an utterance, as in a stream
_MARGIN: Seconds = 0.2  # of pause that an utterance keeps at either end
_LENGTHS: tuple[Seconds, Seconds] = 3.0, 20.0  # of the parts of speech that goes on with no pause
_SNAP: Seconds = 0.3  # how far a change of speaker may move, to fall between words
_SMOOTHING: Seconds = 0.22
_SHORTEST: Seconds = 0.1  # of speech that can be a word


def segment(corpus: CorpusLike, speakers: int | None = None) -> Corpus:
    """Cut recordings into utterances, and tell their speakers apart. It needs no model.

    Parameters
    ----------
    corpus
        One recording, or any corpus. Each recording is done by itself.
    speakers
        How many speak in each. By default that is found out.

    Returns
    -------
    Corpus
        Utterances with no text, in order of time. The speakers of `talk` are `talk-1`, `talk-2`
        and so on; a single one keeps the recording's own speaker. A recording with no speech is
        among the `problems`.

    Examples
    --------
    >>> {utterance.speaker for utterance in senone.segment("talk.wav").utterances}
    {'talk'}
    """
    check_range("the number of speakers", speakers, 1, MOST_SPEAKERS)
    corpus = read_corpus(corpus, need_text=False)
    turns, problems = diarise(_recordings(corpus), speakers)
    if not turns:
        raise nothing_done([*corpus.problems, *problems])
    return Corpus(tuple(chain(*turns.values())), (*corpus.problems, *problems))


def _recordings(corpus: Corpus) -> Sequence[Utterance]:
    """With each recording that the corpus divides made whole, as its speakers span the parts."""
    parts, wholes = defaultdict(list), []
    for utterance in corpus.utterances:
        parts[utterance.recording, utterance.side].append(utterance)
    for (name, _), (first, *others) in parts.items():
        if others or first.tier is not None:
            channel = first.channel if all(u.channel == first.channel for u in others) else None
            first = Utterance(
                name, name, first.audio, name, channel=channel, name=first.name, side=first.side
            )
        wholes.append(first)
    return Corpus(tuple(wholes)).utterances


def diarise(
    wholes: Sequence[Utterance], speakers: int | None = None, others: Sequence[Utterance] = ()
) -> tuple[dict[str, list[Utterance]], list[Problem]]:
    """The turns of each utterance by its id, and why some have none.

    New speakers are not named as those of `others`.
    """
    diarised, problems = {}, []
    taken = [*dict.fromkeys(utterance.speaker for utterance in (*wholes, *others))]
    with using_jobs(None), progress("Finding speakers", len(wholes)) as advance:
        results = map_shards(partial(_turns, speakers), wholes, at_once=2)
        for whole, turns in zip(wholes, results, strict=True):
            advance(1)
            if isinstance(turns, Problem):
                problems.append(turns)
                continue
            names, count = [whole.speaker], 1 + max(number for _, number in turns)
            if count > 1:
                taken = distinct([*taken, *(f"{whole.id}-{n + 1}" for n in range(count))])
                names = taken[-count:]
            gender = whole.gender if count == 1 else None
            parts = [replace(span.of(whole), speaker=names[n], gender=gender) for span, n in turns]
            diarised[whole.id] = on_own_microphones(parts)
    return diarised, problems


def is_raw(utterance: Utterance, longer_than: Seconds = Segmenter.longest) -> bool:
    """Whether it is a long and whole recording. Where the user gave times, the speaker is known."""
    if utterance.start or utterance.end is not None or utterance.tier is not None:
        return False
    try:
        return audio_info(utterance).duration > longer_than
    except SenoneError:  # The analysis will report it.
        return False


def main_speakers(turns: Sequence[Utterance], starts: Floats, ends: Floats) -> list[str]:
    """For each span of a recording, which speaker of its `turns` has most of it."""
    times = np.array([(turn.start, turn.end) for turn in turns], float)
    names, owners = np.unique([turn.speaker for turn in turns], return_inverse=True)
    seconds = []
    for own in (times[owners == n] for n in range(len(names))):
        lengths = own[:, 1] - own[:, 0]
        totals = np.column_stack([lengths.cumsum() - lengths, lengths.cumsum()]).ravel()
        seconds.append(np.diff(np.interp([starts, ends], own.ravel(), totals), axis=0)[0])
    return [*map(str, names[np.argmax(seconds, axis=0)])]


def _turns(speakers: int | None, whole: Utterance) -> list[tuple[Segment, int]] | Problem:
    """Each with the number of its speaker."""
    analysed = front_end().analyse([whole], quiet=True)
    if analysed.problems:
        return analysed.problems[0]
    frames = analysed.frames
    silent = Problem(whole.id, f"{whole.audio} has no speech: silence, noise or music")
    if not len((blocks := embed(frames)).numbers):
        return silent
    labels, quietness = cluster(blocks, speakers), _quietness(frames)
    starts, snap = blocks.numbers * frames.count(BLOCK), frames.count(_SNAP)
    firsts = np.flatnonzero(np.diff(labels, prepend=-1))
    # A change stays between the middles of the turns on its sides, so that none is lost.
    ends = starts[np.r_[firsts[1:], len(starts)] - 1] + frames.count(BLOCK)
    middles = (starts[firsts] + ends) // 2
    lows = np.maximum(ends[:-1] - snap, middles[:-1] + 1)
    highs = np.minimum(starts[firsts[1:]] + snap, middles[1:])
    changes = [low + quietness[low:high].argmax() for low, high in zip(lows, highs, strict=True)]
    speech, turns = np.flatnonzero(likely_speech(frames.speech_probability)), []
    for edges, label in zip(pairwise([0, *changes, len(quietness)]), labels[firsts], strict=True):
        for rows in _utterances(speech, quietness, frames.hop, *edges):
            start, end = front_end().boundary_times(rows).round(2).tolist()
            start, end = start * (rows[0] > 0), min(end, float(analysed.durations[0]))
            turns.append((Segment(whole.start + start, whole.start + end), int(label)))
    return turns or silent


def _quietness(frames: Frames) -> Floats:
    """(frames,): how good a place each is for a cut, by the VAD and then by the energy."""
    log_energy = frames.values[:, 0] / np.sqrt(frames.values.shape[1])
    window = np.hanning(frames.count(_SMOOTHING))
    return -np.convolve(log_energy + 5 * frames.speech_probability, window, "same")[
        : len(log_energy)
    ]


def _utterances(
    speech: Ints, quietness: Floats, hop: Seconds, start: int, stop: int
) -> Iterator[tuple[int, int]]:
    """The spans of frames in one turn. `speech` lists the recording's frames of speech."""
    speech, margin = speech[slice(*speech.searchsorted([start, stop]))], round(_MARGIN / hop)
    in_frames = Segmenter(*(round(length / hop) for length in _LENGTHS))
    for run in np.split(speech, 1 + np.flatnonzero(np.diff(speech) * hop > _PAUSE)):
        if len(run) * hop >= _SHORTEST:
            first, last = max(run[0] - margin, start), min(run[-1] + 1 + margin, stop)
            cuts = in_frames.cuts(np.arange(first, last), quietness[first:last], first, last)
            yield from pairwise([int(first), *(first + cuts).tolist(), int(last)])
