"""The broad phones of the built-in model, and the nearest of them to any phone of the IPA."""

import unicodedata
from functools import cache

from senone.acoustic.inventory import FIRST_PHONE
from senone.acoustic.phonetics import phonetic_classes
from senone.lexicon import GARBAGE, PAUSE

Phones = tuple[str, ...]

# Each broad phone, and the other letters of the IPA's chart that it stands for.
_CHART = {
    "i": "", "ɪ": "ᵻ", "ɨ": "ɯ", "y": "ʏʉ", "u": "ʊ", "e": "", "ɛ": "", "æ": "", "ø": "œɵɶɞ",
    "ə": "ɘɜɤɐ", "ɚ": "ɝ", "o": "ɔɒ", "a": "ɑʌ",
    "p": "ʘ", "b": "ɓʙ", "t": "ʈǀǃǂǁ", "d": "ɖɗ", "k": "cqʔʡ", "ɡ": "gɟɢɠʛʄɣ",
    "tʃ": "ʧʨ", "dʒ": "ʤʥ", "f": "ɸ", "v": "βʋⱱ", "θ": "", "ð": "", "s": "", "z": "",
    "ʃ": "ʂɕɬɧ", "ʒ": "ʐʑɮ", "x": "χçħ", "h": "ɦʜ", "ʁ": "ʀʕʢ",
    "m": "ɱ", "n": "ɳ", "ɲ": "", "ŋ": "ɴ", "l": "ɫɭʎʟ", "r": "ɾɽɺ", "ɹ": "ɻ",
    "j": "ʝɥ", "w": "ʍɰ",
}  # fmt: skip
PHONES: Phones = tuple(_CHART)
VOWELS = frozenset(PHONES[: PHONES.index("p")])
_BROAD = {letter: phone for phone, others in _CHART.items() for letter in (phone, *others)}
_LIGATURES = str.maketrans({"ʦ": "ts", "ʣ": "dz"})
_NEIGHBOURS, _NEIGHBOUR_SHARE = 2, 0.07


def broad_phones(ipa: str) -> Phones:
    """The broad phones of a string of IPA. Length, stress, tone and diacritics are dropped."""
    symbols = unicodedata.normalize("NFD", ipa).replace("c\u0327", "ç").translate(_LIGATURES)
    phones: list[str] = []
    for phone in filter(None, map(_BROAD.get, symbols)):
        if phones and phones[-1] + phone in _CHART:
            phones[-1] += phone
        elif [phone] != phones[-1:]:
            phones.append(phone)
    return tuple(phones)


@cache
def similar_phones(phone: str) -> dict[str, float]:
    """A broad phone and those that share most articulatory features with it, with probabilities."""
    features = _features()

    def overlap(other: str) -> float:
        return len(features[phone] & features[other]) / len(features[phone] | features[other])

    others = sorted((other for other in PHONES if other != phone), key=overlap, reverse=True)
    return {phone: 1 - _NEIGHBOURS * _NEIGHBOUR_SHARE} | dict.fromkeys(
        others[:_NEIGHBOURS], _NEIGHBOUR_SHARE
    )


@cache
def _features() -> dict[str, set[str]]:
    classes = phonetic_classes((PAUSE, GARBAGE, *PHONES))
    return {
        phone: {name for name, units in classes.items() if unit in units}
        for unit, phone in enumerate(PHONES, FIRST_PHONE)
    }
