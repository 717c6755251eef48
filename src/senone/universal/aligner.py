"""Aligning speech in any language: cut what is long, learn the language, align, and relabel."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain, islice, pairwise
from pathlib import Path

from senone.acoustic.phonetics import _in_ipa
from senone.corpus import Corpus, Utterance
from senone.corpus.reading import CorpusLike, read_corpus
from senone.labels import Alignment, Interval
from senone.lexicon import Lexicon, Pronunciation, Word, load_lexicon
from senone.lexicon.letters import Letters
from senone.lexicon.texts import Texts
from senone.model import Model
from senone.recognition import Results
from senone.recognition.batches import duration_of
from senone.runtime.arrays import Seconds
from senone.runtime.files import PathLike
from senone.runtime.parallel import using_jobs
from senone.universal.choices import Spelling
from senone.universal.graphemes import graphemes_of_letters, graphemes_of_phones
from senone.universal.learning import Learnt, learn
from senone.universal.phones import Phones
from senone.universal.segments import Segment, joined, mean_score, segments_of
from senone.universal.values import GraphemeValues, Reading

_SAMPLE: Seconds = 900.0  # at most, to learn from
_VARIANTS = 3  # of a word, besides those that were heard
_RAREST = 1e-4


def universal_model() -> Model:
    """The built-in model of broad phones."""
    return Model.load(Path(__file__).with_name("universal.senone"))


@dataclass(frozen=True, eq=False)
class LanguageFit:
    """The built-in model, fitted to the language of a corpus."""

    model: Model
    """An ordinary model, whose lexicon has the corpus's words in broad phones."""
    readings: Mapping[tuple[str, Phones], Reading]
    """By a word's key and its phones."""
    segments: Mapping[Utterance, Sequence[Segment]]
    """Of each utterance; a short one is its own only segment."""

    def align(self, *, states: bool = False, work: PathLike | None = None) -> Results[Alignment]:
        """The corpus's words, with the user's letters or phones as their parts."""
        corpus = Corpus(tuple(segment.utterance for segment in chain(*self.segments.values())))
        results = self.model.align_corpus(corpus, states=states, work=work)
        by_id = {
            alignment.id: replace(alignment, words=tuple(map(self._relabelled, alignment.words)))
            for alignment in results
        }
        wholes = (joined(whole, segments, by_id) for whole, segments in self.segments.items())
        return replace(results, utterances=tuple(whole for whole in wholes if whole))

    def _relabelled(self, word: Interval) -> Interval:
        key = self.model.lexicon.key(word.label), tuple(phone.label for phone in word.parts)
        if (reading := self.readings.get(key)) is None:
            return word
        return replace(word, parts=tuple(_graphemes_of(reading, word.parts)))


def align_any_language(
    corpus: CorpusLike, *, lexicon: Lexicon | None = None, model: Model | None = None
) -> Results[Alignment]:
    """Align speech in any language and script. Words that `lexicon` lacks are read by letter."""
    corpus = read_corpus(corpus, need_text=True)
    results = fit_language(corpus, lexicon=lexicon, model=model).align()
    return replace(results, problems=(*corpus.problems, *results.problems))


def fit_language(
    corpus: Corpus, *, lexicon: Lexicon | None = None, model: Model | None = None
) -> LanguageFit:
    """Learn what the speech of `corpus` allows. `model` is of broad phones."""
    model = model or universal_model()
    lexicon = load_lexicon(lexicon).for_training(whole.text or "" for whole in corpus.utterances)
    texts = Texts.of(corpus.utterances, lexicon)
    spellings = _spellings({*chain(*texts.sentences.values())}, lexicon)

    def segmented(learnt: Learnt) -> dict[Utterance, list[Segment]]:
        phones = cache(lambda word: learnt.grapheme_values.likeliest_phones(spellings[word][0]))
        return {w: segments_of(learnt.model, w, texts, phones) for w in corpus.utterances}

    with using_jobs(None):
        learnt = Learnt(model, GraphemeValues(), [])
        segments = segmented(learnt)
        sample = _sample([*chain(*segments.values())])
        analysed = model.front_end.analyse([*sample], quiet=True)
        if analysed.utterances:
            text = [[spellings[word][0] for word in sample[part]] for part in analysed.utterances]
            learnt = learn(model, model.front_end.apply(analysed.frames), text)
            # The fitted model tells the text from other speech better.
            segments = segmented(learnt)
    return LanguageFit(*_with_lexicon(learnt, spellings, Letters(lexicon.orthography)), segments)


