"""The words of transcripts, with the readings and cuts that depend on their neighbours."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain, groupby, pairwise
from typing import Protocol

from senone.corpus.spelling import UNSPACED, without_notes
from senone.corpus.text import split_words, word_spans
from senone.corpus.unspaced import Arc, is_segmented, rival_arcs, segment
from senone.lexicon.aloud import Entries, ReadingAloud
from senone.lexicon.english import may_depend_on_context, reader_for, unlisted_acronym
from senone.lexicon.networks import AS_WRITTEN, likeliest_variants
from senone.lexicon.numbers import ENGLISH
from senone.lexicon.pronunciation import LONGEST_SPELLED_WORD, Network, Word
from senone.lexicon.readings import MONEY, Reader, plain_form

_REACH = 24  # characters of context on each side
_DIGIT = re.compile(r"\d")
_LINK = re.compile(r"[\d/_*]|\w\.\w")
_SPACES = re.compile(r"\s+")
_GROUPED = r"\d{{1,3}}(?:[{0}]\d{{3}})+(?![^\W_]|[-/:.,]\d{{3}})(?:[.,]\d+)?%?"
_STAR = r"(?<=\w )\*(?=[.,?]?(?: \w|$))"
_LONGEST_STRETCH = 60  # characters; only a repeated one makes longer, and gets its best cut
# The negative log probability of each word of a cut. With less, the many pronunciations of single
# characters win over the words that they make up.
_CUT_WEIGHT = 10.0


class Words(Entries, Protocol):
    """What more is asked of a `Lexicon`."""

    @property
    def aloud(self) -> ReadingAloud: ...
    def look_up(self, words: Sequence[str]) -> list[Word]: ...
    def read(self, tokens: Sequence[tuple[str, str]]) -> list[Word | None]: ...


def words_in_context(
    texts: Sequence[str], lexicon: Words
) -> tuple[list[list[Word]], Counter[Word]]:
    """The words of each text; and how often each stands in the likeliest cut, out of context."""
    everything = "\n".join(texts)
    orthography = replace(lexicon.orthography, is_segmented=is_segmented(everything))
    # To tell the language may take a second, so it is asked for only where the text needs it.
    has_signs = _DIGIT.search(everything) or (_LINK.search(everything) and lexicon.is_english)
    reader = reader_for(lexicon.language) if has_signs and lexicon.language else None

    def split(text: str) -> list[str]:
        return split_words(text, lexicon, orthography)

    sentences = []
    for text in texts:
        if matches := _spanning(text, lexicon, reader):
            rest = [*without_notes(text)]
            for match in matches:
                rest[match.start() : match.end()] = " " * len(match[0])
            labels = split(remainder := "".join(rest))
            starts = (start for start, _ in word_spans(remainder, labels))
            placed = [*zip(starts, labels, strict=True), *((m.start(), m[0]) for m in matches)]
            sentences.append([label for _, label in sorted(placed)])
        else:
            sentences.append(split(text))
    counts = dict(Counter(chain(*sentences)).most_common())
    by_label = dict(zip(counts, lexicon.look_up([*counts]), strict=True))
    words = [[by_label[label] for label in labels] for labels in sentences]
    is_cased = not everything.isupper()
    specials = (may_depend_on_context(w, is_cased) or unlisted_acronym(w, lexicon) for w in counts)
    if reader is None and any(specials) and lexicon.is_english:
        reader = reader_for(ENGLISH)
    if reader:
        _read_in_context(words, texts, lexicon, reader)
    if not (everything.isascii() or orthography.is_segmented) and lexicon.prefixes:
        words = _with_rival_cuts(words, texts, lexicon)
    return words, Counter({by_label[label]: count for label, count in counts.items()})


def _spanning(text: str, lexicon: Words, reader: Reader | None) -> list[re.Match[str]]:
    """The words that the tokeniser would part or drop: phones, `1 000`, `€ 5` and a lone `*`."""
    matches = lexicon.aloud.given_phones(text) if "{" in text else []
    if reader and _LINK.search(text):
        spaces = "\u00a0\u202f\u2009" + " " * reader.language.has_decimal_comma
        number = _GROUPED.format(spaces)
        amount = rf"(?<!\d\s){MONEY}[ \u00a0](?:{number}|\d+(?:[.,]\d+)*(?![\w-]))"
        form = rf"(?<![^\s(\"“«„])(?:{amount}|[-−]?{MONEY}?{number})"
        form += f"|{_STAR}" * (reader.language.code == "en")
        matches += re.finditer(form, without_notes(text))
    return matches


def _read_in_context(
    sentences: list[list[Word]], texts: Sequence[str], lexicon: Words, reader: Reader
) -> None:
    """Replace each word whose neighbours suggest other readings."""
    is_english = reader.language.code == "en"

    @cache
    def acronym(label: str) -> str:
        return unlisted_acronym(label, lexicon) if is_english else ""

    @cache
    def is_special(label: str, is_cased: bool) -> bool:
        return is_english and (may_depend_on_context(label, is_cased) or bool(acronym(label)))

    places: dict[tuple[str, str], list[tuple[list[Word], int]]] = {}
    for words, text in zip(sentences, texts, strict=True):
        labels, is_cased = [word.label for word in words], not text.isupper()
        if not (_LINK.search(text) or any(is_special(label, is_cased) for label in labels)):
            continue
        spans, text = word_spans(text, labels), without_notes(text)
        for n, (label, (start, end)) in enumerate(zip(labels, spans, strict=True)):
            is_linked = _LINK.search(text, spans[n - 1][0] if n else 0, end + 3)
            is_readable = label[0] != "{" and len(label) <= LONGEST_SPELLED_WORD
            if is_readable and (is_linked or is_special(label, is_cased)):
                sides = text[max(start - _REACH, 0) : start], text[end : end + _REACH]
                before, after = (plain_form(_SPACES.sub(" ", side)) for side in sides)
                if pattern := reader.in_context(plain_form(label), before, after) or acronym(label):
                    if words[n].network:
                        pattern = pattern.replace(AS_WRITTEN, lexicon.aloud.pattern(label))
                    places.setdefault((label, pattern), []).append((words, n))
    for uses, word in zip(places.values(), lexicon.read([*places]), strict=True):
        for words, n in uses:
            words[n] = word or words[n]


def _with_rival_cuts(
    sentences: list[list[Word]], texts: Sequence[str], lexicon: Words
) -> list[list[Word]]:
    """Each stretch that can be cut in several ways becomes one word, with a network of them."""
    entry = cache(lambda label: lexicon.look_up([label])[0])
    can_join = cache(lambda label: bool(UNSPACED.search(label)) and label in lexicon)

    @cache
    def stretch(text: str, arcs: tuple[Arc, ...]) -> Word:
        if len(arcs) == 1:
            return entry(text)
        # Each arc bears what it adds to the best cut's cost, so a beam does not lose that cut.
        least = {len(text): 0.0}
        for arc in reversed(arcs):
            least[arc.start] = min(least.get(arc.start, math.inf), arc.cost + least[arc.end])
        ending: dict[int, list[int]] = {0: [Network.OUTSIDE]}
        edges = []
        for node, arc in enumerate(arcs):
            weight = _CUT_WEIGHT * (least[arc.start] - arc.cost - least[arc.end])
            edges += [(source, node, weight) for source in ending[arc.start]]
            ending.setdefault(arc.end, []).append(node)
        cut = tuple(segment(text, lexicon.prefixes))
        edges += [(source, Network.OUTSIDE, 0.0) for source in ending[len(text)]]
        network = Network(tuple(entry(text[a.start : a.end]) for a in arcs), tuple(edges), cut)
        return Word(text, f"{text} cut", likeliest_variants(network), network=network)

    def stretches(text: str, arcs: list[Arc]) -> Iterator[Word]:
        firsts, reach = [], 0
        for n, arc in enumerate(arcs):
            firsts += [n] * (arc.start == reach)
            reach = max(reach, arc.end)
        for first, stop in pairwise([*firsts, len(arcs)]):
            start, end = arcs[first].start, max(arc.end for arc in arcs[first:stop])
            moved = (Arc(arc.start - start, arc.end - start, True) for arc in arcs[first:stop])
            if end - start > _LONGEST_STRETCH:
                yield from map(entry, segment(text[start:end], lexicon.prefixes))
            else:
                yield stretch(text[start:end], tuple(moved))

    def recut(words: list[Word], text: str) -> Iterator[Word]:
        runs, run, end = [], 0, -1
        for word, span in zip(words, word_spans(text, [w.label for w in words]), strict=True):
            runs.append(run := run + (span[0] != end or not can_join(word.label)))
            end = span[1] if can_join(word.label) else -1
        for _, group in groupby(zip(runs, words, strict=True), lambda pair: pair[0]):
            touching = [word for _, word in group]
            joined = "".join(word.label for word in touching)
            arcs = rival_arcs(joined, lexicon.prefixes) if can_join(touching[0].label) else []
            yield from stretches(joined, arcs) if len(arcs) > len(touching) else touching

    return [[*recut(words, text)] for words, text in zip(sentences, texts, strict=True)]
