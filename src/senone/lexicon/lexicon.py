"""The lexicon: listed pronunciations, and a speller for the words that they leave out."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import astuple
from functools import cached_property
from typing import Any, Protocol

from senone.corpus.orthography import Orthography
from senone.corpus.text import Vocabulary
from senone.lexicon.aloud import ReadingAloud
from senone.lexicon.backoff import UnitBackoff
from senone.lexicon.context import words_in_context
from senone.lexicon.entries import (
    PROBABILITY,
    check_entries,
    decode,
    encode,
    merge_duplicates,
)
from senone.lexicon.espeak import Espeak
from senone.lexicon.finding import WordFinder
from senone.lexicon.guessing import guessed
from senone.lexicon.letters import Letters
from senone.lexicon.networks import AS_WRITTEN
from senone.lexicon.numbers import Language, language_named, language_of
from senone.lexicon.pronunciation import (
    GARBAGE,
    LONGEST_SPELLED_WORD,
    PAUSE,
    Pronunciation,
    Pronunciations,
    Speller,
    Word,
)
from senone.lexicon.rules import Rules
from senone.runtime.errors import SenoneError
from senone.runtime.progress import log

_SAMPLE = 5000  # characters, that show a language
_NEEDS_LANGUAGE = re.compile(r"[\d&%@]|[a-z] [A-Z]{2}")
_ENGLISH_DIGITS = ("two", "three", "four", "five", "six", "seven", "eight", "nine")
_ENTRIES_AT_ONCE = 20_000


class UnitMapping(Protocol):
    """Turns pronunciations in a lexicon's own letters or phones into the units of a model."""

    def map(self, words: Sequence[Word], lexicon: "Lexicon") -> list[Word]:
        """`words`, as `lexicon` pronounces them, with new pronunciations."""


