"""Words to units: dictionaries, letters and letter-to-phone rules."""

from senone.lexicon.check import CorpusReport, check_corpus
from senone.lexicon.dictionary import load_lexicon, read_lexicon
from senone.lexicon.letters import Letters
from senone.lexicon.lexicon import Lexicon
from senone.lexicon.pronunciation import GARBAGE, PAUSE, Pronunciation, Speller, Word, unit_of
from senone.lexicon.rules import Rules, read_rules

__all__ = [
    "GARBAGE",
    "PAUSE",
    "CorpusReport",
    "Letters",
    "Lexicon",
    "Pronunciation",
    "Rules",
    "Speller",
    "Word",
    "check_corpus",
    "load_lexicon",
    "read_lexicon",
    "read_rules",
    "unit_of",
]
