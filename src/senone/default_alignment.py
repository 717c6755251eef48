"""Alignment with no model given: choose a built-in one, and learn what the speech allows."""

from collections import Counter
from dataclasses import replace

from senone.corpus import Corpus
from senone.corpus.audio import AudioLike
from senone.corpus.inputs import as_single_corpus
from senone.corpus.reading import CorpusLike, read_corpus
from senone.labels import Alignment
from senone.lexicon import Lexicon, load_lexicon
from senone.lexicon.espeak import Espeak
from senone.model import Model
from senone.recognition import Results
from senone.recognition.batches import duration_of
from senone.runtime.arrays import Seconds
from senone.runtime.errors import SenoneError
from senone.runtime.files import PathLike
from senone.runtime.progress import log
from senone.universal import fit_language
from senone.universal.english import english_utterances

_ENOUGH_TO_TRAIN: Seconds = 600.0  # on less, a model of its own is no better
_WORTH_TRAINING: Seconds = 2700.0  # unasked


def align(
    audio: AudioLike,
    text: str | None = None,
    *,
    lexicon: PathLike | Lexicon | None = None,
    rules: PathLike | None = None,
    language: str | None = None,
    states: bool = False,
) -> Alignment:
    """Force-align one recording with its transcript, in any language and of any length.

    Parameters
    ----------
    audio
        A file, `(samples, rate)` or an `Utterance`.
    text
        By default, that of the transcript beside the file.
    lexicon, rules, language, states
        As in `align_corpus`.

    Returns
    -------
    Alignment
        The words with their phones or letters, in seconds, and any doubts.

    Examples
    --------
    >>> word = senone.align("talk.wav").words[0]
    >>> word.start == word.phones[0].start < word.end
    True
    """
    corpus = as_single_corpus(audio, text, need_text=True)
    return align_corpus(
        corpus, lexicon=lexicon, rules=rules, language=language, states=states
    ).only()


def align_corpus(
    corpus: CorpusLike,
    *,
    lexicon: PathLike | Lexicon | None = None,
    rules: PathLike | None = None,
    language: str | None = None,
    train: bool = False,
    save_model: PathLike | None = None,
    states: bool = False,
    work: PathLike | None = None,
) -> Results[Alignment]:
    """Force-align a corpus in any language, as `senone align` does with no model.

    English goes to the English model, and the rest to the model for all languages, which first
    learns from the corpus how its letters sound.

    Parameters
    ----------
    corpus
        A folder of recordings and transcripts, or anything else that `read_corpus` takes.
    lexicon, rules
        A pronunciation dictionary, and letter-to-phone rules, best in IPA or ARPAbet.
    language
        The code of a language whose pronunciations eSpeak NG is to give (extra `espeak`).
    train
        Whether to spend time on training from ten minutes of speech on, and in English too.
    save_model
        A file for the model that aligned the corpus.
    states, work
        As in `Model.align_corpus`.

    Returns
    -------
    Results
        An `Alignment` of each usable utterance, and why the others have none.

    Examples
    --------
    >>> results = senone.align_corpus("recordings", save_model="fitted.senone")
    >>> all(alignment.words for alignment in results), results.problems
    (True, ())
    """
    corpus, words = read_corpus(corpus), _lexicon(lexicon, rules, language)
    ids = set() if rules or language else english_utterances(corpus, words)
    english = Corpus(tuple(u for u in corpus.utterances if u.id in ids))
    other = Corpus(tuple(u for u in corpus.utterances if u.id not in ids))
    if english.utterances and other.utterances:
        log.info(f"Taking {len(ids):,} of the {len(corpus.utterances):,} utterances for English")
    fitted = [
        (fit(part, words, train, work), part)
        for fit, part in ((_english_model, english), (_universal_model, other))
        if part.utterances
    ]
    parts = [model.align_corpus(part, states=states, work=work) for model, part in fitted]
    if save_model is not None and any(parts):
        model, part = max(fitted, key=lambda pair: _duration(pair[1]))
        if len(fitted) > 1:
            log.warning(
                f"{save_model} gets the model that is {'not ' * (part is other)}for English"
            )
        model.save(save_model)
    order = {utterance.id: n for n, utterance in enumerate(corpus.utterances)}
    return Results(
        tuple(sorted((a for part in parts for a in part), key=lambda a: order[a.id])),
        (*corpus.problems, *(problem for part in parts for problem in part.problems)),
        dict(sum((Counter(part.unknown_words) for part in parts), Counter[str]()).most_common()),
        dict(sum((Counter(part.notes) for part in parts), Counter[str]()).most_common()),
    )


def train_and_align(
    corpus: CorpusLike,
    *,
    lexicon: PathLike | Lexicon | None = None,
    rules: PathLike | None = None,
    states: bool = False,
    work: PathLike | None = None,
) -> Results[Alignment]:
    """`align_corpus` with `train=True`, as `senone align --train`."""
    return align_corpus(corpus, lexicon=lexicon, rules=rules, train=True, states=states, work=work)


def _lexicon(
    lexicon: PathLike | Lexicon | None, rules: PathLike | None, language: str | None
) -> Lexicon:
    if rules and language:
        raise SenoneError("give rules or a language, not both")
    words = load_lexicon(lexicon, rules)
    return words.with_speller(Espeak(language)) if language else words


def _english_model(corpus: Corpus, lexicon: Lexicon, train: bool, work: PathLike | None) -> Model:
    model = Model.english()
    # The utterances are known to be English, however many names they hold.
    model = replace(model, history=replace(model.history, language=""))
    if len(lexicon):
        model = replace(model, lexicon=model.system(lexicon).lexicon)
    return _trained(model, corpus, work) if train else model


def _universal_model(corpus: Corpus, lexicon: Lexicon, train: bool, work: PathLike | None) -> Model:
    model = fit_language(corpus, lexicon=lexicon)
    return _trained(model, corpus, work) if train or _duration(corpus) >= _WORTH_TRAINING else model


def _trained(model: Model, corpus: Corpus, work: PathLike | None) -> Model:
    """`model` itself, if training cannot better it."""
    if _duration(corpus) < _ENOUGH_TO_TRAIN:
        log.info("Under ten minutes of speech, the built-in model is better than a trained one")
        return model
    from senone.training import adapt
    from senone.training.retraining import retrained

    try:
        return retrained(model, corpus, work) if model.lexicon.mapping else adapt(model, corpus)
    except SenoneError as error:
        log.warning(f"Aligning without training: {error}")
        return model


def _duration(corpus: Corpus) -> Seconds:
    return sum(map(duration_of, corpus.utterances))
