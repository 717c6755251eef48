"""The passes of forced alignment: cut long recordings, adapt, align, and refine the boundaries."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from senone.alignment.boundaries import exact_boundaries
from senone.alignment.boundary_model import BoundaryModel
from senone.alignment.cutting import cut
from senone.alignment.fit import Fitted, fitted_paths
from senone.alignment.labelling import DOUBTFUL, UNKNOWN_PHONE, TimedPhones, doubts_of, with_lengths
from senone.alignment.sentences import heading_spans, with_sentences, without_unread_headings
from senone.alignment.speaker_names import Mentions, mentions_of, names_in_doubt, names_read
from senone.alignment.timeline import STATE, end_to_end, phones_of
from senone.corpus import Utterance, audio_info
from senone.corpus.reading import CorpusLike, read_corpus
from senone.corpus.speaker_labels import read_labels
from senone.features import Analysed
from senone.labels import Alignment, Doubt, Interval
from senone.labels.intervals import Span
from senone.lexicon.texts import Texts
from senone.recognition import Results, System
from senone.recognition.batches import in_batches, unusable
from senone.recognition.vocabulary import check_language, oov_words
from senone.runtime.arrays import Floats, Ints, Records, group_offsets, offsets_of
from senone.runtime.collector import without_collections
from senone.runtime.errors import Problem
from senone.runtime.files import PathLike
from senone.runtime.progress import Advance
from senone.search.transcripts import Transcripts
from senone.search.word_graph import NO_PLACE
from senone.segmentation import FrameSegments, Segmenter

_FEW_RIGHT = 0.2  # of a long transcript; with fewer, and those doubtful, it is refused


class _Path(NamedTuple):
    """The path through a whole utterance, and how good it is."""

    states: Records
    phones: Records
    fit: float
    log_likelihood: float
    probability: float
    words: int
    """How many of the transcript's it holds."""
    right_words: float
    """The sum of their probabilities."""
    has_doubts: bool


