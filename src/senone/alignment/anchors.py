"""Cutting a long recording and its transcript where both surely agree.

The recording is recognised with a language model of its own transcript. Runs of words that match
the transcript are anchors (Moreno, Joerg, Van Thong and Glickman, 1998). Faults in the text then
stay inside one segment.
"""

from dataclasses import replace

import numpy as np

from senone.evaluation import match_sequences
from senone.features import Frames
from senone.labels import Interval
from senone.lm import estimate
from senone.recognition import System
from senone.recognition.search import Search
from senone.recognition.vocabulary import search_space
from senone.runtime.arrays import Bools, Floats, Ints
from senone.search.decoding import Beams
from senone.search.lattice import best_path
from senone.search.transcripts import Transcripts
from senone.search.weights import Weights
from senone.segmentation import FrameSegments, Segmenter

_SURE = 2  # matching words on each side of a cut
_SEGMENTER = Segmenter(shortest=10.0, longest=20.0)
_GAP_WORDS = 30  # of the text, between anchors that count as far apart
_KEPT = 30  # words at each end of an abridged text
_BEAMS = Beams(states=170.0, lattice=0.0, most_tokens=400)


def anchored_segments(
    system: System, frames: Frames, rough: FrameSegments, transcripts: Transcripts
) -> tuple[FrameSegments, Transcripts]:
    """Cut long utterances, and those with far too much text; and give each segment's words.

    `frames` are the features of the rough segments.
    """
    table, of_utterances, offsets = transcripts.table, rough.by_utterance(), rough.utterance_offsets
    sayable = np.ones(len(table.words), bool)
    sayable[table.unpronounced] = False
    to_cut = (np.bincount(rough.utterances) > 1) | _overfull(transcripts, np.diff(offsets))
    long = [n for n in np.flatnonzero(to_cut).tolist() if sayable[transcripts.rows[n]].any()]
    if not long:
        return FrameSegments.at(offsets, offsets), transcripts

    # A longer n-gram would lead the search along the text even where other words are spoken.
    lm = estimate([transcripts.labels(n) for n in long], order=2)
    search = Search(system, search_space(system, lm, quiet=True), Weights(), _BEAMS, adapt=False)
    chosen = np.concatenate([of_utterances[n] for n in long])
    hypotheses = map(best_path, search.decode_all(frames, rough.starts, chosen))
    rows, cut_texts = [], {}
    for n in long:
        words = [word for _ in of_utterances[n] for word in next(hypotheses).words]
        reference = [table.words[row].key for row in transcripts.rows[n].tolist()]
        places, times = _cuts(reference, [system.lexicon.key(word.label) for word in words], words)
        front_end = system.front_end
        at = np.rint((times - front_end.boundary_times(0)) / front_end.hop).astype(int)
        rows.append(offsets[n] + at)
        cut_texts[n] = np.split(transcripts.rows[n], places)
    texts = [text for n, whole in enumerate(transcripts.rows) for text in cut_texts.get(n, [whole])]
    return FrameSegments.at(offsets, np.concatenate(rows)), replace(transcripts, rows=texts)


def abridged(transcripts: Transcripts, lengths: Ints) -> tuple[Transcripts, list[Ints]]:
    """Without the middle of each text that its segment cannot hold; and the places of what is kept.

    Such a text was mostly not spoken, and a graph of it could take any amount of memory.
    """
    places: list[Ints] = [np.arange(len(rows)) for rows in transcripts.rows]
    for n in np.flatnonzero(_overfull(transcripts, lengths)):
        places[n] = np.r_[places[n][:_KEPT], places[n][-_KEPT:]]
    rows = [words[kept] for words, kept in zip(transcripts.rows, places, strict=True)]
    return replace(transcripts, rows=rows), places


def _overfull(transcripts: Transcripts, lengths: Ints) -> Bools:
    words = np.array([len(rows) for rows in transcripts.rows])
    return (transcripts.least_frames() > lengths) & (words > 2 * _KEPT)


def _cuts(
    reference: list[str], hypothesis: list[str], words: list[Interval]
) -> tuple[Ints, Floats]:
    """Before which words of `reference` to cut, and when."""
    numbers = np.unique([*reference, *hypothesis], return_inverse=True)[1]
    reference_numbers, hypothesis_numbers = np.split(numbers, [len(reference)])
    pairs = match_sequences(reference_numbers, hypothesis_numbers)
    matches = pairs.min(axis=1) >= 0
    matches[matches] = reference_numbers[pairs[matches, 0]] == hypothesis_numbers[pairs[matches, 1]]
    around = np.convolve(matches, np.ones(2 * _SURE, int))[_SURE - 1 :][: len(pairs)]
    places, after = pairs[around == 2 * _SURE].T
    starts, ends = np.reshape([(word.start, word.end) for word in words], (-1, 2)).T
    times, pauses = (ends[after - 1] + starts[after]) / 2, starts[after] - ends[after - 1]

    # Both sides of a stretch with no anchor are cut, which keeps the doubtful segment short.
    is_gap = np.diff(times, prepend=0, append=np.inf) > _SEGMENTER.shortest
    is_gap |= np.diff(places, prepend=0, append=len(reference)) > _GAP_WORDS
    chosen, first, start = [], 0, 0.0
    for edge in np.flatnonzero(is_gap[:-1] | is_gap[1:]).tolist():
        cuts = _SEGMENTER.cuts(times[first:edge], pauses[first:edge], start, times[edge])
        chosen += [*(first + cuts).tolist(), edge]
        first, start = edge + 1, times[edge]
    return places[chosen], times[chosen]
