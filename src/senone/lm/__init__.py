"""Probabilities of symbol sequences: language models, their files and their estimation.

What aligning and transcribing do not always need is imported when it is first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from senone.lm.arpa import read_arpa, write_arpa
from senone.lm.automaton import Automaton
from senone.lm.files import load_lm, load_ngrams, save_lm
from senone.lm.ngram_model import NgramModel, first_pass_of
from senone.lm.perplexity import Perplexity, perplexity
from senone.lm.protocol import NO_SYMBOL, LanguageModel, can_focus, focused, fresh, match_words
from senone.lm.text import read_sentences

if TYPE_CHECKING:
    from senone.lm.classes import Classes
    from senone.lm.estimation import NgramSettings, estimate, estimate_from_symbols
    from senone.lm.grammar import Grammar, read_grammar
    from senone.lm.merging import merge
    from senone.lm.mixture import Mixture
    from senone.lm.pruning import prune
    from senone.lm.state_space_training import StateSpace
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
    "Classes": "classes",
    "Grammar": "grammar",
    "LmSettings": "training",
    "Mixture": "mixture",
    "NgramSettings": "estimation",
    "StateSpace": "state_space_training",
    "Topics": "topics",
    "estimate": "estimation",
    "estimate_from_symbols": "estimation",
    "merge": "merging",
    "prune": "pruning",
    "read_grammar": "grammar",
    "read_lm_settings": "training",
    "train": "training",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'senone.lm' has no attribute {name!r}")
    return getattr(import_module(f"senone.lm.{_HOMES[name]}"), name)
