"""The probability of whole words under a subword model, summed over all segmentations."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np

from senone.corpus import Vocabulary
from senone.lm.pieces.units import LITERAL_MARK
from senone.lm.protocol import (
    END,
    NO_SYMBOL,
    LanguageModel,
    can_focus,
    checked_score,
    focused,
    fresh,
)
from senone.lm.subword_marks import MARK, Subword, grouped, has_subwords, marked
from senone.lm.text import number_words
from senone.lm.text_scores import Perplexity, from_log_prob
from senone.runtime.arrays import Floats, Ints, Records, expand_ranges, group_offsets, offsets_of
from senone.runtime.errors import SenoneError

Arc = tuple[int, int, int]
"""From a place in a word to a later one, over a symbol."""
_MOST_STATES = 4
_BATCH = 500  # sentences whose states a model may have to keep at one time
_NO_WORDS = "there are no words to measure a perplexity on"
# All ways to reach one state of the model at one place. `pieces` is their mean length.
_PATHS = np.dtype(
    [(name, "i8") for name in ("sentence", "place", "state")]
    + [(name, "f8") for name in ("log_prob", "known_log_prob", "pieces")]
)


@dataclass(frozen=True)
class SubwordPerplexity(Perplexity):
    """The `Perplexity` of a subword model. It is by word, so it compares across units."""

    pieces: float
    """The expected number, as a word may be cut in several ways."""
    perplexity_a_piece: float | None


class SentenceScores(NamedTuple):
    """Each array is (sentences,). Log probabilities include the end of the sentence."""

    words: Ints
    unknown_words: Ints
    """Those that the model's pieces cannot spell."""
    log_probs: Floats
    known_log_probs: Floats
    pieces: Floats


def word_perplexity(
    model: LanguageModel, sentences: Iterable[Sequence[str]], *, focus: bool = True
) -> SubwordPerplexity:
    """The perplexity of a subword model, on sentences of words or of marked subwords."""
    scores = (_score_focused if focus and can_focus(model) else score_sentences)(model, sentences)
    count = len(scores.words)
    words, unknown, total, known, pieces = (column.sum().item() for column in scores)
    has_all = model.unknown is not None or not unknown
    return SubwordPerplexity(
        sentences=count,
        words=words,
        unknown_words=unknown,
        perplexity=from_log_prob(total / (words + count)) if has_all else None,
        perplexity_without_unknown=from_log_prob(known / (words - unknown + count)),
        pieces=pieces,
        perplexity_a_piece=from_log_prob(total / (pieces + count)) if has_all else None,
    )


def score_sentences(model: LanguageModel, sentences: Iterable[Sequence[str]]) -> SentenceScores:
    """The forward algorithm through each sentence. Text with join marks is cut as it is marked."""
    sentences = list(sentences)
    return _score(
        model, sentences, _speller_of(tuple(model.words), model.unknown), _is_cut(sentences)
    )


def cut_for(model: LanguageModel, sentences: Iterable[Sequence[str]]) -> list[Sequence[str]]:
    """Segment a text into a model's subwords, by their unigram probabilities."""
    sentences = list(sentences)
    if _is_cut(sentences):
        return sentences
    speller, scorer = _speller_of(tuple(model.words), model.unknown), fresh(model)
    cleared = checked_score(scorer, *np.array([[scorer.start], [NO_SYMBOL]], np.int32))[1]
    symbols = np.arange(len(model.words), dtype=np.int32)
    log_probs = checked_score(scorer, cleared.repeat(len(symbols)), symbols)[0].tolist()

    @cache
    def cut(word: str) -> list[str]:
        arcs = speller.every_cut(word)
        if arcs[0][2] == speller.unknown:
            return [word]
        best: dict[int, tuple[float, list[str]]] = {arcs[-1][1]: (0.0, [])}
        for start, stop, symbol in reversed(arcs):
            way = best[stop][0] + log_probs[symbol], [model.words[symbol], *best[stop][1]]
            best[start] = max(way, best.get(start, way))
        return best[0][1]

    return [list(chain.from_iterable(map(cut, sentence))) for sentence in sentences]


def _is_cut(sentences: Sequence[Sequence[str]]) -> bool:
    return has_subwords(list(set(chain.from_iterable(sentences))))


def _score_focused(model: LanguageModel, sentences: Iterable[Sequence[str]]) -> SentenceScores:
    """Like `score_sentences`, with the model told the earlier sentences of each document."""
    sentences = list(sentences)
    speller, is_cut, scores = _speller_of(tuple(model.words), model.unknown), _is_cut(sentences), []
    history: list[Sequence[str]] = []
    for sentence, pieces in zip(sentences, cut_for(model, sentences), strict=True):
        if sentence:
            scores.append(_score(focused(model, history), [sentence], speller, is_cut))
        history = [*history, pieces] if sentence else []
    if not scores:
        raise SenoneError(_NO_WORDS)
    return SentenceScores(*map(np.concatenate, zip(*scores, strict=True)))


