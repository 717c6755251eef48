"""Supervised adaptation of a model: MLLR and MAP of its Gaussians, and interpolation of its LM."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import compress, permutations

import numpy as np

from senone.acoustic import AcousticModel, Mixtures, Posteriors, accumulate
from senone.alignment.fit import misfits
from senone.corpus import Corpus
from senone.corpus.reading import CorpusLike
from senone.features import Frames
from senone.lexicon import Lexicon
from senone.lexicon.texts import Texts
from senone.lm import Mixture, NgramModel, estimate, merge
from senone.lm.subword_marks import has_subwords
from senone.model import Model
from senone.reading import read_corpus
from senone.recognition.vocabulary import check_language, is_of_phones
from senone.runtime.errors import Problem, nothing_done
from senone.runtime.files import PathLike
from senone.runtime.parallel import using_jobs
from senone.runtime.progress import log
from senone.scorers import GaussianScorer
from senone.scorers.adaptation import SpeakerAdaptation
from senone.scorers.genders import with_likeliest_genders
from senone.search.transcripts import Transcripts
from senone.training.long_recordings import cut_by_model, short_and_long
from senone.training.preparation import usable_speech
from senone.training.seed_model import Scoring
from senone.training.transcript_order import check_transcript_order
from senone.transforms import RegressionTree, map_adapt, mllr

_PASSES = 2
_MAP_PRIOR_COUNT = 15.0
# Enough for a new word to be recognised, and never so much that the old text is forgotten.
_NEW_TEXT_WEIGHTS = 0.05, 0.8


def adapt(
    model: Model,
    corpus: CorpusLike,
    *,
    lexicon: PathLike | Lexicon | None = None,
    keep_lm: bool = False,
) -> Model:
    """Adapt a model's Gaussians to transcribed speech, and its LM to the words and text.

    Parameters
    ----------
    model : Model
    corpus : path, Corpus or list of them
        A minute of speech is enough for MLLR; MAP gains from more.
    lexicon : path or Lexicon, optional
        More pronunciations.
    keep_lm : bool
        Whether the language model stays as it is.

    Returns
    -------
    Model
        A copy. Utterances that misfit their transcripts are in `history.left_out`.

    Examples
    --------
    >>> senone.adapt(model, "new").history.left_out
    ()
    """
    corpus, words = read_corpus(corpus, need_text=True), model.system(lexicon).lexicon
    with using_jobs(None):
        check_language(model.history.language, Texts.of(corpus.utterances, words))
        short, long = short_and_long(corpus.utterances)
        cut = cut_by_model(model, long, words) if long else Corpus(())
        analysed = model.front_end.analyse([*short, *cut.utterances])
        sentences = Texts.of(analysed.utterances, words).for_utterances(analysed.utterances)
        all_transcripts = Transcripts.of(sentences, model.acoustic.inventory, model.pauses)
        speech, transcripts = usable_speech(analysed, all_transcripts)
        frames, adapted = model.front_end.apply(speech.frames), model
        independent = model.speaker_independent
        judge = Scoring(model.front_end, independent)
        check_transcript_order(
            analysed.utterances, analysed, all_transcripts, model.front_end, judge
        )
        graph = with_likeliest_genders(transcripts, independent, frames).graph()
        is_faulty = np.zeros(len(frames), bool)
        for done in range(_PASSES):
            scores = GaussianScorer(adapted.acoustic, adapted.unadapted).adapt(frames)
            paths = scores.best_paths(graph)
            aligned = paths.posteriors(model.acoustic)
            if done:  # Before any adaptation, right words may fit as badly as wrong ones.
                is_faulty = misfits(graph, paths, scores)
                aligned = aligned.where(~is_faulty.repeat(frames.lengths)[aligned.rows])
            faults = [
                Problem(
                    utterance.id,
                    f"{utterance.audio} does not fit its transcript; see `senone align`",
                )
                for utterance in compress(speech.utterances, is_faulty)
            ]
            if is_faulty.all():
                raise nothing_done(faults)
            log.info(f"adapt: log likelihood {np.mean(paths.steps['score']):.3f} a frame")
            # Each pass starts from the original, so that no frame counts twice against the prior.
            update = partial(_mllr_and_map, model.acoustic, aligned)
            mixtures, unadapted, final = update(independent.mixtures, frames), None, frames
            if model.unadapted is not None:
                final = SpeakerAdaptation(model.acoustic, frames).with_fmllr(aligned).frames
                mixtures, unadapted = update(model.acoustic.mixtures, final), mixtures
            adapted = replace(
                model, acoustic=model.acoustic.with_mixtures(mixtures), unadapted=unadapted
            )
        if model.scorer_model:
            scorer_model = model.scorer_model.reestimated(final, update).fine_tuned(final, aligned)
            adapted = replace(adapted, scorer_model=scorer_model)
        if not (keep_lm or is_of_phones(model.lm, model.acoustic.inventory)):
            text = [transcripts.labels(n) for n in np.flatnonzero(~is_faulty).tolist()]
            adapted = replace(adapted, lm=_interpolated(model.lm, text))
    left_out = (*corpus.problems, *cut.problems, *speech.problems, *faults)
    return replace(adapted, lexicon=words, history=replace(model.history, left_out=left_out))


def _interpolated(lm: NgramModel, sentences: Sequence[Sequence[str]]) -> NgramModel:
    """`lm` and an n-gram of the sentences in its units, weighted by two-way cross-validation."""
    if has_subwords(lm.words):
        from senone.lm.pieces.scoring import cut_for

        sentences = cut_for(lm, sentences)
    # Speakers often read the same sentences, which would then predict themselves.
    sentences = [*dict.fromkeys(map(tuple, sentences))]
    halves = sentences[::2], sentences[1::2]
    weights = [
        Mixture.of([lm, estimate(seen, lm.order)]).fitted(held_out).weights[1]
        for seen, held_out in (permutations(halves) if len(sentences) > 1 else ())
    ]
    weight = float(np.clip(sum(weights) / 2, *_NEW_TEXT_WEIGHTS))
    merged = merge(Mixture.of([lm, estimate(sentences, lm.order)], [1 - weight, weight]))
    added = len(merged.words) - len(lm.words)
    log.info(f"adapt: the new text has {weight:.0%} of the LM's weight, and adds {added:,} words")
    return merged


def _mllr_and_map(
    model: AcousticModel, aligned: Posteriors, mixtures: Mixtures, frames: Frames
) -> Mixtures:
    tree = RegressionTree.of(mixtures, model.speech_senones)
    mixtures = mllr(mixtures, accumulate(mixtures.scorer, frames.values, aligned), tree)
    statistics = accumulate(mixtures.scorer, frames.values, aligned)
    return map_adapt(mixtures, statistics, _MAP_PRIOR_COUNT, weights=True).compact()
