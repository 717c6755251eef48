"""Choosing the LM's units, its weight and the word insertion penalty on held-out speech."""

from dataclasses import dataclass, replace
from typing import Annotated, Literal

import numpy as np

from senone.corpus import Corpus
from senone.lm import NgramModel, estimate
from senone.runtime.arrays import Ints, Seconds, offsets_of
from senone.runtime.progress import log
from senone.runtime.settings import Between, Checked, saved_as
from senone.scorers.adaptation import sample_of_each_speaker
from senone.training.calibration import fit_calibration, prior_log_odds
from senone.training.data import TrainingData
from senone.training.default_lm import unlike
from senone.training.shards import in_float32
from senone.training.stage import Inputs, Stage
from senone.training.state import State
from senone.training.weight_search import Trial, WeightSearch

_LEAST_SPEECH: Seconds = 600.0  # below which none can be spared
_MARGIN = 0.6  # in units of √errors
_TOO_MANY_UNKNOWN = 0.1  # of the words, for an LM of words to be worth a trial


@saved_as("tune", Stage)
@dataclass(frozen=True)
class Tune(Checked, Stage):
    """Choose the LM's units, its weight and the word penalty, and calibrate the confidences.

    It recognises the development corpus, or else speech that earlier stages were kept from. Later
    stages train on that speech too.
    """

    minutes: Annotated[float, Between(0.1, 6000)] = 5.0
    """How much speech to hold out and recognise. A development corpus is used whole."""
    vocabulary: Literal["any", "closed", "open"] = "any"
    """Act only on this kind. An open one needs a strong model to choose its LM, so it is tuned
    late; with "open", the held-out speech is then aligned for the stages that remain."""

    def declare_inputs(self) -> Inputs:
        return Inputs(held_out=self._hold_out)

    def _acts_on(self, state: State) -> bool:
        return self.vocabulary in ("any", "open" if state.has_open_vocabulary else "closed")

    def _hold_out(self, state: State) -> Ints:
        """A few speakers' utterances; in an open vocabulary, all readings of some sentences."""
        frames, hop = state.data.analysed, state.data.analysed.hop
        total = frames.lengths.sum()
        if total * hop < _LEAST_SPEECH or not self._acts_on(state):
            return np.zeros(0, int)
        wanted = min(self.minutes * 60 / hop, total / 8)
        groups = frames.speakers
        if state.has_open_vocabulary:
            texts = [" ".join(map(state.lexicon.key, words)) for words in state.data.sentences]
            numbers = {text: n for n, text in enumerate(dict.fromkeys(texts))}
            groups = np.array([numbers[text] for text in texts])
        return some_speakers(groups, frames.lengths, wanted, state.options.seed)

    def run(self, state: State) -> State:
        if not self._acts_on(state):
            return state
        dev, had_held_out = state.options.dev, len(state.data.held_out) > 0
        if search := _on_development(state, dev) if dev else self._on_held_out(state):
            state, best = _tuned(state, search)
            odds = prior_log_odds(state.data.analysed.duration, state.data.sentences)
            calibration = fit_calibration(best.lattices, best.references, state.lexicon.key, odds)
            state = replace(state, weights=best.weights, calibration=calibration)
        state = replace(state, data=replace(state.data, held_out=np.zeros(0, int)))
        is_late = had_held_out and self.vocabulary == "open"
        return state.realigned(state.data.usable) if is_late else state

    def _on_held_out(self, state: State) -> WeightSearch | None:
        if not len((data := state.data).held_out):
            return None
        chosen = self._sample(data)
        references = [data.transcripts.labels(n) for n in chosen]
        speakers = data.analysed.speakers
        are_known = np.isin(speakers[chosen], speakers[data.usable]).mean() > 0.5
        if not (state.has_open_vocabulary and are_known) or state.scorer_model:
            return WeightSearch(state, data.unadapted(chosen), references)
        # These speakers have transforms from their other sentences, so no search need find any.
        adapted = in_float32(data.bfloat16.select(chosen))
        state = replace(state, data=replace(data, speaker_transforms=None))
        return WeightSearch(state, adapted, references)

    def _sample(self, data: TrainingData) -> Ints:
        """The held-out utterances to recognise."""
        frames, wanted = data.analysed, self.minutes * 60 / data.front_end.hop
        sizes = np.sort(np.bincount(frames.speakers[data.held_out], frames.lengths[data.held_out]))
        # Each speaker gives the same amount, and those who can make up for those who said less.
        shares = (wanted - offsets_of(sizes)[:-1]) / np.arange(len(sizes), 0, -1)
        return sample_of_each_speaker(frames, shares.max(initial=0) * frames.hop, data.held_out)