def _score(
    model: LanguageModel, sentences: Sequence[Sequence[str]], speller: "_Speller", is_cut: bool
) -> SentenceScores:
    if is_cut:
        sentences = [[" ".join(marked(word)) for word in grouped(line)] for line in sentences]
    spellings, tokens, lengths = number_words(sentences)
    if not len(lengths):
        raise SenoneError(_NO_WORDS)
    ways = [speller.as_cut(word) if is_cut else speller.every_cut(word) for word in spellings]
    ways[spellings.index(END)] = [(0, 1, model.end)]
    is_unknown = np.array([any(arc[2] == speller.unknown for arc in arcs) for arcs in ways])
    unknown_words = np.add.reduceat(is_unknown[tokens].astype(int), offsets_of(lengths)[:-1])

    tokens = np.insert(tokens, np.cumsum(lengths), spellings.index(END))
    starts = offsets_of(np.array([arcs[-1][1] for arcs in ways])[tokens])
    firsts = offsets_of([len(arcs) for arcs in ways])
    owners, rows = expand_ranges(firsts[tokens], firsts[tokens + 1])
    arcs = np.array(list(chain.from_iterable(ways)))[rows]
    arcs[:, :2] += starts[owners, None]
    edges = starts[offsets_of(lengths + 1)]
    unknown = is_unknown[tokens][owners]
    ends = np.concatenate(
        [_forward(fresh(model), *batch) for batch in _batches(arcs, unknown, edges)]
    )
    columns = ends["log_prob"], ends["known_log_prob"], ends["pieces"] - 1
    return SentenceScores(lengths, unknown_words, *columns)


def _batches(arcs: Ints, unknown: Ints, edges: Ints) -> Iterator[tuple[Ints, Ints, Ints]]:
    """The arguments of `_forward` for some sentences at a time, with places counted from 0."""
    for first in range(0, len(edges) - 1, _BATCH):
        bounds = edges[first : first + _BATCH + 1]
        span = slice(*np.searchsorted(arcs[:, 0], bounds[[0, -1]]))
        yield arcs[span] - [bounds[0], bounds[0], 0], unknown[span], bounds - bounds[0]


class _Speller:
    """Finds the subword arcs of a word, in the order of their starts. The last ends the word."""

    def __init__(self, words: Sequence[str], unknown: int | None) -> None:
        self.vocabulary = Vocabulary(words)
        self.unknown = NO_SYMBOL if unknown is None else unknown
        self.symbols = {Subword.of(key): n for key, n in self.vocabulary.firsts.items()}
        self.longest = max(len(piece.body) for piece in self.symbols)

    def as_cut(self, pieces: str) -> list[Arc]:
        symbols = map(self.vocabulary.find, pieces.split(" "))
        return [(n, n + 1, self.unknown if s is None else s) for n, s in enumerate(symbols)]

    def every_cut(self, word: str) -> list[Arc]:
        key = self.vocabulary.key(word).replace(MARK, LITERAL_MARK)
        arcs, leads_to_end = [], {len(key)}
        for start in reversed(range(len(key))):
            for stop in range(start + 1, min(start + self.longest, len(key)) + 1):
                piece = Subword(key[start:stop], start > 0, stop < len(key))
                if stop in leads_to_end and (symbol := self.symbols.get(piece)) is not None:
                    arcs.append((start, stop, symbol))
                    leads_to_end.add(start)
        if not (arcs and 0 in leads_to_end):
            return [(0, 1, self.unknown)]
        return sorted(arcs)


_speller_of = lru_cache(maxsize=1)(_Speller)  # Rescoring asks again for each lattice.


def _forward(model: LanguageModel, arcs: Ints, unknown: Ints, edges: Ints) -> Records:
    """The paths through each sentence, which lies between two `edges`. All advance together."""
    offsets = group_offsets(arcs[:, 0], int(edges[-1]))
    paths, done = np.zeros(len(edges) - 1, _PATHS), []
    paths["sentence"], paths["place"], paths["state"] = range(len(paths)), edges[:-1], model.start
    for step in range(np.diff(edges).max()):
        is_due = paths["place"] - edges[paths["sentence"]] == step
        if not is_due.any():
            continue
        due = _summed(paths[is_due])
        if hasattr(model, "fresh"):
            due = _with_few_states(due)
        owners, taken = expand_ranges(offsets[due["place"]], offsets[due["place"] + 1])
        new = due.take(owners)
        states, symbols = new["state"].astype(np.int32), arcs[taken, 2].astype(np.int32)
        log_probs, new["state"] = checked_score(model, states, symbols)
        new["place"] = arcs[taken, 1]
        new["log_prob"] += log_probs
        new["known_log_prob"] += np.where(unknown[taken], 0, log_probs)
        new["pieces"] += 1
        ended = new["place"] == edges[new["sentence"] + 1]
        done.append(new[ended])
        paths = np.concatenate([paths[~is_due], new[~ended]])
    ends = np.concatenate(done)
    ends["state"] = 0
    return _summed(ends)


def _with_few_states(paths: Records) -> Records:
    """All but the best few paths to each place go on from the state of the very best.

    A model that numbers its states as it goes may merge none, and cuts multiply with each word.
    """
    paths = paths.take(np.lexsort((-paths["known_log_prob"], paths["place"])))
    best = np.searchsorted(paths["place"], paths["place"])
    is_poor = np.arange(len(paths)) - best >= _MOST_STATES
    paths["state"][is_poor] = paths["state"][best[is_poor]]
    return _summed(paths)


def _summed(paths: Records) -> Records:
    """One item for each place and state, in their order."""
    paths = paths.take(np.lexsort((paths["state"], paths["place"])))
    is_new = np.diff([paths["place"], paths["state"]], prepend=-1).any(axis=0)
    firsts = np.flatnonzero(is_new)
    sums = paths.take(firsts)
    for name in ("log_prob", "known_log_prob"):
        sums[name] = np.logaddexp.reduceat(paths[name], firsts)
    totals = np.maximum(sums["known_log_prob"], -1e300)[np.cumsum(is_new) - 1]
    shares = np.exp(paths["known_log_prob"] - totals)
    sums["pieces"] = np.add.reduceat(shares * paths["pieces"], firsts)
    return sums
