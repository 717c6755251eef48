"""Cutting long recordings and their transcripts, so that a fault stays in one segment."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from senone.alignment.anchors import matches
from senone.alignment.sounds import STEP, Chain
from senone.corpus import Corpus, Utterance
from senone.corpus.speaker_labels import without_speaker_labels
from senone.features import Analysed, Frames
from senone.lexicon.texts import Texts
from senone.recognition import System
from senone.recognition.batches import duration_of
from senone.runtime.arrays import Floats, Ints, Seconds
from senone.runtime.errors import Problem
from senone.runtime.parallel import map_shards, using_jobs
from senone.search.transcripts import Transcripts
from senone.segmentation import FrameSegments, Segment, Segmenter, diarise, is_raw, main_speakers

_SEGMENTER = Segmenter(shortest=8.0, longest=20.0)
_BLOCK = 50  # steps
_FAR: Seconds = 8.0  # between anchors
_MOST_UNMATCHED: Seconds = 300.0  # of text at the highest speed, or 12 minutes at the usual one
_KEPT = 30  # words on each side of a match, in a text that is too long for its segment


class Cut(NamedTuple):
    """Utterances as segments."""

    segments: FrameSegments
    frames: Frames
    """Of the segments, before the front end's steps. Each has its main speaker."""
    transcripts: Transcripts
    """Of the segments; but of a text that its segment cannot hold, only what may be spoken."""
    places: list[Ints]
    """Of those words in the transcript of their utterance."""


def cut(system: System, analysed: Analysed, whole: Transcripts) -> Cut:
    """Cut long utterances, and those with far too much text."""
    frames, sizes = analysed.frames, np.array([len(words) for words in whole.rows])
    is_overfull = (whole.least_frames() > frames.lengths) & (sizes > 2 * _KEPT)
    is_long = (frames.lengths > frames.count(Segmenter.longest)) & (sizes > 0)
    rows, places = [frames.offsets], [[np.arange(size)] for size in sizes.tolist()]
    for n in np.flatnonzero(is_long | is_overfull).tolist():
        cuts, places[n] = _cuts(system, frames, whole, n)
        rows.append(cuts)
    segments = FrameSegments.at(frames.offsets, np.concatenate(rows))
    texts = [words[part] for words, parts in zip(whole.rows, places, strict=True) for part in parts]
    return Cut(
        segments,
        replace(segments.of(frames), speakers=_speakers(analysed, segments)),
        replace(whole, rows=texts),
        [*chain(*places)],
    )


def _speakers(analysed: Analysed, segments: FrameSegments) -> Ints:
    """(segments,): the number of each one's speaker. In a long recording, they are found out."""
    wholes, frames, parts = analysed.utterances, analysed.frames, segments.by_utterance()
    if not (
        raw := [u for u, part in zip(wholes, parts, strict=True) if len(part) > 1 and is_raw(u)]
    ):
        return frames.speakers[segments.utterances]
    turns, names = diarise(raw, others=wholes)[0], list[str]()
    starts, lengths = segments.starts * frames.hop, np.diff(segments.offsets) * frames.hop
    for whole, part in zip(wholes, parts, strict=True):
        if whole.id in turns:
            names += main_speakers(turns[whole.id], starts[part], starts[part] + lengths[part])
        else:
            names += [whole.speaker] * len(part)
    return np.unique(names, return_inverse=True)[1]


def cut_corpus(system: System, corpus: Corpus) -> Corpus:
    """The corpus with each long utterance as segments, which have their part of its text.

    Stretches that have no words, or that could not be cut short, become problems.
    """

    def parts(whole: Utterance) -> list[Utterance | Problem]:
        if not whole.text or duration_of(whole) <= Segmenter.longest:
            return [whole]
        analysed = system.front_end.analyse([whole], quiet=True)
        return [*(analysed.problems or _segments(system, analysed))]

    with using_jobs(None):
        outcomes = [*chain(*map_shards(parts, corpus.utterances, at_once=2))]
    problems = (part for part in outcomes if isinstance(part, Problem))
    utterances = (part for part in outcomes if isinstance(part, Utterance))
    return Corpus(tuple(utterances), (*corpus.problems, *problems))


