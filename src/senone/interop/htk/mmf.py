"""Reading master macro files (MMF): HMMs of one stream of diagonal Gaussians, tied in any way."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from senone.acoustic.model import can_be_scored
from senone.acoustic.topology import MOST_STATES
from senone.corpus.parameter_files import Kind
from senone.interop.htk.tokens import END, Tokens
from senone.runtime.arrays import Floats
from senone.runtime.errors import SenoneError

_UNSUPPORTED = {
    symbol: name
    for name, symbols in {
        "full covariances": "<FULLC> <LLTC> <XFORMC> <INVCOVAR> <LLTCOVAR> <XFORM> ~i ~c ~x",
        "inverse variances": "<INVDIAGC>",
        "tied mixtures": "<TMIX>",
        "discrete outputs": "<DPROB>",
        "duration models": "<POISSOND> <GAMMAD> <RELD> <GEND> <DURATION> ~d",
        "transforms": "<INPUTXFORM> <PARENTXFORM> <PROJSIZE> ~j ~a ~f ~g ~y",
        "regression classes": "~r ~b",
        "multi-space distributions": "<MSDINFO>",
        "neural networks": "<BEGINANN> <VECTOR> <MATRIX> ~n ~l",
    }.items()
    for symbol in symbols.split()
}


@dataclass(frozen=True, eq=False)
class State:
    """An emitting state's Gaussian mixture. HMMs that share it hold the same object."""

    weights: Floats
    means: Floats
    variances: Floats


class Hmm(NamedTuple):
    states: tuple[State, ...]
    transitions: Floats
    """(states + 2, states + 2): probabilities. The first and last states emit nothing."""


@dataclass
class HmmSet:
    """The macros of some files, by type and name."""

    kind: Kind = field(default_factory=lambda: Kind("USER"))
    dimensions: int = 0
    macros: dict[str, dict[str, Any]] = field(default_factory=dict)

    @property
    def hmms(self) -> dict[str, Hmm]:
        return self.macros.setdefault("~h", {})

    @property
    def states(self) -> dict[str, State]:
        return self.macros.setdefault("~s", {})


def read_mmf(paths: Iterable[Path]) -> HmmSet:
    """The definitions in some files, each of which may use the macros of those before."""
    hmm_set = HmmSet()
    for path in paths:
        _Parser(Tokens(path), hmm_set).file()
    return hmm_set


