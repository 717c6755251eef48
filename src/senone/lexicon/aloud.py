"""A lexicon's words for what is not said as it is written: readings, and phones in braces."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Protocol

from senone.corpus.orthography import Orthography
from senone.corpus.spelling import GIVEN_PHONES, INVISIBLE, UNSPACED, is_tag
from senone.corpus.text import is_letter, is_punctuation
from senone.corpus.unspaced import segment
from senone.labels.ipa import ipa_of
from senone.lexicon.english import LETTER_NAMES, UNUSUAL_WORD, reader_for
from senone.lexicon.networks import (
    ANY_SOUND,
    AS_WRITTEN,
    either,
    likeliest_variants,
    network_of,
    words_in,
)
from senone.lexicon.numbers import SOFT_HYPHEN, Language
from senone.lexicon.pronunciation import LONGEST_SPELLED_WORD, Phones, Word, unit_of
from senone.lexicon.readings import plain_form

_BRACES = re.compile(r"\{ *([^{}\s]+(?: +[^{}\s]+)*) *\}")


class Entries(Protocol):
    """What is asked of a `Lexicon`."""

    @property
    def is_dictionary(self) -> bool: ...
    @property
    def is_english(self) -> bool: ...
    @property
    def language(self) -> Language | None: ...
    @property
    def orthography(self) -> Orthography: ...
    @property
    def phones(self) -> Phones: ...
    @property
    def prefixes(self) -> dict[str, bool]: ...
    def key(self, word: str) -> str: ...
    def __contains__(self, word: object) -> bool: ...


class ReadingAloud:
    """Finds the patterns of tokens, and makes networks of a lexicon's words from them."""

    def __init__(self, lexicon: Entries) -> None:
        self._lexicon = lexicon

    def pattern(self, token: str) -> str:
        """The readings of an unlisted token, out of context; none if it is an ordinary word."""
        lexicon = self._lexicon
        if len(token) > LONGEST_SPELLED_WORD or is_tag(token) or token in ("", "#0"):
            return ""  # The last is Kaldi's symbol for backing off.
        has_signs = not token.isalpha() and self._has_signs(token)
        if has_signs or (UNUSUAL_WORD.fullmatch(token) and lexicon.is_english):
            if (language := lexicon.language) is None or token[0] == "{":
                return ""
            way = reader_for(language).token(plain_form(token))
            return way and either(way, ANY_SOUND * language.is_guess if has_signs else AS_WRITTEN)
        if not token.isascii() and UNSPACED.search(token) and all(map(is_letter, token)):
            parts = segment(token, lexicon.prefixes) if lexicon.is_dictionary else []
            return token * (len(parts) > 1 and all(part in lexicon for part in parts))
        return ""

    def _has_signs(self, token: str) -> bool:
        """Digits and signs that are no letters of the language."""
        marks = self._lexicon.orthography.marks + INVISIBLE
        others = [c for c in token if not is_letter(c)]
        return len(others) == len(token) or any(
            c not in marks and not is_punctuation(c) for c in others
        )

    def spellings(self, term: str) -> list[tuple[str, str]]:
        """The words for one of a pattern: what a reading shows, and what is looked up."""
        lexicon, whole = self._lexicon, term.replace(SOFT_HYPHEN, "")
        if term in LETTER_NAMES:
            names = (f"{term.lower()}.", term.lower()) if lexicon.is_dictionary else ()
            listed = (name for name in names if name in lexicon)
            return [(term, next(listed, LETTER_NAMES[term]))]
        if UNSPACED.search(term):
            parts = segment(whole, lexicon.prefixes)
        elif lexicon.is_dictionary and whole != term and whole not in lexicon:
            parts = [*filter(None, term.split(SOFT_HYPHEN))]
        else:
            parts = [whole] if whole else []
        return [(part + SOFT_HYPHEN * (n < len(parts)), part) for n, part in enumerate(parts, 1)]

    def spoken_words(self, patterns: Iterable[str]) -> list[str]:
        """All that are looked up for some patterns."""
        terms = {term: None for pattern in patterns for term in words_in(pattern)}
        plain = (term for term in terms if term not in (AS_WRITTEN, ANY_SOUND))
        return [spelling for term in plain for _, spelling in self.spellings(term)]

    def words(
        self, tokens: Sequence[tuple[str, str]], look_up: Callable[[list[str]], list[Word]]
    ) -> list[Word | None]:
        """For each label and pattern; None where no reading can be pronounced."""
        labels = [label for label, pattern in tokens if AS_WRITTEN in pattern]
        needed = [*dict.fromkeys([*labels, *self.spoken_words(pattern for _, pattern in tokens)])]
        entries = dict(zip(needed, look_up(needed), strict=True))
        terms: dict[str, list[Word]] = {ANY_SOUND: [Word(ANY_SOUND, ANY_SOUND, ())]}
        for term in {term for _, pattern in tokens for term in words_in(pattern)}:
            if term not in (AS_WRITTEN, ANY_SOUND):
                parts = [replace(entries[s], label=shown) for shown, s in self.spellings(term)]
                if all(part.pronunciations for part in parts):
                    terms[term] = parts
        words: list[Word | None] = []
        for label, pattern in tokens:
            terms.pop(AS_WRITTEN, None)
            if label in entries and entries[label].pronunciations:
                terms[AS_WRITTEN] = [entries[label]]
            network = network_of(pattern, terms)
            if network and pattern != label and (language := self._lexicon.language):
                network = replace(network, is_guess=language.is_guess and language.code != "en")
            variants = likeliest_variants(network) if network else ()
            key = f"{self._lexicon.key(label)} {pattern}"  # No entry has it.
            words.append(Word(label, key, variants, network=network) if variants else None)
        return words

    def given_phones(self, text: str) -> list[re.Match[str]]:
        """The braces that hold ARPAbet, IPA or the lexicon's phones, and so are no notes."""
        return [
            braces
            for braces in _BRACES.finditer(text)
            if GIVEN_PHONES.fullmatch(braces[0]) or self.own_phones(braces[1].split())
        ]

    def own_phones(self, phones: Sequence[str]) -> Phones:
        """Some phones as the lexicon writes them; none if it lacks one."""
        if all(unit_of(phone) in self._units for phone in phones):
            return tuple(phones)
        symbols = ((ipa_of(p) if p.isupper() else p.strip("ˈˌː")) or p for p in phones)
        own = tuple(self._by_ipa.get(symbol.replace("g", "ɡ"), "") for symbol in symbols)
        return own if all(own) else ()

    @cached_property
    def _units(self) -> set[str]:
        return {*map(unit_of, self._lexicon.phones)}

    @cached_property
    def _by_ipa(self) -> dict[str, str]:
        phones = self._lexicon.phones[::-1] if self._lexicon.is_dictionary else ()
        symbols = {ipa_of(phone) or phone: phone for phone in phones}
        return symbols | ({"r": symbols["ɹ"]} if "ɹ" in symbols and "r" not in symbols else {})
