"""Grapheme-to-phoneme conversion (G2P) by a joint-sequence model (Bisani and Ney, 2008).

Each entry is divided into graphones, pairs of a letter and its phones, and an n-gram model gives
the probability of any sequence of graphones. A new word gets the likeliest ones that spell it.
"""

import math
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, compress, pairwise, repeat
from typing import Any, Self

import numpy as np

from senone import lm
from senone.corpus.orthography import DIGITS, has_tone_digits
from senone.corpus.text import is_tag, normalise
from senone.lexicon.g2p_align import align_letters
from senone.lexicon.g2p_search import best_paths
from senone.lexicon.letters import with_jamo
from senone.lexicon.lexicon import Lexicon
from senone.lexicon.pronunciation import GARBAGE, PAUSE, Phones, Pronunciation, Pronunciations
from senone.lm import Automaton
from senone.lm.protocol import BEGIN, END
from senone.lm.subword_marks import Subword
from senone.runtime.arrays import Ints, Records, offsets_of
from senone.runtime.collector import without_collections
from senone.runtime.errors import SenoneError
from senone.runtime.parallel import map_shards

MAX_LETTERS = 100
MOST_TRAINING_LETTERS = 4_000_000  # CMUdict has one million
_MOST_PHONES_A_LETTER = 8
_ALIGNED_SHARE = 0.98
_ORDER = 7
_DISCOUNT_SCALE = 1.1
_RUNNERS_UP = 2
_NEARLY = 0.3  # of the best pronunciation's probability
_SHARD_WORDS = 256

Graphone = tuple[str, Phones]