class Lexicon:
    """An immutable mapping from words, in any spelling of their key, to pronunciations.

    Words that differ only in case keep their own pronunciations, and match as written first.

    Parameters
    ----------
    pronunciations
        The variants of each word.
    speller
        What pronounces OOV words: `Letters`, `Rules` or a G2P model.

    Examples
    --------
    >>> lexicon = Lexicon({"a": [Pronunciation(("AH",))]}, Letters())
    >>> [word.pronunciations[0].phones for word in lexicon.words_of("A cat!")]
    [('AH',), ('c', 'a', 't')]
    """

    word_list: Sequence[str] = ()
    """Words to recognise even if the language model lacks them. They need not be listed."""
    mapping: UnitMapping | None = None
    """It has the last say in `look_up`. With it, the listed words may have any phones."""
    _is_trained = False
    """Whether the phones of the listed words are all that there are HMMs for."""
    _language: Language | None = None
    """That of the training transcripts, if they needed one."""

    def __init__(
        self,
        pronunciations: Mapping[str, Iterable[Pronunciation]] | None = None,
        speller: Speller | None = None,
    ) -> None:
        entries = {word: encode(ways) for word, ways in (pronunciations or {}).items()}
        entries = {word: entry for word, entry in entries.items() if entry}
        self._vocabulary, self._entries = merge_duplicates([*entries], [*entries.values()])
        self._speller = speller

    @classmethod
    def from_entries(cls, words: Sequence[str], entries: Sequence[str]) -> "Lexicon":
        """The lexicon of `words`, which may recur, and the entry of each."""
        return cls()._with_entries(*merge_duplicates(words, entries))

    def _with_entries(self, words: Vocabulary, entries: Sequence[str]) -> "Lexicon":
        lexicon = Lexicon(speller=self._speller)
        lexicon._vocabulary, lexicon._entries = words, entries
        lexicon.word_list, lexicon._is_trained = self.word_list, self._is_trained
        lexicon.mapping, lexicon._language = self.mapping, self._language
        return lexicon

    def _as_trained(self) -> "Lexicon":
        """A copy that spells new words in the units, and so the orthography, of the listed ones."""
        lexicon = self._with_entries(self._vocabulary, self._entries)
        lexicon._is_trained = bool(self._entries)
        if isinstance(self._speller, Letters) and self._entries:
            lines = PROBABILITY.sub("", "\n".join(self._entries)).split("\n")
            lexicon._speller = Letters.of_pronunciations(lines)
        return lexicon

    @property
    def speller(self) -> Speller | None:
        """What pronounces the words that are not listed."""
        return self._speller

    @property
    def is_dictionary(self) -> bool:
        """Whether it rests on listed words, and not on letters or rules."""
        return self._finder.is_dictionary

    @property
    def spellings(self) -> Sequence[str]:
        """The listed words as the user first wrote them."""
        return self._vocabulary.words

    @property
    def orthography(self) -> Orthography:
        """The marks that are letters: those that the speller reads, or that the entries show."""
        return self._finder.orthography

    @cached_property
    def phones(self) -> tuple[str, ...]:
        """The phones of the listed words, sorted, without PAUSE and GARBAGE."""
        phones: set[str] = set()
        for first in range(0, len(self), _ENTRIES_AT_ONCE):
            text = "\n".join(self._entries[first : first + _ENTRIES_AT_ONCE])
            phones.update(PROBABILITY.sub("", text).replace("\n", " ").split(" "))
        return tuple(sorted(phones - {"", PAUSE, GARBAGE}))

    @cached_property
    def language(self) -> Language | None:
        """That in which numbers and signs are read, if it is known and CLDR spells it."""
        return self._language or self._language_of(self.spellings)

    @cached_property
    def is_english(self) -> bool:
        """Whether `language` is. Where it is not, this is quick to tell."""
        named = self._language or isinstance(self._speller, Espeak)
        is_possible = named or all(digit in self for digit in _ENGLISH_DIGITS)
        return bool(is_possible and self.language and self.language.code == "en")

    @property
    def prefixes(self) -> dict[str, bool]:
        """Those of the listed words in scripts without spaces, as `Vocabulary` gives them."""
        return self._vocabulary.prefixes

    @property
    def aloud(self) -> ReadingAloud:
        """What reads the tokens that are not said as they are written."""
        return ReadingAloud(self)

    def __len__(self) -> int:
        return len(self._entries)

    def __contains__(self, word: object) -> bool:
        finder = self._finder
        return isinstance(word, str) and bool(finder.index(word) is not None or finder.split(word))

    def items(self) -> Iterator[tuple[str, Pronunciations]]:
        """The key and the pronunciations of each listed word, in the order of `spellings`."""
        return zip(self._vocabulary.keys, map(decode, self._entries), strict=True)

    def lines(self) -> Iterator[tuple[str, str]]:
        """Far quicker than `items`: a key and phones with spaces, for each pronunciation."""
        for key, entry in zip(self._vocabulary.keys, self._entries, strict=True):
            for line in entry.split("\n"):
                yield key, line.partition("\t")[0]

    def key(self, word: str) -> str:
        """The key of the entry that pronounces `word`, or else that of the word itself."""
        index = self._finder.find(word)
        return self._finder.fold(word) if index is None else self._finder.key_at(index)

    def pronounce(self, word: str) -> Pronunciations:
        """The ways to say one word; none if it is unknown."""
        return self.look_up([word])[0].pronunciations

    def words_of(self, text: str) -> list[Word]:
        """The words of a transcript."""
        return words_in_context([text], self)[0][0]

    def look_up(self, words: Sequence[str]) -> list[Word]:
        """Each of `words`, with one call of the speller for all that are not listed."""
        patterns = self._patterns(words)
        plain = [word for word in dict.fromkeys(words) if word not in patterns]
        results = dict(zip(plain, self._as_written(plain), strict=True))
        for word, read in zip(patterns, self.read([*patterns.items()]), strict=True):
            results[word] = read or self._as_written([word])[0]
        return [results[word] for word in words]

    def plain_keys(self, words: Sequence[str]) -> list[str]:
        """Far quicker than `look_up`: the key of each unlisted word that has a unit a letter.

        The others get an empty key, and so may some that have.
        """
        speller = self._speller
        lone = speller.lone_letters(self.phones) if isinstance(speller, Letters) else ""
        is_usual = lone and self._is_trained and not self.mapping
        if not is_usual or self._finder.has_capitals or self.is_english:
            return [""] * len(words)
        vocabulary = Vocabulary(words, self._vocabulary.turkish)
        is_plain = re.compile(f"[{lone}]{{1,{LONGEST_SPELLED_WORD}}}").fullmatch
        pairs = zip(vocabulary.keys, self._vocabulary.find_all(vocabulary), strict=True)
        return [key if index is None and is_plain(key) else "" for key, index in pairs]

    def read(self, tokens: Sequence[tuple[str, str]]) -> list[Word | None]:
        """Each label with the readings of its pattern, or None if none can be pronounced."""
        return self.aloud.words(tokens, self._as_written) if tokens else []

    def _patterns(self, words: Iterable[str]) -> dict[str, str]:
        """Of those unlisted words that have one."""
        unlisted = (word for word in dict.fromkeys(words) if self._finder.find(word) is None)
        aloud = self.aloud
        return {word: pattern for word in unlisted if (pattern := aloud.pattern(word))}

    def _as_written(self, words: Sequence[str]) -> list[Word]:
        results: dict[str, Word] = {}
        oov_keys: dict[str, str] = {}
        for word in dict.fromkeys(words):
            if (index := self._finder.find(word)) is not None:
                results[word] = Word(word, self._finder.key_at(index), self._finder.variants(index))
            elif word[:1] == "{" and self.aloud.given_phones(word):
                results[word] = Word(word, word, self._given(word))
            else:
                oov_keys[word] = self._finder.fold(word)
        guesses = guessed(self._finder, oov_keys.values(), self._speller)
        for word, key in oov_keys.items():
            results[word] = self.in_trained_units(Word(word, key, guesses.get(key, ())))
        if self.mapping:
            results = dict(zip(results, self.mapping.map([*results.values()], self), strict=True))
        return [results[word] for word in words]

    def oov(self, words: Iterable[str]) -> list[str]:
        """Those of `words` that need the speller, as they and their parts are unlisted."""
        keys = {word: self._finder.fold(word) for word in words if self._finder.find(word) is None}
        by_parts = guessed(self._finder, (key for key in keys.values() if not key.isalpha()))
        tokens = [
            (word, way.replace(AS_WRITTEN, "?")) for word, way in self._patterns(keys).items()
        ]
        readings = self.aloud.words(tokens, self._only_listed)
        said = {word.label for word in readings if word} | {*filter(self._given, keys)}
        return [word for word, key in keys.items() if not (by_parts.get(key) or word in said)]

    def _only_listed(self, words: Sequence[str]) -> list[Word]:
        return [Word(word, word, self._finder.listed(word)) for word in words]

    def _given(self, word: str) -> Pronunciations:
        """The phones in braces, if there are units for them."""
        if word[:1] != "{" or not self.aloud.given_phones(word):
            return ()
        phones = self.aloud.own_phones(given := word[1:-1].split())
        return (Pronunciation(phones or tuple(given)),) if phones or self.mapping else ()

    def unseen_letters(self, word: Word) -> str:
        """Which of a word's letters or phones training never saw, and what stands in for them."""
        pairs = word.substitutions
        if word.pronunciations and not word.network and self.oov([word.label]):
            pairs += getattr(self._speller, "substitutions", lambda _: ())(word.key)
        return ", ".join(f"{letter} as {' '.join(units) or 'silent'}" for letter, units in pairs)

    def for_training(self, transcripts: Iterable[str]) -> "Lexicon":
        """A copy that may gain units. If it spells by letters, it learns their orthography."""
        lexicon = self._with_entries(self._vocabulary, self._entries)
        lexicon._is_trained, lexicon.mapping = False, None
        transcripts = [*transcripts]
        if isinstance(self._speller, Letters) and not self._entries:
            lexicon._speller = Letters(Orthography.learn(transcripts))
        if any(map(_NEEDS_LANGUAGE.search, transcripts)):
            lexicon._language = self._language or self._language_of(transcripts)
            if lexicon._language and lexicon._language.is_guess and not self._language:
                log.info(
                    f"Reading numbers and signs as {lexicon._language.name}, by the text's look"
                )
        return lexicon

    def covering(self, words: Iterable[str]) -> "Lexicon":
        """A copy that also lists those of `words` that it can pronounce, to train on them.

        Of several spellings of a new word, the most frequent is kept. Words that the copy spells
        later back off to the units of those that it lists. Of a number or the like, it lists the
        words of the readings.
        """
        counts = Counter(words)
        patterns = self._patterns(counts)
        counts.update(self.aloud.spoken_words(patterns.values()))
        missing = [word for word, _ in counts.most_common() if self._finder.find(word) is None]
        missing = [word for word in missing if word not in patterns and word[:1] != "{"]
        new = Vocabulary(missing, self._vocabulary.turkish if self._entries else None)
        keys = [*map(self._finder.fold, missing)] if self._finder.has_capitals else new.keys
        guesses = guessed(self._finder, keys, self._speller)
        added = {
            word: encode(ways)
            for word, key in zip(missing, keys, strict=True)
            if (ways := guesses.pop(key, ()))
        }
        vocabulary = Vocabulary([*self.spellings, *added], new.turkish, keep_case=True)
        covered = self._with_entries(vocabulary, [*self._entries, *added.values()])._as_trained()
        if self.word_list:
            rest = covered.look_up([w for w in self.word_list if covered._finder.find(w) is None])
            covered = covered.merged(Lexicon({word.label: word.pronunciations for word in rest}))
        return covered.with_word_list(())

    def merged(self, other: "Lexicon") -> "Lexicon":
        """The words of both. Where both have a word or a speller, that of `other` is taken."""
        finder, by_key = self._finder, self._vocabulary.find_all(other._vocabulary)
        replaced = set(map(finder.index, other.spellings) if finder.has_capitals else by_key)
        kept = [index for index in range(len(self)) if index not in replaced]
        words = [*(self.spellings[index] for index in kept), *other.spellings]
        entries = [*(self._entries[index] for index in kept), *other._entries]
        lexicon = self._with_entries(*merge_duplicates(words, entries))
        lexicon._speller = other._speller or self._speller
        return lexicon

    def with_speller(self, speller: Speller | None) -> "Lexicon":
        """A copy in which `speller` pronounces the words that are not listed."""
        lexicon = self._with_entries(self._vocabulary, self._entries)
        lexicon._speller = speller
        return lexicon

    def with_mapping(self, mapping: UnitMapping) -> "Lexicon":
        """A copy whose pronunciations go through `mapping`."""
        lexicon = copy(self)
        lexicon.mapping, lexicon._is_trained = mapping, False
        return lexicon

    def with_word_list(self, words: Iterable[str]) -> "Lexicon":
        """A copy with `words` as its `word_list`."""
        lexicon = copy(self)
        lexicon.word_list = tuple(words)
        return lexicon

    def with_probabilities(self, probabilities: Mapping[str, Sequence[float]]) -> "Lexicon":
        """A copy with new probabilities, in (0, 1], for each pronunciation of some listed words."""
        entries = list(self._entries)
        for key, values in probabilities.items():
            index = self._vocabulary.find(key)
            if index is None:
                raise KeyError(key)
            pairs = zip(decode(entries[index]), values, strict=True)
            entries[index] = encode(Pronunciation(way.phones, value) for way, value in pairs)
        return self._with_entries(self._vocabulary, entries)

    def to_json(self) -> dict[str, Any]:
        """Plain data for a model file. Of spellers, only `Letters` and `Rules` are included."""
        return {
            "words": list(self.spellings),
            "entries": list(self._entries),
            "turkish": self._vocabulary.turkish,
            "letters": isinstance(self._speller, Letters),
            "rules": self._speller.text if isinstance(self._speller, Rules) else None,
        } | ({"language": [*astuple(self._language)]} if self._language else {})

    @classmethod
    def from_json(cls, data: Any) -> "Lexicon":
        """The lexicon that `to_json` described."""
        try:
            words, entries, rules = data["words"], data["entries"], data["rules"]
            if not isinstance(words, list) or not isinstance(entries, list):
                raise TypeError("expected lists")
            if len(words) != len(entries):
                raise ValueError("words and entries differ in number")
            check_entries(entries)
            speller = Rules(rules) if rules else Letters() if data["letters"] else None
            vocabulary = Vocabulary(words, bool(data["turkish"]), keep_case=True)
            lexicon = cls(speller=speller)
            if language := data.get("language"):
                lexicon._language = Language.checked(*language)
            return lexicon._with_entries(vocabulary, tuple(entries))._as_trained()
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise SenoneError(f"the stored lexicon is damaged ({error})") from error

    @cached_property
    def _finder(self) -> WordFinder:
        return WordFinder(self._vocabulary, self._entries, self._speller)

    def _language_of(self, lines: Sequence[str]) -> Language | None:
        step = sum(map(len, lines)) // _SAMPLE + 1
        sample = " ".join(lines[::step])[: 2 * _SAMPLE]
        if isinstance(self._speller, Espeak):
            return language_named(self._speller.language, sample)
        return language_of(self, sample)

    @cached_property
    def _backoff(self) -> UnitBackoff:
        return UnitBackoff(self.phones)

    def in_trained_units(self, word: Word) -> Word:
        """A spelled word, with the nearest units in place of those that have no HMM."""
        if self.is_dictionary or not (self._is_trained and word.pronunciations):
            return word
        phones = [phone for way in word.pronunciations for phone in way.phones]
        if (nearest := self._backoff.substitutions(phones)) is None:
            return Word(word.label, word.key, ())
        if not nearest:
            return word
        ways = (
            Pronunciation(units, way.probability)
            for way in word.pronunciations
            if (units := tuple(unit for p in way.phones for unit in nearest.get(p, (p,))))
        )
        inexact = tuple(pair for pair in nearest.items() if pair[0] != "".join(pair[1]))
        return Word(word.label, word.key, tuple(ways), inexact)
