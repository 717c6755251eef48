"""Probabilities of symbol sequences: n-gram models, their files and their estimation."""

from senone.lm.arpa import read_arpa, write_arpa
from senone.lm.automaton import Automaton
from senone.lm.files import load_lm, load_ngrams
from senone.lm.kneser_ney import estimate, estimate_from_symbols
from senone.lm.ngram_model import NgramModel, first_pass_of
from senone.lm.perplexity import Perplexity, perplexity
from senone.lm.protocol import NO_SYMBOL, LanguageModel, focused, fresh, match_words
from senone.lm.text import read_sentences

__all__ = [
    "NO_SYMBOL",
    "Automaton",
    "LanguageModel",
    "NgramModel",
    "Perplexity",
    "estimate",
    "estimate_from_symbols",
    "first_pass_of",
    "focused",
    "fresh",
    "load_lm",
    "load_ngrams",
    "match_words",
    "perplexity",
    "read_arpa",
    "read_sentences",
    "write_arpa",
]