@dataclass(frozen=True, eq=False)
class Aligner:
    """Forced alignment with any scorer."""

    system: System
    boundaries: BoundaryModel | None = None
    language: str = ""
    """If it is given, text in another is refused."""
    states: bool = False
    keep_words: bool = False
    """Whether words that are judged unspoken get an interval all the same."""

    def align_corpus(
        self,
        corpus: CorpusLike,
        work: PathLike | None = None,
        on_batch: Callable[[list[Alignment]], object] | None = None,
    ) -> Results[Alignment]:
        """Each utterance of a corpus. All that a speaker says helps to adapt to them."""
        corpus, lexicon = read_corpus(corpus, need_text=True), self.system.lexicon
        texts = Texts.of(corpus.utterances, lexicon)
        if not lexicon.mapping:
            check_language(self.language, texts)

        def align(analysed: Analysed, advance: Advance) -> Iterator[Alignment | Problem]:
            yield from self._align(analysed, texts)
            advance(analysed.durations.sum())

        results = in_batches(corpus, self.system.front_end, "Aligning", align, work, self, on_batch)
        read = (a.transcript[start:end] for a in results for start, end, *_ in read_labels(a))
        notes = dict(Counter(texts.unspoken) - Counter(read))
        return replace(results, unknown_words=oov_words(texts, lexicon), notes=notes)

    def _paths(self, analysed: Analysed, texts: Texts) -> tuple[Transcripts, list[_Path]]:
        """The words of each utterance, and its path."""
        system = self.system
        whole = Transcripts.of(
            texts.for_utterances(analysed.utterances), system.inventory, system.pauses
        )
        segments, frames, transcripts, places = cut(system, analysed, whole)
        fitted = fitted_paths(system, frames, system.front_end.apply(frames), transcripts)
        states, first_states, measures = _joined(fitted, segments, places, whole)
        for n, (first, stop) in enumerate(pairwise(first_states.tolist())):
            _drop_unread_headings(states, slice(first, stop), texts, analysed, n)
        return whole, _summarised(states, first_states, measures, whole)

    def _with_names_decided(
        self, analysed: Analysed, texts: Texts
    ) -> tuple[Texts, Transcripts, list[_Path]]:
        """What looks like a speaker's name becomes words where the sound shows that it is read."""
        ids = [utterance.id for utterance in analysed.utterances]

        def mentions(texts: Texts, paths: list[_Path]) -> Mentions:
            pairs = zip(ids, paths, strict=True)
            return {id: [*mentions_of(texts, id, p.phones, analysed.frames)] for id, p in pairs}

        whole, paths = self._paths(analysed, texts)
        names = names_in_doubt(without := mentions(texts, paths))
        while names:
            trial = texts.with_names_read(names, filter(without.get, ids), self.system.lexicon)
            longer, tried = self._paths(analysed, trial)
            if names == (read := names & names_read(without, mentions(trial, tried))):
                return trial, longer, tried
            names = read
        return texts, whole, paths

    def _align(self, analysed: Analysed, texts: Texts) -> Iterator[Alignment | Problem]:
        texts, whole, all_paths = self._with_names_decided(analysed, texts)
        needed, paths = whole.least_frames(), {}
        for n, path in enumerate(all_paths):
            is_long = analysed.durations[n] > Segmenter.longest and not self.keep_words
            few = min(DOUBTFUL * path.words, _FEW_RIGHT * len(whole.rows[n]))
            is_spoken = path.words and not (is_long and path.right_words < few)
            # Too many words are no obstacle if some of them are found.
            if problem := unusable(analysed, n, min(needed[n], 1) if is_spoken else needed[n]):
                yield problem
            elif not is_spoken and not (self.keep_words and len(path.phones)):
                lost = analysed.utterances[n]
                amount = "next to no" if path.words else "no"
                yield Problem(
                    lost.id, f"{lost.audio}: {amount} word of its transcript is found in it"
                )
            else:
                paths[n] = path
        if not paths:
            return
        phones = [path.phones for path in paths.values()]
        times = self._boundaries(analysed, [*paths], phones)
        states = [path.states for path in paths.values()] if self.states else None
        with without_collections():
            timed, alignments = TimedPhones(phones, times, whole.table, states), []
            for k, (n, path) in enumerate(paths.items()):
                spans = texts.spans(analysed.utterances[n].id)
                words = timed.words(k, whole.rows[n], spans, times[k].item(0))
                if self.keep_words:
                    words = _all_timed(words, spans, analysed, whole, n)
                doubts = (
                    doubts_of(path.phones, times[k], whole.labels(n)) if path.has_doubts else ()
                )
                alignments.append(self._alignment(analysed, texts, n, path, words, (*doubts,)))
        for n, alignment in zip(paths, alignments, strict=True):
            yield from _unless_cut_off(analysed.utterances[n], alignment)

    def _alignment(
        self,
        analysed: Analysed,
        texts: Texts,
        n: int,
        path: _Path,
        words: list[Interval],
        doubts: tuple[Doubt, ...],
    ) -> Alignment:
        utterance = analysed.utterances[n]
        alignment = Alignment(
            utterance.id,
            tuple(word for word in words if word.spoken or self.keep_words),
            utterance.start,
            utterance.start + analysed.durations.item(n),
            utterance.recording,
            utterance.speaker,
            round(path.fit, 2),
            doubts,
            log_likelihood=None if math.isnan(path.log_likelihood) else path.log_likelihood,
            channel=utterance.channel_name,
            probability=round(path.probability, 3),
            unspoken=tuple(word for word in words if not (word.spoken or self.keep_words)),
            transcript=texts.transcripts[utterance.id],
        )
        speller = self.system.lexicon.speller
        return with_sentences(alignment, language=getattr(speller, "language", self.language))

    def _boundaries(
        self, analysed: Analysed, numbers: list[int], paths: list[Records]
    ) -> list[Floats]:
        """For some utterances, the (phones + 1,) boundaries of their phones in their recordings."""
        sizes, utterances = [*map(len, paths)], [analysed.utterances[n] for n in numbers]
        rows = np.concatenate([phones["start"] for phones in paths])
        rows -= analysed.frames.offsets[numbers].repeat(sizes)
        starts, firsts = self.system.front_end.boundary_times(rows), offsets_of(sizes)
        starts[firsts[:-1]] = 0
        edges = np.insert(starts, firsts[1:], analysed.durations[numbers])
        times = [edges[a + n : b + n + 1] for n, (a, b) in enumerate(pairwise(firsts.tolist()))]
        if self.boundaries:
            units = (phones["unit"] for phones in paths)
            times = exact_boundaries(self.boundaries, [*zip(utterances, units, times, strict=True)])
        return [u.start + t if u.start else t for u, t in zip(utterances, times, strict=True)]


def doubtful(alignments: Iterable[Alignment]) -> list[Alignment]:
    """Those that are more probably wrong somewhere than right throughout, the worst first."""
    chosen = [a for a in alignments if a.probability is not None and a.probability < DOUBTFUL]
    return sorted(chosen, key=lambda a: (a.probability, _share_right(a.all_words)))


