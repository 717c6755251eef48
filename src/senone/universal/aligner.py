"""Aligning speech in any language: cut what is long, learn the language, align, and relabel."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice, pairwise
from pathlib import Path

import numpy as np

from senone.acoustic.inventory import GARBAGE_UNIT
from senone.acoustic.phonetics import _in_ipa
from senone.corpus import Corpus, Utterance
from senone.corpus.inputs import as_corpus
from senone.labels import Alignment, Interval
from senone.lexicon import Lexicon, Pronunciation, Word
from senone.lexicon.letters import Letters
from senone.lexicon.texts import Texts
from senone.model import Model
from senone.model.sources import Results, duration_of
from senone.runtime.arrays import Seconds
from senone.runtime.files import PathLike
from senone.runtime.parallel import using_jobs
from senone.universal.choices import Spelling
from senone.universal.cutting import cuts_of
from senone.universal.graphemes import graphemes_of_letters, graphemes_of_phones
from senone.universal.learning import Learnt, learn
from senone.universal.orthography import Orthography, Reading
from senone.universal.phones import Phones

_LONG: Seconds = 40.0
_TURN: Seconds = 60.0  # of a long recording, taken for one speaker's
_MEAN_SPAN: Seconds = 4.0  # over which it is normalised, until it is cut
_SAMPLE: Seconds = 600.0  # to learn from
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
    segments: Mapping[Utterance, Sequence[Utterance]]
    """Of each utterance; a short one is its own only segment."""

    def align(self) -> Results[Alignment]:
        """The corpus's words, with the user's letters or phones as their parts."""
        results = self.model.align_corpus(Corpus(tuple(chain(*self.segments.values()))))
        by_id, alignments = {each.id: each for each in results}, []
        for whole, segments in self.segments.items():
            if parts := [by_id[each.id] for each in segments if each.id in by_id]:
                words = tuple(self._relabelled(word) for part in parts for word in part.words)
                alignments.append(replace(_joined(whole, parts), words=words))
        return replace(results, utterances=tuple(alignments))

    def _relabelled(self, word: Interval) -> Interval:
        key = self.model.lexicon.key(word.label), tuple(phone.label for phone in word.parts)
        if (reading := self.readings.get(key)) is None:
            return word
        return replace(word, parts=tuple(_graphemes_of(reading, word.parts)))


def align_any_language(
    corpus: PathLike | Corpus, *, lexicon: Lexicon | None = None, model: Model | None = None
) -> Results[Alignment]:
    """Align speech in any language and script. Words that `lexicon` lacks are read by letter."""
    corpus = as_corpus(corpus, need_text=True)
    results = fit_language(corpus, lexicon=lexicon, model=model).align()
    return replace(results, problems=(*corpus.problems, *results.problems))


def fit_language(
    corpus: Corpus, *, lexicon: Lexicon | None = None, model: Model | None = None
) -> LanguageFit:
    """Learn what the speech of `corpus` allows. `model` is of broad phones."""
    model, lexicon = model or universal_model(), lexicon or Lexicon(speller=Letters())
    texts = Texts.of(corpus.utterances, lexicon)
    spellings = _spellings({*chain(*texts.sentences.values())}, lexicon)
    sentences, segments = dict(texts.sentences), {}
    with using_jobs(None):
        for whole in corpus.utterances:
            own = {whole: sentences[whole.id]}
            if duration_of(whole) > _LONG:
                own = _cut(model, whole, own[whole], spellings) or own
            segments[whole] = list(own)
            sentences |= {segment.id: words for segment, words in own.items()}
        analysed = model.front_end.analyse(_sample([*chain(*segments.values())]), quiet=True)
        learnt = Learnt(model, Orthography(), [])
        if analysed.utterances:
            text = [[spellings[w][0] for w in sentences[each.id]] for each in analysed.utterances]
            learnt = learn(model, model.front_end.apply(analysed.frames), text)
    return LanguageFit(*_with_lexicon(learnt, spellings), segments)


def _spellings(words: Iterable[Word], lexicon: Lexicon) -> dict[Word, list[Spelling]]:
    """The graphemes of each pronunciation of each word; one empty spelling if there is none."""
    words = sorted(words, key=lambda word: word.label)
    by_letter = isinstance(lexicon.speller, Letters) and not len(lexicon)
    phones = sorted({p for word in words for way in word.pronunciations for p in way.phones})
    ipa = dict(zip(phones, _in_ipa(phones), strict=True))
    letters = Letters().spell([word.key for word in words])
    return {
        word: [
            tuple(graphemes_of_phones(way.phones, [ipa[phone] for phone in way.phones]))
            for way in (() if by_letter else word.pronunciations)
        ]
        or [tuple(graphemes_of_letters(way.phones)) for way in spelled]
        or [()]
        for word, spelled in zip(words, letters, strict=True)
    }


def _sample(utterances: Sequence[Utterance]) -> list[Utterance]:
    stride = 1 + int(sum(map(duration_of, utterances)) / (1.5 * _SAMPLE))
    return [*utterances[::stride]]


def _cut(
    model: Model, whole: Utterance, words: list[Word], spellings: Mapping[Word, list[Spelling]]
) -> dict[Utterance, list[Word]]:
    """Short segments and their words. One with no words is left out."""
    analysed = model.front_end.analyse([whole], quiet=True)
    if not analysed.utterances or not words:
        return {}
    front_end, inventory, orthography = model.front_end, model.acoustic.inventory, Orthography()
    count = 2 + int(analysed.durations[0] / _MEAN_SPAN)
    offsets = np.linspace(0, len(analysed.frames.values), count).astype(int)
    turns = replace(analysed.frames, offsets=offsets, speakers=np.arange(len(offsets) - 1))
    units = {}
    for word in set(words):
        best = orthography.readings(spellings[word][0], 1)
        units[word] = np.array([*map(inventory.number, best[0].phones)] if best else [GARBAGE_UNIT])
    acoustic = model.acoustic.with_mixtures(model.unadapted or model.acoustic.mixtures)
    rows, places = cuts_of(acoustic, front_end.apply(turns).values, [units[w] for w in words])
    times = whole.start + np.r_[0, rows[1:-1] * front_end.hop, analysed.durations[0]]
    segments = {}
    for (start, end), (first, stop) in zip(pairwise(times.tolist()), pairwise(places), strict=True):
        if stop > first:
            name, speaker = f"{whole.id}@{start:.2f}", f"{whole.id}@{start // _TURN:.0f}"
            text = " ".join(word.label for word in words[first:stop])
            segment = replace(whole, id=name, speaker=speaker, text=text, start=start, end=end)
            segments[segment] = words[first:stop]
    return segments


def _with_lexicon(
    learnt: Learnt, spellings: Mapping[Word, list[Spelling]]
) -> tuple[Model, dict[tuple[str, Phones], Reading]]:
    """Each word gets its likeliest readings, and those that the speech had."""
    orthography, spoken = learnt.orthography, defaultdict(list)
    for reading in dict.fromkeys(learnt.readings):
        spoken[reading.graphemes].append(reading)
    chosen: dict[str, dict[Phones, Reading]] = defaultdict(dict)
    for word, own in spellings.items():
        for spelling in own:
            for reading in (*orthography.readings(spelling, _VARIANTS), *spoken[spelling]):
                chosen[word.label].setdefault(reading.phones, reading)
    lexicon = Lexicon(
        {
            label: [
                Pronunciation(phones, min(max(orthography.probability(reading), _RAREST), 1))
                for phones, reading in ways.items()
            ]
            for label, ways in chosen.items()
        }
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
        yield Interval(label, parts[0].start, parts[-1].end, _mean_score(parts), states)


def _joined(whole: Utterance, parts: Sequence[Alignment]) -> Alignment:
    if parts[0].id == whole.id:
        return parts[0]
    return replace(
        parts[0],
        id=whole.id,
        speaker=whole.speaker,
        start=whole.start,
        end=max(parts[-1].end, whole.start + duration_of(whole)),
        score=_mean_score(parts),
        doubts=tuple(doubt for part in parts for doubt in part.doubts),
        log_likelihood=None,
    )


def _mean_score(spans: Sequence[Interval] | Sequence[Alignment]) -> float:
    total = sum((each.score or 0) * (each.end - each.start) for each in spans)
    return round(total / sum(each.end - each.start for each in spans), 2)
