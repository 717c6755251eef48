"""First-pass decoding, whose words supervise speaker adaptation.

`lm.first_pass_of` is another matter: the n-grams that decode before a richer LM rescores.
"""

import math
import threading
from dataclasses import replace
from functools import lru_cache

import numpy as np

from senone.acoustic import Posteriors
from senone.recognition.rejection import Verifier
from senone.recognition.system import System
from senone.runtime.arrays import Ints, Seconds
from senone.runtime.parallel import map_shards
from senone.scorers import SpeakerScores, Supervision
from senone.search.decoding import Beams, Decoder, SearchSpace
from senone.search.lattice import Calibration, best_labels
from senone.search.transcripts import Transcripts
from senone.search.weights import Weights

# A few more errors do little harm in a pass that only serves adaptation.
_TOKEN_SHARE, _BEAM_SHARE = 0.4, 0.85  # of those of the final pass
_MOST_TOKENS = 1200
_PASSES: tuple[Seconds, ...] = 30.0, 600.0  # of each speaker


def first_pass(
    system: System, space: SearchSpace, weights: Weights, final: Beams, reject: bool = False
) -> Supervision:
    """Labels from a narrower search than the `final` one, which has these `weights`.

    It keeps to the model's weights. Others then change only the final pass, and so give nearly the
    words that they give on a lattice. With `reject`, speech outside a grammar gets no labels.
    """
    share = _BEAM_SHARE * (Beams.suiting(system.weights).states / Beams.suiting(weights).states)
    tokens = min(math.ceil(_TOKEN_SHARE * final.most_tokens), _MOST_TOKENS)
    beams = Beams(share * final.states, share * final.words, 0.0, tokens)

    def label(scores: SpeakerScores, utterances: Ints) -> Posteriors:
        decoders, frames = ThreadDecoders(system.weights, beams), scores.frames
        is_kept = np.ones(len(frames.values), bool)

        def decode(utterance: int) -> list[str]:
            decoder = decoders.of(space)
            for chunk in scores.chunks(utterance):
                decoder.advance(chunk)
            if not reject:
                return decoder.finish_words()
            rows = slice(*frames.offsets[utterance : utterance + 2])
            lattice = decoder.finish(lambda at: at * frames.hop)
            lattice = replace(lattice, calibration=Calibration(system.weights.lm))
            for span in Verifier(lattice, frames.speech[rows], frames.hop).outside_spans():
                is_kept[rows][slice(*(round(time / frames.hop) for time in span))] = False
            return [lattice.words[label] for label in best_labels(lattice)]

        words = dict(zip(utterances.tolist(), map_shards(decode, utterances), strict=True))
        hypotheses = [words.get(n, []) for n in range(len(scores.frames))]
        labels = senone_labels(system, space, hypotheses, scores, utterances)
        return labels.where(is_kept[labels.rows]) if reject else labels

    return Supervision(label, _PASSES, mllr=True)


def senone_labels(
    system: System,
    space: SearchSpace,
    hypotheses: list[list[str]],
    scores: SpeakerScores,
    utterances: Ints | None = None,
) -> Posteriors:
    """Align the decoder's words. Subwords are joined, so that no pause comes between them."""
    table = space.table
    rows = [np.array([table.rows[word] for word in words], int) for words in hypotheses]
    transcripts = Transcripts(table, rows, system.inventory)
    if table.joins.any():
        from senone.lexicon.pieces import join_pieces

        sentences = [join_pieces([table.words[row] for row in subwords]) for subwords in rows]
        transcripts = Transcripts.of(sentences, system.inventory, system.pauses)
    return scores.best_paths(transcripts.graph(), utterances).posteriors(scores.acoustic)


class ThreadDecoders(threading.local):
    """A decoder for each thread, since making one takes longer than a short utterance does."""

    def __init__(self, weights: Weights, beams: Beams) -> None:
        self.of = lru_cache(1)(lambda space: Decoder(space, weights, beams))