def _segments(system: System, analysed: Analysed) -> Iterator[Utterance | Problem]:
    (whole,), texts = analysed.utterances, Texts.of(analysed.utterances, system.lexicon)
    words = Transcripts.of(texts.for_utterances([whole]), system.inventory, system.pauses)
    segments, frames, transcripts, places = cut(system, analysed, words)
    times = np.r_[0, system.front_end.boundary_times(segments.starts[1:]), analysed.durations]
    text = without_speaker_labels(texts.transcripts[whole.id])
    characters = [0, *(start for start, _ in texts.spans(whole.id)[1:]), len(text)]
    fits = transcripts.least_frames() <= frames.lengths
    for n, (start, end) in enumerate(pairwise((whole.start + times).tolist())):
        kept = places[n]
        if len(kept) and fits[n] and np.ptp(kept) < len(kept) and end - start <= Segmenter.longest:
            part = text[characters[kept[0]] : characters[kept[-1] + 1]]
            segment = Segment(start, end, re.sub(r"\s+", " ", part))
            yield replace(segment.of(whole), speaker=f"{whole.id}@{frames.speakers[n]}")
        else:
            yield Problem(whole.id, f"{start:.1f} to {end:.1f} s: does not match the text")


def _candidates(
    system: System, frames: Frames, text: Chain, rows: range
) -> tuple[Ints, Ints, Floats, Ints]:
    """The rows, places and quality of the anchors between words; and all matched places."""
    evidence, pauses = text.evidence(system, frames, rows)
    # Each block has a checkpoint, at the step that is most like the middle of a pause.
    quiet, count = np.convolve(np.log(pauses), np.hanning(15))[7:], len(rows) // _BLOCK
    inner = quiet[: count * _BLOCK].reshape(count, _BLOCK).argmax(1) + _BLOCK * np.arange(count)
    checks = np.union1d([0, len(rows)], inner)
    numbers, states, is_anchor = matches(evidence, checks, text.sounds).T
    steps, places = checks[numbers], np.searchsorted((text.gaps[:-1] + text.gaps[1:]) / 2, states)
    # Best is a gap itself, between long words: in noise, a short one may be on either side.
    sizes, astray = np.pad(np.diff(text.gaps), 1, "maximum"), np.abs(text.gaps[places] - states)
    quality = quiet[steps] + 15 * np.log(np.minimum(sizes[:-1], sizes[1:]))[places] - 100 * astray
    usable = (is_anchor > 0) & (astray <= 1)
    return rows.start + rows.step * steps[usable], places[usable], quality[usable], places


def _cuts(system: System, frames: Frames, whole: Transcripts, n: int) -> tuple[Ints, list[Ints]]:
    """The rows at which to cut utterance `n`, and the places of each segment's words."""
    text = Chain.of(whole.rows[n], whole.table, system.scorer.acoustic)
    rows = range(frames.offsets[n], frames.offsets[n + 1], max(frames.count(STEP), 1))
    anchors, places, quality, matched = _candidates(system, frames, text, rows)
    times = (anchors - rows.start) * frames.hop

    # Both sides of a stretch with no anchor are cut, which keeps the doubtful segment short.
    count, duration = len(whole.rows[n]), frames.lengths[n] * frames.hop
    is_far = np.diff(times, prepend=0, append=duration) > _FAR
    is_far |= np.diff(places, prepend=0, append=count) > _KEPT
    chosen, first, start = [], 0, 0.0
    for edge in [*np.flatnonzero(is_far[:-1] | is_far[1:]).tolist(), len(times)]:
        end = np.append(times, duration)[edge]
        cuts = _SEGMENTER.cuts(times[first:edge], quality[first:edge], start, end)
        chosen += [*(first + cuts).tolist(), edge]
        first, start = edge + 1, end
    cuts = anchors[chosen[:-1]]

    parts: list[Ints] = np.split(np.arange(count), places[chosen[:-1]])
    needed = replace(whole, rows=[whole.rows[n][part] for part in parts]).least_frames()
    lengths = np.diff(cuts, prepend=rows.start, append=rows.stop)
    for k in np.flatnonzero(needed > np.minimum(lengths, frames.count(_MOST_UNMATCHED))):
        # Such a text was mostly not spoken, and a graph of it could take any amount of memory.
        near = np.r_[parts[k][0], parts[k][-1] + 1, matched][:, None] + np.arange(-_KEPT, _KEPT)
        parts[k] = np.intersect1d(parts[k], near)
    return cuts, parts
