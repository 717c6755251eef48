"""Word networks, and the patterns in which readings are written.

A pattern is words with spaces between them, and alternatives in brackets, the likeliest first:
`(|the) fifth (of|) may`. An empty pattern stands for no reading at all.
"""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TypeAlias

from senone.lexicon.pronunciation import Network, Pronunciation, Pronunciations, Word

AS_WRITTEN, ANY_SOUND = "=", "?"
"""Words of a pattern: the token itself, and the garbage model. A capital is a letter's name."""

_TERM = re.compile(r"[()|]|[^\s()|]+")
_LESS_LIKELY = math.log(0.5)  # of each alternative but the first
_GARBAGE = -12.0  # as for speech that a transcript lacks, since it fits any sound fairly well
_MOST_VARIANTS = 12
_LEAST_PROBABILITY = 1e-6

_Alternatives: TypeAlias = "list[list[Word | _Alternatives]]"


def either(*patterns: str) -> str:
    """Any one of those that are not empty."""
    ways = [*dict.fromkeys(filter(None, patterns))]
    return f"({'|'.join(ways)})" if len(ways) > 1 else "".join(ways)


def in_order(*patterns: str) -> str:
    """One after another; no reading if one has none."""
    return " ".join(patterns) if all(patterns) else ""


def any_phrase(phrases: Iterable[str]) -> str:
    """One of some plain phrases. Those that begin alike share their words."""
    rests: dict[str, list[str]] = {}
    for phrase in phrases:
        first, _, rest = phrase.partition(" ")
        rests.setdefault(first, []).append(rest)
    ways = [f"{first} {any_phrase(rest)}".strip() if first else "" for first, rest in rests.items()]
    return f"({'|'.join(ways)})" if len(ways) > 1 else "".join(ways)


def words_in(pattern: str) -> list[str]:
    """All of them, in order."""
    return [term for term in _TERM.findall(pattern) if term not in ("(", "|", ")")]


def network_of(pattern: str, words: Mapping[str, Sequence[Word]]) -> Network | None:
    """The readings whose every word is in `words`, where one may stand for several in a row."""
    nodes: list[Word] = []
    edges: list[tuple[int, int, float]] = []

    def add(item: "Word | _Alternatives", sources: dict[int, float]) -> dict[int, float]:
        """`sources` are the nodes before it, with their weights. Gives the same for the next."""
        if isinstance(item, Word):
            prior = 0.0 if item.pronunciations else _GARBAGE
            edges.extend((source, len(nodes), weight + prior) for source, weight in sources.items())
            nodes.append(item)
            return {len(nodes) - 1: 0.0}
        ends: dict[int, float] = {}
        for n, sequence in enumerate(item):
            last = {source: weight + _LESS_LIKELY * (n > 0) for source, weight in sources.items()}
            for part in sequence:
                last = add(part, last)
            ends = last | ends
        return ends

    ends = add(_parsed(iter(_TERM.findall(pattern)), words), {Network.OUTSIDE: 0.0})
    edges += ((end, Network.OUTSIDE, weight) for end, weight in ends.items() if end >= 0)
    return Network(tuple(nodes), tuple(edges)) if nodes else None


def _parsed(terms: Iterator[str], words: Mapping[str, Sequence[Word]]) -> _Alternatives:
    """Up to the closing bracket, without the alternatives that cannot be said or that recur."""
    alternatives: _Alternatives = [[]]
    for term in terms:
        if term == ")":
            break
        if term == "|":
            alternatives.append([])
        else:
            alternatives[-1] += [_parsed(terms, words)] if term == "(" else words.get(term, [[]])
    distinct: _Alternatives = []
    for sequence in filter(all, alternatives):
        ways = sequence[0] if len(sequence) == 1 and isinstance(sequence[0], list) else [sequence]
        distinct += [way for way in ways if way not in distinct]
    return distinct


def likeliest_variants(network: Network) -> Pronunciations:
    """The best few paths as pronunciations of one word, for the searches that take no network."""
    Path: TypeAlias = tuple[float, tuple[tuple[int, int], ...]]  # cost; nodes with their variants
    paths: dict[int, list[Path]] = {Network.OUTSIDE: [(0.0, ())]}
    whole: list[Path] = []
    for source, target, weight in network.edges:
        if target == Network.OUTSIDE:
            whole += [(round(cost - weight, 4), steps) for cost, steps in paths.get(source, ())]
            continue
        kept = paths.setdefault(target, [])
        for n, way in enumerate(network.words[target].pronunciations):
            log_probability = math.log(way.probability)
            worst = kept[-1][0] if len(kept) == _MOST_VARIANTS else math.inf
            for cost, steps in paths.get(source, ()):  # They are in order.
                if (longer := round(cost - weight - log_probability, 6)) > worst:
                    break
                kept.append((longer, (*steps, (target, n))))
            kept[:] = sorted(kept)[:_MOST_VARIANTS]
    best = sorted(whole)[:_MOST_VARIANTS]
    variants: dict[tuple[str, ...], Pronunciation] = {}
    for cost, steps in best:
        way = in_a_row([network.words[node].pronunciations[n] for node, n in steps])
        probability = max(round(math.exp(best[0][0] - cost), 4), _LEAST_PROBABILITY)
        variants.setdefault(way.phones, Pronunciation(way.phones, probability, way.labels))
    return tuple(variants.values())


def in_a_row(parts: Sequence[Pronunciation]) -> Pronunciation:
    """That of several words as one."""
    phones = tuple(phone for part in parts for phone in part.phones)
    labels = tuple(label for part in parts for label in part.labels)
    return Pronunciation(phones, math.prod(part.probability for part in parts), labels)
