"""eSpeak NG's C interface (speak_lib.h), and its pronunciations in the languages that it knows."""

import _ctypes
import ctypes
import os
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from senone.corpus.orthography import Orthography
from senone.lexicon.pronunciation import Pronunciation, Pronunciations
from senone.runtime.errors import SenoneError

_SYNCHRONOUS, _BUFFER_MS = 2, 1000
_PHONEME_EVENTS, _IPA, _DO_NOT_EXIT = 0x1, 0x2, 0x8000
_UTF8, _IPA_WITH_SPACES = 1, 0x2 | ord(" ") << 8
_NO_SOUNDS = re.compile(r"\([^)]*\)|[ˈˌ_\"^-]")  # changes of language, stress and links
_LANGUAGE = re.compile("[A-Za-z][A-Za-z0-9-]{1,30}")  # eSpeak would take anything else for a path

_lock = threading.Lock()  # the library keeps its voice and callback in globals


@dataclass(frozen=True)
class Espeak:
    """A speller that gives each word, said alone, in IPA."""

    language: str
    """The name of an eSpeak voice, such as "fi" or "es-419"."""
    orthography: Orthography = field(default_factory=Orthography)

    def spell(self, words: Sequence[str]) -> list[Pronunciations]:
        """One pronunciation of each word, or none."""
        with espeak_library(f"the language {self.language}", "espeak") as (library, _):
            name = self.language.replace("_", "-").lower()
            if not _LANGUAGE.fullmatch(name) or not _select_voice(library, name.encode()):
                raise SenoneError(
                    f"eSpeak NG has no language called {self.language}. Give a code such as fi or "
                    "pt-br, or none to read the words by their letters"
                )
            library.espeak_TextToPhonemes.restype = ctypes.c_char_p
            spelled = [_phones(library, word) for word in words]
        return [(Pronunciation(phones),) if phones else () for phones in spelled]


@contextmanager
def espeak_library(purpose: str, extra: str) -> Iterator[tuple[ctypes.CDLL, int]]:
    """The library, for one thread at a time, and its sample rate.

    It is loaded anew each time, in about 4 ms: nothing else resets the state of its oscillators,
    and an utterance would sound different after each history.
    """
    try:
        import espeakng_loader
    except ImportError as error:
        raise SenoneError(f'{purpose} needs eSpeak: pip install "senone[{extra}]"') from error
    with _lock:
        library = ctypes.CDLL(espeakng_loader.get_library_path())
        data = espeakng_loader.get_data_path()
        options = _PHONEME_EVENTS | _IPA | _DO_NOT_EXIT
        rate = library.espeak_Initialize(_SYNCHRONOUS, _BUFFER_MS, data.encode(), options)
        if rate <= 0:
            raise SenoneError(f"eSpeak cannot load {data}; install senone under a shorter path")
        try:
            yield library, rate
        finally:
            library.espeak_Terminate()
            getattr(_ctypes, "FreeLibrary" if os.name == "nt" else "dlclose")(library._handle)


def _select_voice(library: ctypes.CDLL, language: bytes) -> bool:
    """By its name, or else by its language: the second field of an `espeak_VOICE`."""
    voice = (ctypes.c_char_p * 8)(None, language)
    return not (
        library.espeak_SetVoiceByName(language) and library.espeak_SetVoiceByProperties(voice)
    )


def _phones(library: ctypes.CDLL, word: str) -> tuple[str, ...]:
    rest, clauses = ctypes.c_char_p(word.encode()), []
    while rest.value:
        clauses.append(library.espeak_TextToPhonemes(ctypes.byref(rest), _UTF8, _IPA_WITH_SPACES))
    return tuple(_NO_SOUNDS.sub("", b" ".join(clauses).decode()).split())