class _Parser:
    """A method for each rule of the grammar in the HTK Book."""

    def __init__(self, tokens: Tokens, hmm_set: HmmSet) -> None:
        self.tokens, self.hmm_set = tokens, hmm_set
        self.rules: dict[str, Callable[[], Any]] = {
            "~h": self.hmm,
            "~s": self.state,
            "~m": self.gaussian,
            "~u": lambda: self.vector("<MEAN>"),
            "~v": lambda: self.vector("<VARIANCE>"),
            "~t": self.transitions,
            "~w": self.stream_weights,
        }

    def file(self) -> None:
        tokens = self.tokens
        while (macro := tokens.symbol) != END:
            if tokens.accept("~o"):
                self.options()
                continue
            if macro == "<BEGINHMM>":
                macro, name = "~h", tokens.path.name
            elif macro in self.rules:
                tokens.take()
                name = tokens.string()
            else:
                raise self.unexpected("a macro such as ~h")
            defined = self.hmm_set.macros.setdefault(macro, {})
            if name in defined and not name.startswith("varFloor"):
                raise tokens.error(f'{macro} "{name}" is defined twice; keep one definition')
            defined[name] = self.rules[macro]()

    def options(self) -> None:
        tokens = self.tokens
        while True:
            if tokens.accept("<STREAMINFO>"):
                if tokens.count() > 1:
                    raise tokens.error("models of several streams cannot be imported")
                self.set_dimensions(tokens.count())
            elif tokens.accept("<VECSIZE>"):
                self.set_dimensions(tokens.count())
            elif tokens.accept("<HMMSETID>"):
                tokens.string()
            elif kind := tokens.accept_kind():
                self.hmm_set.kind = kind.changed(remove="CK")
            elif not (tokens.accept("<NULLD>") or tokens.accept("<DIAGC>")):
                return

    def hmm(self) -> Hmm:
        tokens, states = self.tokens, dict[int, State]()
        self.expect("<BEGINHMM>")
        self.options()
        self.expect("<NUMSTATES>")
        count = tokens.count(3, MOST_STATES // 2)
        while len(states) < count - 2:
            self.expect("<STATE>")
            number = tokens.count(2, count - 1)
            states[number] = self.shared("~s")
        if len(transitions := self.shared("~t")) != count:
            raise tokens.error(f"expected the transitions of {count} states")
        self.expect("<ENDHMM>")
        return Hmm(tuple(states[n] for n in range(2, count)), transitions)

    def state(self) -> State:
        tokens, weights, gaussians = self.tokens, [], []
        count = tokens.count() if tokens.accept("<NUMMIXES>") else 1
        if tokens.symbol in ("<SWEIGHTS>", "~w"):
            self.shared("~w")
        if tokens.accept("<STREAM>"):
            tokens.count(1, 1)
        # HTK leaves out the Gaussians whose weights have shrunk to nothing.
        while tokens.accept("<MIXTURE>"):
            tokens.count(1, count)
            weight, gaussian = tokens.floats(1)[0], self.shared("~m")
            if weight > 0:
                weights.append(weight)
                gaussians.append(gaussian)
        if not gaussians:
            weights, gaussians = [1.0], [self.shared("~m")]
        means, variances = np.array(gaussians).swapaxes(0, 1)
        return State(np.array(weights, np.float32), means, variances)

    def gaussian(self) -> tuple[Floats, Floats]:
        if self.tokens.accept("<RCLASS>"):
            self.tokens.count(0)
        mean, variance = self.shared("~u"), self.shared("~v")
        if variance.min() < 1e-20:
            raise self.tokens.error("a variance is not above 0; train with a variance floor")
        if not can_be_scored(mean, variance):
            raise self.tokens.error("a mean or a variance is far outside the range of any features")
        if self.tokens.accept("<GCONST>"):
            self.tokens.floats(1)
        return mean, variance

    def vector(self, keyword: str) -> Floats:
        self.expect(keyword)
        self.set_dimensions(self.tokens.count())
        return self.tokens.floats(self.hmm_set.dimensions)

    def transitions(self) -> Floats:
        self.expect("<TRANSP>")
        count = self.tokens.count(3)
        matrix = self.tokens.floats(count * count).reshape(count, count)
        if matrix.min() < 0 or np.abs(matrix[:-1, 1:].sum(1) - 1).max() > 0.02:
            raise self.tokens.error("the transitions out of a state do not add up to 1")
        return matrix

    def stream_weights(self) -> None:
        self.expect("<SWEIGHTS>")
        if self.tokens.floats(self.tokens.count()).tolist() != [1]:
            raise self.tokens.error("stream weights other than 1 cannot be imported")

    def shared(self, macro: str) -> Any:
        """A part that is named by a macro, or else written out."""
        if not self.tokens.accept(macro):
            return self.rules[macro]()
        name, defined = self.tokens.string(), self.hmm_set.macros.get(macro, {})
        if name not in defined:
            raise self.tokens.error(
                f'{macro} "{name}" is not defined; give the file that has it, with --with'
            )
        return defined[name]

    def set_dimensions(self, count: int) -> None:
        if self.hmm_set.dimensions not in (0, count):
            raise self.tokens.error(f"expected vectors of {self.hmm_set.dimensions}, not {count}")
        self.hmm_set.dimensions = count

    def expect(self, keyword: str) -> None:
        if not self.tokens.accept(keyword):
            raise self.unexpected(keyword)

    def unexpected(self, wanted: str) -> SenoneError:
        if (symbol := self.tokens.take()) in _UNSUPPORTED:
            return self.tokens.error(f"{_UNSUPPORTED[symbol]} ({symbol}) cannot be imported")
        return self.tokens.error(f"expected {wanted}, not {symbol}")
