"""Tuning the LM weight and the word insertion penalty on held-out speech."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, product
from typing import Annotated

import numpy as np

from senone.corpus import Corpus, Vocabulary
from senone.evaluation import edit_distance
from senone.features import Frames
from senone.lexicon import Lexicon
from senone.lm import NgramModel, estimate
from senone.recognition.search import Search
from senone.recognition.vocabulary import search_space
from senone.runtime.arrays import Ints, Seconds, offsets_of
from senone.runtime.progress import log
from senone.runtime.settings import Between, Checked, saved_as
from senone.scorers.adaptation import sample_of_each_speaker
from senone.search.decoding import Beams
from senone.search.lattice import Lattice, best_labels, concatenate, whole_words
from senone.search.weights import Weights
from senone.segmentation import Segmenter
from senone.training.data import TrainingData
from senone.training.default_lm import unlike
from senone.training.stage import Inputs, Stage
from senone.training.state import State

_LEAST_SPEECH: Seconds = 600.0  # below which none can be spared
_LM_STEPS, _PENALTY_STEPS = np.arange(-8, 9, 2.0), np.arange(-30, 31, 7.5)
# For the square of the distance from the defaults, in units of √errors. An LM of the transcripts
# only stands in for the one that will be used, so its counts must say more.
_STEP_COST, _STAND_IN_COST = 0.15, 0.6
_MOSTLY_WRONG = 0.6
_BEAMS = Beams(most_tokens=1000)


@saved_as("tune", Stage)
@dataclass(frozen=True)
class Tune(Checked, Stage):
    """Tune on the development corpus, or on speakers that earlier stages were kept from.

    Later stages train on those speakers too.
    """

    minutes: Annotated[float, Between(0.1, 6000)] = 5.0
    """How much speech to hold out and recognise. A development corpus is used whole."""

    def declare_inputs(self) -> Inputs:
        return Inputs(held_out=self._hold_out)

    def _hold_out(self, state: State) -> Ints:
        """The utterances of a few speakers; or, if each has too large a share, a few utterances."""
        frames, hop = state.data.analysed, state.data.analysed.hop
        total = frames.lengths.sum()
        if total * hop < _LEAST_SPEECH:
            return np.zeros(0, int)
        wanted = min(self.minutes * 60 / hop, total / 8)
        return some_speakers(frames.speakers, frames.lengths, wanted, state.options.seed)

    def run(self, state: State) -> State:
        dev, given_lm, default_lm = state.options.dev, state.options.lm, state.default_lm
        frames, references = _development(state, dev) if dev else self._held_out_speech(state.data)
        is_open = references and not given_lm and default_lm.lacks_many_words(state.data.sentences)
        if is_open and (better := _with_morphs(state, frames, references)):
            state = better
        elif references:
            # A given LM may have seen the training transcripts, so it serves only for `dev`.
            lm = given_lm if dev and given_lm else _unbiased_lm(state, references)
            cost = _STEP_COST if dev or default_lm.of_phones else _STAND_IN_COST
            state = replace(state, weights=_best_weights(state, lm, frames, references, cost)[0])
        return replace(state, data=replace(state.data, held_out=np.zeros(0, int)))

    def _held_out_speech(self, data: TrainingData) -> tuple[Frames, list[list[str]]]:
        frames, wanted = data.frames, self.minutes * 60 / data.front_end.hop
        sizes = np.sort(np.bincount(frames.speakers[data.held_out], frames.lengths[data.held_out]))
        # Each speaker gives the same amount, and those who can make up for those who said less.
        shares = (wanted - offsets_of(sizes)[:-1]) / np.arange(len(sizes), 0, -1)
        chosen = sample_of_each_speaker(frames, shares.max(initial=0) * frames.hop, data.held_out)
        return data.unadapted.select(chosen), [data.transcripts.labels(n) for n in chosen]


def some_speakers(speakers: Ints, lengths: Ints, frames: float, seed: int) -> Ints:
    """The utterances of speakers with about so many `frames`, and at most a fifth of all.

    If each speaker has more, single utterances are chosen.
    """
    groups, most = speakers, lengths.sum() / 5
    if np.bincount(groups, lengths)[np.unique(groups)].min() > most:
        groups = np.arange(len(lengths))
    sizes = np.bincount(groups, lengths)
    order = np.random.default_rng(seed).permutation(np.flatnonzero((sizes > 0) & (sizes <= most)))
    before = np.cumsum(sizes[order]) - sizes[order]
    wanted = (before < frames) | (np.arange(len(order)) < 2)
    return np.flatnonzero(np.isin(groups, order[wanted & (before + sizes[order] <= most)]))


def _development(state: State, dev: Corpus) -> tuple[Frames, list[list[str]]]:
    analysed = state.data.front_end.analyse(dev.utterances)
    for problem in (*dev.problems, *analysed.problems):
        log.warning(f"Not tuning on {problem}")
    frames = state.data.front_end.apply(analysed.frames)
    texts = [utterance.text or "" for utterance in analysed.utterances]
    if state.default_lm.of_phones:
        return frames, [text.split() for text in texts]
    return frames, [[word.label for word in state.lexicon.words_of(text)] for text in texts]


def _unbiased_lm(state: State, references: list[list[str]]) -> NgramModel:
    """An LM that knows the words of `references` but not their sentences.

    Unknown words would ask for weights that suit no better LM.
    """
    sentences = [state.data.transcripts.labels(n) for n in state.data.usable]
    if state.default_lm.of_phones:
        return state.default_lm.estimate(sentences, ())
    return estimate(sentences, vocabulary={word for words in references for word in words})


def _with_morphs(state: State, frames: Frames, references: list[list[str]]) -> State | None:
    """Tuned for an LM of morphs, if that makes fewer errors than one of words on new sentences."""
    if not (rest := unlike(state.data.sentences, references)):
        return None
    morphs = state.default_lm.with_morphs(state.data.sentences)
    lm = morphs.without(references).estimate(rest, ())
    weights, errors = _best_weights(state, lm, frames, references)
    words = state.default_lm.without(references)
    known = Vocabulary({*words.listed, *chain.from_iterable((*rest, *words.text))})
    # Each unknown word is an error, which often settles it without a second search.
    word_errors = float(sum(word not in known for sentence in references for word in sentence))
    if word_errors <= errors:
        lm = words.estimate(rest, words.listed)
        word_errors = _best_weights(state, lm, frames, references)[1]
    if word_errors <= errors:
        return None
    log.info(f"The LM's units are morphs, as words make at least {word_errors:.0f} errors")
    return replace(state, weights=weights, default_lm=morphs)


def _best_weights(
    state: State,
    lm: NgramModel,
    frames: Frames,
    references: list[list[str]],
    step_cost: float = _STEP_COST,
) -> tuple[Weights, float]:
    """The weights, and the number of errors that they make."""
    system, start = state.model(lm).system(), state.weights
    search = Search(system, search_space(system, lm, quiet=True), start, _BEAMS)
    segments, frames = Segmenter(speaker_span=math.inf).split(frames)
    parts = list(map(whole_words, search.decode_all(frames, segments.starts)))
    lattices = [concatenate(parts[run.start : run.stop]) for run in segments.by_utterance()]
    steps = np.array(list(product(_LM_STEPS, _PENALTY_STEPS)))
    grid = [
        Weights(max(start.lm + lm_step, 1.0), start.penalty + step)
        for lm_step, step in steps.tolist()
    ]
    reference_keys = [[*map(state.lexicon.key, sentence)] for sentence in references]
    hypotheses = [_best_words(lattice, grid, state.lexicon) for lattice in lattices]
    errors, words = _errors(reference_keys, hypotheses), sum(map(len, references))
    # Where most words are wrong under any weights, only their letters tell the better ones.
    is_lost = errors.min() > _MOSTLY_WRONG * words and not state.default_lm.of_phones
    counts = _errors(reference_keys, hypotheses, " ".join) if is_lost else errors

    # Counts are noisy: neighbours on the grid share theirs, and a step must earn its keep.
    scaled = steps / [np.diff(_LM_STEPS)[0], np.diff(_PENALTY_STEPS)[0]]
    nearness = np.exp(-0.5 * ((scaled[:, None] - scaled) ** 2).sum(-1))
    caution = step_cost * (counts.min() + 1) ** 0.5 * (scaled**2).sum(1)
    best = int(np.argmin(nearness @ counts / nearness.sum(1) + caution))
    log.info(
        f"tune: LM weight {grid[best].lm:g} and word penalty {grid[best].penalty:g}, "
        f"with {errors[best]:.0f} errors in {words:,} words"
    )
    return grid[best], float(errors[best])


def _best_words(lattice: Lattice, grid: Sequence[Weights], lexicon: Lexicon) -> list[list[str]]:
    """The keys of the words on the best path, under each of the weights."""
    keys = [*map(lexicon.key, lattice.words)]
    return [[keys[label] for label in best_labels(lattice, weights).tolist()] for weights in grid]


def _errors(
    references: list[list[str]],
    hypotheses: list[list[list[str]]],
    units: Callable[[list[str]], Sequence[str]] = list,
) -> Ints:
    """(grid,): in the `units` of a sentence, given `hypotheses` by utterance and weights."""
    pairs = zip(map(units, references), hypotheses, strict=True)
    return np.sum([[edit_distance(right, units(x)) for x in tries] for right, tries in pairs], 0)
