"""Alignment with no model given: choose a built-in one, and learn what the speech allows."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Literal

from senone.corpus import Corpus, split_words
from senone.corpus.audio import AudioLike
from senone.corpus.inputs import as_single_corpus
from senone.corpus.reading import CorpusLike, declare_corpus
from senone.labels import Alignment
from senone.letter_to_sound.graphemes import are_readable
from senone.lexicon import Lexicon, load_lexicon
from senone.lexicon.espeak import Espeak
from senone.lm import estimate
from senone.model.model import JUDGE, Model
from senone.reading import read_corpus
from senone.recognition import Results
from senone.recognition.batches import duration_of
from senone.runtime.arrays import Seconds
from senone.runtime.errors import SenoneError
from senone.runtime.files import PathLike, check_output
from senone.runtime.guard import guarding_inputs
from senone.runtime.progress import log
from senone.runtime.settings import check_choice
from senone.universal import fit_language
from senone.universal.english import english_utterances

if TYPE_CHECKING:
    from senone.training import Encode

# On less speech, a model of its own is no better.
_ENOUGH_TO_TRAIN: Seconds = 1800.0
_ENOUGH_FOR_ENCODER: Seconds = 60.0


def align(
    audio: AudioLike,
    text: str | None = None,
    *,
    lexicon: PathLike | Lexicon | None = None,
    rules: PathLike | None = None,
    language: str | None = None,
    recipe: Literal["pretrained"] | None = None,
    encoder: PathLike | None = None,
    states: bool = False,
    keep_words: bool = False,
) -> Alignment:
    """Force-align one recording with its transcript, in any language and of any length.

    Parameters
    ----------
    audio
        A file, `(samples, rate)` or an `Utterance`.
    text
        By default, that of the transcript beside the file.
    lexicon, rules, language, recipe, encoder, states, keep_words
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
    corpus = as_single_corpus(audio, text, need_text=True, judge=JUDGE)
    return align_corpus(
        corpus,
        lexicon=lexicon,
        rules=rules,
        language=language,
        recipe=recipe,
        encoder=encoder,
        states=states,
        keep_words=keep_words,
    ).only()


