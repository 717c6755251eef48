"""Words and their pronunciations, and the pause and garbage units."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Protocol

# The no-break space sets these apart from users' phones, which white space separates.
PAUSE = "<silent\u00a0pause>"
"""The phone of silence, like Kaldi's `sil`."""
GARBAGE = "<any\u00a0sound>"
"""The phone of noises and unpronounceable words, like Kaldi's `spn`."""
LONGEST_SPELLED_WORD = 200

_STRESSED_VOWEL = re.compile("(A[AEHOWXY]|AXR|E[HRY]|I[HXY]|O[WY]|U[HWX])[012]", re.IGNORECASE)

Phones = tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Pronunciation:
    """One way to say a word."""

    phones: Phones
    probability: float = 1.0
    labels: Phones = field(default=(), repr=False)
    """What alignments show for the phones, if not these. An empty one prolongs the one before."""


Pronunciations = tuple[Pronunciation, ...]


@dataclass(frozen=True, slots=True)
class Network:
    """The word sequences that a piece of text may stand for. The sound chooses among them."""

    OUTSIDE: ClassVar[int] = -1

    words: tuple["Word", ...]
    """On its nodes, which are in topological order."""
    edges: tuple[tuple[int, int, float], ...]
    """Source, target and log probability, by target. Paths start and end `OUTSIDE`, last of all."""
    cut: tuple[str, ...] = ()
    """If the paths are ways to cut a text without spaces, and not readings: the likeliest."""
    is_guess: bool = False
    """Whether the readings are in a language that is only guessed, and is not English."""


@dataclass(frozen=True, slots=True)
class Word:
    """A word of a transcript."""

    label: str
    """As the user wrote it."""
    key: str
    """What all spellings of the word share."""
    pronunciations: Pronunciations
    """Empty for an unknown word."""
    substitutions: tuple[tuple[str, Phones], ...] = ()
    """Each of its letters or phones that training never saw, and the units that stand in for it."""
    network: Network | None = field(default=None, compare=False, repr=False)
    """Of a word that is said as others. `pronunciations` are then those of its best few paths."""

    @property
    def tokens(self) -> Sequence[str]:
        """The label as words of a language model. Phones in braces become a tag."""
        if self.network and self.network.cut:
            return self.network.cut
        return [self.label.replace(" ", "_")] if self.label[:1] == "{" else self.label.split()


class Speller(Protocol):
    """Pronounces words that a lexicon does not list."""

    def spell(self, words: Sequence[str]) -> list[Pronunciations]:
        """The pronunciations of each word; none where the speller cannot read it."""


def stress_of(phone: str) -> int | None:
    """The stress digit of an ARPAbet vowel."""
    return int(phone[-1]) if _STRESSED_VOWEL.fullmatch(phone) else None


def unit_of(phone: str) -> str:
    """The unit that models `phone`: an ARPAbet vowel loses its stress digit, and the rest stay."""
    return phone[:-1] if _STRESSED_VOWEL.fullmatch(phone) else phone
