"""Segmenting long recordings into training utterances, by forced alignment."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from senone.corpus import Corpus, Utterance
from senone.corpus.audio import is_truncated
from senone.labels import Alignment, Doubt, DoubtKind
from senone.letter_to_sound.graphemes import are_readable
from senone.lexicon import Lexicon
from senone.model import Model
from senone.recognition.batches import duration_of
from senone.runtime.arrays import Seconds
from senone.runtime.errors import Problem
from senone.segmentation import Segmenter, diarise, is_raw, main_speakers
from senone.universal import fit_language
from senone.universal.english import english_utterances

LONG: Seconds = 45.0
_SEGMENTER = Segmenter(shortest=4.0, longest=15.0)
_LEAST_FAULT: Seconds = 0.5  # of speech that the text lacks; anything shorter is taken for noise
_UNWRITTEN = DoubtKind.NOT_IN_TEXT, DoubtKind.REPLACED
_LEAST_AGREEMENT = 0.5  # a wrong transcript reaches about 0.3 by chance


def short_and_long(
    utterances: Sequence[Utterance], durations: Mapping[str, Seconds] | None = None
) -> tuple[list[Utterance], list[Utterance]]:
    """Those that training can take as they are, and those that need aligning first."""
    durations = durations or {u.id: duration_of(u) for u in utterances}
    is_long = {u.id: durations[u.id] > LONG or is_truncated(u) for u in utterances}
    return [u for u in utterances if not is_long[u.id]], [u for u in utterances if is_long[u.id]]


def cut_by_model(model: Model, long: Sequence[Utterance], lexicon: Lexicon) -> Corpus:
    """Short utterances, cut at pauses and by speaker; and problems where speech and text differ."""
    results = replace(model, lexicon=lexicon, boundaries=None).align_corpus(Corpus(tuple(long)))
    originals = {utterance.id: utterance for utterance in long}
    diarised = diarise([*filter(is_raw, long)], others=long)[0]
    pieces: list[Utterance] = []
    problems = list(results.problems)
    for alignment in results:
        if _agreement(alignment) < _LEAST_AGREEMENT:
            reason = f"{originals[alignment.id].audio}: its transcript seems to be of other speech"
            problems.append(Problem(alignment.id, reason))
            continue
        faults = [doubt for doubt in alignment.doubts if _is_fault(doubt)]
        pieces += _segments(
            originals[alignment.id], alignment, faults, diarised.get(alignment.id, [])
        )
        for fault in faults:
            reason = f"{fault.start:.1f} to {fault.end:.1f} s: {fault.label[:100]}"
            problems.append(Problem(alignment.id, reason))
    return Corpus(tuple(pieces), tuple(problems))


def _segments(
    whole: Utterance, alignment: Alignment, faults: Sequence[Doubt], turns: Sequence[Utterance]
) -> list[Utterance]:
    changes = [((a.end or 0) + b.start) / 2 for a, b in pairwise(turns) if a.speaker != b.speaker]
    segments = [
        *_SEGMENTER.between_words(alignment, [(f.start + f.end) / 2 for f in faults], changes)
    ]
    names = [whole.speaker] * len(segments)
    if changes and segments:
        names = main_speakers(turns, *np.transpose([(s.start, s.end) for s in segments]))
    return [replace(s.of(whole), speaker=name) for s, name in zip(segments, names, strict=True)]


def cut_in_any_language(long: Sequence[Utterance], lexicon: Lexicon) -> Corpus:
    """`cut_by_model` with the English model, or that for all languages once it is fitted."""
    corpus = Corpus(tuple(long))
    if len(english_utterances(corpus, lexicon)) == len(long):
        model = Model.english()
    else:
        model = fit_language(corpus, lexicon=lexicon if are_readable(lexicon.phones) else None)
    return cut_by_model(model, long, model.lexicon)


def _agreement(alignment: Alignment) -> float:
    """The expected share of the text that is rightly placed, or of the speech if that is more."""
    right = np.array([word.probability or 0 for word in alignment.words])
    seconds = np.array([word.end - word.start for word in alignment.words])
    other = sum(doubt.end - doubt.start for doubt in alignment.doubts if doubt.kind in _UNWRITTEN)
    return max(right.sum() / len(alignment.all_words), right @ seconds / (seconds.sum() + other))


def _is_fault(doubt: Doubt) -> bool:
    is_long = doubt.end - doubt.start >= _LEAST_FAULT
    return doubt.omits_words or (doubt.kind == DoubtKind.NOT_IN_TEXT and is_long)
