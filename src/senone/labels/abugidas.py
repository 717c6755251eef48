"""Scripts whose consonant letters hold a vowel, unless a sign says otherwise."""

import re
import unicodedata

_ABUGIDAS = (
    "DEVANAGARI", "BENGALI", "GURMUKHI", "GUJARATI", "ORIYA", "TAMIL", "TELUGU", "KANNADA",
    "MALAYALAM", "SINHALA", "THAI", "LAO", "TIBETAN", "MYANMAR", "KHMER", "BALINESE", "JAVANESE",
    "ETHIOPIC",
)  # fmt: skip
# Their languages end a word on a bare consonant, where the others write a sign for that.
_SILENT_AT_END = (
    "DEVANAGARI",
    "BENGALI",
    "GURMUKHI",
    "GUJARATI",
    "THAI",
    "LAO",
    "TIBETAN",
    "KHMER",
)
_NO_INHERENT_VOWEL = re.compile("VOWEL|VIRAMA|SARA |COENG|ASAT|LAKUNA|SUBJOINED|MEDIAL|MAI HAN")


def has_inherent_vowel(consonant: str, following: str) -> bool:
    """For a consonant letter with its signs, and the letter or sign that comes next."""
    name = unicodedata.name(consonant[0], "?")
    names = " ".join(unicodedata.name(sign, "") for sign in consonant[1:] + following)
    is_bare = unicodedata.category(consonant[0]) == "Lo" and "CHILLU" not in name
    return name.split()[0] in _ABUGIDAS and is_bare and not _NO_INHERENT_VOWEL.search(names)


def may_end_in_consonant(letter: str) -> bool:
    """Whether the vowel that a letter holds is silent at the end of a word that has another."""
    name = unicodedata.name(letter, "?")
    is_sixth_order = name.startswith("ETHIOPIC SYLLABLE") and ord(letter) % 8 == 5
    return name.split()[0] in _SILENT_AT_END or is_sixth_order
