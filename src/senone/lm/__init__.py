"""Probabilities of symbol sequences: language models, their files and their estimation.

What needs Numba, or serves few jobs, is imported when it is first used.
"""

from typing import TYPE_CHECKING

from senone.lm.perplexity import Perplexity, perplexity
from senone.lm.protocol import NO_SYMBOL, LanguageModel, can_focus, focused, fresh, match_words
from senone.lm.text import read_sentences
from senone.runtime.lazy import on_first_use

if TYPE_CHECKING:
    from senone.lm.automaton import Automaton
    from senone.lm.classes import Classes
    from senone.lm.estimation import NgramSettings, estimate, estimate_from_symbols, prune
    from senone.lm.files import load_lm, load_ngrams, read_arpa, save_lm, write_arpa
    from senone.lm.grammar import Grammar, read_grammar
    from senone.lm.merging import merge
    from senone.lm.mixture import Mixture
    from senone.lm.ngram_model import NgramModel, first_pass_of
    from senone.lm.state_space import StateSpace
    from senone.lm.topics import Topics
    from senone.lm.training import LmSettings, read_lm_settings, train

__all__ = [
    "NO_SYMBOL",
    "Automaton",
    "Classes",
    "Grammar",
    "LanguageModel",
    "LmSettings",
    "Mixture",
    "NgramModel",
    "NgramSettings",
    "Perplexity",
    "StateSpace",
    "Topics",
    "can_focus",
    "estimate",
    "estimate_from_symbols",
    "first_pass_of",
    "focused",
    "fresh",
    "load_lm",
    "load_ngrams",
    "match_words",
    "merge",
    "perplexity",
    "prune",
    "read_arpa",
    "read_grammar",
    "read_lm_settings",
    "read_sentences",
    "save_lm",
    "train",
    "write_arpa",
]

_HOMES = {
    "Automaton": "automaton",
    "Classes": "classes",
    "Grammar": "grammar",
    "LmSettings": "training",
    "Mixture": "mixture",
    "NgramModel": "ngram_model",
    "NgramSettings": "estimation",
    "StateSpace": "state_space",
    "Topics": "topics",
    "estimate": "estimation",
    "estimate_from_symbols": "estimation",
    "first_pass_of": "ngram_model",
    "load_lm": "files",
    "load_ngrams": "files",
    "merge": "merging",
    "prune": "estimation",
    "read_arpa": "files",
    "read_grammar": "grammar",
    "read_lm_settings": "training",
    "save_lm": "files",
    "train": "training",
    "write_arpa": "files",
}
__getattr__ = on_first_use(__name__, _HOMES)
