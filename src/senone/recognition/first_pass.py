"""First-pass decoding, whose words supervise speaker adaptation.

`lm.first_pass_of` is another matter: the n-grams that decode before a richer LM rescores.
"""

import math
import threading
from dataclasses import replace
from functools import lru_cache

import numpy as np

from senone.acoustic import Posteriors
from senone.recognition.labelling import Sentence, best_sentence, weighted_labels
from senone.recognition.rejection import Verifier
from senone.recognition.system import System
from senone.runtime.arrays import Ints, Seconds
from senone.runtime.parallel import map_shards
from senone.scorers import SpeakerScores, Supervision
from senone.search.decoding import Beams, Decoder, SearchSpace
from senone.search.lattice import Calibration, best_labels
from senone.search.viterbi import BEAM
from senone.search.weights import Weights

# Errors do little harm in a pass that only serves adaptation, as doubtful words count for little.
# Under a lower LM weight, a rare word falls less far behind, so a narrow beam keeps more of them.
_LM_SHARE, _BEAM_SHARE, _WORD_BEAM_SHARE, _LATTICE_SHARE = 0.75, 0.7, 0.55, 0.3  # of the final
_TOKEN_SHARE, _MOST_TOKENS = 0.3, 1200
# Rejection goes by acoustic scores, so it needs every frame and a wider search.
_REJECTING_BEAM_SHARE, _REJECTING_TOKEN_SHARE = 0.9, 0.5
_PASSES: tuple[Seconds, ...] = 20.0, 600.0  # of each speaker
_CHANGE = 0.24  # Frames of speech that differ by less are searched as one.


def first_pass(
    system: System, space: SearchSpace, weights: Weights, final: Beams, reject: bool = False
) -> Supervision:
    """Labels from a narrower search than the `final` one, which has these `weights`.

    It follows the model's weights. Others then change only the final pass, and so give nearly the
    words that they give on a lattice. With `reject`, speech outside a grammar gets no labels.
    """
    usual = system.weights
    share = Beams.suiting(usual).states / Beams.suiting(weights).states
    states, words = share * final.states, share * final.words
    tokens = (_REJECTING_TOKEN_SHARE if reject else _TOKEN_SHARE) * final.most_tokens
    tokens = min(math.ceil(tokens), _MOST_TOKENS)
    if reject:
        beams = Beams(_REJECTING_BEAM_SHARE * states, _REJECTING_BEAM_SHARE * words, 0.0, tokens)
        decoders = ThreadDecoders(usual, beams)
    else:
        lattice = _LATTICE_SHARE * share * final.lattice
        beams = Beams(_BEAM_SHARE * states, _WORD_BEAM_SHARE * words, lattice, tokens)
        lower = Weights(_LM_SHARE * usual.lm, _LM_SHARE * usual.penalty)
        decoders = ThreadDecoders(lower, beams)

    def label(scores: SpeakerScores, utterances: Ints) -> Posteriors:
        frames = scores.frames

        def decode(utterance: int) -> Sentence:
            decoder, rows = decoders.of(space), slice(*frames.offsets[utterance : utterance + 2])
            times = np.arange(rows.stop - rows.start) * frames.hop
            for chunk in scores.merged_chunks(utterance, None if reject else _CHANGE):
                decoder.advance(*chunk)
            lattice = decoder.finish(lambda at: at * frames.hop)
            if not reject:
                return best_sentence(lattice, times)
            lattice = replace(lattice, calibration=Calibration(usual.lm))
            weights = np.ones(len(times), np.float32)
            for span in Verifier(lattice, frames.speech[rows], frames.hop).outside_spans():
                weights[slice(*map(frames.count, span))] = 0
            return Sentence([lattice.words[label] for label in best_labels(lattice)], weights)

        sentences = [*map_shards(decode, utterances)]
        # In speech outside a grammar, a pruned alignment slips, and takes the next phrase with it.
        beam = math.inf if reject and not all(s.weights.all() for s in sentences) else BEAM
        return weighted_labels(system, space, sentences, scores, utterances, beam)

    return Supervision(label, _PASSES, mllr=True)


class ThreadDecoders(threading.local):
    """A decoder for each thread, since making one takes longer than a short utterance does."""

    def __init__(self, weights: Weights, beams: Beams) -> None:
        self.of = lru_cache(1)(lambda space: Decoder(space, weights, beams))
