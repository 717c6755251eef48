"""How well a model explains speech whose words are known."""

from collections import defaultdict
from functools import cache

import numpy as np

from senone.corpus import Corpus, split_words
from senone.features import Frames
from senone.lexicon.phones import phone_word
from senone.lexicon.texts import Texts
from senone.lm import LanguageModel, perplexity
from senone.model import Model
from senone.recognition.batches import duration_of
from senone.runtime.arrays import Floats, Seconds
from senone.runtime.errors import SenoneError
from senone.scorers import AcousticScorer, Supervision
from senone.scorers.scorer import by_scorer
from senone.search.graph import Graph
from senone.search.transcripts import Transcripts
from senone.training.phones import PhoneSource, in_phones
from senone.training.preparation import usable_speech

_LONGEST: Seconds = 60.0
_SAMPLE: Seconds = 900.0


def sample_of(corpus: Corpus) -> Corpus:
    """Up to a quarter of an hour of the short utterances, spread evenly over the corpus."""
    lengths = {utterance.id: duration_of(utterance) for utterance in corpus.utterances}
    short = [utterance for utterance in corpus.utterances if lengths[utterance.id] <= _LONGEST]
    return Corpus(
        tuple(short[:: 1 + int(sum(lengths[utterance.id] for utterance in short) / _SAMPLE)])
    )


def log_likelihood(model: Model, corpus: Corpus, phones: PhoneSource | None) -> float | None:
    """Of a frame, under the state that forced alignment gives it; None if nothing can be aligned.

    A model that adapts to speakers does so on the true words.
    """
    if not corpus.utterances:
        return None
    try:
        texts = _texts(model, corpus, phones)
        utterances = [
            utterance for utterance in corpus.utterances if utterance.id in texts.sentences
        ]
        analysed = model.front_end.analyse(utterances)
        sentences = texts.for_utterances(analysed.utterances)
        transcripts = Transcripts.of(sentences, model.acoustic.inventory, model.pauses)
        speech, transcripts = usable_speech(analysed, transcripts)
    except SenoneError:
        return None
    frames, scores = model.front_end.apply(speech.frames), []
    for scorer, chosen, part in by_scorer(model.scorer.for_alignment().choose(frames), frames):
        scores.append(_path_scores(scorer, part, transcripts.select(chosen).graph()))
    return float(np.concatenate(scores).mean(dtype=float))


def _path_scores(scorer: AcousticScorer, frames: Frames, graph: Graph) -> Floats:
    supervision = Supervision(
        lambda scores, _: scores.best_paths(graph).posteriors(scores.acoustic)
    )
    return scorer.adapt(frames, supervision).best_paths(graph).steps["score"]


def text_figures(
    model: Model, lm: LanguageModel, corpus: Corpus, phones: PhoneSource | None
) -> dict[str, float]:
    """The perplexity and the unknown words. As in recognition, a topic lasts for a speaker."""
    sentences, documents = _sentences(model, corpus, phones), defaultdict(list)
    for utterance in corpus.utterances:
        if words := sentences.get(utterance.id):
            documents[utterance.speaker].append(words)
    if not documents:
        return {}
    fit = perplexity(lm, (words for document in documents.values() for words in (*document, [])))
    unknown = 100 * fit.unknown_words / fit.words
    return {"perplexity": fit.perplexity_without_unknown, "unknown_words": unknown}


def _sentences(model: Model, corpus: Corpus, phones: PhoneSource | None) -> dict[str, list[str]]:
    """The words of each utterance, or its phones."""
    if phones:
        spoken = in_phones(corpus, model.lexicon, phones)[0].utterances
        return {utterance.id: (utterance.text or "").split() for utterance in spoken}
    return {
        utterance.id: split_words(utterance.text or "", model.lexicon)
        for utterance in corpus.utterances
    }


def _texts(model: Model, corpus: Corpus, phones: PhoneSource | None) -> Texts:
    if not phones:
        return Texts.of(corpus.utterances, model.lexicon)
    word, sentences = cache(phone_word), _sentences(model, corpus, phones)
    return Texts({id: [*map(word, labels)] for id, labels in sentences.items()}, {})