@guarding_inputs()
def align_corpus(
    corpus: CorpusLike,
    *,
    lexicon: PathLike | Lexicon | None = None,
    rules: PathLike | None = None,
    language: str | None = None,
    recipe: Literal["pretrained"] | None = None,
    encoder: PathLike | None = None,
    save_model: PathLike | None = None,
    states: bool = False,
    keep_words: bool = False,
    work: PathLike | None = None,
    on_batch: Callable[[list[Alignment]], object] | None = None,
) -> Results[Alignment]:
    """Force-align a corpus in any language, as `senone align` does with no model.

    English goes to the English model, and the rest to the model for all languages, which first
    learns from the corpus as much as its length allows.

    Parameters
    ----------
    corpus
        A folder of recordings and transcripts, or anything else that `read_corpus` takes.
    lexicon, rules
        A pronunciation dictionary, and letter-to-phone rules, best in IPA or ARPAbet.
    language
        The code of a language whose pronunciations eSpeak NG is to give (extra `espeak`).
    recipe, encoder
        With "pretrained" the model is trained on, on the states of an encoder: by default
        Whisper's, or else the one that is named (extra `pretrained`). This suits hard recordings.
    save_model
        A file for the model that aligned the corpus. It is replaced, unless it is an input.
    states, keep_words, work, on_batch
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
    encode = _encoder_stage(recipe, encoder)
    corpus, words = read_corpus(corpus), _lexicon(lexicon, rules, language)
    if save_model is not None:
        declare_corpus(corpus)
        check_output(save_model, overwrite=True)
    ids = set() if rules or language else english_utterances(corpus, words)
    english = Corpus(tuple(u for u in corpus.utterances if u.id in ids))
    other = Corpus(tuple(u for u in corpus.utterances if u.id not in ids))
    if english.utterances and other.utterances:
        log.info(f"Taking {len(ids):,} of the {len(corpus.utterances):,} utterances for English")
    fitted = (
        [(_english_model(words, None if save_model else english), english)]
        if english.utterances
        else []
    )
    if other.utterances:
        fitted.append((_fitted_model(other, words, work, retrain=not encode), other))
    if encode:
        fitted = [(_on_encoder(model, part, encode, work), part) for model, part in fitted]
    parts = [
        model.align_corpus(part, states=states, keep_words=keep_words, work=work, on_batch=on_batch)
        for model, part in fitted
    ]
    if save_model is not None and any(parts):
        model, part = max(fitted, key=lambda pair: _duration(pair[1]))
        if len(fitted) > 1:
            log.warning(
                f"{save_model} gets the model that is {'not ' * (part is other)}for English"
            )
        _with_words(model, part).save(save_model)
    order = {utterance.id: n for n, utterance in enumerate(corpus.utterances)}
    return Results(
        tuple(sorted((a for part in parts for a in part), key=lambda a: order[a.id])),
        (*corpus.problems, *(problem for part in parts for problem in part.problems)),
        dict(sum((Counter(part.unknown_words) for part in parts), Counter[str]()).most_common()),
        dict(sum((Counter(part.notes) for part in parts), Counter[str]()).most_common()),
    )


def _lexicon(
    lexicon: PathLike | Lexicon | None, rules: PathLike | None, language: str | None
) -> Lexicon:
    if rules and language:
        raise SenoneError("give rules or a language, not both")
    words = load_lexicon(lexicon, rules)
    return words.with_speller(Espeak(language)) if language else words


def _english_model(lexicon: Lexicon, only: Corpus | None) -> Model:
    """Its speaker adaptation is all the learning that pays."""
    model = Model.english(
        None if only is None else " ".join(utterance.text or "" for utterance in only.utterances)
    )
    words = model.system(lexicon).lexicon if len(lexicon) else model.lexicon
    # The utterances are known to be English, however many names they hold.
    return replace(model, lexicon=words, history=replace(model.history, language=""))


def _fitted_model(
    corpus: Corpus, lexicon: Lexicon, work: PathLike | None, *, retrain: bool
) -> Model:
    if not are_readable(lexicon.phones):
        from senone.training import train

        log.warning("The lexicon's phones are in no known alphabet, so only training can tell them")
        return train(corpus, lexicon=lexicon, recipe="align", work=work)
    model = fit_language(corpus, lexicon=lexicon)
    if not retrain or _duration(corpus) < _ENOUGH_TO_TRAIN:
        return model
    from senone.training.retraining import retrained

    log.info("There is enough speech to train a model of its own")
    try:
        return retrained(model, corpus, work)
    except SenoneError as error:
        log.warning(f"Aligning without training: {error}")
        return model


def _encoder_stage(recipe: str | None, encoder: PathLike | None) -> "Encode | None":
    if recipe is None:
        if encoder is not None:
            raise SenoneError("an encoder is for the recipe `pretrained`")
        return None
    from senone.training import Encode

    check_choice("recipe", recipe, ["pretrained"])
    (stage := Encode() if encoder is None else Encode(name=str(encoder))).check_dependencies()
    return stage


def _on_encoder(model: Model, corpus: Corpus, encode: "Encode", work: PathLike | None) -> Model:
    from senone.training.retraining import retrained

    if _duration(corpus) < _ENOUGH_FOR_ENCODER:
        log.warning("Aligning without the encoder, which needs a minute of speech to learn from")
        return model
    return retrained(model, corpus, work, encode)


def _with_words(model: Model, corpus: Corpus) -> Model:
    """The model for all languages has no words to recognise, so it gets a bigram of `corpus`."""
    if not model.lexicon.mapping:
        return model
    sentences = (split_words(u.text or "", model.lexicon) for u in corpus.utterances)
    return replace(model, lm=estimate(sentences, order=2))


def _duration(corpus: Corpus) -> Seconds:
    return sum(map(duration_of, corpus.utterances))
