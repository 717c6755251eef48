"""Phone set mapping, for labels from different sources."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import replace

from senone.labels import Interval

PAUSES = frozenset({"sil", "sp", "pau", "h#", "epi", "<sil>", "<eps>", "!sil", "<s>", "</s>"})

_RELEASES = {
    "bcl": ("b",),
    "dcl": ("d", "jh"),
    "gcl": ("g",),
    "pcl": ("p",),
    "tcl": ("t", "ch"),
    "kcl": ("k",),
}
# TIMIT's allophones, and the phonemes of CMUdict that they are closest to.
_PHONEMES = {
    "ax": "ah",
    "ax-h": "ah",
    "ix": "ih",
    "axr": "er",
    "ux": "uw",
    "el": "l",
    "em": "m",
    "en": "n",
    "nx": "n",
    "eng": "ng",
    "hv": "hh",
    "dx": "t",
} | {closure: releases[0] for closure, releases in _RELEASES.items()}
_VOWELS = ("a", "e", "i", "o", "u")  # the first letters of vowels and syllabic consonants


def plain_phones(phones: Iterable[Interval]) -> list[Interval]:
    """The phones in lower case and without stress marks. A label that is only a digit stays."""
    labels = ((phone, phone.label.lower().strip("ˈˌ")) for phone in phones)
    return [
        replace(phone, label=label[:-1] if len(label) > 1 and label[-1] in "012" else label)
        for phone, label in labels
    ]


def is_timit(phones: Iterable[Interval]) -> bool:
    """Whether plain phones are from TIMIT's set, which alone has these closures and this pause."""
    return any(phone.label in _RELEASES or phone.label == "h#" for phone in phones)


def fold_timit(phones: Sequence[Interval], keep: Container[str] = ()) -> list[Interval]:
    """TIMIT's 61 labels as CMUdict's 39 and pauses. The allophones in `keep` stay.

    A closure joins its release, or stands for its stop if there is none. The glottal stop `q`
    joins the vowel after it; elsewhere it is a variant of t.
    """
    folded = []
    start = None
    for phone, following in zip(phones, [p.label for p in phones[1:]] + [""], strict=False):
        start = phone.start if start is None else start
        opens_vowel = phone.label == "q" and following.startswith(_VOWELS) and following != "epi"
        if not opens_vowel and following not in _RELEASES.get(phone.label, ()):
            label = "t" if phone.label == "q" else _PHONEMES.get(phone.label, phone.label)
            folded.append(Interval(phone.label if phone.label in keep else label, start, phone.end))
            start = None
    return folded
