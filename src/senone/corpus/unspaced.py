"""Word segmentation of Chinese, Japanese, Thai, Lao, Khmer and Burmese, which have no spaces."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from senone.corpus.spelling import HAN, UNSPACED, UNSPACED_LETTERS, normalise

_MARKS = (
    "\u0300-\u036f\u0e31\u0e34-\u0e3a\u0e47-\u0e4e\u0eb1\u0eb4-\u0ebc\u0ec8-\u0ece\u102b-\u103e"
    "\u1056-\u109d\u17b4-\u17d3\u17dd\u200c\u200d\u3099\u309a\ufe00-\ufe0f\uff9e\uff9f"
    "\U000e0100-\U000e01ef"
)
# No word ends inside a tag, a letter with its marks and stacked letters, or a run of other scripts.
_LETTER = rf"[{UNSPACED_LETTERS}](?:[\u1039\u17d2][{UNSPACED_LETTERS}]|[{_MARKS}])*"
_OTHER = rf"<[^<>]+>|\[[^\[\]]+\]|\{{[^{{}}]+\}}|[、。「-】・，]|[^{UNSPACED_LETTERS}]"
_OTHER += rf"[^{UNSPACED_LETTERS}<\[{{、。「-】・，]*"
_ATOM = f"{_LETTER}|{_OTHER}"  # These are slow to compile, so that waits until they are used.
# A character takes with it what cannot be said alone: a vowel that is written before or after it,
# small kana, marks of length and repetition, and a consonant that is silent or ends its syllable.
_FOLLOWERS = "ะาำๅະາຳぁぃぅぇぉっゃゅょゎァィゥェォッャュョヮｧ-ｰーゝゞヽヾ々"
_DEPENDENT = rf"(?=[{_FOLLOWERS}]|.\u1037?[\u0e4c\u103a]){_LETTER}"
_CHARACTER = rf"[เ-ไເ-ໄ]?{_LETTER}(?:{_DEPENDENT})*|{_OTHER}"
_UNLISTED_COST = 10.0  # of a character, in words
_LONGEST_MEAN_WORD = 3.5  # characters; clauses between spaces are longer


class Arc(NamedTuple):
    """A possible word, by its offsets in the text."""

    start: int
    end: int
    is_listed: bool

    @property
    def cost(self) -> float:
        """The fewest words are best, and of as many, the most even in length."""
        length = self.end - self.start
        return 1 + 0.1 / length if self.is_listed else _UNLISTED_COST * length


def is_segmented(text: str) -> bool:
    """Whether somebody has put spaces between the words of these scripts."""
    if text.isascii():
        return False
    lines = [[*filter(UNSPACED.search, line.split())] for line in text[:100_000].splitlines()]
    tokens = [token for line in lines for token in line]
    characters = sum(bool(UNSPACED.match(c)) for t in tokens for c in re.findall(_CHARACTER, t))
    is_short = characters <= _LONGEST_MEAN_WORD * len(tokens)
    return is_short and 2 * len(tokens) > 3 * sum(map(bool, lines))


def characters_of(word: str) -> list[str]:
    """Each letter of these scripts with its marks. Any other word stays whole."""
    return re.findall(_ATOM, word) if UNSPACED.search(word) else [word]


def segment(text: str, prefixes: Mapping[str, bool], *, join_unlisted: bool = False) -> list[str]:
    """The best cut into listed words and other characters, by maximal matching.

    With `join_unlisted`, unlisted neighbours are one word, but for ideographs.
    """
    if not prefixes:
        return re.findall(_CHARACTER, text)
    costs, last_arcs = {0: 0.0}, {}
    for arc in _arcs(text, prefixes):
        if (cost := costs[arc.start] + arc.cost) < costs.get(arc.end, cost + 1):
            costs[arc.end], last_arcs[arc.end] = cost, arc
    words, end, is_open = list[str](), len(text), False
    while end:
        start, _, is_listed = last_arcs[end]
        word = text[start:end]
        joins = join_unlisted and not is_listed and bool(UNSPACED.match(word))
        joins = joins and not re.match(f"[{HAN}]", word)
        words.append(word + words.pop() if joins and is_open else word)
        end, is_open = start, joins
    return words[::-1]


def rival_arcs(text: str, prefixes: Mapping[str, bool]) -> list[Arc]:
    """The listed words on those cuts of `text` that have at most one word more than the best."""
    arcs = [arc for arc in _arcs(text, prefixes) if arc.is_listed]
    before, after, never = {0: 0}, {len(text): 0}, 2 * len(text) + 2
    for start, end, _ in arcs:
        before[end] = min(before.get(end, never), before.get(start, never) + 1)
    for start, end, _ in reversed(arcs):
        after[start] = min(after.get(start, never), after.get(end, never) + 1)
    fewest = after.get(0, never)
    if fewest == never:
        return []
    return [a for a in arcs if before.get(a.start, never) + after.get(a.end, never) <= fewest]


def _arcs(text: str, prefixes: Mapping[str, bool]) -> Iterator[Arc]:
    """In the order of their starts, each of which is the end of an earlier one or 0."""
    atoms, reached = [*re.finditer(_ATOM, text)], {0}
    keys = [normalise(atom[0]) for atom in atoms]
    for first, atom in enumerate(atoms):
        if (start := atom.start()) not in reached:
            continue
        character = re.compile(_CHARACTER).match(text, start) or atom
        arcs, key = [Arc(start, character.end(), False)], ""
        for last in range(first, len(atoms)):
            if (key := key + keys[last]) not in prefixes:
                break
            arcs += [Arc(start, atoms[last].end(), True)] * prefixes[key]
        reached.update(arc.end for arc in arcs)
        yield from arcs
