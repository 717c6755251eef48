"""From a corpus and a lexicon to the first state of training."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from senone.acoustic import Inventory, Topology
from senone.corpus import Utterance
from senone.features import Analysed, FrontEnd, choose_rate
from senone.lexicon import Lexicon
from senone.lexicon.g2p import G2P
from senone.model.sources import nothing_done, unusable
from senone.model.vocabulary import Texts, examples
from senone.runtime.errors import Problem, SenoneError
from senone.runtime.parallel import side_by_side
from senone.runtime.progress import log
from senone.search.transcripts import Transcripts
from senone.search.word_table import Pauses
from senone.training.flat_start import flat_start
from senone.training.state import Aligned, State


def check_coverage(utterances: Sequence[Utterance], lexicon: Lexicon) -> None:
    """Refuse a dictionary that lists almost none of the words, and has no rules to fall back on."""
    if lexicon.speller is None:
        sample = utterances[:: 1 + len(utterances) // 200]
        words = [word for each in sample for word in lexicon.words_of(each.text or "")]
        unknown = [word.label for word in words if not word.pronunciations]
        if len(unknown) > 0.9 * len(words):
            raise SenoneError(
                f"the lexicon has almost none of the transcripts' words ({examples(unknown)}); "
                "give another, or none to spell words by their letters"
            )


def first_state(
    utterances: Sequence[Utterance], lexicon: Lexicon, front_end: FrontEnd, states: int
) -> tuple[State, list[Problem]]:
    """A flat start on the utterances that can be used, and why the others cannot."""
    front_end = replace(front_end, rate=front_end.rate or choose_rate(utterances))
    analysed, covered = side_by_side(
        lambda: front_end.analyse(utterances), lambda: _covering(lexicon, utterances)
    )
    lexicon, texts = covered
    inventory = Inventory.of_phones(lexicon.phones, Topology.left_to_right(states))
    speech, transcripts = usable_speech(analysed, texts, inventory, Pauses())
    front_end = front_end.fitted(speech.frames)
    features, graph = side_by_side(lambda: front_end.apply(speech.frames), transcripts.graph)
    acoustic = flat_start(transcripts, features, np.arange(1))
    data = (speech.frames, front_end, features, features, lexicon, transcripts, graph)
    return State(*data, acoustic, Aligned.nothing(acoustic), speech.utterances), [*speech.problems]


def usable_speech(
    analysed: Analysed, texts: Texts, inventory: Inventory, pauses: Pauses
) -> tuple[Analysed, Transcripts]:
    """The utterances that can hold their transcripts, and those. The others become problems."""
    transcripts = Transcripts.of(texts.of_each(analysed.utterances), inventory, pauses)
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


def _covering(lexicon: Lexicon, utterances: Sequence[Utterance]) -> tuple[Lexicon, Texts]:
    """The lexicon with all the words that it can guess, and the transcripts in its words."""
    if lexicon.speller is None:
        entries = ((word, way.phones) for word, ways in lexicon.items() for way in ways)
        lexicon = lexicon.with_speller(G2P.train(entries))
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
    return lexicon.covering(
        word.label for words in texts.sentences.values() for word in words
    ), texts
