"""A lexicon's words in broad phones, with the user's letters or phones as their labels."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

from senone.corpus.orthography import Orthography
from senone.letter_to_sound.graphemes import (
    Grapheme,
    Spelling,
    graphemes_of_letters,
    graphemes_of_phones,
    sounds_of_phones,
)
from senone.letter_to_sound.phones import Phones
from senone.letter_to_sound.values import GraphemeValues, Reading
from senone.lexicon import GARBAGE, PAUSE, Letters, Lexicon, Pronunciation, Word
from senone.lexicon.espeak import Espeak
from senone.lexicon.pronunciation import LONGEST_SPELLED_WORD

_VARIANTS = 3  # of a pronunciation, besides those that the speech had
_RAREST = 1e-4
_SAVED_FIELDS = ("marks", "never_final", "capitals")


@dataclass(frozen=True, eq=False)
class LetterToSound:
    """A `UnitMapping` to broad phones, by the priors and by what a language's speech showed."""

    spoken: Counter[Reading] = field(default_factory=Counter)
    """How often each word was read in each way."""

    @cached_property
    def values(self) -> GraphemeValues:
        """How each grapheme sounds."""
        return GraphemeValues.of(self.spoken)

    def map(self, words: Sequence[Word], lexicon: Lexicon) -> list[Word]:
        """Each word gets its likeliest readings, and those that the speech had; the best first."""
        mapped = []
        for word, ways in zip(words, spellings_of(words, lexicon), strict=True):
            variants = {way.phones: way for way in word.pronunciations if _is_filler(way)}
            for spelling, weight in ways.items():
                for reading in (
                    *self.values.readings(spelling, _VARIANTS),
                    *self._of.get(spelling, ()),
                ):
                    probability = min(max(weight * self.values.probability(reading), _RAREST), 1)
                    way = Pronunciation(reading.phones, probability, _labels(reading))
                    if probability > getattr(variants.get(way.phones), "probability", 0):
                        variants[way.phones] = way
            ranked = sorted(variants.values(), key=lambda way: -way.probability)
            mapped.append(replace(word, pronunciations=tuple(ranked)))
        return mapped

    @cached_property
    def _of(self) -> dict[Spelling, list[Reading]]:
        readings = defaultdict(list)
        for reading in self.spoken:
            readings[reading.graphemes].append(reading)
        return readings


def spellings_of(words: Sequence[Word], lexicon: Lexicon) -> list[dict[Spelling, float]]:
    """The graphemes and probability of each pronunciation that `lexicon` gave each word.

    A word with none is read by its letters.
    """
    letters, listed = Letters(lexicon.orthography), [word.pronunciations for word in words]
    if isinstance(lexicon.speller, Letters):
        is_listed = [
            word.label[:1] == "{" or (bool(len(lexicon)) and not lexicon.oov([word.label]))
            for word in words
        ]
        listed = [ways * keep for ways, keep in zip(listed, is_listed, strict=True)]
    phones = {phone for ways in listed for way in ways for phone in way.phones}
    sounds = sounds_of_phones(sorted(phones | {*lexicon.phones}))
    return [
        {graphemes_of_phones(w.phones, sounds): w.probability for w in ways if not _is_filler(w)}
        if ways or len(word.label) > LONGEST_SPELLED_WORD
        else {tuple(graphemes_of_letters(way.phones)): 1.0 for way in letters.spell([word.key])[0]}
        for word, ways in zip(words, listed, strict=True)
    ]


def mapping_to_json(lexicon: Lexicon) -> dict[str, Any]:
    """What a model file needs beside `lexicon.to_json()`, if the lexicon has a `LetterToSound`."""
    assert isinstance(lexicon.mapping, LetterToSound)
    return {
        "readings": [[*reading, count] for reading, count in lexicon.mapping.spoken.items()],
        "orthography": {name: getattr(lexicon.orthography, name) for name in _SAVED_FIELDS},
        "espeak": lexicon.speller.language if isinstance(lexicon.speller, Espeak) else None,
    }


def with_mapping_from_json(lexicon: Lexicon, data: Any) -> Lexicon:
    """`lexicon`, with what `mapping_to_json` described."""
    spoken = {
        Reading(tuple(Grapheme(*map(str, g)) for g in word), tuple(map(tuple, values))): int(count)
        for word, values, count in data["readings"]
    }
    mapping = LetterToSound(Counter(spoken))
    marks, never_final, capitals = (str(data["orthography"][name]) for name in _SAVED_FIELDS)
    orthography = Orthography(marks, never_final, capitals)
    if data["espeak"]:
        lexicon = lexicon.with_speller(Espeak(str(data["espeak"]), orthography))
    elif isinstance(lexicon.speller, Letters):
        lexicon = lexicon.with_speller(Letters(orthography))
    mapping.values.check()
    return lexicon.with_mapping(mapping)


def _is_filler(way: Pronunciation) -> bool:
    return bool({PAUSE, GARBAGE} & {*way.phones})


def _labels(reading: Reading) -> Phones:
    """A silent grapheme joins the one before it, or at the start of a word the one after."""
    labels: list[str] = []
    sizes: list[int] = []
    for grapheme, value in zip(reading.graphemes, reading.values, strict=True):
        if grapheme.label or not labels:
            labels.append(grapheme.label)
            sizes.append(0)
        sizes[-1] += len(value)
    sounding = [n for n, size in enumerate(sizes) if size]
    spans = zip(sounding, pairwise([0, *sounding[1:], len(labels)]), strict=True)
    return tuple(
        label
        for n, (first, stop) in spans
        for label in ["".join(labels[first:stop]), *[""] * (sizes[n] - 1)]
    )
