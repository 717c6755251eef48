"""A word's pronunciations as one string, an entry, so that a large lexicon opens at once.

An entry has a line for each variant: the phones with spaces between them, then a tab and the
probability unless that is 1.
"""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from senone.corpus.text import Vocabulary
from senone.lexicon.pronunciation import Pronunciation, Pronunciations

PROBABILITY = re.compile(r"\t(.*)")


def encode(pronunciations: Iterable[Pronunciation]) -> str:
    """The entry of a word that has these variants."""
    lines = []
    for way in pronunciations:
        if not (way.phones and 0 < way.probability <= 1):
            raise ValueError(f"{way} needs phones, and a probability in (0, 1]")
        weight = "" if way.probability == 1 else f"\t{float(way.probability)!r}"
        lines.append(" ".join(way.phones) + weight)
    return "\n".join(lines)


def decode(entry: str) -> Pronunciations:
    """The variants in an entry."""
    ways = []
    for line in entry.split("\n"):
        phones, _, probability = line.partition("\t")
        ways.append(Pronunciation(tuple(phones.split(" ")), float(probability or 1)))
    return tuple(ways)


decode_cached = lru_cache(maxsize=1 << 15)(decode)


def merge_duplicates(
    spellings: Sequence[str], entries: Sequence[str]
) -> tuple[Vocabulary, Sequence[str]]:
    """One word and entry for each key. Of equal pronunciations, the first stays."""
    words = Vocabulary(spellings, keep_case=True)
    firsts = words.firsts
    if len(firsts) == len(entries):
        return words, entries
    joined = list(entries)
    recurring: dict[int, list[str]] = {}
    for index in sorted(set(range(len(entries))).difference(firsts.values())):
        first = firsts[words.keys[index]]
        recurring.setdefault(first, [entries[first]]).append(entries[index])
    for first, group in recurring.items():
        lines: dict[str, str] = {}
        for line in "\n".join(group).split("\n"):
            lines.setdefault(line.partition("\t")[0], line)
        joined[first] = "\n".join(lines.values())
    kept = sorted(firsts.values())
    return Vocabulary([spellings[i] for i in kept], words.turkish, keep_case=True), [
        joined[i] for i in kept
    ]


def check_entries(entries: list[str]) -> None:
    """Raise `ValueError` for entries from a file that `decode` could not trust."""
    text = "\n".join(entries)
    if not all(0 < float(value) <= 1 for value in PROBABILITY.findall(text)):
        raise ValueError("a probability is out of range")
    if entries and "  " in f" {text} ".replace("\n", " ").replace("\t", " "):
        raise ValueError("a phone is empty")
