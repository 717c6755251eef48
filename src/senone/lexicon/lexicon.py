"""The lexicon: listed pronunciations, and a speller for the words that they leave out."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import islice, product
from typing import Any

from senone.corpus.text import Vocabulary, has_links, is_tag, split_words, without_links
from senone.lexicon.letters import Letters
from senone.lexicon.numbers import Language, language_of, readings
from senone.lexicon.pronunciation import (
    GARBAGE,
    PAUSE,
    Pronunciation,
    Pronunciations,
    Speller,
    Word,
)
from senone.lexicon.rules import Rules
from senone.runtime.errors import SenoneError

LONGEST_SPELLED_WORD = 200
_VARIANTS_OF_A_READING = 4
_PROBABILITY = re.compile(r"\t(.*)")


class Lexicon:
    """An immutable mapping from words, in any spelling of their key, to pronunciations.

    A word's pronunciations are kept as one string, an entry, and parsed when asked for, so that a
    large lexicon opens at once. An entry has a line for each: the phones with spaces between them,
    then a tab and the probability unless that is 1.
    """

    def __init__(
        self,
        pronunciations: Mapping[str, Iterable[Pronunciation]] | None = None,
        speller: Speller | None = None,
    ) -> None:
        entries = {word: _encode(ways) for word, ways in (pronunciations or {}).items()}
        entries = {word: entry for word, entry in entries.items() if entry}
        self._vocabulary, self._entries = _joined(Vocabulary(entries), list(entries.values()))
        self._speller = speller

    @classmethod
    def from_entries(cls, words: Sequence[str], entries: Sequence[str]) -> "Lexicon":
        """The lexicon of `words`, which may recur, and the entry of each."""
        return cls._of(*_joined(Vocabulary(words), entries), None)

    @classmethod
    def _of(cls, words: Vocabulary, entries: Sequence[str], speller: Speller | None) -> "Lexicon":
        lexicon = cls.__new__(cls)
        lexicon._vocabulary, lexicon._entries, lexicon._speller = words, entries, speller
        return lexicon

    @property
    def speller(self) -> Speller | None:
        """What pronounces the words that are not listed."""
        return self._speller

    @property
    def is_dictionary(self) -> bool:
        """Whether it rests on listed words, and not on letters or rules."""
        return not isinstance(self._speller, Letters | Rules)

    @property
    def spellings(self) -> Sequence[str]:
        """The listed words as the user first wrote them."""
        return self._vocabulary.words

    @cached_property
    def phones(self) -> tuple[str, ...]:
        """The phones of the listed words, sorted, without PAUSE and GARBAGE."""
        text = _PROBABILITY.sub("", "\n".join(self._entries)).replace("\n", " ")
        return tuple(sorted(set(text.split(" ")) - {"", PAUSE, GARBAGE}))

    def __len__(self) -> int:
        return len(self._entries)

    def __contains__(self, word: object) -> bool:
        return word in self._vocabulary

    def items(self) -> Iterator[tuple[str, Pronunciations]]:
        """The key and the pronunciations of each listed word, in the order of `spellings`."""
        return zip(self._vocabulary.keys, map(_decode, self._entries), strict=True)

    def lines(self) -> Iterator[tuple[str, str]]:
        """Far quicker than `items`: a key and phones with spaces, for each pronunciation."""
        for key, entry in zip(self._vocabulary.keys, self._entries, strict=True):
            for line in entry.split("\n"):
                yield key, line.partition("\t")[0]

    def key(self, word: str) -> str:
        """The key of the entry that pronounces `word`, or else the word's own."""
        index = self._find(word)
        return self._vocabulary.own_key(word) if index is None else self._vocabulary.keys[index]

    def pronounce(self, word: str) -> Pronunciations:
        """The ways to say one word; none if it is unknown."""
        return self.look_up([word])[0].pronunciations

    def words_of(self, text: str) -> list[Word]:
        """The words of a transcript."""
        return self.look_up(split_words(text, self))

    def look_up(self, words: Sequence[str]) -> list[Word]:
        """Each of `words`, with one call of the speller for all that are not listed."""
        found: dict[str, Word] = {}
        unlisted: dict[str, str] = {}
        for word in dict.fromkeys(words):
            index = self._find(word)
            if index is None:
                unlisted[word] = self._vocabulary.own_key(word)
            else:
                found[word] = Word(word, self._vocabulary.keys[index], _parse(self._entries[index]))
        if unlisted:
            guesses = self._guess(unlisted.values())
            found |= {word: Word(word, key, guesses.get(key, ())) for word, key in unlisted.items()}
        return [found[word] for word in words]

    def covering(self, words: Iterable[str]) -> "Lexicon":
        """A copy that also lists those of `words` that it can pronounce.

        Of several spellings of a new word, the most frequent is kept.
        """
        missing = [word for word, _ in Counter(words).most_common() if self._find(word) is None]
        new = Vocabulary(missing, self._vocabulary.turkish if self._entries else None)
        guesses = self._guess(new.keys)
        added = {
            word: _encode(ways)
            for word, key in zip(new.words, new.keys, strict=True)
            if (ways := guesses.pop(key, ()))
        }
        vocabulary = Vocabulary([*self.spellings, *added], new.turkish)
        return self._of(vocabulary, [*self._entries, *added.values()], self._speller)

    def merged(self, other: "Lexicon") -> "Lexicon":
        """The words of both. Where both have a word or a speller, that of `other` is taken."""
        replaced = set(map(self._vocabulary.find, other.spellings))
        kept = [index for index in range(len(self)) if index not in replaced]
        words = Vocabulary([*(self.spellings[index] for index in kept), *other.spellings])
        entries = [*(self._entries[index] for index in kept), *other._entries]
        return self._of(*_joined(words, entries), other._speller or self._speller)

    def with_speller(self, speller: Speller | None) -> "Lexicon":
        """A copy in which `speller` pronounces the words that are not listed."""
        return self._of(self._vocabulary, self._entries, speller)

    def with_probabilities(self, probabilities: Mapping[str, Sequence[float]]) -> "Lexicon":
        """A copy with new probabilities, in (0, 1], for each pronunciation of some listed words."""
        entries = list(self._entries)
        for key, values in probabilities.items():
            index = self._vocabulary.find(key)
            if index is None:
                raise KeyError(key)
            pairs = zip(_decode(entries[index]), values, strict=True)
            entries[index] = _encode(Pronunciation(way.phones, value) for way, value in pairs)
        return self._of(self._vocabulary, entries, self._speller)

    def to_json(self) -> dict[str, Any]:
        """Plain data for a model file. Of spellers, only `Letters` and `Rules` are included."""
        return {
            "words": list(self.spellings),
            "entries": list(self._entries),
            "turkish": self._vocabulary.turkish,
            "letters": isinstance(self._speller, Letters),
            "rules": self._speller.text if isinstance(self._speller, Rules) else None,
        }

    @classmethod
    def from_json(cls, data: Any) -> "Lexicon":
        """The lexicon that `to_json` described."""
        try:
            words, entries, rules = data["words"], data["entries"], data["rules"]
            if not isinstance(words, list) or not isinstance(entries, list):
                raise TypeError("expected lists")
            if len(words) != len(entries):
                raise ValueError("words and entries differ in number")
            _check_entries(entries)
            speller = Rules(rules) if rules else Letters() if data["letters"] else None
            return cls._of(Vocabulary(words, bool(data["turkish"])), tuple(entries), speller)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise SenoneError(f"the stored lexicon is damaged ({error})") from error

    def _find(self, word: str) -> int | None:
        index = self._vocabulary.find(word)
        if index is None and self._entries and has_links(word):
            return self._vocabulary.find(without_links(word))
        return index

    @cached_property
    def _language(self) -> Language | None:
        return language_of(self)

    def _guess(self, keys: Iterable[str]) -> dict[str, Pronunciations]:
        """Pronunciations for unlisted words: numbers from their words, others by the speller."""
        keys = [k for k in dict.fromkeys(keys) if len(k) <= LONGEST_SPELLED_WORD and not is_tag(k)]
        signed = [key for key in keys if not key.isalpha()]
        language = self._language if signed else None
        numbers = {key: ways for key in signed if language and (ways := readings(key, language))}
        parts = sorted({part for ways in numbers.values() for way in ways for part in way})
        said = {p: _parse(self._entries[i]) for p in parts if (i := self._find(p)) is not None}
        rest = [
            word for word in dict.fromkeys(keys + parts) if not (word in numbers or word in said)
        ]
        if rest and self._speller:
            said.update(zip(rest, self._speller.spell(rest), strict=True))
        for key, ways in numbers.items():
            said[key] = tuple(
                Pronunciation(
                    tuple(phone for part in choice for phone in part.phones),
                    math.prod(part.probability for part in choice),
                )
                for way in ways
                for choice in islice(
                    product(*(said.get(part, ()) for part in way)), _VARIANTS_OF_A_READING
                )
            )
        return said


