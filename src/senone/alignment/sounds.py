"""A transcript as a chain of sounds, and the evidence for each sound in a recording.

A sound is a state of a phone, in any context. Its evidence is a likelihood ratio against a decoy:
the transcript's words in random order. Noise, an accent or a weak model lower both likelihoods
alike, so the right text gains on average, and a wrong one does not.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from senone.acoustic import AcousticModel
from senone.acoustic.inventory import PAUSE_UNIT
from senone.acoustic.quantised import quantised_scores
from senone.features import Frames
from senone.recognition import System
from senone.runtime.arrays import Floats, Ints, Seconds, expand_ranges, offsets_of
from senone.runtime.jit import jit
from senone.runtime.parallel import run_shards
from senone.scorers.gaussians import GaussianScorer
from senone.search.word_table import WordTable

STEP: Seconds = 0.02
STAY, ADVANCE, SKIP = 0.35, 0.37, 0.28  # the probabilities of moving 0, 1 and 2 states in a step
GAP = 0  # the sound of the pause that may lie between words
_SPAN = 150  # steps over which features are normalised, as the voice may change
_SPANS = 8  # that are scored together
_ACOUSTIC_SCALE = 0.25
_FLOOR = 0.05  # one wrong phone must not outweigh its neighbours
_MOST = 30.0  # of a phone's ratio in sure speech
_VAD_FLOOR = 0.4
_DECOY = 1024  # states
_LEAK = 3e-4  # the probability that the decoy starts afresh in a step


@dataclass(frozen=True, eq=False)
class Chain:
    """The states of each word's first pronunciation, with a gap before each word and at the end."""

    sounds: Ints
    """(states,)"""
    gaps: Ints
    """(words + 1,): their states."""
    senone_weights: Floats
    """(senones, sounds): each sound as a mixture."""

    @classmethod
    def of(cls, words: Ints, table: WordTable, model: AcousticModel) -> Self:
        """`words` are rows of `table`."""
        counts, variants = model.inventory.state_counts, table.first_variants[words]
        firsts, stops = table.first_units[variants], table.first_units[variants + 1]
        units = table.units[expand_ranges(firsts, stops)[1]]
        owners, states = expand_ranges(np.zeros_like(units), counts[units])
        starts = offsets_of(counts[units])[offsets_of(stops - firsts)]
        phones = np.unique(model.inventory.phones, return_inverse=True)[1]

        def names(units: Ints, states: Ints) -> Ints:
            return np.where(units == PAUSE_UNIT, GAP, 1 + phones[units] * counts.max() + states)

        chain = np.insert(names(units[owners], states), starts, GAP)
        used, (*unit_states, senones) = np.unique(chain), model.tree.uses(model.inventory)
        weights = np.zeros((len(model.transitions), len(used)), np.float32)
        rows, columns = np.nonzero(names(*unit_states)[:, None] == used)
        weights[senones[rows], columns] = 1
        sounds = np.searchsorted(used, chain).astype(np.uint32)
        return cls(sounds, starts + np.arange(len(starts)), weights / weights.sum(0))

    def evidence(self, system: System, frames: Frames, rows: range) -> tuple[Floats, Floats]:
        """For rows of analysed frames: (steps, sounds) ratios, and (steps,) odds of a pause."""
        words = np.random.default_rng(0).integers(len(self.gaps) - 1, size=_DECOY)
        decoy = self.sounds[expand_ranges(self.gaps[words], self.gaps[words + 1])[1][:_DECOY]]
        prior = (np.bincount(self.sounds) / len(self.sounds)).astype(np.float32)
        # A sound that the decoy lacked would gain without end on a held note.
        decoy = np.append(decoy, np.setdiff1d(self.sounds, decoy))
        edges = np.array([*rows[: max(len(rows) - _SPAN // 2, 1) : _SPAN], rows.stop])
        spans = replace(frames, offsets=edges, speakers=np.arange(len(edges) - 1) % _SPANS)
        ratios, pauses = np.empty((len(rows), len(prior)), np.float16), np.empty(len(rows))

        def score(first: int) -> None:
            part = spans.select(np.arange(first, min(first + _SPANS, len(spans))))
            fits = _likelihoods(system, part, rows.step) @ self.senone_weights
            fits /= (fits @ prior)[:, None]
            # A sound that fits this voice or noise too well, or too badly, is put right.
            in_speech = fits[part.speech[:: rows.step]]
            fits = fits / ((in_speech.sum(0) + _SPAN / 3) / (len(in_speech) + _SPAN / 3)) + _FLOOR
            speech = part.speech_probability[:: rows.step]
            fits[:, 1:] = np.minimum(fits[:, 1:], 1 + _MOST * speech[:, None])
            fits[:, GAP] *= (1 - speech + _VAD_FLOOR) / (speech + _VAD_FLOOR) / STAY
            steps = slice(first * _SPAN, first * _SPAN + len(fits))
            pauses[steps] = fits[:, GAP]
            _divide_by_decoy(fits, decoy, np.full(len(decoy), 1 / len(decoy)))
            ratios[steps] = fits.clip(1e-4, 1e4)

        run_shards(score, range(0, len(spans), _SPANS))
        return ratios, pauses


def _likelihoods(system: System, frames: Frames, stride: int) -> Floats:
    """(steps, senones), relative to each step's best."""
    scorer, values = system.scorer, system.front_end.apply(frames).values
    if isinstance(scorer, GaussianScorer):  # Others may need a frame's neighbours.
        mixtures = scorer.unadapted or scorer.acoustic.mixtures
        scores = quantised_scores(mixtures, np.ascontiguousarray(values[::stride]))
    else:
        scores = scorer.scaled(values)[::stride]
    scores -= scores.max(1, keepdims=True)
    scores *= _ACOUSTIC_SCALE
    return np.exp(scores.clip(-30, out=scores), out=scores)


@jit
def _divide_by_decoy(fits: Floats, decoy: Ints, shares: Floats) -> None:
    """Divide each row of `fits` by its probability under the forward algorithm on a ring."""
    scale, leak = 1.0, _LEAK / len(decoy)
    for step in range(len(fits)):
        row, total, one, two = fits[step], 0.0, shares[-1], shares[-2]
        for state in range(len(decoy)):
            old = shares[state]
            share = ((STAY * old + ADVANCE * one + SKIP * two) * scale + leak) * row[decoy[state]]
            shares[state], total, one, two = share, total + share, old, one
        scale = 1 / total
        for sound in range(len(row)):
            row[sound] *= scale
