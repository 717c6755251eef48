"""Grammars, from JSGF or from a list of phrases to an automaton."""

from senone.lm.grammar.model import Grammar, read_grammar
