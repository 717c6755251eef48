"""The eSpeak NG synthesiser, through its C interface (speak_lib.h)."""

import ctypes
from typing import Any, NamedTuple

import numpy as np

from senone.lexicon.espeak import espeak_library
from senone.runtime.arrays import Floats
from senone.runtime.errors import SenoneError

_RATE, _PITCH = 1, 3
_BY_CHARACTER, _UTF8 = 1, 1
_LAST_EVENT, _WORD, _PHONEME = 0, 1, 7


class _Event(ctypes.Structure):
    _fields_ = (
        ("type", ctypes.c_int),
        ("message", ctypes.c_uint),
        ("text_position", ctypes.c_int),
        ("length", ctypes.c_int),
        ("milliseconds", ctypes.c_int),
        ("sample", ctypes.c_int),
        ("user_data", ctypes.c_void_p),
        ("name", ctypes.c_char * 8),
    )


_Callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int, ctypes.POINTER(_Event))


class Onset(NamedTuple):
    """The start of a phoneme, which lasts until the next one."""

    phoneme: str
    """In IPA; empty for a pause."""
    sample: int
    character: int
    """Where its word starts in the text."""


def synthesise(text: str, voice: str, speed: int, pitch: int) -> tuple[Floats, int, list[Onset]]:
    """The samples, their rate, and the onsets of the phonemes in them."""
    chunks, onsets, word_starts = [b""], [], [0]

    def receive(samples: int | None, count: int, events: Any) -> int:
        if samples:
            chunks.append(ctypes.string_at(samples, 2 * count))
        for event in events:
            if event.type == _LAST_EVENT:
                break
            if event.type == _WORD:
                word_starts.append(event.text_position - 1)
            elif event.type == _PHONEME:
                onsets.append(
                    Onset(event.name.decode(errors="ignore"), event.sample, word_starts[-1])
                )
        return 0

    with espeak_library("synthetic speech", "demo") as (library, rate):
        if library.espeak_SetVoiceByName(voice.encode()):
            raise SenoneError(f"eSpeak has no voice called {voice}; try en-us or en-us+f1")
        library.espeak_SetParameter(_RATE, speed, 0)
        library.espeak_SetParameter(_PITCH, pitch, 0)
        library.espeak_ng_SetRandSeed(ctypes.c_long(1))
        callback = _Callback(receive)
        library.espeak_SetSynthCallback(callback)
        content = text.encode()
        size = ctypes.c_size_t(len(content) + 1)
        if library.espeak_Synth(content, size, 0, _BY_CHARACTER, 0, _UTF8, None, None):
            raise SenoneError(f"eSpeak cannot say {text!r}")
    return np.frombuffer(b"".join(chunks), np.int16) / np.float32(32768), rate, onsets
