"""Phonetic classes of ARPAbet and IPA phones, after the chart of the IPA."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence

from senone.acoustic.inventory import FIRST_PHONE, PAUSE_UNIT
from senone.labels.ipa import ARPABET

VOWEL = "Vowel"
SILENCES = ("sil", "sp", "pau", "epi", "h#")

_LIGATURES = str.maketrans({"ʦ": "ts", "ʣ": "dz", "ʧ": "tʃ", "ʤ": "dʒ", "ʨ": "tɕ", "ʥ": "dʑ"})
_VOWELS = "iyɨʉɯuɪʏᵻʊeøɘɵɤoəɚɛœɜɝɞʌɔæɐaɶɑɒ"
_STOPS, _FRICATIVES = "pbtdʈɖcɟkɡgqɢʔɓɗʄɠʛ", "ɸβfvθðszʃʒʂʐɕʑçʝxɣχʁħʕhɦɬɮʍ"
_NASALS, _LIQUIDS, _GLIDES = "mɱnɳɲŋɴ", "lɫɭʎʟɺrɾɽɹɻʀʙ", "jwɥɰʋ"
_CLICKS = "ʘǀǃǂǁ"
_CONSONANTS = _STOPS + _FRICATIVES + _NASALS + _LIQUIDS + _GLIDES + _CLICKS
_VOICELESS = "ptʈckqʔɸfθsʃʂɕçxχħhɬʍ" + _CLICKS
_MANNERS = {
    "Stop": _STOPS,
    "Fricative": _FRICATIVES,
    "Nasal": _NASALS,
    "Approximant": _LIQUIDS + _GLIDES,
}
_PLACES = {
    "Labial": "pbɓmɱɸβfvʋwʍɥʙʘ",
    "Coronal": "tdɗʈɖnɳθðszʃʒʂʐɕʑɬɮlɫɭɺrɾɽɹɻǀǃǂǁ",
    "Dorsal": "cɟʄkɡgɠqɢʛɲŋɴçʝxɣχʁjɰʎʟʀ",
}
_HEIGHTS = {"High": "iyɨʉɯuɪʏᵻʊ", "Mid": "eøɘɵɤoəɚɛœɜɝɞʌɔ", "Low": "æɐaɶɑɒ"}
_DEPTHS = {"Front": "iyɪʏeøɛœæaɶ", "Central": "ɨʉᵻɘɵəɚɜɝɞʌɐ", "Back": "ɯuʊɤoɔɑɒ"}
_BY_LETTER = (
    _MANNERS
    | _PLACES
    | _HEIGHTS
    | _DEPTHS
    | {
        "Obstruent": _STOPS + _FRICATIVES + _CLICKS,
        "Sonorant": _VOWELS + _NASALS + _LIQUIDS + _GLIDES,
        "Liquid": _LIQUIDS,
        "Glide": _GLIDES,
        "Lateral": "lɫɭʎʟɺɬɮ",
        "Rhotic": "rɾɽɹɻʀʁɚɝ",
        "Sibilant": "szʃʒʂʐɕʑ",
        "Click": _CLICKS,
        "Labiodental": "fvɱʋ",
        "Dental": "θð",
        "Alveolar": "tdɗnszɬɮlɫɺrɾɹ",
        "Postalveolar": "ʃʒɕʑ",
        "Retroflex": "ʈɖɳʂʐɭɽɻ",
        "Palatal": "cɟʄɲçʝjɥʎ",
        "Velar": "kɡgɠŋxɣɰʟ",
        "Uvular": "qɢʛɴχʁʀ",
        "Glottal": "ʔhɦħʕ",
        "Rounded": "yʉuʏʊøɵoœɞɔɶɒwɥ",
        "Like I": "iɪjy",
        "Like U": "uʊwʉ",
        "Reduced": "əɚɨᵻɐ",
    }
)
_BY_MARK = {
    "Long": "ː:",
    "Aspirated": "ʰʱ",
    "Palatalised": "ʲ",
    "Rounded": "ʷ",
    "Nasalised": "\u0303",
    "Dental": "\u032a",
    "Syllabic": "\u0329",
    "Closure": "\u031a",
}


def phonetic_classes(units: Sequence[str], *, at_end: bool = False) -> dict[str, set[int]]:
    """The units in each class. A diphthong or an affricate counts by its start, or `at_end`.

    A unit that is neither ARPAbet nor IPA is in no class.
    """
    classes: dict[str, set[int]] = defaultdict(set, Silence={PAUSE_UNIT})
    for unit, phone in enumerate(in_ipa(units[FIRST_PHONE:]), FIRST_PHONE):
        is_silence = units[unit].lower() in SILENCES
        for name in ["Silence"] if is_silence else _classes_of(phone, at_end):
            classes[name].add(unit)
    return dict(classes)


def in_ipa(phones: Sequence[str]) -> list[str]:
    """Single small letters are in both alphabets, so only the other symbols can tell."""
    telling = [phone for phone in phones if not (phone.isascii() and phone == phone[0].lower())]
    if 2 * sum(phone.lower() in ARPABET for phone in telling) > len(telling):
        return [ARPABET.get(phone.lower(), "") for phone in phones]
    return [phone.lower() for phone in phones]


def _classes_of(phone: str, at_end: bool) -> list[str]:
    symbols = unicodedata.normalize("NFD", phone).replace("c\u0327", "ç").translate(_LIGATURES)
    letters = [symbol for symbol in symbols if symbol in _VOWELS + _CONSONANTS]
    if not letters:
        return []
    letter, is_vowel = letters[-at_end], any(symbol in _VOWELS for symbol in letters)
    names = [VOWEL if is_vowel else "Consonant"]
    names += [name for name, members in _BY_LETTER.items() if letter in members]
    names += [name for name, marks in _BY_MARK.items() if set(marks) & set(symbols)]
    if is_vowel and len(set(letters)) > 1:
        names.append("Diphthong")
    if letters[0] in _STOPS and letters[-1] in _FRICATIVES:
        names.append("Affricate")
    if letter in _CONSONANTS:
        names.append("Voiceless" if letter in _VOICELESS else "Voiced")
    crossed = [(["Voiced", "Voiceless", *_PLACES], _MANNERS), (_HEIGHTS, _DEPTHS)]
    return names + [
        f"{first} {second}"
        for firsts, seconds in crossed
        for first in firsts
        for second in seconds
        if first in names and second in names
    ]
