"""From a corpus and a lexicon to the first state of training."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from senone.acoustic import Inventory, Topology
from senone.corpus import Utterance, split_words
from senone.features import Analysed, FrontEnd, choose_rate
from senone.lexicon import Lexicon
from senone.lexicon.g2p import G2P
from senone.model.sources import nothing_done, unusable
from senone.model.vocabulary import examples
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
    texts = {utterance.id: split_words(utterance.text or "", lexicon) for utterance in utterances}
    analysed, covered = side_by_side(
        lambda: front_end.analyse(utterances),
        lambda: _covering(lexicon, list(texts.values()), states),
    )
    lexicon, inventory = covered
    sentences = [lexicon.look_up(texts[utterance.id]) for utterance in analysed.utterances]
    transcripts = Transcripts.of(sentences, inventory, Pauses())
    usable, problems = _usable(analysed, transcripts)
    frames = (
        analysed.frames if len(usable) == len(analysed.frames) else analysed.frames.select(usable)
    )
    transcripts = transcripts.select(usable)
    front_end = front_end.fitted(frames)
    features, graph = side_by_side(lambda: front_end.apply(frames), transcripts.graph)
    acoustic = flat_start(transcripts, features, np.arange(1))
    aligned = Aligned.nothing(acoustic)
    kept = tuple(analysed.utterances[n] for n in usable)
    return State(
        frames, front_end, features, features, lexicon, transcripts, graph, acoustic, aligned, kept
    ), problems


def _covering(lexicon: Lexicon, texts: list[list[str]], states: int) -> tuple[Lexicon, Inventory]:
    """The lexicon with all the words that it can guess, and the units that it needs."""
    counts = Counter(word for text in texts for word in text)
    listed = lexicon.with_speller(None).look_up([word for word, _ in counts.most_common()])
    if lexicon.speller is None:
        entries = ((word, way.phones) for word, ways in lexicon.items() for way in ways)
        lexicon = lexicon.with_speller(G2P.train(entries))
    lexicon = lexicon.covering(counts.elements())
    unlisted = lexicon.look_up([word.label for word in listed if not word.pronunciations])
    guessed = [word.label for word in unlisted if word.pronunciations]
    unknown = [word.label for word in unlisted if not word.pronunciations]
    if guessed and lexicon.is_dictionary:
        log.warning(
            f"Guessed how to say {len(guessed):,} words that the lexicon lacks: {examples(guessed)}"
        )
    if unknown:
        log.warning(
            f"The garbage model stands in for {len(unknown):,} unknown words: {examples(unknown)}"
        )
    if len(unknown) == len(counts):
        raise SenoneError("no word of the transcripts can be pronounced; spell numbers out")
    return lexicon, Inventory.of_phones(lexicon.phones, Topology.left_to_right(states))


def _usable(analysed: Analysed, transcripts: Transcripts) -> tuple[np.ndarray, list[Problem]]:
    needed = transcripts.least_frames()
    reasons = {n: why for n in range(len(needed)) if (why := unusable(analysed, n, needed[n]))}
    problems = [*analysed.problems, *reasons.values()]
    usable = np.setdiff1d(np.arange(len(needed)), list(reasons))
    if not len(usable):
        raise nothing_done(problems)
    return usable, problems
