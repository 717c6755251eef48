"""ARPAbet phones in the International Phonetic Alphabet."""

import re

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


def ipa_of(phone: str) -> str | None:
    """That of an ARPAbet phone, as General American is written: with no length and no stress."""
    symbol = ARPABET.get(_STRESS.sub("", REDUCED.get(phone.upper(), phone)).lower())
    return symbol and symbol.removesuffix("ː")