@dataclass(frozen=True, eq=False, repr=False)
class G2P:
    """A `Speller` learned from a dictionary.

    It keeps the dictionary as graphones, which are far smaller than the n-grams that it
    estimates from them on first use.

    Examples
    --------
    >>> g2p = G2P.train([("at", ["AE", "T"]), ("tab", ["T", "AE", "B"])])
    >>> g2p.spell(["bat"])[0][0].phones
    ('B', 'AE', 'T')
    """

    graphones: tuple[Graphone, ...]
    """Sorted by letter."""
    symbols: Ints
    """The graphones of all entries, end to end."""
    lengths: Ints
    """The number of graphones in each entry."""

    @classmethod
    def train(cls, entries: Iterable[tuple[str, Sequence[str]]]) -> Self:
        """Learn from pairs of a word and its phones. A word may come with several variants."""
        return cls.of_lines([(word, " ".join(phones)) for word, phones in entries])

    @classmethod
    def of_lines(cls, lines: Iterable[tuple[str, str]]) -> Self:
        """The same, from phones that have spaces between them."""
        words, pronunciations, longest_run = _regular(lines)
        if not words:
            return cls((), np.zeros(0, np.uint8), np.zeros(0, np.uint8))
        text, phones = "".join(words), " ".join(pronunciations).split(" ")
        lengths = np.fromiter(map(len, words), np.uint8)
        numbers = {phone: number for number, phone in enumerate(sorted(set(phones)))}
        sizes, kinds = align_letters(
            np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32),
            offsets_of(lengths),
            np.fromiter(map(numbers.__getitem__, phones), np.int64, len(phones)),
            offsets_of(_phone_counts(pronunciations)),
            longest_run,
        )
        starts, examples = offsets_of(sizes), np.empty(kinds.max() + 1, np.int64)
        examples[kinds] = np.arange(len(kinds))
        graphones = [(text[n], tuple(phones[starts[n] : starts[n + 1]])) for n in examples.tolist()]
        ranks = np.argsort(sorted(range(len(graphones)), key=graphones.__getitem__))
        symbols = ranks.astype(np.min_scalar_type(len(graphones)))[kinds]
        return cls(tuple(sorted(graphones)), symbols, lengths)

    def spell(self, words: Sequence[str]) -> list[Pronunciations]:
        """For each word its best pronunciation, and up to two that are nearly as probable.

        A word gets none if it has a number, mostly letters that the dictionary lacks, or more
        than `MAX_LETTERS`.
        """
        return self.spell_subwords([Subword(word) for word in words])

    def spell_subwords(self, pieces: Sequence[Subword]) -> list[Pronunciations]:
        """The same for word pieces, which are read as the inside of a word where they join."""
        spellings = [Subword(self._known_letters(body), *marks) for body, *marks in pieces]
        wanted = sorted({spelling for spelling in spellings if spelling.body})
        if not wanted:
            return [() for _ in pieces]
        automaton = self._automaton
        shards = (wanted[i : i + _SHARD_WORDS] for i in range(0, len(wanted), _SHARD_WORDS))
        spelled = map_shards(lambda shard: self._pronounce(automaton, shard), shards)
        by_spelling = dict(zip(wanted, chain.from_iterable(spelled), strict=True))
        return [by_spelling.get(spelling, ()) for spelling in spellings]

    def substitutions(self, word: str) -> tuple[tuple[str, Phones], ...]:
        """The letters of `word` that the dictionary lacks, and the letters they are read as."""
        unseen = [
            c for c in dict.fromkeys(_letters(word)) if c.isalpha() and c not in self._alphabet
        ]
        return tuple((c, tuple(b for b in _base_letter(c) if b in self._alphabet)) for c in unseen)

    @cached_property
    def _alphabet(self) -> dict[str, int]:
        """The number of each letter."""
        letters = dict.fromkeys(letter for letter, _ in self.graphones)
        return {letter: number for number, letter in enumerate(letters)}

    @cached_property
    def _automaton(self) -> Automaton:
        # Words are read from the end, since endings tell how the vowels before them sound.
        names = [*map(str, range(len(self.graphones))), BEGIN, END]
        return lm.estimate_from_symbols(
            names, self.symbols[::-1], self.lengths[::-1], _ORDER, discount_scale=_DISCOUNT_SCALE
        ).automaton

    def _known_letters(self, word: str) -> str:
        """The letters to pronounce `word` by; none if it cannot be pronounced."""
        letters = _letters(word)
        if not _is_spelled(letters, digits=not self._alphabet.keys().isdisjoint(DIGITS)):
            return ""
        letters = "".join(c if c in self._alphabet else _base_letter(c) for c in letters)
        known = "".join(c for c in letters if c in self._alphabet)
        mostly_known = 2 * sum(map(str.isalpha, known)) > sum(map(str.isalpha, letters))
        return known if mostly_known else ""

    def _pronounce(self, automaton: Automaton, pieces: list[Subword]) -> list[Pronunciations]:
        words = [piece.body for piece in pieces]
        edges = np.array([(not piece.joins, not piece.continues) for piece in pieces])
        first_symbols = offsets_of(np.bincount([self._alphabet[c] for c, _ in self.graphones]))
        letters = np.array([self._alphabet[c] for word in words for c in word[::-1]], np.int32)
        offsets = offsets_of([len(word) for word in words])
        scores, symbols = best_paths(automaton, first_symbols, letters, offsets, edges)
        shares = np.exp(scores - scores[:, :1]).tolist()
        paths = symbols.tolist()
        results = []
        for word_shares, (start, end) in zip(shares, pairwise(offsets.tolist()), strict=True):
            # Paths that share the same phones out differently are one pronunciation.
            totals: dict[Phones, float] = defaultdict(float)
            for share, path in zip(word_shares, paths, strict=True):
                runs = (self.graphones[symbol][1] for symbol in reversed(path[start:end]))
                if share > 0 and (phones := tuple(chain.from_iterable(runs))):
                    totals[phones] += share
            results.append(_likeliest(totals))
        return results

    def to_json(self) -> dict[str, Any]:
        """With `to_arrays`, all that a model file needs."""
        return {"graphones": [[letter, *phones] for letter, phones in self.graphones]}

    def to_arrays(self) -> dict[str, Records]:
        return {"symbols": self.symbols, "lengths": self.lengths}

    @classmethod
    def from_parts(cls, json: Mapping[str, Any], arrays: Mapping[str, Records]) -> Self:
        """The inverse of `to_json` and `to_arrays`. Raises `SenoneError` if they are unsound."""
        try:
            graphones = tuple((letter, tuple(phones)) for letter, *phones in json["graphones"])
            symbols, lengths = arrays["symbols"], arrays["lengths"]
            sound = (
                all(isinstance(text, str) for row in json["graphones"] for text in row)
                and all(len(letter) == 1 for letter, _ in graphones)
                and all(a < b for a, b in pairwise(graphones))
                and symbols.ndim == lengths.ndim == 1
                and symbols.dtype.kind == "u"
                and lengths.dtype == np.uint8
                and lengths.sum() == len(symbols) >= len(graphones)
                and (symbols < len(graphones)).all()
            )
        except (KeyError, TypeError, ValueError):
            sound = False
        if not sound:
            raise SenoneError("the letter-to-phone model is damaged")
        return cls(graphones, symbols, lengths)


