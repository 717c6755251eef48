"""Supervised adaptation of a model, by MLLR and MAP."""

from dataclasses import replace
from functools import partial
from itertools import compress

import numpy as np

from senone.acoustic import AcousticModel, Mixtures, Posteriors, accumulate
from senone.alignment.fit import misfits
from senone.corpus import Corpus
from senone.corpus.reading import CorpusLike, read_corpus
from senone.features import Frames
from senone.lexicon import Lexicon
from senone.lexicon.texts import Texts
from senone.model import Model
from senone.recognition.vocabulary import check_language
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


def adapt(model: Model, corpus: CorpusLike, *, lexicon: PathLike | Lexicon | None = None) -> Model:
    """Adapt a model's Gaussians to transcribed speech, by MLLR and then MAP.

    Parameters
    ----------
    model : Model
    corpus : path or Corpus
        A minute of speech is enough for MLLR; MAP gains from more.
    lexicon : path or Lexicon, optional
        More pronunciations.

    Returns
    -------
    Model
        A copy with the same LM. Utterances that misfit their transcripts are in `history.left_out`.

    Examples
    --------
    >>> senone.adapt(model, "new").lm is model.lm
    True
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
            adapted = replace(adapted, scorer_model=model.scorer_model.reestimated(final, update))
    left_out = (*corpus.problems, *cut.problems, *speech.problems, *faults)
    return replace(adapted, lexicon=words, history=replace(model.history, left_out=left_out))


def _mllr_and_map(
    model: AcousticModel, aligned: Posteriors, mixtures: Mixtures, frames: Frames
) -> Mixtures:
    tree = RegressionTree.of(mixtures, model.speech_senones)
    mixtures = mllr(mixtures, accumulate(mixtures.scorer, frames.values, aligned), tree)
    statistics = accumulate(mixtures.scorer, frames.values, aligned)
    return map_adapt(mixtures, statistics, _MAP_PRIOR_COUNT, weights=True).compact()
