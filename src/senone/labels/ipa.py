"""ARPAbet phones in the International Phonetic Alphabet."""

import re
from collections.abc import Iterable
from dataclasses import replace

from senone.labels.intervals import Alignment, Interval

# With the further symbols of TIMIT.
ARPABET = dict(
    pair.split("=")
    for pair in """
    aa=ɑː ae=æ ah=ʌ ao=ɔː aw=aʊ ax=ə ax-h=ə axr=ɚ ay=aɪ eh=ɛ er=ɝː ey=eɪ ih=ɪ ix=ɨ iy=iː ow=oʊ oy=ɔɪ
    uh=ʊ uw=uː ux=ʉ b=b ch=tʃ d=d dh=ð dx=ɾ el=l̩ em=m̩ en=n̩ eng=ŋ̩ f=f g=ɡ hh=h hv=ɦ jh=dʒ k=k l=l
    m=m n=n ng=ŋ nx=ɾ̃ p=p q=ʔ r=ɹ s=s sh=ʃ t=t th=θ v=v w=w wh=ʍ y=j z=z zh=ʒ
    bcl=b̚ dcl=d̚ gcl=ɡ̚ kcl=k̚ pcl=p̚ tcl=t̚ cl=ʔ̚ vcl=d̚
    """.split()  # noqa: SIM905
)
REDUCED = {"AH0": "AX", "ER0": "AXR"}
"""CMUdict tells these vowels by their stress alone."""
_STRESS = re.compile("(?<=[A-Za-z])[012]$")
_STRESS_MARKS = {"1": "ˈ", "2": "ˌ"}
_FILLERS = ("spn", "sil")


def ipa_of(phone: str) -> str | None:
    """That of an ARPAbet phone, as General American is written: with no length and no stress."""
    symbol = ARPABET.get(_STRESS.sub("", REDUCED.get(phone.upper(), phone)).lower())
    return symbol and symbol.removesuffix("ː")


def is_arpabet(phones: Iterable[Interval]) -> bool:
    """Whether all are. No word of letters or of IPA is, as ARPAbet's vowels have two letters."""
    labels = {phone.label for phone in phones}.difference(_FILLERS)
    return all(map(ipa_of, labels)) and not all(len(p) == 1 and p.islower() for p in labels)


def in_ipa(alignment: Alignment) -> Alignment:
    """Write ARPAbet phones in IPA. An alignment in other phones stays as it is.

    Stress is marked on syllables, so call `with_syllables` first.

    Examples
    --------
    >>> phones = (Interval("TH", 0, 1), Interval("IY1", 1, 2), Interval("M", 2, 3))
    >>> alignment = Alignment("a", (Interval("theme", 0, 3, parts=phones),), 0, 3)
    >>> [phone.label for phone in in_ipa(alignment).phones]
    ['θ', 'i', 'm']
    """
    if not is_arpabet(alignment.phones):
        return alignment

    def phones_of(whole: Interval) -> tuple[Interval, ...]:
        return tuple(replace(p, label=ipa_of(p.label) or p.label) for p in whole.parts)

    def syllable_of(old: Interval) -> Interval:
        phones, stress = phones_of(old), (_STRESS_MARKS.get(p.label[-1], "") for p in old.parts)
        return replace(old, label="".join([*stress, *(p.label for p in phones)]), parts=phones)

    words = (
        replace(word, parts=phones_of(word), syllables=tuple(map(syllable_of, word.syllables)))
        for word in alignment.words
    )
    return replace(alignment, words=tuple(words))