def _spellings(words: Iterable[Word], lexicon: Lexicon) -> dict[Word, list[Spelling]]:
    """The graphemes of each pronunciation of each word; one empty spelling if there is none."""
    words = sorted(words, key=lambda word: word.label)
    by_letter = isinstance(lexicon.speller, Letters) and not len(lexicon)
    phones = sorted({p for word in words for way in word.pronunciations for p in way.phones})
    ipa = dict(zip(phones, _in_ipa(phones), strict=True))
    letters = Letters(lexicon.orthography).spell([word.label for word in words])
    return {
        word: [
            tuple(graphemes_of_phones(way.phones, [ipa[phone] for phone in way.phones]))
            for way in (() if by_letter else word.pronunciations)
        ]
        or [tuple(graphemes_of_letters(way.phones)) for way in spelled]
        or [()]
        for word, spelled in zip(words, letters, strict=True)
    }


def _sample(segments: Sequence[Segment]) -> dict[Utterance, Sequence[Word]]:
    stride = 1 + int(sum(duration_of(segment.utterance) for segment in segments) / _SAMPLE)
    return {segment.utterance: segment.words for segment in segments[::stride]}


def _with_lexicon(
    learnt: Learnt, spellings: Mapping[Word, list[Spelling]], letters: Letters
) -> tuple[Model, dict[tuple[str, Phones], Reading]]:
    """Each word gets its likeliest readings, and those that the speech had."""
    grapheme_values, spoken = learnt.grapheme_values, defaultdict(list)
    for reading in dict.fromkeys(learnt.readings):
        spoken[reading.graphemes].append(reading)
    chosen: dict[str, dict[Phones, Reading]] = defaultdict(dict)
    for word, variants in spellings.items():
        for spelling in variants:
            for reading in (*grapheme_values.readings(spelling, _VARIANTS), *spoken[spelling]):
                chosen[word.label].setdefault(reading.phones, reading)
    lexicon = Lexicon(
        {
            label: [
                Pronunciation(phones, min(max(grapheme_values.probability(reading), _RAREST), 1))
                for phones, reading in ways.items()
            ]
            for label, ways in chosen.items()
        },
        letters,  # It cuts the transcripts into the same words again.
    )
    readings = {
        (lexicon.key(label), phones): reading
        for label, ways in chosen.items()
        for phones, reading in ways.items()
    }
    return replace(learnt.model, lexicon=lexicon), readings


def _graphemes_of(reading: Reading, phones: Sequence[Interval]) -> Iterator[Interval]:
    """A silent grapheme joins the one before it, or at the start of a word the one after."""
    groups: list[tuple[str, list[Interval]]] = []
    remaining = iter(phones)
    for grapheme, value in zip(reading.graphemes, reading.values, strict=True):
        if grapheme.label or not groups:
            groups.append((grapheme.label, []))
        groups[-1][1].extend(islice(remaining, len(value)))
    sounding = [n for n, (_, parts) in enumerate(groups) if parts]
    for n, (first, stop) in zip(sounding, pairwise([0, *sounding[1:], len(groups)]), strict=True):
        label, parts = "".join(label for label, _ in groups[first:stop]), groups[n][1]
        states = tuple(state for part in parts for state in part.parts)
        yield replace(
            parts[0], label=label, end=parts[-1].end, score=mean_score(parts), parts=states
        )
