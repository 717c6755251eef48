"""The built-in model for all languages, and fitting it to the language of a corpus."""

from dataclasses import replace

import numpy as np

from senone.alignment.cutting import cut_corpus
from senone.alignment.fit import fitted_paths
from senone.corpus import Corpus, Utterance
from senone.features import Analysed
from senone.letter_to_sound.mapping import LetterToSound, spellings_of
from senone.lexicon import Lexicon, load_lexicon
from senone.lexicon.g2p import with_g2p
from senone.lexicon.texts import Texts
from senone.model.model import Model, universal_model
from senone.recognition.batches import duration_of
from senone.runtime.arrays import Ints, Seconds
from senone.runtime.parallel import using_jobs
from senone.runtime.progress import progress
from senone.search.transcripts import Transcripts
from senone.universal.learning import LEAST_SPEECH, learn

_ENOUGH_FOR_G2P = 500  # entries; with fewer, unlisted words are better read by their letters
_SAMPLE: Seconds = 900.0  # at most, to learn from
_PLAUSIBLE = 0.7  # the expected share of right words; from 0.6 to 0.8 it does about as well


def fit_language(
    corpus: Corpus, *, lexicon: Lexicon | None = None, model: Model | None = None
) -> Model:
    """A `model` of broad phones, with the letters' values and Gaussians that `corpus` shows.

    Its alignments are labelled with the letters of the words, or the phones of `lexicon`.
    """
    lexicon = load_lexicon(lexicon).for_training(whole.text or "" for whole in corpus.utterances)
    if len(lexicon) >= _ENOUGH_FOR_G2P:
        lexicon = with_g2p(lexicon)
    model = replace(model or universal_model(), lexicon=lexicon.with_mapping(LetterToSound()))
    with using_jobs(None):
        sample = _sample(cut_corpus(model.system(), Corpus(_sample(corpus.utterances))).utterances)
        analysed = model.front_end.analyse(sample, quiet=True)
        utterances, frames = analysed.utterances, analysed.frames
        if utterances and frames.speech.sum() < frames.count(LEAST_SPEECH):
            kept = _plausible(model, analysed)
            utterances, frames = tuple(utterances[n] for n in kept), frames.select(kept)
        if not utterances:
            return model
        sentences = Texts.of(utterances, lexicon).for_utterances(utterances)
        words = [*{word: None for sentence in sentences for word in sentence}]
        spellings = dict(zip(words, spellings_of(words, lexicon), strict=True))
        text = [[next(iter(spellings[word]), ()) for word in sentence] for sentence in sentences]
        with progress("Learning the language", 1) as advance:
            return learn(model, model.front_end.apply(frames), text, advance)


def _plausible(model: Model, analysed: Analysed) -> Ints:
    """The utterances whose words are mostly right by the usual values of their letters.

    With so few that they cannot check each other, letters would take values that suit any text.
    """
    system, frames = model.system(), analysed.frames
    sentences = Texts.of(analysed.utterances, model.lexicon).for_utterances(analysed.utterances)
    transcripts = Transcripts.of(sentences, system.inventory, system.pauses)
    fitted = fitted_paths(system, frames, model.front_end.apply(frames), transcripts)
    right = np.array([repair.path.right_words if repair else 0 for _, repair in fitted])
    return np.flatnonzero(right > _PLAUSIBLE * np.array([*map(len, sentences)]))


def _sample(utterances: tuple[Utterance, ...]) -> tuple[Utterance, ...]:
    return utterances[:: 1 + int(sum(map(duration_of, utterances)) / _SAMPLE)]
