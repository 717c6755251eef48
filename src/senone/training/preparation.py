"""Data preparation: features, the lexicon with its OOV words, and training graphs."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import chain

import numpy as np

from senone.acoustic import Inventory
from senone.corpus import Utterance
from senone.corpus.timit import SILENCE
from senone.features import Analysed, Frames, FrontEnd, choose_rate
from senone.jobs.derived import Derived
from senone.lexicon import Lexicon
from senone.lexicon.g2p import with_g2p
from senone.lexicon.phones import phone_word
from senone.lexicon.texts import Texts
from senone.recognition.batches import by_speaker, unusable
from senone.runtime.errors import SenoneError, examples, nothing_done
from senone.runtime.parallel import side_by_side
from senone.runtime.progress import log
from senone.search.transcripts import Transcripts
from senone.search.weights import Weights
from senone.search.word_table import Pauses
from senone.training.data import TrainingData
from senone.training.flat_start import flat_start
from senone.training.seed_model import seed_model
from senone.training.shards import modelled_frames, new_shards
from senone.training.state import Record, State
from senone.training.transcript_order import check_transcript_order
from senone.training.units import Units

_BETWEEN_PHONES, _PHONE_WEIGHTS = Pauses(0.05), Weights(lm=5.0, penalty=3.0)
_SAMPLE_SIZE = 2_000_000  # enough for the front end's statistics


def check_coverage(utterances: Sequence[Utterance], lexicon: Lexicon) -> None:
    """Refuse a dictionary that lists almost none of the words, and has no rules to fall back on."""
    if lexicon.speller is None:
        sample = utterances[:: 1 + len(utterances) // 200]
        words = [word for utterance in sample for word in lexicon.words_of(utterance.text or "")]
        unknown = [word.label for word in words if not word.pronunciations]
        if len(unknown) > 0.9 * len(words):
            raise SenoneError(
                f"the lexicon has almost none of the transcripts' words ({examples(unknown)}); "
                "give another, or none to spell words by their letters"
            )


def first_state(
    utterances: Sequence[Utterance],
    lexicon: Lexicon,
    front_end: FrontEnd,
    states: int,
    units: Units | None = None,
    phones: str | None = None,
) -> State:
    """A flat start on the utterances that can be used, and why the others cannot.

    With `phones`, which says where they come from, the texts are phones and not words.
    """
    spell = partial(_in_phones, phones) if phones else _in_units
    front_end = replace(front_end, rate=front_end.rate or choose_rate(utterances))
    analysed, covered = side_by_side(
        lambda: front_end.analyse([*chain(*by_speaker(utterances))]),
        lambda: spell(lexicon, utterances, states, units or Units()),
    )
    lexicon, texts, inventory = covered
    pauses, weights = (_BETWEEN_PHONES, _PHONE_WEIGHTS) if phones else (Pauses(), Weights())
    all_transcripts = Transcripts.of(texts.for_utterances(analysed.utterances), inventory, pauses)
    speech, transcripts = usable_speech(analysed, all_transcripts)
    frames = speech.frames
    front_end = fitted_on_sample(front_end, frames)
    judge = seed_model(inventory, lexicon)
    check_transcript_order(utterances, analysed, all_transcripts, front_end, judge)
    features = Derived(modelled_frames, front_end, frames, None)
    # Only its shape counts: the first stage makes its own start.
    acoustic = flat_start(transcripts, front_end.apply(frames.select(np.arange(1))), np.arange(1))
    shards = new_shards(transcripts, frames, acoustic)
    data = TrainingData(speech.utterances, frames, front_end, features, transcripts, shards)
    return State(data, acoustic, lexicon, pauses, weights, record=Record(left_out=speech.problems))


def fitted_on_sample(front_end: FrontEnd, analysed: Frames) -> FrontEnd:
    """`front_end.fitted`, on as many of the utterances as its statistics need."""
    step = 1 + len(analysed.values) // _SAMPLE_SIZE
    sample = analysed.select(np.arange(0, len(analysed), step)) if step > 1 else analysed
    return front_end.fitted(sample)


def usable_speech(analysed: Analysed, transcripts: Transcripts) -> tuple[Analysed, Transcripts]:
    """The utterances that can hold their transcripts, and those. The others become problems."""
    needed = transcripts.least_frames()
    reasons = {n: why for n in range(len(needed)) if (why := unusable(analysed, n, needed[n]))}
    problems = (*analysed.problems, *reasons.values())
    usable = np.setdiff1d(np.arange(len(needed)), list(reasons))
    if not len(usable):
        raise nothing_done(problems)
    frames = analysed.frames.select(usable) if reasons else analysed.frames
    utterances = tuple(analysed.utterances[n] for n in usable)
    speech = Analysed(frames, utterances, problems, analysed.durations[usable])
    return speech, transcripts.select(usable)


def _in_units(
    lexicon: Lexicon, utterances: Sequence[Utterance], states: int, units: Units
) -> tuple[Lexicon, Texts, Inventory]:
    if units.whole_words != "all":
        lexicon, texts = covering(lexicon, utterances)
    lexicon, inventory = units.modelled(lexicon, utterances, states)
    return lexicon, Texts.of(utterances, lexicon) if units.whole_words else texts, inventory


def _in_phones(
    source: str, lexicon: Lexicon, utterances: Sequence[Utterance], states: int, units: Units
) -> tuple[Lexicon, Texts, Inventory]:
    word = cache(phone_word)
    texts = {utterance.id: [*map(word, (utterance.text or "").split())] for utterance in utterances}
    phones = {*lexicon.phones, *(phone.label for text in texts.values() for phone in text)}
    as_words = Lexicon({phone: word(phone).pronunciations for phone in phones})
    inventory = units.modelled(as_words, utterances, states)[1]
    # Only TIMIT's results count pauses.
    inventory = replace(inventory, phones_are_words=True, pause_label=SILENCE * (source == "timit"))
    return with_g2p(lexicon) if len(lexicon) else lexicon, Texts(texts, {}), inventory


def covering(lexicon: Lexicon, utterances: Sequence[Utterance]) -> tuple[Lexicon, Texts]:
    """The lexicon with all the words that it can guess, and the transcripts in its words."""
    lexicon = with_g2p(lexicon)
    texts = Texts.of(utterances, lexicon)
    guessed = [word.label for word in texts.unlisted if word.pronunciations]
    unknown = [word.label for word in texts.unlisted if not word.pronunciations]
    if guessed and lexicon.is_dictionary:
        log.warning(f"Guessed how to say {len(guessed):,} unlisted words: {examples(guessed)}")
    if unknown:
        log.warning(f"The garbage model stands in for {len(unknown):,} words: {examples(unknown)}")
    if texts.length == sum(
        count for word, count in texts.unlisted.items() if not word.pronunciations
    ):
        raise SenoneError("no word of the transcripts can be pronounced; spell numbers out")
    return lexicon.covering(texts.spoken_words()), texts