def some_speakers(speakers: Ints, lengths: Ints, frames: float, seed: int) -> Ints:
    """The utterances of speakers with about so many `frames`, and at most a fifth of all.

    If speakers with more have most of the speech, the rest are not typical of what the model will
    hear, and single utterances are chosen.
    """
    sizes, most = np.bincount(speakers, lengths), lengths.sum() / 5
    groups = np.arange(len(lengths)) if 2 * sizes[sizes > most].sum() > lengths.sum() else speakers
    sizes = np.bincount(groups, lengths)
    order = np.random.default_rng(seed).permutation(np.flatnonzero((sizes > 0) & (sizes <= most)))
    before = np.cumsum(sizes[order]) - sizes[order]
    wanted = (before < frames) | (np.arange(len(order)) < 2)
    return np.flatnonzero(np.isin(groups, order[wanted & (before + sizes[order] <= most)]))


def _on_development(state: State, dev: Corpus) -> WeightSearch | None:
    analysed = state.data.front_end.analyse(dev.utterances)
    for problem in (*dev.problems, *analysed.problems):
        log.warning(f"Not tuning on {problem}")
    frames = state.data.front_end.apply(analysed.frames)
    texts = [utterance.text or "" for utterance in analysed.utterances]
    if state.default_lm.of_phones:
        references = [text.split() for text in texts]
    else:
        references = [[word.label for word in state.lexicon.words_of(text)] for text in texts]
    return WeightSearch(state, frames, references) if references else None


def _unbiased_lm(state: State, references: list[list[str]]) -> NgramModel:
    """An LM that knows the words of `references` but not their sentences.

    Unknown words would ask for weights that suit no better LM.
    """
    sentences = [state.data.transcripts.labels(n) for n in state.data.usable]
    if state.default_lm.of_phones:
        return state.default_lm.estimate(sentences, ())
    return estimate(sentences, vocabulary={word for words in references for word in words})


def _tuned(state: State, search: WeightSearch) -> tuple[State, Trial]:
    """The state with the best units for its own LM, and the trial that has the best weights."""
    dev, given_lm, default_lm = state.options.dev, state.options.lm, state.default_lm
    references = search.references
    sentences = state.data.sentences if state.has_open_vocabulary else []
    if not (rest := unlike(sentences, references)):
        # A given LM may have seen the training transcripts, so it serves only for `dev`.
        lm = given_lm if dev and given_lm else _unbiased_lm(state, references)
        return state, search.run(lm, is_stand_in=not (dev or default_lm.of_phones))

    morphs, *rivals = default_lm.in_subwords(sentences)
    chosen, best = morphs, search.run(morphs.without(references).estimate(rest, ()), morphs.units)
    # Morphs are best as a rule, so others must win by more than the noise.
    to_beat = best.loss - _MARGIN * best.loss**0.5
    # Without a dictionary, a word sounds the same in morphs, and only these can say a new one.
    if state.lexicon.is_dictionary or state.unknown_share < _TOO_MANY_UNKNOWN:
        rivals.append(default_lm)
    for rival in rivals:
        lm = rival.without(references).estimate(rest, rival.listed)
        if search.may_beat(best, lm) and (trial := search.run(lm, rival.units)).loss < to_beat:
            chosen, best, to_beat = rival, trial, trial.loss
    log.info(f"The LM's units are {chosen.units}")
    return replace(state, default_lm=chosen), best
