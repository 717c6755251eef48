"""The passes of forced alignment: cut long recordings, adapt, align, and refine the boundaries."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from senone.alignment.boundaries import exact_boundaries
from senone.alignment.boundary_model import BoundaryModel
from senone.alignment.cutting import cut
from senone.alignment.fit import Fitted, fitted_paths
from senone.alignment.labelling import DOUBTFUL, UNKNOWN_PHONE, doubts_of, with_lengths, words_of
from senone.alignment.sentences import with_sentences, without_unread_headings
from senone.alignment.speaker_names import Mentions, mentions_of, names_in_doubt, names_read
from senone.alignment.timeline import STATE, phones_of
from senone.corpus import Utterance, audio_info
from senone.corpus.reading import CorpusLike, read_corpus
from senone.corpus.speaker_labels import read_labels
from senone.features import Analysed
from senone.labels import Alignment, Interval
from senone.lexicon.texts import Texts
from senone.recognition import Results, System
from senone.recognition.batches import in_batches, unusable
from senone.recognition.vocabulary import check_language, oov_words
from senone.runtime.arrays import Floats, Ints, Records
from senone.runtime.collector import without_collections
from senone.runtime.errors import Problem
from senone.runtime.files import PathLike
from senone.runtime.progress import Advance
from senone.search.transcripts import Transcripts
from senone.search.word_graph import NO_PLACE
from senone.segmentation import Segmenter

_FEW_RIGHT = 0.2  # of a long transcript; with fewer, and those doubtful, it is refused


class _Path(NamedTuple):
    """The path through a whole utterance, and how good it is."""

    states: Records
    phones: Records
    fit: float
    log_likelihood: float
    probability: float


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

    def align_corpus(self, corpus: CorpusLike, work: PathLike | None = None) -> Results[Alignment]:
        """Each utterance of a corpus. All that a speaker says helps to adapt to them."""
        corpus, lexicon = read_corpus(corpus, need_text=True), self.system.lexicon
        texts = Texts.of(corpus.utterances, lexicon)
        if not lexicon.mapping:
            check_language(self.language, texts)

        def align(analysed: Analysed, advance: Advance) -> Iterator[Alignment | Problem]:
            yield from self._align(analysed, texts)
            advance(analysed.durations.sum())

        results = in_batches(corpus, self.system.front_end, "Aligning", align, work, self)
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
        paths = []
        for n, numbers in enumerate(segments.by_utterance()):
            part, count = slice(numbers.start, numbers.stop), len(whole.rows[n])
            path = _joined(fitted[part], segments.offsets[part], places[part], count)
            paths.append(_without_headings(path, texts, analysed, n))
        return whole, paths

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
            count = len(whole.rows[n])
            in_words = path.phones[path.phones["place"] != NO_PLACE]
            is_long = analysed.durations[n] > Segmenter.longest and not self.keep_words
            right = in_words["probability"][np.unique(in_words["place"], return_index=True)[1]]
            is_spoken = len(right) and not (
                is_long and right.mean() < DOUBTFUL and right.sum() < _FEW_RIGHT * count
            )
            # Too many words are no obstacle if some of them are found.
            if problem := unusable(analysed, n, min(needed[n], 1) if is_spoken else needed[n]):
                yield problem
            elif not is_spoken and not (self.keep_words and len(path.phones)):
                lost = analysed.utterances[n]
                amount = "next to no" if len(in_words) else "no"
                yield Problem(
                    lost.id, f"{lost.audio}: {amount} word of its transcript is found in it"
                )
            else:
                paths[n] = path
        boundaries = self._boundaries(analysed, {n: path.phones for n, path in paths.items()})
        with without_collections():
            timed = zip(paths, paths.values(), boundaries, strict=True)
            alignments = [self._labelled(analysed, texts, whole, *path) for path in timed]
        for n, alignment in zip(paths, alignments, strict=True):
            yield from _unless_cut_off(analysed.utterances[n], alignment)

    def _labelled(
        self,
        analysed: Analysed,
        texts: Texts,
        transcripts: Transcripts,
        n: int,
        path: _Path,
        times: Floats,
    ) -> Alignment:
        """Utterance `n`, whose phones have the boundaries `times`, from its start."""
        utterance, labels = analysed.utterances[n], transcripts.labels(n)
        times, states = utterance.start + times, path.states if self.states else None
        spans = texts.spans(utterance.id)
        table, end = transcripts.table, float(utterance.start + analysed.durations[n])
        words = words_of(path.phones, times, table, transcripts.rows[n], spans, states)
        if self.keep_words:
            ways = (table.words[row].pronunciations for row in transcripts.rows[n].tolist())
            phones = [
                [*filter(None, way[0].labels or way[0].phones)] if way else [UNKNOWN_PHONE]
                for way in ways
            ]
            by_span: dict[object, list[str]] = dict(zip(spans, phones, strict=True))
            kept = [by_span.get(word.span, []) for word in words]
            words = with_lengths(words, kept, utterance.start, end)
        alignment = Alignment(
            utterance.id,
            tuple(word for word in words if word.spoken or self.keep_words),
            utterance.start,
            end,
            utterance.recording,
            utterance.speaker,
            round(path.fit, 2),
            tuple(doubts_of(path.phones, times, labels)),
            log_likelihood=None if np.isnan(path.log_likelihood) else path.log_likelihood,
            channel=utterance.channel_name,
            probability=round(float(path.probability), 3),
            unspoken=tuple(word for word in words if not (word.spoken or self.keep_words)),
            transcript=texts.transcripts[utterance.id],
        )
        speller = self.system.lexicon.speller
        return with_sentences(alignment, language=getattr(speller, "language", self.language))

    def _boundaries(self, analysed: Analysed, phones: dict[int, Records]) -> list[Floats]:
        """For some utterances, the (phones + 1,) boundaries of their phones, from their start."""
        front_end, aligned = self.system.front_end, []
        for n, runs in phones.items():
            inner = front_end.boundary_times(runs["start"][1:] - analysed.frames.offsets[n])
            aligned.append(
                (analysed.utterances[n], runs["unit"], np.r_[0, inner, analysed.durations[n]])
            )
        if self.boundaries is None:
            return [times for *_, times in aligned]
        return exact_boundaries(self.boundaries, aligned)


def doubtful(alignments: Iterable[Alignment]) -> list[Alignment]:
    """Those that are more probably wrong somewhere than right throughout, the worst first."""
    chosen = [a for a in alignments if a.probability is not None and a.probability < DOUBTFUL]
    return sorted(chosen, key=lambda a: (a.probability, _share_right(a.all_words)))


def _unless_cut_off(utterance: Utterance, alignment: Alignment) -> Iterator[Alignment | Problem]:
    """A truncated file is listed if words are missing from it, and kept if most are found."""
    info, fits = audio_info(utterance), _share_right(alignment.all_words) > DOUBTFUL
    if info.missing and (not fits or any(doubt.omits_words for doubt in alignment.doubts)):
        reason = f"{info.truncation}, and lacks words of its transcript"
        yield Problem(utterance.id, f"{utterance.audio}: {reason}")
    if fits or not info.missing:
        yield alignment


def _share_right(words: tuple[Interval, ...]) -> float:
    return sum(word.probability or 0 for word in words) / max(len(words), 1)


def _without_headings(path: _Path, texts: Texts, analysed: Analysed, n: int) -> _Path:
    id, frames = analysed.utterances[n].id, analysed.frames
    if "\n" not in (text := texts.transcripts[id]):
        return path
    states = without_unread_headings(path.states, text, texts.spans(id), frames.speech, frames.hop)
    return path._replace(states=states, phones=phones_of(states))


def _joined(fitted: list[Fitted], rows: Ints, places: list[Ints], word_count: int) -> _Path:
    """Consecutive segments that start at `rows`, and hold the words at these `places`.

    The whole is as probable as its worst segment, so that length alone raises no doubt.
    """
    parts, least = [np.zeros(0, STATE)], float(sum(map(len, places)) == word_count)
    for segment, row, kept in zip(fitted, rows, places, strict=True):
        if segment.repair:
            path = segment.repair.path
            parts.append(states := path.states.copy())
            in_word = states["place"] != NO_PLACE
            states["place"][in_word] = kept[states["place"][in_word]]
            states["start"] += row - states["start"][0]
            least = min(least, path.probability, segment.repair.completeness)
        else:
            least = 0.0
    fit, frames, likelihood = np.sum([segment.forced[3:] for segment in fitted], 0).tolist()
    states = np.concatenate(parts)
    return _Path(states, phones_of(states), fit / max(frames, 1), likelihood, least)
