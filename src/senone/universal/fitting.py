"""The built-in model for all languages, and fitting it to the language of a corpus."""

from dataclasses import replace
from functools import cache
from pathlib import Path

from senone.alignment.cutting import cut_corpus
from senone.corpus import Corpus, Utterance
from senone.letter_to_sound.mapping import LetterToSound, spellings_of
from senone.lexicon import Lexicon, load_lexicon
from senone.lexicon.g2p import with_g2p
from senone.lexicon.texts import Texts
from senone.model import Model
from senone.recognition.batches import duration_of
from senone.runtime.arrays import Seconds
from senone.runtime.parallel import using_jobs
from senone.runtime.progress import progress
from senone.universal.learning import learn

_ENOUGH_FOR_G2P = 500  # entries; with fewer, unlisted words are better read by their letters
_SAMPLE: Seconds = 900.0  # at most, to learn from


@cache
def universal_model() -> Model:
    """The built-in model of broad phones. It reads any word by the usual values of its letters."""
    model = Model.load(Path(__file__).with_name("universal.senone"))
    return replace(model, lexicon=load_lexicon().with_mapping(LetterToSound()))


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
        if not analysed.utterances:
            return model
        sentences = Texts.of(analysed.utterances, lexicon).for_utterances(analysed.utterances)
        words = [*{word: None for sentence in sentences for word in sentence}]
        spellings = dict(zip(words, spellings_of(words, lexicon), strict=True))
        text = [[next(iter(spellings[word]), ()) for word in sentence] for sentence in sentences]
        with progress("Learning the language", 1) as advance:
            return learn(model, model.front_end.apply(analysed.frames), text, advance)


def _sample(utterances: tuple[Utterance, ...]) -> tuple[Utterance, ...]:
    return utterances[:: 1 + int(sum(map(duration_of, utterances)) / _SAMPLE)]
