"""The JSpeech Grammar Format (W3C Note, 5 June 2000)."""

import difflib
import math
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from senone.lm.grammar.expansions import (
    MOST_DEPTH,
    NULL,
    VOID,
    Expansion,
    Reference,
    Repeat,
    any_of,
    in_order,
)
from senone.runtime.errors import SenoneError

_LEXEME = re.compile(
    r"""(?P<blank>\s+|//[^\n]*|/\*.*?\*/)
    |(?P<header>\#JSGF[^;\n]*;?)
    |(?P<rule><[^<>\s]+>)
    |(?P<weight>/(?!\*)[^/\n]*/)
    |(?P<quoted>"(?:[^"\\\n]|\\[^\n])*+")
    |(?P<tag>\{(?:[^}\\]|\\.)*+\})
    |(?P<sign>[;=|*+()\[\]])
    |(?P<word>[^\s;=|*+()\[\]<>{}/"]+)
    |(?P<stray>/\*|.)""",
    re.VERBOSE | re.DOTALL,
)
_WEIGHT = re.compile(r"/\s*((?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?)[fFdD]?\s*/")
_UNCLOSED = {"/*": "comment", '"': "quotation", "{": "tag", "/": "weight", "<": "rule name"}
_CLOSERS = {"(": ")", "[": "]"}
_SPECIAL: dict[str, Expansion] = {"NULL": NULL, "VOID": VOID}


class _Lexeme(NamedTuple):
    kind: str
    """A sign is its own kind."""
    text: str
    line: int


def parse_jsgf(
    text: str, name: str, expand: Callable[[str], Expansion]
) -> tuple[Expansion, dict[str, Expansion]]:
    """The choice among the public rules, and all rules. `expand` turns a token into words."""
    return _Parser(text, name, expand).grammar()


class _Parser:
    """Recursive descent, with one lexeme in hand."""

    def __init__(self, text: str, name: str, expand: Callable[[str], Expansion]) -> None:
        self._name, self._expand, self._lexemes = name, expand, self._scan(text)
        self._next = next(self._lexemes)
        self._grammar_names = {""}
        self._references: list[Reference] = []

    def grammar(self) -> tuple[Expansion, dict[str, Expansion]]:
        self._accept("header")
        if self._accept("word", "grammar"):
            full_name = self._expect("word", "the name of the grammar").text
            self._grammar_names |= {full_name, full_name.rpartition(".")[2]}
            self._expect(";", "; after the name of the grammar")
        rules: dict[str, Expansion] = {}
        public: list[Expansion] = []
        while self._next.kind != "end":
            if self._next[:2] == ("word", "import"):
                raise self._error("`import` is not supported; copy the rules into this file")
            is_public = self._accept("word", "public")
            _, label, line = self._expect("rule", "a rule, such as `public <answer> = yes | no;`")
            if (rule := label[1:-1]) in rules or rule in _SPECIAL:
                raise self._error(f"{label} is already defined; rename one", line)
            self._expect("=", f"= after {label}")
            rules[rule] = self._alternatives(0)
            self._expect(";", f"; at the end of the rule {label} of line {line}")
            public += [Reference(rule, line)] * is_public
        for reference in self._references:
            if reference.rule not in rules:
                near = difflib.get_close_matches(reference.rule[:100], rules, 1)
                remedy = f"did you mean <{near[0]}>?" if near else "add a rule for it"
                raise self._error(f"<{reference.rule}> is not defined; {remedy}", reference.line)
        if not public:
            raise SenoneError(f"{self._name} has no public rule; write `public` before one")
        return any_of(public), rules

    def _alternatives(self, depth: int) -> Expansion:
        if depth > MOST_DEPTH:
            raise self._error(f"groups are nested over {MOST_DEPTH} deep; flatten them")
        items: list[Expansion] = []
        weights, line = [], self._next.line
        while not items or self._accept("|"):
            if self._next.kind == "weight":
                weights.append(self._weight())
            chain = [self._item(depth)]
            while self._next.kind in ("word", "quoted", "rule", *_CLOSERS):
                chain.append(self._item(depth))
            items.append(in_order(chain))
        if 0 < len(weights) < len(items):
            raise self._error("give a weight to every alternative, or to none", line)
        if weights and not 0 < sum(weights) < math.inf:
            raise self._error("the weights must be finite, and one must be above 0", line)
        return any_of(items, weights)

    def _weight(self) -> float:
        if not (number := _WEIGHT.fullmatch(self._next.text)):
            raise self._error(f"{self._next.text[:40]} is no weight; write one as /2/ or /0.5/")
        self._accept("weight")
        return float(number[1])

    def _item(self, depth: int) -> Expansion:
        kind, text, line = self._next
        if kind in _CLOSERS:
            self._accept(kind)
            item = self._alternatives(depth + 1)
            self._expect(_CLOSERS[kind], f"{_CLOSERS[kind]} to close the {kind} of line {line}")
            item = any_of([item, NULL]) if kind == "[" else item
        elif self._accept("rule"):
            item = self._reference(text[1:-1], line)
        elif self._accept("quoted"):
            item = self._expand(re.sub(r'\\(["\\])', r"\1", text[1:-1]))
        else:
            item = self._expand(self._expect("word", "a word, a <rule> or a group").text)
        if self._accept("+"):
            return Repeat(item)
        return any_of([Repeat(item), NULL]) if self._accept("*") else item

    def _reference(self, label: str, line: int) -> Expansion:
        grammar, _, rule = label.rpartition(".")
        if grammar not in self._grammar_names:
            cause = f"<{label}> is a rule of another grammar, and imports are not supported"
            raise self._error(f"{cause}; copy it into this file", line)
        if rule in _SPECIAL:
            return _SPECIAL[rule]
        self._references.append(Reference(rule, line))
        return self._references[-1]

    def _accept(self, kind: str, text: str | None = None) -> bool:
        if is_next := self._next.kind == kind and text in (None, self._next.text):
            self._next = next(self._lexemes)
        return is_next

    def _expect(self, kind: str, wanted: str) -> _Lexeme:
        lexeme = self._next
        if not self._accept(kind):
            raise self._error(f"expected {wanted}, but found {lexeme.text[:40]}")
        return lexeme

    def _error(self, message: str, line: int | None = None) -> SenoneError:
        return SenoneError(f"{self._name}, line {line or self._next.line}: {message}")

    def _scan(self, text: str) -> Iterator[_Lexeme]:
        line = 1
        for match in _LEXEME.finditer(text):
            kind, lexeme = match.lastgroup or "", match[0]
            if kind == "stray":
                opened = _UNCLOSED.get(lexeme)
                cause = f"the {opened} is not closed" if opened else f"{lexeme} closes nothing"
                raise self._error(f"{cause}; put a word that has {lexeme} in quotes", line)
            if kind not in ("blank", "tag"):
                yield _Lexeme(lexeme if kind == "sign" else kind, lexeme, line)
            line += lexeme.count("\n")
        yield _Lexeme("end", "the end of the file", line)
