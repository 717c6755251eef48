"""TIMIT: its file names, its standard splits, and its sets of 61, 48 and 39 phones."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from senone.corpus.utterance import Gender

SILENCE = "sil"

# Two men and a woman from each dialect region.
_CORE = (
    "mdab0 mwbt0 felc0 mtas1 mwew0 fpas0 mjmp0 mlnt0 fpkt0 mlll0 mtls0 fjlm0 "
    "mbpm0 mklt0 fnlp0 mcmj0 mjdh0 fmgd0 mgrt0 mnjm0 fdhc0 mjln0 mpam0 fmld0"
)
# The usual development set: 50 of the test speakers outside the core.
_DEV = (
    "fadg0 faks0 fcal1 fcmh0 fdac1 fdms0 fdrw0 fedw0 fgjd0 fjem0 fjmg0 fjsj0 fkms0 fmah0 fmml0 "
    "fnmr0 frew0 fsem0 majc0 mbdg0 mbns0 mbwm0 mcsh0 mdlf0 mdls0 mdvc0 mers0 mgjf0 mglb0 mgwt0 "
    "mjar0 mjfc0 mjsw0 mmdb1 mmdm2 mmjr0 mmwh0 mpdf0 mrcs0 mreb0 mrjm4 mrjr0 mroa0 mrtk0 mrws1 "
    "mtaa0 mtdt0 mteb0 mthc0 mwjg0"
)
SPEAKERS = {"core": frozenset(_CORE.split()), "dev": frozenset(_DEV.split())}

_STEM = re.compile(r"s[aix]\d{1,4}", re.IGNORECASE)
_PLACE = re.compile(r"(?:/(test)(?:/dr\d)?)?/(dr\d-)?([fm][a-z]{3}\d)$", re.IGNORECASE)

# The foldings of Lee and Hon (1989). The glottal stop is dropped.
_TO_48 = {
    "ax-h": "ax",
    "axr": "er",
    "em": "m",
    "eng": "ng",
    "hv": "hh",
    "nx": "n",
    "ux": "uw",
    **dict.fromkeys(("bcl", "dcl", "gcl"), "vcl"),
    **dict.fromkeys(("pcl", "tcl", "kcl"), "cl"),
    **dict.fromkeys(("h#", "pau"), SILENCE),
    "q": "",
}
_TO_39 = {
    "ao": "aa",
    "ax": "ah",
    "el": "l",
    "en": "n",
    "ix": "ih",
    "zh": "sh",
    **dict.fromkeys(("cl", "vcl", "epi"), SILENCE),
}
_SCORED = (
    "aa ae ah aw ay b ch d dh dx eh er ey f g hh ih iy jh k l m n ng ow oy p r s sh sil t th uh uw "
    "v w y z"
)
PHONES = frozenset({*_SCORED.split(), *_TO_39, *_TO_48})
"""Those of all three sets."""


class Sentence(NamedTuple):
    """What the path of a file says of it. Names are in lower case."""

    speaker: str
    name: str
    is_test: bool
    is_sample: bool
    """Whether it lies as in the free sample, in a folder such as `dr1-fvmh0`."""

    @property
    def gender(self) -> Gender:
        """The first letter of the speaker's name."""
        return "f" if self.speaker[0] == "f" else "m"

    def is_in(self, split: str) -> bool:
        """All speakers read the same two SA sentences, so no split has those."""
        if self.name.startswith("sa"):
            return False
        if split in SPEAKERS:
            return self.speaker in SPEAKERS[split]
        return split == ("test" if self.is_test else "train")


def sentence_of(file: object) -> Sentence | None:
    """For a path that is named as TIMIT's are, in either letter case."""
    if not isinstance(file, Path) or not _STEM.fullmatch(file.stem):
        return None
    if not (match := _PLACE.search(Path(os.path.abspath(file.parent)).as_posix())):  # noqa: PTH100
        return None
    speaker, is_sample = match[3].lower(), bool(match[2])
    is_test = (match[1] and not is_sample) or any(speaker in names for names in SPEAKERS.values())
    return Sentence(speaker, file.stem.lower(), bool(is_test), is_sample)


def to_48(phone: str) -> str:
    """The phone that models a label; empty for the glottal stop."""
    return _TO_48.get(phone.lower(), phone.lower())


def to_39(phones: Iterable[str]) -> list[str]:
    """Phones of any of the three sets as they are scored."""
    return [_TO_39.get(phone, phone) for phone in map(to_48, phones) if phone]
