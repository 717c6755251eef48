"""Pronunciations from eSpeak NG, in the languages that it knows."""

import ctypes
import re
from collections.abc import Sequence
from dataclasses import dataclass

from senone.demo.espeak import _loaded, _lock
from senone.lexicon.pronunciation import Pronunciation, Pronunciations
from senone.runtime.errors import SenoneError

_UTF8, _IPA_WITH_SPACES = 1, 0x2 | ord(" ") << 8
_NO_SOUNDS = re.compile(r"\([^)]*\)|[ˈˌ_\"^-]")  # changes of language, stress and links


@dataclass(frozen=True)
class Espeak:
    """A speller that gives each word, said alone, in IPA."""

    language: str
    """The name of an eSpeak voice, such as "fi" or "es-419"."""

    def spell(self, words: Sequence[str]) -> list[Pronunciations]:
        """One pronunciation of each word, or none."""
        with _lock, _loaded() as (library, _):
            if library.espeak_SetVoiceByName(self.language.encode()):
                raise SenoneError(f"eSpeak has no language called {self.language}")
            library.espeak_TextToPhonemes.restype = ctypes.c_char_p
            spelled = [_phones(library, word) for word in words]
        return [(Pronunciation(phones),) if phones else () for phones in spelled]


def _phones(library: ctypes.CDLL, word: str) -> tuple[str, ...]:
    rest, clauses = ctypes.c_char_p(word.encode()), []
    while rest.value:
        clauses.append(library.espeak_TextToPhonemes(ctypes.byref(rest), _UTF8, _IPA_WITH_SPACES))
    return tuple(_NO_SOUNDS.sub("", b" ".join(clauses).decode()).split())