def _encode(pronunciations: Iterable[Pronunciation]) -> str:
    lines = []
    for way in pronunciations:
        if not (way.phones and 0 < way.probability <= 1):
            raise ValueError(f"{way} needs phones, and a probability in (0, 1]")
        weight = "" if way.probability == 1 else f"\t{float(way.probability)!r}"
        lines.append(" ".join(way.phones) + weight)
    return "\n".join(lines)


def _decode(entry: str) -> Pronunciations:
    ways = []
    for line in entry.split("\n"):
        phones, _, probability = line.partition("\t")
        ways.append(Pronunciation(tuple(phones.split(" ")), float(probability or 1)))
    return tuple(ways)


_parse = lru_cache(maxsize=1 << 15)(_decode)


def _joined(words: Vocabulary, entries: Sequence[str]) -> tuple[Vocabulary, Sequence[str]]:
    """One word and entry for each key. Of equal pronunciations, the first stays."""
    firsts = words.firsts
    if len(firsts) == len(entries):
        return words, entries
    joined = list(entries)
    recurring: dict[int, list[str]] = {}
    for index in sorted(set(range(len(entries))).difference(firsts.values())):
        first = firsts[words.keys[index]]
        recurring.setdefault(first, [entries[first]]).append(entries[index])
    for first, group in recurring.items():
        lines: dict[str, str] = {}
        for line in "\n".join(group).split("\n"):
            lines.setdefault(line.partition("\t")[0], line)
        joined[first] = "\n".join(lines.values())
    kept = sorted(firsts.values())
    return Vocabulary([words.words[i] for i in kept], words.turkish), [joined[i] for i in kept]


def _check_entries(entries: list[str]) -> None:
    text = "\n".join(entries)
    if not all(0 < float(value) <= 1 for value in _PROBABILITY.findall(text)):
        raise ValueError("a probability is out of range")
    if entries and "  " in f" {text} ".replace("\n", " ").replace("\t", " "):
        raise ValueError("a phone is empty")
