"""Reading Kaldi's final.mdl, tree and phones.txt, in its own numbers for phones and pdfs."""

from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from senone.acoustic import Mixtures
from senone.acoustic.inventory import LEFT, RIGHT, STATE, UNIT
from senone.acoustic.model import can_be_scored
from senone.features.kaldi_stream import KaldiStream
from senone.runtime.arrays import Floats, offsets_of
from senone.runtime.errors import SenoneError
from senone.runtime.files import decode_text

_LEAST_WEIGHT = 1e-30
_MOST_PENDING = 100_000
_OTHER_MODELS = {"<Nnet": "a neural network", "<SGMM": "a subspace GMM"}
_CHAIN = "its states emit differently on their self-loops, as in chain models; only GMMs are read"


class File(NamedTuple):
    """The content of a file on disk or in an archive, and what messages call it."""

    name: str
    data: bytes

    def stream(self) -> KaldiStream:
        has_bom = self.data.startswith((BOM_UTF8, BOM_UTF16_LE, BOM_UTF16_BE))
        stream = KaldiStream(self.text().encode() if has_bom else self.data, self.name)
        stream.begin()
        return stream

    def text(self) -> str:
        return decode_text(self.data, self.name)


class State(NamedTuple):
    """A state of an HMM topology. The last emits nothing, and its pdf class is -1."""

    pdf_class: int
    successors: tuple[int, ...]
    probabilities: tuple[float, ...]
    """Before training."""


@dataclass(frozen=True, eq=False)
class GmmModel:
    """A file such as final.mdl."""

    name: str
    topologies: dict[int, tuple[State, ...]]
    """By phone."""
    transitions: dict[tuple[int, int, int], Floats]
    """The probability of each successor, by phone, state and pdf."""
    mixtures: Mixtures


@dataclass(eq=False, slots=True)
class Split:
    """A node of a tree. A leaf is the number of its pdf, or None where there is none."""

    column: int
    values: frozenset[int]
    yes: "Node" = None
    no: "Node" = None


Node = Split | int | None


def read_model(file: File) -> GmmModel:
    """Read a GMM model's topologies, transitions and Gaussians."""
    stream = file.stream()
    stream.token("<TransitionModel>")
    stream.token("<Topology>")
    topologies = _binary_topologies(stream) if stream.is_binary else _text_topologies(stream)
    stream.token("</Topology>")
    if stream.token("<Triples>", "<Tuples>") == "<Tuples>":
        raise stream.error(_CHAIN)
    triples = stream.integers(3 * stream.count()).reshape(-1, 3).tolist()
    stream.token("</Triples>")
    stream.token("<LogProbs>")
    log_probs, transitions, at = stream.array().ravel(), {}, 1
    if not (np.abs(log_probs) < 80).all():
        raise stream.error("a transition's probability is out of range")
    probabilities = np.exp(log_probs, dtype=float)
    for phone, state, pdf in triples:
        if not 0 <= state < len(topologies.get(phone, ())):
            raise stream.error(f"the topology has no state {state} of phone {phone}")
        count = len(topologies[phone][state].successors)
        transitions[phone, state, pdf], at = probabilities[at : at + count], at + count
    if at != len(probabilities):
        raise stream.error("the transitions do not fit the topology")
    stream.token("</LogProbs>")
    stream.token("</TransitionModel>")
    for start, kind in _OTHER_MODELS.items():
        if stream.peek().startswith(start):
            raise SenoneError(f"{file.name} is {kind}; import the GMM that aligned its data")
    return GmmModel(file.name, topologies, transitions, _mixtures(stream))


def _binary_topologies(stream: KaldiStream) -> dict[int, tuple[State, ...]]:
    def state() -> State:
        pdf_class = stream.integer()
        arcs = [(stream.integer(), stream.real()) for _ in range(stream.count())]
        return _state(pdf_class, arcs)

    phones, places = stream.integer_list().tolist(), stream.integer_list().tolist()
    if (count := stream.integer()) == -1:
        raise stream.error(_CHAIN)
    entries = [tuple(state() for _ in range(stream.count())) for _ in range(count)]
    if not all(0 < phone < len(places) and 0 <= places[phone] < count for phone in phones):
        raise stream.error("a phone has no topology")
    return {phone: entries[places[phone]] for phone in phones}


