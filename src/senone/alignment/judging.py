"""What the sound says of annotations: where speech is, and whether a text is that speech."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from senone.acoustic import AcousticModel
from senone.corpus.utterance import Fit, Utterance
from senone.lexicon import Pronunciation, Word
from senone.lexicon.texts import Texts
from senone.recognition import System
from senone.runtime.arrays import Bools, Floats, Seconds
from senone.search.transcripts import Transcripts
from senone.search.viterbi import best_paths

Item = TypeVar("Item")

# Over noisy and clean speech in five languages, a transcript's gain for each phone was mostly 0.25
# to 0.7 of its deviation, and another text's under 0.1.
_EFFECT = 0.25
_DEVIATION, _PRIOR_UTTERANCES = 25.0, 2
_NO_SPEECH = -1.0  # the evidence of an utterance that has none


@dataclass(frozen=True)
class AcousticJudge:
    """A `SoundJudge` by a model that can pronounce any text."""

    model: Callable[[], tuple[System, AcousticModel]]
    """Gives it, and its speaker-independent HMMs, once they are needed."""

    def fit_of(self, utterances: Sequence[Utterance]) -> Fit:
        """By forced alignment.

        A transcript fits its sound far better than it does with its halves swapped. A translation
        does not, though it may be of the right length and in letters that the model likes.
        """
        measured = self._gains(utterances)
        gains, phones, seconds = measured[:, measured[1:].all(0)]
        residuals = (gains - phones * gains.sum() / (phones.sum() or 1)) ** 2 / phones
        squares = residuals.sum() + _PRIOR_UTTERANCES * _DEVIATION**2
        deviation = np.sqrt(squares / (max(len(gains) - 1, 0) + _PRIOR_UTTERANCES))
        evidence = _EFFECT * (
            gains.sum() / deviation - _EFFECT * phones.sum() / 2
        )  # of two Gaussians
        evidence += _NO_SPEECH * np.sum(measured[2] == 0)
        return Fit(float(evidence), float(gains.sum() / (seconds.sum() or 1)))

    def speech_in(self, utterance: Utterance, step: Seconds) -> Bools:
        """For each `step` from its start: whether the speech detector finds speech."""
        analysed = self.model()[0].front_end.analyse([utterance], quiet=True)
        if not analysed.utterances:
            return np.zeros(0, bool)
        probability, hop = analysed.frames.speech_probability, analysed.frames.hop
        return probability[np.arange(0, len(probability) - 0.5, step / hop).astype(int)] > 0.5

    def _gains(self, utterances: Sequence[Utterance]) -> Floats:
        """(3, utterances): each one's gain, its phones, and its seconds unless it has no speech."""
        model, acoustic = self.model()
        numbered = [replace(utterance, id=str(n)) for n, utterance in enumerate(utterances)]
        analysed = model.front_end.analyse(numbered, quiet=True)
        if not analysed.utterances:
            return np.zeros((3, 0))
        frames = model.front_end.apply(analysed.frames)
        forwards = Texts.of(analysed.utterances, model.lexicon).for_utterances(analysed.utterances)
        scores = np.full((2, len(forwards)), np.nan)
        for row, sentences in zip(scores, (forwards, [*map(_swapped, forwards)]), strict=True):
            graph = Transcripts.of(sentences, acoustic.inventory, model.pauses).graph()
            paths = best_paths(graph, acoustic, frames)
            row[paths.utterances] = paths.scores
        phones = [
            sum(len(p.phones) for w in text for p in w.pronunciations[:1]) for text in forwards
        ]
        has_speech = np.add.reduceat(frames.speech, frames.offsets[:-1], dtype=int) > 0
        # A text with no path is too long for its sound, and gains nothing.
        return np.array(
            [np.nan_to_num(scores[0] - scores[1]), phones, analysed.durations * has_speech]
        )


def _swapped(words: list[Word]) -> list[Word]:
    """With its halves swapped: those of a single word's phones, if need be."""
    if len(words) != 1:
        return _rotated(words)
    ways = (Pronunciation((*_rotated(way.phones),)) for way in words[0].pronunciations)
    return [Word(words[0].label, words[0].key, tuple(ways))]


def _rotated(items: Sequence[Item]) -> list[Item]:
    return [*items[len(items) // 2 :], *items[: len(items) // 2]]
