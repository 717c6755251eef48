"""The trainer: `train` checks its inputs, cuts long recordings, and runs a recipe."""

import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from senone.corpus import Corpus, Utterance
from senone.corpus.reading import CorpusLike
from senone.jobs.resume import cached
from senone.jobs.work import WorkFolder
from senone.lexicon import Lexicon, load_lexicon
from senone.lm import NgramModel, load_ngrams, read_sentences
from senone.model import History, Model
from senone.reading import read_corpus
from senone.recognition.batches import duration_of
from senone.recognition.vocabulary import check_shared_words
from senone.runtime.arrays import Seconds
from senone.runtime.errors import Problem, SenoneError, nothing_done
from senone.runtime.files import PathLike
from senone.runtime.parallel import side_by_side, using_jobs
from senone.runtime.progress import log, progress
from senone.runtime.settings import to_data
from senone.training.calibration import prior_calibration, prior_log_odds
from senone.training.checkpoints import run_stages
from senone.training.default_lm import DefaultLm
from senone.training.long_recordings import cut_in_any_language, short_and_long
from senone.training.phones import in_phones, in_split
from senone.training.preparation import check_coverage
from senone.training.recipe import Recipe, load_recipe
from senone.training.stage import with_defaults
from senone.training.state import Options
from senone.training.transcript_order import check_durations
from senone.training.workplace import workplace


def train(
    corpus: CorpusLike,
    *,
    lexicon: PathLike | Lexicon | None = None,
    rules: PathLike | None = None,
    lm: PathLike | NgramModel | None = None,
    text: PathLike | list[Sequence[str]] | None = None,
    recipe: PathLike | Recipe = "standard",
    encoder: PathLike | None = None,
    dev: CorpusLike | None = None,
    seed: int = 0,
    work: PathLike | None = None,
) -> Model:
    """Train a GMM-HMM recogniser and aligner on recordings and their transcripts.

    Parameters
    ----------
    corpus : path or Corpus
        A folder of recordings and transcripts, or any other layout that `read_corpus` knows.
    lexicon, rules : path, optional
        A pronunciation dictionary, and letter-to-phone rules. With neither, units are graphemes.
    lm : path or NgramModel, optional
        The language model to keep; by default an n-gram of the transcripts.
    text : path, optional
        More text for that n-gram, which may then be of subwords.
    recipe : name, path or Recipe
    encoder : name or path, optional
        For the recipe "pretrained": another checkpoint on Hugging Face, or its folder.
    dev : path or Corpus, optional
        The speech to tune the decoding weights on; by default, held-out speakers.
    seed : int
    work : path, optional
        A folder for checkpoints. A later call goes on from the last stage that it shares.

    Returns
    -------
    Model
        The inputs that could not be used are in its `history.left_out`.

    Examples
    --------
    >>> model = senone.train("recordings", lexicon="lexicon.txt", recipe="fast")
    >>> model.history.left_out
    ()
    """
    if lm is not None and text is not None:
        raise SenoneError("a text is for the model's own LM; give either an LM or a text")
    recipe = load_recipe(recipe).with_encoder(encoder)
    recipe.check_dependencies()
    words, corpus = load_lexicon(lexicon, rules), read_corpus(corpus, need_text=True)
    words = words.for_training(utterance.text or "" for utterance in corpus.utterances)
    dev = None if dev is None else read_corpus(dev, need_text=True)
    lm = None if lm is None else load_ngrams(lm)
    unread: list[Problem] = []
    if text is not None and not isinstance(text, list):
        text = [*read_sentences(text, words.spellings, unread)]
    sentences = text or []
    if sentences and recipe.phones:
        raise SenoneError("a recogniser of phones learns its LM from the corpus; give no text")
    corpus = in_split(corpus, recipe.split) if recipe.split else corpus
    if recipe.units.whole_words != "all" and recipe.phones in (None, "lexicon"):
        check_coverage(corpus.utterances, words)
    for stage in recipe.stages:
        with_defaults(stage).check_corpus(corpus.utterances, words)
    if lm is not None and not recipe.phones:
        check_shared_words(lm, words)
    durations = {utterance.id: duration_of(utterance) for utterance in corpus.utterances}
    with using_jobs(None), workplace(work, sum(durations.values()), recipe) as folder:
        short = _in_short_utterances(folder, corpus.utterances, durations, words)
        if recipe.phones:
            short, words = in_phones(short, words, recipe.phones)
            dev = dev and in_phones(dev, words, recipe.phones)[0]
        model = _run(folder, recipe, short.utterances, words, Options(seed, dev, lm), sentences)
    left_out = (*corpus.problems, *unread, *short.problems, *model.history.left_out)
    if left_out:
        log.warning(f"{len(left_out):,} inputs were left out of training")
    return replace(model, history=replace(model.history, left_out=left_out))


def _in_short_utterances(
    work: WorkFolder,
    utterances: Sequence[Utterance],
    durations: Mapping[str, Seconds],
    lexicon: Lexicon,
) -> Corpus:
    short, long = short_and_long(utterances, durations)
    if not long:
        return Corpus(tuple(short))
    check_durations(utterances, durations)
    log.info(f"Cutting {len(long):,} long recordings into utterances")
    cut = cached(work, partial(cut_in_any_language, long, lexicon), ("cut", long, lexicon))
    if not (short or cut.utterances):
        raise nothing_done(cut.problems)
    return Corpus((*short, *cut.utterances), cut.problems)


def _run(
    work: WorkFolder,
    recipe: Recipe,
    utterances: Sequence[Utterance],
    lexicon: Lexicon,
    options: Options,
    text: Sequence[Sequence[str]],
) -> Model:
    default_lm = DefaultLm(recipe.lm_order, text, lexicon.spellings, of_phones=bool(recipe.phones))
    with progress("Training", len(recipe.stages) + 1) as advance:
        state = run_stages(work, recipe, utterances, lexicon, options, default_lm, advance)
        data, record, started = state.data, state.record, time.process_time()
        _, lm = side_by_side(
            lambda: state.unadapted,
            lambda: (
                options.lm or state.default_lm.estimate(data.sentences, state.lexicon.spellings)
            ),
        )
        model = state.model(lm)
    history = History(
        # A user's stage may have settings that JSON lacks, such as paths.
        recipe=json.loads(json.dumps(to_data(recipe, {}), default=str)),
        hours=data.analysed.duration / 3600,
        speakers=len(np.unique(data.analysed.speakers)),
        likelihoods=record.likelihoods,
        left_out=record.left_out,
        seconds=record.cpu_time + time.process_time() - started,
    )
    odds = prior_log_odds(data.analysed.duration, data.sentences)
    calibration = model.calibration or prior_calibration(model.weights.lm, odds)
    return replace(model, history=history, calibration=calibration)
