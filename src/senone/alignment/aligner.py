"""The passes of forced alignment: cut long recordings, adapt, align, and refine the boundaries."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from senone.acoustic import Posteriors
from senone.alignment.anchors import abridged, anchored_segments
from senone.alignment.boundaries import exact_boundaries
from senone.alignment.boundary_model import BoundaryModel
from senone.alignment.fit import DOUBTFUL_FIT, Fitted, fitted_paths, is_forced, sound_speech
from senone.alignment.labelling import doubts_of, words_of
from senone.alignment.stretches import SEGMENTER
from senone.alignment.timeline import has_words, phones_of
from senone.corpus import Utterance, audio_info
from senone.corpus.reading import CorpusLike, read_corpus
from senone.features import Analysed, Frames
from senone.labels import Alignment
from senone.lexicon.texts import Texts
from senone.recognition import Results, System
from senone.recognition.batches import in_batches, unusable
from senone.recognition.vocabulary import check_language, oov_words
from senone.runtime.arrays import Floats, Ints, Records
from senone.runtime.collector import without_collections
from senone.runtime.errors import Problem
from senone.runtime.files import PathLike
from senone.runtime.progress import Advance
from senone.scorers import AcousticScorer, SpeakerScores, Supervision
from senone.scorers.scorer import by_scorer
from senone.search.transcripts import Transcripts
from senone.search.word_graph import NO_PLACE

# On fewer frames, a full transform can bend the speech to fit a wrong transcript.
_FULL_TRANSFORM_FRAMES = 600


class _Path(NamedTuple):
    """Of an utterance."""

    states: Records
    phones: Records
    fit: float
    log_likelihood: float


@dataclass(frozen=True, eq=False)
class Aligner:
    """Forced alignment with any scorer."""

    system: System
    boundaries: BoundaryModel | None = None
    language: str = ""
    """If it is given, text in another is refused."""
    states: bool = False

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
        return replace(results, unknown_words=oov_words(texts, lexicon), notes=texts.unspoken)

    def _align(self, analysed: Analysed, texts: Texts) -> Iterator[Alignment | Problem]:
        system = self.system
        whole = Transcripts.of(
            texts.for_utterances(analysed.utterances), system.inventory, system.pauses
        )
        rough, frames = SEGMENTER.split(analysed.frames)
        frames = system.front_end.apply(frames)
        segments, transcripts = anchored_segments(system, frames, rough, whole)
        counts = [len(rows) for rows in transcripts.rows]
        transcripts, places = abridged(transcripts, np.diff(segments.offsets))
        fitted = self._fitted(segments.of(frames), transcripts)

        needed, paths = whole.least_frames(), {}
        for n, numbers in enumerate(segments.by_utterance()):
            part = slice(numbers.start, numbers.stop)
            states = _joined(
                [segment.states for segment in fitted[part]], places[part], counts[part]
            )
            # Too many words are no obstacle if some of them are found.
            is_spoken = has_words(states) and not is_forced(states, frames.hop)
            if problem := unusable(analysed, n, min(needed[n], 1) if is_spoken else needed[n]):
                yield problem
            elif not is_spoken:
                lost = analysed.utterances[n]
                amount = "next to no" if has_words(states) else "no"
                yield Problem(
                    lost.id, f"{lost.audio}: {amount} word of its transcript is found in it"
                )
            else:
                fit, count, total = np.sum([segment[1:] for segment in fitted[part]], 0).tolist()
                paths[n] = _Path(states, phones_of(states), fit / max(count, 1), total)
        boundaries = self._boundaries(analysed, {n: path.phones for n, path in paths.items()})
        with without_collections():
            timed = zip(paths, paths.values(), boundaries, strict=True)
            alignments = [self._labelled(analysed, texts, whole, *path) for path in timed]
        for n, alignment in zip(paths, alignments, strict=True):
            yield from _unless_cut_off(analysed.utterances[n], alignment)

    def _fitted(self, frames: Frames, transcripts: Transcripts) -> list[Fitted]:
        """The path of each segment, under the scorer that suits its speaker."""
        fitted: dict[int, Fitted] = {}
        for scorer, segments, part in by_scorer(self.system.scorer.choose(frames), frames):
            paths = _adapted_paths(scorer, part, transcripts.select(segments))
            for path, shift in zip(
                paths, frames.offsets[segments] - part.offsets[:-1], strict=True
            ):
                path.states["start"] += shift
            fitted |= zip(segments.tolist(), paths, strict=True)
        return [fitted[n] for n in range(len(frames))]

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
        spans = texts.spans[utterance.id]
        return Alignment(
            utterance.id,
            tuple(words_of(path.phones, times, transcripts.table, labels, spans, states)),
            utterance.start,
            float(utterance.start + analysed.durations[n]),
            utterance.recording,
            utterance.speaker,
            round(path.fit, 2),
            tuple(doubts_of(path.phones, times, labels)),
            log_likelihood=None if np.isnan(path.log_likelihood) else path.log_likelihood,
            channel=utterance.channel_name,
        )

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
    """Those that have doubts or fit badly as a whole, the worst first."""
    chosen = [a for a in alignments if a.doubts or (a.score or 0) < DOUBTFUL_FIT]
    return sorted(chosen, key=lambda alignment: alignment.score or 0)


def _unless_cut_off(utterance: Utterance, alignment: Alignment) -> Iterator[Alignment | Problem]:
    """A truncated file is listed if words are missing from it, and kept if the others fit."""
    info, fits = audio_info(utterance), (alignment.score or 0) >= DOUBTFUL_FIT
    if info.missing and (not fits or any(doubt.omits_words for doubt in alignment.doubts)):
        reason = f"{info.truncation}, and lacks words of its transcript"
        yield Problem(utterance.id, f"{utterance.audio}: {reason}")
    if fits or not info.missing:
        yield alignment


def _adapted_paths(
    scorer: AcousticScorer, frames: Frames, transcripts: Transcripts
) -> list[Fitted]:
    graph = transcripts.graph()

    def label(scores: SpeakerScores, segments: Ints) -> Posteriors:
        return sound_speech(scores.best_paths(graph, segments), scores)

    supervision = Supervision(label, (SEGMENTER.speaker_span,), _FULL_TRANSFORM_FRAMES)
    return fitted_paths(graph, transcripts, scorer.adapt(frames, supervision))


def _joined(segments: list[Records], places: list[Ints], word_counts: list[int]) -> Records:
    """The states of consecutive segments, with places that count through all of their words."""
    states, before = np.concatenate(segments), np.cumsum(word_counts) - word_counts
    states["place"][states["place"] != NO_PLACE] = np.concatenate(
        [
            shift + kept[segment["place"][segment["place"] != NO_PLACE]]
            for segment, kept, shift in zip(segments, places, before, strict=True)
        ]
    )
    return states
