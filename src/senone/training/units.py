"""Which HMMs a model has, and their shapes: phones, whole words, and phones of single words."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from senone.acoustic import Inventory, Topology
from senone.acoustic.inventory import word_specific_unit
from senone.acoustic.topology import MOST_STATES
from senone.corpus import Utterance, is_tag, split_words
from senone.lexicon import GARBAGE, PAUSE, Lexicon, Pronunciation, Word, unit_of
from senone.runtime.errors import SenoneError, examples
from senone.runtime.settings import check_range, saved_as

Words = tuple[str, ...] | int
"""A list, or so many of the most frequent."""

_LEAST_TIMES = 20  # that a homophone is said, for HMMs of its own


@saved_as("units")
@dataclass(frozen=True)
class Units:
    """Departures from one left-to-right HMM of the recipe's `states` for each phone."""

    skips: bool = False
    """Whether a path may pass over a state, other than an HMM's first and last."""
    phone_states: dict[str, int] = field(default_factory=dict)
    """The states of each phone that differs, as in `{ AY = 5, T = 2 }`."""
    whole_words: Words | Literal["all"] = ()
    """Words that are one HMM each: a list, a number of the most frequent, or all."""
    word_states: int | dict[str, int] = field(default_factory=dict)
    """Their states: one number, or by word. Others get as many as their phones have together."""
    function_words: Words = ()
    """Words whose phones have HMMs of their own (Lee, 1988): a list, or a number of the most
    frequent."""
    homophones: float | None = None
    """Treat as function words those that sound like a commoner word and are at least this share of
    all words. It pays under a flat LM."""

    def __post_init__(self) -> None:
        by_word = self.word_states if isinstance(self.word_states, dict) else {"": self.word_states}
        for name, counts in ("phone_states", self.phone_states), ("word_states", by_word):
            for count in counts.values():
                check_range(name, count, 1, MOST_STATES)
        for name, words in self._choices.items():
            if isinstance(words, int):
                check_range(name, words, 0, 10_000)
            elif isinstance(words, str) and (name, words) != ("whole_words", "all"):
                raise SenoneError(f"{name} must be a list of words or a number, not {words!r}")
        check_range("homophones", self.homophones, 1e-6, 1)
        if self.word_states and not self.whole_words:
            raise SenoneError('word_states needs whole_words, such as whole_words = "all"')
        if self.function_words and self.whole_words == "all":
            raise SenoneError('function_words have no phones where whole_words = "all"')

    @property
    def _choices(self) -> dict[str, Words | str]:
        return {"whole_words": self.whole_words, "function_words": self.function_words}

    def modelled(
        self, lexicon: Lexicon, utterances: Sequence[Utterance], states: int
    ) -> tuple[Lexicon, Inventory]:
        """The HMMs, and the lexicon in which each whole word is said by one phone, its spelling."""
        phones = () if self.whole_words == "all" else lexicon.phones
        sizes = dict.fromkeys(map(unit_of, phones), states)
        known = set(map(unit_of, lexicon.phones))
        _check_known("phone_states", self.phone_states, known, "the lexicon")
        sizes |= {phone: count for phone, count in self.phone_states.items() if phone in sizes}
        if self.whole_words or self.function_words or self.homophones:
            vocabulary, counts = _words_by_frequency(lexicon, utterances)
            whole = self._chosen("whole_words", vocabulary, lexicon)
            function_words = self._chosen("function_words", vocabulary, lexicon, but=whole)
            least = max((self.homophones or math.inf) * counts.total(), _LEAST_TIMES)
            common = (
                word
                for key, word in vocabulary.items()
                if counts[key] >= least and key not in whole
            )
            for word in (*function_words.values(), *_homophones(common)):
                used = {unit_of(phone) for way in word.pronunciations for phone in way.phones}
                sizes |= {
                    word_specific_unit(phone, word.key): sizes[phone] for phone in used & set(sizes)
                }
            sizes |= self._sizes_of_words(whole, lexicon, states)
            lexicon = self._with_whole_words(lexicon, whole.values(), vocabulary.values())
        shapes = {unit: Topology.left_to_right(count, self.skips) for unit, count in sizes.items()}
        return lexicon, Inventory.of(shapes)

    def _chosen(
        self, name: str, vocabulary: dict[str, Word], lexicon: Lexicon, but: Iterable[str] = ()
    ) -> dict[str, Word]:
        choice, taken = self._choices[name], set(but)
        free = [key for key, word in vocabulary.items() if key not in taken and _is_speech(word)]
        if isinstance(choice, str | int):
            return {
                key: vocabulary[key] for key in (free[:choice] if isinstance(choice, int) else free)
            }
        keys = [lexicon.key(word) for word in choice]
        if both := [key for key in keys if key in taken]:
            raise SenoneError(f"{examples(both)} cannot be among whole_words and {name} too")
        _check_known(name, keys, set(free), "the transcripts")
        return {key: vocabulary[key] for key in keys}

    def _sizes_of_words(
        self, words: Mapping[str, Word], lexicon: Lexicon, states: int
    ) -> dict[str, int]:
        if isinstance(self.word_states, int):
            given = dict.fromkeys(words, self.word_states)
        else:
            given = {lexicon.key(word): count for word, count in self.word_states.items()}
            _check_known("word_states", given, set(words), "whole_words")

        def usual(word: Word) -> int:
            # Three phones are a fair guess for a digit or a sign.
            ways = [way.phones for way in word.pronunciations] or [("",) * 3]
            sums = (sum(self.phone_states.get(unit_of(p), states) for p in way) for way in ways)
            return min(*sums, MOST_STATES)

        return {
            word_specific_unit(w.label, key): given.get(key) or usual(w) for key, w in words.items()
        }

    def _with_whole_words(
        self, lexicon: Lexicon, whole: Iterable[Word], vocabulary: Iterable[Word]
    ) -> Lexicon:
        entries = {word.label: (Pronunciation((word.label,)),) for word in whole}
        if self.whole_words != "all":
            return lexicon.merged(Lexicon(entries)) if entries else lexicon
        # No other word can be said, so none is kept and none is guessed.
        noises = {word.label: word.pronunciations for word in vocabulary if not _is_speech(word)}
        return Lexicon(noises | entries)


def _words_by_frequency(
    lexicon: Lexicon, utterances: Sequence[Utterance]
) -> tuple[dict[str, Word], Counter[str]]:
    """By key: each in its commonest spelling, and its count."""
    counts = Counter(
        word for utterance in utterances for word in split_words(utterance.text or "", lexicon)
    )
    words: dict[str, Word] = {}
    totals = Counter[str]()
    for word in lexicon.look_up([label for label, _ in counts.most_common()]):
        words.setdefault(word.key, word)
        totals[word.key] += counts[word.label]
    return {key: words[key] for key, _ in totals.most_common()}, totals


def _homophones(words: Iterable[Word]) -> Iterator[Word]:
    """Those whose every pronunciation is also an earlier one's."""
    seen: set[tuple[str, ...]] = set()
    for word in filter(_is_speech, words):
        ways = {tuple(map(unit_of, way.phones)) for way in word.pronunciations}
        if ways and ways <= seen:
            yield word
        seen |= ways


def _is_speech(word: Word) -> bool:
    phones = {phone for way in word.pronunciations for phone in way.phones}
    return bool(phones - {PAUSE, GARBAGE}) if phones else not is_tag(word.label)


def _check_known(name: str, given: Iterable[str], known: set[str], place: str) -> None:
    if lacking := [item for item in given if item not in known]:
        raise SenoneError(f"{name}: not in {place}: {examples(lacking)}. Correct or remove them")
