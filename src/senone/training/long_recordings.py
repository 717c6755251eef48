"""Segmenting long recordings into training utterances, by forced alignment."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

from senone.corpus import Corpus, Utterance, split_words
from senone.corpus.audio import is_truncated
from senone.labels import Doubt, DoubtKind
from senone.lexicon import Lexicon, Pronunciation
from senone.model import Model
from senone.recognition.batches import duration_of
from senone.runtime.arrays import Seconds
from senone.runtime.errors import Problem
from senone.segmentation import Segmenter

LONG: Seconds = 45.0
_SEGMENTER = Segmenter(shortest=4.0, longest=15.0)
_LEAST_FAULT: Seconds = 0.5  # of speech that the text lacks; anything shorter is taken for noise

# The nearest English phones to the usual values of Latin letters.
_LETTER_SOUNDS = (
    "a=AA b=B c=K d=D e=EH f=F g=G h=HH i=IY j=JH k=K l=L m=M n=N o=OW p=P q=K r=R s=S t=T "
    "u=UW v=V w=W x=S y=Y z=Z ch=CH sh=SH zh=ZH ng=NG"
)
_LATIN = dict(pair.split("=") for pair in _LETTER_SOUNDS.split())
_VOWELS = {_LATIN[letter] for letter in "aeiou"}


def short_and_long(
    utterances: Sequence[Utterance], durations: Mapping[str, Seconds] | None = None
) -> tuple[list[Utterance], list[Utterance]]:
    """Those that training can take as they are, and those that need aligning first."""
    durations = durations or {u.id: duration_of(u) for u in utterances}
    is_long = {u.id: durations[u.id] > LONG or is_truncated(u) for u in utterances}
    return [u for u in utterances if not is_long[u.id]], [u for u in utterances if is_long[u.id]]


def cut_by_model(model: Model, long: Sequence[Utterance], lexicon: Lexicon) -> Corpus:
    """Short utterances, cut at pauses; and as problems, where speech and text differ."""
    results = replace(model, lexicon=lexicon, boundaries=None).align_corpus(Corpus(tuple(long)))
    originals = {utterance.id: utterance for utterance in long}
    pieces: list[Utterance] = []
    problems = list(results.problems)
    for alignment in results:
        faults = [doubt for doubt in alignment.doubts if _is_fault(doubt)]
        segments = _SEGMENTER.between_words(alignment, [(f.start + f.end) / 2 for f in faults])
        pieces += [segment.of(originals[alignment.id]) for segment in segments]
        for fault in faults:
            reason = f"{fault.start:.1f} to {fault.end:.1f} s: {fault.label[:100]}"
            problems.append(Problem(alignment.id, reason))
    return Corpus(tuple(pieces), tuple(problems))


def cut_by_english(long: Sequence[Utterance], lexicon: Lexicon) -> Corpus:
    """A rough first cut in any language: the English model, reading the words as Latin letters."""
    english = Model.english()
    english = replace(english, history=replace(english.history, language=""))
    tokens = [word for utterance in long for word in split_words(utterance.text or "", lexicon)]
    if 2 * sum(word in english.lexicon for word in tokens) > len(tokens):
        return cut_by_model(english, long, english.lexicon)
    words = lexicon.look_up(list(dict.fromkeys(tokens)))
    # Rules and letters give phones that read like a spelling; a dictionary's may be any symbols.
    spellings = {
        word.label: word.label
        if lexicon.is_dictionary or not word.pronunciations
        else "".join(word.pronunciations[0].phones)
        for word in words
    }
    return cut_by_model(
        english, long, Lexicon({label: _read_as_latin(text) for label, text in spellings.items()})
    )


def _read_as_latin(text: str) -> list[Pronunciation]:
    """As it is written; and with vowels between the consonants, which some scripts leave out."""
    from anyascii import anyascii

    letters, phones = anyascii(text).lower(), [""]
    while letters:
        size = 2 if letters[:2] in _LATIN else 1
        if (phone := _LATIN.get(letters[:size], phones[-1])) != phones[-1]:
            phones.append(phone)
        letters = letters[size:]
    bare = phones[1:]
    filled = bare[:1]
    for before, phone in pairwise(bare):
        filled += [phone] if {before, phone} & _VOWELS else ["AH", phone]
    return [Pronunciation(way) for way in dict.fromkeys([tuple(bare), tuple(filled)]) if way]


def _is_fault(doubt: Doubt) -> bool:
    is_long = doubt.end - doubt.start >= _LEAST_FAULT
    return doubt.omits_words or (doubt.kind == DoubtKind.NOT_IN_TEXT and is_long)
