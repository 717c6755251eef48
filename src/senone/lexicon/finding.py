"""Which entry of a lexicon a written word means: by its key, its plain letters or its clitics."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property

from senone.corpus.orthography import Orthography
from senone.corpus.text import Vocabulary, without_links
from senone.lexicon.clitics import Clitics
from senone.lexicon.entries import decode_cached
from senone.lexicon.espeak import Espeak
from senone.lexicon.letters import Letters, unaccented
from senone.lexicon.pronunciation import Pronunciations, Speller
from senone.lexicon.rules import Rules

_SAMPLE = 20_000  # words, whose letters are counted
_RARE_LETTER = 0.001  # of a dictionary's words, at most, have it


class WordFinder:
    """The listed words of a lexicon. Its speller tells which marks and accents count."""

    def __init__(self, words: Vocabulary, entries: Sequence[str], speller: Speller | None) -> None:
        self._vocabulary, self._entries, self._speller = words, entries, speller
        self.is_dictionary = not isinstance(speller, Letters | Rules | Espeak)

    @cached_property
    def orthography(self) -> Orthography:
        """That which the speller reads, or else that which the entries show."""
        if isinstance(self._speller, Letters | Rules | Espeak):
            return self._speller.orthography
        return Orthography.of_dictionary(self._vocabulary)

    @cached_property
    def has_capitals(self) -> bool:
        """Whether some capitals are letters of their own."""
        return not self.is_dictionary and bool(self.orthography.capitals)

    def fold(self, word: str) -> str:
        """The key that `word` would have, whatever it matches."""
        return self.orthography.key(word) if self.has_capitals else self._vocabulary.fold(word)

    def key_at(self, index: int) -> str:
        """That of an entry."""
        keys = self._vocabulary.keys
        return self.fold(self._vocabulary.words[index]) if self.has_capitals else keys[index]

    def index(self, word: str) -> int | None:
        """The entry of the word as it stands."""
        index = self._vocabulary.find(word)
        if index is not None and self.has_capitals:
            return index if self.fold(self._vocabulary.words[index]) == self.fold(word) else None
        return index

    def listed(self, word: str) -> Pronunciations:
        """The pronunciations of the entry that `index` gives."""
        return () if (index := self.index(word)) is None else self.variants(index)

    def variants(self, index: int) -> Pronunciations:
        """The pronunciations of an entry."""
        return decode_cached(self._entries[index])

    def find(self, word: str) -> int | None:
        """The entry of a word, or else of what is left without its links and foreign accents."""
        index = self.index(word)
        if index is not None or not self._entries or (word.isascii() and word.isalnum()):
            return index
        if self.split(word):
            return None
        if not word.isalpha():
            index = self.index(without_links(word, self.orthography.marks))
        if index is None and not isinstance(self._speller, Letters):
            index = self.index("".join(map(self._unaccented, self.fold(word))))
        return index

    def split(self, word: str, *, any_host: bool = False) -> tuple[str, ...]:
        """The clitics and the host of a word, if it has them."""
        if word.isalnum() and "ʼ" not in word:
            return ()
        if not self.is_dictionary and (
            isinstance(self._speller, Letters) or "'" in self.orthography.marks
        ):
            return ()
        parts = self._clitics.split(self.fold(word))
        if any_host and not parts and "'" not in self.orthography.marks:
            return self._clitics.split(self.fold(word), any_host=True)
        return parts

    @cached_property
    def _clitics(self) -> Clitics:
        return Clitics(self._vocabulary.keys, self.listed)

    @cached_property
    def _letter_counts(self) -> Counter[str]:
        return Counter("".join(self._vocabulary.keys[:: len(self._entries) // _SAMPLE + 1]))

    def _unaccented(self, letter: str) -> str:
        """Without its diacritics, if the dictionary does not write them, as with Russian stress."""
        if (base := unaccented(letter)) == letter:
            return letter
        is_read = isinstance(self._speller, Rules) and letter in self._speller.letters
        is_used = self._letter_counts[letter] > _RARE_LETTER * min(len(self._entries), _SAMPLE)
        return letter if is_read or is_used else base