def _letters(word: str) -> str:
    """The word's key, with Hangul syllables taken apart into their letters."""
    return with_jamo(normalise(word))


def _is_spelled(letters: str, *, digits: bool) -> bool:
    """With `digits`, they are tones or letters in a word that has other letters too."""
    if letters.isalpha() or not 0 < len(letters) <= MAX_LETTERS:
        return 0 < len(letters) <= MAX_LETTERS
    has_number = any(map(str.isdigit, letters)) and not (digits and any(map(str.isalpha, letters)))
    return not (has_number or is_tag(letters))


def _base_letter(letter: str) -> str:
    """A letter without its accents. The names of ø and ł tell what Unicode does not decompose."""
    with suppress(KeyError, ValueError):
        letter = unicodedata.lookup(unicodedata.name(letter).partition(" WITH ")[0])
    return unicodedata.normalize("NFKD", letter)


def _regular(lines: Iterable[tuple[str, str]]) -> tuple[list[str], list[str], int]:
    """The words and phones to learn from, and the most phones that a letter may stand for.

    That number suits nearly all of the dictionary. The rest, such as `w` or `dr`, follow no rule.
    """
    keyed = ((word.lower() if word.isascii() else _letters(word), phones) for word, phones in lines)
    entries = sorted(dict.fromkeys(keyed))
    letters = sum(len(word) for word, _ in entries if len(word) <= MAX_LETTERS)
    entries = entries[:: letters // MOST_TRAINING_LETTERS + 1]
    digits = has_tone_digits(dict.fromkeys((word for word, _ in entries), 1))
    spelled = [
        (word, phones)
        for word, phones in entries
        if _is_spelled(word, digits=digits)
        and phones
        and PAUSE not in phones
        and GARBAGE not in phones
    ]
    words, phones = [word for word, _ in spelled], [phones for _, phones in spelled]
    needs = -(-_phone_counts(phones) // np.fromiter(map(len, words), np.int64))
    enough = np.sort(needs)[math.ceil(_ALIGNED_SHARE * (len(needs) - 1))] if words else 0
    longest = int(np.clip(enough, 2, _MOST_PHONES_A_LETTER))
    kept = (needs <= longest).tolist()
    return [*compress(words, kept)], [*compress(phones, kept)], longest


def _phone_counts(pronunciations: Sequence[str]) -> Ints:
    return np.fromiter(map(str.count, pronunciations, repeat(" ")), np.int64) + 1


def _likeliest(totals: Mapping[Phones, float]) -> Pronunciations:
    """The best pronunciations, with probabilities relative to the first."""
    ranked = sorted(totals, key=totals.__getitem__, reverse=True)[: 1 + _RUNNERS_UP]
    relative = ((phones, totals[phones] / totals[ranked[0]]) for phones in ranked)
    return tuple(Pronunciation(phones, share) for phones, share in relative if share >= _NEARLY)


@without_collections()
def with_g2p(lexicon: Lexicon) -> Lexicon:
    """A lexicon that has no speller learns one from its own entries."""
    if lexicon.speller is not None:
        return lexicon
    return lexicon.with_speller(G2P.of_lines(lexicon.lines()))