def _text_topologies(stream: KaldiStream) -> dict[int, tuple[State, ...]]:
    topologies: dict[int, tuple[State, ...]] = {}
    while stream.peek() == "<TopologyEntry>":
        stream.token()
        stream.token("<ForPhones>")
        phones, states = [], []
        while stream.peek() != "</ForPhones>":
            phones.append(stream.integer())
        stream.token()
        while stream.token("<State>", "</TopologyEntry>") == "<State>":
            stream.integer()
            if stream.peek() == "<ForwardPdfClass>":
                raise stream.error(_CHAIN)
            pdf_class, arcs = -1, []
            while (token := stream.token("<PdfClass>", "<Transition>", "</State>")) != "</State>":
                if token == "<PdfClass>":
                    pdf_class = stream.integer()
                else:
                    arcs.append((stream.integer(), stream.real()))
            states.append(_state(pdf_class, arcs))
        topologies |= dict.fromkeys(phones, tuple(states))
    return topologies


def _state(pdf_class: int, arcs: list[tuple[int, float]]) -> State:
    return State(pdf_class, tuple(arc[0] for arc in arcs), tuple(arc[1] for arc in arcs))


def _mixtures(stream: KaldiStream) -> Mixtures:
    stream.token("<DIMENSION>")
    dimensions, pdfs = stream.count(), []
    stream.token("<NUMPDFS>")
    for _ in range(stream.count()):
        stream.token("<DiagGMM>")
        if stream.token("<GCONSTS>", "<WEIGHTS>") == "<GCONSTS>":
            stream.array()
            stream.token("<WEIGHTS>")
        weights = stream.array().ravel()
        stream.token("<MEANS_INVVARS>")
        scaled_means = stream.array()
        stream.token("<INV_VARS>")
        precisions = stream.array()
        stream.token("</DiagGMM>")
        if not (
            len(weights) and scaled_means.shape == precisions.shape == (len(weights), dimensions)
        ):
            raise stream.error("the sizes of a mixture do not agree")
        pdfs.append((weights, scaled_means, precisions))
    if not (pdfs and dimensions):
        raise stream.error("the model has no Gaussians")
    weights, scaled_means, precisions = map(np.concatenate, zip(*pdfs, strict=True))
    with np.errstate(all="ignore"):
        means, variances = scaled_means / precisions, 1 / precisions
    if not (can_be_scored(means, variances) and ((weights >= 0) & (weights < 1e6)).all()):
        raise SenoneError(f"{stream.name} is damaged: a Gaussian has an impossible value")
    offsets, weights = offsets_of([len(pdf[0]) for pdf in pdfs]), weights.clip(_LEAST_WEIGHT)
    return Mixtures(offsets, weights, means, variances).compact()


def read_tree(file: File) -> Node:
    """The root of the map from a pdf class and its phones to a pdf. Tables become splits."""
    stream = file.stream()
    stream.token("ContextDependency")
    width, centre = stream.integer(), stream.integer()
    if not (0 <= centre <= 1 and centre < width <= centre + 2):
        raise SenoneError(
            f"{file.name} has a context of {width} phones with the centre at {centre}; "
            "only the nearest neighbour on each side can be used"
        )
    columns = {-1: STATE} | dict(enumerate((LEFT, UNIT, RIGHT)[1 - centre :][:width]))
    stream.token("ToPdf")
    top = Split(STATE, frozenset())
    # What is still to be read, the next last: a node's place, or a closing bracket.
    pending: list[tuple[Split, str] | str] = [(top, "yes")]
    while pending:
        if isinstance(place := pending.pop(), str):
            stream.token(place)
            continue
        kind = stream.token("CE", "SE", "TE", "NULL")
        node: Node = stream.integer() if kind == "CE" else None
        if kind in ("SE", "TE"):
            if (key := stream.integer()) not in columns:
                raise stream.error("a question is about no part of the context")
            column = columns[key]
        if kind == "SE":
            node = Split(column, frozenset(stream.integer_list().tolist()))
            stream.token("{")
            pending += ["}", (node, "no"), (node, "yes")]
        elif kind == "TE":
            size = stream.count()
            stream.token("(")
            pending.append(")")
            if len(pending) + size > _MOST_PENDING:
                raise stream.error("a table is larger than any set of phones")
            for value in reversed(range(size)):
                node = Split(column, frozenset([value]), no=node)
                pending.append((node, "yes"))
        setattr(*place, node)
    stream.token("EndContextDependency")
    return top.yes


def read_symbols(file: File) -> dict[int, str]:
    """The name of each number in a table such as phones.txt."""
    names: dict[int, str] = {}
    for number, line in enumerate(file.text().splitlines(), 1):
        if fields := line.split():
            if len(fields) != 2 or not fields[1].isdecimal() or len(fields[1]) > 9:
                raise SenoneError(f"{file.name}, line {number}: expected a symbol and its number")
            if names.setdefault(int(fields[1]), fields[0]) != fields[0]:
                raise SenoneError(f"{file.name}, line {number}: two symbols have one number")
    return names