def _unless_cut_off(utterance: Utterance, alignment: Alignment) -> Iterator[Alignment | Problem]:
    """A truncated file is listed if words are missing from it, and kept if most are found."""
    if (info := audio_info(utterance)).missing:
        fits = _share_right(alignment.all_words) > DOUBTFUL
        if not fits or any(doubt.omits_words for doubt in alignment.doubts):
            reason = f"{info.truncation}, and lacks words of its transcript"
            yield Problem(utterance.id, f"{utterance.audio}: {reason}")
        if not fits:
            return
    yield alignment


def _share_right(words: tuple[Interval, ...]) -> float:
    return sum(word.probability or 0 for word in words) / max(len(words), 1)


def _all_timed(
    words: list[Interval], spans: list[Span], analysed: Analysed, transcripts: Transcripts, n: int
) -> list[Interval]:
    """The words of utterance `n`, of which the unspoken too get a length and phones."""
    ways = (transcripts.table.words[row].pronunciations for row in transcripts.rows[n].tolist())
    phones = [
        [*filter(None, way[0].labels or way[0].phones)] if way else [UNKNOWN_PHONE] for way in ways
    ]
    by_span: dict[object, list[str]] = dict(zip(spans, phones, strict=True))
    kept, start = [by_span.get(word.span, []) for word in words], analysed.utterances[n].start
    return with_lengths(words, kept, start, start + analysed.durations.item(n))


def _drop_unread_headings(
    states: Records, part: slice, texts: Texts, analysed: Analysed, n: int
) -> None:
    id, frames = analysed.utterances[n].id, analysed.frames
    if heading_spans(text := texts.transcripts[id]):
        spans = texts.spans(id)
        states[part] = without_unread_headings(states[part], text, spans, frames.speech, frames.hop)


def _joined(
    fitted: list[Fitted], segments: FrameSegments, places: list[Ints], whole: Transcripts
) -> tuple[Records, Ints, Floats]:
    """The states of segments that hold the words at `places`, and each utterance's first state.

    Then, (utterances, 3): the fit, log likelihood and probability. An utterance is as probable as
    its worst segment, so that length alone raises no doubt.
    """
    none, repairs = np.zeros(0, STATE), [segment.repair for segment in fitted]
    parts = [repair.path.states if repair else none for repair in repairs]
    states, firsts = end_to_end(parts), offsets_of([*map(len, parts)])
    owners, in_word = np.arange(len(parts)).repeat(np.diff(firsts)), states["place"] != NO_PLACE
    first_places = offsets_of([*map(len, places)])
    rows = (first_places[owners] + states["place"])[in_word]
    states["place"][in_word] = np.concatenate(places)[rows]
    states["start"] += segments.offsets[owners] - states["start"][firsts[owners]]

    bounds = group_offsets(segments.utterances, len(whole.rows))
    chances = [min(r.path.probability, r.completeness) if r else 0.0 for r in repairs]
    least = np.minimum.reduceat(chances, bounds[:-1])
    least *= np.diff(first_places[bounds]) == [*map(len, whole.rows)]
    fit, frames, likelihood = np.add.reduceat([s.forced[3:] for s in fitted], bounds[:-1]).T
    return states, firsts[bounds], np.column_stack([fit / frames.clip(1), likelihood, least])


def _summarised(states: Records, firsts: Ints, measures: Floats, whole: Transcripts) -> list[_Path]:
    """Each utterance's path, from what `_joined` gives."""
    phones, count = phones_of(states), len(measures)
    first_phones = offsets_of(states["opens"])[firsts]
    owners, places = np.arange(count).repeat(np.diff(first_phones)), phones["place"]
    is_new = np.diff(places, prepend=NO_PLACE) | np.diff(owners, prepend=-1) != 0
    opens, chances = is_new & (places != NO_PLACE), phones["probability"]
    words, right = (np.bincount(owners[opens], x, count) for x in (None, chances[opens]))
    has_doubts = np.bincount(owners, chances < DOUBTFUL, count) > 0
    has_doubts |= words != [*map(len, whole.rows)]
    runs = (
        [records[first:stop] for first, stop in pairwise(offsets.tolist())]
        for records, offsets in ((states, firsts), (phones, first_phones))
    )
    return [*map(_Path, *runs, *(x.tolist() for x in (*measures.T, words, right, has_doubts)))]
