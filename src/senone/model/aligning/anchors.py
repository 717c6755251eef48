"""Cutting a long recording and its transcript where both surely agree.

The recording is recognised with a language model of its own transcript. Runs of words that match
the transcript are anchors (Moreno, Joerg, Van Thong and Glickman, 1998). Faults in the text then
stay inside one piece.
"""

from dataclasses import replace

import numpy as np

from senone.evaluation import match_sequences
from senone.features import Frames
from senone.labels import Interval
from senone.lexicon import Lexicon
from senone.lm import estimate
from senone.model.parts import Parts
from senone.model.passes import Passes
from senone.model.pieces import Pieces
from senone.model.vocabulary import search_space
from senone.runtime.arrays import Bools, Floats, Ints
from senone.search.decoding import Beams
from senone.search.lattice import best_path
from senone.search.transcripts import Transcripts
from senone.search.weights import Weights

_SURE = 2  # matching words on each side of a cut
_PIECE = 10.0  # seconds, at least, where the anchors allow
_KEPT = 30  # words at each end of an abridged text
_BEAMS = Beams(states=170.0, lattice=0.0, most_tokens=400)


def anchored_pieces(
    parts: Parts, lexicon: Lexicon, frames: Frames, rough: Pieces, transcripts: Transcripts
) -> tuple[Pieces, Transcripts]:
    """Pieces of long utterances and of those with far too much text, and the words of each piece.

    `frames` are the features of the rough pieces.
    """
    table, own_pieces, offsets = transcripts.table, rough.by_utterance(), rough.utterance_offsets
    sayable = np.ones(len(table.words), bool)
    sayable[table.unpronounced] = False
    to_cut = (np.bincount(rough.utterances) > 1) | _overfull(transcripts, np.diff(offsets))
    long = [n for n in np.flatnonzero(to_cut).tolist() if sayable[transcripts.rows[n]].any()]
    if not long:
        return Pieces.at(offsets, offsets), transcripts

    # A longer n-gram would lead the search along the text even where other words are spoken.
    lm = estimate([transcripts.labels(n) for n in long], order=2)
    space = search_space(parts, lm, lexicon, quiet=True)
    chosen = np.concatenate([own_pieces[n] for n in long])
    passes = Passes(parts, space, Weights(), _BEAMS, adapt=False)
    heard = (best_path(each).words for each in passes.lattices(frames, rough.starts, chosen))
    rows, cut_texts = [], {}
    for n in long:
        words = [word for _ in own_pieces[n] for word in next(heard)]
        said = [table.words[row].key for row in transcripts.rows[n].tolist()]
        places, times = _cuts(said, [lexicon.key(word.label) for word in words], words)
        front_end = parts.front_end
        at = np.rint((times - front_end.boundary_times(0)) / front_end.hop).astype(int)
        rows.append(offsets[n] + at)
        cut_texts[n] = np.split(transcripts.rows[n], places)
    texts = [text for n, own in enumerate(transcripts.rows) for text in cut_texts.get(n, [own])]
    return Pieces.at(offsets, np.concatenate(rows)), replace(transcripts, rows=texts)


def abridged(transcripts: Transcripts, lengths: Ints) -> tuple[Transcripts, list[Ints]]:
    """Without the middle of each text that its piece cannot hold; and the places of what is kept.

    Such a text was mostly not spoken, and a graph of it could take any amount of memory.
    """
    places: list[Ints] = [np.arange(len(rows)) for rows in transcripts.rows]
    for n in np.flatnonzero(_overfull(transcripts, lengths)):
        places[n] = np.r_[places[n][:_KEPT], places[n][-_KEPT:]]
    rows = [own[kept] for own, kept in zip(transcripts.rows, places, strict=True)]
    return replace(transcripts, rows=rows), places


def _overfull(transcripts: Transcripts, lengths: Ints) -> Bools:
    words = np.array([len(rows) for rows in transcripts.rows])
    return (transcripts.least_frames() > lengths) & (words > 2 * _KEPT)


def _cuts(said: list[str], heard: list[str], words: list[Interval]) -> tuple[Ints, Floats]:
    """Before which words of `said` to cut, and when."""
    numbers = np.unique([*said, *heard], return_inverse=True)[1]
    said_numbers, heard_numbers = np.split(numbers, [len(said)])
    pairs = match_sequences(said_numbers, heard_numbers)
    matches = pairs.min(axis=1) >= 0
    matches[matches] = said_numbers[pairs[matches, 0]] == heard_numbers[pairs[matches, 1]]
    around = np.convolve(matches, np.ones(2 * _SURE, int))[_SURE - 1 :][: len(pairs)]
    places, after = pairs[around == 2 * _SURE].T
    starts, ends = np.reshape([(word.start, word.end) for word in words], (-1, 2)).T
    times, pauses = (ends[after - 1] + starts[after]) / 2, starts[after] - ends[after - 1]

    # Both sides of a stretch with no anchor are cut, which keeps the doubtful piece short.
    apart = (np.diff(times, prepend=0, append=np.inf) > _PIECE) | (
        np.diff(places, prepend=0, append=len(said)) > 30
    )
    chosen: list[int] = []
    for n, time in enumerate(times.tolist()):
        length = time - (times[chosen[-1]] if chosen else 0)
        if apart[n] or apart[n + 1] or length > (_PIECE if pauses[n] > 0.1 else 2 * _PIECE):
            chosen.append(n)
    return places[chosen], times[chosen]
