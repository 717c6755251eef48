"""Training a phone recogniser: transcripts become phones, and each phone counts as a word."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Literal

import numpy as np

from senone.alignment.labelling import UNKNOWN_PHONE
from senone.corpus import Corpus, is_tag
from senone.corpus.names import Split
from senone.corpus.segments import HOW_TO_LABEL, Segments, read_segments
from senone.corpus.timit import sentence_of, to_48
from senone.evaluation.phones import PAUSES
from senone.labels import Interval
from senone.lexicon import Lexicon, Pronunciation, unit_of
from senone.lexicon.phones import phones_of_words
from senone.lm.protocol import UNKNOWN
from senone.runtime.errors import Problem, SenoneError, nothing_done
from senone.runtime.progress import log
from senone.training.preparation import covering

PhoneSource = Literal["lexicon", "labels", "timit"]
_WAYS = 5  # of saying a word, at most


def in_split(corpus: Corpus, split: Split) -> Corpus:
    """Without those of TIMIT's sentences that are not in `split`. Other utterances stay."""
    sentences = ((utterance, sentence_of(utterance.audio)) for utterance in corpus.utterances)
    kept = tuple(
        utterance for utterance, sentence in sentences if not sentence or sentence.is_in(split)
    )
    if not kept:
        raise SenoneError(f"no sentence is in TIMIT's split `{split}`; give the whole of TIMIT")
    if others := len(corpus.utterances) - len(kept):
        log.info(f"Using TIMIT's split `{split}`: {len(kept):,} sentences, and not {others:,} more")
    return replace(corpus, utterances=kept)


def in_phones(corpus: Corpus, lexicon: Lexicon, source: PhoneSource) -> tuple[Corpus, Lexicon]:
    """The corpus with phones for its texts, and a lexicon in those phones to align words by."""
    problems: list[Problem] = []
    if source == "lexicon":
        lexicon = covering(lexicon, corpus.utterances)[0]
        texts = {u.id: phones_of_words(lexicon.words_of(u.text or "")) for u in corpus.utterances}
    else:
        labels, problems = read_segments(corpus.utterances)
        fold = to_48 if source == "timit" else unit_of
        texts = {id: _phones(segments.phones, fold) for id, segments in labels.items()}
        problems += [
            Problem(id, f"no phone labels; {HOW_TO_LABEL}") for id in texts if not texts[id]
        ]
        texts = {id: phones for id, phones in texts.items() if phones}
        lexicon = _folded(lexicon, fold).merged(_as_labelled(labels.values(), fold))
    kept = [replace(u, text=" ".join(texts[u.id])) for u in corpus.utterances if u.id in texts]
    if not kept:
        raise nothing_done(problems[:10])
    return Corpus(tuple(kept), (*corpus.problems, *problems)), lexicon


def _phones(labels: Iterable[Interval], fold: Callable[[str], str]) -> list[str]:
    """Pauses are left to the pause's own HMM. TIMIT's `epi` is none: it lies inside words."""
    phones = (fold("_".join(label.label.split())) for label in labels)
    spoken = (phone for phone in phones if phone == "epi" or phone.lower() not in {"", *PAUSES})
    return [UNKNOWN if phone == UNKNOWN_PHONE or is_tag(phone) else phone for phone in spoken]


def _folded(lexicon: Lexicon, fold: Callable[[str], str]) -> Lexicon:
    def folded(way: Pronunciation) -> Pronunciation:
        phones = (fold(unit_of(p)) if p in lexicon_phones else p for p in way.phones)
        return replace(way, phones=tuple(filter(None, phones)))

    lexicon_phones = set(lexicon.phones)
    pairs = zip(lexicon.spellings, lexicon.items(), strict=True)
    return Lexicon({word: [w for w in map(folded, ways) if w.phones] for word, (_, ways) in pairs})


def _as_labelled(labels: Iterable[Segments], fold: Callable[[str], str]) -> Lexicon:
    """Each word in the ways that it was said, the commonest first."""
    counts: dict[str, Counter[tuple[str, ...]]] = defaultdict(Counter)
    for phones, words in labels:
        middles = [(phone.start + phone.end) / 2 for phone in phones]
        for word in words:
            first, stop = np.searchsorted(middles, [word.start, word.end])
            if (way := tuple(_phones(phones[first:stop], fold))) and UNKNOWN not in way:
                counts["_".join(word.label.split())][way] += 1
    return Lexicon(
        {
            word: [Pronunciation(way, n / max(ways.values())) for way, n in ways.most_common(_WAYS)]
            for word, ways in counts.items()
        }
    )
